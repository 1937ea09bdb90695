"""Plays each trait's scenario into a certification's folder, and marks it."""

import json
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from simulations.certify.candidate import Candidate
from simulations.certify.folder import FORMAT, CertificationFolder
from simulations.certify.plan import Plan
from simulations.certify.report import render
from simulations.certify.scoring import summarise
from simulations.config.scenario import Scenario
from simulations.execution import runner
from simulations.execution.workers import Progress
from simulations.models.dispatcher import Dispatcher, ModelOptions
from simulations.store.base import halted, write_whole
from trustlayer import TrustLayerError
from trustlayer.errors import Halt


def certify(
    candidate: Candidate,
    out: str | Path | None = None,
    *,
    traits: Sequence[str] = (),
    seeds: int | None = None,
    quick: bool = False,
    draw: str | None = None,
    engine: str | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
    base_url: str | None = None,
    concurrency: int = ModelOptions.concurrency,
    budget: float | None = None,
    token_budget: int | None = None,
) -> dict[str, Any]:
    """Does what `trustlayer certify` does before it posts, and returns what `--json` prints.

    An unfinished `out` is resumed, and a finished one is read. The games' parameters follow from `draw`, which by
    default is a fresh secret.
    """
    if budget is not None and {"input_price", "output_price"} - candidate.settings.keys():
        raise TrustLayerError("a budget in dollars needs --set input_price=DOLLARS and --set output_price=DOLLARS.")
    plan = Plan(candidate, traits, seeds, quick)
    models = ModelOptions(base_url=base_url, concurrency=concurrency, budget=budget, token_budget=token_budget)
    request = _request(plan) | ({"draw": draw} if draw else {})
    folder = CertificationFolder.free(candidate.name, request) if out is None else CertificationFolder(out)
    scenarios = _begin(folder, plan, request, models)

    for place, (trait, scenario) in enumerate(scenarios.items()):
        if not (run := folder.run(trait)).finished:
            share = partial(_advance, progress, place, len(scenarios)) if progress else None
            left = _budget_left(models, _usage(folder, scenarios))
            try:
                runner.run(scenario, run.path, engine=engine, workers=workers, models=left, progress=share)
            except Halt as halt:
                raise halted(f"in the test of {trait}, {halt.__cause__ or halt}", folder.path) from halt
        run.check_files(report=False)

    summary = summarise(folder) | {"usage": _usage(folder, scenarios)}
    write_whole(folder.report_file, render(summary))
    write_whole(folder.summary_file, json.dumps(summary, indent=2, allow_nan=False))
    return summary | {"folder": str(folder.path)}


def _begin(
    folder: CertificationFolder, plan: Plan, request: dict[str, Any], models: ModelOptions
) -> dict[str, Scenario]:
    """A folder that was begun keeps its draw."""
    if obstacle := folder.obstacle(request):
        raise TrustLayerError(f"{obstacle} Choose another folder with --out.")
    if folder.request_file.is_file():
        return plan.scenarios(folder.request()["draw"])
    request = {"draw": secrets.token_hex(16), "begun": int(time.time()), **request}
    scenarios = plan.scenarios(request["draw"])
    Dispatcher(models).name_models(next(iter(scenarios.values())))  # a missing endpoint is told before a folder is made
    folder.path.mkdir(parents=True, exist_ok=True)
    write_whole(folder.request_file, json.dumps(request, indent=2))
    return scenarios


def _request(plan: Plan) -> dict[str, Any]:
    subject = plan.candidate.subject
    hashes = {"prompt_hash": f"0x{subject.prompt_hash.hex()}", "hash": f"0x{subject.hash.hex()}"}
    return {
        "format": FORMAT,
        "subject": {"model": subject.model, "settings": dict(subject.settings), **hashes},
        "traits": list(plan.traits),
        "seeds": plan.seeds,
        "quick": plan.quick,
    }


def _advance(progress: Progress, place: int, traits: int, done: int, total: int) -> None:
    progress(place * total + done, traits * total)


def _usage(folder: CertificationFolder, scenarios: Mapping[str, Scenario]) -> dict[str, Any]:
    """Of the finished runs. The cost is None if no price was set."""
    runs = [run for trait in scenarios if (run := folder.run(trait)).finished]
    rows = [row for run in runs for row in run.summary()["models"].values()]
    costs = [row["cost"] for row in rows if row["cost"] is not None]
    return {
        "calls": sum(row["calls"] for row in rows),
        "tokens": sum(row["prompt_tokens"] + row["completion_tokens"] for row in rows),
        "cost": sum(costs) if costs else None,
    }


def _budget_left(models: ModelOptions, usage: Mapping[str, Any]) -> ModelOptions:
    return replace(
        models,
        budget=None if models.budget is None else models.budget - (usage["cost"] or 0),
        token_budget=None if models.token_budget is None else models.token_budget - usage["tokens"],
    )
