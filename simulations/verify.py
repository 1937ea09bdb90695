"""Checks a run folder against itself: files against checksums, tables against ledgers, metrics against tables."""

import random
from collections.abc import Iterable, Iterator
from functools import partial
from math import isclose
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import polars.selectors as cs
from polars.testing import assert_frame_equal

from marketplace.core.ledger import Entry, Ledger, Mismatch, read_entries
from marketplace.core.simulation import as_tables
from simulations.analysis.summary import summarise
from simulations.execution.workers import Progress, Tick, run_jobs
from simulations.report import Report, code_to_draw, render
from simulations.store.export import RESULTS
from simulations.store.files import MODULES, read_json
from simulations.store.provenance import DISTRIBUTION, bytecode_hashes, installed, since_changed
from simulations.store.run_folder import RunFolder
from trustlayer.chain.abi.artifact import CONTRACTS, artifact
from trustlayer.chain.engines import can_run, choose_engine, local_chain
from trustlayer.chain.interface import DEFAULT_HARDFORK

_ORACLE = "py-evm"
_TESTS_SINCE_ADDED: dict[str, Any] = {"drift": True, "comparisons": {"__all__": {"detectable"}}}
_SAMPLE = 1_000  # transactions from the start of a ledger, since each depends on all before it


class Coverage(NamedTuple):
    """What `verify` checked. `tables` were rebuilt from a replay, and `inputs` could not be.

    `sample` names the episodes whose first transactions were replayed on py-evm too. `redrawn` names the report and
    those of the results that are not what this release makes of the tables. `rescored` names the columns of scores
    in an earlier release's run that this release's trust rules do not give, or that only the run's own rule could.
    `unrun` names the run's own classes that a whole check needs, and that were not trusted.
    """

    files: int
    engine: str
    episodes: int
    transactions: int
    open_episodes: int
    tables: list[str]
    inputs: list[str]
    metrics: int
    cross_checked: int
    sample: list[str]
    other_contracts: bool
    redrawn: list[str]
    rescored: list[str]
    unrun: list[str]


class _Replayed(NamedTuple):
    transactions: int
    tables: list[str]
    other_contracts: bool
    rescored: list[str]


def verify(
    path: str | Path,
    *,
    engine: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    trust_code: bool = False,
) -> Coverage:
    """Raises a `TrustLayerError` that names the first thing which does not hold.

    It runs the folder's own market or rule only with `trust_code`, and otherwise checks all that needs neither.
    """
    folder = RunFolder(path, trust_code=trust_code)
    try:
        return _verify(folder, engine, workers, progress)
    except Mismatch as error:
        if trust_code and not (folder.path / MODULES).is_dir() and (edited := since_changed(folder.manifest.sources)):
            error.hint = f"the run used {edited[0]}, which was not copied and has changed since: restore it first"
        raise


def _verify(folder: RunFolder, engine: str | None, workers: int | None, progress: Progress | None) -> Coverage:
    files = folder.check_files()
    scenario = folder.manifest.scenario

    closed = [arm for arm in scenario.arms if not folder.arm(arm).settings.is_open]
    episodes = [(arm, seed) for arm, seed in scenario.episodes() if arm in closed]
    on_chain = [arm for arm in closed if folder.tables(arm, scenario.seed_values[0]).length("ledger")]
    engine = choose_engine(engine, *(scenario.arms[arm].hardfork for arm in on_chain))
    checkable = [arm for arm in on_chain if engine != _ORACLE and can_run(_ORACLE, scenario.arms[arm].hardfork)]
    sample = [(arm, random.choice(scenario.seed_values)) for arm in checkable]
    jobs = [partial(_replay, folder.path, folder.trust_code, *episode, engine, None) for episode in episodes]
    jobs += [partial(_replay, folder.path, folder.trust_code, *episode, _ORACLE, _SAMPLE) for episode in sample]
    steps = sum(scenario.arms[arm].market["rounds"] + 1 for arm, _ in episodes + sample)
    results = run_jobs(jobs, steps=steps, workers=workers, progress=progress)
    whole, sampled = results[: len(episodes)], results[len(episodes) :]

    rebuilt = whole[0].tables if whole else []
    summary, metrics = folder.summary(), 0
    if folder.is_opened:
        # A later release may measure more, which would also shift every corrected p.
        recomputed = summarise(folder, summary.metrics if _is_older(folder) else None)
        if _is_older(folder):  # and it may word a label otherwise
            recomputed = recomputed.model_copy(update={"metrics": summary.metrics})
        untested = {} if "drift" in summary else _TESTS_SINCE_ADDED
        expected = recomputed.model_dump(mode="json", exclude_unset=True, exclude=untested if _is_older(folder) else {})
        if not summary.own_market:  # which earlier releases did not keep
            expected.pop("own_market", None)
        if difference := next(departures(read_json(folder.summary_file), expected, folder.summary_file.name), None):
            raise Mismatch(difference)
        metrics = sum(map(len, recomputed.arms.values())) + len(recomputed.comparisons)

    stored = dict.fromkeys(name for episode in episodes for name in folder.tables(*episode))
    return Coverage(
        files=files,
        engine=engine,
        episodes=len(episodes),
        transactions=sum(result.transactions for result in whole),
        open_episodes=len(scenario.episodes()) - len(episodes),
        tables=rebuilt,
        inputs=[name for name in stored if name not in (*rebuilt, "ledger")],
        metrics=metrics,
        cross_checked=sum(result.transactions for result in (whole if engine == _ORACLE else sampled)),
        sample=[f"{arm}/{seed}" for arm, seed in sample],
        other_contracts=any(result.other_contracts for result in whole),
        redrawn=[] if code_to_draw(folder) else _redrawn(folder, render(folder, summary)),
        rescored=sorted({column for result in whole for column in result.rescored}),
        unrun=list(dict.fromkeys([*scenario.unrun(policies=False), *code_to_draw(folder)])),
    )


def _is_older(folder: RunFolder) -> bool:
    manifest = folder.manifest
    return (manifest.versions.get(DISTRIBUTION), manifest.bytecode) != (installed(DISTRIBUTION), bytecode_hashes())


def _redrawn(folder: RunFolder, report: Report) -> list[str]:
    made = {folder.report_file.name: report.page} | {f"{RESULTS}/{name}": text for name, text in report.results.items()}
    kept = {name: (folder.path / name).read_bytes() for name in made if (folder.path / name).is_file()}
    return [name for name, content in kept.items() if content.strip() != made[name].encode().strip()]


def _replay(
    path: Path, trust_code: bool, name: str, seed: int, engine: str, limit: int | None, tick: Tick
) -> _Replayed:
    """Replays one episode's ledger, and compares its tables.

    With a limit, only that many transactions are replayed, and no table is rebuilt.
    """
    folder = RunFolder(path, trust_code=trust_code)
    has_other_rule = _is_older(folder) or (not trust_code and folder.manifest.scenario.arms[name].market_code())
    arm, stored = folder.arm(name), folder.tables(name, seed)
    try:
        entries = read_entries(stored["ledger"])[:limit]
        ledger = Ledger(local_chain(engine, hardfork=arm.settings.hardfork if entries else DEFAULT_HARDFORK))
        rounds = _ticking(ledger.replay(entries, arm.settings.rounds), tick)
        with arm.blamed("retrace"):
            rebuilt = {} if limit else arm.market.retrace(arm.settings_for(seed), stored, ledger, rounds)
        for _ in rounds:  # whatever the market did not ask for
            pass
        rescored = []
        for table, frame in as_tables(rebuilt, "retrace").items():
            if _is_older(folder):  # a table may have gained columns since
                frame = frame.select(cs.by_name(stored[table].columns, require_all=False))
            for column in _differing(stored[table], frame):
                if not (column in arm.market.scored.get(table, ()) and has_other_rule):
                    raise Mismatch(f"the column {column} of {table}.parquet is not what the ledger gives")
                rescored.append(f"{table}.{column}")
    except Mismatch as error:
        raise Mismatch(f"arm {name}, seed {seed}, on {engine}: {error}") from error
    except (LookupError, TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise Mismatch(f"arm {name}, seed {seed}: its tables do not fit its ledger ({error!r})") from error
    return _Replayed(len(entries), list(rebuilt), any(_deploys_other_contract(entry) for entry in entries), rescored)


def _ticking(rounds: Iterable[int], tick: Tick) -> Iterator[int]:
    for number in rounds:
        tick()
        yield number


def _differing(stored: pl.DataFrame, rebuilt: pl.DataFrame) -> Iterator[str]:
    for column in dict.fromkeys(rebuilt.columns + stored.columns):
        try:
            assert_frame_equal(stored.select(column), rebuilt.select(column), rel_tol=1e-9, abs_tol=1e-9)
        except (AssertionError, pl.exceptions.ColumnNotFoundError):
            yield column


def _deploys_other_contract(entry: Entry) -> bool:
    return entry.to is None and not entry.data.startswith(tuple(artifact(name).bytecode for name in CONTRACTS))


def departures(stored: Any, recomputed: Any, at: str) -> Iterator[str]:
    """Yields each place where a stored summary differs from the recomputed one.

    Floats may differ in their last digits between machines.
    """
    if isinstance(stored, dict) and isinstance(recomputed, dict):
        for key in recomputed | stored:
            yield from departures(stored.get(key, "nothing"), recomputed.get(key, "nothing"), f"{at}/{key}")
    elif isinstance(stored, list) and isinstance(recomputed, list):
        yield from departures(dict(enumerate(stored)), dict(enumerate(recomputed)), at)
    elif stored != recomputed:
        are_numbers = isinstance(stored, float) and isinstance(recomputed, float)
        if not (are_numbers and isclose(stored, recomputed, rel_tol=1e-6, abs_tol=1e-9)):
            yield f"{at} is {stored}, but the tables give {recomputed}"
