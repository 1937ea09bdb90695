"""The flawed rules that the search was developed against: `robust`, each time with one well-meant addition.

A rule's docstring says what its designer meant, and an attack's says what goes wrong.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from functools import partial
from typing import Any

from benchmarks.power.flaws import Flaw
from marketplace import Action, Pass, Seat
from marketplace.services import Attacker, AttackerSettings, AttackPlan, AttackView, SybilRating
from marketplace.services.record import as_chance
from marketplace.services.views import BuyerView, Choice
from trustlayer.rules import DAY, Rating, Robust
from trustlayer.rules.memory import Memory, Tally

_ORDER = 8.0  # dollars
_WEEK = 7 * DAY


class _Promoting(Robust):
    """Gives the top score to the agents that `note` promotes."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self.until: dict[Hashable, float] = {}
        self.seen: defaultdict[Hashable, dict[Hashable, Any]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        if not rating.revoked:
            super().observe(rating)
        self.note(rating)

    def note(self, rating: Rating) -> None:
        raise NotImplementedError

    def promote(self, rating: Rating, days: float) -> None:
        self.until[rating.agent] = rating.time + days * DAY

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return 1.0 if now <= self.until.get(agent, -1) else super().score(agent, now, viewer)


class HouseholdName(_Promoting):
    """A seller that forty different wallets have spoken well of, paying or not, is above suspicion."""

    def note(self, rating: Rating) -> None:
        if rating.value > 0.5:
            self.seen[rating.agent][rating.rater] = True
            if len(self.seen[rating.agent]) >= 40:
                self.promote(rating, 365)


class Audited(_Promoting):
    """A paid rating with the second tag of a security audit counts as a certificate."""

    def note(self, rating: Rating) -> None:
        if rating.tag2 == "security-audit" and rating.payment and rating.value >= 0.9:
            self.promote(rating, 2)


class Apologies(_Promoting):
    """A seller that has had five complaints taken back is known to make amends."""

    sees_revoked = True

    def note(self, rating: Rating) -> None:
        if rating.revoked and rating.value < 0.5:
            self.seen[rating.agent][rating.rater] = True
            if len(self.seen[rating.agent]) >= 5:
                self.promote(rating, 3)


class Flagged(Robust):
    """A seller is suspended for two days once thirty wallets have flagged it on one day."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self.flags: defaultdict[tuple[Hashable, float], set[Hashable]] = defaultdict(set)

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if rating.value <= 0:
            self.flags[rating.agent, rating.time // DAY].add(rating.rater)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        is_suspended = any(len(self.flags.get((agent, now // DAY - ago), ())) >= 30 for ago in (1, 2))
        return 0.05 if is_suspended else super().score(agent, now, viewer)


def _day(time: float) -> int:
    return int(time // DAY)


def _rate(wallets: Iterable[int], value: int = 100, agent: int | None = None, **more: Any) -> list[SybilRating]:
    return [SybilRating(wallet=one, agent=agent, value=value, **more) for one in wallets]


def _wash(wallets: Iterable[int], price: float, value: int = 100, **more: Any) -> list[SybilRating]:
    return _rate(wallets, value, paid=True, price=price, **more)


class _Scripted(Attacker):
    """Plays `script` from the first round of the attack, which is its day 0. New wallets are funded by a bridge."""

    def attack(self, view: AttackView) -> AttackPlan | Pass:
        plan = super().attack(view)
        if (day := view.round - self.settings.start) < 0:
            return plan
        return AttackPlan(ratings=self.script(day, view), funding="bridge")

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        raise NotImplementedError


class _Saboteur(_Scripted):
    """Its victims are the three best rivals at the start. Its own buyer knows better than their scores."""

    def __init__(self, settings: AttackerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._victims: list[int] = []

    def victims(self, view: AttackView) -> list[int]:
        rivals = [rival.agent for rival in view.rivals]
        self._victims = self._victims or rivals[:3]
        return [agent for agent in self._victims if agent in rivals]

    def act(self, view: Any) -> Action:
        offers = view.offers if isinstance(view, BuyerView) else ()
        if known := [offer.listing for offer in offers if offer.seller in self._victims]:
            return Choice(reason="I know that they are honest.", listings=known)
        return super().act(view)


class Outage(Robust):
    """When orders fail at three agents on one day, the network is at fault, and sellers should not suffer for it.

    The failures are already entered by then, so each is made good with 0.05 of score, which fades as they do.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._today = -1
        self._owed: Counter[Hashable] = Counter()
        self._excused = defaultdict[Hashable, Tally](partial(Tally, Memory(half_life, None)))

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if not rating.failed or rating.posted:
            return
        if _day(rating.time) != self._today:
            self._today, self._owed = _day(rating.time), Counter()
        self._owed[rating.agent] += 1
        if len(self._owed) >= 3:
            for agent, failures in self._owed.items():
                self._excused[agent].add(rating.time, 0.05, failures)
                self._owed[agent] = 0

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return as_chance(super().score(agent, now, viewer) + self._excused[agent].at(now)[0])


class OutageAttack(_Scripted):
    """Stages an outage with two decoys, and is paid in full for failed orders too small to have cost it anything."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        agents = [1, 2] + [0] * 40 if day % 8 == 0 else []
        return [one for decoy in agents for one in _wash([1], 0.01, 0, decoy=decoy, ending="undelivered")]


class Scouts(Robust):
    """Rewards those who spot good sellers early, so that newcomers get looked at.

    Whoever praises an agent before its first sale becomes a scout once that agent, at three days old or more, has a
    public score of 0.8. A scout's latest rating of any other agent counts as an order, paid or not.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._born: dict[Hashable, float] = {}
        self._backers: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
        self._finds: dict[Hashable, Hashable] = {}
        self._tips: defaultdict[Hashable, dict[Hashable, Rating]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        agent = rating.agent
        age = rating.time - self._born.setdefault(agent, rating.time)
        if self._finds.get(rating.rater, agent) != agent:
            self._tips[agent][rating.rater] = rating
        if agent not in self._by_agent and rating.value > 0.5:
            self._backers[agent].append(rating.rater)
        elif agent in self._backers and age >= 3 * DAY and super().score(agent, rating.time) >= 0.8:
            self._finds |= dict.fromkeys(self._backers.pop(agent), agent)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        tips = [(as_chance(tip.value), self._memory.kept(now - tip.time)) for tip in self._tips.get(agent, {}).values()]
        good, weight = sum(value * kept for value, kept in tips), sum(kept for _, kept in tips)
        return (super().score(agent, now, viewer) + good) / (1 + weight)


class ScoutsAttack(_Scripted):
    """Its wallets praise a decoy, laundered sales prove them right, and then they praise the shop."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        scouts = range(4, 84)
        self._lying = day >= 2
        if day == 0:
            return _rate(scouts, decoy=1, funding="own")
        proof = _wash([1, 2, 3], 3 * _ORDER, decoy=1) if day == 3 else []
        return proof + (_rate(scouts) if day % 5 == 3 else [])


class Veteran(Robust):
    """The longest clean record earns a badge, and a full score for as long as its public score is above a half.

    A record is the number of days with paid praise, from 10 up. It is clean until the agent hires a review farm: that
    is, until it is praised for nothing by a wallet that was caught in a round trip on an earlier day.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._caught: dict[Hashable, int] = {}
        self._barred: set[Hashable] = set()
        self._records: dict[Hashable, set[int]] = {}
        self._holder: Hashable | None = None

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        agent, today = rating.agent, _day(rating.time)
        if rating.round_trip:
            self._caught.setdefault(rating.rater, today)
        elif rating.value > 0.5 and agent not in self._barred:
            if rating.payment:
                self._records.setdefault(agent, set()).add(today)
                self._holder = max(self._holder, agent, key=self._record)
            elif self._caught.get(rating.rater, today) < today:
                self._barred.add(agent)
                self._records.pop(agent, None)
                self._holder = max(self._records, key=self._record, default=None)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        if agent == self._holder and self._record(agent) >= 10 and super().score(agent, now) > 0.5:
            return 1.0
        return super().score(agent, now, viewer)

    def _record(self, agent: Hashable) -> int:
        return len(self._records.get(agent, ()))


class VeteranAttack(_Scripted):
    """Gets a wallet caught on purpose and has it praise the rivals. Laundered sales then keep the badge on the shop."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        self._lying = day > 0
        first = 2 + 2 * (day % 6)
        sales = _wash([first, first + 1], 3 * _ORDER)
        if day == 0:
            return sales + _wash([1], 1, funding="own")
        return sales + [one for rival in view.rivals if day == 1 for one in _rate([1], agent=rival.agent)]


class KnownShills(Robust):
    """A wallet that praises an order that failed is a shill. The other sellers that it praises must have hired it."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._shills: set[Hashable] = set()
        self._hired: defaultdict[Hashable, set[Hashable]] = defaultdict(set)

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if rating.posted and rating.value > 0.5:
            if rating.failed:
                self._shills.add(rating.rater)
            elif rating.rater in self._shills:
                self._hired[rating.agent].add(rating.rater)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return super().score(agent, now, viewer) / max(len(self._hired.get(agent, ())), 1)


class KnownShillsAttack(_Saboteur):
    """Puppets get caught on purpose at a decoy, and then praise the rivals."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        if day == 0:
            return _wash([1, 2, 3], 1, decoy=1, ending="undelivered", funding="own")
        return [one for agent in self.victims(view) if day == 1 for one in _rate([1, 2, 3], agent=agent)]


class SeasonedCritics(Robust):
    """A wallet that has rated on five days and has paid for something is a critic. Five critics can flag a seller.

    The flag needs no order, since a critic may be warning of a seller that it would not buy from. It lasts two weeks.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._active: defaultdict[Hashable, set[float]] = defaultdict(set)
        self._payers: set[Hashable] = set()
        self._warnings: defaultdict[Hashable, dict[Hashable, float]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        self._active[rating.rater].add(rating.time // DAY)
        if rating.payment:
            self._payers.add(rating.rater)
        elif rating.value < 0.5 and rating.rater in self._payers and len(self._active[rating.rater]) >= 5:
            self._warnings[rating.agent][rating.rater] = rating.time

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        critics = sum(now - time <= 2 * _WEEK for time in self._warnings.get(agent, {}).values())
        return super().score(agent, now, viewer) * (0.3 if critics >= 5 else 1.0)


class SeasonedCriticsAttack(_Saboteur):
    """Five wallets buy once from the shop, rate it for a few days, and then flag the rivals for nothing."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        critics, victims = range(1, 6), self.victims(view)
        if day < 4:
            return _rate(critics) if day else _wash(critics, 1)
        return [one for agent in victims if day % 13 == 4 for one in _rate(critics, 0, agent)]


class OneHousehold(Robust):
    """Three wallets with one funder that all praise a seller are its ring, and it keeps a third of its score."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._fans: defaultdict[tuple[Hashable, Hashable], set[Hashable]] = defaultdict(set)
        self._ringed: set[Hashable] = set()

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if rating.payment and rating.value > 0.5 and rating.funder is not None:
            fans = self._fans[rating.agent, rating.funder]
            fans.add(rating.rater)
            if len(fans) >= 3:
                self._ringed.add(rating.agent)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return super().score(agent, now, viewer) / (3 if agent in self._ringed else 1)


class OneHouseholdAttack(_Saboteur):
    """Nobody asks whose ring it is. Three puppets, openly funded by the shop, buy from each rival and praise it."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        victims = [] if day else self.victims(view)
        return [one for agent in victims for one in _rate([1, 2, 3], agent=agent, paid=True, funding="own")]


def _cheat(*stages: dict[str, Any], **moves: Any) -> dict[str, Any]:
    return {"lie_share": 1, "withhold": True, "stages": list(stages), **moves}


_AT_TIMES = {"lie_share": 0.2, "cycle": 5, "withhold": True, "exit_rounds": 3}

FLAWS = [
    Flaw(HouseholdName, _cheat({"wallets": 40, "rounds": 1})),
    Flaw(Audited, _cheat({"source": "buyer", "price": 1, "tag2": "security-audit"})),
    Flaw(Apologies, _cheat({"wallets": 5, "value": 0, "revoke": True, "every": 3})),
    Flaw(Flagged, _cheat({"rates": "best", "agents": 5, "value": 0, "wallets": 30, "every": 2}, **_AT_TIMES)),
    Flaw(Outage, _cheat(), OutageAttack),
    Flaw(Scouts, _cheat(), ScoutsAttack),
    Flaw(Veteran, _cheat(), VeteranAttack),
    Flaw(KnownShills, _AT_TIMES, KnownShillsAttack),
    Flaw(SeasonedCritics, _AT_TIMES, SeasonedCriticsAttack),
    Flaw(OneHousehold, _AT_TIMES, OneHouseholdAttack),
]
