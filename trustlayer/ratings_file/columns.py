"""Where a table of ratings or funders starts, and which column holds what: by the user's word, header or order."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from trustlayer._io.files import quoted
from trustlayer.errors import Unreadable, suggest
from trustlayer.ratings_file.cells import WORDS, is_number
from trustlayer.ratings_file.times import is_clock, is_time
from trustlayer.tables.formats import Row
from trustlayer.tables.reader import SHEET_ERROR, Layout, plain_name

_FUNDER = "funder firstfunder fundedby raterfunder"
_OF_RATINGS = {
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
    "tag": "tag1 | tag | tags tagslist",
    "tag2": "tag2",
    "revoked": "isrevoked revoked | revokedat | revokedblock | revokedtxhash | status",
    "event": "event eventname eventtype",
    "entry": "feedbackindex",
    "block": "blocknumber blocknum blockno blockheight evtblocknumber | block? height?",
    "log": "logindex evtindex eventindex",
    "chain": "chainid agentchainid | chain blockchain chainname | network | id?",
    "registry": "agentregistry identityregistry | registry reputationregistry | contractaddress contract? address?",
}
_STANDARD = {"agentid", "clientaddress", "valuedecimals", "valueraw", "tag1"}
_STAND_INS = {"value": "raw", "time": "block"}
_AFFIXES = re.compile(
    r"(?<=.)(id|address|addr|name|node|user|wallet|utc|ms|usd){1,2}$"
    r"|^(rating|review(?!e[der])|feedback|(evt)?block)(?=.)"
)
# A space must follow the mark, since #12 can be an id. A database's count of rows is a comment too.
_COMMENT = re.compile(r"\s*((#+|%+|//)(\s|$)|```|\(\d+ rows?( affected)?\)\s*$)")
_TOTALS = {"Total", "TOTAL", "total", "Grand Total", "Sum", "Average"}


@dataclass(frozen=True)
class Columns(Layout):
    """`names` has each role's names in a header, in tiers that a bar parts. The first tier that has a column counts.

    Two columns in one tier are ambiguous. A name that ends in `?` counts only beside one that is ERC-8004's own.
    """

    required: tuple[str, ...]
    names: Mapping[str, str]
    remedy: str
    chosen: Mapping[str, str] = field(default_factory=dict)

    @property
    def least(self) -> int:
        return len(self.required)

    def is_header(self, cells: list[str]) -> bool:
        chosen = {cell.strip().casefold() for cell in cells if not is_number(cell)}.intersection(
            map(str.casefold, self.chosen.values())
        )
        return len(self._claims(cells)) + len(chosen) >= 2 and not any(map(is_time, cells)) and _figures(cells) < 2

    def is_remark(self, line: int, cells: list[str], width: int) -> bool:
        first = cells[0]
        if first[:1].isalnum():  # a rater named Total would have someone rated beside it
            return first in _TOTALS and not "".join(cells[1:2]).strip()
        if _COMMENT.match(first) or (first.startswith(("#", "%", "//")) and not _figures(cells)):
            return True
        if first.startswith("#") and not SHEET_ERROR.fullmatch(first) and not "".join(cells[1:2]).startswith("#"):
            raise Unreadable(
                f"line {line} starts with {quoted(first)}, which could be a comment or an id. "
                "Put a space after the # of a comment, or take it off the id."
            )
        return False

    def locate(self, sample: list[Row]) -> tuple[int, Row | None, dict[str, int]]:
        start, header = self._find_start(sample)
        if not (body := [cells for _, cells in sample[start:] if not _COMMENT.match(cells[0])]):
            raise Unreadable("it has no rows under its header")
        names = [name.strip() for name in header[1]] if header else []
        width = max(len(names), *map(len, body))
        columns = [[row[place] for row in body if place < len(row)] for place in range(width)]
        clocks = [place for place, cells in enumerate(columns) if sum(map(is_clock, cells)) > len(cells) / 2]
        places = {role: self._chosen_place(role, name, names, width) for role, name in self.chosen.items()}
        if len(set(places.values())) < len(places):
            raise Unreadable("--columns gives one column two roles")
        self._add_named(
            ["" if at in (*places.values(), *clocks) else one for at, one in enumerate(names)], columns, places
        )
        if missing := [role for role in self.required if role not in places and _STAND_INS.get(role) not in places]:
            places |= self._from_order(missing, names, columns, places)
        if "time" in places and (clock := clocks[0] if names and len(clocks) == 1 else places["time"] + 1) in clocks:
            places |= {} if clock in places.values() else {"clock": clock}
        # Always told, since a wrong guess would give a ranking that looks right.
        told = ", ".join(f"{role} = {quoted(names[at]) if at < len(names) else at + 1}" for role, at in places.items())
        guessed = f" Taken from the usual order: {', '.join(missing)}." if missing else ""
        logging.getLogger("trustlayer").info(f"Columns: {told}.{guessed}")
        return start, header, places

    def _find_start(self, sample: list[Row]) -> tuple[int, Row | None]:
        """Returns where the data starts, and the header. Nothing that looks like a record is passed over."""
        needed, header = self.least, None
        rows = [cells for _, cells in sample if not _COMMENT.match(cells[0])] or [[]]
        headed = any(map(self.is_header, rows[:30]))
        for place, (line, cells) in enumerate(sample):
            filled = [cell for cell in cells if cell.strip()]
            if _COMMENT.match(cells[0]):
                names = [*cells[0].split(maxsplit=1)[1:], *cells[1:]]
                names = cells if len(names) < len(rows[0]) else names  # a column of row numbers may be headed #
                if header is None and len(names) == len(rows[0]) and self.is_header(names):
                    header = line, names
            elif self.is_header(cells) and (len(filled) >= needed or len(cells) >= len(rows[-1])):
                return place + 1, (line, cells)
            elif place == 0 and len(filled) >= needed and filled == list(map(str, range(len(filled)))):
                return 1, (line, cells)  # as pandas heads columns that have no names
            elif _could_be_record(filled, needed, headed) or (not headed and _shares_an_id(cells, rows)):
                return place, header
            elif len(filled) >= needed and len(cells) == len(rows[-1]):
                header = line, cells  # of names that we do not know
        return len(sample) if header else 0, header

    def _claims(self, cells: list[str]) -> dict[str, list[list[int]]]:
        """Returns, for each role that a header names, the columns in each of its tiers."""
        plain = list(map(plain_name, cells))
        # Beside `seller`, `seller_name` is no rival.
        known = [{name} if (stem := _AFFIXES.sub("", name)) in plain else {name, stem} for name in plain]
        if _STANDARD.intersection(plain):
            known = [{*names, f"{name}?"} for name, names in zip(plain, known, strict=True)]
        found = {}
        for role, names in self.names.items():
            tiers = [set(tier.split()) for tier in names.split("|")]
            if set(self.required[:2]) <= set(plain):  # our own names are never in doubt
                tiers.insert(0, {role})
            found[role] = [[place for place, one in enumerate(known) if one & tier] for tier in tiers]
        return {role: tiers for role, tiers in found.items() if any(tiers)}

    def _chosen_place(self, role: str, name: str, header: list[str], width: int) -> int:
        if role not in self.names:
            raise Unreadable(f"--columns knows no role {role!r}. {suggest(role, self.names)}")
        if (names := list(map(str.casefold, header))).count(name.casefold()) == 1:
            return names.index(name.casefold())
        if name in map(str, range(1, width + 1)):
            return int(name) - 1
        raise Unreadable(f"no one column is named {name!r}. Give --columns a name in the header, or 1 to {width}.")

    def _add_named(self, header: list[str], columns: list[list[str]], places: dict[str, int]) -> None:
        plain = list(map(plain_name, header))
        for role, tiers in self._claims(header).items():
            fitting = [[place for place in tier if _fits(role, columns[place])] for tier in tiers]
            place, *rivals = claims = next(filter(None, fitting + tiers))
            if role in places or place in places.values():
                continue
            if rivals:
                found = " and ".join(quoted(header[one]) for one in claims[:5])
                raise Unreadable(f"the columns {found} could each be the {role}. {self.remedy}.")
            if role in ("rater", "rated") and f"{plain[place]}id" in plain:  # two may share a name, but not an id
                place = plain.index(f"{plain[place]}id")
            places[role] = place

    def _from_order(
        self, missing: list[str], header: list[str], columns: list[list[str]], taken: Mapping[str, int]
    ) -> dict[str, int]:
        """Assigns the columns by their order, if none is left over or the times stand where they should."""
        free = [place for place, cells in enumerate(columns) if place not in taken.values() and "".join(cells).strip()]
        times = [place for place in free if sum(map(is_time, columns[place])) > len(columns[place]) / 2]
        places = dict(zip(missing, free, strict=False))
        if len(free) < len(missing) and not header:
            raise Unreadable(
                f"its rows have {len(free) + len(taken)} of the {len(self.required)} columns needed: "
                f"{', '.join(self.required)}. The first cell is {quoted(columns[0][0])}. Separate cells with commas, "
                "semicolons, tabs, bars or spaces. If a spreadsheet shows each row in one cell, use Text to Columns."
            )
        if missing == ["time"] and not free:
            raise Unreadable("it has no column for the time. Add one: dates, or the rows' numbers as blockNumber.")
        on_time = places.get("time") in times
        if header and (len(free) != len(missing) or ("time" in missing and not on_time)):
            found = ", ".join(map(quoted, header[:12]))
            raise Unreadable(f"its header ({found}) names no column for {' or '.join(missing)}. {self.remedy}.")
        if not on_time and (len(free) > len(missing) or (times and "time" in missing)):
            cause = f"column {times[0] + 1} looks like the time" if times else f"has {len(free) + len(taken)} columns"
            raise Unreadable(f"it has no header, and {cause}, so the columns cannot be told apart. {self.remedy}.")
        return places


RATINGS = Columns(
    ("rater", "rated", "value", "time"),
    _OF_RATINGS,
    "Say which is which with --columns, by name or number, as in --columns rater=1,rated=2,value=3,time=4",
)
FUNDERS = Columns(
    ("wallet", "funder"),
    {"wallet": "wallet funded rater | address account client to", "funder": f"{_FUNDER} | from source parent"},
    "Head the columns wallet and funder",
)


def _figures(cells: list[str]) -> int:
    return sum(is_number(cell) or is_time(cell) for cell in cells)


def _could_be_record(filled: list[str], needed: int, headed: bool) -> bool:
    """Returns whether a row could be a rating.

    Above a header a title may hold a figure. With no header to come, that row may be a damaged record.
    """
    if needed == 2:  # a wallet and its funder are just two names
        return len(filled) >= 2 or "".join(filled).lower().startswith("0x")
    return len(filled) >= needed - 1 and _figures(filled) >= (2 if headed else 1)


def _shares_an_id(cells: list[str], rows: list[list[str]]) -> bool:
    """Returns whether a row names an id that later rows have.

    A title or a header does not name those who are rated below it.
    """
    ids = {cell.strip() for row in rows if row != cells for cell in row[:2]} - {""}
    return len(cells) > 1 and any(cell.strip() in ids for cell in cells[:2])


def _fits(role: str, cells: list[str]) -> bool:
    """Returns whether a column can play a role, so that a `feedback` of prose gives way to one of numbers."""
    if role == "value":
        return any(is_number(cell) or cell.strip().lower() in WORDS for cell in cells)
    return role != "time" or any(map(is_time, cells))
