"""What one search of a contract has found so far."""

from dataclasses import dataclass, field

from simulations.audit.contracts.properties import Violation
from simulations.audit.contracts.target import Call

_NEXT_TO_NO = 0.02  # of the branches


@dataclass
class Findings:
    """`violations` has the shortest of each kind. `corpus` has the sequences that first took each branch.

    `branches` are those of the audited contract, each with the number of the call that first took it.
    `has_swept` means that every party has tried every usual call at each step of each honest deal.
    """

    violations: dict[tuple[str, ...], Violation] = field(default_factory=dict)
    corpus: list[tuple[Call, ...]] = field(default_factory=list)
    branches: dict[tuple[int, bool], int] = field(default_factory=dict)
    allowed: set[str] = field(default_factory=set)
    calls: int = 0
    has_swept: bool = False


def has_converged(*searches: Findings) -> bool:
    """Returns whether the searches have swept, and their second halves added next to no branches to their first."""
    taken = {branch for one in searches for branch in one.branches}
    early = {branch for one in searches for branch, call in one.branches.items() if call <= one.calls / 2}
    return all(one.has_swept for one in searches) and len(taken - early) <= _NEXT_TO_NO * len(taken)
