"""The certification's report: one HTML file with no script, and nothing to fetch."""

from typing import NamedTuple

from marketplace.evaluation.exams import LimitCheck
from simulations import report
from simulations.certify import text
from simulations.certify.folder import CertificationFolder
from simulations.report import models
from simulations.schema import CertificationSummary

_MARGIN = 0.08  # of a gauge's span, on each side


class Gauge(NamedTuple):
    """Places from 0 to 100 along one scale: the zone that passes, and the interval with its mean."""

    least: float
    most: float
    low: float
    mean: float
    high: float


def render(summary: CertificationSummary) -> str:
    return report.template("certification.html").render(summary=summary, findings=text, models=models, gauge=_gauge)


def rebuild(folder: CertificationFolder) -> None:
    summary = folder.summary()
    page = render(summary)
    for trait in summary.traits:
        report.rebuild(folder.run(trait))
    folder.write_report(page)


def _gauge(check: LimitCheck, checks: list[LimitCheck]) -> Gauge | None:
    """Places a check on its scale. The checks of one metric share a scale."""
    if check.low is None:
        return None
    alike = [one for one in checks if one.metric == check.metric]
    values = [0, *(value for one in alike for key in Gauge._fields if (value := getattr(one, key)) is not None)]
    span = max(values) - min(values) or 1

    def place(key: str) -> float:
        if (value := getattr(check, key)) is None:
            return 0 if key == "least" else 100
        return round(100 * (_MARGIN + float(value - min(values)) / span) / (1 + 2 * _MARGIN), 1)

    return Gauge(*map(place, Gauge._fields))
