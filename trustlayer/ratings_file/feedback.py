"""The columns that an export of ERC-8004 feedback adds: tags, decimals, revocations, and whose agent an id is."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping

import polars as pl

from trustlayer._io.files import quoted
from trustlayer.clients.orders import Status
from trustlayer.errors import Unreadable
from trustlayer.ratings_file.cells import ADDRESS, is_blank, read_count, refuse
from trustlayer.rules.tags import SCALES, STARRED, Selection, select

_log = logging.getLogger("trustlayer")
_YES = ["true", "t", "yes", "y", "1", "1.0", "x", "revoked", "wahr", "vrai", "verdadero"]
_NO = ["false", "f", "no", "n", "0", "0.0", "active", "falsch", "faux", "falso"]
_ENDINGS = [status.name.lower() for status in Status if status > Status.BOUND]
_ENTRY_ID = "^([0-9]+):[0-9]+:0x"  # a subgraph's: chain, agent, client and index


def drop_unrelated(table: pl.DataFrame, names: Mapping[str, str], chosen: Collection[str]) -> pl.DataFrame:
    """Leaves out each column whose name could mean something else, and whose cells show that it does."""
    for role in sorted(names.keys() - {"rater", "rated", "value", "time", *chosen}):
        cells = table[role].unique().str.to_lowercase()
        if not _is_meant(role, cells.filter(~is_blank(cells)), names):
            if role == "registry" and _parts_agents(table):
                raise Unreadable(
                    "one agent has rows with two values of 'address', so it may be two agents. If that column is "
                    "the registry, head it agentRegistry. If not, give it another name."
                )
            _log.info(f"{quoted(names[role])} does not seem to be the {role}. If it is, pass --columns {role}=COLUMN.")
            table = table.drop(role)
    return table


def _parts_agents(table: pl.DataFrame) -> bool:
    homes = table.filter(pl.col("registry").str.contains(ADDRESS)).select(pl.col(pl.String).str.to_lowercase())
    homes = homes.filter(pl.col("registry") != pl.col("rater"))
    return homes.n_unique(["rated", "registry"]) > homes.n_unique(["rated"])


def _is_meant(role: str, cells: pl.Series, names: Mapping[str, str]) -> bool:
    match role, names[role]:
        case "payment", _:
            return cells.is_empty() or not cells.is_in(_YES + _NO).all()
        case "tag", "tag" | "tags" | "tagslist":
            return _is_standard(names) or "tag2" in names or cells.str.contains_any(list(map(str.lower, SCALES))).any()
        case "outcome", "outcome":
            return cells.is_in(_ENDINGS).all()
        case "revoked", "status":
            return "revoked" in cells
        case "event", _:
            return "newfeedback" in cells or "feedbackrevoked" in cells
        case "chain", "id":
            return cells.str.contains(_ENTRY_ID).all()
        case "registry", "address":
            return "log" in names and cells.str.contains(ADDRESS).all()
    return True


def _is_standard(names: Mapping[str, str]) -> bool:
    return names.get("rated", "").endswith("agentid") and (
        names.get("rater") == "clientaddress" or not {"decimals", "revoked", "entry"}.isdisjoint(names)
    )


def qualify_agents(table: pl.DataFrame) -> pl.DataFrame:
    """Puts the chain and the registry before each agent's id, where the file has several: 12 becomes 8453:12."""
    for role in ("registry", "chain"):
        if role in table:
            homes = table[role].str.to_lowercase().str.replace(rf"{_ENTRY_ID}.*|\.0$", "$1")
            if homes.n_unique() > 1:
                refuse(table, role, is_blank(homes), "stands for a missing cell. Fill it in.")
                _log.info(f"The file has more than one {role}, so each agent's id starts with its {role}.")
                rated, prefix = pl.col("rated"), pl.lit(homes) + ":"
                table = table.with_columns(rated=prefix + rated.str.strip_prefix(prefix))
    return table


def mark_revoked(table: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    """Returns one row for each entry, with `revoked` set by a flag, a time of revocation or a FeedbackRevoked event."""
    revoked = pl.repeat(False, len(table), eager=True)
    if "revoked" in table:
        flags = table["revoked"].str.to_lowercase()
        revoked = ~flags.is_in(_NO) & ~is_blank(table["revoked"])
        is_moment = flags.str.contains("[0-9]{3}") & names.get("revoked", "").startswith("revoked")
        refuse(table, "revoked", revoked & ~flags.is_in(_YES) & ~is_moment, "is neither true nor false.")
    table, entry = table.with_columns(revoked=revoked), ["rated", "rater", "entry"]
    if "event" in table:
        events = table["event"].str.to_lowercase()
        revokes = events == "feedbackrevoked"
        unknown = table["entry"].is_null() if "entry" in table else True
        refuse(table, "event", revokes & unknown, "has no feedbackIndex, which says what it revokes.")
        table = table.with_columns(revoked=revoked | revokes, given=events == "newfeedback")
    if "entry" in table:
        table = table.with_columns(pl.col("entry").fill_null(-pl.col("line")))
        table = table.with_columns(pl.col("revoked").any().over(entry))
    if "event" in table and (table := table.filter("given")).is_empty():
        raise Unreadable("none of its events is NewFeedback")
    if "entry" in table:  # exports that overlap
        said = [role for role in ("value", "raw", "decimals", "tag", "tag2", "time") if role in table]
        table = table.unique(entry + said, keep="first", maintain_order=True)
        cause = "gave two unlike entries one feedbackIndex. If they are of two registries, add a column chainId."
        refuse(table, "rater", table.select(entry).is_duplicated(), cause)
    return table


def select_tag(
    table: pl.DataFrame, names: Mapping[str, str], tag: str | None, tag2: str | None
) -> tuple[pl.DataFrame, Selection | None]:
    """Keeps the rows of one unit, as a node's ranking does. The standard's columns with no tag are `starred`."""
    if "tag" not in table:
        if "tag2" in table or _is_standard(names) or tag == STARRED:
            table = table.with_columns(tag=pl.lit(STARRED))
        if tag not in (None, STARRED) or (tag2 is not None and "tag2" not in table):
            raise Unreadable("it has no column of tags to choose from. Name one with --columns tag=COLUMN.")
        if "tag" not in table:
            return table, None
    if names.get("tag") in ("tags", "tagslist"):  # agent0 lists both in one cell
        both = table["tag"].str.replace_all(r"""[\[\]'"]""", "").str.extract_groups(r"^([^,;|]*)[,;|]? *(.*)")
        table = table.with_columns(both.struct.rename_fields(["tag", "tag2"]).struct.unnest())
    if "tag2" not in table:
        table = table.with_columns(tag2=pl.lit(""))
    table = table.with_columns(pl.col("tag", "tag2").replace(["NULL", "null", "\\N", "<nil>"], ""))
    counts = table.filter(~pl.col("revoked")).group_by("tag", "tag2", maintain_order=True).len()
    selection = select(Counter({(first, second): count for first, second, count in counts.iter_rows()}), tag, tag2)
    table = table.filter(tag=selection.tag)
    return table if tag2 is None else table.filter(tag2=tag2), selection


def apply_decimals(table: pl.DataFrame, values: pl.Series) -> pl.Series:
    places = read_count(table, "decimals", needed=True)
    refuse(table, "decimals", places > 18, "is more than the standard's 18.")
    cause = "has a fraction beside its decimals, so they may have been applied. If so, remove their column."
    refuse(table, "value", (values % 1 != 0) & (places > 0), cause)
    return values / 10.0**places


def read_outcomes(table: pl.DataFrame) -> pl.DataFrame:
    endings = table["outcome"].str.to_lowercase().set(is_blank(table["outcome"]), None)
    refuse(table, "outcome", ~endings.is_in(_ENDINGS), f"is not one of {', '.join(_ENDINGS)}.")
    return table.with_columns(endings)
