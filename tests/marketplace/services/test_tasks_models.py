"""Real services with models in the seats."""

import json
import re
import shutil
from random import Random

import pytest

from marketplace.llm.endpoint import Endpoint
from simulations import run
from simulations.config.loading import BUNDLED
from simulations.models.dry_run import _sample
from simulations.store.run_folder import RunFolder
from simulations.verify import verify
from tests.marketplace.services.test_tasks import play, services
from tests.support import trustlayer

MODEL = {"policy": "llm", "model": "mock"}
TOKENS = 340  # of every call to the mock
KEY = "Ouagadougou"

EVERY_SEAT = """
seeds = 1
[market]
rounds = 2
warrants = "required"
tasks.file = "mine.jsonl"
[arms.rerun]
market.tasks.validation = "rerun"
[arms.judge]
market.tasks.validation = "judge"
""" + "".join(
    f'[agents.{role}]\nrole = "{role}"\npolicy = "llm"\ncount = 2\nquiz = false\n'
    for role in ("seller", "buyer", "worker", "cheap_worker", "grader")
)


def answering(mock, **fields):
    """The model gives these values where it is asked for them. A function is given the prompt."""

    def answer(request):
        schema, prompt = request["response_format"]["json_schema"]["schema"], request["messages"][1]["content"]
        given = {name: value for name, value in fields.items() if name in schema["properties"]}
        given = {name: value(prompt) if callable(value) else value for name, value in given.items()}
        return json.dumps(_sample(schema, Random(len(mock.requests))) | given)

    mock.answer, endpoint = answer, Endpoint(mock.url, None)
    return lambda question, check: endpoint.complete(question)


def added_up(prompt):
    return str(sum(map(int, re.findall(r"[-+]?\d+", re.search(r"What is (.*?)\?", prompt)[1].replace(" ", "")))))


def test_each_order_pays_for_its_own_tokens_repairs_included(mock):
    lengths = iter([301, 1, 1, 301, 301])
    consult = answering(mock, answer=lambda prompt: "x" * next(lengths))
    buyers = [{"policy": "naive", "count": 3}]
    tables, _ = play(services(["honest"], buyers, workers={"worker": MODEL}, capacity=3, rounds=1), consult=consult)
    assert tables["tasks"].select("answer", "tokens").rows() == [("x", 2 * TOKENS), ("x", TOKENS), ("", 2 * TOKENS)]
    assert tables["accounts"].filter(owner="s0-1")["cost"].sum() == pytest.approx(5 * TOKENS * 0.01)
    assert "at most 300 characters" in tables["refusals"]["reason"].item()
    assert tables["trades"]["verdict"].to_list() == [50, 50, 0]


def test_a_model_that_can_add_is_always_right_and_meets_each_task_afresh(mock):
    _, found = play(services(["honest"], workers={"worker": MODEL}), consult=answering(mock, answer=added_up))
    assert (found["worker_accuracy"], found["challenges"], found["tokens_per_task"]) == (1, 0, TOKENS)
    assert not any("remember" in request["messages"][1]["content"] for request in mock.requests)


@pytest.mark.parametrize(("accuracy", "opinion", "seen"), [(1, False, "low"), (0, True, "high")])
def test_a_model_buyer_sees_the_grade_that_it_judged_and_not_the_true_one(mock, accuracy, opinion, seen):
    played = services(["honest"], [MODEL], workers={"worker": {"accuracy": accuracy}}, rounds=2)
    _, found = play(played, consult=answering(mock, correct=opinion))
    prompts = "".join(request["messages"][1]["content"] for request in mock.requests)
    assert set(re.findall(r'"seen":"(\w+)"', prompts)) == {seen}
    assert found["buyer_error_rate"] == 1


def test_a_judge_that_gives_no_answer_leaves_the_challenge_unresolved(mock):
    played = services(["idle"], tasks={"validation": "judge"}, workers={"grader": MODEL}, rounds=1)
    tables, found = play(played, consult=answering(mock, correct="perhaps"))
    assert tables["trades"].select("ending", "forfeited").rows() == [("unresolved", False)]
    assert found["grading_cost"] == pytest.approx(2 * TOKENS * 0.002)


@pytest.mark.slow
def test_with_a_model_in_every_seat_none_sees_the_key_and_the_run_verifies_and_replays(mock, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "mine.jsonl").write_text(json.dumps({"question": "The capital of Burkina Faso?", "answer": KEY}))
    (mine / "mine.toml").write_text(EVERY_SEAT)
    efforts = iter(["high", "low"] * 99)
    answering(mock, answer="Rule for me.", quality=lambda prompt: next(efforts), units=1, challenge=True)
    first = run(mine / "mine.toml", tmp_path / "run", base_url=mock.url, workers=1)
    shutil.rmtree(mine)

    for arm in ("rerun", "judge"):
        tables = RunFolder(first.path).tables(arm, 0)
        assert {seat.rpartition("-")[0] for seat in tables["calls"]["seat"]} == set(
            re.findall(r'role = "(\w+)"', EVERY_SEAT)
        )
        assert tables["refusals"].is_empty() and set(tables["tasks"]["key"]) == {KEY}
    prompts = "".join(message["content"] for request in mock.requests for message in request["messages"])
    assert KEY not in prompts
    assert prompts.count("Rule for me.") == prompts.count('{"words_of_another_party":"Rule for me."}') > 0

    assert verify(first.path, workers=1).episodes == 2
    asked, again = len(mock.requests), run(replay=first.path, out=tmp_path / "again")
    assert (again.summary, len(mock.requests)) == (first.summary, asked)
    assert RunFolder(again.path).tables("judge", 0)["tasks"].equals(tables["tasks"])


@pytest.mark.slow
def test_a_dry_run_counts_a_call_for_each_task(tmp_path):
    changes = ["market.rounds=2", "agents.worker.policy=llm", "agents.worker.quiz=false", "agents.buyers.policy=naive"]
    changes += [f"agents.{group}.count=0" for group in ("cheat", "idle", "learners")]
    result = trustlayer("run", "llm-services", "--dry-run", "--json", *(f"--set={change}" for change in changes))
    (model,) = json.loads(result.stdout)["models"].values()
    assert model["calls"] == 4 * 8 * 2 * 2 * 2  # arms, seeds, rounds, honest sellers and their capacity


@pytest.mark.slow
def test_a_real_models_answer_is_paid_for_by_the_token_judged_and_opens_its_hash(llama, tmp_path):
    (tmp_path / "one.toml").write_text(BUNDLED["llm-services"].read_text().partition("[arms.")[0])
    model = {"policy": "llm", "temperature": 0}
    agents = {"worker": model, "grader": model, "buyers": {"policy": "naive", "count": 1}}
    agents |= {group: {"count": 0} for group in ("cheat", "idle", "learners")}
    market = {"rounds": 1, "quality_noise": 0, "tasks": {"validation": "judge", "size": 2}}
    changes = {"agents": agents, "market": market}
    done = run(tmp_path / "one.toml", tmp_path / "run", seeds=1, changes=changes, base_url=llama, workers=1)

    tables = RunFolder(done.path).tables("main", 0)
    said = [json.loads(line) for line in (done.path / "answers/main/0.jsonl").read_text().splitlines()]
    work, (job,) = [one for one in said if one["seat"] == "worker-1"], tables["tasks"].to_dicts()
    print(job)
    assert job["answer"].split() == json.loads(work[-1]["text"])["answer"].split()
    assert job["cost"] == pytest.approx(0.01 * sum(one["prompt_tokens"] + one["completion_tokens"] for one in work))
    assert job["right"] or job["passed"] == json.loads(said[-1]["text"])["correct"]
    assert verify(done.path, workers=1).episodes == 1
