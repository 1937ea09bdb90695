"""Where the contracts are."""

from typing import NamedTuple

from trustlayer.chain import Address
from trustlayer.chain.abi.artifact import Artifact, artifact
from trustlayer.chain.accounts import CHAIN_ID, checksummed


class Deployment(NamedTuple):
    """No log of these contracts is older than `first_block`. `token` is what agents are paid in outside the market."""

    identity: Address
    reputation: Address | None = None
    validation: Address | None = None
    warrants: Address | None = None
    first_block: int = 0
    token: Address | None = None

    def on_chain(self, chain_id: int) -> "Deployment":
        """Returns it with each address checksummed. One that names another chain is refused."""
        others = (self.reputation, self.validation, self.warrants, self.token)
        reputation, validation, warrants, token = (None if at is None else checksummed(at, chain_id) for at in others)
        identity = checksummed(self.identity, chain_id)
        return Deployment(identity, reputation, validation, warrants, self.first_block, token)

    def artifacts(self) -> dict[Address, Artifact]:
        """Returns the artifact of each contract that is there, by address."""
        names = ("IdentityRegistry", "ReputationRegistry", "ValidationRegistry", "WarrantMarket")
        return {checksummed(at): artifact(name) for at, name in zip(self[:4], names, strict=True) if at}

    def describe(self, chain_id: int) -> str:
        return f"{', '.join(self.artifacts())} on chain {chain_id} from block {self.first_block}"


MAINNETS = Deployment(
    "0x8004A169FB4a3325136EB29fA0ceB6D2e539a432",
    "0x8004BAa17C55a88189AE136b182e5fdA19dE9b63",
    "0x8004Cc8439f36fd5F9F049D9fF86523Df6dAAB58",
)
TESTNETS = Deployment(
    "0x8004A818BFB912233c491871b3d84c89A494BD9e",
    "0x8004B663056A597Dffe9eCcC1965A193B7388713",
    "0x8004Cb1BF31DAf7788923b405b754f57acEB4272",
)
NODE = TESTNETS._replace(warrants="0x7e57000000000000000000000000000000000002")
NODE_DOLLAR: Address = "0x7e57000000000000000000000000000000000001"

_BY_CHAIN = {
    1: MAINNETS._replace(first_block=24_339_871),  # Ethereum
    8453: MAINNETS._replace(first_block=41_663_783),  # Base
    11_155_111: TESTNETS._replace(first_block=9_989_393),  # Sepolia
    84_532: TESTNETS._replace(first_block=36_304_165),  # Base Sepolia
}

USDC: dict[int, Address] = {
    1: "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48",  # Ethereum
    10: "0x0b2C639c533813f4Aa9D7837CAf62653d097Ff85",  # Optimism
    137: "0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359",  # Polygon
    8453: "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",  # Base
    42_161: "0xaf88d065e77c8cC2239327C5EDb3A432268e5831",  # Arbitrum
    43_114: "0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E",  # Avalanche
    84_532: "0x036CbD53842c5426634e7929541eC2318f3dCF7e",  # Base Sepolia
    11_155_111: "0x1c7D4B196Cb0C7B01d743Fbc6116a902379C7238",  # Sepolia
}
"""Circle's own, by chain id."""


def candidates(chain_id: int) -> list[Deployment]:
    """Returns the known deployments that a chain may have.

    The standard has one set of addresses for all mainnets and one for all testnets, so any chain may have either.
    """
    if chain_id in _BY_CHAIN:
        return [_BY_CHAIN[chain_id]]
    return [NODE, MAINNETS] if chain_id == CHAIN_ID else [MAINNETS, TESTNETS]
