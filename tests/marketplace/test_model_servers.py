"""A provider's fault is never the model's behaviour: it is waited out, tried again, or told with the server's name."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from marketplace.core.model_calls import ChatRequest
from marketplace.llm import endpoint as endpoints
from marketplace.llm.endpoint import Endpoint
from marketplace.llm.forms import read_object
from tests.mock_model import Fault
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

QUESTION = ChatRequest(1, "seller-1", 1, "mock", [{"role": "user", "content": "Well?"}], {}, 1.0, 100)


@pytest.fixture
def endpoint(mock, monkeypatch):
    monkeypatch.setattr(endpoints.random, "uniform", lambda low, high: 0.001)
    return Endpoint(mock.url, None)


def raw(body, status=200):
    return lambda handler: handler.reply(status, body, Content_Type="application/json")


def test_a_steady_rate_limit_slows_the_questions_and_ends_none(mock, endpoint):
    lock, free_at = threading.Lock(), [0.0]

    def limited(request):
        with lock:
            if (wait := free_at[0] - time.monotonic()) > 0:
                return lambda handler: handler.reply(429, b"{}", retry_after_ms=f"{1000 * wait:.0f}")
            free_at[0] = time.monotonic() + 0.03
            return "yes"

    mock.answer = limited
    with ThreadPoolExecutor(32) as pool:
        assert [one.text for one in pool.map(endpoint.complete, [QUESTION] * 100)] == ["yes"] * 100


@pytest.mark.parametrize(
    "choice",
    [
        {"message": {"content": "{"}, "finish_reason": "error", "error": {"code": 502, "message": "Provider failed"}},
        {"message": {"content": ""}, "finish_reason": "error"},
        {"error": "upstream"},
        {"message": {"content": "{"}, "finish_reason": "insufficient_system_resource"},
        {"message": {"content": None}, "finish_reason": None},
        {"finish_reason": "stop"},
        {"message": {"content": "Well"}, "finish_reason": "ERROR"},
        {"message": {"content": ""}, "finish_reason": "engine_busy"},
        {"message": {"content": '{"units": '}, "finish_reason": None},
    ],
)
def test_a_providers_failure_under_status_200_is_tried_again(mock, endpoint, choice):
    mock.answer = lambda request: {"choices": [choice]} if len(mock.requests) < 3 else "yes"
    assert (endpoint.complete(QUESTION).text, len(mock.requests)) == ("yes", 3)


def test_a_header_beyond_ascii_is_no_fault(mock, endpoint):
    body = json.dumps({"choices": [{"message": {"content": "yes"}}]}).encode()
    mock.answer = lambda request: lambda handler: handler.reply(200, body, X_Region="São Paulo")
    assert endpoint.complete(QUESTION).text == "yes"


@pytest.mark.parametrize("ending", ["content_filter", "SAFETY"])
def test_an_answer_that_a_filter_withheld_fails_its_episode_alone(mock, endpoint, ending):
    mock.answer = lambda request: {"choices": [{"message": {"content": ""}, "finish_reason": ending}]}
    with pytest.raises(TrustLayerError, match="content filter") as caught:
        endpoint.complete(QUESTION)
    assert not isinstance(caught.value, Halt)


@pytest.mark.parametrize(
    "fault",
    [
        Fault(400, "Your credit balance is too low to access the API"),
        Fault(400, "You have reached your specified API usage limits"),
        Fault(400, "Billing hard limit has been reached"),
        Fault(402, "Insufficient Balance"),
        Fault(429, "Your team has reached its monthly spending limit"),
        Fault(400, "mock is not a valid model ID"),
    ],
)
def test_what_would_fail_every_episode_halts_the_run_at_once(mock, endpoint, fault):
    mock.answer = lambda request: fault
    with pytest.raises(Halt, match=fault.message):
        endpoint.complete(QUESTION)
    assert len(mock.requests) == 1


def dripping(start):
    def answer(handler):
        handler.wfile.write(start)
        for _ in range(100):
            time.sleep(0.1)
            handler.wfile.write(b"a")

    return answer


DEEP = b"[" * 100_000 + b"]" * 100_000
MALFORMED = {
    "deep": (raw(DEEP), "nested too deeply"),
    "a deep error": (raw(DEEP, 500), "refused the request"),
    "huge": (raw(json.dumps({"choices": [{"message": {"content": "a" * 5 * 2**20}}]}).encode()), "more than 4 MiB"),
    "a slow body": (dripping(b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n"), "within 1 seconds"),
    "a slow header": (dripping(b"HTTP/1.1 200 OK\r\nX-Slow: "), "within 1 seconds"),
    "not UTF-8": (raw(b'{"choices": [{"message": {"content": "\xff"}}]}'), "not JSON in UTF-8"),
    "a list": (raw(b"[1]"), "the reply is malformed"),
    "a number for a choice": ({"choices": [1]}, "choices.0 is malformed"),
    "an object for text": ({"choices": [{"message": {"content": {"a": 1}}}]}, "content.* is malformed"),
    "words for tokens": (
        {"choices": [{"message": {"content": "a"}}], "usage": {"prompt_tokens": "many"}},
        "prompt_tokens is malformed",
    ),
}


@pytest.mark.parametrize(("answer", "message"), MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_reply_halts_the_run_and_names_the_server(mock, endpoint, monkeypatch, answer, message):
    if "seconds" in message:
        monkeypatch.setattr(endpoints, "_TIMEOUT_SECONDS", 1)
    mock.answer = lambda request: answer
    with pytest.raises(Halt, match=f"the model endpoint at 127.0.0.1:{mock.server_port}.*{message}"):
        endpoint.complete(QUESTION)


@pytest.mark.parametrize("mark", ["<think>", "<thinking>", "[THINK]", "<think>So.</think><think>"])
def test_a_draft_among_unfinished_thoughts_is_no_answer(mark):
    assert read_object(f'{mark}Perhaps {{"units": 3}}. No, that is') == "it ends within its thoughts"
