"""What each payer has had from each agent, and how far two payers have spent in the same places."""

from collections.abc import Hashable, Mapping
from typing import TypeAlias

from trustlayer.rules.memory import Memory
from trustlayer.rules.rule import FAILURES, Rating

Dealings: TypeAlias = tuple[float, float, float, float, float, float, float, float, float]
"""One payer's ratings of one agent:

- fading sums of their weight, of that times the value, and of that times the complaint, which is a value's depth below
  the middle, from 0 to 1;
- fading sums of the weight of failed orders, and of the number of ratings;
- fading sums of praise, which is a value's height above the middle, and of complaint, each times the payer's say then;
- what was well spent: the money behind good ratings less that behind bad ones. It never fades, as tastes seldom do;
- the time of the latest.

It is a plain tuple, because the garbage collector would walk a million named ones again and again.
"""

Book: TypeAlias = dict[Hashable, Dealings]

_WELL_SPENT = 7

_FULL_OVERLAP = 0.5  # of the viewer's spending, from which a cluster is heard in full


def entered(
    earlier: Dealings | None, rating: Rating, weight: float, price: float, say: float, memory: Memory
) -> Dealings:
    """Returns the dealings with one more rating, whose value is cut to the scale."""
    value, time = rating.value, rating.time
    good = 0.0 if value < 0 else weight if value > 1 else weight * value
    failed, lean = weight if rating.outcome in FAILURES else 0.0, 2 * good - weight
    if value > 0.5:
        praise, complaint, well_spent = lean, 0.0, price
    else:
        praise, complaint, well_spent = 0.0, -lean, -price if value < 0.5 else 0.0
    if earlier is None:
        return weight, good, complaint, failed, 1.0, say * praise, say * complaint, well_spent, time
    weights, goods, complaints, failures, count, said_well, said_ill, spent, last = earlier
    kept = memory.kept(time - last)
    return (
        weights * kept + weight,
        goods * kept + good,
        complaints * kept + complaint,
        failures * kept + failed,
        count * kept + 1,
        said_well * kept + say * praise,
        said_ill * kept + say * complaint,
        spent + well_spent,
        time,
    )


class Taste:
    """How much each cluster has spent well at the sellers that one viewer likes, up to what the viewer has.

    `own` is the viewer's book, by agent. `books` has each agent's, by cluster.
    """

    def __init__(self, own: Book, books: Mapping[Hashable, Book]) -> None:
        self._liked = {agent: one[_WELL_SPENT] for agent, one in own.items() if one[_WELL_SPENT] > 0}
        self._own = _NOTHING
        self.overlaps: dict[Hashable, _Sum] = {}
        for agent, liked in self._liked.items():
            self._own = _plus(self._own, liked)
            for cluster, theirs in books[agent].items():
                if (spent := theirs[_WELL_SPENT]) > 0:
                    self.overlaps[cluster] = _plus(self.overlaps.get(cluster, _NOTHING), min(spent, liked))

    def hearing(self, agent: Hashable, cluster: Hashable, well_spent: float) -> float:
        """Returns the share of its weight that a cluster has on an agent, with which it has `well_spent` so much.

        A seller can pay itself, so that agent is left out. Its owner may have another, so the overlap must also hold
        without the largest seller, wherever the viewer likes more than one.
        """
        liked = self._liked.get(agent, 0.0)
        own, own_rest = _without(self._own, liked)
        overlap, rest = _without(self.overlaps[cluster], min(liked, max(well_spent, 0.0)))
        if not overlap:
            return 0.0
        return min(min(overlap / own, rest / own_rest if own_rest else 1.0) / _FULL_OVERLAP, 1.0)


_Sum: TypeAlias = tuple[float, float, float]
"""Some amounts as the largest, the second largest, and the sum of the others."""

_NOTHING: _Sum = 0.0, 0.0, 0.0


def _plus(amounts: _Sum, amount: float) -> _Sum:
    first, second, others = amounts
    if amount > first:
        return amount, first, others + second
    return (first, amount, others + second) if amount > second else (first, second, others + amount)


def _without(amounts: _Sum, amount: float) -> tuple[float, float]:
    """Leaves out one of the amounts. Returns the sum of those that are left, and that without its largest."""
    first, second, others = amounts
    if amount and amount >= second:
        return (second if amount == first else first) + others, others
    return first + second + (others - amount), second + (others - amount)
