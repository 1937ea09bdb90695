"""Finds which hardfork a node follows, by having it run a few instructions. No standard method tells."""

from collections.abc import Mapping

from trustlayer.chain.interface import Hardfork
from trustlayer.chain.remote.rpc import Rpc, data

# Each is creation code that returns a word, which is not zero under that hardfork or a later one. They call a
# precompile that it added, since nodes word the error for an unknown instruction in many ways.
_RETURN_TOP = "60005260206000f3"
_PROBES: dict[Hardfork, str] = {
    # P256VERIFY (EIP-7951) is older on rollups, so this asks for MODEXP's least cost: 500 gas, from 200 (EIP-7883).
    "osaka": "6000808080600561012cfa15" + _RETURN_TOP,
    # BLS12_G1ADD (EIP-2537) adds two points at infinity, and returns one.
    "prague": "6000806101006000600b5afa503d" + _RETURN_TOP,
}


def find_hardfork(rpc: Rpc, block: str | Mapping[str, str] = "latest") -> Hardfork:
    """Returns the newest of our hardforks whose rules hold at that block. An older one counts as Cancun."""
    for hardfork, code in _PROBES.items():
        if any(data(rpc.read("eth_call", {"data": f"0x{code}"}, block))):
            return hardfork
    return "cancun"
