"""Buyers: one that believes what it is told, one that learns what to believe, and one that learns when to challenge."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from math import sqrt
from operator import mul
from typing import Literal

import numpy as np
from pydantic import Field

from marketplace import Action, Pass, Policy, Seat, Settings
from marketplace.core.policy import generator
from marketplace.learning.beliefs import DriftingLogit, logistic
from marketplace.services.record import as_chance
from marketplace.services.settings import Grade
from marketplace.services.views import BuyerView, Choice, Offer, Review, ReviewView, ValidatorRecord

_ROUNDS_PER_DRAW = 3


class Buyer(Policy):
    """Subclass it, and say what to buy and what to do about each unit."""

    role = "buyer"

    def act(self, view: BuyerView | ReviewView) -> Action:
        return self.choose(view) if isinstance(view, BuyerView) else self.review(view)

    @abstractmethod
    def choose(self, view: BuyerView) -> Choice | Pass: ...

    @abstractmethod
    def review(self, view: ReviewView) -> Review | Pass: ...


class NaiveSettings(Settings):
    challenge_rate: float = Field(1, ge=0, le=1)
    min_score: float | None = None


class Naive(Buyer):
    """Takes claims at face value, and lets score and then warrant break ties. It shuns a score below `min_score`."""

    settings: NaiveSettings

    def choose(self, view: BuyerView) -> Choice:
        offers = [offer for offer in self.considered(view.offers) if view.values[offer.claim] >= offer.price]
        offers.sort(
            key=lambda offer: (view.values[offer.claim] - offer.price, _score(offer), offer.warrant), reverse=True
        )
        return Choice(reason="I take claims at face value.", listings=[offer.listing for offer in offers])

    def considered(self, offers: Iterable[Offer]) -> list[Offer]:
        bar = self.settings.min_score
        return [offer for offer in offers if bar is None or offer.score is None or offer.score >= bar]

    def review(self, view: ReviewView) -> Review:
        bothers = self.seat.random.random() < self.settings.challenge_rate
        challenge = view.looks_counterfeit and view.offer.warrant > 0 and bothers
        return Review(reason=impression(view), rating=fair_rating(view), challenge=challenge)


class Litigious(Naive):
    """Buys as the naive buyer does, but challenges whatever it expects to profit by, be the unit good or bad.

    It learns its chance from its own verdicts, apart for units that look short of their claim and those that do not.
    """

    kind = "learner"

    def __init__(self, settings: NaiveSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._verdicts: Counter[tuple[Grade, Grade, bool]] = Counter()

    def choose(self, view: BuyerView) -> Choice:
        for purchase in view.history:
            if purchase.round == view.round - 1 and purchase.won is not None:
                self._verdicts[purchase.offer.claim, purchase.seen, purchase.won] += 1
        return super().choose(view)

    def review(self, view: ReviewView) -> Review:
        wins, losses = (self._verdicts[view.offer.claim, view.seen, won] + 1 for won in (True, False))
        chance = self.seat.random.betavariate(wins, losses)
        bothers = self.seat.random.random() < self.settings.challenge_rate
        challenge = bothers and chance * view.offer.warrant > view.challenge_fee
        reason = f"{impression(view)} I give a challenge {chance:.0%}."
        return Review(reason=reason, rating=fair_rating(view), challenge=challenge)


class BayesianSettings(Settings):
    drift: float = Field(0.005, ge=0, le=1)


class Bayesian(Buyer):
    """Learns how well score, warrant and validator predict that a high claim is true, and who upholds a challenge.

    It starts with no opinion even of their sign, and explores by acting on a draw from its beliefs: of the weights,
    and of each score, which is the less certain the fewer ratings stand behind it.
    It keeps no memory of single sellers: what it knows of one is on the chain.
    """

    kind = "learner"
    settings: BayesianSettings

    def __init__(self, settings: BayesianSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._random = generator(seat.random)
        self._honesty = DriftingLogit(features=5, prior_std=1.5, rate=1 - (1 - settings.drift) ** _ROUNDS_PER_DRAW)
        self._weights: list[float] = []
        self._verdicts: Counter[tuple[int, bool]] = Counter()
        self._learnt_until = 0

    def choose(self, view: BuyerView) -> Choice:
        self._learn_from_verdicts(view)
        if not self._weights or view.round % _ROUNDS_PER_DRAW == 0:
            self._honesty.drift()
            self._weights = self._honesty.draw(self._random).tolist()
        noise = self._random.standard_normal(len(view.offers)).tolist()
        worth = {offer.listing: self._worth(offer, view, draw) for offer, draw in zip(view.offers, noise, strict=True)}
        wanted = worth_buying(worth)
        best = max(worth.values())
        reason = f"{len(wanted)} of {len(worth)} offers seem worth their price; the best should gain me {best:.2f}."
        return Choice(reason=reason, listings=wanted)

    def review(self, view: ReviewView) -> Review:
        offer, reason, challenge = view.offer, impression(view), False
        if offer.claim == "high":
            self._honesty.observe(np.array(_signals(offer)), not view.looks_counterfeit)
        if view.looks_counterfeit and offer.validator is not None:
            chance = self._random.beta(*self._odds(offer.validator))
            challenge = chance * offer.warrant > view.challenge_fee
            reason += f" I give a challenge {chance:.0%}, to win {offer.warrant:g} for a fee of {view.challenge_fee:g}."
        return Review(reason=reason, rating=fair_rating(view), challenge=challenge)

    def _worth(self, offer: Offer, view: BuyerView, draw: float) -> float:
        value = view.values["low"]
        if offer.claim == "high":
            if offer.validator is not None:
                wins, losses = self._odds(offer.validator)
                value += max(0.0, wins / (wins + losses) * offer.warrant - view.challenge_fee)
            honest = logistic(sum(map(mul, _signals(offer, draw), self._weights)))
            value += honest * (view.values["high"] - value)
        return value - offer.price - view.gas_cost

    def _odds(self, validator: ValidatorRecord) -> tuple[float, float]:
        """Returns the odds of winning a challenge. The public record counts for two verdicts of one's own."""
        standing = validator.standing
        return self._verdicts[validator.id, True] + 2 * standing, self._verdicts[validator.id, False] + 2 - 2 * standing

    def _learn_from_verdicts(self, view: BuyerView) -> None:
        for purchase in view.history:
            if purchase.round > self._learnt_until and purchase.won is not None and purchase.offer.validator:
                self._verdicts[purchase.offer.validator.id, purchase.won] += 1
        self._learnt_until = view.round - 1


def trust_in(offer: Offer) -> float:
    """Returns its score as a chance: cut to 0 to 1, and a half if it has none."""
    return as_chance(offer.score)


def worth_buying(worth: Mapping[int, float]) -> list[int]:
    """Returns the listings whose worth is above 0, best first."""
    return sorted((listing for listing in worth if worth[listing] > 0), key=worth.__getitem__, reverse=True)


def _score(offer: Offer) -> float:
    return 0.5 if offer.score is None else offer.score


def _signals(offer: Offer, draw: float = 0.0) -> tuple[float, ...]:
    """Returns an offer's features.

    Scores are centred and stretched to run from -2 to 2, so that one prior suits every weight.

    `draw` moves the score by that many standard deviations of a Beta belief with its mean and its ratings. Without
    it only the highest or lowest score could ever rank first, and a seller with one good rating would never sell again.
    """
    score = trust_in(offer)
    if offer.ratings:
        score += draw * sqrt(score * (1 - score) / (offer.ratings + 3))
    score = 4 * (score - 0.5)
    validator = 0.0 if offer.validator is None else 4 * (offer.validator.standing - 0.5)
    return 1.0, score, float(offer.ratings > 0), float(offer.warrant > 0), validator


def fair_rating(view: ReviewView) -> Literal["good", "bad"] | None:
    if not view.can_rate:
        return None
    return "bad" if view.looks_counterfeit else "good"


def impression(view: ReviewView) -> str:
    return f"It was sold as {view.offer.claim} grade and looks {view.seen}."
