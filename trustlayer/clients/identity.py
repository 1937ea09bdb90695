"""The Identity Registry: agents, who controls them and where they are paid."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from eth_hash.auto import keccak

from trustlayer.chain import ZERO_ADDRESS, Address, Receipt
from trustlayer.chain.accounts import AddressLike, checksummed, to_bytes
from trustlayer.chain.failures import Pruned
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.base import AgentContract, count_ids
from trustlayer.errors import Overtaken, Reverted, TrustLayerError
from trustlayer.offchain import domains
from trustlayer.offchain.documents import is_uri
from trustlayer.offchain.fetch import Fetcher
from trustlayer.offchain.registration import Registration

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

_log = logging.getLogger("trustlayer")
_CONSENT_SECONDS = 240  # the registry allows 300; the rest is room for a node whose clock is behind
_CONSENT_FIELDS = {"agentId": "uint256", "newWallet": "address", "owner": "address", "deadline": "uint256"}
_DOMAIN_FIELDS = {"name": "string", "version": "string", "chainId": "uint256", "verifyingContract": "address"}
_ATTEMPTS = 5
_OWNERS_A_READ = 500
_RECENT_BLOCKS = 100_000
_BLOCKS_A_CALL = 2_000  # whose logs cost about as much as one call, where a query is capped at 10,000


class Consent(NamedTuple):
    """What a wallet signs to become an agent's. It lapses within five minutes, by the chain's clock."""

    wallet: Address
    deadline: int
    typed_data: dict[str, Any]

    @property
    def digest(self) -> bytes:
        """The EIP-712 hash, which is what an ERC-1271 wallet is asked about."""
        from eth_account.messages import encode_typed_data

        message = encode_typed_data(full_message=self.typed_data)
        return keccak(b"\x19" + message.version + message.header + message.body)


class IdentityRegistry(AgentContract):
    """Changes to an agent need its controller: the owner, the address approved for it, or the owner's operator.

    A `Registration` is stored strictly to the standard, and names its own id. It goes inline unless it came from
    `published_with`. A URI is stored as it is.
    """

    name = "IdentityRegistry"

    @cached_property
    def identity_address(self) -> Address:
        return self.address

    @property
    def registry_id(self) -> str:
        """How files name this registry."""
        return f"eip155:{self.chain.chain_id}:{self.address}"

    def register(
        self, registration: Registration | str = "", *, metadata: Mapping[str, bytes] | None = None, sender: Address
    ) -> int:
        """Returns the agent's id. The first id is 0."""
        # The file names the id that is next now, so one transaction does unless somebody else comes between.
        expected = self.read("register()", sender=sender) if isinstance(registration, Registration) else 0
        uri = self._uri(expected, registration)
        if metadata:
            receipt = self.send("register(string,(string,bytes)[])", uri, list(metadata.items()), sender=sender)
        else:
            receipt = self.send("register(string)", uri, sender=sender)
        agent = self._emitted(receipt, "Registered", "agentId")
        if isinstance(registration, Registration) and agent != expected:
            try:
                self.update(agent, registration, sender=sender)
            except TrustLayerError as error:
                error.hint = f"agent {agent} is registered, but its file names the id {expected} until it is updated"
                raise
        return agent

    def ensure_registered(
        self, registration: Registration | str, *, update: bool = True, fetcher: Fetcher | None = None, sender: Address
    ) -> int:
        """Returns the sender's agent that has this URI, or a file of this name inline or on IPFS, brought up to date.

        Registers one if there is none, so a start-up script can call it every time, even twice at once.
        """
        for _ in range(_ATTEMPTS):
            with suppress(Overtaken), self.chain.exclusive(sender, pinned=True):
                agent = self.find_owned(sender, registration, fetcher)
                if agent is None:
                    return self.register(registration, sender=sender)
                if update and self.uri(agent) != self._uri(agent, registration):
                    self.update(agent, registration, sender=sender)
                return agent
        raise Overtaken(f"another program keeps sending from {sender}, so its agents cannot be counted on. Try again.")

    def find_owned(
        self, owner: AddressLike, registration: Registration | str, fetcher: Fetcher | None = None
    ) -> int | None:
        """Returns an owner's agent with this URI or this file's name. Files on IPFS are fetched if no other matches."""
        on_ipfs = {}
        for agent in self.owned_by(owner):
            uri = self.uri(agent)
            if not isinstance(registration, Registration):
                if uri == registration:
                    return agent
            elif uri.startswith("ipfs://"):
                on_ipfs[agent] = partial(registration.is_named_at, uri, fetcher)
            elif registration.is_named_at(uri):
                return agent
        return next((agent for agent, is_named in on_ipfs.items() if is_named()), None)

    def update(self, agent: AgentLike, registration: Registration | str, *, sender: Address) -> Receipt:
        agent = self.agent_id(agent)
        return self.send("setAgentURI", agent, self._uri(agent, registration), sender=sender)

    def uri(self, agent: AgentLike) -> str:
        return str(self.read("tokenURI", self.agent_id(agent)))

    def registration(self, agent: AgentLike, fetcher: Fetcher | None = None) -> Registration:
        """Returns an agent's registration file. See its `problems` for what was amiss with it, or with fetching it."""
        return Registration.load(self.uri(agent), fetcher)

    def owner(self, agent: AgentLike) -> Address:
        return Address(self.read("ownerOf", self.agent_id(agent)))

    def is_controller(self, agent: AgentLike, account: AddressLike) -> bool:
        return bool(self.read("isAuthorizedOrOwner", checksummed(account, self.chain.chain_id), self.agent_id(agent)))

    def agents(self) -> list[int]:
        """Ids have no gaps, so a few calls find the last one, with no logs. `TrustLayer.index` can search them."""
        return list(range(count_ids(lambda count: self._exists(count - 1))))

    def owned_by(self, owner: AddressLike) -> Iterator[int]:
        """Yields an owner's agents in the order in which it got them. Those found without logs come first, by id."""
        owner, found = checksummed(owner, self.chain.chain_id), list[int]()
        if not (held := self.read("balanceOf", owner)):
            return
        with suppress(Pruned):
            for event in self.find_back("Transfer", self._search_start(), to=owner):
                if (agent := event.args["tokenId"]) not in found and self.owner(agent) == owner:
                    found.append(agent)
                    if len(found) == held:
                        break
        unlogged = (agent for agent in self._ask_each_owner(owner) if agent not in found)
        yield from [*islice(unlogged, held - len(found)), *reversed(found)]

    def metadata(self, agent: AgentLike, key: str) -> bytes:
        return bytes(self.read("getMetadata", self.agent_id(agent), key))

    def set_metadata(self, agent: AgentLike, key: str, value: bytes, *, sender: Address) -> Receipt:
        return self.send("setMetadata", self.agent_id(agent), key, value, sender=sender)

    def wallet(self, agent: AgentLike) -> Address | None:
        """Returns the agent's wallet, or None once that is cleared, as it is by every transfer."""
        wallet: Address = self.read("getAgentWallet", self.agent_id(agent))
        return None if wallet == ZERO_ADDRESS else wallet

    def consent(self, agent: AgentLike, wallet: AddressLike, deadline: int | None = None) -> Consent:
        """Returns what a wallet must sign to become the agent's. Use it if the key is elsewhere, or for a contract."""
        agent = self.agent_id(agent)
        wallet = checksummed(wallet, self.chain.chain_id)
        deadline = self.chain.now() + _CONSENT_SECONDS if deadline is None else deadline
        kinds = {"EIP712Domain": _DOMAIN_FIELDS, "AgentWalletSet": _CONSENT_FIELDS}
        domain = ("ERC8004IdentityRegistry", "1", self.chain.chain_id, self.address)
        typed_data = {
            "types": {key: [{"name": name, "type": kind} for name, kind in kinds[key].items()] for key in kinds},
            "primaryType": "AgentWalletSet",
            "domain": dict(zip(_DOMAIN_FIELDS, domain, strict=True)),
            "message": dict(zip(_CONSENT_FIELDS, (agent, wallet, self.owner(agent), deadline), strict=True)),
        }
        return Consent(wallet, deadline, typed_data)

    def set_wallet(
        self, agent: AgentLike, wallet: "LocalAccount | Consent", signature: bytes | str = b"", *, sender: Address
    ) -> Receipt:
        """Takes an account, which signs here, or a `consent` with the wallet's signature of it."""
        agent = self.agent_id(agent)
        if isinstance(wallet, str):
            raise TrustLayerError("a wallet must consent: pass its account, or `consent(...)` and its signature")
        if not isinstance(wallet, Consent):
            signer, wallet = wallet, self.consent(agent, wallet.address)
            signature = bytes(signer.sign_typed_data(full_message=wallet.typed_data).signature)
        signature = to_bytes(signature, "the signature")
        return self.send("setAgentWallet", agent, wallet.wallet, wallet.deadline, signature, sender=sender)

    def unset_wallet(self, agent: AgentLike, *, sender: Address) -> Receipt:
        return self.send("unsetAgentWallet", self.agent_id(agent), sender=sender)

    def approve(self, agent: AgentLike, account: AddressLike | None, *, sender: Address) -> Receipt:
        """Makes one more address a controller of this agent. None takes that back."""
        agent = self.agent_id(agent)
        return self.send("approve", checksummed(account or ZERO_ADDRESS, self.chain.chain_id), agent, sender=sender)

    def set_operator(self, operator: AddressLike, approved: bool = True, *, sender: Address) -> Receipt:
        """Lets an operator control all of the sender's agents, or stops that."""
        return self.send("setApprovalForAll", checksummed(operator, self.chain.chain_id), approved, sender=sender)

    def transfer(self, agent: AgentLike, to: AddressLike, *, sender: Address) -> Receipt:
        agent = self.agent_id(agent)
        to = checksummed(to, self.chain.chain_id)
        return self.send("safeTransferFrom(address,address,uint256)", self.owner(agent), to, agent, sender=sender)

    def domain_proof(self, agent: AgentLike) -> bytes:
        """Returns the file for each of the agent's domains to serve at `domains.WELL_KNOWN`."""
        agent = self.agent_id(agent)
        self.owner(agent)  # so that an unknown agent is an error
        return domains.proof(agent, self.registry_id)

    def check_domains(self, agent: AgentLike, fetcher: Fetcher | None = None) -> list[domains.Domain]:
        """Returns which of the domains in the agent's services vouch for it."""
        agent = self.agent_id(agent)
        return domains.check(agent, self.registry_id, self.uri(agent), fetcher or Fetcher())

    def _uri(self, agent: int, registration: Registration | str) -> str:
        if isinstance(registration, str):
            if registration and not is_uri(registration):
                _log.warning(
                    "%.40r is stored as the agent's URI. For a name, pass Registration(name=...).", registration
                )
            return registration
        if not isinstance(registration, Registration):
            raise TrustLayerError("an agent is described by a URI, or by a Registration such as Registration(name=...)")
        registration.require_standard(self.chain.chain_id)
        return registration.naming(agent, self.registry_id).to_uri()

    def _search_start(self) -> int | None:
        """Returns where a search for an owner's agents leaves the logs, if asking for each owner is then cheaper."""
        start = self.chain.height() - _RECENT_BLOCKS
        affordable = (start - self.first_block) // _BLOCKS_A_CALL
        return start if affordable > 0 and not self._exists(affordable) else None

    def _ask_each_owner(self, owner: Address) -> Iterator[int]:
        agents = self.agents()
        for start in range(0, len(agents), _OWNERS_A_READ):
            some = agents[start : start + _OWNERS_A_READ]
            owners = self.read_each("ownerOf", ([agent] for agent in some))
            yield from (agent for agent, holder in zip(some, owners, strict=True) if holder == owner)

    def _exists(self, agent: int) -> bool:
        try:
            return bool(self.owner(agent))
        except Reverted:
            return False
