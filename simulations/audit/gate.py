"""Whether a mechanism may be released, going by its audit."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from simulations.audit.config import EARLIER
from simulations.audit.contract_text import ContractFindings
from simulations.schema import AuditSummary, TargetSummary
from simulations.schema.audit import RuleAudit


class Verdict(NamedTuple):
    outcome: Literal["passed", "failed", "cannot tell"]
    reason: str = ""


def gate(summary: AuditSummary | TargetSummary, limit: float | None = None) -> Verdict:
    """Passes only if no property is broken, each upper bound is under the limit, and each search has stopped improving.

    With no limit, only the contract is judged. A rule from an earlier audit's folder never is.
    """
    verdicts = list(_on_the_contract(summary))
    if isinstance(summary, AuditSummary) and limit is not None:
        present = [one for one in summary.audits if not one.rule.startswith(EARLIER)] or summary.audits
        worst_first = sorted(present, key=lambda one: -(one.exploitability.mean or 0))
        verdicts += [verdict for one in worst_first for verdict in _on_a_rule(one, limit)]
    return min(verdicts, key=lambda one: one.outcome != "failed", default=Verdict("passed"))


def _on_the_contract(summary: AuditSummary | TargetSummary) -> Iterator[Verdict]:
    if summary.contract is None:
        return
    name = summary.contract.name
    if summary.violations:
        yield Verdict("failed", ContractFindings(summary.contract, summary.violations).sentence())
    elif summary.contract.branches is None:
        yield Verdict("cannot tell", f"only the revm engine shows whether the search of {name} has stopped improving.")
    elif not summary.contract.has_converged:
        yield Verdict("cannot tell", f"the search of {name} had not finished. Give it more --calls.")


def _on_a_rule(audit: RuleAudit, limit: float) -> Iterator[Verdict]:
    found, name = audit.exploitability, f"{audit.rule}, {audit.variant},"
    if found.mean is not None and found.mean > limit:
        made = f"a {audit.measures} of {found.mean:,.2f} per round"
        yield Verdict("failed", f"an attack on {name} makes {made}, which is above {limit:g}.")
    elif found.high is None or found.high > limit:
        reach = "is not known" if found.high is None else f"may be as much as {found.high:,.2f} per round"
        yield Verdict("cannot tell", f"the {audit.measures} of an attack on {name} {reach}. Give it more --seeds.")
    elif not audit.has_converged:
        yield Verdict("cannot tell", f"the search of {name} had not stopped improving. Give it more --tries.")
