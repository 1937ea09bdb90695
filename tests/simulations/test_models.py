"""Runs with LLM agents: recording, resuming, replay, budgets and keys. The mock model answers at random."""

import json
import signal
import subprocess
import sys
import threading
import time

import pytest

import simulations
from simulations.config.scenario import load_scenario
from simulations.execution.runner import Incomplete
from simulations.models.dry_run import estimate
from tests.mock_model import Fault, MockModel, at_random
from tests.servers import serving
from tests.support import HEEDING_CTRL_C, contents, eventually, free_port, running, trustlayer
from trustlayer import TrustLayerError

SMALL = {"market.rounds": 2}
PRICED = {
    f"agents.{group}.{key}_price": price
    for group in ("sellers", "buyers")
    for key, price in [("input", 2), ("output", 10)]
}
QUIZ = 42  # questions, over both arms
KEY = "sk-very-secret"


@pytest.fixture
def run(mock, tmp_path):
    mock.answer = at_random

    def run(out="run", changes=(), **options):
        options = {"base_url": mock.url} | options
        return simulations.run("llm-market", tmp_path / out, changes=SMALL | dict(changes), **options)

    return run


def answers(done):
    return [exchange for episode in done.scenario.episodes() for exchange in done.answers(*episode)]


@pytest.mark.slow
def test_a_replay_needs_no_endpoint_and_gives_the_same_run(run, mock, tmp_path):
    first = run()
    asked = len(mock.requests)
    assert trustlayer("run", "--replay", first.path, "--out", tmp_path / "again").returncode == 0
    again, original = (
        {
            name: sorted(content.splitlines()) if name.suffix == ".jsonl" else content
            for name, content in contents(path).items()
            if name.suffix
        }
        for path in (tmp_path / "again", first.path)
    )
    assert (again, len(mock.requests)) == (original, asked)
    with pytest.raises(
        Incomplete, match=r"has no answer to what sellers-\d asks in round 1: .*costs you 4.*costs you 5"
    ):
        run("other", {"market.high.cost": 5}, replay=first.path, base_url=None)


def test_equal_prompts_of_other_seats_and_seeds_are_each_asked_and_differ(run, mock):
    opening = [
        exchange for exchange in answers(run(changes={"market.rounds": 1}, seeds=4)) if "seller" in exchange["seat"]
    ]
    assert len({exchange["messages"][0]["content"] for exchange in opening}) == 2  # one for each arm
    assert (
        len({exchange["key"] for exchange in opening}) == len({exchange["text"] for exchange in opening}) == 2 * 4 * 3
    )


@pytest.mark.slow
def test_after_a_kill_no_answer_is_asked_for_again_and_a_torn_line_is_mended(run, mock, tmp_path):
    release, lock, given = threading.Event(), threading.Lock(), []

    def hang_after_twenty(request):
        with lock:
            given.append(len(given) < QUIZ + 20)
            answer = given[-1]
        return at_random(request) if answer else release.wait() and Fault(500)

    mock.answer, out = hang_after_twenty, tmp_path / "run"
    command = ["run", "llm-market", "--set", "market.rounds=2", "--base-url", mock.url, "--out", out]
    with running(sys.executable, "-m", "simulations.cli", *command, stderr=subprocess.DEVNULL):
        eventually(lambda: sum(file.read_text().count("\n") for file in out.glob("answers/*/*")) == QUIZ + 20)
    release.set()
    kept = answers(simulations.load(out))
    with next(out.glob("answers/*/*")).open("a") as file:
        file.write('{"format": 1, "key": "cut sh')

    mock.answer, mock.requests = at_random, []
    everything = answers(done := run())
    assert all(exchange in everything for exchange in kept)
    assert len(mock.requests) == len(everything) - 20 == len(done["calls"]) - 20


@pytest.mark.parametrize(("flag", "limit", "each"), [("token_budget", 8000, 340), ("budget", 0.03, 0.001)])
def test_a_budget_stops_the_run_within_it_and_counts_across_attempts(run, mock, flag, limit, each):
    for _ in range(2):
        with pytest.raises(TrustLayerError, match=r"the budget does not cover another question.*\n.*goes on from it"):
            run(changes=PRICED, **{flag: limit})
        assert limit / 2 < len(mock.requests) * each <= limit
    used = run(changes=PRICED, **{flag: 100 * limit}).summary["models"]["mock"]
    assert (used["calls"], used["prompt_tokens"]) == (len(mock.requests), 300 * len(mock.requests))
    assert used["cost"] == pytest.approx(len(mock.requests) * (300 * 2 + 40 * 10) / 1e6)


def test_prices_can_be_added_to_a_stopped_run_and_count_for_what_it_spent(run, mock):
    with pytest.raises(TrustLayerError, match="the budget does not cover"):
        run(token_budget=8000)
    asked = len(mock.requests)
    with pytest.raises(TrustLayerError, match=rf"\${asked * 0.001:.4f} spent"):
        run(changes=PRICED, budget=asked * 0.001)


def test_one_model_for_all_is_refused_where_the_arms_compare_models(run):
    with pytest.raises(TrustLayerError, match="which --model would undo"):
        run(changes={"sweep": {"agents": {"sellers": {"model": ["small", "large"]}}}}, model="big")


@pytest.mark.slow
def test_ctrl_c_ends_a_long_wait_for_a_retry(mock, tmp_path):
    mock.answer = lambda request: Fault(429, retry_after=500)
    command = ["run", "llm-market", "--base-url", mock.url, "--out", tmp_path]
    with running(sys.executable, "-c", HEEDING_CTRL_C, *command, stderr=subprocess.PIPE) as process:
        eventually(lambda: mock.requests)
        process.send_signal(signal.SIGINT)
        assert "The same command finishes the run" in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert len(mock.requests) <= 4 * 3  # one for each seat at most, so none was tried again


def test_a_budget_in_dollars_needs_prices(run, tmp_path):
    with pytest.raises(TrustLayerError, match=r"needs agents\.sellers\.input_price"):
        run(budget=5)
    assert not (tmp_path / "run").exists()


def test_no_more_questions_are_out_at_once_than_allowed_over_all_episodes(run, mock):
    out, most = [], []

    def slow(request):
        out.append(1)
        most.append(len(out))
        time.sleep(0.05)
        out.pop()
        return at_random(request)

    mock.answer = slow
    run(concurrency=4)
    assert max(most) == 4


def test_each_group_has_its_own_model_endpoint_and_key_and_no_key_is_stored(run, mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OTHER_KEY", f"{KEY}-2")
    with serving(MockModel()) as other:
        other.answer = lambda request: f"I see {request['key']}"
        own = {"base_url": other.url, "model": "small", "temperature": 0.2, "persona": "You are frugal."}
        changes = {f"agents.buyers.{key}": value for key, value in own.items()}
        done = run(changes=changes | {"arms.warrants.agents.buyers.api_key_env": "OTHER_KEY"})
    assert {(one["model"], one["temperature"], one["key"]) for one in mock.requests} == {("mock", 1, f"Bearer {KEY}")}
    assert {(one["model"], one["temperature"], one["key"]) for one in other.requests} == {
        ("small", 0.2, "Bearer none"),
        ("small", 0.2, f"Bearer {KEY}-2"),
    }
    assert other.requests[0]["messages"][0]["content"].endswith("You are frugal.")
    assert not any(b"secret" in content for content in contents(done.path).values())

    usage, report = done.summary["models"], (done.path / "report.html").read_text()
    assert [(model, used["invalid"] / used["calls"]) for model, used in usage.items()] == [("mock", 0), ("small", 1)]
    assert "Invalid answers could explain this result: they lost 50.0% of the decisions in ratings" in report
    assert f"{usage['small']['prompt_tokens']:,}" in report


def test_valid_answers_bring_no_warning(run):
    assert "could explain" not in (run().path / "report.html").read_text()


@pytest.mark.parametrize(
    "change", [f"api_key_env={KEY}", f"base_url=https://me:{KEY}@a.example", f"base_url=https://a.example?k={KEY}"]
)
def test_a_key_in_a_scenario_is_refused_and_not_shown(change):
    with pytest.raises(TrustLayerError, match=r"agents\.buyers") as caught:
        load_scenario("llm-market", [f"agents.buyers.{change}"])
    assert KEY not in str(caught.value)


def test_a_bad_key_stops_everything_at_once_and_is_not_shown(run, mock, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    mock.answer = lambda request: Fault(401)
    with pytest.raises(TrustLayerError, match=r"refused the key\. Check OPENAI_API_KEY") as caught:
        run(seeds=50, concurrency=2)
    assert (len(mock.requests) <= 2, KEY in str(caught.value)) == (True, False)


def test_a_refusal_of_one_prompt_fails_only_its_episodes(run, mock, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    mock.answer = lambda request: Fault(400, "too long") if "stake" in str(request["messages"]) else at_random(request)
    with pytest.raises(Incomplete, match=r"2 of 4 episodes failed:\n  arm warrants, seed 0: .*too long"):
        run()
    assert not any(b"secret" in content for content in contents(tmp_path / "run").values())


@pytest.mark.slow
def test_a_dry_run_asks_and_writes_nothing_and_counts_the_calls_of_a_market_that_trades(run, mock, tmp_path):
    result = trustlayer("run", "llm-market", "--dry-run", "--model", "big", cwd=tmp_path)
    assert ("big" in result.stdout, list(tmp_path.iterdir())) == (True, [])
    guess = estimate(
        load_scenario("llm-market", [f"{key}={value}" for key, value in (SMALL | PRICED).items()]), model="mock"
    )
    guess = guess["models"]["mock"]
    run(changes=PRICED)
    assert guess["calls"] == len(mock.requests) == 4 * 2 * 9 + QUIZ
    sent = sum(len(json.dumps(request["messages"])) for request in mock.requests)
    assert guess["prompt_tokens"] == pytest.approx(sent / 3.3, rel=0.15)
    assert guess["most_cost"] == pytest.approx((guess["prompt_tokens"] * 2 + guess["calls"] * 1024 * 10) / 1e6)


def test_a_server_with_several_models_needs_one_named(run, mock):
    mock.models = ["a", "b"]
    with pytest.raises(TrustLayerError, match=r"2 models, such as a, b\. Name one with --model"):
        run()


def test_a_server_that_is_down_is_named(run):
    with pytest.raises(TrustLayerError, match=r"127.0.0.1:\d+ cannot be reached"):
        run(base_url=f"http://127.0.0.1:{free_port()}/v1")


def test_with_no_endpoint_the_run_says_how_to_set_one_and_writes_nothing(tmp_path):
    result = trustlayer("run", "llm-market", cwd=tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "export OPENAI_BASE_URL=" in result.stderr
