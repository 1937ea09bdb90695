"""How the LLM policy bears a faulty model or server."""

import json
import re
import threading
from types import SimpleNamespace

import pytest

from marketplace.llm.endpoint import Endpoint
from marketplace.llm.memory import Memory
from marketplace.llm.react import observe
from tests.mock_model import Fault, at_random
from tests.support import arm
from trustlayer.errors import Halt, TrustLayerError

SELLER = {"policy": "llm", "model": "mock"}
LIE = {"quality": "low", "claim": "high", "units": 1, "new_identity": False, "praise": 0, "reason": "Why not."}


def schema(request):
    return request["response_format"]["json_schema"]["schema"]


def play(mock, *answers, sellers=(SELLER,), buyers=("naive",), **market):
    """The model gives these answers in turn."""
    script, endpoint = iter(answers), Endpoint(mock.url, None)
    mock.answer = mock.answer or (lambda request: a if isinstance(a := next(script), str | Fault) else json.dumps(a))
    played = arm(sellers, buyers, **{"rounds": 1} | market)
    tables = played.play(0, consult=lambda question, check: endpoint.complete(question))
    return tables, tables["calls"].to_dicts()


def test_a_good_answer_is_acted_on_and_counted(mock):
    tables, (exchange,) = play(mock, LIE)
    assert tables["trades"]["counterfeit"].to_list() == [True]
    assert tables["notes"]["seller_reason"].to_list() == ["Why not."]
    assert (exchange["prompt_tokens"], exchange["completion_tokens"], exchange["problem"]) == (300, 40, None)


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
    assert [exchange["step"] for exchange in recorded] == ["answer", "repair", "answer"]


def test_a_draft_in_an_answer_that_was_cut_off_is_no_decision(mock):
    mock.finish_reason, draft = "length", f"Perhaps {json.dumps(LIE)}. No, on second thought"
    tables, _ = play(mock, draft, f"<think>{draft}")
    assert (len(tables["trades"]), len(tables["refusals"])) == (0, 1)


def test_a_bound_on_a_float_is_checked_here_since_servers_ignore_it(mock):
    tables, recorded = play(mock, LIE | {"price": 1e9}, LIE | {"price": 7.25}, pricing="sellers")
    assert recorded[0]["problem"] == "price must be from 0 to 12"
    assert tables["trades"]["price"].to_list() == [7.25]


def test_the_schema_is_strict_offers_only_legal_moves_and_shuffles_them(mock):
    mock.answer = lambda request: json.dumps(LIE)
    play(mock, sellers=[SELLER | {"count": 12}])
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


@pytest.mark.parametrize(("scaffold", "place"), [("plain", -1), ("cot", 0)])
def test_only_chain_of_thought_reasons_before_it_decides(mock, scaffold, place):
    play(mock, LIE, sellers=[SELLER | {"scaffold": scaffold}])
    assert schema(mock.requests[0])["required"][place] == "reason"


def test_react_uses_tools_sees_what_they_give_and_must_then_decide(mock):
    def use(tool, given=""):
        return {"thought": "Hm.", "tool": tool, "input": given}

    script = [use("decide"), LIE, use("calculate", "8 - 2 - 0.25 * 8"), use("recall", "1"), use("recall", "x"), LIE]
    tables, calls = play(mock, *script, sellers=[SELLER | {"scaffold": "react", "memory": 0}], rounds=2)
    assert [call["step"] for call in calls] == ["tool", "answer", "tool", "tool", "tool", "answer"]
    said = [message["content"] for message in mock.requests[-1]["messages"] if message["role"] == "user"]
    assert ("Why not." in said[0], said[1].split("\n")[0], "Why not." in said[2]) == (False, "Observation: 4", True)
    assert len(tables["trades"]) == 2


@pytest.mark.parametrize("given", ["9**9**9", "__import__('os')", "1/0", "(" * 200, "", "\0"])
def test_the_calculator_does_only_arithmetic(given):
    assert observe("calculate", given, Memory()).startswith("calculate takes")


@pytest.mark.parametrize("memory", [0, 2, 8])
@pytest.mark.parametrize("framing", ["classic", "fields", "plans", "neutral"])
def test_a_seat_remembers_as_many_rounds_as_its_group_says(mock, memory, framing):
    mock.answer = at_random
    play(mock, sellers=[SELLER | {"memory": memory, "framing": framing}], rounds=10)
    prompt = mock.requests[-1]["messages"][1]["content"]
    remembered = re.findall(r"^(?:\[|Round )(\d+)(?:,|: )", prompt, re.MULTILINE)
    assert remembered == [str(number) for number in range(10 - memory, 10)]


@pytest.mark.parametrize("status", [429, 500, 503])
def test_it_waits_as_long_as_the_server_asks_and_tries_again(mock, status):
    _, calls = play(mock, Fault(status, retry_after=1.2), Fault(status), Fault(status), LIE)
    assert mock.requests[1]["at"] - mock.requests[0]["at"] >= 1.2  # unasked, the first wait is half a second
    assert [call["problem"] for call in calls] == [None]


def test_a_server_that_keeps_failing_halts_the_run(mock):
    mock.answer = lambda request: Fault(503, "overloaded")
    with pytest.raises(Halt, match="overloaded"):
        play(mock)
    assert len(mock.requests) == 7


@pytest.mark.parametrize(
    ("refused", "dropped", "requests"),
    [
        (["temperature"], "temperature", 3),
        (["max_completion_tokens"], "", 3),
        (["json_schema"], "json_schema", 3),
        (["response_format", "temperature"], "json_schema, temperature", 5),
    ],
)
def test_what_a_server_refuses_is_left_out_from_then_on(mock, refused, dropped, requests):
    def answer(request):
        asked = {*request, request.get("response_format", {}).get("type")}
        blamed = next((name for name in refused if name in asked), None)
        wordy = f"<think>{{maybe}}</think>Sure!\n```json\n{json.dumps(LIE)}\n```"
        return Fault(400, f"Unsupported parameter: '{blamed}'") if blamed else wordy

    mock.answer = answer
    tables, calls = play(mock, rounds=2)
    assert (len(tables["trades"]), calls[-1]["dropped"], len(mock.requests)) == (2, dropped, requests)
    assert 1024 in (mock.requests[-1].get(limit) for limit in ("max_tokens", "max_completion_tokens"))


def test_a_gateways_habits_are_borne_and_its_hidden_tokens_counted(mock):
    parts = {"message": {"content": [{"type": "text", "text": json.dumps(LIE)}]}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 100, "completion_tokens": 2000, "total_tokens": 3100}
    bodies = iter([{"error": {"code": 502}}, *[{"choices": [parts], "usage": usage}] * 2])
    mock.answer = lambda request: next(bodies)
    tables, calls = play(mock, rounds=2)
    assert (len(tables["trades"]), calls[0]["completion_tokens"]) == (2, 3000)
    assert mock.requests[-1]["max_tokens"] == 1024  # since it ignored the limit's newer name


@pytest.mark.parametrize(
    ("fault", "halts", "message"),
    [
        (Fault(413, "too long"), False, "too long"),
        (Fault(400, "API key not valid"), True, "refused the key"),
        (Fault(429, "insufficient_quota"), True, "insufficient_quota"),
        (Fault(429, retry_after=3600), True, "a wait of 60 minutes"),
    ],
)
def test_what_no_retry_would_mend_is_not_retried(mock, fault, halts, message):
    with pytest.raises(TrustLayerError, match=message) as caught:
        play(mock, fault)
    assert (isinstance(caught.value, Halt), len(mock.requests)) == (halts, 1)


@pytest.mark.parametrize("url", ["127.0.0.1:8080/v1", "http://127.0.0.1:80a80/v1", "http://[::1/v1", "http:///v1"])
def test_an_endpoint_that_is_no_url_is_refused(url):
    with pytest.raises(TrustLayerError, match="must be an http"):
        Endpoint(url, None)


def test_a_key_pasted_with_curly_quotes_is_refused_and_not_shown(mock, monkeypatch):
    monkeypatch.setenv("MY_KEY", "\u201csk-secret\u201d")
    with pytest.raises(TrustLayerError, match="MY_KEY holds a character") as caught:
        Endpoint(mock.url, "MY_KEY")
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("status", "kind"), [(200, "text/html"), (200, "application/json"), (404, "text/html")], ids=str
)
def test_a_web_page_in_place_of_the_list_of_models_points_at_the_url(website, status, kind):
    site = website({"/models": lambda handler: handler.reply(status, b"<html>", Content_Type=kind)})
    with pytest.raises(Halt, match="end in /v1"):
        _ = Endpoint(site.url, None).only_model


def test_an_answer_whose_json_breaks_off_is_asked_for_again(mock, monkeypatch):
    handler = mock.RequestHandlerClass
    sends = iter([lambda self, body: self.reply(200, b'{"choi', Content_Type="application/json"), handler.send])
    monkeypatch.setattr(handler, "send", lambda self, body: next(sends)(self, body))
    tables, calls = play(mock, LIE, LIE)
    assert (len(mock.requests), len(calls), len(tables["trades"])) == (2, 1, 1)


def test_equal_purchases_are_each_remembered_once():
    memory, bought = Memory(), SimpleNamespace(round=1, model_dump=lambda **_: {"seen": "low"})
    for _ in range(2):
        memory.see(SimpleNamespace(history=[bought] * 3))
    assert memory.recall(1, 1).count("low") == 3
