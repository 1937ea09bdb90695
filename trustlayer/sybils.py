"""Groups of raters that look like one owner's wallets. A suspicion with its reasons, never a proof."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from scipy.cluster.hierarchy import DisjointSet

from trustlayer.rules import Rating
from trustlayer.rules.memory import DAY

_ALIKE = 0.8  # of two raters' acts, in common
_ENOUGH = 3  # acts in common, or raters with the very same acts, so that chance is an unlikely cause
_MOST_COMPARED = 30  # raters of one act, with each other; beyond that only equal records are linked
_MOSTLY = 0.8

_Act: TypeAlias = tuple[Hashable, bool, int]  # an agent, whether it was rated well, and the day


class Cluster(NamedTuple):
    """`ratings` counts the cluster's ratings of each agent, most first."""

    raters: list[Hashable]
    ratings: dict[Hashable, int]
    reasons: list[str]


def suspected_clusters(ratings: Iterable[Rating]) -> list[Cluster]:
    """Raters are linked if they act in lockstep, or share a funder and act as no exchange's customers would.

    The cluster with the most ratings comes first.
    """
    by_rater: defaultdict[Hashable, list[Rating]] = defaultdict(list)
    for rating in ratings:
        by_rater[rating.rater].append(rating)
    knows_payments = any(rating.payment for own in by_rater.values() for rating in own)
    by_funder: defaultdict[Hashable, list[Hashable]] = defaultdict(list)
    for rater, own in by_rater.items():
        by_funder[rater if own[0].funder is None else own[0].funder].append(rater)

    in_step = list(_in_lockstep(by_rater))
    kin = [
        raters
        for raters in by_funder.values()
        if len(raters) > 1 and _habits([one for rater in raters for one in by_rater[rater]], knows_payments)
    ]
    linked = DisjointSet(rater for group in in_step + kin for rater in group)
    for first, *others in in_step + kin:
        for other in others:
            linked.merge(first, other)

    clusters, stepping = [], {rater for group in in_step for rater in group}
    for members in linked.subsets():
        raters = sorted(members, key=str)
        given = [rating for rater in raters for rating in by_rater[rater]]
        funder, funded = Counter(by_rater[rater][0].funder for rater in raters).most_common(1)[0]
        reasons = [f"{len(members & stepping)} rate the same agents alike on the same days"] * bool(members & stepping)
        reasons += [f"{funded} trace back to the funder {funder}"] * (funder is not None and funded > 1)
        counts = dict(Counter(rating.agent for rating in given).most_common())
        clusters.append(Cluster(raters, counts, reasons + _habits(given, knows_payments)))
    return sorted(clusters, key=lambda cluster: (-sum(cluster.ratings.values()), str(cluster.raters[0])))


def _in_lockstep(by_rater: dict[Hashable, list[Rating]]) -> Iterator[Sequence[Hashable]]:
    by_record: defaultdict[frozenset[_Act], list[Hashable]] = defaultdict(list)
    for rater, own in by_rater.items():
        by_record[frozenset((one.agent, one.value > 0.5, int(one.time // DAY)) for one in own)].append(rater)
    yield from (
        raters for record, raters in by_record.items() if len(raters) >= (2 if len(record) >= _ENOUGH else _ENOUGH)
    )

    records = [record for record in by_record if len(record) >= _ENOUGH]
    by_act: defaultdict[_Act, list[int]] = defaultdict(list)
    for place, record in enumerate(records):
        for act in record:
            by_act[act].append(place)
    for place, record in enumerate(records):
        shared = Counter(other for act in record if len(by_act[act]) <= _MOST_COMPARED for other in by_act[act])
        for other, count in shared.items():
            if other < place and count >= max(_ENOUGH, _ALIKE * (len(record) + len(records[other]) - count)):
                yield by_record[record] + by_record[records[other]]


def _habits(given: list[Rating], knows_payments: bool) -> list[str]:
    """What sets a group apart from people who merely use one exchange."""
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
