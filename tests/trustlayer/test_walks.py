"""EigenTrust and the personal walk, against closed forms and networkx."""

import csv
import gzip
import os
import pickle
import subprocess
import sys
from collections import Counter
from random import Random

import networkx as nx
import pytest

from tests.support import shared
from trustlayer import TrustLayerError
from trustlayer.rules import DAY, Rating
from trustlayer.rules.walks import EigenTrust, Personal

A = 0.15
SIZES = [12, 300]  # one is solved directly and one by iteration


def fed(rule, ratings):
    for rating in ratings:
        rule.observe(rating)
    return rule


def praise(*pairs, day=0):
    return [Rating(rater, agent, 1, day * DAY) for rater, agent in pairs]


def community(size):
    """Over 30 days. A quarter of it never rates, another is never rated, and some values are off the scale."""
    random, count = Random(size), size * 6
    pairs = [(random.randrange(size * 3 // 4), random.randrange(size // 4, size)) for _ in range(count)]
    return [Rating(*pair, random.uniform(-0.1, 1.4), 30 * DAY * step / count) for step, pair in enumerate(pairs)]


def cut(value):
    return min(max(value, 0), 1)


def pagerank(ratings, now=0, half_life=float("inf"), viewer=None, echo=False):
    """The walk as the manual words it. What has faded from a row goes to p by way of a node that rates nobody."""
    balances, last, graph = Counter(), {}, nx.DiGraph()
    for rater, agent, value, time, *_ in ratings:
        balances[rater, agent] += (2 * cut(value) - 1) * 0.5 ** ((now - time) / DAY / half_life)
        last[rater, agent] = time
        graph.add_nodes_from([rater, agent])
    graph.add_weighted_edges_from((*pair, balance) for pair, balance in balances.items() if balance > 1e-9)
    graph, p = nx.stochastic_graph(graph), dict.fromkeys(graph if viewer is None else [viewer], 1)
    ends = [node for node in p | dict(graph.nodes) if not graph[node]]
    for rater in set(graph) - set(ends):
        kept = 0.5 ** ((now - max(last[rater, agent] for agent in graph[rater])) / DAY / half_life)
        for edge in graph[rater].values():
            edge["weight"] *= kept
        graph.add_edge(rater, "faded", weight=1 - kept)
    if echo:
        graph.add_weighted_edges_from([(end, rater, w) for rater, end, w in graph.in_edges(ends, data="weight")])
    trust = nx.pagerank(graph, 1 - A, p, max_iter=1000, tol=1e-15)
    trust.pop("faded", None)
    return trust


def scaled(trust):
    """Someone in these graphs is rated well by nobody, and so has the least."""
    least, most = min(trust.values()), max(trust.values())
    return {node: (value - least) / (most - least) for node, value in trust.items()}


def weighted_beta(ratings, weights, now=0, half_life=float("inf")):
    positive, evidence = Counter(), Counter()
    for rater, agent, value, time, *_ in ratings:
        weight = weights[rater] * 0.5 ** ((now - time) / DAY / half_life)
        positive[agent] += weight * cut(value)
        evidence[agent] += weight
    return {node: (positive[node] + 1) / (evidence[node] + 2) for node in weights}


def seen_by(viewer, trust):
    return {node: value / trust[viewer] for node, value in trust.items()}


def scores(rule, nodes, now=0, viewer=None):
    return {node: rule.score(node, now, viewer) for node in nodes}


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("half_life", [float("inf"), 7])
def test_eigentrust_is_networkxs_pagerank(size, half_life):
    ratings, now = community(size), 31 * DAY
    expected = scaled(pagerank(ratings, now, half_life))
    assert scores(fed(EigenTrust(half_life), ratings), expected, now) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("half_life", [float("inf"), 7])
@pytest.mark.parametrize("echo", [False, True])
def test_personal_is_beta_weighted_by_networkxs_personalised_pagerank(size, half_life, echo):
    ratings, now = community(size), 31 * DAY
    rule = fed(Personal(half_life, echo=echo), ratings)
    for viewer in (0, size // 2):
        weights = seen_by(viewer, pagerank(ratings, now, half_life, viewer, echo))
        expected = weighted_beta(ratings, weights, now, half_life)
        assert scores(rule, expected, now, viewer) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("viewer", [None, "stranger"])
def test_with_no_known_viewer_p_is_uniform_and_the_average_opinion_counts_as_one(size, viewer):
    ratings = community(size)
    trust = pagerank(ratings, echo=viewer is not None)
    pairs = {(rating.rater, rating.agent) for rating in ratings}
    average = sum(trust[rater] for rater, _ in pairs) / len(pairs)
    expected = weighted_beta(ratings, {node: value / average for node, value in trust.items()})
    assert scores(fed(Personal(), ratings), expected, 31 * DAY, viewer) == pytest.approx(expected, abs=1e-8)


def test_with_no_viewer_praise_and_blame_weigh_alike_and_a_stranger_still_has_the_echo():
    rule = fed(Personal(), [Rating("fan", 1, 1, 0), Rating("critic", 1, 0, 0)])
    # Echoed, the fan has f = 1 + (1 - a)f = 1 / a to the critic's 1, and the two weights sum to 2.
    echoed = (2 / (1 + A) + 1) / 4
    assert [rule.score(1, 0, viewer) for viewer in (None, "stranger")] == pytest.approx([0.5, echoed])


def test_on_real_ratings_both_agree_with_networkx_to_four_decimals():
    with gzip.open(shared("data/bitcoin-otc.csv.gz"), "rt") as file:
        ratings = [Rating(rater, agent, (int(value) + 10) / 20, 0) for rater, agent, value, _ in csv.reader(file)]
    expected = scaled(pagerank(ratings))
    assert scores(fed(EigenTrust(), ratings), expected) == pytest.approx(expected, abs=1e-4)
    expected = weighted_beta(ratings, seen_by("6", pagerank(ratings, viewer="6", echo=True)))
    assert scores(fed(Personal(), ratings), expected, viewer="6") == pytest.approx(expected, abs=1e-4)


def test_a_uniform_p_pays_every_sybil():
    honest = praise(*((buyer, "honest") for buyer in range(10)))
    for sybils in (1, 5, 10):
        rule = fed(EigenTrust(), honest + praise(*((("sybil", number), "fraud") for number in range(sybils))))
        assert rule.score("fraud", 0) == pytest.approx(sybils / 10)


def test_to_eigentrust_the_unknown_and_the_known_bad_look_alike():
    rule = fed(EigenTrust(), [Rating("a", "bad", 0, 0)])
    assert rule.score("bad", 0) is None
    assert scores(fed(rule, praise(("a", "good"))), ["good", "bad", "new"]) == {"good": 1, "bad": 0, "new": 0}


def test_ratings_that_cancel_give_no_trust():
    ratings = [Rating("a", "mixed", value, 0) for value in (0.1, 0.9, 0.55, 0.45, 0.8, 0.2, 1e36, -1)]
    assert fed(EigenTrust(), ratings + praise(("b", "good"))).score("mixed", 0) == 0


@pytest.mark.parametrize("restart", [0.15, 0.5])
@pytest.mark.parametrize("length", [1, 2, 50, 400])
def test_a_loop_multiplies_what_enters_it_by_one_over_a(length, restart):
    loop = praise(("viewer", 0), *((node, (node + 1) % length) for node in range(length)))
    slander = [Rating(node, "rival", 0, 0) for node in range(length)]
    weight = (1 - restart) / restart
    rule = fed(Personal(restart=restart), loop + slander)
    assert rule.score("rival", 0, "viewer") == pytest.approx(1 / (weight + 2))


@pytest.mark.parametrize("sybils", [5, 500])
@pytest.mark.parametrize("echo", [False, True])
def test_an_unconnected_sybil_cluster_gets_nothing(sybils, echo):
    ring = praise(*((node, target) for node in range(sybils) for target in ((node + 1) % sybils, "fraud")))
    slander = [Rating(node, "honest", 0, 0) for node in range(sybils)]
    rule = fed(Personal(echo=echo), praise(("viewer", "honest")) + ring + slander)
    assert scores(rule, ["fraud", "honest"], viewer="viewer") == {"fraud": 0.5, "honest": 2 / 3}


def test_only_the_echo_lets_one_buyer_learn_from_another():
    ratings = [*praise(("viewer", 1), ("other", 1)), Rating("other", 2, 0, 0)]
    # The seller returns equal amounts r to both: r = (1 - a)²(1 + 2r) / 2, and the viewer also has p's 1.
    returned = (1 - A) ** 2 / 2 / (1 - (1 - A) ** 2)
    assert fed(Personal(), ratings).score(2, 0, "viewer") == pytest.approx(1 / (returned / (1 + returned) + 2))
    assert fed(Personal(echo=False), ratings).score(2, 0, "viewer") == 0.5


def test_a_viewer_that_rates_nobody_well_hears_everyone_and_still_counts_as_one():
    rule = fed(Personal(echo=False), [*praise(("a", 1), ("b", 1)), Rating("viewer", 1, 0, 0)])
    assert [rule.score(1, 0, viewer) for viewer in ("viewer", "stranger", None)] == pytest.approx([3 / 5] * 3)
    assert rule.score("new", 0, "viewer") == 0.5


def test_the_praise_of_a_rater_that_has_left_halves_each_half_life():
    rule = fed(EigenTrust(half_life=7), praise(("gone", "old")) + praise(("here", "new"), day=14))
    assert scores(rule, ["old", "new"], 14 * DAY) == pytest.approx({"old": 0.25, "new": 1})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("memory", [{"half_life": 7}, {"window": 40}])
def test_in_the_end_all_is_forgotten(size, memory):
    walk, personal = (fed(rule(**memory), community(size)) for rule in (EigenTrust, Personal))
    for day in (3000, 7300, 7500, 10**6):  # through the smallest numbers that a float can hold
        assert walk.score(size // 2, day * DAY) is None or 0 <= walk.score(size // 2, day * DAY) <= 1
        assert [personal.score(size // 2, day * DAY, viewer) for viewer in (0, None)] == [0.5, 0.5]
    assert walk.score(size // 2, 10**6 * DAY) is None


@pytest.mark.parametrize("rule", [EigenTrust, Personal])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("half_life", "window"), [(None, None), (7, None), (None, 10), (7, 10)])
def test_a_score_owes_nothing_to_earlier_questions_or_pickling_or_ratings_past_the_window(
    rule, size, half_life, window
):
    ratings, asked = community(size), rule(half_life, window)
    for number, rating in enumerate(ratings):
        asked.observe(rating)
        if number % 7 == 0:
            asked.score(rating.agent, rating.time, rating.rater)
    asked = pickle.loads(pickle.dumps(asked))
    for now in (30 * DAY, 33 * DAY):
        recent = [rating for rating in ratings if window is None or now - rating.time <= window * DAY]
        for viewer in (None, 0, size // 2):
            answers = scores(asked, range(size), now, viewer)
            assert answers == scores(fed(rule(half_life, window), ratings), range(size), now, viewer)
            assert answers == pytest.approx(scores(fed(rule(half_life), recent), range(size), now, viewer), abs=1e-8)


def test_scores_do_not_depend_on_the_order_of_hashes():
    program = (
        "from trustlayer.rules import Rating, make_rule\n"
        "for name in ('eigentrust', 'personal'):\n"
        "    rule = make_rule(name, set(), half_life=7, window=0.01)\n"
        "    for n in range(999): rule.observe(Rating(str(n % 151), str(n * 7 % 163), n % 5 / 3, n))\n"
        "    print([rule.score(str(n), 999, '3') for n in range(163)])\n"
    )
    first, second = (
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert first == second


@pytest.mark.parametrize("restart", [0, 1])
def test_a_walk_that_never_or_always_restarts_is_refused(restart):
    with pytest.raises(TrustLayerError, match="restart"):
        EigenTrust(restart=restart)
