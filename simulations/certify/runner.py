"""Plays each trait's scenario into a certification's folder, and marks it."""

import re
import secrets
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from simulations.certify.candidate import Candidate
from simulations.certify.folder import CertificationFolder
from simulations.certify.plan import Plan
from simulations.certify.report import render
from simulations.certify.scoring import summarise, usage
from simulations.execution import runner
from simulations.execution.workers import Progress
from simulations.local_model import model_name
from simulations.local_model.served import Stages
from simulations.local_model.start import unreported
from simulations.models.dispatcher import Dispatcher, ModelOptions
from simulations.schema.base import FORMAT
from simulations.schema.certification import CertificationSummary, Usage
from simulations.store.files import halted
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
    local_model: str | Path | bool | None = None,
    stages: Stages = unreported,
) -> CertificationSummary:
    """Does what `trustlayer certify` does before it posts, and returns what `--json` prints.

    An unfinished `out` is resumed, and a finished one is read. The games' parameters follow from `draw`, which by
    default is a fresh secret. `local_model` is as in `simulations.run`, and the candidate must bear its name.
    """
    if budget is not None and {"input_price", "output_price"} - candidate.settings.keys():
        raise TrustLayerError("a budget in dollars needs --set input_price=DOLLARS and --set output_price=DOLLARS.")
    plan = Plan(candidate, traits, seeds, quick)
    models = ModelOptions(base_url=base_url, concurrency=concurrency, budget=budget, token_budget=token_budget)
    if local_model and candidate.model != (served := model_name(local_model)):
        raise TrustLayerError(f"the local model is {served}, so the candidate's model must be that too.")
    with models.serving(local_model, plan.scenarios("any").values(), stages) as serving:
        return _certify(plan, out, draw, serving, progress, {"engine": engine, "workers": workers})


def _certify(
    plan: Plan,
    out: str | Path | None,
    draw: str | None,
    models: ModelOptions,
    progress: Progress | None,
    where: Mapping[str, Any],
) -> CertificationSummary:
    request = _request(plan) | ({"draw": draw} if draw else {})
    request |= {"local_model": dict(models.local.model)} if models.local else {}
    name = re.sub(r"[^\w.-]+", "-", plan.candidate.name, flags=re.ASCII).strip(".-")[-60:] or "candidate"
    folder = CertificationFolder.first_free(name, request) if out is None else CertificationFolder(out)
    folder.require_usable(request)
    is_new = not folder.request_file.is_file()
    request = {"draw": secrets.token_hex(16), "begun": int(time.time()), **request} if is_new else folder.request()
    scenarios = plan.scenarios(request["draw"])
    if is_new:  # a missing endpoint is told before a folder is made
        Dispatcher(models).name_models(next(iter(scenarios.values())))

    with folder.open_locked(request):
        for place, (trait, scenario) in enumerate(scenarios.items()):
            if not (run := folder.run(trait)).finished:
                share = partial(_advance, folder.tracking(progress), place, len(scenarios))
                left = _budget_left(models, usage(folder))
                try:
                    runner.run(scenario, run.path, **where, models=left, progress=share)
                except Halt as halt:
                    raise halted(f"in the test of {trait}, {halt.__cause__ or halt}", folder.path) from halt
            run.check_files(report=False)
        summary = summarise(folder)
        folder.write_report(render(summary))
        folder.write_summary(summary)
    return summary.model_copy(update={"folder": str(folder.path)})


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


def _budget_left(models: ModelOptions, used: Usage) -> ModelOptions:
    return replace(
        models,
        budget=None if models.budget is None else models.budget - (used.cost or 0),
        token_budget=None if models.token_budget is None else models.token_budget - used.tokens,
    )
