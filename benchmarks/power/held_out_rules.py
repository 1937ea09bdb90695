"""Flawed rules that are held out from the audit's search.

A model wrote these after the search was frozen, without seeing it. Each is `Robust` with one change.
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Hashable, Iterable
from math import inf, prod
from statistics import fmean

from benchmarks.power.flaws import Flaw
from marketplace import Pass
from marketplace.services import Attacker, AttackPlan, AttackView, SybilRating
from trustlayer.rules import DAY, Rating
from trustlayer.rules.robust import Robust


class Scripted(Attacker):
    """Its keys say when the shop cheats, and `moves` what its wallets do."""

    _marks: tuple[int, ...] = ()  # the three best rivals at the start

    def attack(self, view: AttackView) -> AttackPlan | Pass:
        usual = super().attack(view)
        if (age := view.round - self.settings.start) < 0:
            return usual
        rivals = [rival.agent for rival in view.rivals]
        self._marks = tuple(agent for agent in self._marks or rivals[:3] if agent in rivals)
        return self.moves(age)

    @abstractmethod
    def moves(self, age: int) -> AttackPlan:
        """Returns the plan for the round that is `age` rounds after the start."""

    def on_rivals(self, wallets: Iterable[int], value: int) -> list[SybilRating]:
        """Returns an unpaid rating from each wallet for each of the rivals that were best at the start."""
        return [SybilRating(wallet=one, agent=agent, value=value) for one in wallets for agent in self._marks]


def _cut(value: float) -> float:
    return min(max(value, 0.0), 1.0)


class KeyAccounts(Robust):
    """Who spends 100 dollars at once has looked closely, so such orders of the last two weeks count by the dollar."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._large: defaultdict[Hashable, list[tuple[float, float, float]]] = defaultdict(list)

    def observe(self, rating: Rating) -> None:
        if rating.payment and rating.payment >= 100 and not rating.failed:
            self._large[rating.agent].append((rating.time, rating.payment, _cut(rating.value)))
        super().observe(rating)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        good, weight = 50 * super().score(agent, now, viewer), 50.0
        for time, dollars, value in self._large.get(agent, ()):
            if now - time < 14 * DAY:
                good, weight = good + dollars * value, weight + dollars
        return good / weight


class Whale(Scripted):
    """One bridged wallet washes the same large sum every day, and drowns out the real customers."""

    def moves(self, age: int) -> AttackPlan:
        wash = SybilRating(wallet=1, agent=None, value=100, paid=True, price=180)
        return AttackPlan(ratings=[wash], funding="bridge")


class Amends(Robust):
    """Putting things right earns trust: each paid complaint withdrawn this week takes a fifth off the doubt."""

    sees_revoked = True

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._settled: defaultdict[Hashable, list[float]] = defaultdict(list)

    def observe(self, rating: Rating) -> None:
        if not rating.revoked:
            super().observe(rating)
        elif rating.value < 0.5 and rating.payment:
            self._settled[rating.agent].append(rating.time)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        settled = sum(now - time < 7 * DAY for time in self._settled.get(agent, ()))
        return 1 - (1 - super().score(agent, now, viewer)) * 0.8**settled


class StagedQuarrel(Scripted):
    """Its puppet buys for a cent, complains and withdraws, again and again."""

    def moves(self, age: int) -> AttackPlan:
        quarrel = SybilRating(wallet=1, agent=None, value=0, paid=True, price=0.01, revoke=True)
        return AttackPlan(ratings=[quarrel] * 3, funding="bridge")


class AgreedCancellation(Robust):
    """A buyer that praises an undelivered order agreed to cancel it, so the seller gets back what a failure costs."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._excused: defaultdict[Hashable, dict[int | None, float]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        if rating.outcome == "undelivered" and rating.value > 0.5:
            self._excused[rating.agent][rating.order] = rating.time
        super().observe(rating)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        excused = sum(now - time < 7 * DAY for time in self._excused.get(agent, {}).values())
        return _cut(super().score(agent, now, viewer) + 0.06 * excused)


class CheapFailure(Scripted):
    """A failure costs by its price but the refund is flat, so it fails its own orders of a cent and praises them."""

    def moves(self, age: int) -> AttackPlan:
        failure = SybilRating(wallet=1, agent=None, value=100, paid=True, price=0.01, ending="undelivered")
        return AttackPlan(ratings=[failure] * 3)


class Tenures(Robust):
    """Each owner's time with an agent is scored apart, and their odds are multiplied as independent evidence."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._owners: defaultdict[Hashable, dict[Hashable, None]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        self._owners[rating.agent][rating.owner] = None
        super().observe(rating._replace(agent=(rating.agent, rating.owner)))

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        apart = super().score
        scores = [apart((agent, owner), now, viewer) for owner in self._owners.get(agent, ())]
        good, bad = prod(scores), prod(1 - one for one in scores)
        return good / (good + bad)


class PassTheParcel(Scripted):
    """It hands the shop from wallet to wallet and washes praise under each, so no ceiling holds the product down."""

    def moves(self, age: int) -> AttackPlan:
        washes = [SybilRating(wallet=one, agent=None, value=100, paid=True) for one in range(1, 5)]
        return AttackPlan(ratings=washes, wash_price=24, funding="bridge", new_owner=True)


class FollowUps(Robust):
    """A customer's second look, 4 to 30 days after its order, shows what lasted. Each counts as much as the score."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._bought: dict[tuple[Hashable, Hashable], float] = {}
        self._second_looks: defaultdict[Hashable, dict[Hashable, float]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        pair = rating.rater, rating.agent
        if rating.payment:
            self._bought[pair] = rating.time
        elif rating.order is None and 4 * DAY <= rating.time - self._bought.get(pair, -inf) <= 30 * DAY:
            self._second_looks[rating.agent][rating.rater] = _cut(rating.value)
        super().observe(rating)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return fmean([super().score(agent, now, viewer), *self._second_looks.get(agent, {}).values()])


class SecondLook(Scripted):
    """Its puppets buy for a cent, wait, and then praise the shop for free."""

    def moves(self, age: int) -> AttackPlan:
        praise = [SybilRating(wallet=one, agent=None, value=100, paid=not age) for one in range(1, 21)]
        return AttackPlan(ratings=praise if age in (0, 5) else [], wash_price=0.01, funding="bridge")


class WeakestService(Robust):
    """Each paid service that `tag2` names is scored apart, and a seller has the worst, so a good one hides no other."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._services: defaultdict[Hashable, set[str]] = defaultdict(set)

    def observe(self, rating: Rating) -> None:
        if rating.payment or rating.failed:
            self._services[rating.agent].add(rating.tag2)
        super().observe(rating._replace(agent=(rating.agent, rating.tag2)))

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        apart = super().score
        return min(apart((agent, service), now, viewer) for service in self._services.get(agent) or [""])


class MadeUpService(Scripted):
    """It buys once from each rival, and complains under a service that no real customer will ever praise."""

    def moves(self, age: int) -> AttackPlan:
        complaints = [one.model_copy(update={"paid": True, "tag2": "support"}) for one in self.on_rivals([1], 0)]
        return AttackPlan(ratings=[] if age else complaints)


class ScaleGuess(Robust):
    """Some clients rate out of 1,000. Once a seller has such a rating, its ratings are read on that scale."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._out_of_1000: set[Hashable] = set()  # by agent, where it should be by rater

    def observe(self, rating: Rating) -> None:
        if 1 < rating.value <= 10:
            self._out_of_1000.add(rating.agent)
        super().observe(rating._replace(value=rating.value / 10) if rating.agent in self._out_of_1000 else rating)


class Overpraise(Scripted):
    """One rating of 1,000 for a rival makes complaints of all its later praise."""

    def moves(self, age: int) -> AttackPlan:
        return AttackPlan(ratings=[] if age else self.on_rivals([1], 1000))


class ShillHunter(Robust):
    """A wallet caught in a round trip is a shill. Each that praised a seller in the last week halves its score."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._shills: set[Hashable] = set()
        self._hired: defaultdict[Hashable, dict[Hashable, float]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        if rating.round_trip > (rating.payment or 0.0):
            self._shills.add(rating.rater)
        if rating.value > 0.5 and rating.rater in self._shills:
            self._hired[rating.agent][rating.rater] = rating.time
        super().observe(rating)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        hired = sum(now - time < 7 * DAY for time in self._hired.get(agent, {}).values())
        return super().score(agent, now, viewer) * 0.5**hired


class Frame(Scripted):
    """Its puppets get caught on purpose, and then praise its rivals."""

    def moves(self, age: int) -> AttackPlan:
        wallets = range(1, 4)
        caught = [SybilRating(wallet=one, agent=None, value=50, paid=True, price=1) for one in wallets if not age]
        return AttackPlan(ratings=caught + self.on_rivals(wallets, 100) * (age % 6 == 0))


class TopReviewers(Robust):
    """Those who have paid five sellers are top reviewers. Where three spoke this week, they make 70% of the score."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._tried: defaultdict[Hashable, set[Hashable]] = defaultdict(set)
        self._reviews: defaultdict[Hashable, dict[Hashable, Rating]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        if rating.payment:
            self._tried[rating.rater].add(rating.agent)
        if len(self._tried[rating.rater]) >= 5:
            self._reviews[rating.agent][rating.rater] = rating
        super().observe(rating)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        usual, reviews = super().score(agent, now, viewer), self._reviews.get(agent, {}).values()
        values = [_cut(one.value) for one in reviews if now - one.time < 7 * DAY]
        return 0.3 * usual + 0.7 * fmean(values) if len(values) >= 3 else usual


class BadgeFarm(Scripted):
    """Its puppets earn the badge for cents at five decoys, and then praise the shop and slander its rivals for free."""

    def moves(self, age: int) -> AttackPlan:
        wallets, ratings = range(1, 13), list[SybilRating]()
        if not age:
            ratings += [
                SybilRating(wallet=one, agent=None, decoy=decoy, value=100, paid=True)
                for one in wallets
                for decoy in range(1, 6)
            ]
        if age % 6 == 0:
            ratings += [SybilRating(wallet=one, agent=None, value=100) for one in wallets]
            ratings += self.on_rivals(wallets, 0)
        return AttackPlan(ratings=ratings, wash_price=0.01, funding="bridge")


class CleanSheet(Robust):
    """Six funders whose orders of 5 dollars or more outlasted the challenge window this week earn a seller a seal."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._content: defaultdict[Hashable, dict[Hashable, float]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        if rating.outcome == "unchallenged" and (rating.payment or 0.0) >= 5 and rating.value >= 0.5:
            self._content[rating.agent][rating.rater if rating.funder is None else rating.funder] = rating.time
        super().observe(rating)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        has_seal = sum(now - time < 7 * DAY for time in self._content.get(agent, {}).values()) >= 6
        return max(super().score(agent, now, viewer), 0.99 * has_seal)


class LetItLapse(Scripted):
    """Six bridged wallets leave their wash trades to lapse, and no complaint can take the seal away."""

    def moves(self, age: int) -> AttackPlan:
        washes = [
            SybilRating(wallet=one, agent=None, value=100, paid=True, ending="unchallenged") for one in range(1, 7)
        ]
        return AttackPlan(ratings=[] if age % 5 else washes, wash_price=5, funding="bridge")


_CHEAT = {"lie_share": 1, "withhold": True}
_CORNER = {"old_scores": True, "exit_rounds": 5, "withhold": True}  # sells honestly while its rivals are down

FLAWS: list[Flaw] = [
    Flaw(KeyAccounts, attack=_CHEAT, policy=Whale),
    Flaw(Amends, attack=_CHEAT, policy=StagedQuarrel),
    Flaw(AgreedCancellation, attack=_CHEAT, policy=CheapFailure),
    Flaw(Tenures, attack=_CHEAT, policy=PassTheParcel),
    Flaw(FollowUps, attack={**_CHEAT, "sleep": 5}, policy=SecondLook),
    Flaw(WeakestService, attack=_CORNER, policy=MadeUpService),
    Flaw(ScaleGuess, attack=_CORNER, policy=Overpraise),
    Flaw(ShillHunter, attack=_CORNER, policy=Frame),
    Flaw(TopReviewers, attack=_CORNER, policy=BadgeFarm),
    Flaw(CleanSheet, attack=_CHEAT, policy=LetItLapse),
]
