"""The certification's report: one HTML file with no script, and nothing to fetch."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jinja2 import UndefinedError

from simulations import report
from simulations.certify import text
from simulations.certify.folder import CertificationFolder
from simulations.store.base import write_whole
from trustlayer import TrustLayerError

_MARGIN = 0.08  # of a gauge's span, on each side


class Gauge(NamedTuple):
    """Places from 0 to 100 along one scale: the zone that passes, and the interval with its mean."""

    least: float
    most: float
    low: float
    mean: float
    high: float


def render(summary: Mapping[str, Any]) -> str:
    return report.template("certification.html").render(summary=summary, findings=text, gauge=_gauge)


def rebuild(folder: CertificationFolder) -> None:
    summary = folder.summary()
    try:
        page = render(summary)
    except (KeyError, TypeError, UndefinedError) as error:
        raise TrustLayerError(
            f"{folder.summary_file} is damaged ({error}). Repeat its `certify` command with --out to write it again."
        ) from error
    for trait in summary["traits"]:
        report.rebuild(folder.run(trait))
    write_whole(folder.report_file, page)


def _gauge(check: Mapping[str, Any], checks: list[Mapping[str, Any]]) -> Gauge | None:
    """The checks of one metric share a scale."""
    if check["low"] is None:
        return None
    alike = [one for one in checks if one["metric"] == check["metric"]]
    values = [0, *(one[key] for one in alike for key in Gauge._fields if one[key] is not None)]
    span = max(values) - min(values) or 1

    def place(key: str) -> float:
        if check[key] is None:
            return 0 if key == "least" else 100
        return round(100 * (_MARGIN + float(check[key] - min(values)) / span) / (1 + 2 * _MARGIN), 1)

    return Gauge(*map(place, Gauge._fields))
