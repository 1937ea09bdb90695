"""A contract's audit as sentences and a table, the same for the terminal and the report."""

from collections.abc import Sequence

from simulations.audit.text import Table
from simulations.report.formatting import Cell, listed
from simulations.schema.contracts import ContractAudit, ContractViolation

_TITLES = {
    "theft": "Theft",
    "solvency": "Insolvency",
    "access": "A step that should be closed",
    "promise": "A broken promise",
    "stuck": "Stuck money",
}


class ContractFindings:
    def __init__(self, audit: ContractAudit, violations: Sequence[ContractViolation]) -> None:
        self.audit = audit
        self.violations = violations

    def sentence(self) -> str:
        if count := len(self.violations):
            return f"{self.audit.name} has {count} violation{'s' * (count > 1)}."
        return f"No violation of {self.audit.name} was found. That is no proof."

    def heading(self, violation: ContractViolation) -> str:
        return f"{_TITLES[violation.property]}. {violation.claim}"

    def method(self) -> str:
        audit = self.audit
        sentences = [f"The search tried {audit.calls:,} calls."]
        if audit.branches is not None:
            sentences.append(f"They took {audit.branches} of the bytecode's {audit.all_branches} branches.")
        if audit.never_allowed:
            sentences.append(f"No call of {listed(audit.never_allowed)} was ever allowed.")
        if not audit.tried_reentry:
            sentences.append("It admits no party that is a contract, so none could re-enter.")
        if audit.branches is None:
            sentences.append("Only the revm engine shows whether the search has finished.")
        elif not (audit.has_converged or self.violations):
            sentences.append("The search had not finished, so more --calls may find a violation.")
        return " ".join(sentences)

    def endings(self) -> Table:
        endings = self.audit.endings
        parties = list(dict.fromkeys(party for one in endings for party, gain in one.gains.items() if gain))
        rows: list[list[str | Cell]] = [
            [
                ", ".join(one.steps),
                *(Cell(f"{one.gains[party]:+,.15g}" if one.gains[party] else "0", "") for party in parties),
            ]
            for one in endings
        ]
        caption = f"What each party has gained once all have withdrawn, in {self.audit.money}."
        return Table("How an honest deal can end", caption, ["steps", *parties], rows)
