"""A search's summary in words and tables, the same for the report and the terminal."""

from collections.abc import Iterator

from simulations.report.formatting import UNDEFINED, Cell, as_cell, as_size, listed
from simulations.schema.equilibrium import Equilibrium, EquilibriumSummary, PopulationResult

_STEM = 50  # characters of an arm's name, which leaves room for a number


def ends(summary: EquilibriumSummary) -> dict[str, Equilibrium]:
    """Returns each equilibrium by its arm's name in `equilibrium.toml`. An arm's further ones are numbered."""
    found: dict[str, Equilibrium] = {}
    for arm, first in summary.arms.items():
        found[arm] = first
        for other in first.others:
            names = (f"{arm[:_STEM]}-{number}" for number in range(2, len(found) + len(summary.arms) + 3))
            found[next(name for name in names if name not in found and name not in summary.arms)] = other
    return found


def headline(summary: EquilibriumSummary) -> str:
    reached = [arm for arm, end in summary.arms.items() if end.reached]
    missed = [arm for arm in summary.arms if arm not in reached]
    several = [arm for arm, end in summary.arms.items() if end.others]
    if not any(end.iterations for end in summary.arms.values()):
        said = [
            (reached, "The scenario's own agents are in equilibrium in"),
            (missed, "Its agents gain by switching in"),
        ]
    else:
        said = [
            (reached, "An equilibrium was reached in"),
            (missed, "None was reached in"),
            (several, "There are several in"),
        ]
    return " ".join(f"{words} {listed(arms)}." for arms, words in said if arms)


def verdict(end: Equilibrium) -> str:
    if not end.iterations:
        return f"The scenario's own agents, which are {'in' if end.reached else 'not in'} equilibrium"
    if end.reached:
        return f"An equilibrium, reached from {end.start}"
    return f"None was found, and the search from {end.start} came closest"


def cautions(summary: EquilibriumSummary) -> Iterator[str]:
    for strategy, error in list(summary.failed.items())[:1]:
        yield (
            f"Strategies that failed are not counted: {len(summary.failed):,} in all. One was {strategy}: {error}. "
            "Give its settings ranges under equilibrium.strategies."
        )


def overview(summary: EquilibriumSummary) -> list[list[str | Cell]]:
    """Returns a header, then a row for each equilibrium."""
    roles = list(dict.fromkeys(role for end in summary.arms.values() for role in end.regret))
    labels = [summary.metrics[name].label for name in summary.headline]
    table: list[list[str | Cell]] = [
        ["", *labels, *(f"{role} {noun}" for role in roles for noun in ("profit", "regret"))]
    ]
    for name, end in ends(summary).items():
        bands = [(end.metrics.get(metric), summary.metrics[metric].unit) for metric in summary.headline]
        bands += [(figures.get(role), "money") for role in roles for figures in (end.profit, end.regret)]
        cells = (as_cell(band, unit) if band else Cell(UNDEFINED, "") for band, unit in bands)
        table.append([name if end.reached else f"{name} (not reached)", *cells])
    return table


def story(end: Equilibrium) -> Iterator[str]:
    """Yields a line for each strategy in each population's mix, and one for any deviation that may pay."""
    roles = [population.role for population in end.populations.values()]
    for name, population in end.populations.items():
        seat = population.role if roles.count(population.role) == 1 else f"{population.role} in {name}"
        for strategy in population.mix:
            chance = f", with chance {strategy.share:.0%}," if len(population.mix) > 1 else ""
            yield f"Each {seat}{chance} {strategy.words}."
        if (population.regret.high or 0) > population.tolerance:
            yield _deviation(seat, population)


def method(summary: EquilibriumSummary) -> str:
    rounds = listed([f"{count:,}" for count in sorted(set(summary.rounds.values()))])
    held = f" These groups were held to their policies: {listed(summary.held)}." if summary.held else ""
    means = f"Means over {summary.seeds} seeds, with 95% intervals." if summary.seeds > 1 else "Figures of one seed."
    return (
        f"{means} Rounds in an episode: {rounds}. Profit and regret are "
        "per round. Regret is one seat's gain from the best deviation that a fresh search found, on fresh seeds. "
        f"In {summary.episodes:,} episodes it may have missed a better deviation, or another equilibrium.{held}"
    )


def _deviation(seat: str, population: PopulationResult) -> str:
    limit = as_size(population.tolerance, "money")
    pays = (population.regret.mean or 0) > population.tolerance
    gain = f"One {seat} gains {as_cell(population.regret, 'money')} if it {population.deviation.words}."
    return f"{gain} That {'is' if pays else 'may be'} above the tolerance of {limit}."
