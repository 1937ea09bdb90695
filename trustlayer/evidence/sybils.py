"""Groups of raters that look like one owner's wallets. A suspicion with its reasons, never a proof."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from scipy.cluster.hierarchy import DisjointSet
from scipy.special import pdtrc

from trustlayer.rules import Rating
from trustlayer.rules.memory import DAY

_ALIKE = 0.8  # of two raters' acts, in common
_ENOUGH = 3  # acts in common, or raters with the very same acts, so that chance is an unlikely cause
_NEIGHBOURS = 8  # earlier raters of the same act that each is compared with; links then chain through a ring
_CHANCE = 0.01  # of a burst as large on any day, if raters came at random
_CROWD = 10
_MOSTLY, _SELDOM = 0.8, 0.05

_Act: TypeAlias = tuple[Hashable, bool, int]  # an agent, whether it was rated well, and the day


class Cluster(NamedTuple):
    """`ratings` counts the cluster's ratings of each agent, most first."""

    raters: list[Hashable]
    ratings: dict[Hashable, int]
    reasons: list[str]


def suspected_clusters(ratings: Iterable[Rating]) -> list[Cluster]:
    """Raters are linked if they act in lockstep, come in a passing crowd, or share a funder and a habit.

    The cluster with the most ratings comes first.
    """
    by_rater: defaultdict[Hashable, list[Rating]] = defaultdict(list)
    for rating in ratings:
        by_rater[rating.rater].append(rating)
    knows_payments = any(rating.payment for own in by_rater.values() for rating in own)
    by_funder: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    for rater, own in by_rater.items():
        by_funder[rater if own[0].funder is None else own[0].funder].append(rater)

    in_step, passing = list(_in_lockstep(by_rater)), list(_passing_crowds(by_rater))
    kin = [
        raters
        for raters in by_funder.values()
        if len(raters) > 1 and _habits([one for rater in raters for one in by_rater[rater]], knows_payments)
    ]
    linked = DisjointSet(rater for group in in_step + passing + kin for rater in group)
    for first, *others in in_step + passing + kin:
        for other in others:
            linked.merge(first, other)

    signs = {
        "rate the same agents alike on the same days": {rater for group in in_step for rater in group},
        "rated once and left, in a market where most raters return": {rater for group in passing for rater in group},
    }
    clusters = []
    for members in linked.subsets():
        raters = sorted(members, key=str)
        given = [rating for rater in raters for rating in by_rater[rater]]
        funder, funded = Counter(by_rater[rater][0].funder for rater in raters).most_common(1)[0]
        reasons = [f"{len(members & showing)} {sign}" for sign, showing in signs.items() if members & showing]
        reasons += [f"{funded} trace back to the funder {funder}"] * (funder is not None and funded > 1)
        counts = dict(Counter(rating.agent for rating in given).most_common())
        clusters.append(Cluster(raters, counts, reasons + _habits(given, knows_payments)))
    return sorted(clusters, key=lambda cluster: (-sum(cluster.ratings.values()), str(cluster.raters[0])))


def _in_lockstep(by_rater: dict[Hashable, list[Rating]]) -> Iterator[Sequence[Hashable]]:
    by_record: defaultdict[frozenset[_Act], list[Hashable]] = defaultdict(list)
    for rater, own in by_rater.items():
        by_record[frozenset((one.agent, one.value > 0.5, int(one.time // DAY)) for one in own)].append(rater)
    by_act: defaultdict[_Act, list[frozenset[_Act]]] = defaultdict(list)
    for record in by_record:
        for act in record if len(record) >= _ENOUGH else ():
            by_act[act].append(record)

    days = [day for record in by_record for *_, day in record]
    span = max(days, default=0) - min(days, default=0) + 1
    yield from _bursts({record: raters for record, raters in by_record.items() if len(record) < _ENOUGH}, span)
    yield from (raters for record, raters in by_record.items() if len(record) >= _ENOUGH and len(raters) > 1)
    for records in by_act.values():
        for place, record in enumerate(records):
            for other in records[max(place - _NEIGHBOURS, 0) : place]:
                if min(len(record), len(other)) >= _ALIKE * max(len(record), len(other)) and _are_alike(record, other):
                    yield by_record[record] + by_record[other]


def _are_alike(record: frozenset[_Act], other: frozenset[_Act]) -> bool:
    shared = len(record & other)
    return shared >= max(_ENOUGH, _ALIKE * (len(record) + len(other) - shared))


def _bursts(by_record: dict[frozenset[_Act], list[Hashable]], span: int) -> Iterator[Sequence[Hashable]]:
    """Raters with the same one or two acts and no other, where they are far more than the agent draws in a day."""
    drawn = Counter[Hashable]()
    for record, raters in by_record.items():
        drawn.update(dict.fromkeys({agent for agent, *_ in record}, len(raters)))
    for record, raters in by_record.items():
        usual = min(drawn[agent] for agent, *_ in record) / span
        if len(raters) >= _ENOUGH and pdtrc(len(raters) - 1, usual) < _CHANCE / span:
            yield raters


def _passing_crowds(by_rater: dict[Hashable, list[Rating]]) -> Iterator[Sequence[Hashable]]:
    """Yields an agent's one-time raters, if they give most of its ratings and hardly any others."""
    ratings = Counter(rating.agent for own in by_rater.values() for rating in own)
    once: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    for rater, own in by_rater.items():
        if len(own) == 1:
            once[own[0].agent].append(rater)
    all_once, total = sum(map(len, once.values())), ratings.total()
    for agent, raters in once.items():
        is_odd = all_once - len(raters) < _SELDOM * (total - ratings[agent])
        if is_odd and len(raters) >= max(_CROWD, ratings[agent] / 2):
            yield raters


def _habits(given: list[Rating], knows_payments: bool) -> list[str]:
    """Returns what sets a group apart from people who merely use one exchange."""
    agent, count = Counter(rating.agent for rating in given).most_common(1)[0]
    shares = {
        f"are of agent {agent}": count,
        "have no payment behind them": sum(not rating.payment for rating in given) * knows_payments,
        "are off the scale": sum(not 0 <= rating.value <= 1 for rating in given),
        "are bad": sum(rating.value < 0.5 for rating in given),
    }
    return [
        f"{n / len(given):.0%} of their ratings {habit}" for habit, n in shares.items() if n >= _MOSTLY * len(given)
    ]
