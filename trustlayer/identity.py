"""The Identity Registry: agents, who controls them and where they are paid."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from trustlayer.chain import ZERO_ADDRESS, Address, Receipt
from trustlayer.contract import Contract
from trustlayer.registration import Registration

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

_CONSENT_SECONDS = 240  # the registry allows 300; the rest is room for a node whose clock is behind
_CONSENT_FIELDS = {"agentId": "uint256", "newWallet": "address", "owner": "address", "deadline": "uint256"}


class IdentityRegistry(Contract):
    """Changes to an agent need its controller: the owner, the address approved for it, or the owner's operator."""

    name = "IdentityRegistry"

    def register(
        self, registration: Registration | str = "", *, metadata: Mapping[str, bytes] | None = None, sender: Address
    ) -> int:
        """Registers a file, or the URI of one, and returns the agent's id. The first id is 0."""
        uri = _uri(registration)
        if metadata:
            receipt = self.send("register(string,(string,bytes)[])", uri, list(metadata.items()), sender=sender)
        else:
            receipt = self.send("register(string)", uri, sender=sender)
        return self._emitted(receipt, "Registered", "agentId")

    def update(self, agent: int, registration: Registration | str, *, sender: Address) -> Receipt:
        return self.send("setAgentURI", agent, _uri(registration), sender=sender)

    def uri(self, agent: int) -> str:
        return str(self.read("tokenURI", agent))

    def owner(self, agent: int) -> Address:
        return Address(self.read("ownerOf", agent))

    def is_controller(self, agent: int, account: Address) -> bool:
        return bool(self.read("isAuthorizedOrOwner", account, agent))

    def agents(self) -> list[int]:
        return [event.args["agentId"] for event in self.events() if event.name == "Registered"]

    def metadata(self, agent: int, key: str) -> bytes:
        return bytes(self.read("getMetadata", agent, key))

    def set_metadata(self, agent: int, key: str, value: bytes, *, sender: Address) -> Receipt:
        return self.send("setMetadata", agent, key, value, sender=sender)

    def wallet(self, agent: int) -> Address | None:
        """None once cleared, as it is by every transfer."""
        wallet: Address = self.read("getAgentWallet", agent)
        return None if wallet == ZERO_ADDRESS else wallet

    def set_wallet(self, agent: int, wallet: "LocalAccount", *, sender: Address) -> Receipt:
        """`wallet` signs its consent, against the chain's clock."""
        deadline = self.chain.now() + _CONSENT_SECONDS
        domain = {
            "name": "ERC8004IdentityRegistry",
            "version": "1",
            "chainId": self.chain.chain_id,
            "verifyingContract": self.address,
        }
        types = {"AgentWalletSet": [{"name": name, "type": kind} for name, kind in _CONSENT_FIELDS.items()]}
        consent = dict(zip(_CONSENT_FIELDS, (agent, wallet.address, self.owner(agent), deadline), strict=True))
        signature = bytes(wallet.sign_typed_data(domain, types, consent).signature)
        return self.send("setAgentWallet", agent, wallet.address, deadline, signature, sender=sender)

    def unset_wallet(self, agent: int, *, sender: Address) -> Receipt:
        return self.send("unsetAgentWallet", agent, sender=sender)

    def approve(self, agent: int, account: Address, *, sender: Address) -> Receipt:
        return self.send("approve", account, agent, sender=sender)

    def set_operator(self, operator: Address, approved: bool = True, *, sender: Address) -> Receipt:
        """For all of the sender's agents."""
        return self.send("setApprovalForAll", operator, approved, sender=sender)

    def transfer(self, agent: int, to: Address, *, sender: Address) -> Receipt:
        return self.send("safeTransferFrom(address,address,uint256)", self.owner(agent), to, agent, sender=sender)


def _uri(registration: Registration | str) -> str:
    return registration.to_uri() if isinstance(registration, Registration) else registration
