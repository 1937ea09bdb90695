"""One-line mutants of the two escrows, each with a proof that it costs somebody money."""

import hashlib
import json
import subprocess
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simulations.audit.contracts.deployment import Deployment, Mechanism
from simulations.audit.contracts.target import Call

ROOT = Path(__file__).parents[2]
SOURCES = {"WarrantMarket": "src/WarrantMarket.sol", "JobEscrow": "examples/JobEscrow.sol"}
TARGETS = {"WarrantMarket": "warrant-market", "JobEscrow": f"{ROOT}/examples/job_escrow.py:JobEscrow"}

_COMPILED = ROOT / ".tools/mutants"


class Scene:
    """An escrow as its target deploys it, to play a proof by hand. It uses no part of the search or the description.

    A party's or a contract's name stands for its address. The parties among `wallets` are contracts.
    """

    def __init__(self, mechanism: Mechanism, wallets: Collection[str]) -> None:
        self._deployment = Deployment(mechanism, "py-evm", wallets)
        self._chain = self._deployment.chain

    @property
    def now(self) -> int:
        return self._chain.now()

    def wait(self, seconds: int) -> None:
        self._chain.advance(seconds)

    def call(self, party: str, function: str, *args: Any, reentry: tuple[Any, ...] = ()) -> Any:
        """Returns a call's result, or None if it reverts. `function` may be another's, as `IdentityRegistry.approve`.

        `reentry` is a party, a function and its arguments: that party makes that call when the token calls it.
        """
        call = self._call(party, function, *args)._replace(reentry=self._call(*reentry) if reentry else None)
        receipts = self._chain.send_each(self._deployment.transactions(call))
        receipt = receipts[len(receipts) // 2]
        return self._deployment.result(call, receipt.output) if receipt.success else None

    def gain(self, party: str) -> int:
        """Returns the tokens that a party has gained since the start, in millionths of a dollar."""
        return self._deployment.balance(self._chain, party) - self._deployment.opening_balances[party]

    def _call(self, party: str, function: str, *args: Any) -> Call:
        contract, _, name = function.rpartition(".")
        return Call(contract or self._deployment.audited, name, args, party)


@dataclass(frozen=True)
class Mutant:
    """The contract with `new` in place of `old`. `proof` plays a scene, and returns the victim's gain."""

    contract: str
    old: str
    new: str
    proof: Callable[[Scene], int]
    wallets: Collection[str] = ()

    @property
    def name(self) -> str:
        return self.proof.__name__

    @property
    def mechanism(self) -> Mechanism:
        source = (ROOT / "contracts" / SOURCES[self.contract]).read_text("utf-8")
        if source.count(self.old) != 1 or "\n" in self.new:
            raise ValueError(f"{self.name} must change one line, by text that is in {self.contract} once")
        return Mechanism(TARGETS[self.contract], compiled(self.contract, source.replace(self.old, self.new)))

    def loss(self) -> int:
        """Returns how much worse the victim fares than with the sound contract."""
        sound = Scene(Mechanism(TARGETS[self.contract]), self.wallets)
        return self.proof(sound) - self.proof(Scene(self.mechanism, self.wallets))


def mutant(
    contract: str, old: str, new: str, wallets: Collection[str] = ()
) -> Callable[[Callable[[Scene], int]], Mutant]:
    """Makes a mutant of the proof that it decorates."""
    return lambda proof: Mutant(contract, old, new, proof, wallets)


def compiled(contract: str, source: str) -> str:
    """Compiles a contract with the project's settings, unless that has been done. Returns `FILE.json:Name`."""
    file = _COMPILED / f"{hashlib.sha256(source.encode()).hexdigest()[:16]}.json"
    if not file.exists():
        request = json.dumps({"language": "Solidity", "sources": {SOURCES[contract]: {"content": source}}})
        output = json.loads(subprocess.check_output(["node", ROOT / "contracts/compiler.js"], input=request.encode()))
        if errors := [one["formattedMessage"] for one in output.get("errors", ()) if one["severity"] == "error"]:
            raise ValueError(errors[0])
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(output["contracts"][SOURCES[contract]][contract]))
    return f"{file}:{contract}"
