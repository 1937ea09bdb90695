"""The report of a search for equilibria."""

from simulations.equilibrium import text
from simulations.report import template
from simulations.schema.equilibrium import EquilibriumSummary


def render(summary: EquilibriumSummary) -> str:
    return template("equilibrium.html").render(summary=summary, text=text)
