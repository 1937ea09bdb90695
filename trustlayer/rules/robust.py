"""Our own rule, made of what the audit teaches. docs/rules.md gives the attack behind each part."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass, field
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


@dataclass(slots=True)
class _Dealings(_Evidence):
    """One voice's ratings of one agent, as of `time`: weighed as orders, and again by the money paid.

    `well_spent` is the money behind good ratings less that behind bad ones. It never fades, as tastes seldom do.
    It is all one flat object since there may be millions, and the garbage collector visits each.
    """

    paid: float = 0.0
    paid_good: float = 0.0
    paid_complaint: float = 0.0
    well_spent: float = 0.0
    time: float = 0.0

    def add(self, value: float, price: float, kept: float) -> None:
        weight, depth = 1.0 if price > 0 else _UNPAID, 1 - 2 * value if value < 0.5 else 0.0
        self.weight = self.weight * kept + weight
        self.good = self.good * kept + weight * value
        self.complaint = self.complaint * kept + weight * depth
        self.paid = self.paid * kept + price
        self.paid_good = self.paid_good * kept + price * value
        self.paid_complaint = self.paid_complaint * kept + price * depth
        self.well_spent += price if value > 0.5 else -price if value < 0.5 else 0.0


_Book: TypeAlias = dict[Hashable, _Dealings]


@dataclass(slots=True)
class _Rater:
    """One that shares a voice needs a book of its own as a viewer. Few ever ask, so its ratings wait in `unentered`."""

    voice: Hashable
    orders: int = 0
    spent: float = 0.0
    book: _Book = field(default_factory=dict)
    unentered: list[Rating] = field(default_factory=list)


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
        self._raters: dict[Hashable, _Rater] = {}

    def observe(self, rating: Rating) -> None:
        price, voice = self._price(rating), rating.rater if rating.funder is None else rating.funder
        self._by_agent[rating.agent][voice] = self._enter(self._by_voice[voice], rating, price)
        if (rater := self._raters.get(rating.rater)) is None:
            rater = self._raters[rating.rater] = _Rater(rating.rater)
        if voice != rating.rater:
            rater.voice = voice
            rater.unentered.append(rating)
        if price > 0:
            rater.orders += 1
            rater.spent += price

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        if (asking := self._raters.get(viewer)) is None or not asking.orders:
            good, weight = self._crowd(agent, now)
            return (good + 1) / (weight + 2)

        own = self._by_voice[viewer] if asking.voice == viewer else asking.book
        for rating in asking.unentered:
            self._enter(own, rating, self._price(rating))
        asking.unentered.clear()
        known = self._kin(agent, now, asking, own)
        if mine := own.get(agent):  # one's own word needs no second witness
            kept = self._memory.kept(now - mine.time)
            known.weight += mine.weight * kept
            known.good += mine.good * kept
            known.complaint += mine.complaint * kept
        if (lacking := _ENOUGH - known.weight) > 0:
            good, weight = self._crowd(agent, now)
            heard = lacking / max(weight, lacking)
            known.weight, known.good = known.weight + heard * weight, known.good + heard * good
        return (known.good + 1) / (known.weight + (_COMPLAINT - 1) * known.complaint + 2)

    def _price(self, rating: Rating) -> float:
        return (rating.payment or 0.0) if self._knows_payments else 1.0

    def _enter(self, book: _Book, rating: Rating, price: float) -> _Dealings:
        if (dealings := book.get(rating.agent)) is None:
            dealings = book[rating.agent] = _Dealings(time=rating.time)
        dealings.add(min(max(rating.value, 0.0), 1.0), price, self._memory.kept(rating.time - dealings.time))
        dealings.time = rating.time
        return dealings

    def _kin(self, agent: Hashable, now: float, viewer: _Rater, own: _Book) -> _Evidence:
        """The paid ratings of voices that share the viewer's taste, less the loudest complaints.

        Spending on the agent itself earns no hearing, since that money may have come home.
        """
        liked = {other: one.well_spent for other, one in own.items() if one.well_spent > 0 and other != agent}
        full, known, complaints = _FULL_OVERLAP * sum(liked.values()), _Evidence(), []
        for voice, dealings in self._by_agent.get(agent, {}).items():
            theirs = self._by_voice[voice]
            if liked.keys().isdisjoint(theirs.keys()) or voice == viewer.voice or not dealings.paid > 0:
                continue
            overlap = sum(min(liked[other], max(theirs[other].well_spent, 0)) for other in _shared(liked, theirs))
            if overlap:
                orders = min(dealings.paid * viewer.orders / viewer.spent, dealings.weight, _MOST_FROM_A_VOICE)
                per_dollar = orders * self._memory.kept(now - dealings.time) / dealings.paid
                heard = min(overlap / full, 1)
                known.weight += heard * per_dollar * dealings.paid
                known.good += heard * per_dollar * dealings.paid_good
                complaints.append((per_dollar * dealings.paid_complaint, heard))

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
            share = min(_MOST_FROM_A_VOICE / dealings.weight, 1) * self._memory.kept(now - dealings.time)
            good, weight = good + share * dealings.good, weight + share * dealings.weight
        return good, weight


def _shared(liked: dict[Hashable, float], theirs: _Book) -> list[Hashable]:
    """In an order that owes nothing to hashes, so that sums repeat to the last digit."""
    return (
        [one for one in liked if one in theirs] if len(liked) < len(theirs) else [one for one in theirs if one in liked]
    )
