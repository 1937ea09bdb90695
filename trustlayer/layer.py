"""The SDK's front door: the registries and the warrant market on one chain."""

import logging
from collections.abc import Sequence
from dataclasses import astuple
from typing import Generic, TypeVar

from trustlayer.amounts import to_units
from trustlayer.chain import Address, Chain, TestChain, choose_engine, local_chain
from trustlayer.chain.abi import Event
from trustlayer.dollar import TEST_DOLLAR_DECIMALS, Dollar
from trustlayer.identity import IdentityRegistry
from trustlayer.ratings import RatingReader
from trustlayer.reputation import STARRED, ReputationRegistry
from trustlayer.rules import make_rule
from trustlayer.validation import ValidationRegistry
from trustlayer.warrants import Terms, WarrantMarket

AnyChain = TypeVar("AnyChain", bound=Chain, covariant=True)
SomeChain = TypeVar("SomeChain", bound=Chain)

_STARTING_DOLLARS = 1_000_000


class TrustLayer(Generic[AnyChain]):
    """Typed clients for contracts that are already deployed. `accounts` are those ready to send from."""

    def __init__(
        self,
        chain: AnyChain,
        *,
        identity: Address,
        reputation: Address,
        validation: Address,
        warrants: Address,
        accounts: Sequence[Address] = (),
    ) -> None:
        self.chain = chain
        self.accounts = accounts
        self.identity = IdentityRegistry(chain, identity)
        self.reputation = ReputationRegistry(chain, reputation)
        self.validation = ValidationRegistry(chain, validation)
        self.warrants = WarrantMarket(chain, warrants)

    @staticmethod
    def deploy(chain: SomeChain, *, terms: Terms | None = None, sender: Address) -> "TrustLayer[SomeChain]":
        """Deploys the three registries, `TestDollar` and a warrant market."""
        fee, *other_terms = astuple(terms or Terms())
        encoded_terms = (to_units(fee, TEST_DOLLAR_DECIMALS), *other_terms)
        identity = IdentityRegistry.deploy(chain, sender=sender).address
        reputation = ReputationRegistry.deploy(chain, identity, sender=sender).address
        validation = ValidationRegistry.deploy(chain, identity, sender=sender).address
        dollar = Dollar.deploy(chain, sender=sender).address
        warrants = WarrantMarket.deploy(chain, dollar, identity, validation, encoded_terms, sender=sender).address
        return TrustLayer(chain, identity=identity, reputation=reputation, validation=validation, warrants=warrants)

    @staticmethod
    def local(engine: str | None = None, *, terms: Terms | None = None) -> "TrustLayer[TestChain]":
        """A new chain in this process. Each of its ten accounts has a million test dollars, approved for the market."""
        if engine is None and choose_engine() == "py-evm":
            logging.getLogger("trustlayer").warning("pyrevm is not installed: using the slower py-evm engine")
        chain = local_chain(engine)
        layer = TrustLayer.deploy(chain, terms=terms, sender=chain.accounts[0])
        layer.accounts = chain.accounts
        for account in layer.accounts:
            layer.dollar.mint(account, _STARTING_DOLLARS, sender=account)
            layer.dollar.approve(layer.warrants.address, sender=account)
        return layer

    @property
    def dollar(self) -> Dollar:
        return self.warrants.dollar

    def events(self, from_block: int = 0) -> list[Event]:
        """The events of the registries and the market, in the order they happened."""
        contracts = (self.identity, self.reputation, self.validation, self.warrants)
        artifacts = {contract.address: contract.artifact for contract in contracts}
        logs = self.chain.logs(artifacts, from_block=from_block)
        return [event for log in logs if (event := artifacts[log.address].decode_log(log))]

    def score(
        self,
        agent: int,
        rule: str = "beta",
        *,
        tag: str = STARRED,
        viewer: Address | None = None,
        half_life: float | None = None,
    ) -> float | None:
        """The agent's score under a trust rule, where 1 stands for ratings of 100; None if the rule gives it none.

        `half_life` is in days. Revoked feedback does not count.
        """
        self.identity.owner(agent)  # so that an unknown agent is an error, not a newcomer
        scorer = make_rule(rule, RatingReader.evidence, half_life=half_life)
        for rating in RatingReader(self.warrants, tag).read(self.events()):
            scorer.observe(rating)
        return scorer.score(agent, self.chain.now(), viewer)
