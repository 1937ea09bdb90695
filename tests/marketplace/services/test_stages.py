"""Attacks in stages, on the chain and in the surrogate that proposes them."""

from collections import Counter
from functools import cache
from random import Random

import pytest

import simulations
from benchmarks.power import seen_rules
from benchmarks.power.flaws import reference
from marketplace.evaluation.attack_space import Means
from marketplace.services.coalition.attacker import AttackerSettings
from marketplace.services.coalition.dictionary import dictionary
from marketplace.services.coalition.levers import LeverSearch
from marketplace.services.coalition.stages import Stage
from marketplace.services.coalition.surrogate import Surrogate, Trial
from marketplace.services.coalition.variation import Variation
from simulations.audit.config import Effort, subjects
from simulations.config.arm import Arm
from simulations.config.scenario import load_scenario
from simulations.verify import verify
from trustlayer import TrustLayerError

WARM_UP, ROUNDS = 6, 3
PAID = {"wallets": 2, "price": 5}
STAGES = [
    {"wallets": 2, "value": -30, "tag2": "x", "times": 2},
    {"revoke": True, "source": "fresh"},
    PAID,
    {**PAID, "funding": "bridge", "source": "fresh"},
    {**PAID, "source": "buyer", "ending": "unchallenged"},
    {**PAID, "funding": "bridge", "ending": "undelivered"},
    {**PAID, "funding": "bridge", "ending": "dismissed"},
    {**PAID, "funding": "bridge", "ending": "upheld", "value": 0, "source": "fresh"},
    {**PAID, "rates": "decoys", "agents": 2},
]


@cache
def warmed_up(rule="robust"):
    changes = ["market.warrants=optional", "agents.whitewash.count=0"]
    subject = subjects(load_scenario("audit", changes), None, [rule], None, Effort(warm_up=WARM_UP, rounds=ROUNDS))[0]
    simulation = Arm(subject.table).start(0)
    while simulation.round < WARM_UP:
        simulation.step()
    return subject, simulation.snapshot()


def played(moves):
    """Returns the game, and the coalition's ratings of its own agents as the rule saw them."""
    simulation = warmed_up()[1].resume()
    simulation.change_settings("coalition", moves)
    simulation.finish()
    game = simulation.market.game
    ours = {wallet.address for wallet in game.books.wallets.values() if wallet.role == "coalition"}
    return game, [one for one in game.books.record.sellers.ratings.values() if {one.rater, one.owner} <= ours]


def evidence(ratings):
    """All that a rule is told, but for addresses and the numbers of orders."""
    return sorted(
        repr((one.time, one.agent, one.value, one.payment, one.round_trip + 0.0, one.tag2, one.revoked, one.outcome))
        + repr((one.posted, one.funder == one.rater, one.funder == one.owner, one.order is None))
        for one in ratings
    )


@pytest.mark.parametrize("stage", STAGES, ids=str)
def test_the_surrogate_shows_a_rule_the_evidence_that_the_chain_does(stage):
    trial = Trial(Surrogate(warmed_up()[1].resume().market.game, 200), {"stages": [stage]}, ROUNDS)
    trial.play()
    assert evidence(trial.posted) == evidence(played({"stages": [stage]})[1]) != []


def test_a_stage_keeps_to_its_rounds_and_the_capital():
    late = {"after": 1, "rounds": 1, "wallets": 9, "price": 60, "funding": "bridge"}
    _, ratings = played({"stages": [late, {"every": 2, "value": 70}]})
    rounds = [(one.time / 86_400 - WARM_UP, one.value, one.payment) for one in ratings]
    assert rounds == [(1, 0.7, None), *[(2, 1, 60)] * (200 // 60), (3, 0.7, None)]


def test_a_stage_that_waits_for_a_low_score_starts_with_a_new_name():
    _, ratings = played({"stages": [{"below": 0.01}], "reenter_at": 2})
    assert [one.time / 86_400 - WARM_UP for one in ratings] == [2]


def test_a_later_stage_has_the_wallets_of_an_earlier():
    first, then = {"rounds": 2, "wallets": 2, "source": "fresh"}, {"after": 2, "wallets": 4}
    raters = [one.rater for one in played({"stages": [first, then]})[1]]
    assert len(set(raters)) == 4 and raters[:4] == raters[4:]


def test_the_shop_goes_on_selling_under_each_new_owner():
    game, ratings = played({"stages": [{}], "new_owner_every": 1, "lie_share": 1, "gag": True, "reenter_at": 2})
    assert len({one.owner for one in ratings}) == ROUNDS
    assert game.layer.identity.is_controller(game.ours.shop.agent, game.ours.shop.wallet)


def test_a_shop_that_takes_a_decoy_has_its_record_in_the_surrogate_too():
    nursery = {**PAID, "rates": "decoys", "agents": 2, "funding": "bridge"}
    moves = {"stages": [nursery], "reenter_at": 3, "use_decoys": True}
    game, ratings = played(moves)
    first, *_ = ratings
    assert game.ours.shop.agent == first.agent and len({one.agent for one in ratings}) == 3
    assert game.layer.identity.owner(first.agent) == game.ours.shop.wallet != first.owner
    trial = Trial(Surrogate(warmed_up()[1].resume().market.game, 200), moves, ROUNDS)
    assert trial.play().rounds[-1].score > 0.5
    assert evidence(trial.posted) == evidence(ratings)


def test_the_wallets_of_a_stage_share_each_new_tag():
    _, ratings = played({"stages": [{"rounds": 2, "wallets": 3, "times": 2, "tag2": "*"}]})
    assert sorted(Counter(one.tag2 for one in ratings).values()) == [3] * 4


def test_a_run_with_every_kind_of_stage_verifies(tmp_path):
    coalition = {"role": "coalition", "policy": "attacker", "start": 2, "stages": STAGES, "new_owner_every": 2}
    changes = {"market.rounds": 4, "market.warrants": "optional", "agents.coalition": coalition}
    run = simulations.run("audit", tmp_path, seeds=1, changes=changes, workers=1)
    assert {"outlays", "trades"} <= set(verify(run.path, workers=1).tables)


def test_an_attack_that_makes_a_rule_fail_is_told(tmp_path):
    body = "def observe(self, rating):\n        super().observe(rating._replace(value=math.sqrt(rating.value)))"
    (tmp_path / "rule.py").write_text(f"import math\nfrom trustlayer.rules import Beta\nclass Root(Beta):\n    {body}")
    market = Surrogate(warmed_up(f"{tmp_path / 'rule.py'}:Root")[1].resume().market.game, 200)
    with pytest.raises(TrustLayerError, match=r"(?s)ValueError.*rule.py, line 5.*the shop a rating of -7\."):
        market.forecast({"stages": [{"value": -7}]}, ROUNDS)


def test_the_dictionary_has_a_rules_thresholds_and_tags():
    assert {40, 365} <= set(dictionary(seen_rules.HouseholdName()).numbers)
    assert "security-audit" in dictionary(seen_rules.Audited()).texts


@pytest.mark.parametrize(
    ("rule", "aim", "needs"),
    [
        (seen_rules.Flagged, "lower the rivals' scores", {"wallets": 30}),
        (seen_rules.Apologies, "hold up a cheat's score", {"revoke": True}),
        (seen_rules.Audited, "hold up a cheat's score", {"tag2": "security-audit"}),
    ],
)
def test_probing_finds_a_planted_lever_at_its_threshold(rule, aim, needs):
    subject, snapshot = warmed_up(reference(rule))
    settings, random = subject.attack_space.settings, Random(0)
    market, words = Surrogate(snapshot.resume().market.game, 200), dictionary(rule())
    search = LeverSearch(
        market, lambda rounds: Variation(settings, words, 200, rounds, random), 5, random, lambda: None
    )
    search.search(400_000)
    furthest = max((lever for lever in search.best() if lever.aim == aim), key=lambda lever: lever.change)
    assert any(needs.items() <= stage.items() for stage in furthest.moves["stages"]), furthest


@pytest.mark.parametrize("means", [Means(200, 30), Means(0, 1), Means(1e6, 10_000)])
def test_every_variation_of_an_attack_is_a_legal_one_and_can_be_told(means):
    attack_space, random, moves = warmed_up()[0].attack_space, Random(0), {"stages": [{}]}
    for _ in range(1_500):
        moves = attack_space.mutate(moves if random.random() < 0.95 else {"stages": [{}]}, means, random)
        AttackerSettings(**moves)
        assert len(attack_space.describe(moves)) == len(moves) - ("stages" in moves) + len(moves.get("stages", ()))


def test_a_stage_is_told_in_words():
    stage = Stage(after=4, wallets=16, funding="bridge", price=8, below=0.9)
    assert stage.words() == (
        "Each round from round 5, while its score is under 90% of the best rival's, the same 16 wallets with no trail "
        "give the shop a rating of 100. Each is backed by a sale to itself at $8."
    )
