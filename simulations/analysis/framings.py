"""Whether the effect of one arm against another holds however the game is worded."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean
from typing import TypeAlias

from marketplace import Metric
from marketplace.llm.framing import name_of
from simulations.analysis.statistics import holm, paired_difference
from simulations.config.scenario import Scenario
from simulations.config.sweep import FRAMING, Value
from simulations.schema.run import FramingEffect

Seeds: TypeAlias = list[float | None]
BySeed: TypeAlias = Mapping[tuple[str, str], Seeds]
"""By arm and metric, the value in each seed."""


def swept_means(scenario: Scenario, by_seed: BySeed, metric: str, base: str, at: Mapping[str, Value]) -> Seeds:
    """Returns each seed's mean over the points of the sweep that have these values."""
    arms = [arm for arm, cell in scenario.cells.items() if cell.base == base and cell.point.items() >= at.items()]
    seeds = zip(*(by_seed[arm, metric] for arm in arms), strict=True)
    return [None if None in values else fmean(values) for values in seeds]


def framing_effects(scenario: Scenario, metrics: Sequence[Metric], by_seed: BySeed) -> list[FramingEffect]:
    if FRAMING not in scenario.sweep:
        return []
    pairs = dict.fromkeys((scenario.cells[one.arm].base, scenario.cells[one.against].base) for one in scenario.compare)
    return [row for pair in pairs for metric in metrics for row in _effects(scenario, by_seed, metric, *pair)]


def _effects(scenario: Scenario, by_seed: BySeed, metric: Metric, arm: str, against: str) -> Iterator[FramingEffect]:
    """Yields the effect under each framing, over all of them, and its change from each framing to each other."""

    def levels(at: Mapping[str, Value]) -> tuple[Seeds, Seeds]:
        ours, theirs = (swept_means(scenario, by_seed, metric.name, base, at) for base in (arm, against))
        return ours, theirs

    under = {name_of(str(framing)): levels({FRAMING: framing}) for framing in scenario.sweep[FRAMING]}
    gaps = {
        name: [None if a is None or b is None else a - b for a, b in zip(*both, strict=True)]
        for name, both in under.items()
    }
    families: list[dict[tuple[str | None, str | None], tuple[Seeds, Seeds]]] = [
        {(name, None): both for name, both in under.items()},
        {(None, None): levels({})},
        {(name, versus): (gaps[name], gaps[versus]) for versus, name in combinations(under, 2)},
    ]
    for family in families:
        tests = {
            key: paired_difference(*both, share=metric.unit == "share" and not key[1]) for key, both in family.items()
        }
        for ((framing, versus), test), p in zip(tests.items(), holm([one.p for one in tests.values()]), strict=True):
            about = {"metric": metric.name, "arm": arm, "against": against, "framing": framing, "versus": versus}
            yield FramingEffect(**dict(test), **about, p_holm=p)
