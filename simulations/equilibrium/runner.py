"""Searches each arm from several starts, and writes the result to a folder."""

from collections.abc import Callable, Collection, Mapping, Sequence
from math import ceil
from pathlib import Path
from typing import Any

from marketplace import Metric, SettingError
from simulations.analysis.summary import headline_metrics
from simulations.config.arm import ArmTable
from simulations.config.loading import as_assignments
from simulations.config.scenario import Scenario, ScenarioSource
from simulations.equilibrium import config, report
from simulations.equilibrium.assessment import Measured, assess, measure
from simulations.equilibrium.game import EmpiricalGame
from simulations.equilibrium.populations import Mix, Populations
from simulations.equilibrium.psro import ResponseOracles, Tolerance
from simulations.equilibrium.scenario_file import as_toml
from simulations.equilibrium.search import Search
from simulations.execution.workers import Counter, Progress
from simulations.schema.base import FORMAT
from simulations.schema.equilibrium import Equilibrium, EquilibriumSummary
from simulations.schema.run import MetricInfo
from simulations.store.files import write_whole
from simulations.store.provenance import digests
from simulations.studies.folder import StudyFolder
from simulations.studies.player import open_study
from trustlayer import TrustLayerError

ITERATIONS, TRIES = 8, 36

_SHARE_OF_PROFIT = 0.05
_OWN_START = "the scenario"
_ASSESSMENT = 2  # iterations' worth of work, for the progress bar


class EquilibriumFolder(StudyFolder[EquilibriumSummary]):
    noun = "search"
    home = "equilibria"
    request_name = "equilibrium.json"
    summary_type = EquilibriumSummary

    @property
    def scenario_file(self) -> Path:
        return self.path / "equilibrium.toml"


def equilibrium(
    scenario: ScenarioSource = "warrants",
    out: str | Path | None = None,
    *,
    changes: Mapping[str, Any] | None = None,
    **options: Any,
) -> EquilibriumSummary:
    """Does what `trustlayer equilibrium` does, and returns its summary.

    `changes` is `--set`. The `options` are `iterations`, `tries`, `engine`, `workers`, `scheduler` and `progress`.

        found = equilibrium("deterrence", changes={"equilibrium.only": ["c20"]})
        print(found.arms["c20"].fraud_rate.mean, found.arms["c20"].regret["seller"].high)
    """
    return find_equilibria(scenario, as_assignments(changes), out, **options).summary()


def find_equilibria(
    source: ScenarioSource,
    changes: Sequence[str],
    out: str | Path | None,
    *,
    iterations: int = ITERATIONS,
    tries: int = TRIES,
    engine: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> EquilibriumFolder:
    """Plays what the folder lacks. With no `iterations`, it only measures the regret of the scenario's own agents."""
    if iterations < 0 or tries < 1:
        raise TrustLayerError("iterations must be 0 or more, and tries 1 or more.")
    try:
        scenario, table = config.load(source, changes)
        arms = {name: Populations(scenario.arm(name), table) for name in scenario.arms}
    except SettingError as error:
        raise TrustLayerError(f"{error.key}: {error}") from error
    starts = {name: _starts(populations, iterations) for name, populations in arms.items()}
    total = sum(most + _ASSESSMENT for own in starts.values() for _, most in own.values())
    request = {"equilibrium": table.model_dump(mode="json"), "iterations": iterations, "tries": tries}
    own = {name: {"policy": keys["policy"]} for name, keys in table.strategies.items()}
    tables = [*scenario.arms.values(), next(iter(scenario.arms.values())).model_copy(update={"agents": own})]
    where: dict[str, Any] = {"out": out, "engine": engine, "workers": workers, "scheduler": scheduler}

    with open_study(EquilibriumFolder, scenario, tables, request, **where) as player:
        steps = Counter(total, player.folder.tracking(progress))
        found, played, about = dict[str, Equilibrium](), dict[str, list[ArmTable]](), dict[str, Metric]()
        failed: dict[str, str] = {}
        for name, populations in arms.items():
            least = populations.space.tolerance if table.tolerance is None else table.tolerance
            search = Search(EmpiricalGame(name, populations, player), tries)
            ends = _search_arm(search, scenario, starts[name], _tolerance(least), steps.add)
            found[name] = ends[0][0].model_copy(update={"others": [other for other, _, _ in ends[1:]]})
            failed |= search.failed
            played[name] = [populations.table(mix, labelled=True) for _, mix, _ in ends]
            about |= {key: one for _, _, measured in ends for key, one in measured.about.items()}
        steps.add(total)
        summary = EquilibriumSummary(
            format=FORMAT,
            scenario=scenario.name,
            engine=player.template.engine,
            seeds=scenario.seeds,
            rounds={name: one.arm.settings.rounds for name, one in arms.items()},
            held=list(dict.fromkeys(group for one in arms.values() for group in one.held)),
            episodes=len(player.episodes),
            failed=failed,
            headline=_headline(scenario, about),
            metrics={name: MetricInfo(label=one.label, unit=one.unit) for name, one in about.items()},
            arms=found,
        )
        folder = EquilibriumFolder(player.folder.path)
        write_whole(folder.scenario_file, as_toml(scenario, summary, played, digests(player.template.plugins)))
        folder.write_summary(summary)
        folder.write_report(report.render(summary))
    return folder


def _starts(populations: Populations, iterations: int) -> dict[str, tuple[Mix, int]]:
    """Returns each start with its most iterations. The others get half, as they only look for a second equilibrium."""
    starts = {_OWN_START: (populations.start, iterations)}
    for name, mix in populations.other_starts().items() if iterations else ():
        if all(mix != other for other, _ in starts.values()):
            starts[name] = mix, ceil(iterations / 2)
    return starts


def _tolerance(least: float) -> Tolerance:
    return lambda profit: max(_SHARE_OF_PROFIT * abs(profit), least)


def _search_arm(
    search: Search,
    scenario: Scenario,
    starts: Mapping[str, tuple[Mix, int]],
    tolerance: Tolerance,
    advance: Callable[[int], None],
) -> list[tuple[Equilibrium, Mix, Measured]]:
    """Returns the distinct equilibria that were reached, or else the one end that came closest.

    Every start is searched before any end is judged, so that each must stand up to all that the others found.
    """
    oracles, ends = ResponseOracles(search, tolerance, advance), list[tuple[Equilibrium, Mix, Measured]]()
    stops = {start: oracles.converge(start, mix, most) for start, (mix, most) in starts.items() if search.can_play(mix)}
    for start, (mix, iterations) in stops.items():
        measured = measure(search.game, mix, scenario)
        headline = _headline(scenario, measured.about)
        if not any(end.reached and measured.is_like(other, headline, tolerance) for end, _, other in ends):
            ends.append((assess(search, mix, measured, oracles.known, tolerance, start, iterations), mix, measured))
        advance(_ASSESSMENT)
    return [end for end in ends if end[0].reached] or [min(ends, key=lambda end: _excess(end[0]))]


def _headline(scenario: Scenario, measured: Collection[str]) -> list[str]:
    """Returns the primary metrics and the market's usual ones, which tell a dead market from a live one."""
    usual = headline_metrics(scenario.model_copy(update={"primary": []}), measured)
    return [
        name
        for name in dict.fromkeys([*scenario.primary, *usual])
        if name in measured and name not in Equilibrium.model_fields
    ]


def _excess(end: Equilibrium) -> float:
    return max((one.regret.mean or 0) - one.tolerance for one in end.populations.values())
