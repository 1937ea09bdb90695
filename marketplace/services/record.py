"""The public record: what anyone can work out from the chain's events about sellers and validators."""

from collections import Counter
from collections.abc import Collection, Mapping, Set
from copy import copy
from functools import partial
from typing import Self

from marketplace import Scores
from marketplace.services.settings import ServiceSettings
from marketplace.services.views import ValidatorRecord
from trustlayer.chain import Address
from trustlayer.evidence.flows import Flows
from trustlayer.evidence.funding import Funding
from trustlayer.evidence.ratings import FeedbackKey
from trustlayer.rules import Beta, Rating, TrustRule, make_rule

EVIDENCE = frozenset({"payment", "funder", "outcome", "owner", "registry"})
"""What the index gives a rule on a chain with a warrant market."""


def trust_rule(settings: ServiceSettings, instead: type[TrustRule] | None = None) -> TrustRule:
    half_life, window = settings.rating_half_life or None, settings.rating_window or None
    return make_rule(instead or settings.trust_rule, EVIDENCE, half_life=half_life, window=window)


def as_chance(score: float | None) -> float:
    """Returns a score cut to 0 to 1, or a half where the rule has no opinion."""
    return 0.5 if score is None else min(max(score, 0.0), 1.0)


class PublicRecord:
    """The scores and rulings that the market publishes once per round.

    Validators and informers are scored by `beta` with no forgetting under every rule, as no order backs their ratings.
    `funding` is who gave each wallet its gas, where coins from the `operator` stand for those from the world outside.
    With `flows`, a rating is weighed by where its payment went afterwards.
    """

    def __init__(self, settings: ServiceSettings, operator: Address, flows: Flows | None) -> None:
        self.sellers = Scores(partial(trust_rule, settings))
        self.personal = self.sellers.rule().personal and settings.viewer == "buyer"
        self.funding = Funding({operator})
        self.validators: dict[int, ValidatorRecord] = {}
        self._settings = settings
        self._others = Scores(Beta)
        self._rulings: Counter[tuple[int, bool]] = Counter()
        self._flows = flows
        self._revision = flows and flows.revision

    def score(self, agent: int, viewer: Address | None = None) -> float | None:
        """Returns a seller's score."""
        score = self.sellers.of(agent, "", viewer)
        return None if score is None else round(score, 4)

    def plain_score(self, agent: int) -> float:
        """Returns a validator's or an informer's score."""
        return round(self._others.of(agent) or 0.0, 4)

    def count(self, agent: int) -> int:
        """Returns how many ratings of the agent stand."""
        return self.sellers.count(agent) + self._others.count(agent)

    def note_ruling(self, validator: int, upheld: bool) -> None:
        self._rulings[validator, upheld] += 1

    def publish(self, ratings: Mapping[FeedbackKey, Rating], validators: Collection[int], informers: Set[int]) -> None:
        """Takes in the round's ratings, and turns the day."""
        others = {key: one for key, one in ratings.items() if one.agent in validators or one.agent in informers}
        self.sellers.close_round({key: self._weighed(one) for key, one in ratings.items() if key not in others})
        self._others.close_round(others)
        self.validators = {agent: self._validator(agent) for agent in validators}

    def revise(self, revoked: Collection[FeedbackKey]) -> None:
        """Takes in the round's revocations, and what its transfers say of earlier payments."""
        known, changed = self.sellers.ratings, {}
        if self._flows and self._revision != self._flows.revision:
            self._revision = self._flows.revision
            changed = {key: new for key, old in known.items() if (new := self._weighed(old)) != old}
        for key in filter(known.__contains__, revoked):
            changed[key] = changed.get(key, known[key])._replace(revoked=True)
        self.sellers.revise(changed)

    def without(self, revoked: FeedbackKey) -> Self:
        """Returns a copy in which a rating is revoked, to ask what the scores would be."""
        twin = copy(self)
        twin.sellers = self.sellers.copy()
        if rating := self.sellers.ratings.get(revoked):
            twin.sellers.ratings[revoked] = rating._replace(revoked=True)
        return twin

    def _weighed(self, rating: Rating) -> Rating:
        if self._flows is None:
            return rating
        rating = self._flows.weigh(rating, rating.order)
        return rating._replace(funder=self.funding.root(rating.rater)) if self._settings.funders == "gas" else rating

    def _validator(self, agent: int) -> ValidatorRecord:
        score = self.plain_score(agent) if self._settings.has_ratings else None
        upheld = self._rulings[agent, True]
        return ValidatorRecord(id=agent, score=score, rulings=upheld + self._rulings[agent, False], upheld=upheld)
