"""A search of a contract's calls, as a job for a worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from simulations.audit.contracts.deployment import Deployment, Mechanism
from simulations.audit.contracts.findings import Findings, has_converged
from simulations.audit.contracts.fuzzer import Fuzzer
from simulations.audit.contracts.target import Call
from simulations.execution.workers import Tick

CALLS_A_TICK = 1_000

_OVERTIME = 2  # times the budget, for a search that still finds new code


@dataclass(frozen=True)
class FuzzJob:
    """One search, in which the parties among `wallets` are contracts. It tries the sequences `starts` first."""

    mechanism: Mechanism
    engine: str
    wallets: Sequence[str]
    calls: int
    starts: Sequence[Sequence[Call]] = ()

    def __call__(self, tick: Tick) -> Findings:
        fuzzer = Fuzzer(Deployment(self.mechanism, self.engine, self.wallets), Random(len(self.wallets)))
        for calls in self.starts:
            fuzzer.replay(calls)
        found = fuzzer.findings
        for limit in range(0, _OVERTIME * self.calls, CALLS_A_TICK):
            if found.calls >= self.calls and (has_converged(found) or found.violations):
                break
            while found.calls < min(limit + CALLS_A_TICK, _OVERTIME * self.calls):
                fuzzer.step()
            tick()
        return found
