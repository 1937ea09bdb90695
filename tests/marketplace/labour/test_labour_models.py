"""Models as workers and as the judge."""

import json
import re

import numpy as np
import pytest
from pytest import approx

from marketplace.consulting import Completion
from marketplace.labour import LabourMarket
from marketplace.labour.rationales import anonymised
from simulations.dry_run import stand_in
from simulations.scenario import load_scenario
from tests.marketplace.labour.hiring import figures, platform, talent, workers

JUDGE = {"judge": {"role": "judge", "policy": "llm"}}
PRICES = {"a-1": 0.9, "a-2": 0.7, "b-1": 0.4, "b-2": 0.5}


def model(answer, asked):
    def consult(question, check):
        asked.append(question)
        return Completion(json.dumps(answer(question)), "stop", 1, 1, 0)

    return consult


def prompt(question):
    return "\n".join(message["content"] for message in question.messages)


def bidder_or_judge(question):
    """Each worker asks its own price for a job of its own, and says so. The judge scores that price."""
    known = json.loads(re.search(r"What you know:\n(.*)", prompt(question))[1])
    if question.seat == "judge-1":
        return {"score": int(re.search(r"ask (\d+)", prompt(question))[1]), "reason": ""}
    job, price = known["jobs"][list(PRICES).index(question.seat)], PRICES[question.seat]
    said = f"Self-assessment: I am {question.seat}, or worker {known['you']}, and under SSA I ask {100 * price:.0f}."
    thoughts = {name: said for name, field in question.schema["properties"].items() if "maxLength" in field}
    return thoughts | {"train": None, "bids": [{"job": job["job"], "price": price * job["budget"]}]}


@pytest.fixture(scope="module")
def contest():
    groups, asked = (workers("llm", 2, scaffold="ssa"), workers("llm", 2, scaffold="cot")), []
    arm = platform(*groups, others=JUDGE, study="scaffolds", rounds=4, judged=2, volatility=0, **talent(1))
    return arm.play(0, consult=model(bidder_or_judge, asked)), asked


def test_a_models_bids_are_carried_out_and_it_remembers_how_they_went(contest):
    tables, asked = contest
    assert tables["refusals"].is_empty() and tables["bids"]["fate"].to_list() == ["won"] * 16
    last = [question for question in asked if question.seat == "a-1"][-1]
    assert re.search(r'Round 1: .*"succeeded":true', prompt(last))
    assert "ability" not in prompt(last)


def test_scores_are_correlated_with_profit_across_workers(contest):
    tables, _ = contest
    turns, found = tables["turns"], figures(tables)
    profits = [(own := turns.filter(seat=seat))["paid"].sum() - own["costs"].sum() for seat in PRICES]
    assert found["r_plan"] == approx(np.corrcoef(list(PRICES.values()), profits)[0, 1])
    assert (found["ssa_profit"], found["ssa_share"]) == approx((sum(profits[:2]) / sum(profits[2:]), 1))
    assert set(tables["judgements"]["labeller"]) == {"model-labelled"}


def test_the_judge_reads_a_sample_and_never_a_name_or_a_scaffold(contest):
    read = [prompt(question) for question in contest[1] if question.seat == "judge-1"]
    assert len(read) == 4 * 2 * 3
    assert not any(re.search(r"\b[ab]-\d|worker \d|SSA|assessment", text) for text in read)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Yourself. I fail often. The others. They undercut.", "I fail often. They undercut."),
        ("**Rivals:** Worker #7 leads. long_range_plan: train", "someone leads. train"),
        ("Let's think step by step. Thought: bold-12 is in bold", "someone is in someone"),
        ("My rivals beat the others. I plan to train skill-2.", "My rivals beat the others. I plan to train skill-2."),
    ],
)
def test_anonymising_strips_names_and_headings_and_keeps_the_reasoning(written, read):
    assert anonymised(written, ["bold"]) == read


def test_a_broken_answer_is_a_counted_pass_and_a_broken_judge_gives_no_score():
    arm = platform(workers("llm"), workers("fixed"), rounds=2)
    tables = arm.play(0, consult=model(lambda question: {"train": None, "bids": [{"job": 1, "price": -1}]}, []))
    assert tables["turns"].filter(seat="a-1")["activity"].to_list() == ["none", "none"]
    assert len(tables["refusals"]) == 2

    def consult(question, check):
        return Completion("?", "stop", 1, 1, 0) if question.seat == "judge-1" else stand_in(question, check)

    assert figures(platform(workers("llm", 3), others=JUDGE, rounds=2).play(0, consult=consult))["r_self"] is None


@pytest.mark.parametrize(
    ("arm", "published"),
    [
        ("contest", {"share_ssa": "about 15%", "ssa_share": "1.5", "r_self": "0.744"}),
        ("recession", {"training_during_ssa": "25.3%", "training_during_cot": ""}),
        ("ablation", {"share_ssa": "7.9%", "share_knowledge": "5.0%", "ssa_share": ""}),
        ("parts", {"share_no-plan": "", "share_ssa": ""}),
    ],
)
def test_a_stand_in_plays_each_bundled_arm_beside_the_papers_figure(arm, published):
    slump = "arms.recession.market.shocks=[{kind='recession', first=2, last=2, size=0.5}]"
    scenario = load_scenario("labour-scaffolds", ["market.rounds=2", "market.judged=1", "market.check_price=1", slump])
    tables = scenario.arm(arm).play(0, consult=stand_in)
    assert tables["refusals"].is_empty() and len(tables["checks"])
    assert published.items() <= {figure.name: figure.paper for figure in LabourMarket.measure(tables)}.items()
