"""The SDK's front door: the registries and the warrant market on one chain."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from typing_extensions import TypeVar

from trustlayer.chain import Address, Chain, choose_engine, local_chain
from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.accounts import CHAIN_ID, FUNDED_ACCOUNTS, checksummed, mnemonic_account
from trustlayer.chain.amounts import Amount
from trustlayer.chain.engines import BUILD_REVM, can_run
from trustlayer.chain.interface import DEFAULT_HARDFORK, Hardfork
from trustlayer.chain.local.base import LocalChain
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.base import Contract
from trustlayer.clients.certificates import Certificates
from trustlayer.clients.deployments import Deployment
from trustlayer.clients.discovery import deploy, discover
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.keys import signer_from_environment
from trustlayer.clients.orders import Terms
from trustlayer.clients.reputation import ReputationRegistry
from trustlayer.clients.token import STARTING_DOLLARS, Dollar
from trustlayer.clients.validation import ValidationRegistry
from trustlayer.clients.warrants import WarrantMarket
from trustlayer.errors import TrustLayerError
from trustlayer.index import Index
from trustlayer.offchain.fetch import Fetcher
from trustlayer.rules.catalogue import RuleChoice
from trustlayer.rules.tags import STARRED

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

    from trustlayer.chain.fork import ForkedChain
    from trustlayer.chain.remote.chain import Web3Chain
    from trustlayer.chain.remote.rpc import Endpoint

AnyChain = TypeVar("AnyChain", bound=Chain, covariant=True, default=Chain)
SomeChain = TypeVar("SomeChain", bound=Chain)
SomeContract = TypeVar("SomeContract", bound=Contract)


class TrustLayer(Generic[AnyChain]):
    """Typed clients for contracts that are already deployed. `accounts` are those ready to send from.

    `viewer` is whose scores it gives unless asked for another's, and `fetcher` gets the files that hold proofs of
    payment. Only the Identity Registry must be there. Using another that is not raises an error that says so.
    """

    def __init__(
        self,
        chain: AnyChain,
        deployment: Deployment,
        *,
        accounts: Sequence[Address] = (),
        index: str | Path | None = None,
        viewer: Address | None = None,
        fetcher: Fetcher | None = None,
    ) -> None:
        self.chain = chain
        self.deployment = deployment.on_chain(chain.chain_id)
        self.accounts: Sequence[Address] = [checksummed(account, chain.chain_id) for account in accounts]
        self.identity = self._client(IdentityRegistry, "identity")
        self._index_file, self._viewer, self._fetcher = index, viewer, fetcher

    def __repr__(self) -> str:
        return f"<TrustLayer on chain {self.chain.chain_id}, with the Identity Registry {self.identity.address}>"

    @staticmethod
    def local(
        engine: str | None = None, *, terms: Terms | None = None, hardfork: Hardfork = DEFAULT_HARDFORK
    ) -> "TrustLayer[LocalChain[Any]]":
        """Starts a new chain in this process, which follows the rules of `hardfork`.

        Each of its ten accounts has a million test dollars, approved for the market.
        """
        chain = local_chain(engine, hardfork=hardfork)
        if engine is None and chain.engine == "py-evm":
            logging.getLogger("trustlayer").warning("Using the slow py-evm engine. %s", BUILD_REVM)
        layer = TrustLayer.deploy(chain, terms=terms, sender=chain.accounts[0])
        layer.accounts = chain.accounts
        for account in layer.accounts:
            layer.dollar.mint(account, STARTING_DOLLARS, sender=account)
            layer.dollar.approve(layer.warrants.address, sender=account)
        return layer

    @staticmethod
    def connect(
        endpoint: "Endpoint",
        *,
        signers: Iterable["LocalAccount"] | None = None,
        chain_id: int | None = None,
        identity: Address | None = None,
        reputation: Address | None = None,
        validation: Address | None = None,
        warrants: Address | None = None,
        token: Address | None = None,
        first_block: int | None = None,
        index: str | Path | None = None,
        fetcher: Fetcher | None = None,
        timeout: float = 120,
        max_fee: Amount | None = None,
    ) -> "TrustLayer[Web3Chain]":
        """Connects through a node's URL or a web3 provider. Contracts that are not named are found by the chain's id.

        `signers` defaults to the key in `TRUSTLAYER_KEY`, and scores are as the first of them sees them. On chain 31337
        the ten test accounts follow them. A `chain_id` is checked. `token` is what agents are paid in outside the
        market, by default the chain's USDC. `index` is a file to keep the index in, `fetcher` gets feedback files, and
        `timeout` is the seconds that a send may wait. `max_fee` is the most that one transaction may cost, in ether.
        """
        from trustlayer.chain.remote.chain import Web3Chain

        chain = Web3Chain(endpoint, timeout=timeout, chain_id=chain_id, max_fee=max_fee)
        own = list(filter(None, [signer_from_environment()]) if signers is None else signers)
        test_accounts = map(mnemonic_account, range(FUNDED_ACCOUNTS if chain.chain_id == CHAIN_ID else 0))
        accounts = list(dict.fromkeys(map(chain.add_signer, [*own, *test_accounts])))
        deployment = discover(chain, identity, reputation, validation, warrants, first_block)._replace(token=token)
        viewer = accounts[0] if own else None
        return TrustLayer(chain, deployment, accounts=accounts, index=index, viewer=viewer, fetcher=fetcher)

    @staticmethod
    def deploy(
        chain: SomeChain,
        *,
        terms: Terms | None = None,
        token: Address | None = None,
        reuse: Deployment | None = None,
        market: bytes | None = None,
        sender: Address,
    ) -> "TrustLayer[SomeChain]":
        """Deploys whichever of the three registries and the market `reuse` lacks, and `TestDollar` if no `token`.

        `market` is the creation code of your own contract with `WarrantMarket`'s interface.
        """
        return TrustLayer(chain, deploy(chain, terms or Terms(), token, reuse, market, sender), accounts=[sender])

    def fork(
        self, block: int | None = None, *, hardfork: Hardfork | None = None, cache: str | Path | None = None
    ) -> "TrustLayer[ForkedChain]":
        """Returns the same contracts on a private fork of the connected chain. Nothing sent there reaches the node.

        It starts after `block`, by default the latest, and follows the node's own `hardfork` unless given another.
        What it reads is kept in the folder `cache`, by default the user's. Its index is its own, and in memory.

            trial = TrustLayer.connect(url).fork()
            agent = trial.identity.register(sender=trial.accounts[0])
        """
        from trustlayer.chain.remote.chain import Web3Chain

        if not isinstance(self.chain, Web3Chain):
            raise TrustLayerError("a fork starts from `TrustLayer.connect`. A chain in this process has `copy`.")
        if not can_run("revm"):
            raise TrustLayerError(f"a fork needs the revm engine, which was not built. {BUILD_REVM}")
        from trustlayer.chain.fork import ForkedChain

        if hardfork is not None:
            choose_engine("revm", hardfork)
        chain = ForkedChain(self.chain, block, hardfork, None if cache is None else Path(cache).expanduser())
        if not chain.code(self.identity.address):
            raise TrustLayerError(f"the Identity Registry was deployed after block {chain.block:,}. Fork a later one.")
        accounts = list(dict.fromkeys([*self.accounts, *chain.accounts]))
        return TrustLayer(chain, self.deployment, accounts=accounts, viewer=self._viewer, fetcher=self._fetcher)

    @cached_property
    def reputation(self) -> ReputationRegistry:
        registry = self._client(ReputationRegistry, "reputation")
        registry.market = self.warrants if self.deployment.warrants else None
        return registry

    @cached_property
    def validation(self) -> ValidationRegistry:
        return self._client(ValidationRegistry, "validation")

    @cached_property
    def certificates(self) -> Certificates:
        return Certificates(self.identity, self.validation)

    @cached_property
    def warrants(self) -> WarrantMarket:
        return self._client(WarrantMarket, "warrants")

    @property
    def dollar(self) -> Dollar:
        return self.warrants.dollar

    @cached_property
    def index(self) -> Index:
        """The index for listing, search and ranking. It is in memory unless the layer was given a file for it."""
        return Index(self.chain, self.deployment, self._index_file, viewer=self._viewer, fetcher=self._fetcher)

    def events(self, from_block: int = 0) -> list[Event]:
        """Returns the events of the registries and the market, in the order they happened."""
        artifacts = self.deployment.artifacts()
        logs = self.chain.logs(artifacts, from_block=max(from_block, self.deployment.first_block))
        if not from_block:
            self.identity.require_all_logs()
        return [event for log in logs if (event := artifacts[log.address].decode_log(log))]

    def score(
        self,
        agent: AgentLike,
        rule: RuleChoice = "robust",
        *,
        tag: str = STARRED,
        tag2: str | None = None,
        scale: tuple[float, float] | str | None = None,
        top: float | None = None,
        viewer: Address | None = None,
        half_life: float | None = None,
        window: float | None = None,
        funders: Mapping[Address, Address] | None = None,
    ) -> float | None:
        """Returns the agent's score under a trust rule, from 0 to 1, or None if the rule gives it none.

        By default only money moves it from 0.5 by more than 0.01: paid ratings, undelivered orders and lost disputes.
        `viewer` is who asks, by default your own key. `index.rank` takes the same arguments, and says what backs each
        score.
        """
        self.identity.owner(agent)  # so that an unknown agent is an error, not a newcomer
        ranking = self.index.rank(
            rule,
            agents=[agent],
            tag=tag,
            tag2=tag2,
            scale=scale,
            top=top,
            viewer=viewer,
            half_life=half_life,
            window=window,
            funders=funders,
        )
        return ranking[0].score

    def _client(self, kind: type[SomeContract], part: str) -> SomeContract:
        if (address := getattr(self.deployment, part)) is None:
            raise TrustLayerError(
                f"no {kind.name} is known on chain {self.chain.chain_id}. Give its address (--{part}), or deploy one."
            )
        return kind(self.chain, address, self.deployment.first_block)
