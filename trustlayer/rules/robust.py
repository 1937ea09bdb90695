"""Our own rule, made of what the audit teaches. docs/rules.md gives the attack behind each part."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass
from typing import TypeAlias

from trustlayer.rules.memory import Memory
from trustlayer.rules.rule import Rating, TrustRule

_MOST_FROM_A_VOICE = 3.0  # orders' worth of evidence on one agent
_FULL_OVERLAP = 0.5  # of the viewer's spending, from which a voice is heard in full
_WAIVED = 2.0  # voices' worth of complaints: one for an honest mistake, and one that may be extortion
_COMPLAINT = 3.0  # times the weight of any other rating
_ENOUGH = 2.0  # orders' worth of known voices, from which strangers are not heard
_UNPAID = 0.25  # of a paid rating's weight


@dataclass(slots=True)
class _Evidence:
    """Fading sums of weight, of weighted value, and of complaint: a value's depth below the middle, from 0 to 1."""

    weight: float = 0.0
    good: float = 0.0
    complaint: float = 0.0

    def add(self, value: float, weight: float, kept: float) -> None:
        self.weight = self.weight * kept + weight
        self.good = self.good * kept + weight * value
        self.complaint = self.complaint * kept + (weight * (1 - 2 * value) if value < 0.5 else 0.0)


@dataclass(slots=True)
class _Dealings:
    """One voice's ratings of one agent: weighed as orders, and by the money paid. Both stand as of `time`.

    `well_spent` is the money behind good ratings less that behind bad ones. It never fades, as tastes seldom do.
    """

    rated: _Evidence
    paid: _Evidence
    time: float = 0.0
    well_spent: float = 0.0


_Book: TypeAlias = dict[Hashable, _Dealings]


class Robust(TrustRule):
    """Beta over voices, each heard as far as it has spent its money where the viewer has.

    A voice is all the raters with one funder. In a source that knows no payments, each rating stands for an order.
    """

    personal = True

    def __init__(self, half_life: float | None = None, evidence: Set[str] = frozenset({"payment"})) -> None:
        self._memory = Memory(half_life, None)
        self._knows_payments = "payment" in evidence
        self._by_agent: defaultdict[Hashable, _Book] = defaultdict(dict)
        self._by_voice: defaultdict[Hashable, _Book] = defaultdict(dict)
        self._by_member: defaultdict[Hashable, _Book] = defaultdict(dict)  # of a voice that is not its own
        self._unentered: defaultdict[Hashable, list[Rating]] = defaultdict(list)  # since few members ever ask
        self._voices: dict[Hashable, Hashable] = {}
        self._orders: dict[Hashable, tuple[int, float]] = {}  # each rater's count, and their sum

    def observe(self, rating: Rating) -> None:
        rater, price = rating.rater, self._price(rating)
        voice = rater if rating.funder is None else rating.funder
        self._by_agent[rating.agent][voice] = self._enter(self._by_voice[voice], rating, price)
        if voice != rater:
            self._voices[rater] = voice
            self._unentered[rater].append(rating)
        if price > 0:
            orders, spent = self._orders.get(rater, (0, 0.0))
            self._orders[rater] = orders + 1, spent + price

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        if viewer not in self._orders:
            good, weight = self._crowd(agent, now)
            return (good + 1) / (weight + 2)

        own = (self._by_member if viewer in self._voices else self._by_voice)[viewer]
        for rating in self._unentered.pop(viewer, ()):
            self._enter(own, rating, self._price(rating))
        known = self._kin(agent, now, viewer, own)
        if mine := own.get(agent):  # one's own word needs no second witness
            kept = self._memory.kept(now - mine.time)
            known.weight += mine.rated.weight * kept
            known.good += mine.rated.good * kept
            known.complaint += mine.rated.complaint * kept
        if (lacking := _ENOUGH - known.weight) > 0:
            good, weight = self._crowd(agent, now)
            heard = lacking / max(weight, lacking)
            known.weight, known.good = known.weight + heard * weight, known.good + heard * good
        return (known.good + 1) / (known.weight + (_COMPLAINT - 1) * known.complaint + 2)

    def _price(self, rating: Rating) -> float:
        return (rating.payment or 0.0) if self._knows_payments else 1.0

    def _enter(self, book: _Book, rating: Rating, price: float) -> _Dealings:
        if (dealings := book.get(rating.agent)) is None:
            dealings = book[rating.agent] = _Dealings(_Evidence(), _Evidence())
        value, kept = min(max(rating.value, 0.0), 1.0), self._memory.kept(rating.time - dealings.time)
        dealings.rated.add(value, 1.0 if price > 0 else _UNPAID, kept)
        dealings.paid.add(value, price, kept)
        dealings.time = rating.time
        dealings.well_spent += price if value > 0.5 else -price if value < 0.5 else 0.0
        return dealings

    def _kin(self, agent: Hashable, now: float, viewer: Hashable, own: _Book) -> _Evidence:
        """The paid ratings of voices that share the viewer's taste, less the loudest complaints.

        Spending on the agent itself earns no hearing, since that money may have come home.
        """
        liked = {other: one.well_spent for other, one in own.items() if one.well_spent > 0 and other != agent}
        full, (count, spent) = _FULL_OVERLAP * sum(liked.values()), self._orders[viewer]
        known, complaints, own_voice = _Evidence(), [], self._voices.get(viewer, viewer)
        for voice, dealings in self._by_agent.get(agent, {}).items():
            theirs, paid = self._by_voice[voice], dealings.paid
            if voice == own_voice or len(theirs) == 1 or not paid.weight > 0:
                continue
            overlap = sum(min(liked[other], max(theirs[other].well_spent, 0)) for other in _shared(liked, theirs))
            if overlap:
                orders = min(paid.weight * count / spent, dealings.rated.weight, _MOST_FROM_A_VOICE)
                per_dollar, heard = (
                    orders * self._memory.kept(now - dealings.time) / paid.weight,
                    min(overlap / full, 1),
                )
                known.weight += heard * per_dollar * paid.weight
                known.good += heard * per_dollar * paid.good
                complaints.append((per_dollar * paid.complaint, heard))

        unheard = _WAIVED
        for complaint, heard in sorted(complaints, reverse=True):
            waived = min(heard, unheard)
            known.weight -= complaint * waived
            known.complaint += complaint * (heard - waived)
            unheard -= waived
        return known

    def _crowd(self, agent: Hashable, now: float) -> tuple[float, float]:
        """Good and all evidence from every voice alike, which is all there is for a viewer with no record."""
        good = weight = 0.0
        for dealings in self._by_agent.get(agent, {}).values():
            rated = dealings.rated
            share = min(_MOST_FROM_A_VOICE / rated.weight, 1) * self._memory.kept(now - dealings.time)
            good, weight = good + share * rated.good, weight + share * rated.weight
        return good, weight


def _shared(liked: dict[Hashable, float], theirs: _Book) -> list[Hashable]:
    """In an order that owes nothing to hashes, so that sums repeat to the last digit."""
    return (
        [one for one in liked if one in theirs] if len(liked) < len(theirs) else [one for one in theirs if one in liked]
    )
