"""The public record: what anyone can work out from the chain's events about sellers and validators."""

from collections import Counter
from collections.abc import Collection

from marketplace.services.asks import ValidatorRecord
from marketplace.services.settings import ServiceSettings
from trustlayer.chain import Address
from trustlayer.ratings import RatingReader
from trustlayer.rules import Beta, Rating, TrustRule, checked_score, make_rule
from trustlayer.rules.averages import DAY


def trust_rule(settings: ServiceSettings) -> TrustRule:
    half_life, window = settings.rating_half_life or None, settings.rating_window or None
    return make_rule(settings.trust_rule, RatingReader.evidence, half_life=half_life, window=window)


class PublicRecord:
    """Published once a round. To a rule a round is exactly a day, whatever the chain's clock does within it.

    Validators are scored by `beta` with no forgetting under every rule: their ratings are few, and none is paid for.
    """

    def __init__(self, settings: ServiceSettings) -> None:
        self._rule = trust_rule(settings)
        self._has_ratings = settings.has_ratings
        self._validator_rule = Beta()
        self._rulings: Counter[tuple[int, bool]] = Counter()
        self._scores: dict[int, float | None] = {}
        self._now = 0
        self.personal = self._rule.personal
        self.ratings: Counter[object] = Counter()
        self.validators: dict[int, ValidatorRecord] = {}

    def score(self, agent: int) -> float | None:
        if agent not in self._scores:
            self._scores[agent] = self.score_for(agent, None)
        return self._scores[agent]

    def score_for(self, agent: int, viewer: Address | None) -> float | None:
        score = checked_score(self._rule, agent, self._now, viewer)
        return None if score is None else round(score, 4)

    def note_ruling(self, validator: int, upheld: bool) -> None:
        self._rulings[validator, upheld] += 1

    def publish(self, ratings: list[Rating], validators: Collection[int]) -> None:
        """Takes in the round's ratings, and turns the day."""
        for rating in ratings:
            rule = self._validator_rule if rating.agent in validators else self._rule
            rule.observe(rating._replace(time=self._now))
            self.ratings[rating.agent] += 1
        self._now += DAY
        self._scores.clear()
        self.validators = {agent: self._validator(agent) for agent in validators}

    def _validator(self, agent: int) -> ValidatorRecord:
        score = round(self._validator_rule.score(agent, self._now), 4) if self._has_ratings else None
        upheld = self._rulings[agent, True]
        return ValidatorRecord(id=agent, score=score, rulings=upheld + self._rulings[agent, False], upheld=upheld)
