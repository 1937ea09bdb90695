"""Our own rule, made of what the audit teaches. docs/rules.md gives the attack behind each part."""

from collections import defaultdict
from collections.abc import Hashable, Set
from dataclasses import dataclass, field
from functools import partial
from math import cbrt, copysign

from trustlayer.rules.dealings import Book, Taste, entered
from trustlayer.rules.memory import DAY, Memory, Tally
from trustlayer.rules.rule import FAILURES, Rating, TrustRule

_WEEK = 7 * DAY
_ORDER = 8.0  # dollars that make one order's worth of evidence
_MOST_FROM_A_CLUSTER = 3.0  # orders' worth of evidence on one agent
_FIRST_DAY = 3.0  # good orders, whose score is the ceiling after one day
_TIE_BREAK = 0.03  # of what a score has above the ceiling
_WAIVED = 2  # clusters' complaints: one for an honest mistake, and one that may be extortion
_TOLERANCE = 0.25  # of the praise, up to which a stranger waives them
_COMPLAINT = 3.0  # times the weight of any other rating
_ENOUGH = 2.0  # orders' worth of known clusters, from which strangers are not heard
_MOST_SAY = 8  # a new cluster has 1, and gets 1 more each week
_OWN_UNPAID = 0.25  # of a paid rating's weight, for the viewer's own
_LEAST_FAILURE = 0.01  # dollars, so that failing a free order counts too
_BAND = 0.01  # on each side of a half: unpaid ratings stay inside it, and paid ones outside


@dataclass(slots=True)
class _Viewer:
    """A rater that has asked for a score. `book` has its own ratings by agent, weighed as orders."""

    cluster: Hashable
    orders: int = 0
    spent: float = 0.0
    book: Book = field(default_factory=dict)


class Robust(TrustRule):
    """Beta over the money that changed sides, under a ceiling that only time lifts.

    A failed order is the worst rating. Raters who share a funder count as one cluster. A cluster's weight grows with
    what it has spent at sellers that the viewer also liked, or for a stranger with how long it has been paying. In a
    source that is no registry and knows no payments, each rating stands for an order.
    """

    personal = True
    sees_failures = True
    ignores_unpaid = True

    def __init__(self, half_life: float | None = None, evidence: Set[str] = frozenset({"payment"})) -> None:
        self._memory = Memory(half_life, None)
        self._needs_money = "payment" in evidence or "registry" in evidence
        self._order = _ORDER if self._needs_money else 1.0
        self._by_agent: dict[Hashable, Book] = {}
        self._first_paid: dict[Hashable, float] = {}  # by cluster
        self._days: dict[Hashable, tuple[float, float]] = {}  # with paid praise, and the time of the latest
        self._unpaid: defaultdict[Hashable, Tally] = defaultdict(partial(Tally, self._memory))
        self._failed_orders: set[int | None] = set()
        self._failed_agents: set[Hashable] = set()
        self._unentered: defaultdict[Hashable, list[Rating]] = defaultdict(list)  # by rater, since few ever ask
        self._viewers: dict[Hashable, _Viewer] = {}
        self._tastes: dict[Hashable, Taste] = {}  # until the next rating

    def observe(self, rating: Rating) -> None:
        if rating.outcome in FAILURES:
            if rating.order is not None and rating.order in self._failed_orders:
                return
            self._failed_orders.add(rating.order)
            self._failed_agents.add(rating.agent)
            price = max((rating.payment or 0.0) + rating.round_trip, _LEAST_FAILURE)
            rating = rating._replace(value=0.0, payment=price)
        rater, agent, value, time, _, funder = rating[:6]
        self._unentered[rater].append(rating)
        if (price := self._price(rating)) > 0:
            cluster = rater if funder is None else funder
            say = min(1 + (time - self._first_paid.setdefault(cluster, time)) // _WEEK, _MOST_SAY)
            if (book := self._by_agent.get(agent)) is None:
                book = self._by_agent[agent] = {}
            book[cluster] = entered(book.get(cluster), rating, price, price, say, self._memory)
            if value > 0.5:
                days, last = self._days.get(agent) or (0.0, time - DAY)
                self._days[agent] = days * self._memory.kept(time - last) + min((time - last) / DAY, 1.0), time
            self._tastes.clear()
        elif not rating.round_trip:
            self._unpaid[agent].add(time, min(max(value, 0.0), 1.0), 1.0)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        asking = self._viewer(viewer)
        if asking is not None and asking.orders and (agent in self._by_agent or agent in asking.book):
            if viewer not in self._tastes:
                self._tastes[viewer] = Taste(asking.book, self._by_agent)
            score = self._as_seen_by(asking, self._tastes[viewer], agent, now)
        elif agent in self._by_agent:
            score = self._under_ceiling(agent, now, self._as_seen_by_a_stranger(agent, now))
        else:
            good, weight = self._unpaid[agent].at(now)
            return 0.5 + _BAND * (2 * good - weight) / (weight + 2)
        lead = score - 0.5
        if self._needs_money and 0 < abs(lead) < 2 * _BAND:
            return 0.5 + copysign(_BAND, lead) + lead / 2
        return score

    def _price(self, rating: Rating) -> float:
        return (rating.payment or 0.0) if self._needs_money else 1.0

    def _viewer(self, rater: Hashable | None) -> _Viewer | None:
        for rating in self._unentered.pop(rater, ()):
            viewer, price = self._viewers.setdefault(rater, _Viewer(rater)), self._price(rating)
            earlier, weight = viewer.book.get(rating.agent), 1.0 if price > 0 else _OWN_UNPAID
            viewer.book[rating.agent] = entered(earlier, rating, weight, price, 1.0, self._memory)
            if price > 0:
                viewer.cluster = rater if rating.funder is None else rating.funder
                viewer.orders, viewer.spent = viewer.orders + 1, viewer.spent + price
        return self._viewers.get(rater)

    def _under_ceiling(self, agent: Hashable, now: float, score: float) -> float:
        days, last = self._days.get(agent, (0.0, now))
        orders = _FIRST_DAY * cbrt(max(days * self._memory.kept(now - last), 1.0))
        ceiling = (orders + 1) / (orders + 2)
        return score if score <= ceiling else ceiling + _TIE_BREAK * (score - ceiling)

    def _as_seen_by(self, viewer: _Viewer, taste: Taste, agent: Hashable, now: float) -> float:
        good, weight, complaint = self._similar_raters(viewer, taste, agent, now)
        if mine := viewer.book.get(agent):  # one's own word needs no second witness
            own_weight, own_good, own_complaint, *_, time = mine
            kept = self._memory.kept(now - time)
            good, weight, complaint = (
                good + own_good * kept,
                weight + own_weight * kept,
                complaint + own_complaint * kept,
            )
        lacking, reliability = max(_ENOUGH - weight, 0.0), 1.0
        if lacking or agent in self._failed_agents:
            crowd_good, crowd, failed = self._crowd(agent, now, viewer.cluster)
            heard = lacking / max(crowd, lacking) if lacking else 0.0
            good, weight = good + heard * crowd_good, weight + heard * crowd
            reliability = 1 - failed / (crowd + 2)  # a failure is the market's word, so it is never waived
        return reliability * self._under_ceiling(agent, now, (good + 1) / (weight + (_COMPLAINT - 1) * complaint + 2))

    def _similar_raters(self, viewer: _Viewer, taste: Taste, agent: Hashable, now: float) -> tuple[float, float, float]:
        """Returns the praise, weight and complaint of clusters with the viewer's taste, less the loudest complaints."""
        goods = weights = complaints = 0.0
        voiced, usual_price = [], viewer.spent / viewer.orders
        for cluster, dealings in self._by_agent.get(agent, {}).items():
            if cluster not in taste.overlaps or cluster == viewer.cluster:
                continue
            paid, good, complaint, _, orders, _, _, well_spent, time = dealings
            if heard := taste.hearing(agent, cluster, well_spent):
                per_dollar = (
                    min(paid / usual_price, orders, _MOST_FROM_A_CLUSTER) / paid * self._memory.kept(now - time)
                )
                goods, weights = goods + heard * per_dollar * good, weights + heard * per_dollar * paid
                if complaint:
                    voiced.append((per_dollar * complaint, heard))

        unheard: float = _WAIVED
        for complaint, heard in sorted(voiced, reverse=True):
            waived = min(heard, unheard)
            weights, complaints = weights - complaint * waived, complaints + complaint * (heard - waived)
            unheard -= waived
        return goods, weights, complaints

    def _crowd(self, agent: Hashable, now: float, own_cluster: Hashable) -> tuple[float, float, float]:
        """Returns the praise of every cluster alike, all its weight, and others' failed orders."""
        goods = weights = failures = 0.0
        for cluster, (paid, good, _, failed, _, _, _, _, time) in self._by_agent.get(agent, {}).items():
            per_dollar = self._per_dollar(paid, now - time)
            goods, weights = goods + per_dollar * good, weights + per_dollar * paid
            if failed and cluster != own_cluster:
                failures += per_dollar * failed
        return goods, weights, failures

    def _as_seen_by_a_stranger(self, agent: Hashable, now: float) -> float:
        """Returns the lower of two scores: with all clusters alike, and with each rating weighed by its say."""
        goods = weights = 0.0
        praise: float = _MOST_SAY  # one old customer's, so that the second score is low only on evidence
        complaints, said = [], []
        for paid, good, complaint, failed, _, said_well, said_ill, _, time in self._by_agent[agent].values():
            per_dollar = self._per_dollar(paid, now - time)
            goods, weights = goods + per_dollar * good, weights + per_dollar * paid
            praise += per_dollar * said_well
            if complaint:
                complaints.append(per_dollar * (complaint - failed))
                said.append(per_dollar * said_ill)
        waived = min(sum(sorted(complaints)[-_WAIVED:]), _TOLERANCE * goods)
        by_say = praise / (praise + _COMPLAINT * sum(sorted(said)[:-_WAIVED]))
        return min((goods + 1) / (weights - waived + 2), by_say)

    def _per_dollar(self, paid: float, age: float) -> float:
        """Returns the orders' worth of each dollar that a cluster has paid."""
        is_capped = paid > _MOST_FROM_A_CLUSTER * self._order
        return (_MOST_FROM_A_CLUSTER / paid if is_capped else 1 / self._order) * self._memory.kept(age)
