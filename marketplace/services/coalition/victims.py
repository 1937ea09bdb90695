"""How the rest of the market answers a coalition. These are assumptions, and docs/attacks.md lists them."""

from collections import Counter
from typing import NamedTuple

from marketplace import Episode, Ledger
from marketplace.services.coalition.books import CoalitionBooks
from marketplace.services.population import Population, SellerState
from marketplace.services.record import PublicRecord, as_chance
from marketplace.services.settings import ServiceSettings
from marketplace.services.views import ValidatorRecord
from trustlayer import TrustLayer
from trustlayer.chain import Address
from trustlayer.evidence.ratings import FeedbackKey

_NOBODY = 2**62  # an agent that no one has rated


class RansomDemand(NamedTuple):
    """A bad rating, and the price of revoking it."""

    feedback: FeedbackKey
    ransom: float
    victim: SellerState


class Victims:
    """`corrupt` validators take bribes. `wronged` counts rulings against honest work, by seller and validator."""

    def __init__(
        self,
        settings: ServiceSettings,
        episode: Episode,
        layer: TrustLayer[Ledger],
        books: CoalitionBooks,
        population: Population,
    ) -> None:
        self._settings = settings
        self._episode = episode
        self._layer = layer
        self._books = books
        self._vigilance = episode.random("vigilance")
        self.demands: list[RansomDemand] = []
        self.wronged: Counter[tuple[str, int]] = Counter()
        self.corrupt = tuple(
            agent
            for agent, validator in population.validators.items()
            if validator.owner is None
            and episode.random(books.wallets[validator.wallet].owner, "virtue").random() < settings.corrupt_share
        )

    def pay_ransoms(self) -> None:
        """Has each seller pay a ransom that it can spare, if the score that it would get back is worth more."""
        for (agent, rater, index), ransom, victim in self.demands:
            restored = self._score(agent, self._books.record.without((agent, rater, index)))
            if (
                victim.agent == agent
                and ransom <= self._worth(restored, self._score(agent))
                and self._raises(victim, ransom)
            ):
                self._layer.dollar.transfer(rater, ransom, sender=victim.wallet)
                self._layer.reputation.revoke(agent, index, sender=rater)
        self.demands.clear()

    def asking(self, agent: int) -> float:
        """Returns what a seller would take for its token: the price of starting again."""
        return round(self._worth(self._score(agent), self._score(_NOBODY)) + self._settings.identity_fee, 6)

    def seizes(self, buyer: Address, agent: int) -> bool:
        """Returns whether a gagged buyer takes the seller's token, which it can do as an operator."""
        if notices := self._vigilance.random() < self._settings.seize_rate:
            self._layer.identity.transfer(agent, buyer, sender=buyer)
        return notices

    def least_wrong(self, seller: SellerState, validators: list[ValidatorRecord]) -> list[ValidatorRecord]:
        fewest = min(self.wronged[seller.seat.name, one.id] for one in validators)
        return [one for one in validators if self.wronged[seller.seat.name, one.id] == fewest]

    def _raises(self, victim: SellerState, dollars: float) -> bool:
        """Returns whether a seller has the sum beside the warrants that it may yet need. It withdraws if it must."""
        settings, market, wallet = self._settings, self._layer.warrants, victim.wallet
        warrant = 0 if settings.warrants == "off" else max(settings.high.warrant, settings.low.warrant)
        needed = dollars + (settings.rounds - self._episode.round + 1) * settings.capacity * warrant
        if self._layer.dollar.balance(wallet) < needed and market.credit(wallet):
            market.withdraw(sender=wallet)
        return self._layer.dollar.balance(wallet) >= needed

    def _score(self, agent: int, record: PublicRecord | None = None) -> float:
        return as_chance(self._books.score(agent, record))

    def _worth(self, score: float, lower: float) -> float:
        return round(self._settings.reputation_price * max(score - lower, 0.0), 6)
