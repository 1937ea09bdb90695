"""Plays every arm with every seed into a run folder."""

import hashlib
import platform
from contextlib import nullcontext
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from itertools import count
from pathlib import Path
from typing import Any

from marketplace.endpoint import Endpoint
from marketplace.episode import locate
from simulations import stage
from simulations.folder import Manifest, RunFolder
from simulations.report import render
from simulations.scenario import Scenario
from simulations.scenario_file import PLUGIN_FILE
from simulations.summary import summarise
from simulations.workers import Progress, Tick, run_jobs
from trustlayer import TrustLayerError
from trustlayer.chain.abi import CONTRACTS, artifact

_PACKAGES = ("agent-trustlayer", "numpy", "openai", "polars", "py-evm", "pydantic", "pyrevm", "scipy")


def run(
    scenario: Scenario,
    out: str | Path | None = None,
    *,
    engine: str | None = None,
    rpc: str | None = None,
    workers: int | None = None,
    endpoint: Endpoint | None = None,
    progress: Progress | None = None,
) -> RunFolder:
    """Starts the run, or finishes it if `out` holds it unfinished. By default `out` is a free name under `runs/`.

    With `rpc`, the episodes are played one after another on that development node.
    """
    scenario, endpoint = _with_models(scenario, endpoint or Endpoint())
    manifest = _manifest(scenario, stage.choose(scenario, engine, rpc))
    folder = _free_folder(manifest) if out is None else RunFolder(out)
    folder.begin(manifest)

    missing = [episode for episode in scenario.episodes() if not folder.has_episode(*episode)]
    jobs = [partial(_play, folder.path, arm, seed, endpoint, rpc) for arm, seed in missing]
    steps = sum(scenario.arms[arm].market["rounds"] for arm, _ in missing)
    run_jobs(jobs, steps=steps, workers=1 if rpc else workers, progress=progress)

    summary = summarise(folder)
    folder.finish(summary, render(folder, summary))
    return folder


def _play(path: Path, arm: str, seed: int, endpoint: Endpoint | None, rpc: str | None, tick: Tick) -> None:
    folder = RunFolder(path)
    manifest, record = folder.manifest, folder.recorder(arm, seed)
    try:
        played = manifest.scenario.arm(arm)
        with stage.borrow(rpc, played.settings.is_open) if rpc else nullcontext(manifest.engine) as engine:
            tables = played.play(seed, engine, endpoint=endpoint, record=record, tick=tick)
    except Exception as error:  # users' rules and markets run in here too
        cause = error if isinstance(error, TrustLayerError | OSError) else locate(error)
        raise TrustLayerError(f"arm {arm}, seed {seed}: {cause}\nWhat was finished is kept in {path}.") from error
    folder.write_episode(arm, seed, tables)


def _with_models(scenario: Scenario, endpoint: Endpoint) -> tuple[Scenario, Endpoint | None]:
    """Names each LLM group's model: the endpoint's if given, else the group's own, else the server's only one."""
    scenario = scenario.model_copy(deep=True)
    groups: list[dict[str, Any]] = [
        arm.agents[group.name]
        for name, arm in scenario.arms.items()
        for group in scenario.arm(name).groups
        if group.policy.kind == "llm" and group.count and "model" in arm.agents[group.name]
    ]
    if not groups:
        return scenario, None
    endpoint = endpoint.resolved()
    default = endpoint.only_model() if not (endpoint.model or all(group["model"] for group in groups)) else None
    for group in groups:
        group["model"] = endpoint.model or group["model"] or default
    return scenario, endpoint


def _manifest(scenario: Scenario, engine: str) -> Manifest:
    tables = [table for arm in scenario.arms.values() for table in (arm.market, *arm.agents.values())]
    named = {found[1] for table in tables for value in table.values() if (found := PLUGIN_FILE.fullmatch(str(value)))}
    return Manifest(
        scenario=scenario,
        engine=engine,
        versions={"python": platform.python_version()} | {package: _version(package) for package in _PACKAGES},
        bytecode={name: hashlib.sha256(artifact(name).bytecode).hexdigest() for name in CONTRACTS},
        plugins={
            file: hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in sorted(named) if Path(file).is_file()
        },
    )


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


def _free_folder(manifest: Manifest) -> RunFolder:
    name = manifest.scenario.name
    folders = (RunFolder(Path("runs", name if number == 1 else f"{name}-{number}")) for number in count(1))
    return next(folder for folder in folders if folder.obstacle(manifest) is None)
