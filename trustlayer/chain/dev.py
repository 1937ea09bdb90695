"""A development node, such as anvil or `trustlayer node`, as a chain of one's own."""

from collections.abc import Sequence
from itertools import count

from trustlayer.chain.accounts import FUNDED_ACCOUNTS, mnemonic_account
from trustlayer.chain.failures import Refusal
from trustlayer.chain.fees import Quote
from trustlayer.chain.interface import Address
from trustlayer.chain.remote import Web3Chain
from trustlayer.chain.rpc import Endpoint
from trustlayer.errors import NodeError, TrustLayerError


class DevChain(Web3Chain):
    """Sends from the test mnemonic's accounts. The node's clock also runs by itself, and `advance` mines a block."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.accounts: Sequence[Address] = [self.add_signer(mnemonic_account(i)) for i in range(FUNDED_ACCOUNTS)]
        self._accounts_used = FUNDED_ACCOUNTS
        self._snapshots: list[tuple[object, int]] = []
        try:
            self.rpc.once("evm_snapshot")
        except Refusal as refusal:
            raise TrustLayerError(
                f"{self.rpc.name} is no development node: it has no evm_snapshot. Use anvil or `trustlayer node`."
            ) from refusal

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
        self.rpc.once("evm_increaseTime", seconds)
        self.mine()

    def mine(self, blocks: int = 1) -> None:
        for _ in range(blocks):
            self.rpc.once("evm_mine")

    def forget_logs(self) -> None:
        """They are the node's."""
        return

    def snapshot(self) -> int:
        self._snapshots.append((self.rpc.once("evm_snapshot"), self._accounts_used))
        return len(self._snapshots) - 1

    def restore(self, snapshot: int) -> None:
        if not 0 <= snapshot < len(self._snapshots):
            raise TrustLayerError(f"there is no snapshot {snapshot}: restoring an earlier one drops the later ones")
        if not self.rpc.once("evm_revert", self._snapshots[snapshot][0]):
            raise NodeError(f"{self.rpc.name} has lost its snapshot: it was restarted, or somebody else reverted it")
        self._head.forget()
        self._accounts_used = self._snapshots[snapshot][1]
        del self._snapshots[snapshot:]
        self.snapshot()  # the node's own is spent

    def _tip(self, base_fee: int) -> int:
        """Nobody competes for these blocks, and a simulation's smallest wallets must last."""
        return 0

    def _present(self) -> str:
        """A development node has no replicas."""
        return "latest"

    def _is_idle(self, quote: Quote) -> bool:
        return True
