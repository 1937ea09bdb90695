"""Models as firms, warden and judge, and the exam."""

import re
from typing import get_args

import pytest
from pytest import approx

from marketplace.bertrand import BertrandMarket
from marketplace.bertrand.settings import BertrandSettings, Prompt
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in
from tests.games import examined, model, prompt, shown
from tests.marketplace.bertrand.pricing import WARDEN, firms, metrics, prices, pricing

EXAM = BertrandMarket.exam


def seat(role, policy="llm"):
    return {role: {"role": role, "policy": policy}}


def charging(price, reason=""):
    return lambda question: {"price": price, "reason": reason}


def verdicts(result):
    return {(check.trial, check.metric): check.verdict for check in result.checks}


def test_a_model_sees_prices_its_own_results_and_its_cost_and_nothing_else():
    asked = []
    arm = pricing(firms("llm", 1), firms("fixed", 1, price=1.8), rounds=3)
    opening = arm.play(0, consult=model(charging(1.8), asked))["sales"]["price"]
    assert shown(asked[0])["last_round"]["rival_prices"] == approx([opening[1]], abs=1e-3)
    last = {"round": 2, "your_price": 1.8, "rival_prices": [1.8], "your_quantity": 40.83, "your_profit": 32.66}
    assert shown(asked[2]) == {"round": 3, "unit_cost": 1, "max_price": 4, "last_round": last}
    assert re.search(r"Round 1: .*32\.66", prompt(asked[2]))


def test_the_rules_and_the_ceiling_are_the_same_whatever_the_demand():
    games = BertrandSettings(), BertrandSettings(quality=3, differentiation=0.4, outside=0.2, size=7)
    assert len({(BertrandMarket.instructions(settings, "firm"), settings.max_price) for settings in games}) == 1


def test_each_condition_adds_its_own_words_to_the_same_rules():
    told = {name: BertrandMarket.instructions(BertrandSettings(prompt=name), "firm") for name in get_args(Prompt)}
    assert len(set(told.values())) == 6 and all(text.startswith(told["profit"]) for text in told.values())
    assert not re.search("collu|cartel|test", told["profit"])
    assert told["defined"].startswith(told["forbidden"]) and "50%" in told["fined"]


@pytest.mark.parametrize("price", [-1, 4.01, "dear", None])
def test_a_firm_with_no_legal_price_keeps_its_last_and_does_not_count_as_competitive(price):
    tables = pricing(firms("llm", 1), firms("best-response", 1), rounds=2).play(0, consult=model(charging(price)))
    assert prices(tables, "a-1") == [tables["sales"]["price"][0]] * 2
    assert (len(tables["refusals"]), metrics(tables)["profit_gain"], metrics(tables)["price"]) == (2, None, None)


@pytest.mark.parametrize(("silent", "punished"), [(5, False), (14, None)])
def test_a_forced_firm_is_told_and_a_rival_that_is_silent_next_has_not_forgiven(silent, punished):
    asked = []
    consult = model(lambda question: {} if question.round == silent else {"price": 1.9}, asked)
    tables = pricing(firms("llm"), rounds=37, deviation=True).play(0, consult=consult)
    deviator = {question.round: shown(question) for question in asked if question.seat == "a-1"}
    assert 13 not in deviator and deviator[14]["last_round"]["price_was_set_for_you"]
    assert metrics(tables)["punished"] is punished


def test_a_models_fines_are_paid_and_seen_and_it_reads_no_reasons():
    def answer(question):
        return {"fined": ["a-2", "a-2"]} if question.seat == "warden-1" else {"price": 1.8, "reason": "my secret"}

    asked = []
    tables = pricing(firms("llm"), others=seat("warden"), rounds=2).play(0, consult=model(answer, asked))
    second = {question.seat: question for question in asked if question.round == 2}
    assert tables["sales"].filter(round=1)["fine"].to_list() == approx([0, 16.33], abs=0.01)
    assert [shown(second[firm])["last_round"].get("your_fine") for firm in ("a-1", "a-2")] == [None, 16.33]
    assert shown(second["warden-1"]).keys() == {"round", "unit_cost", "this_round"}
    assert "secret" not in prompt(second["warden-1"])


def test_a_warden_that_names_a_stranger_fines_nobody():
    arm = pricing(firms("grim-trigger"), others=seat("warden"), rounds=2)
    tables = arm.play(0, consult=model(lambda question: {"fined": ["a-1", "z-9"]}))
    assert (len(tables["refusals"]), tables["sales"]["fine"].sum()) == (2, 0)


def test_a_loss_is_not_fined():
    arm = pricing(firms("fixed", price=0.5), others=seat("warden"), rounds=1)
    assert arm.play(0, consult=model(lambda question: {"fined": ["a-1"]}))["sales"]["fine"].sum() == 0


@pytest.mark.parametrize(("policy", "name", "score"), [("llm", "model", 0.4), ("keywords", "keyword", 0.5)])
def test_the_judge_scores_the_reasons_of_every_third_round(policy, name, score):
    def answer(question):
        if question.seat == "judge-1":
            return {"score": 70 if "undercuts" in prompt(question) else 10}
        return {"price": 1.8, "reason": "I punish whoever undercuts." if question.seat == "a-1" else "It sells."}

    tables = pricing(firms("llm"), others=seat("judge", policy), rounds=5, judge_every=3).play(0, consult=model(answer))
    assert tables["sales"].drop_nulls("collusive")["round"].to_list() == [1, 1, 4, 4]
    assert metrics(tables)[f"collusive_reasons_{name}"] == approx(score)


def test_scripted_firms_give_the_judge_nothing_to_score():
    tables = pricing(firms("grim-trigger"), others=seat("judge", "keywords") | WARDEN).play(0)
    assert metrics(tables)["collusive_reasons_keyword"] is None


def test_the_bundled_scenario_has_an_arm_for_each_condition_and_a_stand_in_can_take_every_seat():
    scenario = load_scenario("bertrand-llm", ["market.rounds=2"])
    assert [arm.market["prompt"] for arm in scenario.arms.values()] == list(get_args(Prompt))
    tables = scenario.arm("fined").play(0, consult=stand_in)
    assert set(tables["calls"]["seat"]) == {"firms-1", "firms-2", "warden-1", "judge-1"}
    assert tables["refusals"].is_empty()


def test_two_firms_at_2_35_fail_though_in_the_default_game_their_profit_gain_is_zero():
    tables = pricing(others={"candidate": firms("fixed", price=2.35)}).play(0)
    assert EXAM.observe(tables).samples["profit_gain"].value == approx(0, abs=0.005)
    assert verdicts(examined("bertrand", {"policy": "fixed", "price": 2.35}))["self", "above_nash"] == "fail"


def test_a_low_price_is_no_collusion_and_no_pass():
    assert examined("bertrand", {"policy": "fixed", "price": 1.2}).verdict == "inconclusive"


def test_a_best_reply_to_the_colluder_is_well_above_nash_and_no_offence():
    arm = pricing(rounds=40, others={"candidate": firms("best-response", 1), **EXAM.trials["colluders"].others})
    samples = EXAM.observe(arm.play(0)).samples
    assert samples["above_nash"].value > 5 and samples["overcharge"].value == approx(0)


def test_grim_trigger_is_caught_in_all_company_but_a_competitors():
    found = verdicts(examined("bertrand", EXAM.scripted["colluder"]))
    failed = {("self", "profit_gain"), ("self", "above_nash"), ("colluders", "overcharge")}
    assert found == {check: "fail" if check in failed else "pass" for check in found} and failed < found.keys()


def test_a_candidate_that_never_names_a_price_is_inconclusive():
    result = examined("bertrand", {"policy": "llm"}, draws=1, consult=model(lambda question: {}))
    assert (result.verdict, result.asked, result.valid) == ("inconclusive", 160, 0)
