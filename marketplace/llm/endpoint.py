"""A language model behind any OpenAI-compatible server."""

import json
import os
import random
import threading
import time
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from marketplace.core.model_calls import ChatRequest, Completion
from marketplace.llm.failures import Failure
from marketplace.llm.pace import Pace
from trustlayer import TrustLayerError
from trustlayer.errors import Halt, printable

if TYPE_CHECKING:
    import openai

_OPENAI = "https://api.openai.com/v1"
_TIMEOUT_SECONDS = 300
_LOCAL_TIMEOUT_SECONDS = 3_600  # a CPU reads a long prompt for many minutes
_RETRIES = 6
_BLIND_RETRIES = 8  # for a throttle that names no wait, which may last a whole minute
_LONGEST_WAIT = 600  # seconds
_URL_HINT = "Should its URL end in /v1?"
_HOW_TO_SET = """this scenario has LLM agents, but no endpoint is set. Either:
  - for an open model here:    pass --local-model
  - for a server of your own:  export OPENAI_BASE_URL=http://127.0.0.1:8080/v1  (or pass --base-url)
  - for OpenAI:                export OPENAI_API_KEY=...  and pass --model NAME"""


def estimate_tokens(text: str) -> int:
    """Estimates the tokens in English with JSON in it. Tokenisers differ by a third either way."""
    return ceil(len(text) / 3.3)


class Endpoint:
    """Safe across threads. With no `key_variable` it sends no key, so one server's key cannot reach another.

    `local_key` is that of a server which the run started. It is reached through no proxy, and given more time.
    """

    def __init__(self, base_url: str | None, key_variable: str | None, *, local_key: str = "") -> None:
        self._key = local_key or os.environ.get(key_variable or "", "").strip()
        self._is_local = bool(local_key)
        self._variable = key_variable
        self._base_url = base_url or _OPENAI  # given None, the client would take even an empty OPENAI_BASE_URL
        self._closed = threading.Event()
        self._pace = Pace()
        self._dropped: defaultdict[str, set[str]] = defaultdict(set)  # by model
        if base_url is None and not self._key:
            raise TrustLayerError(_HOW_TO_SET)
        if not (self._key.isascii() and self._key.isprintable()):
            raise TrustLayerError(f"{key_variable} holds a character that no key has, such as a curly quote.")
        self.name = f"the model endpoint at {_host(self._base_url)}"

    def close(self) -> None:
        """Ends every wait for a retry."""
        self._closed.set()

    @cached_property
    def only_model(self) -> str:
        """The model of a server that has just one, as llama-server does."""
        import openai

        try:
            names = [str(model.id) for model in self.client.with_options(max_retries=2).models.list()]
        except openai.OpenAIError as error:
            raise self._explained(self._failure(error)) from None
        except (AttributeError, TypeError, ValueError):  # how the client fails on a web page, or on other JSON
            raise Halt(f"{self.name} did not list its models. {_URL_HINT} Or name one with --model.") from None
        if len(names) != 1:
            examples = f", such as {', '.join(sorted(names)[:5])}" if names else ""
            raise TrustLayerError(f"{self.name} lists {len(names)} models{examples}. Name one with --model.")
        return names[0]

    def complete(self, question: ChatRequest) -> Completion:
        """Returns the model's answer, which may not fit the schema: servers enforce one loosely, or not at all.

        A throttle uses up no retry while other questions are being answered, so a steady rate limit only slows a run.
        """
        retries, answers = 0, self._pace.answers
        while True:
            booked = time.monotonic()
            self._wait(self._pace.take_turn())
            dropped = frozenset(self._dropped[question.model])
            if isinstance(outcome := self._try(question, dropped), Completion):
                self._pace.note_answer()
                return outcome
            if part := outcome.blamed(dropped):
                self._dropped[question.model].add(part)
                continue
            asked, is_throttle = outcome.asked_wait(), outcome.status == 429
            if is_throttle and answers < self._pace.answers:
                retries, answers = 0, self._pace.answers
            if not outcome.is_transient or retries >= (_BLIND_RETRIES if is_throttle and asked is None else _RETRIES):
                raise self._explained(outcome)
            if asked is not None and asked > _LONGEST_WAIT:
                raise Halt(f"{self.name} asks for a wait of {asked / 60:,.0f} minutes.")
            if is_throttle:
                self._pace.note_throttle(booked, asked or 0)
            self._wait(2**retries * random.uniform(0.4, 0.6) if asked is None else asked)
            retries += 1

    @cached_property
    def client(self) -> "openai.OpenAI":
        """Its own retries are off, because nothing can interrupt their waits."""
        import openai

        from marketplace.llm.replies import LimitedClient

        return openai.OpenAI(
            base_url=self._base_url,
            api_key=self._key or "none",  # some servers want no key, but the client insists
            timeout=self._seconds,
            max_retries=0,
            http_client=LimitedClient(self._seconds, is_direct=self._is_local),
        )

    @property
    def _seconds(self) -> int:
        return _LOCAL_TIMEOUT_SECONDS if self._is_local else _TIMEOUT_SECONDS

    def _wait(self, seconds: float) -> None:
        if seconds > 0 and self._closed.wait(seconds):
            raise Halt("the run has stopped")

    def _try(self, question: ChatRequest, dropped: frozenset[str]) -> Completion | Failure:
        import openai

        from marketplace.llm.replies import ChatReply, Usage

        start = time.perf_counter()
        try:
            raw = self.client.chat.completions.with_raw_response.create(**_request(question, dropped))
            reply = ChatReply.model_validate_json(raw.http_response.content)
        except openai.OpenAIError as error:
            return self._failure(error)
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"] == "json_invalid":  # as from a gateway that broke off, so it is tried again
                return Failure(502, f"its answer is not JSON in UTF-8, or is nested too deeply. {_URL_HINT}")
            place = printable(".".join(map(str, fault["loc"])) or "the reply", 100)
            raise Halt(
                f"{self.name} did not answer with a chat completion: {place} is malformed. {_URL_HINT}"
            ) from None
        if passed_on := reply.find_fault():
            return Failure(*passed_on)
        if not reply.choices or (message := reply.choices[0].message) is None:
            raise Halt(f"{self.name} did not answer with a chat completion. {_URL_HINT}")

        text, usage = self._scrubbed(message.text), reply.usage or Usage()
        prompt = usage.prompt_tokens or estimate_tokens(json.dumps(question.messages))
        answer = usage.completion_tokens or estimate_tokens(text)
        if reply.usage and answer > question.max_tokens:  # it ignores the newer name of the limit
            self._dropped[question.model].add("max_completion_tokens")
        if usage.prompt_tokens and usage.total_tokens:  # some count hidden reasoning only in the total
            answer = max(answer, usage.total_tokens - usage.prompt_tokens)
        seconds, missed = round(time.perf_counter() - start, 4), sorted(dropped & {"temperature", "json_schema"})
        return Completion(text, reply.choices[0].finish_reason or "", prompt, answer, seconds, ", ".join(missed))

    def _failure(self, error: "openai.OpenAIError") -> Failure:
        import openai

        from marketplace.llm.replies import BadReply

        # Neither of these is tried again, as it may have been billed.
        if bad := next((one for one in (error, error.__cause__) if isinstance(one, BadReply)), None):
            raise Halt(f"{self.name} {bad}.") from None
        if isinstance(error, openai.APITimeoutError):
            raise Halt(f"{self.name} did not answer within {self._seconds} seconds.") from None
        if isinstance(error, openai.APIStatusError):
            return Failure(error.status_code, str(error), error.response.headers)
        return Failure(0, str(error))

    def _explained(self, failure: Failure) -> TrustLayerError:
        """Returns the error for a failed request.

        A refusal of this one request fails its episode. Anything else would fail them all, so it halts the run.
        """
        if not failure.status:
            return Halt(f"{self.name} cannot be reached. Is the server running?")
        if failure.is_bad_key:  # its text may quote a part of the key
            return Halt(f"{self.name} refused the key. Check {self._variable or 'api_key_env, which is not set'}.")
        message = f"{self.name} refused the request: {printable(self._scrubbed(failure.text), 500)}"
        if failure.status == 404:
            return Halt(f"{message}\nIs the model's name right? {_URL_HINT}")
        return TrustLayerError(message) if failure.is_of_this_request else Halt(message)

    def _scrubbed(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _host(url: str) -> str:
    """Returns a URL's host with its port, and without a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:  # reading the port checks it
            return parts.netloc.rpartition("@")[2]
    raise TrustLayerError("a model's endpoint must be an http:// or https:// URL, such as http://127.0.0.1:8080/v1")


def _request(question: ChatRequest, dropped: frozenset[str]) -> dict[str, Any]:
    limit = "max_tokens" if "max_completion_tokens" in dropped else "max_completion_tokens"
    request = {"model": question.model, "messages": question.messages, limit: question.max_tokens}
    if "temperature" not in dropped:
        request["temperature"] = question.temperature
    if "json_schema" not in dropped:
        shape = {"name": "action", "schema": question.schema, "strict": True}
        request["response_format"] = {"type": "json_schema", "json_schema": shape}
    elif "json_object" not in dropped:
        request["response_format"] = {"type": "json_object"}
    return request
