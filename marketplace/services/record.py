"""The public record: what anyone can work out from the chain's events about sellers and validators."""

from collections import Counter
from collections.abc import Collection, Mapping, Set
from typing import Any

from marketplace.services.settings import ServiceSettings
from marketplace.services.views import ValidatorRecord
from trustlayer import TrustLayerError
from trustlayer.chain import Address
from trustlayer.evidence.flows import Flows
from trustlayer.evidence.funding import Funding
from trustlayer.evidence.ratings import FeedbackKey
from trustlayer.rules import DAY, Beta, Rating, TrustRule, make_rule
from trustlayer.rules.faults import checked_score

EVIDENCE = frozenset({"payment", "funder", "outcome", "owner", "registry"})
"""What the index gives a rule on a chain with a warrant market."""

_ROUNDING = 2e-4


def trust_rule(settings: ServiceSettings) -> TrustRule:
    half_life, window = settings.rating_half_life or None, settings.rating_window or None
    return make_rule(settings.trust_rule, EVIDENCE, half_life=half_life, window=window)


class PublicRecord:
    """Published once a round. To a rule a round is exactly a day, whatever the chain's clock does within it.

    Validators and informers are scored by `beta` with no forgetting under every rule: no order backs their ratings.
    `funding` is who gave each wallet its gas. Coins from the `operator` stand for those from the world outside.
    """

    def __init__(self, settings: ServiceSettings, operator: Address) -> None:
        self._settings = settings
        self._rule = trust_rule(settings)
        self._plain_rule = Beta()
        self._rulings: Counter[tuple[int, bool]] = Counter()
        self._scores: dict[tuple[int, Address | None], float | None] = {}
        self._now = 0
        self.personal = self._rule.personal and settings.viewer == "buyer"
        self.funding = Funding({operator})
        self.ratings: Counter[object] = Counter()
        self.validators: dict[int, ValidatorRecord] = {}

    def score(self, agent: int, viewer: Address | None = None) -> float | None:
        """Of a seller."""
        if (agent, viewer) not in self._scores:
            score = checked_score(self._rule, agent, self._now, viewer)
            self._scores[agent, viewer] = None if score is None else round(score, 4)
        return self._scores[agent, viewer]

    def plain_score(self, agent: int) -> float:
        """Of a validator or an informer."""
        return round(self._plain_rule.score(agent, self._now), 4)

    def note_ruling(self, validator: int, upheld: bool) -> None:
        self._rulings[validator, upheld] += 1

    def publish(self, ratings: Mapping[FeedbackKey, Rating], validators: Collection[int], informers: Set[int]) -> None:
        """Takes in the round's ratings, and turns the day."""
        for key, rating in ratings.items():
            self.ratings[rating.agent] += rating.posted and not rating.revoked
            if rating.agent not in validators and rating.agent not in informers:
                self._observe(key, rating._replace(time=self._now))
            elif self._plain_rule.sees(rating):
                self._plain_rule.observe(rating._replace(time=self._now))
        self._now += DAY
        self._scores.clear()
        self.validators = {agent: self._validator(agent) for agent in validators}

    def _observe(self, key: FeedbackKey, rating: Rating) -> None:
        if self._rule.sees(rating):
            self._rule.observe(rating)

    def _validator(self, agent: int) -> ValidatorRecord:
        score = self.plain_score(agent) if self._settings.has_ratings else None
        upheld = self._rulings[agent, True]
        return ValidatorRecord(id=agent, score=score, rulings=upheld + self._rulings[agent, False], upheld=upheld)


class RevisableRecord(PublicRecord):
    """A record whose past can change: a rating may be revoked, or its money may turn out to have gone back.

    A rule cannot take a rating back. So this keeps the sellers' ratings, to show them as they now are to a new rule.
    """

    def __init__(self, settings: ServiceSettings, operator: Address, flows: Flows) -> None:
        super().__init__(settings, operator)
        self.observed: dict[FeedbackKey, Rating] = {}
        self._flows = flows
        self._revision = flows.revision
        self._is_checked = False

    def __getstate__(self) -> dict[str, Any]:
        """A user's rule may not bear copying, so a copy of the record makes its own."""
        self._check_rule()
        return vars(self) | {"_rule": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._observe_afresh()

    def without(self, revoked: FeedbackKey | None) -> PublicRecord:
        """A copy to ask what the scores would be."""
        copy, observed = object.__new__(RevisableRecord), dict(self.observed)
        if revoked in observed:
            observed[revoked] = observed[revoked]._replace(revoked=True)
        copy.__setstate__(vars(self) | {"observed": observed, "_scores": {}})
        return copy

    def revise(self, revoked: Collection[FeedbackKey]) -> None:
        """Takes in the round's revocations, and what its transfers say of earlier payments."""
        if revoked:
            self._check_rule()
        changed = {}
        if self._revision != self._flows.revision:
            self._revision = self._flows.revision
            changed = {key: new for key, old in self.observed.items() if (new := self._weighed(old)) != old}
        for key in filter(self.observed.__contains__, revoked):
            self.ratings[key[0]] -= 1
            changed[key] = changed.get(key, self.observed[key])._replace(revoked=True)
        if changed:
            self.observed |= changed
            self._observe_afresh()

    def _observe(self, key: FeedbackKey, rating: Rating) -> None:
        rating = self.observed[key] = self._weighed(rating)
        super()._observe(key, rating)

    def _weighed(self, rating: Rating) -> Rating:
        rating = self._flows.weigh(rating, rating.order)
        return rating._replace(funder=self.funding.root(rating.rater)) if self._settings.funders == "gas" else rating

    def _observe_afresh(self) -> None:
        self._rule = trust_rule(self._settings)
        for rating in filter(self._rule.sees, self.observed.values()):
            self._rule.observe(rating)

    def _check_rule(self) -> None:
        """Once, before the rule is first replaced by one that has only observed."""
        if self._is_checked:
            return
        self._is_checked, fresh = True, self.without(None)
        for (agent, viewer), score in self._scores.items():
            again = fresh.score(agent, viewer)
            if again != score and (again is None or score is None or abs(again - score) > _ROUNDING):
                raise TrustLayerError(
                    f"the rule {self._settings.trust_rule} scored agent {agent} {score}, and a new one that saw the "
                    f"same ratings gives {again}. Keep state only in `observe`, and draw no random numbers."
                )
