"""A summary in words and formatted numbers, the same for the report and the terminal."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from marketplace.exhibits import Unit
from simulations.scenario import Comparison, Scenario

_UNDEFINED = "n/a"


class Cell(NamedTuple):
    """`interval` is empty where there is none."""

    value: str
    interval: str

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})" if self.interval else self.value


class Findings:
    def __init__(self, scenario: Scenario, summary: Mapping[str, Any]) -> None:
        self._scenario = scenario
        self._summary = summary
        self._differences = {(row["arm"], row["against"], row["metric"]): row for row in summary["comparisons"]}
        market = scenario.arm(next(iter(scenario.arms))).market
        self.metrics = [name for name in summary["metrics"] if any(arm[name]["n"] for arm in summary["arms"].values())]
        self.headline = list(market.headline)
        self.highlights = [*self.headline, *(name for name in market.highlights if name in self.metrics)]

    def label(self, metric: str) -> str:
        return str(self._summary["metrics"][metric]["label"])

    def cell(self, arm: str, metric: str) -> Cell:
        figure, unit = self._summary["arms"][arm][metric], self._summary["metrics"][metric]["unit"]
        return _cell(figure["mean"], figure, unit, "-")

    def difference(self, pair: Comparison, metric: str) -> Cell:
        row, unit = self._differences[pair.arm, pair.against, metric], self._summary["metrics"][metric]["unit"]
        return _cell(row["difference"], row, unit, "+")

    def is_clear(self, pair: Comparison, metric: str) -> bool:
        """Whether the paired interval leaves out zero."""
        p = self._differences[pair.arm, pair.against, metric]["p"]
        return p is not None and p < 0.05

    def sentence(self, show: Callable[[Cell], str] = str, word: Callable[[str], str] = str) -> str:
        """The finding: the first comparison, or the only arm's figures. `show` and `word` can add markup."""
        if not self._scenario.compare:
            arm = next(iter(self._scenario.arms))
            facts = [f"{word(self.label(name))} was {show(self.cell(arm, name))}" for name in self.headline]
            return f"In this run {_listed(facts)}."
        arm, against = self._scenario.compare[0].arm, self._scenario.compare[0].against
        changes = [
            f"{word(self.label(name))} from {show(self.cell(against, name))} to {show(self.cell(arm, name))}"
            for name in self.headline
        ]
        return f"Compared with {word(against)}, {word(arm)} changed {_listed(changes)}."

    def method(self) -> str:
        seeds = self._scenario.seeds
        return f"Means over {seeds} seeds, with 95% intervals." if seeds > 1 else "One seed, so there are no intervals."

    def cautions(self) -> list[str]:
        cautions = []
        if self._scenario.shrunk:
            cautions.append(
                "This run was shrunk for the slow engine, so its agents had less time to learn than in the whole one."
            )
        for pair in self._scenario.compare[:1]:
            if unclear := [self.label(name) for name in self.headline if not self.is_clear(pair, name)]:
                cautions.append(f"With these seeds, the change in {_listed(unclear)} cannot be told from chance.")
        for arm, figures in self._summary["arms"].items():
            if refused := round(figures["refused_actions"]["mean"] * figures["refused_actions"]["n"]):
                cautions.append(
                    f"Arm {arm} had {refused:,} refused action{'s' * (refused > 1)}, counted as passing. "
                    "Each episode's refusals.parquet says why."
                )
        return cautions


def _cell(centre: float | None, bounds: Mapping[str, Any], unit: Unit, sign: str) -> Cell:
    if centre is None:
        return Cell(_UNDEFINED, "")
    ends = [] if bounds["low"] is None else [_number(bounds[end], unit, sign) for end in ("low", "high")]
    suffix = "" if unit != "share" else "%" if sign == "-" else " points"
    return Cell(_number(centre, unit, sign) + suffix, " to ".join(ends))


def _number(value: float, unit: Unit, sign: str) -> str:
    if unit == "share":
        return f"{100 * value:{sign}z.1f}"
    decimals = 0 if abs(value) >= 100 else 1 if unit == "count" or abs(value) >= 10 else 2
    return f"{value:{sign}z,.{decimals}f}"


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
