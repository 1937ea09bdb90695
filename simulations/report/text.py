"""A summary in words and formatted numbers, the same for the report and the terminal."""

from collections.abc import Callable, Container, Sequence
from itertools import chain

from marketplace.reporting.specs import Unit
from simulations.analysis.summary import run_headline
from simulations.config.scenario import Comparison, Scenario
from simulations.config.sweep import as_shown, short
from simulations.report.formatting import UNDEFINED, Cell, as_cell, as_size, dollars, listed, p_value
from simulations.report.models import across_framings
from simulations.schema import Interval
from simulations.schema.run import Absence, ArmDifference, Drift, Effect, FramingEffect, RunSummary

_ABSENCES_TOLD = 4
_MANY_ARMS = 8  # beyond which each is a row, and only three metrics fit 80 columns
_COLUMNS = 6  # of metrics, that fit across a page


class Findings:
    def __init__(self, scenario: Scenario, summary: RunSummary) -> None:
        self.scenario = scenario
        self.summary = summary
        self._differences = {(row.arm, row.against, row.metric): row for row in summary.comparisons}
        first = scenario.arm()
        market = first.market
        self.metrics = [name for name in summary.metrics if any(arm[name].n for arm in summary.arms.values())]
        self.primary = [name for name in scenario.primary if name in summary.metrics]
        self.headline = run_headline(scenario, summary)
        pair = None if scenario.sweep else next(iter(scenario.compare), None)
        drifting = [row for row in summary.drift if row.verdict == "drifting"]
        told_of = [row for row in drifting if pair is None or row.arm in (pair.arm, pair.against)]
        self.transient = max(told_of, key=lambda row: row.severity, default=None)
        """The largest drift that the headline would rest on."""
        self.absent = summary.absent
        self.has_rank_test = market.rank_test
        told = [self._bands(name) for name in self.headline]  # as fraud by learners is, where all sellers learn
        usual = summary.own_market.highlights if summary.own_market else (*market.headline, *market.highlights)
        others = (name for name in usual if name in self.metrics and self._bands(name) not in told)
        self.highlights = list(dict.fromkeys([*self.headline, *others]))
        self.ranked_by = market.ranked_by if summary.ranking else None
        papers = {name: about.paper or about.paper_by_arm for name, about in summary.metrics.items()}
        self.published = {name: papers[name] for name in self.metrics if papers[name]}

    def at_a_glance(self) -> list[list[str | Cell]]:
        """Returns a header and rows, for a terminal."""
        if self.ranked_by or self.scenario.sweep:
            return self.ranking() if self.ranked_by else self.by_cell(self.headline)
        arms = self.scenario.arms
        table: list[list[str | Cell]] = [["", *arms]]
        metrics = self.highlights if len(arms) <= _MANY_ARMS else self.highlights[: max(len(self.headline), 3)]
        table += [[self.label(name), *(self.cell(arm, name) for arm in arms)] for name in metrics]
        return _upright(table, len(arms))

    def beside_the_paper(self) -> list[list[str | Cell]]:
        """Returns a header and rows."""
        arms = self.scenario.arms
        table: list[list[str | Cell]] = [["", "the paper", *map(self.name, arms)]]
        for name, paper in self.published.items():
            ours = [self.cell(arm, name) for arm in arms]
            table.append([self.label(name), paper if isinstance(paper, str) else "", *ours])
            if isinstance(paper, dict):
                table.append(["the paper's", "", *(paper.get(arm, "") for arm in arms)])
        if not any(row[1] for row in table[1:]):
            table = [[first, *rest] for first, _, *rest in table]
        return _upright(table, len(arms))

    def ranking(self) -> list[list[str | Cell]]:
        """Returns a header, then a row for each arm, best first."""
        others = [name for name in self.highlights if name != self.ranked_by]
        metrics = [str(self.ranked_by), *others[: _COLUMNS - 2]]
        table: list[list[str | Cell]] = [["", "rank", *map(self.label, metrics)]]
        for arm, place in self.summary.ranking.items():
            span = "" if place.best == place.worst else f"{place.best} to {place.worst}"
            table.append([self.name(arm), Cell(str(place.rank), span), *(self.cell(arm, name) for name in metrics)])
        return table

    def label(self, metric: str) -> str:
        return self.summary.metrics[metric].label

    def unit(self, metric: str) -> Unit:
        return self.summary.metrics[metric].unit

    def base(self, arm: str) -> str:
        return self.scenario.cells[arm].base if self.scenario.cells else arm

    def name(self, arm: str) -> str:
        """Returns an arm's name, which in a sweep is its settings."""
        if not self.scenario.cells:
            return arm
        return f"{self.base(arm)}, " * bool(self.scenario.compare) + str(self.scenario.cells[arm])

    def by_cell(self, metrics: Sequence[str]) -> list[list[str | Cell]]:
        """Returns a sweep's metrics as a header, then a row for each arm."""
        several, cells = bool(self.scenario.compare), self.scenario.cells
        rows: list[list[str | Cell]] = [
            [*["arm"] * several, *map(short, self.scenario.sweep), *map(self.label, metrics)]
        ]
        for arm, cell in cells.items():
            rows.append(
                [
                    *[cell.base] * several,
                    *(str(as_shown(*one)) for one in cell.point.items()),
                    *(self.cell(arm, m) for m in metrics),
                ]
            )
        return rows

    def differences(self) -> list[list[str | Cell]]:
        """Returns a header, then the headline's differences in each pair of arms."""
        table: list[list[str | Cell]] = [["difference", *map(self.label, self.headline)]]
        for pair in chain.from_iterable(self.swept_pairs().values()):
            table.append([self.pair(pair), *(self.difference(pair, name) for name in self.headline)])
        return table

    def effects(self, metrics: Sequence[str]) -> list[list[str | Cell]]:
        """Returns a header, then the main effects of each swept key."""
        rows: dict[str, dict[str, Cell]] = {}
        for row in self.summary.effects:
            rows.setdefault(self.step(row), {})[row.metric] = self._change(row)
        table: list[list[str | Cell]] = [["effect of", *map(self.label, metrics)]]
        table += [[step, *(cells[name] for name in metrics)] for step, cells in rows.items()]
        return table

    def swept_pairs(self) -> dict[tuple[str, str], list[Comparison]]:
        """Returns a sweep's comparisons at each point, by the two arms of the file."""
        found: dict[tuple[str, str], list[Comparison]] = {}
        for pair in self.scenario.compare:
            found.setdefault((self.base(pair.arm), self.base(pair.against)), []).append(pair)
        return found

    def step(self, effect: Effect) -> str:
        change = f"{short(effect.key)} {as_shown(effect.key, effect.first)} to {as_shown(effect.key, effect.last)}"
        return f"{effect.base_arm}, {change}" if self.scenario.compare else change

    def pair(self, pair: Comparison) -> str:
        point = f", {self.scenario.cells[pair.arm]}" if self.scenario.cells else ""
        return f"{self.base(pair.arm)} against {self.base(pair.against)}{point}"

    def usage(self) -> list[list[str]]:
        """Returns a header, then a row for each model."""
        header = ["model", "calls", "prompt tokens", "answer tokens", "cost", "seconds: median, 95%", "invalid answers"]
        return [header] + [
            [
                model,
                *(f"{number:,}" for number in (used.calls, used.prompt_tokens, used.completion_tokens)),
                dollars(used.cost),
                f"{used.median_seconds:.2f}, {used.p95_seconds:.2f}",
                f"{used.invalid:,} ({used.invalid / used.calls:.1%})",
            ]
            for model, used in self.summary.models.items()
        ]

    def cell(self, arm: str, metric: str) -> Cell:
        band = self.summary.arms[arm][metric]
        shown = as_cell(band, self.unit(metric))
        if 0 < band.n < self.scenario.seeds:
            return Cell(shown.value, ", ".join(filter(None, [shown.interval, f"n = {band.n}"])))
        return shown

    def comparison(self, pair: Comparison, metric: str) -> ArmDifference:
        return self._differences[pair.arm, pair.against, metric]

    def tested(self, metrics: Container[str] = ()) -> int:
        """Returns how many tests there are of these metrics, or of all."""
        return sum(row.p is not None and (not metrics or row.metric in metrics) for row in self._differences.values())

    def difference(self, pair: Comparison, metric: str) -> Cell:
        return self._change(self.comparison(pair, metric))

    def is_clear(self, pair: Comparison, metric: str) -> bool:
        """Returns whether a difference is significant after Holm's correction."""
        p = self.comparison(pair, metric).p_holm
        return p is not None and p < 0.05

    def tests(self, pair: Comparison, metric: str) -> list[str]:
        """Returns the effect size and each p-value, by name."""
        row = self.comparison(pair, metric)
        size = row.effect_size
        shown = [] if size is None else [f"effect size {size:+.1f}" if abs(size) < 100 else "effect size over 100"]
        tests = {"p": row.p, "corrected p": row.p_holm, "Mann-Whitney p": row.p_mann_whitney}
        return shown + [f"{label} {p_value(p)}" for label, p in tests.items() if p is not None]

    def sentence(self, show: Callable[[Cell], str] = str, word: Callable[[str], str] = str) -> str:
        """Returns the finding, or why there is none. `show` and `word` can add markup."""
        if self.absent:
            return f"There is no finding, because {word(self._absence(self.absent[0]))}."
        if self.transient:
            return f"There is no steady finding, because {self.drift(self.transient, show, word)}."
        return self._result(show, word)

    def drift(self, row: Drift, show: Callable[[Cell], str] = str, word: Callable[[str], str] = str) -> str:
        where = f" in arm {self.name(row.arm)}" if len(self.scenario.arms) > 1 else ""
        change = f"changed by {show(self._change(row))} from the first half of the measured rounds to the second"
        return f"{word(self.label(row.metric) + where)} {change}"

    def drifts(self) -> list[list[str | Cell]]:
        """Returns a header, then each arm's change in the headline's metrics with its verdict."""
        rows: dict[str, list[str | Cell]] = {}
        for row in self.summary.drift:
            rows.setdefault(row.arm, [self.name(row.arm)]).extend([self._change(row), row.verdict])
        return [["", *(cell for name in self.headline for cell in (self.label(name), ""))], *rows.values()]

    def _result(self, show: Callable[[Cell], str], word: Callable[[str], str]) -> str:
        """Words the first comparison, or the only arm's metrics."""
        if self.summary.framings:
            first = self.summary.framings[0]
            changes = [
                f"{word(self.label(name))} by "
                + listed([f"{show(self._change(row))} under {word(str(row.framing))}" for row in self._under(name)])
                for name in self.headline
            ]
            return f"Compared with {word(first.against)}, {word(first.arm)} changed {'; and '.join(changes)}."
        if self.scenario.sweep and self.scenario.compare:
            (arm, against), pairs = next(iter(self.swept_pairs().items()))
            changes = [self._swept_change(pairs, name, show, word) for name in self.headline]
            return f"Over the sweep, {word(arm)} changed {listed(changes)}, compared with {word(against)}."
        if self.scenario.sweep:
            return f"Over the sweep, {listed([self._range(name, show, word) for name in self.headline])}."
        if not self.scenario.compare:
            arm = next(iter(self.scenario.arms))
            facts = [f"{word(self.label(name))} was {show(self.cell(arm, name))}" for name in self.headline]
            return f"In this run {listed(facts)}."
        arm, against = self.scenario.compare[0].arm, self.scenario.compare[0].against
        changes = [
            f"{word(self.label(name))} from {show(self.cell(against, name))} to {show(self.cell(arm, name))}"
            for name in self.headline
        ]
        return f"Compared with {word(against)}, {word(arm)} changed {listed(changes)}."

    def answer(self, show: Callable[[Cell], str] = str, word: Callable[[str], str] = str) -> str:
        """Returns the sentence's changes as paired differences, whose intervals are the ones to judge by."""
        if self.absent:
            others = [f"Also, {word(self._absence(one))}." for one in self.absent[1:_ABSENCES_TOLD]]
            return " ".join([*others, "The metrics describe a market without them, and not their conduct."])
        passing = f"What follows holds for these rounds alone. {self._result(show, word)} " if self.transient else ""
        if self.summary.framings:
            return passing + " ".join(self._across_framings(name, show, word) for name in self.headline)
        if self.scenario.sweep or not self.scenario.compare:
            return passing.strip()
        pair = self.scenario.compare[0]
        changes = [f"{show(self.difference(pair, name))} in {word(self.label(name))}" for name in self.headline]
        return f"{passing}Paired by seed, that is {listed(changes)}."

    def method(self) -> str:
        fewest, most = self.seeds()
        if not most:
            return "No seed defines the headline's metrics."
        if most < 2:
            return f"One seed, so there are no intervals.{self._burn_in()}"
        seeds = most if fewest == most else f"{fewest} to {most}"
        return f"Means over {seeds} seeds, with 95% intervals.{self._burn_in()}{self._detectable()}"

    def seeds(self) -> tuple[int, int]:
        """Returns the fewest and most behind a headline metric: a seed may have failed, or have left it undefined."""
        counts = [row[name].n for row in self.summary.arms.values() for name in self.headline if row[name].n]
        return min(counts, default=0), max(counts, default=0)

    def _framed(self, metric: str) -> list[FramingEffect]:
        """Returns one metric's rows for the first pair of arms."""
        first = self.summary.framings[0]
        wanted = metric, first.arm, first.against
        return [row for row in self.summary.framings if (row.metric, row.arm, row.against) == wanted]

    def _under(self, metric: str) -> list[FramingEffect]:
        return [row for row in self._framed(metric) if row.framing and not row.versus]

    def _across_framings(self, metric: str, show: Callable[[Cell], str], word: Callable[[str], str]) -> str:
        rows = self._framed(metric)
        mean = next(row for row in rows if row.framing is None)
        over_all = f" Averaged over them it is {show(self._change(mean))}." * (len(self._under(metric)) > 1)
        return f"{word(across_framings(rows, self.label(metric)))}{over_all}"

    def _burn_in(self) -> str:
        if not (burn_in := self.scenario.burn_in):
            return ""
        return f" The first {f'{burn_in:,.0f}' if burn_in >= 1 else f'{100 * burn_in:g}% of the'} rounds are left out."

    def _detectable(self) -> str:
        if self.scenario.sweep or self.absent or not self.scenario.compare:
            return ""
        least = {name: self.comparison(self.scenario.compare[0], name).detectable for name in self.headline}
        sizes = [f"{as_size(size, self.unit(name))} in {self.label(name)}" for name, size in least.items() if size]
        return f" These seeds could detect a difference of {listed(sizes)}." if sizes else ""

    def _absence(self, row: Absence) -> str:
        group = f"the group {row.group}"
        if len(self.scenario.arms) > 1:
            group += f" in arm {self.name(row.arm)}"
        if row.refused > row.acted:
            actions = f"answers to {row.view} by" if row.view else "actions of"
            return f"{row.refused:,} of the {row.refused + row.acted:,} {actions} {group} were refused"
        return f"{group} never acted"

    def _bands(self, metric: str) -> list[Interval | None]:
        return [bands.get(metric) for bands in self.summary.arms.values()]

    def _change(self, row: ArmDifference | Drift | Effect | FramingEffect) -> Cell:
        return as_cell(row, self.unit(row.metric))

    def _swept_change(
        self, pairs: Sequence[Comparison], metric: str, show: Callable[[Cell], str], word: Callable[[str], str]
    ) -> str:
        """Words the lowest and the highest paired difference."""
        gaps = {pair: gap for pair in pairs if (gap := self.comparison(pair, metric).difference) is not None}
        if not gaps:
            return f"{word(self.label(metric))} by {UNDEFINED}"
        low, high = (show(self.difference(end(gaps, key=gaps.__getitem__), metric)) for end in (min, max))
        return f"{word(self.label(metric))} by " + (low if low == high else f"between {low} and {high}")

    def _range(self, metric: str, show: Callable[[Cell], str], word: Callable[[str], str]) -> str:
        means = {arm: mean for arm, row in self.summary.arms.items() if (mean := row[metric].mean) is not None}
        if not means:
            return f"{word(self.label(metric))} was {UNDEFINED}"
        ends = (end(means, key=means.__getitem__) for end in (min, max))
        low, high = (show(self.cell(arm, metric)) for arm in ends)
        return f"{word(self.label(metric))} ran from {low} to {high}"


def _upright(table: list[list[str | Cell]], arms: int) -> list[list[str | Cell]]:
    """Turns a table so that many arms run down the page, and a few across it."""
    is_wide = arms >= len(table) and arms > _COLUMNS - 2
    return [list(column) for column in zip(*table, strict=True)] if is_wide else table
