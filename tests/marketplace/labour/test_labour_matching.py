from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from marketplace.labour.matching import match
from tests.marketplace.labour.hiring import platform, workers


def blocking_pairs(wishes, scores, capacity, holders):
    """By the definition: a worker and a job that would each rather have the other."""
    pairs = []
    for worker, jobs in wishes.items():
        ranks = [rank for rank, job in enumerate(jobs) if holders.get(job) == worker]
        assert len(ranks) == list(holders.values()).count(worker) <= capacity
        for rank, job in enumerate(jobs):
            worker_would = len(ranks) < capacity or rank < max(ranks)
            if worker_would and (job not in holders or scores[worker, job] > scores[holders[job], job]):
                pairs.append((worker, job))
    return pairs


@st.composite
def markets(draw, most_workers, most_jobs, score):
    wishes = draw(st.lists(st.lists(st.integers(1, most_jobs), unique=True), max_size=most_workers))
    scores = {(worker, job): draw(score(worker)) for worker, jobs in enumerate(wishes) for job in jobs}
    return wishes, scores, draw(st.integers(1, 3))


@given(markets(7, 8, lambda worker: st.integers(0, 4)))
def test_no_worker_and_job_would_rather_have_each_other_even_with_ties(market):
    wishes, scores, capacity = market
    assert blocking_pairs(dict(enumerate(wishes)), scores, capacity, match(*market)) == []


@given(markets(3, 3, lambda worker: st.sampled_from([worker, 3 + worker, 6 + worker])))
def test_no_stable_matching_gives_a_worker_a_better_first_job(market):
    wishes, scores, capacity = market

    def best_rank(holders, worker):
        return min((rank for rank, job in enumerate(wishes[worker]) if holders.get(job) == worker), default=9)

    found, bidders = match(*market), [[None, *(who for who, job in scores if job == one)] for one in (1, 2, 3)]
    for picks in product(*bidders):
        holders = {job: who for job, who in enumerate(picks, 1) if who is not None}
        if all(picks.count(who) <= capacity for who in holders.values()) and not blocking_pairs(
            dict(enumerate(wishes)), scores, capacity, holders
        ):
            assert all(best_rank(found, who) <= best_rank(holders, who) for who in range(len(wishes)))


def test_the_check_finds_the_pair_that_first_come_first_served_leaves():
    assert blocking_pairs({0: [1], 1: [1]}, {(0, 1): 1, (1, 1): 2}, 1, {1: 0}) == [(1, 1)]


@pytest.mark.parametrize("capacity", [1, 2, 3])
def test_every_played_round_is_stable(capacity):
    played = platform(workers("learner", 3), workers("random", 3), capacity=capacity, jobs=10).play(0)["bids"]
    assert set(played["fate"]) == {"won", "outbid", "withdrawn"}
    for bids in played.partition_by("round"):
        wishes = dict(bids.group_by("agent").agg("job").iter_rows())
        scores = {(agent, job): score for agent, job, score in bids.select("agent", "job", "score").iter_rows()}
        won = bids.filter(fate="won")
        assert won["job"].is_unique().all()
        assert blocking_pairs(wishes, scores, capacity, dict(won.select("job", "agent").iter_rows())) == []
