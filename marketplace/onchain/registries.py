"""Identities and reputation on the chain, for a market that has no use for warrants."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator, Set
from operator import attrgetter
from typing import NamedTuple

import polars as pl

from marketplace.core.ledger import Ledger
from marketplace.core.market import SettingError
from marketplace.core.tables import table
from trustlayer import Deployment, Registration, TrustLayer, TrustLayerError
from trustlayer.chain import Address
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.reputation import ReputationRegistry
from trustlayer.clients.validation import ValidationRegistry
from trustlayer.evidence.funding import Funding
from trustlayer.rules import DAY, Rating, TrustRule, make_rule
from trustlayer.rules.faults import checked_score, try_rule
from trustlayer.rules.tags import STARRED

EVIDENCE = frozenset({"funder"})
"""What a rule may ask of these ratings. No payment on the chain stands behind them."""

GAS_MONEY = 2 * 10**18  # wei; enough to go on funding wallets of one's own
PUPPET_GAS_MONEY = 5 * 10**16
_AGENT = Registration(name="Agent", supported_trust=["reputation"]).to_uri()  # a name would give a policy away


class Member(NamedTuple):
    wallet: Address
    agent: int


class Posted(NamedTuple):
    """A row of the table `ratings`. `value` is from 0 to 1."""

    round: int
    rater: Address
    agent: int
    topic: str
    value: float


def check_rule(
    name: str, half_life: float | None = None, window: int | None = None, evidence: Set[str] = EVIDENCE
) -> None:
    """For `Market.check`, of the setting `trust_rule`."""
    try:
        try_rule(make_rule(name, evidence, half_life=half_life, window=window), name)
    except TrustLayerError as error:
        raise SettingError("market.trust_rule", str(error)) from error


class Scores:
    """What anyone can work out from the Reputation Registry's logs, under one rule for each topic.

    It learns only from the chain, so a replay gives the same. To a rule a round is a day. No log shows who gave a
    wallet its gas, so each rater is its own funder, unless `gas_funders` tells the rule more than a live caller knows.
    """

    def __init__(self, layer: TrustLayer[Ledger], new_rule: Callable[[], TrustRule], gas_funders: bool = False) -> None:
        self._gas_funders = gas_funders
        self._layer = layer
        self._new_rule = new_rule
        self._rules: dict[str, TrustRule] = {}
        self._funding = Funding({layer.chain.entries[0].sender})
        self._known: dict[tuple[int, str, Address | None], float | None] = {}
        self._counts: Counter[tuple[int, str]] = Counter()
        self._observed: list[tuple[Posted, Rating]] = []
        self._read_to = self._now = 0

    def __getstate__(self) -> dict[str, object]:
        """A user's rule may not bear copying, so a copy makes its own."""
        return vars(self) | {"_rules": {}}

    def of(self, agent: int, topic: str = "", viewer: Address | None = None) -> float | None:
        """As at the last `read`. None if the rule has no opinion."""
        rule = self._rule(topic)
        if (key := (agent, topic, viewer if rule.personal else None)) not in self._known:
            self._known[key] = checked_score(rule, agent, self._now, key[2])
        return self._known[key]

    def count(self, agent: int, topic: str = "") -> int:
        return self._counts[agent, topic]

    def read(self) -> None:
        """Takes in the round's ratings, and turns the day. The ledger then forgets its logs: read others first."""
        chain = self._layer.chain
        for entry in chain.entries[bisect(chain.entries, self._read_to, key=attrgetter("block")) :]:
            if entry.call == "fund" and self._gas_funders:
                self._funding.note(entry.sender, entry.to)
        for event in self._layer.reputation.events(self._read_to + 1):
            if event.name == "NewFeedback":
                rater, agent, topic = (event.args[key] for key in ("clientAddress", "agentId", "tag2"))
                value = event.args["value"] / 10 ** (event.args["valueDecimals"] + 2)
                rating = Rating(
                    rater, agent, value, self._now, funder=self._funding.root(rater), tag=STARRED, tag2=topic
                )
                self._rule(topic).observe(rating)
                self._observed.append((Posted(chain.round, rater, agent, topic, value), rating))
                self._counts[agent, topic] += 1
        self._read_to, self._now = chain.height(), self._now + DAY
        self._known.clear()
        chain.tidy()

    def table(self) -> pl.DataFrame:
        return table(Posted, [posted for posted, _ in self._observed])

    def _rule(self, topic: str) -> TrustRule:
        if topic not in self._rules:
            rule = self._rules[topic] = self._new_rule()
            for rating in (rating for posted, rating in self._observed if posted.topic == topic):
                rule.observe(rating)
        return self._rules[topic]


class Registries:
    """The three registries, with what a market does on them. Call `close_round` after the set-up and each round."""

    def __init__(self, chain: Ledger, new_rule: Callable[[], TrustRule], gas_funders: bool = False) -> None:
        self._operator = chain.accounts[0]
        identity = IdentityRegistry.deploy(chain, sender=self._operator).address
        for kind in (ReputationRegistry, ValidationRegistry):
            kind.deploy(chain, identity, sender=self._operator)
        self.layer = deployed(chain)
        self.scores = Scores(self.layer, new_rule, gas_funders)

    def wallet(self, funder: Address | None = None) -> Address:
        """One that an agent funds itself leaves a trail, which a rule sees only with `gas_funders`."""
        wallet = self.layer.chain.new_account()
        self.layer.chain.send(funder or self._operator, wallet, value=PUPPET_GAS_MONEY if funder else GAS_MONEY)
        return wallet

    def register(self, wallet: Address | None = None) -> Member:
        """A new identity, by default with a new wallet."""
        wallet = wallet or self.wallet()
        return Member(wallet, self.layer.identity.register(_AGENT, sender=wallet))

    def rate(self, rater: Address, agent: int, value: float, topic: str = "") -> None:
        """`value` is from 0 to 1, and is posted as a whole number of hundredths."""
        self.layer.reputation.give(agent, round(100 * value), tag=STARRED, tag2=topic, sender=rater)

    def close_round(self) -> None:
        self.scores.read()
        self.layer.chain.advance(DAY)


def replayed(
    ledger: Ledger, rounds: Iterator[int], new_rule: Callable[[], TrustRule], gas_funders: bool = False
) -> Iterator[tuple[int, TrustLayer[Ledger], Scores]]:
    """For `Market.retrace`: each round from 0, once on the chain, with the scores that its seats saw.

    `Scores` is one object throughout, which holds the last round's ratings too once this is exhausted.
    """
    first = next(rounds)
    scores = Scores(layer := deployed(ledger), new_rule, gas_funders)
    yield first, layer, scores
    scores.read()
    for number in rounds:
        yield number, layer, scores
        scores.read()


def deployed(chain: Ledger) -> TrustLayer[Ledger]:
    """What the ledger's set-up deployed: the three registries, and perhaps then a token and its warrant market."""
    identity, reputation, validation, *more = (entry.created for entry in chain.entries if entry.created)
    return TrustLayer(chain, Deployment(identity, reputation, validation, more[1] if more else None))
