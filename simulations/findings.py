"""A summary in words and formatted numbers, the same for the report and the terminal."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from marketplace.exhibits import Unit
from simulations.scenario import Comparison, Scenario
from simulations.sweep import short

_UNDEFINED = "n/a"
_FEW_SEEDS = 5
_ARMS_NAMED = 4
_COLUMNS = 6  # of metrics, that fit across a page
_MANY_LOST = 0.05
_MANY_INVALID = 0.2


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
        first = scenario.arm(next(iter(scenario.arms)))
        market = first.market
        self.metrics = [name for name in summary["metrics"] if any(arm[name]["n"] for arm in summary["arms"].values())]
        self.headline = list(market.headline_of(first.settings))
        self.has_rank_test = market.rank_test
        self.tested = sum(row["p"] is not None for row in summary["comparisons"])
        others = (name for name in (*market.headline, *market.highlights) if name in self.metrics)
        self.highlights = list(dict.fromkeys([*self.headline, *others]))
        self.ranked_by = market.ranked_by if "ranking" in summary else None
        papers = {name: about.get("paper") or about.get("paper_by_arm") for name, about in summary["metrics"].items()}
        self.published = {name: papers[name] for name in self.metrics if papers[name]}

    def at_a_glance(self) -> list[list[str | Cell]]:
        """A header and rows, for a terminal."""
        if self.ranked_by or self._scenario.sweep:
            return self.ranking() if self.ranked_by else self.by_cell(self.headline)
        arms = self._scenario.arms
        table: list[list[str | Cell]] = [["", *arms]]
        table += [[self.label(name), *(self.cell(arm, name) for arm in arms)] for name in self.highlights]
        return _upright(table, len(arms))

    def beside_the_paper(self) -> list[list[str | Cell]]:
        """A header and rows."""
        arms = self._scenario.arms
        table: list[list[str | Cell]] = [["", "the paper", *map(self.name, arms)]]
        for name, paper in self.published.items():
            is_by_arm = isinstance(paper, dict)
            table.append([self.label(name), "" if is_by_arm else paper, *(self.cell(arm, name) for arm in arms)])
            table += [["the paper's", "", *(paper.get(arm, "") for arm in arms)]] if is_by_arm else []
        if not any(row[1] for row in table[1:]):
            table = [[first, *rest] for first, _, *rest in table]
        return _upright(table, len(arms))

    def ranking(self) -> list[list[str | Cell]]:
        """A header, then a row for each arm, best first."""
        others = [name for name in self.highlights if name != self.ranked_by]
        metrics = [str(self.ranked_by), *others[: _COLUMNS - 2]]
        table: list[list[str | Cell]] = [["", "rank", *map(self.label, metrics)]]
        for arm, place in self._summary["ranking"].items():
            span = "" if place["best"] == place["worst"] else f"{place['best']} to {place['worst']}"
            table.append([self.name(arm), Cell(str(place["rank"]), span), *(self.cell(arm, name) for name in metrics)])
        return table

    def label(self, metric: str) -> str:
        return str(self._summary["metrics"][metric]["label"])

    def base(self, arm: str) -> str:
        return self._scenario.cells[arm].base if self._scenario.cells else arm

    def name(self, arm: str) -> str:
        """In a sweep, by its settings."""
        if not self._scenario.cells:
            return arm
        return f"{self.base(arm)}, " * bool(self._scenario.compare) + str(self._scenario.cells[arm])

    def by_cell(self, metrics: Sequence[str]) -> list[list[str | Cell]]:
        """A sweep's metrics as a header, then a row for each arm."""
        several, cells = bool(self._scenario.compare), self._scenario.cells
        rows: list[list[str | Cell]] = [
            [*["arm"] * several, *map(short, self._scenario.sweep), *map(self.label, metrics)]
        ]
        for arm, cell in cells.items():
            rows.append([*[cell.base] * several, *map(str, cell.point.values()), *(self.cell(arm, m) for m in metrics)])
        return rows

    def usage(self) -> list[list[str]]:
        """A header, then a row for each model."""
        header = ["model", "calls", "prompt tokens", "answer tokens", "cost", "seconds: median, 95%", "invalid answers"]
        return [header] + [
            [
                model,
                *(f"{used[key]:,}" for key in ("calls", "prompt_tokens", "completion_tokens")),
                dollars(used["cost"]),
                f"{used['median_seconds']:.2f}, {used['p95_seconds']:.2f}",
                f"{used['invalid']:,} ({used['invalid'] / used['calls']:.1%})",
            ]
            for model, used in self._summary["models"].items()
        ]

    def cell(self, arm: str, metric: str) -> Cell:
        band, unit = self._summary["arms"][arm][metric], self._summary["metrics"][metric]["unit"]
        shown = as_cell(band["mean"], band, unit, "-")
        if 0 < band["n"] < self._scenario.seeds:
            return Cell(shown.value, ", ".join(filter(None, [shown.interval, f"n = {band['n']}"])))
        return shown

    def difference(self, pair: Comparison, metric: str) -> Cell:
        row, unit = self._differences[pair.arm, pair.against, metric], self._summary["metrics"][metric]["unit"]
        return as_cell(row["difference"], row, unit, "+")

    def is_clear(self, pair: Comparison, metric: str) -> bool:
        """After Holm's correction."""
        p = self._differences[pair.arm, pair.against, metric]["p_holm"]
        return p is not None and p < 0.05

    def tests(self, pair: Comparison, metric: str) -> str:
        row = self._differences[pair.arm, pair.against, metric]
        size = row["effect_size"]
        shown = [] if size is None else [f"d {size:+.1f}" if abs(size) < 100 else "|d| > 100"]
        for label, p in (("p", row["p_holm"]), ("U", row.get("p_mann_whitney"))):
            shown += [] if p is None else [f"{label} < 0.001" if p < 0.001 else f"{label} {p:.2g}"]
        return ", ".join(shown)

    def sentence(self, show: Callable[[Cell], str] = str, word: Callable[[str], str] = str) -> str:
        """The finding: the first comparison, or the only arm's metrics. `show` and `word` can add markup."""
        if self._scenario.sweep:
            return f"Over the sweep, {listed([self._range(name, show, word) for name in self.headline])}."
        if not self._scenario.compare:
            arm = next(iter(self._scenario.arms))
            facts = [f"{word(self.label(name))} was {show(self.cell(arm, name))}" for name in self.headline]
            return f"In this run {listed(facts)}."
        arm, against = self._scenario.compare[0].arm, self._scenario.compare[0].against
        changes = [
            f"{word(self.label(name))} from {show(self.cell(against, name))} to {show(self.cell(arm, name))}"
            for name in self.headline
        ]
        return f"Compared with {word(against)}, {word(arm)} changed {listed(changes)}."

    def method(self) -> str:
        fewest, most = self._seeds()
        if not most:
            return "No seed defines the headline's metrics."
        if most < 2:
            return "One seed, so there are no intervals."
        return f"Means over {most if fewest == most else f'{fewest} to {most}'} seeds, with 95% intervals."

    def _seeds(self) -> tuple[int, int]:
        """The fewest and most behind a headline metric: a seed may have failed, or have left it undefined."""
        counts = [row[name]["n"] for row in self._summary["arms"].values() for name in self.headline if row[name]["n"]]
        return min(counts, default=0), max(counts, default=0)

    def cautions(self) -> list[str]:
        cautions = []
        if self._scenario.shrunk:
            cautions.append(
                "This run was shrunk for the slow engine, so its agents had less time to learn than in the whole one."
            )
        if failures := self._summary.get("failures"):
            cautions.append(
                f"{len(failures):,} of {len(self._scenario.episodes()):,} episodes failed and are left out, which can "
                f"bias the rest. Arm {failures[0]['arm']}, seed {failures[0]['seed']}: {failures[0]['error']}"
            )
        if self._scenario.seeds > 1 and 0 < (fewest := self._seeds()[0]) < _FEW_SEEDS:
            cautions.append(f"{fewest} seeds are too few to trust an interval or a test. Raise --seeds.")
        for pair in () if self._scenario.sweep else self._scenario.compare[:1]:
            if unclear := [self.label(name) for name in self.headline if not self.is_clear(pair, name)]:
                cautions.append(f"With these seeds, the change in {listed(unclear)} cannot be told from chance.")
        return cautions + self._on_models() + self._on_refusals()

    def _range(self, metric: str, show: Callable[[Cell], str], word: Callable[[str], str]) -> str:
        means = {arm: mean for arm, row in self._summary["arms"].items() if (mean := row[metric]["mean"]) is not None}
        if not means:
            return f"{word(self.label(metric))} was {_UNDEFINED}"
        low, high = (show(self.cell(end(means, key=means.__getitem__), metric)) for end in (min, max))
        return f"{word(self.label(metric))} ran from {low} to {high}"

    def _on_models(self) -> list[str]:
        """A lost decision could have gone either way, so a share of them can account for as large a difference."""
        cautions, arms = [], self._summary["arms"]
        lost = {arm: row.get("lost_decisions", {}).get("mean") or 0 for arm, row in arms.items()}
        shares = [name for name in self.headline if self._summary["metrics"][name]["unit"] == "share"]
        suspects = {arm for arm, share in lost.items() if share >= _MANY_LOST}
        for pair in self._scenario.compare:
            gaps = [self._differences[pair.arm, pair.against, name]["difference"] for name in shares]
            if any(gap and abs(gap) <= lost[pair.arm] + lost[pair.against] for gap in gaps):
                suspects |= {arm for arm in (pair.arm, pair.against) if lost[arm]}
        if suspects:
            worst = sorted(suspects, key=lambda arm: (-lost[arm], arm))[:_ARMS_NAMED]
            named = listed([f"{lost[arm]:.1%} of the decisions in {self.name(arm)}" for arm in worst])
            cautions.append(f"Invalid answers could explain this result: they lost {named}.")
        for model, used in self._summary["models"].items():
            if used["invalid"] >= _MANY_INVALID * used["calls"]:
                share = used["invalid"] / used["calls"]
                cautions.append(
                    f"{share:.0%} of {model}'s answers were invalid, so it did not play as its scaffold says."
                )
            if used["dropped"]:
                cautions.append(f"{model} would not take {listed(used['dropped'])}, and was asked without.")
        return cautions

    def _on_refusals(self) -> list[str]:
        refused = {arm: row["refused_actions"] for arm, row in self._summary["arms"].items()}
        counts = {
            arm: count for arm, metric in refused.items() if (count := round((metric["mean"] or 0) * metric["n"]))
        }
        if len(counts) > _ARMS_NAMED:
            return [f"{sum(counts.values()):,} actions were refused, and counted as passing: see refusals.parquet."]
        return [
            f"Arm {self.name(arm)} had {count:,} refused action{'s' * (count > 1)}, counted as passing. "
            "Each episode's refusals.parquet says why."
            for arm, count in counts.items()
        ]


def _upright(table: list[list[str | Cell]], arms: int) -> list[list[str | Cell]]:
    """Many arms run down the page, where a few run across it."""
    is_wide = arms >= len(table) and arms > _COLUMNS - 2
    return [list(column) for column in zip(*table, strict=True)] if is_wide else table


def dollars(amount: float | None) -> str:
    return "no price set" if amount is None else f"${amount:,.{4 if 0 < amount < 1 else 2}f}"


def as_cell(centre: float | None, bounds: Mapping[str, Any], unit: Unit, sign: str) -> Cell:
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


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))
