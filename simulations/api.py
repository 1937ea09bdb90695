"""Running and reading experiments from Python."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from simulations.analysis import frames
from simulations.analysis.power import ALPHA, POWER, differences_in, seeds_needed
from simulations.analysis.two_runs import compare_runs
from simulations.config.loading import as_assignments
from simulations.config.scenario import Scenario, load_scenario
from simulations.config.unopened import refuse_code
from simulations.execution import runner
from simulations.execution.workers import Progress
from simulations.models.dispatcher import ModelOptions
from simulations.schema.run import RunComparison, RunSummary
from simulations.store.bundled import open_recorded
from simulations.store.run_folder import RunFolder
from simulations.store.stored_code import open_stored_scenario
from simulations.verify import Coverage, verify
from trustlayer import TrustLayerError
from trustlayer.chain import choose_engine


class Run:
    """A run's results, finished or not. `run["trades"]` is that table of every episode, as a Polars frame.

    A table has the columns `arm` and `seed`, and in a sweep `base_arm` and one for each key.
    """

    def __init__(self, path: str | Path, *, trust_code: bool = False) -> None:
        self._folder = RunFolder(path, trust_code=trust_code)
        self.path = self._folder.path
        self.scenario = self._folder.manifest.scenario
        self.episodes = self._folder.episodes()

    def __repr__(self) -> str:
        done = f"{len(self.episodes)} of {len(self.scenario.episodes())} episodes"
        return f"<Run of {self.scenario.name} in {self.path}: {done}; tables {', '.join(self.tables)}>"

    def __getitem__(self, name: str) -> pl.DataFrame:
        return frames.table(self._folder, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    @cached_property
    def tables(self) -> list[str]:
        return frames.table_names(self._folder)

    @cached_property
    def summary(self) -> RunSummary:
        """The contents of `summary.json`."""
        return self._folder.summary()

    @cached_property
    def metrics(self) -> pl.DataFrame:
        """A row for each episode, and a column for each metric."""
        return frames.metrics(self._folder)

    @cached_property
    def arms(self) -> pl.DataFrame:
        """Each metric's mean and interval in each arm."""
        return frames.arms(self.scenario, self.summary)

    @cached_property
    def comparisons(self) -> pl.DataFrame:
        """Each metric's paired difference in each pair of arms."""
        return frames.comparisons(self.scenario, self.summary)

    @cached_property
    def effects(self) -> pl.DataFrame:
        """Each swept key's main effect on each metric."""
        return frames.effects(self.summary)

    @cached_property
    def drift(self) -> pl.DataFrame:
        """Each headline metric's change in each arm, from the first half of the measured rounds to the second."""
        return frames.drift(self.summary)

    @cached_property
    def quiz(self) -> pl.DataFrame:
        """Each answer that a model gave about its own payoffs."""
        return self._folder.quiz()

    def seeds_needed(self, metric: str, effect: float, *, power: float = POWER, alpha: float = ALPHA) -> int | None:
        """Returns how many seeds the first comparison needs to find a true difference of `effect` in a metric."""
        return seeds_needed(differences_in(self.summary, metric)[0], effect, power, alpha)

    def compare(self, other: "Run", metrics: Sequence[str] = ()) -> RunComparison:
        """Does what `trustlayer compare` does. Each change is the other run less this one."""
        return compare_runs(self._folder, other._folder, [metrics] if isinstance(metrics, str) else metrics)

    def verify(self, *, engine: str | None = None, workers: int | None = None) -> Coverage:
        """Does what `trustlayer verify` does, and raises at the first thing that does not hold."""
        return verify(self.path, engine=engine, workers=workers, trust_code=self._folder.trust_code)

    def answers(self, arm: str, seed: int) -> list[dict[str, Any]]:
        """Returns each question put to a model in that episode, with its answer."""
        return list(self._folder.recording(arm, seed).read().values())


def load(path: str | Path, *, trust_code: bool = False) -> Run:
    """Opens a run folder. With `trust_code`, its own market and rule are run for `metrics` and `verify`."""
    return Run(path, trust_code=trust_code)


def run(
    scenario: str | Path | Mapping[str, Any] | Scenario | None = None,
    out: str | Path | None = None,
    *,
    seeds: int | Iterable[int] | str | None = None,
    changes: Mapping[str, Any] | None = None,
    engine: str | None = None,
    rpc: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
    model: str | None = None,
    local_model: str | Path | bool = False,
    base_url: str | None = None,
    concurrency: int = 32,
    budget: float | None = None,
    token_budget: int | None = None,
    replay: str | Path | None = None,
    trust_code: bool = False,
) -> Run:
    """Does what `trustlayer run` does, with its flags. `changes` is `--set`, as in `{"market.rounds": 50}`.

    `scenario` is a bundled name, a file, or a dict with a file's keys. `progress` is told how many rounds are done, and
    of how many. `local_model` is a model's name or file, or True for the default.
    """
    if not isinstance(out, str | PathLike | None):
        raise TrustLayerError(f"the second argument is the run's folder, not a {type(out).__name__}. Try changes=.")
    asked = ModelOptions(model, base_url, concurrency, budget, token_budget, replay)
    assignments = as_assignments(changes)
    chosen = choose_scenario(
        scenario, assignments, seeds, may_shrink=not (engine or rpc), replay=asked.replay, trust_code=trust_code
    )
    where: dict[str, Any] = {"engine": engine, "rpc": rpc, "workers": workers, "scheduler": scheduler}
    with asked.serving(local_model, [chosen]) as models:
        return Run(runner.run(chosen, out, **where, models=models, progress=progress).path, trust_code=True)


def choose_scenario(
    source: str | Path | Mapping[str, Any] | Scenario | None,
    changes: list[str],
    seeds: int | Iterable[int] | str | None,
    *,
    may_shrink: bool,
    replay: str | Path | None,
    trust_code: bool,
) -> Scenario:
    """Loads the scenario to run: by default `warrants`, or that of the replayed run. It shrinks only for py-evm."""
    seeds = list(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str) else seeds
    if source is None:
        source = open_recorded(replay, trust_code=trust_code).manifest.scenario if replay else "warrants"
    if isinstance(source, Scenario):
        source = Scenario(**dict(source)) if trust_code else source
        refuse_code(replay or "that run's scenario", source.unrun(policies=True))
        if changes:
            raise TrustLayerError("changes apply to a scenario's name or file: name one.")
        return source if seeds is None else source.with_seeds(seeds)
    changes = changes + as_assignments({} if seeds is None else {"seeds": seeds})
    open_stored_scenario(source, trust_code)
    whole = load_scenario(source, changes)
    if not may_shrink or choose_engine(None, *whole.hardforks()) != "py-evm":
        return whole
    small = load_scenario(source, changes, shrink=True)
    return whole if (small.seeds, small.arms) == (whole.seeds, whole.arms) else small
