"""Identities and reputation on the chain, for a market that has no use for warrants."""

import itertools
from collections.abc import Callable, Iterator, Set
from typing import NamedTuple

from marketplace.core.ledger import Ledger
from marketplace.core.market import SettingError
from marketplace.onchain.scores import Scores
from trustlayer import Deployment, Registration, TrustLayer, TrustLayerError
from trustlayer.chain import Address
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.reputation import ReputationRegistry
from trustlayer.clients.validation import ValidationRegistry
from trustlayer.evidence.funding import Funding
from trustlayer.rules import DAY, Rating, TrustRule, make_rule
from trustlayer.rules.faults import try_rule
from trustlayer.rules.tags import STARRED

EVIDENCE = frozenset({"funder"})
"""What a rule may ask of these ratings. No payment on the chain stands behind them."""

GAS_MONEY = 2 * 10**18  # wei; enough to go on funding wallets of one's own
PUPPET_GAS_MONEY = 5 * 10**16
_AGENT = Registration(name="Agent", supported_trust=["reputation"]).to_uri()  # a name would give a policy away


class Member(NamedTuple):
    wallet: Address
    agent: int


def check_rule(
    name: str, half_life: float | None = None, window: int | None = None, evidence: Set[str] = EVIDENCE
) -> None:
    """Raises `SettingError` if the setting `trust_rule` names no rule that works."""
    try:
        try_rule(make_rule(name, evidence, half_life=half_life, window=window), name)
    except TrustLayerError as error:
        raise SettingError("market.trust_rule", str(error)) from error


class _FeedbackReader:
    """Feeds a scoreboard from the Reputation Registry's logs alone, so that a replay gives the same scores.

    No log shows who gave a wallet its gas. So each rater is its own funder, unless `gas_funders` tells the rule more
    than a live caller knows.
    """

    def __init__(self, layer: TrustLayer[Ledger], new_rule: Callable[[], TrustRule], gas_funders: bool) -> None:
        self.scores = Scores(new_rule, by_topic=True)
        self._layer, self._gas_funders = layer, gas_funders
        self._funding = Funding({layer.chain.entries[0].sender})
        self._read_to = 0

    def close_round(self) -> None:
        """Takes in the round's ratings. The ledger then forgets its logs, so read any others first."""
        chain, ratings = self._layer.chain, {}
        for entry in chain.entries:
            if entry.call == "fund" and self._gas_funders:
                self._funding.note(entry.sender, entry.to)
        for name, args, *_ in self._layer.reputation.events(self._read_to + 1):
            if name == "NewFeedback":
                rater, agent = args["clientAddress"], args["agentId"]
                value, funder = args["value"] / 10 ** (args["valueDecimals"] + 2), self._funding.root(rater)
                rating = Rating(rater, agent, value, 0, funder=funder, tag=STARRED, tag2=args["tag2"])
                ratings[agent, rater, args["feedbackIndex"]] = rating
        self.scores.close_round(ratings)
        self._read_to = chain.height()
        chain.tidy()


class Registries:
    """The three registries, with what a market does on them. Call `close_round` after the set-up and each round."""

    def __init__(self, chain: Ledger, new_rule: Callable[[], TrustRule], gas_funders: bool = False) -> None:
        self._operator = chain.accounts[0]
        identity = IdentityRegistry.deploy(chain, sender=self._operator).address
        for kind in (ReputationRegistry, ValidationRegistry):
            kind.deploy(chain, identity, sender=self._operator)
        self.layer = deployed(chain)
        self._reader = _FeedbackReader(self.layer, new_rule, gas_funders)
        self.scores = self._reader.scores

    def wallet(self, funder: Address | None = None) -> Address:
        """Returns a new wallet with gas.

        One that an agent funds leaves a trail, which a rule sees only with `gas_funders`.
        """
        wallet = self.layer.chain.new_account()
        self.layer.chain.send(funder or self._operator, wallet, value=PUPPET_GAS_MONEY if funder else GAS_MONEY)
        return wallet

    def register(self, wallet: Address | None = None) -> Member:
        """Registers a new identity, by default with a new wallet."""
        wallet = wallet or self.wallet()
        return Member(wallet, self.layer.identity.register(_AGENT, sender=wallet))

    def rate(self, rater: Address, agent: int, value: float, topic: str = "") -> None:
        """Posts a rating. `value` is from 0 to 1, and is posted as a whole number of hundredths."""
        self.layer.reputation.give(agent, round(100 * value), tag=STARRED, tag2=topic, sender=rater)

    def close_round(self) -> None:
        self._reader.close_round()
        self.layer.chain.advance(DAY)


def replayed(
    ledger: Ledger, rounds: Iterator[int], new_rule: Callable[[], TrustRule], gas_funders: bool = False
) -> Iterator[tuple[int, TrustLayer[Ledger], Scores]]:
    """Replays a ledger for `Market.retrace`. Yields each round from 0, with the scores that its seats saw.

    `Scores` is one object throughout, which holds the last round's ratings too once this is exhausted.
    """
    first = next(rounds)
    reader = _FeedbackReader(layer := deployed(ledger), new_rule, gas_funders)
    for number in itertools.chain([first], rounds):
        yield number, layer, reader.scores
        reader.close_round()


def deployed(chain: Ledger) -> TrustLayer[Ledger]:
    """Returns what the set-up deployed: the three registries, and perhaps a token and its warrant market."""
    identity, reputation, validation, *more = (entry.created for entry in chain.entries if entry.created)
    return TrustLayer(chain, Deployment(identity, reputation, validation, more[1] if more else None))
