"""How clients rank bids, and Gale and Shapley's deferred acceptance, with either side proposing."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import exp, log, log1p


def score(price: float, standing: float, sensitivity: float, is_bounded: bool = False) -> float:
    """Returns the logarithm of a client's score, before its noise. `price` is a share of the budget.

    The score is a Cobb-Douglas utility U, or U / (1 + U) if it is bounded.
    """
    utility = (1 - sensitivity) * log(standing) - sensitivity * log(price)
    return utility - log1p(exp(utility)) if is_bounded else utility


def rank_bidders(scores: Mapping[tuple[int, int], float], places: int | None = None) -> dict[int, list[int]]:
    """Returns each job's shortlist, best first: all its bidders, or so many `places`. Ties go as in `match`."""
    bids: defaultdict[int, list[tuple[float, int]]] = defaultdict(list)
    for (worker, job), merit in scores.items():
        bids[job].append((merit, worker))
    return {job: [worker for _, worker in sorted(own, reverse=True)[:places]] for job, own in bids.items()}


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


def match_by_offers(
    wishes: Sequence[Sequence[int]], shortlists: Mapping[int, Sequence[int]], capacity: int
) -> dict[int, int]:
    """Returns each filled job's worker, in the stable matching that jobs like best.

    Each job goes down its shortlist. A worker turns down any job that is not among its `wishes`.
    """
    held: defaultdict[int, list[int]] = defaultdict(list)
    untried = {job: iter(workers) for job, workers in shortlists.items()}
    proposers = list(shortlists)
    while proposers:
        job = proposers.pop()
        worker = next((worker for worker in untried[job] if job in wishes[worker]), None)
        if worker is not None:
            held[worker] = sorted([*held[worker], job], key=wishes[worker].index)
            if len(held[worker]) > capacity:
                proposers.append(held[worker].pop())
    return {job: worker for worker, jobs in held.items() for job in jobs}
