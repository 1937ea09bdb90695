"""Which column holds what: by the user's word, by the header, or by the usual order."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from trustlayer.errors import Unreadable, suggest
from trustlayer.files import quoted
from trustlayer.ratings_file.cells import WORDS, is_number
from trustlayer.ratings_file.times import is_clock, is_time


class Layout(NamedTuple):
    """`names` has each role's names in a header, in tiers that a bar parts. The first tier that a column is in counts.

    Two columns in one tier are ambiguous. A name that ends in `?` counts only beside one that is ERC-8004's own.
    """

    required: tuple[str, ...]
    names: Mapping[str, str]
    remedy: str


_FUNDER = "funder firstfunder fundedby raterfunder"
RATINGS = Layout(
    ("rater", "rated", "value", "time"),
    {
        "rater": "clientaddress | rater reviewer truster trustor voter giver ratedby"
        " | source src from client buyer customer sender author user",
        "rated": "rated ratee reviewee reviewed trustee | agentid? | agentagentid | target tgt dst dest destination to"
        " agent subject seller vendor provider business receiver recipient item product movie",
        "value": "rating stars | value score weight vote sign trust feedback grade rate",
        "time": "time timestamp datetime unixtime epoch ts ratedat reviewedat | date day when created createdat",
        "payment": "payment paid paymentamount amountpaid",
        "funder": _FUNDER,
        "outcome": "orderoutcome orderending | outcome",
        "owner": "agentowner ratedowner | owner?",
        "raw": "valueraw rawvalue",
        "decimals": "valuedecimals | decimals?",
        "tag": "tag1 | tag | tags tags0",
        "tag2": "tag2 tags1",
        "revoked": "isrevoked revoked | revokedat | revokedblock | revokedtxhash | status",
        "event": "event eventname eventtype",
        "entry": "feedbackindex",
        "block": "blocknumber blocknum blockno blockheight evtblocknumber | block? height?",
        "log": "logindex evtindex eventindex",
        "chain": "chainid agentchainid | chain blockchain chainname | network | id?",
        "registry": "agentregistry identityregistry | registry reputationregistry | contractaddress contract? address?",
    },
    "Say which is which with --columns, by name or number, as in --columns rater=1,rated=2,value=3,time=4",
)
FUNDERS = Layout(
    ("wallet", "funder"),
    {"wallet": "wallet funded rater | address account client to", "funder": f"{_FUNDER} | from source parent"},
    "Head the columns wallet and funder",
)

_STANDARD = {"agentid", "clientaddress", "valuedecimals", "valueraw", "tag1"}
_STAND_INS = {"value": "raw", "time": "block"}
_AFFIXES = re.compile(
    r"(?<=.)(id|address|addr|name|node|user|wallet|utc|ms|usd){1,2}$"
    r"|^(rating|review(?!e[der])|feedback|(evt)?block)(?=.)"
)


def plain_name(name: str) -> str:
    """Returns a column's name without its case, punctuation, unit, or the wrapper of an event's arguments."""
    return re.sub(r"^(args|returnValues)\.|\(.*\)|\[.*\]|[\W_]", "", name[:100]).casefold()


def _claims(cells: Sequence[str], layout: Layout) -> dict[str, list[list[int]]]:
    """Returns, for each role that a header names, the columns in each of its tiers."""
    plain = list(map(plain_name, cells))
    # Beside `seller`, `seller_name` is no rival.
    known = [{name} if (stem := _AFFIXES.sub("", name)) in plain else {name, stem} for name in plain]
    if _STANDARD.intersection(plain):
        known = [{*names, f"{name}?"} for name, names in zip(plain, known, strict=True)]
    found = {}
    for role, names in layout.names.items():
        tiers = [
            [place for place, one in enumerate(known) if one.intersection(tier.split())] for tier in names.split("|")
        ]
        if role in plain and set(layout.required[:2]) <= set(plain):  # our own header is never in doubt
            tiers = [[place for place, name in enumerate(plain) if name == role]]
        if any(tiers):
            found[role] = tiers
    return found


def is_header(cells: Sequence[str], layout: Layout, chosen: Mapping[str, str]) -> bool:
    names = {cell.strip().casefold() for cell in cells if not is_number(cell)}
    known = len(_claims(cells, layout)) + sum(name.casefold() in names for name in chosen.values())
    return known >= 2 and not any(map(is_time, cells)) and sum(map(is_number, cells)) < 2


def assign(
    header: Sequence[str] | None, rows: Sequence[Sequence[str]], layout: Layout, chosen: Mapping[str, str]
) -> tuple[dict[str, int], list[str]]:
    """Each role's column, and the roles that were taken from the usual order. `rows` is a sample."""
    columns = [[row[place] for row in rows if place < len(row)] for place in range(max(map(len, rows)))]
    places = {role: _chosen_place(role, name, header, len(columns), layout) for role, name in chosen.items()}
    if len(set(places.values())) < len(places):
        raise Unreadable("--columns gives one column two roles")
    if header:
        places |= _from_header(header, columns, layout, places)
    missing = [role for role in layout.required if role not in places and _STAND_INS.get(role) not in places]
    if missing:
        places |= _from_order(missing, header, columns, layout, places)
    if "time" in places and (after := places["time"] + 1) not in places.values() and _all_clocks(columns, after):
        places["clock"] = after
    return places, missing


def _chosen_place(role: str, name: str, header: Sequence[str] | None, width: int, layout: Layout) -> int:
    if role not in layout.names:
        raise Unreadable(f"--columns knows no role {role!r}. {suggest(role, layout.names)}")
    names = [cell.strip().casefold() for cell in header or ()]
    if names.count(name.casefold()) == 1:
        return names.index(name.casefold())
    if name in map(str, range(1, width + 1)):
        return int(name) - 1
    raise Unreadable(f"no one column is named {name!r}. Give --columns a name in the header, or 1 to {width}.")


def _from_header(
    header: Sequence[str], columns: list[list[str]], layout: Layout, taken: Mapping[str, int]
) -> dict[str, int]:
    clocks = [place for place in range(len(header)) if _all_clocks(columns, place)]
    free = ["" if place in (*taken.values(), *clocks) else cell for place, cell in enumerate(header)]
    places: dict[str, int] = {}
    for role, tiers in _claims(free, layout).items():
        if role in taken:
            continue
        fitting = [[place for place in tier if _fits(role, columns, place)] for tier in tiers]
        claims = next(filter(None, fitting + tiers))
        if len(claims) > 1:
            rivals = " and ".join(quoted(header[place]) for place in claims[:5])
            raise Unreadable(f"the columns {rivals} could each be the {role}. {layout.remedy}.")
        if claims[0] not in places.values():
            places[role] = claims[0]
    if "time" in places and len(clocks) == 1:
        places["clock"] = clocks[0]
    return places


def _from_order(
    missing: list[str], header: Sequence[str] | None, columns: list[list[str]], layout: Layout, taken: Mapping[str, int]
) -> dict[str, int]:
    """Safe if no column is left over or the times stand where they should, and no times stand elsewhere."""
    free = [place for place, cells in enumerate(columns) if place not in taken.values() and "".join(cells).strip()]
    times = [place for place in free if sum(map(is_time, columns[place])) > len(columns[place]) / 2]
    places = dict(zip(missing, free, strict=False))
    if len(free) < len(missing) and not header:
        raise Unreadable(
            f"its rows have {len(free) + len(taken)} of the {len(layout.required)} columns needed: "
            f"{', '.join(layout.required)}. The first cell is {quoted(columns[0][0])}. Separate cells with commas, "
            "semicolons, tabs, bars or spaces. If a spreadsheet shows each row in one cell, use its Text to Columns."
        )
    if missing == ["time"] and not free:
        raise Unreadable("it has no column for the time. Add one: dates, or just the rows' numbers, oldest first.")
    on_time = places.get("time") in times
    if header and (len(free) != len(missing) or ("time" in missing and not on_time)):
        found = ", ".join(quoted(cell) for cell in header[:12])
        raise Unreadable(f"its header ({found}) names no column for {' or '.join(missing)}. {layout.remedy}.")
    if not on_time and (len(free) > len(missing) or (times and "time" in missing)):
        cause = f"column {times[0] + 1} looks like the time" if times else f"has {len(free) + len(taken)} columns"
        raise Unreadable(f"it has no header, and {cause}, so the columns cannot be told apart. {layout.remedy}.")
    return places


def _fits(role: str, columns: list[list[str]], place: int) -> bool:
    """So that a `feedback` of prose or a `time` of minutes taken gives way to a column that can play the role."""
    cells = columns[place] if place < len(columns) else []
    if role == "value":
        return any(is_number(cell) or cell.strip().lower() in WORDS for cell in cells)
    return role != "time" or any(map(is_time, cells))


def _all_clocks(columns: list[list[str]], place: int) -> bool:
    return place < len(columns) and sum(map(is_clock, columns[place])) > len(columns[place]) / 2
