"""A target on a chain: who is at which address, and how a call becomes transactions."""

import inspect
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from eth_hash.auto import keccak

from marketplace.core.episode import locate
from simulations.audit.contracts.target import ANYONE, TOKEN, Call, Contract, Target
from trustlayer import Reverted, TrustLayerError
from trustlayer.chain import Address, LocalChain, Receipt, Transaction, local_chain
from trustlayer.chain.abi.artifact import CONTRACTS, Artifact, Function, artifact, revert_reason
from trustlayer.chain.abi.codec import Layout, map_leaves
from trustlayer.chain.abi.load import load_artifact, with_name
from trustlayer.chain.accounts import checksummed
from trustlayer.chain.interface import DEFAULT_HARDFORK, ZERO_ADDRESS, Hardfork
from trustlayer.errors import suggest
from trustlayer.plugins import find_class

TARGETS = {"warrant-market": "simulations.audit.contracts.warrants:Warrants"}

_TOKENS, _WEI = 2**160, 10**21  # for each party; the first is enough to overflow any narrower sum
_MOST_PARTIES = 9  # that the deployer has ether for


@dataclass(frozen=True)
class Mechanism:
    """What is audited: a target by its name, and any compiled contract that takes the place of its own."""

    target: str
    contract: str | None = None
    hardfork: Hardfork = DEFAULT_HARDFORK

    @property
    def description(self) -> type[Target]:
        found: type[Target] = find_class(self.target, Target, TARGETS, "target")
        parties = getattr(found, "parties", None)
        if not isinstance(getattr(found, "contract", None), str):
            raise TrustLayerError(f'{self.target} must name its contract, as in contract = "Escrow.json".')
        if not isinstance(parties, list | tuple) or not 0 < len(set(parties)) == len(parties) <= _MOST_PARTIES:
            raise TrustLayerError(f'{self.target} must name 1 to {_MOST_PARTIES} parties, as in parties = ("a", "b").')
        return found


class SetupStep(NamedTuple):
    """A transaction of the deployment, kept for Foundry. `name` is that of the contract which it creates."""

    transaction: Transaction
    nonce: int
    name: str = ""


@cache
def own_artifact(name: str) -> Artifact:
    return load_artifact(with_name(str(Path(__file__).with_name("artifacts") / f"{name}.json")))


class Deployment:
    """Deploys a target. The parties among `wallets` are contracts, at the addresses that they would have as accounts.

    `chain` stays as the set-up left it. `reading` is the chain that the description reads at the moment.
    """

    def __init__(self, mechanism: Mechanism, engine: str, wallets: Collection[str] = ()) -> None:
        self.mechanism, self.engine, self.wallets = mechanism, engine, frozenset(wallets)
        self.description = description = mechanism.description
        self.parties = tuple(description.parties)
        self.chain: LocalChain[Any] = local_chain(engine, hardfork=mechanism.hardfork)
        self.reading = self.chain
        self.start = self.chain.now()
        self.deployer = self.chain.accounts[0]
        self.addresses: dict[str, Address] = {}
        self.artifacts: dict[str, Artifact] = {}
        self.files: list[str] = []
        self.setup: list[SetupStep] = []
        self.audited = _name(description.contract)
        self._names: dict[Address, str] = {}
        self._functions: dict[tuple[str, str, int], Function] = {}

        for party in self.parties:
            self._add_party(party)
        self._create(TOKEN, own_artifact("CallbackDollar"), (self.parties, _TOKENS, description.token_calls_back))
        self.target = description(self, self.start)
        with self.describing():
            self.target.deploy()
        if self.audited not in self.artifacts:
            raise TrustLayerError(
                f"{mechanism.target} never deploys its contract. Call self.create(self.contract, ...)."
            )
        self.handlers = self._handlers()
        self.opening_balances = {name: self.balance(self.chain, name) for name in (*self.parties, *self.contracts)}

    @property
    def contracts(self) -> list[str]:
        """The names of those that the target deployed."""
        return [name for name in self.artifacts if name != TOKEN]

    def create(self, reference: str, args: Sequence[Any]) -> Contract:
        name, path = _name(reference), str(Path(inspect.getfile(self.description)).parent / reference)
        if name in self.addresses:
            name += str(len(self.artifacts))
        if name == self.audited and self.mechanism.contract:
            reference = path = self.mechanism.contract
        if reference not in CONTRACTS:
            self.files.append(with_name(path).rpartition(":")[0])
        self._create(name, artifact(reference) if reference in CONTRACTS else load_artifact(with_name(path)), args)
        for party in () if self.description.in_ether else self.parties:
            self.send(Contract(TOKEN).approve(name, 2**256 - 1).by(party))
        return Contract(name)

    def send(self, call: Call) -> Any:
        (transaction,) = self.transactions(call)
        return self._result(call, self._set_up(transaction))

    def read(self, call: Call) -> Any:
        return self._result(call, self.reading.call(self.addresses[call.contract], self.calldata(call)))

    def address(self, name: str | Contract) -> Address:
        if (address := self.addresses.get(text := str(name), text)).startswith("0x"):
            return address
        raise TrustLayerError(f"there is no party or contract {text!r}. {suggest(text, self.addresses)}")

    def function(self, call: Call) -> Function:
        """Returns the function that a call names. Among those of one name, the number of arguments decides."""
        key = call.contract, call.function, len(call.args)
        if key not in self._functions:
            known = set(self.artifacts[call.contract].functions.values()) if call.contract in self.artifacts else set()
            named = [one for one in known if call.function in (one.name, one.signature)]
            fitting = [one for one in named if len(one.parameters) == len(call.args)]
            if not named:
                hint = suggest(call.function, {one.name for one in known})
                raise TrustLayerError(f"{call.contract} has no function {call.function!r}. {hint}")
            if len(fitting) != 1:
                forms = " and ".join(sorted(one.signature for one in named))
                fault = "name one by its signature" if fitting else f"it was given {len(call.args)} arguments"
                raise TrustLayerError(f"{call.contract} has {forms}: {fault}.")
            self._functions[key] = fitting[0]
        return self._functions[key]

    def calldata(self, call: Call) -> bytes:
        function = self.function(call)
        return function.selector + self._encode(function.inputs, call.args, f"{call.contract}.{function.signature}")

    def decode(self, layout: Layout, data: bytes) -> tuple[Any, ...]:
        """Returns the values, with a name in place of each address that has one."""
        return tuple(map(partial(map_leaves, self._to_name), layout.types, layout.decode(data)))

    def result(self, call: Call, output: bytes) -> Any:
        """Returns a function's one result, or a tuple of its several."""
        values = self.decode(self.function(call).outputs, output)
        return values[0] if len(values) == 1 else values

    def transactions(self, call: Call) -> list[Transaction]:
        """Returns those that make a call: any that prepare wallets, the call itself, and any that undo the first."""
        to, data = self.addresses[call.contract], self.calldata(call)
        if call.sender in self.wallets:
            made = self._tell(call.sender, "execute", to, call.value, data)
        else:
            made = Transaction(
                self.deployer if call.sender == ANYONE else self.address(call.sender), to, data, call.value
            )
        if inner := call.reentry:
            party, plan = inner.sender, (self.addresses[inner.contract], inner.value, self.calldata(inner), False)
        elif call.refuser:
            party, plan = call.refuser, (ZERO_ADDRESS, 0, b"", True)
        else:
            return [made]
        return [self._tell(party, "prepare", *plan), made, self._tell(party, "prepare", ZERO_ADDRESS, 0, b"", False)]

    def balance(self, chain: LocalChain[Any], name: str) -> int:
        """Returns the money of a party or a contract."""
        if self.description.in_ether:
            return chain.balance(self.addresses[name])
        return chain.storage(self.addresses[TOKEN], _balance_slot(self.addresses[name]))

    def reason(self, output: bytes) -> str:
        return revert_reason(output, (error for compiled in self.artifacts.values() for error in compiled.errors))

    @contextmanager
    def describing(self) -> Iterator[None]:
        """Turns a mistake in the user's description into an error that says where it is."""
        try:
            yield
        except TrustLayerError:
            raise
        except Exception as error:
            raise TrustLayerError(f"the target {self.description.__name__} raised {locate(error)}") from error

    def _add_party(self, party: str) -> None:
        maker = checksummed(keccak(party.encode())[:20])
        creation = Transaction(maker, None, own_artifact("ReentrantWallet").bytecode)
        receipt = self._set_up(creation, party) if party in self.wallets else self.chain.copy().send_each([creation])[0]
        self._name_address(party, receipt)
        self._set_up(Transaction(self.deployer, self.addresses[party], b"", _WEI))

    def _create(self, name: str, compiled: Artifact, args: Sequence[Any]) -> None:
        code = compiled.bytecode + self._encode(compiled.constructor, args, f"deploying {name}")
        self.artifacts[name] = compiled
        self._name_address(name, self._set_up(Transaction(self.deployer, None, code), name))

    def _name_address(self, name: str, receipt: Receipt) -> None:
        if receipt.created is None:
            raise Reverted(f"deploying {name}", self.reason(receipt.output), receipt.output)
        if name in self.addresses or not re.fullmatch(r"[^\W\d][\w -]*", name):
            raise TrustLayerError(f"{name!r} cannot name a party or a contract. Give each a plain name of its own.")
        self.addresses[name], self._names[receipt.created] = receipt.created, name

    def _set_up(self, transaction: Transaction, name: str = "") -> Receipt:
        self.setup.append(SetupStep(transaction, self.chain.nonce(transaction.sender), name))
        return self.chain.send_each([transaction])[0]

    def _result(self, call: Call, receipt: Receipt) -> Any:
        if not receipt.success:
            raise Reverted(f"{call.contract}.{call.function}", self.reason(receipt.output), receipt.output)
        return self.result(call, receipt.output)

    def _tell(self, wallet: str, function: str, *args: Any) -> Transaction:
        told = own_artifact("ReentrantWallet").functions[function]
        return Transaction(self.deployer, self.addresses[wallet], told.selector + told.inputs.encode(args))

    def _encode(self, layout: Layout, args: Sequence[Any], what: str) -> bytes:
        try:
            if len(args) == len(layout.types) and "address" in "".join(layout.types):
                args = list(map(partial(map_leaves, self._to_address), layout.types, args))
            return layout.encode(args)
        except ValueError as error:
            raise TrustLayerError(f"{what}: {error}.") from error

    def _to_address(self, kind: str, value: Any) -> Any:
        return self.address(value) if kind == "address" else value

    def _to_name(self, kind: str, value: Any) -> Any:
        return self._names.get(value, value) if kind == "address" else value

    def _handlers(self) -> dict[tuple[str, str], Callable[..., None]]:
        """Returns the description's method for each function, by contract and name. The audited one comes first."""
        methods = {name: method for name, method in inspect.getmembers(self.description) if name.startswith("on_")}
        found, claimed = {}, dict[str, str]()
        for contract in dict.fromkeys([self.audited, *self.contracts]):
            for function in writers(self.artifacts[contract]):
                name = "on_" + re.sub(r"(?<=[a-z\d])(?=[A-Z])", "_", function.name).lower()
                if claimed.setdefault(name, contract) == contract and name in methods:
                    found[contract, function.name] = methods[name]
        if stray := sorted(methods.keys() - claimed.keys()):
            raise TrustLayerError(f"the target's {stray[0]} fits no function that writes. {suggest(stray[0], claimed)}")
        return found


def writers(compiled: Artifact) -> Iterable[Function]:
    """Returns the functions that may change state."""
    return [one for key, one in compiled.functions.items() if "(" in key and one.mutability not in ("view", "pure")]


def _name(reference: str) -> str:
    return re.sub(r"\W", "_", with_name(reference).rpartition(":")[2])


@cache
def _balance_slot(address: Address) -> int:
    """Returns where the token keeps a balance: in its first variable. To call it would be ten times slower."""
    return int.from_bytes(keccak(Layout(["address", "uint256"]).encode([address, 0])))
