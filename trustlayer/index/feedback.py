"""All of an agent's feedback, summed up by tag."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.amounts import from_units, mean
from trustlayer.rules.tags import SCALES, unit_of


class TagSummary(NamedTuple):
    """The entries of one unit. `tag2` is empty unless it decides the unit. Anyone can post entries for the gas alone.

    `mean` is of the raw values. `scale` words what they measure, and is None for a tag that the standard does not name.
    """

    tag: str
    tag2: str
    entries: int
    raters: int
    mean: Decimal
    scale: str | None


def by_tag(feedback: Iterable[Event]) -> list[TagSummary]:
    """Returns a summary for each unit, the commonest first."""
    units: defaultdict[tuple[str, ...], list[Event]] = defaultdict(list)
    for event in feedback:
        units[unit_of(event.args["tag1"], event.args["tag2"])].append(event)
    summaries = []
    for (tag, *second), events in units.items():
        raters = {event.args["clientAddress"] for event in events}
        values = [from_units(event.args["value"], event.args["valueDecimals"]) for event in events]
        scale = str(SCALES[tag]) if tag in SCALES else None
        summaries.append(TagSummary(tag, "".join(second), len(events), len(raters), mean(values), scale))
    return sorted(summaries, key=lambda summary: -summary.entries)
