"""One episode of 1,000 agents and a million transactions: the `warrants` arm with fifty times the agents."""

from benchmarks.measuring import apart, peak_megabytes
from benchmarks.simulation import has_fast_engine, race
from simulations.cli.terminal import show
from simulations.config.scenario import Scenario, load_scenario

TARGET, MOST_MEGABYTES, MOST_SLOWDOWN = 550, 1000, 1.5
_ROUNDS, _TIMES = 265, 50  # just over a million transactions


def measure() -> bool:
    return has_fast_engine() and apart(_measure)


def large_scenario() -> Scenario:
    groups = load_scenario("warrants").arms["warrants"].agents
    counts = [f"agents.{name}.count={_TIMES * group['count']}" for name, group in groups.items()]
    return load_scenario("warrants", ["seeds=1", f"market.rounds={_ROUNDS}", *counts]).only("warrants")


def _measure() -> bool:
    ratio, marks, by_round = race(large_scenario(), TARGET)

    def seconds_each(after: int) -> float:
        rounds = range(after + 1, after + _ROUNDS // 10 + 1)
        return (marks[rounds[-1]] - marks[after]) / sum(by_round[number] for number in rounds)

    # The first tenth starts after round 1, or the set-up would flatter the ratio.
    slowdown, peak = seconds_each(_ROUNDS - _ROUNDS // 10) / seconds_each(1), peak_megabytes()
    show(f"Last tenth over first, for each transaction: {slowdown:.2f} x (at most {MOST_SLOWDOWN} x)")
    show(f"Peak memory, the baseline's included: {peak:,.0f} MB (at most {MOST_MEGABYTES:,})")
    return by_round.total() >= 10**6 and ratio >= TARGET and slowdown <= MOST_SLOWDOWN and peak <= MOST_MEGABYTES
