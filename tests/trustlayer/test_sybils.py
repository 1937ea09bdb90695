from random import Random

import pytest

from benchmarks.sybils import tally
from simulations.audit import Effort
from tests.support import need_revm
from trustlayer.evidence.sybils import suspected_clusters
from trustlayer.rules import Rating

DAY = 86_400


def shopper(name, agents, funder=None):
    """One paid, good rating a day."""
    return [Rating(name, agent, 1, day * DAY, 8, funder or name) for day, agent in enumerate(agents)]


def test_customers_of_one_exchange_are_left_alone_and_one_sellers_wallets_are_not():
    customers = shopper("ann", "abcab", "exchange") + shopper("bob", "bcaca", "exchange")
    puppets = [Rating(f"puppet {day}", "z", 1, day * DAY, None, "owner") for day in range(2)]
    (cluster,) = suspected_clusters(customers + puppets)
    assert (cluster.raters, cluster.ratings) == (["puppet 0", "puppet 1"], {"z": 2})
    assert cluster.reasons == [
        "2 trace back to the funder owner",
        "100% of their ratings are of agent z",
        "100% of their ratings have no payment behind them",
    ]


def test_wallets_funded_apart_are_found_by_acting_in_step_even_with_a_little_cover():
    ring = shopper("x", "zzzzzzzzza") + shopper("y", "zzzzzzzzzb")
    (cluster,) = suspected_clusters(ring + shopper("loyal", "zzzzzzcccc"))
    assert cluster.raters == ["x", "y"] and "same days" in cluster.reasons[0]


def test_a_ring_is_found_whatever_its_size():
    ring = [one for wallet in range(100) for one in shopper(wallet, [*"zzzzzzzzzz", f"cover {wallet}"])]
    assert [len(cluster.raters) for cluster in suspected_clusters(ring)] == [100]


def test_a_busy_shops_one_time_customers_are_not_suspected_but_a_burst_among_them_is():
    random = Random(0)
    honest = [Rating(n, random.randrange(5), random.random() < 0.8, random.randrange(60) * DAY) for n in range(3000)]
    assert suspected_clusters(honest) == []
    (cluster,) = suspected_clusters(honest + [Rating(f"fake {n}", "quiet shop", 1, 9 * DAY) for n in range(4)])
    assert cluster.ratings == {"quiet shop": 4}


@pytest.mark.slow
def test_on_simulated_attacks_nearly_all_flagged_wallets_are_the_coalitions_and_most_of_its_are_flagged():
    need_revm()
    for counts in tally([7], Effort(rounds=6, warm_up=10)).values():
        assert counts["right"] > 0.9 * counts["flagged"] and counts["caught"] > 0.9 * counts["puppets"]
