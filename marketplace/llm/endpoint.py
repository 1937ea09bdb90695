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

from marketplace.consulting import Completion, Question
from marketplace.llm.failures import Failure
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

if TYPE_CHECKING:
    import openai

_OPENAI = "https://api.openai.com/v1"
_TIMEOUT_SECONDS = 300
_RETRIES = 6
_LONGEST_WAIT = 600  # seconds
_URL_HINT = "Should its URL end in /v1?"
_HOW_TO_SET = """this scenario has LLM agents, but no endpoint is set. Either:
  - for a server of your own:  export OPENAI_BASE_URL=http://127.0.0.1:8080/v1  (or pass --base-url)
  - for OpenAI:                export OPENAI_API_KEY=...  and pass --model NAME"""


def estimate_tokens(text: str) -> int:
    """For English with JSON in it. Tokenisers differ by a third either way."""
    return ceil(len(text) / 3.3)


class Endpoint:
    """Safe across threads. With no `key_variable` it sends no key, so one server's key cannot reach another."""

    def __init__(self, base_url: str | None, key_variable: str | None) -> None:
        self._key = os.environ.get(key_variable or "", "").strip()
        self._variable = key_variable
        self._base_url = base_url or _OPENAI  # given None, the client would take even an empty OPENAI_BASE_URL
        self._closed = threading.Event()
        self._dropped: defaultdict[str, set[str]] = defaultdict(set)  # by model
        if base_url is None and not self._key:
            raise TrustLayerError(_HOW_TO_SET)
        if not (self._key.isascii() and self._key.isprintable()):
            raise TrustLayerError(f"{key_variable} holds a character that no key has, such as a curly quote.")
        self.name = f"the model endpoint at {_host(self._base_url)}"

    def close(self) -> None:
        """Ends every wait for a retry."""
        self._closed.set()

    def only_model(self) -> str:
        """The model of a server that has just one, as llama-server does."""
        import openai

        try:
            names = [model.id for model in self.client.with_options(max_retries=2).models.list()]
        except openai.OpenAIError as error:
            raise self._explained(self._failure(error)) from None
        except (AttributeError, ValueError):  # how the client fails on a web page, or on JSON of another shape
            raise Halt(f"{self.name} did not list its models. {_URL_HINT} Or name one with --model.") from None
        if len(names) != 1:
            examples = f", such as {', '.join(sorted(names)[:5])}" if names else ""
            raise TrustLayerError(f"{self.name} lists {len(names)} models{examples}. Name one with --model.")
        return names[0]

    def complete(self, question: Question) -> Completion:
        """The answer may not fit the schema: servers enforce one loosely, or not at all."""
        retries = 0
        while True:
            dropped = frozenset(self._dropped[question.model])
            if isinstance(outcome := self._try(question, dropped), Completion):
                return outcome
            if part := outcome.blamed(dropped):
                self._dropped[question.model].add(part)
                continue
            asked = outcome.asked_wait()
            if not outcome.is_transient or retries == _RETRIES:
                raise self._explained(outcome)
            if asked is not None and asked > _LONGEST_WAIT:
                raise Halt(f"{self.name} asks for a wait of {asked / 60:,.0f} minutes.")
            if self._closed.wait(2**retries * random.uniform(0.4, 0.6) if asked is None else asked):
                raise Halt("the run has stopped")
            retries += 1

    @cached_property
    def client(self) -> "openai.OpenAI":
        """Its own retries are off, because nothing can interrupt their waits."""
        import openai

        key = self._key or "none"  # local servers want none, but the client insists
        return openai.OpenAI(base_url=self._base_url, api_key=key, timeout=_TIMEOUT_SECONDS, max_retries=0)

    def _try(self, question: Question, dropped: frozenset[str]) -> Completion | Failure:
        import openai

        start = time.perf_counter()
        try:
            reply = self.client.chat.completions.create(**_request(question, dropped))
        except openai.OpenAIError as error:
            return self._failure(error)
        except json.JSONDecodeError:
            return Failure(502, "its answer is not JSON")  # as from a gateway that broke off, so it is tried again
        if isinstance(passed_on := getattr(reply, "error", None), dict):  # a gateway's way, under status 200
            return Failure(code if isinstance(code := passed_on.get("code"), int) else 500, str(passed_on))
        if not getattr(reply, "choices", None):
            raise Halt(f"{self.name} did not answer with a chat completion. {_URL_HINT}")

        choice, usage = reply.choices[0], reply.usage
        text = self._scrubbed(_text(choice.message).encode(errors="replace").decode())
        prompt = (usage and usage.prompt_tokens) or estimate_tokens(json.dumps(question.messages))
        answer = (usage and usage.completion_tokens) or estimate_tokens(text)
        if usage and answer > question.max_tokens:  # it ignores the newer name of the limit
            self._dropped[question.model].add("max_completion_tokens")
        if usage and usage.prompt_tokens and usage.total_tokens:  # some count hidden reasoning only in the total
            answer = max(answer, usage.total_tokens - usage.prompt_tokens)
        seconds, missed = round(time.perf_counter() - start, 4), sorted(dropped & {"temperature", "json_schema"})
        return Completion(text, choice.finish_reason, prompt, answer, seconds, ", ".join(missed))

    def _failure(self, error: "openai.OpenAIError") -> Failure:
        import openai

        if isinstance(error, openai.APITimeoutError):  # not tried again, as it may have been billed
            raise Halt(f"{self.name} did not answer within {_TIMEOUT_SECONDS} seconds.") from None
        if isinstance(error, openai.APIStatusError):
            return Failure(error.status_code, str(error), error.response.headers)
        return Failure(0, str(error))

    def _explained(self, failure: Failure) -> TrustLayerError:
        """A refusal of this one request fails its episode. Anything else would fail them all, so it halts the run."""
        if not failure.status:
            return Halt(f"{self.name} cannot be reached. Is the server running?")
        if failure.is_bad_key:  # its text may quote a part of the key
            return Halt(f"{self.name} refused the key. Check {self._variable or 'api_key_env, which is not set'}.")
        message = f"{self.name} refused the request: {self._scrubbed(failure.text)[:500]}"
        if failure.status == 404:
            return Halt(f"{message}\nIs the model's name right? {_URL_HINT}")
        return TrustLayerError(message) if failure.is_of_this_request else Halt(message)

    def _scrubbed(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


def _host(url: str) -> str:
    """With its port, and without a password."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:  # reading the port checks it
            return parts.netloc.rpartition("@")[2]
    raise TrustLayerError("a model's endpoint must be an http:// or https:// URL, such as http://127.0.0.1:8080/v1")


def _text(message: Any) -> str:
    """Thoughts that a server sends apart are put back where the model wrote them."""
    content = getattr(message, "content", None) or getattr(message, "refusal", None) or ""
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) if isinstance(part, dict) else str(part) for part in content)
    thoughts = getattr(message, "reasoning_content", None) or getattr(message, "reasoning", None)
    return f"<think>{thoughts}</think>" * bool(thoughts and isinstance(thoughts, str)) + str(content)


def _request(question: Question, dropped: frozenset[str]) -> dict[str, Any]:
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
