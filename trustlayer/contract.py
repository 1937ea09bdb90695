"""What the typed clients share: sending, reading, and turning a revert into an exception."""

from typing import Any, ClassVar, Self

from trustlayer.chain import Address, Chain, Receipt
from trustlayer.chain.abi import Event, Function, artifact, revert_reason
from trustlayer.chain.accounts import checksummed
from trustlayer.errors import Reverted, TrustLayerError


class Contract:
    """A deployed contract. `send` and `read` reach any function by its Solidity name or signature."""

    name: ClassVar[str]

    def __init__(self, chain: Chain, address: Address) -> None:
        self.chain = chain
        self.address = checksummed(address)
        self.artifact = artifact(self.name)

    @classmethod
    def deploy(cls, chain: Chain, *arguments: Any, sender: Address) -> Self:
        compiled = artifact(cls.name)
        try:
            encoded = compiled.constructor.encode(arguments)
        except ValueError as error:
            raise TrustLayerError(f"deploying {cls.name}: {error}") from error
        receipt = chain.deploy(sender, compiled.bytecode + encoded)
        if receipt.created is None:
            raise Reverted(f"deploying {cls.name}", revert_reason(receipt.output), receipt.output)
        return cls(chain, receipt.created)

    def send(self, function: str, *arguments: Any, sender: Address) -> Receipt:
        called = self.artifact.functions[function]
        receipt = self.chain.send(sender, self.address, self._calldata(called, arguments))
        if not receipt.success:
            raise self._reverted(called, receipt)
        return receipt

    def read(self, function: str, *arguments: Any) -> Any:
        """A view's one result, or a list of its several."""
        called = self.artifact.functions[function]
        receipt = self.chain.call(self.address, self._calldata(called, arguments))
        if not receipt.success:
            raise self._reverted(called, receipt)
        try:
            results = called.outputs.decode(receipt.output)
        except ValueError as error:
            raise self._stranger(called.name) from error
        return results[0] if len(results) == 1 else results

    def events(self, from_block: int = 0) -> list[Event]:
        logs = self.chain.logs([self.address], from_block=from_block)
        return [event for log in logs if (event := self.artifact.decode_log(log))]

    def _emitted(self, receipt: Receipt, name: str, field: str) -> int:
        """Results come from logs, since a public chain's receipts carry no return data."""
        event = self.artifact.events[name]
        for log in receipt.logs:
            if log.address == self.address and log.topics[:1] == (event.topic,):
                return event.integer(log, field)
        raise self._stranger(name)

    def _calldata(self, function: Function, arguments: tuple[Any, ...]) -> bytes:
        try:
            return function.selector + function.inputs.encode(arguments)
        except ValueError as error:
            raise TrustLayerError(f"{self.name}.{function.signature}: {error}") from error

    def _reverted(self, function: Function, receipt: Receipt) -> Reverted:
        return Reverted(f"{self.name}.{function.name}", revert_reason(receipt.output), receipt.output)

    def _stranger(self, expected: str) -> TrustLayerError:
        return TrustLayerError(f"there is no {self.name} at {self.address}: it gave no proper {expected}")
