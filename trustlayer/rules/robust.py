"""Our own rule, made of what the audit teaches. docs/rules.md gives the attack behind each part."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass, field
from functools import partial
from math import copysign
from typing import TypeAlias

from trustlayer.rules.memory import Memory, Tally
from trustlayer.rules.rule import Rating, TrustRule

_MOST_FROM_A_CLUSTER = 3.0  # orders' worth of evidence on one agent
_FULL_OVERLAP = 0.5  # of the viewer's spending, from which a cluster is heard in full
_WAIVED = 2.0  # clusters' worth of complaints: one for an honest mistake, and one that may be extortion
_COMPLAINT = 3.0  # times the weight of any other rating
_ENOUGH = 2.0  # orders' worth of known clusters, from which strangers are not heard
_OWN_UNPAID = 0.25  # of a paid rating's weight, for the viewer's own
_ORDER = 8.0  # dollars that make one order's worth of evidence
_LEAST_FAILURE = 0.01  # dollars, so that failing a free order counts too
_BAND = 0.01  # on each side of a half: unpaid ratings stay inside it, and paid ones outside


@dataclass(slots=True)
class _Evidence:
    """Fading sums of weight, of weighted value, and of complaint: a value's depth below the middle, from 0 to 1."""

    weight: float = 0.0
    good: float = 0.0
    complaint: float = 0.0


@dataclass(slots=True)
class _PairEvidence(_Evidence):
    """One cluster's ratings of one agent, as of `time`: weighed as orders, and again by the money paid.

    `well_spent` is the money behind good ratings less that behind bad ones. It never fades, as tastes seldom do.
    `failed` is the part of `paid` whose orders failed.
    It is all one flat object since there may be millions, and the garbage collector visits each.
    """

    paid: float = 0.0
    paid_good: float = 0.0
    paid_complaint: float = 0.0
    well_spent: float = 0.0
    failed: float = 0.0
    time: float = 0.0

    def add(self, value: float, price: float, has_failed: bool, kept: float) -> None:
        weight, depth = 1.0 if price > 0 else _OWN_UNPAID, 1 - 2 * value if value < 0.5 else 0.0
        self.weight = self.weight * kept + weight
        self.good = self.good * kept + weight * value
        self.complaint = self.complaint * kept + weight * depth
        self.paid = self.paid * kept + price
        self.paid_good = self.paid_good * kept + price * value
        self.paid_complaint = self.paid_complaint * kept + price * depth
        self.well_spent += price if value > 0.5 else -price if value < 0.5 else 0.0
        self.failed = self.failed * kept + (price if has_failed else 0.0)


_Book: TypeAlias = dict[Hashable, _PairEvidence]


@dataclass(slots=True)
class _Rater:
    """A viewer needs a book of its own ratings alone. Few ever ask, so they wait in `unentered`."""

    cluster: Hashable
    orders: int = 0
    spent: float = 0.0
    book: _Book = field(default_factory=dict)
    unentered: list[Rating] = field(default_factory=list)


class Robust(TrustRule):
    """Beta over the money that changed sides, with a failed order as the worst rating.

    Raters who share a funder count as one cluster. A cluster's weight grows with what it has spent at sellers that
    the viewer also liked. In a source that is no registry and knows no payments, each rating stands for an order.
    """

    personal = True
    sees_failures = True
    ignores_unpaid = True

    def __init__(self, half_life: float | None = None, evidence: Set[str] = frozenset({"payment"})) -> None:
        self._memory = Memory(half_life, None)
        self._needs_money = "payment" in evidence or "registry" in evidence
        self._order = _ORDER if self._needs_money else 1.0
        self._by_agent: defaultdict[Hashable, _Book] = defaultdict(dict)
        self._by_cluster: defaultdict[Hashable, _Book] = defaultdict(dict)
        self._raters: dict[Hashable, _Rater] = {}
        self._unpaid: defaultdict[Hashable, Tally] = defaultdict(partial(Tally, self._memory))
        self._failed_orders: set[int | None] = set()
        self._failed_agents: set[Hashable] = set()

    def observe(self, rating: Rating) -> None:
        if rating.failed:
            if rating.order is not None and rating.order in self._failed_orders:
                return
            self._failed_orders.add(rating.order)
            self._failed_agents.add(rating.agent)
            price = max((rating.payment or 0.0) + rating.round_trip, _LEAST_FAILURE)
            rating = rating._replace(value=0.0, payment=price)
        if (rater := self._raters.get(rating.rater)) is None:
            rater = self._raters[rating.rater] = _Rater(rating.rater)
        rater.unentered.append(rating)
        if (price := self._price(rating)) > 0:
            cluster = rater.cluster = rating.rater if rating.funder is None else rating.funder
            self._by_agent[rating.agent][cluster] = self._enter(self._by_cluster[cluster], rating, price)
            rater.orders += 1
            rater.spent += price
        elif not rating.round_trip:
            self._unpaid[rating.agent].add(rating.time, min(max(rating.value, 0.0), 1.0), 1.0)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        asking = self._raters.get(viewer)
        if asking is not None and asking.orders and (agent in self._by_agent or agent in self._own_book(asking)):
            score = self._as_seen_by(asking, agent, now)
        elif agent in self._by_agent:
            good, weight, _ = self._crowd(agent, now)
            score = (good + 1) / (weight + 2)
        else:
            good, weight = self._unpaid[agent].at(now)
            return 0.5 + _BAND * (2 * good - weight) / (weight + 2)
        lead = score - 0.5
        if self._needs_money and 0 < abs(lead) < 2 * _BAND:
            return 0.5 + copysign(_BAND, lead) + lead / 2
        return score

    def _as_seen_by(self, viewer: _Rater, agent: Hashable, now: float) -> float:
        own = self._own_book(viewer)
        known = self._similar_raters(agent, now, viewer, own)
        if mine := own.get(agent):  # one's own word needs no second witness
            kept = self._memory.kept(now - mine.time)
            known.weight += mine.weight * kept
            known.good += mine.good * kept
            known.complaint += mine.complaint * kept
        lacking, reliability = max(_ENOUGH - known.weight, 0.0), 1.0
        if lacking or agent in self._failed_agents:
            good, weight, failed = self._crowd(agent, now, viewer.cluster)
            heard = lacking / max(weight, lacking) if lacking else 0.0
            known.weight, known.good = known.weight + heard * weight, known.good + heard * good
            reliability = 1 - failed / (weight + 2)  # a failure is the market's word, so it is never waived
        return reliability * (known.good + 1) / (known.weight + (_COMPLAINT - 1) * known.complaint + 2)

    def _own_book(self, viewer: _Rater) -> _Book:
        for rating in viewer.unentered:
            self._enter(viewer.book, rating, self._price(rating))
        viewer.unentered.clear()
        return viewer.book

    def _price(self, rating: Rating) -> float:
        return (rating.payment or 0.0) if self._needs_money else 1.0

    def _enter(self, book: _Book, rating: Rating, price: float) -> _PairEvidence:
        if (pair := book.get(rating.agent)) is None:
            pair = book[rating.agent] = _PairEvidence(time=rating.time)
        kept = self._memory.kept(rating.time - pair.time)
        pair.add(min(max(rating.value, 0.0), 1.0), price, rating.failed, kept)
        pair.time = rating.time
        return pair

    def _similar_raters(self, agent: Hashable, now: float, viewer: _Rater, own: _Book) -> _Evidence:
        """Sums the paid ratings of clusters that share the viewer's taste, less the loudest complaints.

        Payments to the scored agent are ignored, because its owner could have paid them to itself.
        """
        liked = {other: one.well_spent for other, one in own.items() if one.well_spent > 0 and other != agent}
        full, known, complaints = _FULL_OVERLAP * sum(liked.values()), _Evidence(), []
        for cluster, pair in self._by_agent.get(agent, {}).items():
            theirs = self._by_cluster[cluster]
            if liked.keys().isdisjoint(theirs.keys()) or cluster == viewer.cluster:
                continue
            overlap = sum(min(liked[other], max(theirs[other].well_spent, 0)) for other in _shared(liked, theirs))
            if overlap:
                orders = min(pair.paid * viewer.orders / viewer.spent, pair.weight, _MOST_FROM_A_CLUSTER)
                per_dollar = orders * self._memory.kept(now - pair.time) / pair.paid
                heard = min(overlap / full, 1)
                known.weight += heard * per_dollar * pair.paid
                known.good += heard * per_dollar * pair.paid_good
                complaints.append((per_dollar * pair.paid_complaint, heard))

        unheard = _WAIVED
        for complaint, heard in sorted(complaints, reverse=True):
            waived = min(heard, unheard)
            known.weight -= complaint * waived
            known.complaint += complaint * (heard - waived)
            unheard -= waived
        return known

    def _crowd(self, agent: Hashable, now: float, own_cluster: Hashable = None) -> tuple[float, float, float]:
        """Returns the good evidence of every cluster alike, all of it, and others' failed orders, in orders' worth."""
        good = weight = failed = 0.0
        for cluster, pair in self._by_agent.get(agent, {}).items():
            per_dollar = min(_MOST_FROM_A_CLUSTER / pair.paid, 1 / self._order)
            per_dollar *= self._memory.kept(now - pair.time)
            good, weight = good + per_dollar * pair.paid_good, weight + per_dollar * pair.paid
            if cluster != own_cluster:
                failed += per_dollar * pair.failed
        return good, weight, failed


def _shared(liked: dict[Hashable, float], theirs: _Book) -> list[Hashable]:
    """Returns the agents in both, in an order that owes nothing to hashes, so that sums repeat to the last digit."""
    return (
        [one for one in liked if one in theirs] if len(liked) < len(theirs) else [one for one in theirs if one in liked]
    )
