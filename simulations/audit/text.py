"""An audit's summary as sentences and tables, the same for the terminal and the report."""

from collections.abc import Sequence
from typing import NamedTuple

from marketplace.reporting.specs import Unit
from simulations.audit.comparison import by_variant
from simulations.report.formatting import Cell, as_cell, dollars
from simulations.schema import Interval
from simulations.schema.audit import AuditSummary, Gain, NamedAttack, RuleAudit

_FEWEST_FOR_AN_INTERVAL = 3  # seeds; with two it is 13 standard errors each way, and hides the means


class Table(NamedTuple):
    title: str
    caption: str
    header: list[str]
    rows: list[list[str | Cell]]


class Wording(NamedTuple):
    """For what attackers are after. `unproved` takes the difference, and `found` also the baseline and what is left.

    `left` names the last of these, where it is worth a row.
    """

    found: str
    unproved: str
    works: str
    unit: str
    baseline: str
    title: str
    superlative: str
    left: str = ""


_WORDINGS = {
    "gain": Wording(
        "the best attack found gains {} dollars per round, where honest play earns {}",
        "The best of them gains {} dollars per round on fresh seeds.",
        "pays",
        "gain over honest play, in dollars per round",
        "honest profit",
        "What it pays to attack each rule",
        "best",
    ),
    "loss": Wording(
        "the worst attack found costs the honest {} per round, of the {} that they have without it, and leaves them {}",
        "The worst of them costs the honest {} per round on fresh seeds.",
        "harms",
        "loss to the honest, in utility per round",
        "utility with no attack",
        "What attacks cost the honest under each rule",
        "worst",
        "utility under the worst",
    ),
}


class AuditFindings:
    """Of one subject."""

    def __init__(self, summary: AuditSummary, found: RuleAudit) -> None:
        self._effort = summary.effort
        self.found = found
        self.words = _WORDINGS[found.measures]
        self.name = f"{found.rule}, {found.variant}"
        self.story = found.best.story if self.pays else []
        named = [(name, _shown(gain)) for name, gain in found.attacks.items()]
        self.named = sorted(named, key=lambda one: (one[1].mean is None, -(one[1].mean or 0)))

    @property
    def pays(self) -> bool:
        return (self.found.exploitability.low or 0) > 0

    @property
    def worth(self) -> float:
        """The best attack's mean gain."""
        return self.found.exploitability.mean or 0.0

    def sentence(self) -> str:
        found = self.found
        gain, honest = _money(found.exploitability), _money(found.honest_profit).value
        if self.pays:
            return f"Under {self.name}, {self.words.found.format(gain, honest, _money(found.attacked_profit))}."
        unproved = f" {self.words.unproved.format(gain)}" if found.best.moves else ""
        tried = f"no attack that clearly {self.words.works} was found in {found.best.tries:,} tries on the chain"
        return f"Under {self.name}, {tried}.{unproved} That is no proof."

    def doubt(self) -> str:
        return (
            "" if self.found.has_converged else "The search had not stopped improving, so more --tries may find more."
        )

    def levers(self) -> Table:
        caption = (
            "Measured off the chain: the most for a dollar, and the furthest found. Only profit on the chain counts."
        )
        rows: list[list[str | Cell]] = [
            [one.aim, f"{one.change:.2f}", dollars(one.cost), " ".join(one.story)] for one in self.found.levers
        ]
        return Table("What moves a score", caption, ["to", "by", "costs per round", "how"], rows)

    def price(self) -> str:
        spent = self.found.best.spending
        if not self.pays or spent.total is None:
            return ""
        gas, fees, forfeits, locked = map(dollars, (spent.gas, spent.fees, spent.forfeits, spent.locked))
        return (
            f"Over {self._effort['rounds']} rounds it spends {gas} on gas, {fees} on fees and {forfeits} on forfeits, "
            f"and has at most {locked} locked."
        )

    def attacks(self) -> Table:
        seeds = max(one.n for _, one in self.named)
        too_few = ", which are too few for an interval" * (seeds < _FEWEST_FOR_AN_INTERVAL)
        return Table(
            "Named attacks",
            f"The {self.words.unit}, on {seeds} paired seeds{too_few}.",
            ["attack", "by", "which", self.found.measures],
            [[name, one.by, one.about + _blocked(one), _money(one)] for name, one in self.named],
        )

    def prices(self) -> Table:
        rows: list[list[str | Cell]] = []
        for price in self.found.prices.values():
            if not price.reached:
                rows.append([price.goal, *[""] * 6, f"Not reached in {price.ways} tries."])
                continue
            how = " ".join(price.story) if price.rounds else "It needs no attack."
            how += f" It worked in {price.reached} of {price.seeds} seeds." * (price.reached < price.seeds)
            parts = map(dollars, (price.total, price.gas, price.fees, price.forfeits, price.locked))
            rows.append([price.goal, *parts, f"{price.rounds:.1f}", how])
        header = ["to", "costs", "gas", "fees", "forfeits", "locked", "rounds", "how"]
        return Table("The price of a false score", "The cheapest way found. What is locked comes back.", header, rows)

    def burdens(self) -> Table:
        header, burdens = ["", "when nobody attacks"], self.found.burdens.values()
        rows: list[list[str | Cell]] = [[one.label, _metric(one, one.unit)] for one in burdens]
        if self.pays:
            header.append(f"under the {self.words.superlative} attack")
            for row, one in zip(rows, burdens, strict=True):
                row.append(_metric(one.under_attack, one.unit))
        return Table("What the honest pay", f"Means over the {self._effort['seeds']} fresh seeds.", header, rows)

    def tables(self) -> list[Table]:
        return [table for table in (self.attacks(), self.levers(), self.prices(), self.burdens()) if table.rows]


def method(summary: AuditSummary) -> str:
    effort, episodes = summary.effort, sum(found.episodes for found in summary.audits)
    probes = sum(found.probes for found in summary.audits)
    return "This was a quick audit, which finds plain flaws only. " * bool(effort["quick"]) + (
        f"{probes:,} probes off the chain, and " * bool(probes)
        + f"{episodes:,} episodes of {summary.scenario} (arm {summary.arm}), "
        f"each of {effort['rounds']} rounds "
        f"after a warm-up of {effort['warm_up']}. The attack was chosen on some seeds and scored on {effort['seeds']} "
        f"others. Intervals are 95%. {summary.terms}".rstrip()
    )


def verdicts(summary: AuditSummary) -> list[str]:
    """Says whether each rule is more or less exploitable than the first."""
    sentences = []
    for row in summary.comparisons:
        if row.metric == "exploitability" and row.low is not None and row.high is not None:
            low, high = round(row.low, 2), round(row.high, 2)  # a steady speck of gas is no difference
            how = "less" if high < 0 else "more" if low > 0 else "not clearly more or less"
            sentences.append(
                f"{row.variant.capitalize()}, {row.rule} is {how} exploitable than {row.against}: the "
                f"difference is {as_cell(row, 'money')} per round, on {row.n} paired seeds."
            )
    return sentences


def differences(summary: AuditSummary) -> list[Table]:
    """Returns a table of each rule less the first, for each variant of the market."""
    tables, words = [], _WORDINGS[summary.measures]
    for variant, (first, *others) in by_variant(summary.audits).items():
        units: dict[str, Unit] = {"exploitability": "money", **{name: one.unit for name, one in first.burdens.items()}}
        rows: dict[str, list[str | Cell]] = {"exploitability": [f"{words.superlative} found"]}
        rows |= {name: [one.label] for name, one in first.burdens.items()}
        for row in summary.comparisons:
            if row.variant == variant:
                rows[row.metric].append(as_cell(row, units[row.metric]))
        caption = "Differences on the same seeds: the attack, and then the market when nobody attacks."
        header = ["", *(found.rule for found in others)]
        tables += [Table(f"Against {first.rule}, {variant}", caption, header, list(rows.values()))] * bool(others)
    return tables


def side_by_side(summary: AuditSummary) -> list[Table]:
    """Rules against attacks, for each variant of the market."""
    tables, words = [], _WORDINGS[summary.measures]
    for variant, audits in by_variant(summary.audits).items():
        rows: list[list[str | Cell]] = [
            [name, *(Cell(_money(one).value if one else "", "") for one in gains)]
            for name, gains in named_gains(audits).items()
        ]
        rows.append([f"{words.superlative} found", *(_money(found.exploitability) for found in audits)])
        if words.left:
            rows.append([words.left, *(_money(found.attacked_profit) for found in audits)])
        rows.append([words.baseline, *(_money(found.honest_profit) for found in audits)])
        rows += [
            [one.label, *(_metric(found.burdens[name], one.unit) for found in audits)]
            for name, one in audits[0].burdens.items()
        ]
        caption = f"Each attack's {words.unit}, and then the market when nobody attacks."
        tables.append(Table(variant.capitalize(), caption, ["", *(found.rule for found in audits)], rows))
    return tables


def named_gains(audits: Sequence[RuleAudit]) -> dict[str, list[NamedAttack | None]]:
    """Returns the gains by attack and then by audit, with None where an attack does not apply."""
    names = dict.fromkeys(name for found in audits for name in found.attacks)
    return {name: [found.attacks.get(name) for found in audits] for name in names}


def _shown(gain: NamedAttack) -> NamedAttack:
    return gain if gain.n >= _FEWEST_FOR_AN_INTERVAL else gain.model_copy(update={"low": None, "high": None})


def _money(band: Interval) -> Cell:
    return Cell("blocked", "") if band.mean is None else _metric(band, "money")


def _metric(band: Interval | None, unit: Unit) -> Cell:
    return Cell("", "") if band is None else as_cell(band, unit)


def _blocked(gain: Gain) -> str:
    return f" ({gain.blocked})" if gain.blocked else ""
