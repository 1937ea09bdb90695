"""A sensitivity analysis in words and tables, the same for the report and the terminal."""

from collections.abc import Iterator

from simulations.config.sweep import short
from simulations.report.formatting import UNDEFINED, Cell, as_cell, listed
from simulations.schema.sensitivity import Driver, SensitivitySummary


def main_drivers(summary: SensitivitySummary) -> list[Driver]:
    """Returns the settings that explain more than chance would."""
    return [one for one in summary.drivers if one.effect > summary.noise_floor]


def headline(summary: SensitivitySummary) -> str:
    usual, opposite = ("lower", "higher") if (summary.usual.mean or 0) < 0 else ("higher", "lower")
    return (
        f"{summary.about.label[:1].upper()}{summary.about.label[1:]} is {usual} in {summary.arm} than in "
        f"{summary.against} at {summary.sign_holds:.0%} of {summary.samples:,} sampled settings, "
        f"and {opposite} at {summary.sign_reversed:.0%}."
    )


def answer(summary: SensitivitySummary) -> str:
    usual, overall = (as_cell(one, summary.about.unit) for one in (summary.usual, summary.overall))
    return f"The difference is {usual} at the scenario's own settings, and {overall} over the samples."


def cautions(summary: SensitivitySummary) -> Iterator[str]:
    if summary.usual.p is None or summary.usual.p >= 0.05:
        yield "At the scenario's own settings the difference cannot be told from chance, so its sign says little."
    if summary.left_out:
        reason = max(summary.left_out, key=summary.left_out.__getitem__)
        yield f"{sum(summary.left_out.values()):,} more samples are left out. The commonest reason: {reason}"


def method(summary: SensitivitySummary) -> str:
    if clear := main_drivers(summary):
        explained = min(sum(driver.effect for driver in clear), 1)
        found = f"About {explained:.0%} of its variance is due to {listed([short(one.key) for one in clear])}."
    else:
        found = "No setting stands out."
    return (
        "The samples are a Latin hypercube, each with one seed, so chance alone flips a small difference. "
        f"{found} A setting that explains {summary.noise_floor:.0%} or less cannot be told from chance."
    )


def drivers(summary: SensitivitySummary) -> list[list[str | Cell]]:
    """Returns a header, then a row for each setting."""
    rows: list[list[str | Cell]] = [[one.key, one.range, f"{one.effect:.0%}"] for one in summary.drivers]
    return [["setting", "range", "variance explained"], *rows]


def levels(summary: SensitivitySummary, shown: list[Driver]) -> list[list[str | Cell]]:
    """Returns a header, then a row for each part of these settings' ranges."""
    table: list[list[str | Cell]] = [["where", f"difference in {summary.about.label}", "keeps its sign"]]
    for driver in shown:
        for level in driver.levels:
            holds = UNDEFINED if level.sign_holds is None else f"{level.sign_holds:.0%}"
            table.append(
                [f"{short(driver.key)} is {level.values}", as_cell(level.difference, summary.about.unit), holds]
            )
    return table
