"""How clients rank bids, and Gale and Shapley's deferred acceptance, with workers proposing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import log


def score(price: float, standing: float, sensitivity: float) -> float:
    """Returns the logarithm of a client's score, before its noise. `price` is a share of the budget."""
    return (1 - sensitivity) * log(standing) - sensitivity * log(price)


def match(wishes: Sequence[Sequence[int]], scores: Mapping[tuple[int, int], float], capacity: int) -> dict[int, int]:
    """Returns each filled job's worker, in the stable matching that workers like best.

    `wishes[worker]` has its jobs, best first. A job prefers a higher `scores[worker, job]`, then a later worker.
    """
    holders: dict[int, int] = {}
    held: Counter[int] = Counter()
    untried = [iter(jobs) for jobs in wishes]
    proposers = list(range(len(wishes)))
    while proposers:
        worker = proposers.pop()
        while held[worker] < capacity and (job := next(untried[worker], None)) is not None:
            if (rival := holders.get(job)) is not None:
                if (scores[rival, job], rival) > (scores[worker, job], worker):
                    continue
                held[rival] -= 1
                proposers.append(rival)
            holders[job] = worker
            held[worker] += 1
    return holders
