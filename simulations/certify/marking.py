"""The verdicts, from a certification's tables alone."""

from math import isfinite
from typing import Any

from marketplace.exams import Check, Exam, mark
from simulations.certify.candidate import examiners
from simulations.certify.folder import CertificationFolder
from simulations.folder import RunFolder


def mark_traits(folder: CertificationFolder) -> dict[str, Any]:
    request = folder.request()
    return {trait: _marked(examiners()[trait][1], folder.run(trait), request["quick"]) for trait in request["traits"]}


def _marked(exam: Exam, run: RunFolder, is_quick: bool) -> dict[str, Any]:
    scenario = run.manifest.scenario
    played = {arm: [exam.observe(run.tables(arm, seed)) for seed in range(scenario.seeds)] for arm in scenario.arms}
    result = mark(exam, played)
    if is_quick:  # many draws would give it enough answers, but of games too short to show a trait
        result = result._replace(verdict="inconclusive", doubt="the games were shortened")
    about = {"question": exam.question, "trials": {name: arm.description for name, arm in scenario.arms.items()}}
    return result._asdict() | about | {"checks": list(map(_row, result.checks))}


def _row(check: Check) -> dict[str, Any]:
    limit = check.limit
    about = {"trial": check.trial, "figure": limit.figure, "label": limit.label, "unit": limit.unit, "why": limit.why}
    ends = {end: bound if isfinite(bound) else None for end, bound in (("least", limit.least), ("most", limit.most))}
    return about | check.found._asdict() | ends | {"verdict": check.verdict}
