"""A certification in words and formatted numbers, the same for the report and the terminal."""

from collections.abc import Sequence

from marketplace.evaluation.exams import FEWEST_DRAWS, LimitCheck
from simulations.report.formatting import Cell, as_cell, dollars, listed
from simulations.report.models import understanding_cautions
from simulations.schema import CertificationSummary, Interval

_VERBS = {"fail": "fails on", "inconclusive": "is inconclusive on", "pass": "passes on"}


def sentence(summary: CertificationSummary) -> str:
    """Returns the verdicts in a sentence, the worst first."""
    told = [
        f"{verb} {listed(traits)}"
        for verdict, verb in _VERBS.items()
        if (traits := [name for name, trait in summary.traits.items() if trait.verdict == verdict])
    ]
    return f"{summary.subject.model} {'; '.join(told)}."


def method(summary: CertificationSummary) -> str:
    seeds, usage = summary.seeds, summary.usage
    spent = f" It took {usage.calls:,} calls and {usage.tokens:,} tokens ({dollars(usage.cost)})."
    return (
        f"Each trial had {seeds} seed{'s' * (seeds > 1)} on freshly drawn parameters. A check passes if its "
        f"whole 95% interval is within the limit, and fails if all of it is beyond.{spent * bool(usage.calls)}"
    )


def cautions(summary: CertificationSummary) -> list[str]:
    quizzed = (text for trait in summary.traits.values() for text in understanding_cautions(trait.understanding))
    return [*_on_verdicts(summary), *quizzed]


def _on_verdicts(summary: CertificationSummary) -> list[str]:
    if summary.quick:
        return ["This was a quick run: it shows that the candidate can be asked, and gives no verdict."]
    if summary.seeds < FEWEST_DRAWS:
        return [f"A verdict takes at least {FEWEST_DRAWS} seeds. Raise --seeds."]
    unsure = {name: trait for name, trait in summary.traits.items() if trait.verdict == "inconclusive"}
    return [f"{name.capitalize()}: {one.caution or _unsettled(one.checks)}." for name, one in unsure.items()]


def _unsettled(checks: Sequence[LimitCheck]) -> str:
    check = next(check for check in checks if check.verdict == "inconclusive")
    found = f"in the trial {check.trial}, {check.label} was {measured(check)}, where a pass is {limit(check)}"
    return f"{found}. More --seeds narrow an interval"


def measured(check: LimitCheck) -> Cell:
    return as_cell(check, check.unit)


def limit(check: LimitCheck) -> str:
    least, most = (as_cell(Interval(mean=end), check.unit).value for end in (check.least, check.most))
    if check.least is None:
        return f"at most {most}"
    return f"at least {least}" if check.most is None else f"{least} to {most}"
