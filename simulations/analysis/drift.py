"""Tests whether a run's headline metrics have settled, by comparing the two halves of its measured rounds."""

from collections.abc import Mapping, Sequence
from itertools import product

from marketplace import Tables
from marketplace.core.window import RoundWindow
from simulations.analysis.statistics import holm, paired_difference
from simulations.config.arm import Arm
from simulations.schema.base import Difference
from simulations.schema.run import Drift, RunSummary, Steadiness
from simulations.store.run_folder import RunFolder

_TOLERANCE = 0.02  # of a share, or else of the largest arm's mean
FEWEST_ROUNDS = 2  # in a half

_Halves = tuple[Mapping[str, float | None], Mapping[str, float | None]]


def measure_drift(folder: RunFolder, summary: RunSummary, metrics: Sequence[str]) -> list[Drift]:
    """Returns each metric's change from the first half to the second, in each arm."""
    scenario = folder.manifest.scenario
    halves: dict[str, list[_Halves]] = {arm: [] for arm in scenario.arms}
    for arm, seed in folder.episodes():
        halves[arm].append(_halves(folder.arm(arm), folder.tables(arm, seed), scenario.rounds_left_out(arm)))
    changes = {
        (arm, name): paired_difference(
            [late.get(name) for _, late in halves[arm]],
            [early.get(name) for early, _ in halves[arm]],
            share=summary.metrics[name].unit == "share",
        )
        for arm, name in product(scenario.arms, metrics)
    }
    rows = []
    for ((arm, name), change), p in zip(changes.items(), holm([one.p for one in changes.values()]), strict=True):
        largest = max(abs(bands[name].mean or 0) for bands in summary.arms.values())
        tolerance = _TOLERANCE * (1 if summary.metrics[name].unit == "share" else largest)
        verdict = _verdict(change, p, tolerance)
        rows.append(Drift(**dict(change), arm=arm, metric=name, p_holm=p, tolerance=tolerance, verdict=verdict))
    return rows


def _verdict(change: Difference, p: float | None, tolerance: float) -> Steadiness:
    if change.mean is None or change.low is None or change.high is None or p is None:
        return "unclear"
    if max(-change.low, change.high) <= tolerance:
        return "steady"
    # Seeds that all agree exactly leave a test no spread to go by, and leave no doubt either.
    is_sure = p < 0.05 or change.effect_size is None
    return "drifting" if is_sure and abs(change.mean) > tolerance else "unclear"


def _halves(arm: Arm, tables: Tables, left_out: int) -> _Halves:
    """Returns the metrics of each half, or none where the market cannot measure a part of an episode."""
    last = arm.settings.rounds
    if (half := (last - left_out) // 2) < FEWEST_ROUNDS or not arm.market.has_steady_state:
        return {}, {}
    try:
        early, late = (arm.measure(RoundWindow(tables, end - half, end)) for end in (last - half, last))
    except Exception:  # it has measured the whole episode, so its metrics only need every round
        return {}, {}
    return (
        {one.name: one.value for one in early if one.is_defined},
        {one.name: one.value for one in late if one.is_defined},
    )
