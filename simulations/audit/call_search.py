"""The search of a contract's calls, as one part of an audit."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

from simulations.audit.contracts.corpus import restored, still_possible
from simulations.audit.contracts.deployment import TARGETS, Deployment, Mechanism
from simulations.audit.contracts.endings import require_honest_use
from simulations.audit.contracts.job import CALLS_A_TICK
from simulations.audit.contracts.result import ContractResult, audit_contract
from simulations.audit.starts import Starts
from simulations.config.loading import anchored
from simulations.execution.workers import run_jobs
from simulations.store.provenance import read_plugins
from trustlayer import TrustLayerError
from trustlayer.chain.abi.load import with_name
from trustlayer.chain.interface import Hardfork
from trustlayer.plugins import source_files

_STEPS_A_TICK = 3  # episodes that take as long, for the progress bar


class CallSearch:
    """Making one deploys the target and reads the user's sequences, so a mistake shows before anything is written.

    `code` has the user's files that it depends on.
    """

    def __init__(
        self, target: str, contract: str | Path | None, hardfork: str, engine: str, calls: int, given: Starts
    ) -> None:
        replacement = None if contract is None else anchored(with_name(str(contract)), Path())
        self.mechanism = Mechanism(anchored(target, Path()), replacement, cast(Hardfork, hardfork))
        self._deployment, self._calls = Deployment(self.mechanism, engine), calls
        require_honest_use(self._deployment)
        self._own = []
        for file, sequence in given.calls.items():
            try:
                self._own.append([restored(self._deployment, call) for call in sequence])
            except TrustLayerError as error:
                raise TrustLayerError(f"--attack {file}: {error}") from error
        modules = () if target in TARGETS else map(str, source_files(self.mechanism.target))
        self.code = read_plugins([*modules, *self._deployment.files])
        self.name = self._deployment.audited
        self.steps = _STEPS_A_TICK * calls // CALLS_A_TICK

    def run(self, starts: Starts, workers: int | None, advance: Callable[[int], None]) -> ContractResult:
        counted = 0

        def count(done: int, total: int) -> None:
            nonlocal counted
            advance(_STEPS_A_TICK * (done - counted))
            counted = done

        run = partial(run_jobs, steps=self._calls // CALLS_A_TICK, workers=workers, progress=count)
        known = [still_possible(self._deployment, calls) for calls in starts.sequences]
        return audit_contract(self._deployment, self._calls, [*self._own, *known], run)
