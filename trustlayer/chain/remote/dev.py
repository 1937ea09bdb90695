"""A development node, such as anvil or `trustlayer node`, as a chain of one's own."""

from collections.abc import Iterable, Sequence
from itertools import count

from trustlayer.chain.accounts import FUNDED_ACCOUNTS, mnemonic_account
from trustlayer.chain.failures import RpcError
from trustlayer.chain.interface import Address, Receipt, Transaction
from trustlayer.chain.remote.chain import Web3Chain
from trustlayer.chain.remote.fees import Quote
from trustlayer.chain.remote.rpc import Endpoint, data
from trustlayer.errors import NodeError, TrustLayerError


class Shared(NodeError):
    """Somebody else uses the node, so going back to a snapshot would undo their work."""


class DevChain(Web3Chain):
    """Sends from the test mnemonic's accounts. The node's clock also runs by itself, and `advance` mines a block."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.accounts: Sequence[Address] = [self.add_signer(mnemonic_account(i)) for i in range(FUNDED_ACCOUNTS)]
        self._accounts_used = FUNDED_ACCOUNTS
        self._snapshots: list[tuple[object, int]] = []
        self._sent: set[bytes] = set()
        self._sending: Address | None = None
        self._ours_to: int | None = None  # the last block that is known to hold no stranger's transaction
        try:
            self.rpc.once("evm_snapshot")
        except RpcError as refusal:
            raise TrustLayerError(
                f"{self.rpc.name} is no development node: it has no evm_snapshot. Use anvil or `trustlayer node`."
            ) from refusal

    def send_each(self, transactions: Iterable[Transaction]) -> list[Receipt]:
        return [
            self.deploy(sender, payload, value) if to is None else self.send(sender, to, payload, value)
            for sender, to, payload, value in transactions
        ]

    def new_account(self) -> Address:
        for index in count(self._accounts_used):
            address = self.add_signer(mnemonic_account(index))
            if not (self.nonce(address) or self.balance(address)):
                break
        self._accounts_used = index + 1
        return address

    def advance(self, seconds: int) -> None:
        if seconds < 0:
            raise TrustLayerError(f"the clock cannot go back ({seconds} seconds): restore a snapshot instead")
        self._require_alone()
        self.rpc.once("evm_increaseTime", seconds)
        self.mine()

    def mine(self, blocks: int = 1) -> None:
        for _ in range(blocks):
            self.rpc.once("evm_mine")

    def forget_logs(self) -> None:
        """Does nothing, since the logs are the node's."""
        return

    def snapshot(self) -> int:
        """Takes a snapshot.

        From the first one on, the clock is moved and the node is restored only while nobody else sends.
        """
        self._ours_to = self.height() if self._ours_to is None else self._ours_to
        self._snapshots.append((self.rpc.once("evm_snapshot"), self._accounts_used))
        return len(self._snapshots) - 1

    def restore(self, snapshot: int) -> None:
        if not 0 <= snapshot < len(self._snapshots):
            raise TrustLayerError(f"there is no snapshot {snapshot}: restoring an earlier one drops the later ones")
        self._require_alone()
        if not self.rpc.once("evm_revert", self._snapshots[snapshot][0]):
            raise NodeError(f"{self.rpc.name} has lost its snapshot: it was restarted, or somebody else reverted it")
        self._head.forget()
        self._ours_to = None
        self._accounts_used = self._snapshots[snapshot][1]
        del self._snapshots[snapshot:]
        self.snapshot()  # the node's own is spent

    def _transact(self, sender: Address, to: Address | None, payload: bytes, value: int) -> Receipt:
        self._sending = sender  # it stays if the wait breaks off, when the hash is not known
        receipt = super()._transact(sender, to, payload, value)
        self._sent.add(receipt.transaction)
        self._sending = None
        return receipt

    def _require_alone(self) -> None:
        while self._ours_to is not None and self._ours_to < (height := self.height()):
            numbers = range(self._ours_to + 1, height + 1)
            for block in self.rpc.read_each("eth_getBlockByNumber", [(hex(number), True) for number in numbers]):
                if isinstance(block, RpcError):
                    raise block
                for sent in block["transactions"]:
                    if data(sent["hash"]) not in self._sent and sent["from"] != self._sending:
                        raise Shared(f"another program has sent a transaction to {self.rpc.name}, from {sent['from']}")
            self._ours_to = height

    def _tip(self, base_fee: int) -> int:
        """Returns the tip to offer. Nobody competes for these blocks, and a simulation's smallest wallets must last."""
        return 0

    def _present(self) -> str:
        """Returns the tag of the latest block. A development node has no replicas to lag."""
        return "latest"

    def _is_idle(self, quote: Quote) -> bool:
        return True
