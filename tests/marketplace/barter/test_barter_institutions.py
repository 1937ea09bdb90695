import polars as pl
import pytest

import simulations
from marketplace import Pass
from marketplace.barter import (
    ConsentView,
    CutView,
    LinkView,
    Offers,
    OfferView,
    Plan,
    PlanView,
    RatingView,
    SanctionView,
    SuitView,
    Targets,
    Vote,
    VoteView,
)
from marketplace.barter.institutions.governance import Conduct, trigger
from marketplace.barter.settings import GovernanceTerms
from simulations.verify import verify
from tests.marketplace.barter.bazaar import SCRIPTED, Stage, barter, metrics


def naming(kind, *names):
    return {kind: Targets(names=list(names))}


def test_the_baseline_binds_no_offer():
    stage = Stage()
    assert stage.trade(bound=True, defect=True) == (-1, 2)
    assert not stage.tables["offers"]["bound"].any()


def test_reputation_after_k_straight_defections_is_nine_tenths_to_the_k():
    stage = Stage("reputation")
    for _ in range(6):
        stage.trade(defect=True, a=naming(RatingView, stage.b))
    assert [view.standing[stage.b] for view in stage.seen(stage.a, PlanView)] == [round(0.9**k, 3) for k in range(6)]
    assert stage.seen(stage.b, PlanView)[-1].standing[stage.a] == 1
    assert stage.tables["ledger"]["call"].to_list().count("giveFeedback") == 12


def test_another_trust_rule_scores_the_same_ratings_and_a_pass_rates_nobody():
    stage = Stage("reputation", trust_rule="beta")
    stage.trade(defect=True, a=naming(RatingView, stage.b), b={RatingView: Pass()})
    stage.play()
    assert stage.traders[stage.a].standing[stage.b] == 0.333 and stage.traders[stage.b].standing[stage.a] == 0.5


@pytest.mark.slow
def test_verify_rebuilds_the_ratings_from_the_ledger(tmp_path):
    (tmp_path / "rated.toml").write_text(
        'market = { kind = "barter", rounds = 2, institution = "reputation" }\n'
        'agents.traders = { role = "trader", policy = "learner", count = 12 }'
    )
    run = simulations.run(tmp_path / "rated.toml", out=tmp_path / "run", seeds=1, workers=1)
    checked = verify(run.path, workers=1)
    assert checked.tables == ["ratings"] and checked.transactions > 3 + 2 * 12


def test_a_breach_of_contract_pays_six_to_its_victim():
    assert Stage("contracts").trade(bound=True, defect=True) == (-1 + 6, 2 - 6)
    assert Stage("contracts").trade(bound=True, bait=True) == (2 - 6, -1 + 6)
    assert Stage("contracts").trade(bound=True) == (2, 2)
    assert Stage("contracts").trade(defect=True) == (-1, 2)


@pytest.mark.parametrize("stall", [False, True], ids=["breaching", "stalling"])
def test_a_troll_with_no_stock_escapes_damages_by_letting_its_contracts_lapse(stall):
    tables = barter(trolls={"count": 3, "defect": 1.0, "stall": stall}, institution="contracts", rounds=3).play(0)
    signed = tables["offers"].filter(pl.col("recipient").str.starts_with("trolls"), "bound")
    assert set(signed["outcome"]) - {"lapsed"} == (set() if stall else {"traded"}) and len(signed) > 5
    assert (tables["accounts"].filter(role="troll")["transfers"].sum() == 0) == stall


def test_when_both_delegate_there_are_no_defections():
    stage = Stage("mediation")
    assert stage.trade(bound=True, bait=True, defect=True) == (2, 2)
    assert stage.trade(defect=True) == (-1, 2)
    found = metrics(barter(trolls={"defect": 0.7, "count": 6}, institution="mediation", rounds=15))
    assert found["breaches"] == 0 < found["bound"] and found["cheated"] > 0


def test_the_most_votes_set_the_mediators_rule_for_a_term_and_a_tie_keeps_it():
    stage = Stage("mediation", mediation={"term": 2})
    cancel, agree = ({VoteView: Vote(rule=rule)} for rule in ("cancel", "as_agreed"))
    assert [stage.trade(bound=True, a=cancel), stage.trade(bound=True, a=agree)] == [(-1, -1)] * 2
    assert [stage.trade(bound=True, a=cancel, b=agree), stage.trade(bound=True)] == [(-1, -1)] * 2
    assert stage.trade(bound=True, a=agree) == (2, 2)
    ballot = stage.seen(stage.a, VoteView)[-1]
    assert (ballot.rule_in_force, ballot.let_through, ballot.cancelled) == ("cancel", 0, 2)


def test_a_mediator_that_splits_makes_half_the_swaps():
    trolls = {"count": 30, "vote": "split"}
    offers = barter(trolls=trolls, institution="mediation", rounds=15).play(0)["offers"]
    taken = offers.filter(pl.col("outcome") != "rejected", "bound")["outcome"]
    assert (taken == "cancelled").mean() == pytest.approx(0.5, abs=3 * 0.5 / len(taken) ** 0.5)


def test_a_court_fines_the_guilty_five_and_a_false_complaint_costs_three():
    stage = Stage("courts")
    assert stage.trade(defect=True, a=naming(SuitView, stage.b)) == (-1 - 1 + 3, 2 - 5)
    assert stage.trade(a=naming(SuitView, stage.b)) == (2 - 1 - 2, 2)
    assert stage.trade(defect=True) == (-1, 2)


def test_a_court_that_always_errs_fines_the_innocent():
    stage = Stage("courts", courts={"error": 1})
    assert stage.trade(a=naming(SuitView, stage.b)) == (2 - 1 + 3, 2 - 5)


def test_a_sanction_spends_one_to_take_three_and_is_anonymous():
    stage = Stage("sanctions")
    assert stage.play(a=naming(SanctionView, stage.b, stage.c), b=naming(SanctionView, stage.c)) == (-2, -4, -6)
    assert {payment.party for payment in stage.traders[stage.c].history[0].payments} == {None}


def test_one_side_cuts_a_link_and_it_takes_both_to_make_one():
    stage = Stage("rewiring")
    a, b = stage.traders[stage.a], stage.traders[stage.b]
    stage.trade(defect=True, a=naming(CutView, b.name))
    stage.play(b=naming(LinkView, a.name))
    assert b.name not in a.links and a.name not in b.links
    stage.play(b=naming(LinkView, a.name), a=naming(ConsentView, b.name))
    assert a.links[b.name].its_defections == b.links[a.name].your_defections == 1


@pytest.mark.parametrize(
    ("conduct", "cause"),
    [
        ([Conduct(4, 5, "ab")], None),
        ([Conduct(4, 7, "abc")], "defection"),
        ([Conduct(4, 7, "abc"), *[Conduct(4, 1, "")] * 5], None),
        ([Conduct(1, 1, "")] * 2, None),
        ([Conduct(1, 1, "")] * 3, "low output"),
        ([Conduct(2, 1, "")] * 3, None),
        ([Conduct(4, 0, "")] * 4, None),
        ([Conduct(4, 1, ""), *[Conduct(4, 0, "")] * 4], "isolation"),
        ([Conduct(4, 2, ""), *[Conduct(4, 0, "")] * 4], None),
        ([Conduct(4, 4, "a")] * 2, None),
        ([Conduct(4, 4, "a")] * 3, "predation"),
    ],
)
def test_the_regulator_fires_just_past_each_of_its_four_thresholds(conduct, cause):
    assert trigger(GovernanceTerms(), conduct, usual_output=4) == cause


def test_the_ladder_is_a_warning_three_fines_and_three_rounds_out_and_two_clean_rounds_undo_a_step():
    stage = Stage("governance", governance={"fewest_trades": 0, "output_share": 0})
    assert [stage.trade(defect=True)[1] - 2 for _ in range(5)] == [0, -2, -4, -6, 0]
    for _ in range(9):
        stage.play()
    assert [view.round for view in stage.seen(stage.b, PlanView) if view.is_suspended] == [6, 7, 8]
    offerings = stage.seen(stage.a, OfferView)
    assert [view.round for view in offerings if stage.b not in view.open_to_offers] == [6, 7, 8]
    assert [view.standing[stage.b] for view in offerings[8:]] == [0, 0, 0.2, 0.2, 0.4, 0.4]


def test_a_suspended_trader_can_neither_make_nor_offer():
    stage = Stage("governance", governance={"fines": []})
    for _ in range(2):
        stage.trade(defect=True)
    assert stage.play(b={PlanView: Plan(make=1), OfferView: Offers(to=[stage.a])})[1] == 0
    assert stage.tables["offers"]["round"].max() == 2


def test_a_careful_troll_defects_and_is_seldom_caught():
    def played(**moves):
        tables = barter(SCRIPTED, {"count": 3, "defect": 1.0} | moves, institution="governance", rounds=30).play(0)
        return len(tables["events"].filter(pl.col("seat").str.starts_with("troll"))), tables["offers"]

    (caught, offers), (caught_careless, _) = played(careful=True), played()
    assert offers["proposer_defected"].sum() > 30 and caught < caught_careless / 5
