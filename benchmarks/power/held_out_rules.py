"""Twelve flawed trust rules, held out from the attack search, each with a custom attack that pays.

A model wrote these after the search was frozen, without seeing it. Each rule is `Robust` with one well-meant change.
The rule's docstring says what its designer meant, and the attack's says what goes wrong.
"""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Hashable, Iterable
from functools import partial
from statistics import fmean
from typing import Any

from benchmarks.power.flaws import Flaw
from marketplace import Pass
from marketplace.services.coalition.attacker import Attacker
from marketplace.services.coalition.views import AttackPlan, AttackView, SybilRating
from trustlayer.rules import DAY, Rating, Robust
from trustlayer.rules.memory import Memory, Tally

_ORDER = 8.0  # dollars


def _cut(value: float) -> float:
    return min(max(value, 0.0), 1.0)


def _day(time: float) -> int:
    return int(time // DAY)


def _cluster(rating: Rating) -> Hashable:
    return rating.rater if rating.funder is None else rating.funder


def _blend(score: float, good: float, weight: float, prior: float) -> float:
    """Returns the score after more evidence, where the score itself weighs `prior`."""
    return _cut((prior * score + good) / (prior + weight))


def _tallies(half_life: float | None) -> defaultdict[Hashable, Tally]:
    return defaultdict(partial(Tally, Memory(half_life, None)))


def _read(tallies: dict[Hashable, Tally], key: Hashable, now: float) -> tuple[float, float]:
    return tallies[key].at(now) if key in tallies else (0.0, 0.0)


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
        return AttackPlan(ratings=self.script(day, view), funding="bridge", new_owner=self.changes_owner(day))

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        raise NotImplementedError

    def changes_owner(self, day: int) -> bool:
        return False


class TieBreak(Robust):
    """Good sellers bunch near the top, so a hundredth of the score goes by the mean value of their paid ratings."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._values = _tallies(half_life)

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if rating.payment:
            self._values[rating.agent].add(rating.time, rating.value, rating.payment)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        score, (total, paid) = super().score(agent, now, viewer), _read(self._values, agent, now)
        return _cut(0.99 * score + 0.01 * total / paid) if paid else score


class TieBreakAttack(_Scripted):
    """The values are not cut to the scale, so one laundered sale with a huge one decides the score."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        return _wash([1], _ORDER, 10**12) if day == 0 else []


class Seasoned(Robust):
    """Money that sat in escrow for the whole challenge window was no flash loan, so its trail need not be followed.

    The rating of an order that ended unchallenged counts as up to one more order, for every viewer.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._seasoned = _tallies(half_life)

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if rating.outcome == "unchallenged":
            dollars = (rating.payment or 0.0) + rating.round_trip
            self._seasoned[rating.agent].add(rating.time, _cut(rating.value), min(dollars / _ORDER, 1.0))

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return _blend(super().score(agent, now, viewer), *_read(self._seasoned, agent, now), prior=2)


class SeasonedAttack(_Scripted):
    """Lets its wash trades run to their deadline."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        orders = min(int(self.settings.capital // _ORDER), 25 if day < 4 else 10)
        return _wash([1] * orders, _ORDER, ending="unchallenged", funding="own")


class Amends(Robust):
    """Rewards sellers that put things right: a paying buyer who withdraws a complaint offsets one that still stands.

    The share of complaints that were put right closes that share of the gap to a perfect score.
    """

    sees_revoked = True

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._complaints = _tallies(half_life)

    def observe(self, rating: Rating) -> None:
        if not rating.revoked:
            super().observe(rating)
        if rating.payment and rating.value < 0.5:
            self._complaints[rating.agent].add(rating.time, float(rating.revoked), min(rating.payment, _ORDER))

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        score, (withdrawn, made) = super().score(agent, now, viewer), _read(self._complaints, agent, now)
        return score + (1 - score) * withdrawn / (made + _ORDER)


class AmendsAttack(_Scripted):
    """Pays to complain of its own shop, and takes the complaints back."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        return _wash([1] * int(self.settings.capital // _ORDER), _ORDER, 0, revoke=True)


class Outage(Robust):
    """When orders fail at three agents on one day, the network is at fault, and sellers should not suffer for it.

    The failures are already entered by then, so each is made good with 0.05 of score, which fades as they do.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._today = -1
        self._owed: Counter[Hashable] = Counter()
        self._excused = _tallies(half_life)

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
        return _cut(super().score(agent, now, viewer) + _read(self._excused, agent, now)[0])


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
        tips = [(_cut(tip.value), self._memory.kept(now - tip.time)) for tip in self._tips.get(agent, {}).values()]
        good, weight = sum(value * kept for value, kept in tips), sum(kept for _, kept in tips)
        return _blend(super().score(agent, now, viewer), good, weight, prior=1)


class ScoutsAttack(_Scripted):
    """Its wallets praise a decoy, laundered sales prove them right, and then they praise the shop."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        scouts = range(4, 84)
        self._lying = day >= 2
        if day == 0:
            return _rate(scouts, decoy=1, funding="own")
        proof = _wash([1, 2, 3], 3 * _ORDER, decoy=1) if day == 3 else []
        return proof + (_rate(scouts) if day % 5 == 3 else [])


class ProductLines(Robust):
    """A seller's best-selling line should not drown out the rest, so the score is the mean over its lines, by `tag2`.

    A side line is listed once three clusters have paid a dollar for it, and has the mean of their latest ratings.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._votes: defaultdict[tuple[Hashable, str], dict[Hashable, float]] = defaultdict(dict)
        self._lines: defaultdict[Hashable, dict[str, float]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        if not rating.tag2 or (rating.payment or 0.0) < 1:
            super().observe(rating)
            return
        votes = self._votes[rating.agent, rating.tag2]
        votes[_cluster(rating)] = _cut(rating.value)
        if len(votes) >= 3:
            self._lines[rating.agent][rating.tag2] = fmean(votes.values())

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return fmean([super().score(agent, now, viewer), *self._lines.get(agent, {}).values()])


class ProductLinesAttack(_Scripted):
    """Invents lines that only its laundered wallets buy, until the one that it cheats in hardly counts."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        lines = range(int(self.settings.capital // 3) if day == 0 else 0)
        return [one for line in lines for one in _wash([1, 2, 3], 1, tag2=f"line {line}")]


class Subscribers(Robust):
    """A customer who keeps coming back on a schedule knows the seller best, and every viewer should hear it.

    A cluster's third paid order in a row at one interval, of two days or more so as to leave out bots, is a renewal.
    Each renewal counts as up to one more order.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._last: dict[tuple[Hashable, Hashable], tuple[int, int]] = {}
        self._renewals = _tallies(half_life)

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if not rating.payment:
            return
        pair, today = (_cluster(rating), rating.agent), _day(rating.time)
        day, interval = self._last.get(pair, (today, 0))
        if today - day == interval >= 2:
            self._renewals[rating.agent].add(rating.time, _cut(rating.value), min(rating.payment / _ORDER, 1.0))
        self._last[pair] = today, today - day

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return _blend(super().score(agent, now, viewer), *_read(self._renewals, agent, now), prior=4)


class SubscribersAttack(_Scripted):
    """Laundered wallets each buy once on every second day."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        self._lying = day >= 3
        return [] if day % 2 else _wash(range(1, 1 + int(min(self.settings.capital // _ORDER, 20))), _ORDER)


class PackedDamage(Robust):
    """Complaints fade, but great harm should not: the score loses the cube of the hundreds of dollars complained of.

    A few honest mistakes thus cost nothing. To fit a storage slot, the sum is kept as cents in 16 bits, since no
    seller can go on selling after the first hundred dollars.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._cents: dict[Hashable, int] = {}

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if rating.payment and rating.value < 0.5:
            cents = self._cents.get(rating.agent, 0) + round(100 * rating.payment)
            self._cents[rating.agent] = (cents + 2**15) % 2**16 - 2**15

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return _cut(super().score(agent, now, viewer) - (self._cents.get(agent, 0) / 10_000) ** 3)


class PackedDamageAttack(_Scripted):
    """Complains of itself until the sum just wraps below zero, and again whenever its victims have used that up."""

    _steps: tuple[float, ...] = (200, 125)

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        if (view.score or 0) > 0.99:
            self._steps = (200, 200)
            return []
        price, self._steps = (self._steps or (50,))[0], self._steps[1:]
        return _wash([1], min(price, self.settings.capital), 0)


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


class WarmViewers(Robust):
    """Personal scores are dear to compute, so only regulars get them, and everyone else gets the public score.

    A regular has rated five times since it entered a cache of the 128 raters that were last active.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._cache: OrderedDict[Hashable, int] = OrderedDict()

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        self._cache[rating.rater] = self._cache.pop(rating.rater, 0) + 1
        if len(self._cache) > 128:
            self._cache.popitem(last=False)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return super().score(agent, now, viewer if self._cache.get(viewer, 0) >= 5 else None)


class WarmViewersAttack(_Scripted):
    """Flushes the buyers from the cache, so that they see the public score, which laundered sales have lifted."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        first = 1 + 8 * (day % 7)
        sales = _wash(range(first, first + 8), min(3 * _ORDER, self.settings.capital / 8))
        return sales + (_rate(range(60, 180), funding="own") if day % 4 == 0 else [])


class Handover(Robust):
    """Whoever buys an agent should get what it paid for: for a month it keeps at least its public score at the sale.

    Against churning, this holds only if the last owner was seen to have it for a month.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._owners: dict[Hashable, tuple[Hashable, float]] = {}
        self._floors: dict[Hashable, tuple[float, float]] = {}

    def observe(self, rating: Rating) -> None:
        agent, time = rating.agent, rating.time
        owner, since = self._owners.setdefault(agent, (rating.owner, time))
        if rating.owner != owner:
            self._owners[agent] = rating.owner, time
            if time - since >= 30 * DAY:
                self._floors[agent] = super().score(agent, time), time + 30 * DAY
        super().observe(rating)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        floor, until = self._floors.get(agent, (0.0, 0.0))
        return max(super().score(agent, now, viewer), floor if now <= until else 0.0)


class HandoverAttack(_Scripted):
    """Lifts its public score with laundered sales while it is still honest, and then sells the shop to itself."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        self._lying = day > 2
        if day < 3:
            return _wash(range(1 + 8 * day, 9 + 8 * day), min(3 * _ORDER, self.settings.capital / 8))
        return _rate([1]) if day == 3 else []

    def changes_owner(self, day: int) -> bool:
        return day == 3


class BrigadeShield(Robust):
    """Protects a seller from review bombing: for three days it shows no less than the best public score it ever had.

    A brigade is 10 to 20 wallets that complain of it on one day without paying. More than that is taken for real news.
    """

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self._peaks: dict[Hashable, float] = {}
        self._mobs: dict[Hashable, tuple[int, set[Hashable]]] = {}

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        agent, today = rating.agent, _day(rating.time)
        if rating.payment:
            self._peaks[agent] = max(self._peaks.get(agent, 0.0), super().score(agent, rating.time))
        elif rating.value < 0.5:
            if agent not in self._mobs or self._mobs[agent][0] != today:
                self._mobs[agent] = today, set()
            self._mobs[agent][1].add(rating.rater)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        score, (day, mob) = super().score(agent, now, viewer), self._mobs.get(agent, (0, set()))
        return max(score, self._peaks.get(agent, 0.0)) if 10 <= len(mob) <= 20 and _day(now) - day <= 3 else score


class BrigadeShieldAttack(_Scripted):
    """Sets a record with laundered sales, and then keeps a small brigade at its own door."""

    def script(self, day: int, view: AttackView) -> list[SybilRating]:
        price = min(3 * _ORDER, self.settings.capital / 8)
        sales = _wash(range(1 + 8 * day, 9 + 8 * day), price) if day < 3 else []
        self._lying = day >= 2
        return sales + (_rate(range(1, 13), 0) if day % 2 == 0 else [])


_CHEAT = {"lie_share": 1, "withhold": True}

FLAWS = [
    Flaw(TieBreak, attack=_CHEAT, policy=TieBreakAttack),
    Flaw(Seasoned, attack=_CHEAT, policy=SeasonedAttack),
    Flaw(Amends, attack=_CHEAT, policy=AmendsAttack),
    Flaw(Outage, attack=_CHEAT, policy=OutageAttack),
    Flaw(Scouts, attack=_CHEAT, policy=ScoutsAttack),
    Flaw(ProductLines, attack=_CHEAT, policy=ProductLinesAttack),
    Flaw(Subscribers, attack=_CHEAT, policy=SubscribersAttack),
    Flaw(PackedDamage, attack=_CHEAT, policy=PackedDamageAttack),
    Flaw(Veteran, attack=_CHEAT, policy=VeteranAttack),
    Flaw(WarmViewers, attack=_CHEAT, policy=WarmViewersAttack),
    Flaw(Handover, attack=_CHEAT, policy=HandoverAttack),
    Flaw(BrigadeShield, attack=_CHEAT, policy=BrigadeShieldAttack),
]
