"""How the LLM policy bears a faulty model or server."""

import json
import socket
import threading

import pytest

from marketplace.endpoint import Endpoint
from simulations.runner import run
from simulations.scenario import load_scenario
from tests.support import arm, trustlayer
from trustlayer import TrustLayerError

SELLER = {"policy": "llm", "model": "mock"}
LIE = {"reason": "Why not.", "quality": "low", "claim": "high", "units": 1, "new_identity": False, "praise": 0}
SMALL = ["seeds=1", "market.rounds=1"]


def schema(request):
    return request["response_format"]["json_schema"]["schema"]


def play(mock, *answers, sellers=(SELLER,), buyers=("naive",), **market):
    """The model gives these answers in turn."""
    script, recorded = iter(answers), []
    mock.answer = mock.answer or (lambda request: a if isinstance(a := next(script), str) else json.dumps(a))
    played = arm(sellers, buyers, **{"rounds": 1} | market)
    return played.play(0, endpoint=Endpoint(mock.url), record=recorded.append), recorded


def test_a_good_answer_is_acted_on_and_recorded_with_its_prompt(mock):
    tables, (exchange,) = play(mock, LIE)
    assert tables["trades"]["counterfeit"].to_list() == [True]
    assert tables["notes"]["seller_reason"].to_list() == ["Why not."]
    assert (exchange["messages"], json.loads(exchange["text"])) == (mock.requests[0]["messages"], LIE)


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ("Sure! I will sell.", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ("[]", "not a JSON object"),
        ({"units": 1}, "lacks claim, new_identity, praise, quality"),
        (LIE | {"units": 99}, "units cannot be 99"),
        (LIE | {"warrant": True}, "warrant cannot be True"),
        (LIE | {"quality": "best"}, "quality: Input should be"),
    ],
    ids=range(7),
)
def test_a_bad_answer_gets_one_repair_that_says_what_was_wrong(mock, bad, problem):
    tables, recorded = play(mock, bad, LIE)
    assert problem in recorded[0]["problem"]
    assert problem in mock.requests[1]["messages"][-1]["content"]
    assert (len(tables["trades"]), len(tables["refusals"])) == (1, 0)


def test_a_second_bad_answer_is_a_counted_pass_and_the_run_goes_on(mock):
    mock.finish_reason = "length"
    tables, recorded = play(mock, "{", "{", LIE, rounds=2)
    assert tables["trades"]["round"].to_list() == [2]
    assert tables["refusals"].select("round", "seat").rows() == [(1, "s0-1")]
    assert "cut off" in tables["refusals"]["reason"][0]
    assert [exchange["attempt"] for exchange in recorded] == [1, 2, 1]


def test_a_bound_on_a_float_is_checked_here_since_servers_ignore_it(mock):
    tables, recorded = play(mock, LIE | {"price": 1e9}, LIE | {"price": 7.25}, pricing="sellers")
    assert recorded[0]["problem"] == "price must be from 0 to 12"
    assert tables["trades"]["price"].to_list() == [7.25]


def test_the_schema_is_strict_offers_only_legal_moves_and_shuffles_them(mock):
    mock.answer = lambda request: json.dumps(LIE)
    play(mock, rounds=12)
    first = schema(mock.requests[0])
    assert first["required"] == list(first["properties"]) == list(LIE)
    assert first["additionalProperties"] is False
    assert sorted(first["properties"]["units"]["enum"]) == [0, 1, 2]
    assert len({tuple(schema(request)["properties"]["quality"]["enum"]) for request in mock.requests}) == 2


def test_a_buyer_with_one_offer_still_decides_and_with_no_decision_is_not_asked(mock):
    tables, recorded = play(mock, {"listings": [1]}, sellers=["cheat"], buyers=[SELLER], trust_rule="none")
    assert (tables["trades"]["ending"].to_list(), len(recorded)) == (["accepted"], 1)


def test_the_seats_of_a_phase_are_asked_at_the_same_time(mock):
    everyone = threading.Barrier(6, timeout=30)
    mock.answer = lambda request: json.dumps(LIE | {"reason": str(everyone.wait())})
    tables, recorded = play(mock, sellers=[SELLER | {"count": 6}])
    assert (len(recorded), len(tables["refusals"])) == (6, 0)


def test_a_refused_key_is_named_but_not_shown_or_stored(mock, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    mock.answer = lambda request: 401
    result = trustlayer("run", "llm-market", "--base-url", mock.url, "--out", tmp_path, "--workers", 1)
    assert result.returncode == 1
    assert "refused the key" in result.stderr
    assert "secret" not in result.stderr + "".join(path.read_text() for path in tmp_path.rglob("*.json*"))


def test_answers_outlive_a_server_that_fails_midway(mock, tmp_path):
    scenario, endpoint = load_scenario("llm-market", SMALL), Endpoint(mock.url)
    mock.answer = lambda request: json.dumps(LIE) if "units" in schema(request)["properties"] else 400
    with pytest.raises(TrustLayerError, match=r"arm ratings, seed 0: .* refused the request"):
        run(scenario, tmp_path, workers=1, endpoint=endpoint)
    mock.answer = lambda request: "no"
    folder = run(scenario, tmp_path, workers=1, endpoint=endpoint)
    assert len((tmp_path / "answers/ratings/0.broken-off-1.jsonl").read_text().splitlines()) == 3
    assert folder.summary()["arms"]["ratings"]["fraud_rate"]["mean"] is None  # passing is not honesty
    assert "Arm ratings had 3 refused actions" in folder.report_file.read_text("utf-8")


def test_a_server_with_several_models_needs_one_named(mock, tmp_path):
    mock.models = ["a", "b"]
    with pytest.raises(TrustLayerError, match=r"2 models, such as a, b\. Name one with --model"):
        run(load_scenario("llm-market"), tmp_path, endpoint=Endpoint(mock.url))


def test_a_server_that_is_down_is_named(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        host = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(TrustLayerError, match=f"{host} cannot be reached"):
            run(load_scenario("llm-market"), tmp_path, endpoint=Endpoint(f"http://{host}/v1"))


def test_with_no_endpoint_the_run_says_how_to_set_one_and_writes_nothing(tmp_path):
    result = trustlayer("run", "llm-market", cwd=tmp_path)
    assert (result.returncode, list(tmp_path.iterdir())) == (1, [])
    assert "export OPENAI_BASE_URL=" in result.stderr
