"""How a result folder stands: whether it is running, what it has cost, and what it found."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from simulations.audit.contract_text import ContractFindings
from simulations.audit.text import AuditFindings
from simulations.certify import text as certification_text
from simulations.certify.folder import CertificationFolder
from simulations.equilibrium import text as equilibrium_text
from simulations.report.formatting import dollars
from simulations.report.text import Findings
from simulations.schema import AuditSummary, CertificationSummary, EquilibriumSummary, TargetSummary
from simulations.sensitivity import text as sensitivity_text
from simulations.store.files import stored_files
from simulations.store.folder import ResultFolder
from simulations.store.recording import Recording
from simulations.viewer.root import Root, ViewedRun
from trustlayer import TrustLayerError


class Usage(NamedTuple):
    """`cost` is in dollars, or None if a price was not set."""

    calls: int
    tokens: int
    cost: float | None

    def __str__(self) -> str:
        return f"{dollars(self.cost)}, {self.calls:,} calls, {self.tokens:,} tokens" if self.calls else ""


class Status(NamedTuple):
    """`done` is the share of the work, while a process is at it."""

    state: str
    done: float | None
    usage: str

    def __str__(self) -> str:
        return self.state if self.done is None else f"{self.state}, {self.done:.0%}"


def status(root: Root, folder: ResultFolder[Any]) -> Status:
    done, runs = folder.heartbeat.read(), _runs_in(root, folder)
    is_finished = folder.finished if isinstance(folder, ViewedRun) else folder.summary_file.is_file()
    try:
        used = [
            _usage(file, file.stat().st_size) for run in runs for file in stored_files(run.path, "answers/*/*.jsonl")
        ]
        costs = [one.cost for one in used if one.cost is not None]
        cost = sum(costs) if len(costs) == len(used) else None
        usage = str(Usage(sum(one.calls for one in used), sum(one.tokens for one in used), cost))
    except TrustLayerError as error:  # the rest of the folder can still be shown
        usage = str(error)
    return Status("running" if done is not None else "finished" if is_finished else "unfinished", done, usage)


def finding(folder: ResultFolder[Any]) -> str:
    """Returns a folder's result in a sentence or two, or nothing if it has none yet."""
    if not folder.summary_file.is_file():
        return ""
    return _finding(type(folder), folder.path, folder.summary_file.stat().st_mtime_ns)


def _runs_in(root: Root, folder: ResultFolder[Any]) -> list[ViewedRun]:
    if isinstance(folder, CertificationFolder):
        begun = (folder.run(trait) for trait in folder.request()["traits"])
        return [root.open_run(str(run.path)) for run in begun if run.request_file.is_file()]
    return [folder] if isinstance(folder, ViewedRun) else []


@lru_cache(maxsize=1024)
def _finding(kind: type[ResultFolder[Any]], path: Path, changed: int) -> str:
    summary = (folder := kind(path)).summary()
    if isinstance(folder, ViewedRun):
        return Findings(folder.manifest.scenario, summary).sentence()
    if isinstance(summary, AuditSummary | TargetSummary):
        contract = [ContractFindings(summary.contract, summary.violations).sentence()] if summary.contract else []
        market = [AuditFindings(summary, summary).sentence()] if isinstance(summary, AuditSummary) else []
        return " ".join(contract + market)
    if isinstance(summary, CertificationSummary):
        return certification_text.sentence(summary)
    if isinstance(summary, EquilibriumSummary):
        return equilibrium_text.headline(summary)
    return sensitivity_text.headline(summary)


@lru_cache(maxsize=1 << 16)
def _usage(file: Path, size: int) -> Usage:
    exchanges = Recording(file, file.stem).read().values()
    costs = [one.get("cost") for one in exchanges]
    tokens = sum(one["prompt_tokens"] + one["completion_tokens"] for one in exchanges)
    return Usage(len(exchanges), tokens, None if None in costs else sum(filter(None, costs)))
