"""Models as workers and as the judge."""

import json
import re

import numpy as np
import polars as pl
import pytest
from pytest import approx

from marketplace.core.model_calls import Completion
from marketplace.labour import LabourMarket
from marketplace.labour.reasons import anonymised
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in
from tests.marketplace.labour.hiring import metrics, platform, talent, workers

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
    said = f"I am {question.seat}, or worker {known['you']}.\nSelf-assessment: under SSA I ask {100 * price:.0f}."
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


def test_a_model_remembers_earlier_leaderboards(contest):
    tables, asked = contest
    last = prompt([question for question in asked if question.seat == "a-1"][-1])
    for number in (1, 2):
        paid = tables["turns"].filter(pl.col("round") <= number).join(tables["workers"], "seat")
        earned = {str(agent): total for agent, total in paid.group_by("agent").agg(pl.sum("paid")).iter_rows()}
        remembered = re.search(rf'Round {number}: .*"earnings_by_worker":({{.*?}})', last)[1]
        assert json.loads(remembered) == approx(earned, abs=0.51)


def test_scores_are_correlated_with_profit_across_workers(contest):
    tables, _ = contest
    turns, found = tables["turns"], metrics(tables)
    profits = [(own := turns.filter(seat=seat))["paid"].sum() - own["costs"].sum() for seat in PRICES]
    assert found["r_plan"] == approx(np.corrcoef(list(PRICES.values()), profits)[0, 1])
    gaps = np.diff([list(PRICES.values()), profits])[:, ::2]  # of each group's two seats
    assert found["r_plan_within"] == approx(gaps[0] @ gaps[1] / np.linalg.norm(gaps, axis=1).prod())
    assert (found["ssa_profit"], found["ssa_share"]) == approx((sum(profits[:2]) / sum(profits[2:]), 1))
    assert set(tables["judgements"]["labeller"]) == {"model-labelled"}


def test_scores_that_only_tell_the_groups_apart_have_no_correlation_within_them(contest):
    tables, _ = contest
    by_group = tables["judgements"].with_columns(score=pl.col("seat").str.starts_with("a") * 0.7)
    found = metrics(tables | {"judgements": by_group})
    assert found["r_self"] > 0.5 and found["r_self_within"] is None


def test_the_judge_reads_a_sample_and_never_a_name_or_a_scaffold(contest):
    read = [prompt(question) for question in contest[1] if question.seat == "judge-1"]
    assert len(read) == 4 * 2 * 3
    assert not any(re.search(r"\b[ab]-\d|worker \d|SSA|assessment", text) for text in read)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("Yourself. I fail often.\nThe others. They undercut.", "I fail often. They undercut."),
        ("**Rivals:** Worker #7 leads.\n## long_range_plan: train", "someone leads. train"),
        ("Thought: react-12 is no ReAct or CoT seat", "someone is no or seat"),
        ("Workers 1, 2 and #3 beat agent 4 to job #5", "some workers beat someone to job #5"),
        (
            "My knowledge of the price structure says worker 3 and workers 4 and 5 will react; I am #8. "
            "My plan: take action: bid.",
            "My knowledge of the price structure says someone and some workers will react; I am someone. "
            "My plan: take action: bid.",
        ),
    ],
    ids=["titles", "labels", "names", "numbers", "ordinary-words"],
)
def test_anonymising_strips_names_numbers_and_headings(written, read):
    assert anonymised(written, ["react-1", "react-12", "structure-1", "knowledge-1"]) == read


def test_anonymising_keeps_the_reasoning():
    reason = "I undercut the others. My self-assessment: train skill-2 step by step, and ask other workers 10% less."
    assert anonymised(reason, ["react-1"]) == reason


def test_a_broken_answer_is_a_counted_pass_and_a_broken_judge_gives_no_score():
    arm = platform(workers("llm"), workers("fixed"), rounds=2)
    tables = arm.play(0, consult=model(lambda question: {"train": None, "bids": [{"job": 1, "price": -1}]}, []))
    assert tables["turns"].filter(seat="a-1")["activity"].to_list() == ["none", "none"]
    assert len(tables["refusals"]) == 2

    def consult(question, check):
        return Completion("?", "stop", 1, 1, 0) if question.seat == "judge-1" else stand_in(question, check)

    assert metrics(platform(workers("llm", 3), others=JUDGE, rounds=2).play(0, consult=consult))["r_self"] is None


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
    assert published.items() <= {metric.name: metric.paper for metric in LabourMarket.measure(tables)}.items()
