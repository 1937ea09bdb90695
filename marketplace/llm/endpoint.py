"""A language model behind any OpenAI-compatible server."""

import json
import os
import re
import time
from collections import defaultdict
from functools import cached_property
from math import ceil
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from marketplace.consulting import Completion, Question
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

if TYPE_CHECKING:
    import openai

_TIMEOUT_SECONDS = 300
_RETRIES = 6  # the `openai` package waits as `Retry-After` asks, or else twice as long each time
_HOW_TO_SET = """this scenario has LLM agents, but no endpoint is set. Either:
  - for a server of your own:  export OPENAI_BASE_URL=http://127.0.0.1:8080/v1  (or pass --base-url)
  - for OpenAI:                export OPENAI_API_KEY=...  and pass --model NAME"""

# What a request can do without, and the words by which a server's refusal points at it.
_SPARES = {
    "temperature": "temperature",
    "max_completion_tokens": "max_completion_tokens",
    "json_schema": "json.?schema|response.?format|structured output|grammar",
    "json_object": "json.?object|response.?format|json mode",
}


def estimate_tokens(text: str) -> int:
    """For English with JSON in it. Tokenisers differ by a third either way."""
    return ceil(len(text) / 3.3)


class Endpoint:
    """Safe across threads. With no `key_variable` it sends no key, so one server's key cannot reach another."""

    def __init__(self, base_url: str | None, key_variable: str | None) -> None:
        self._key = os.environ.get(key_variable or "", "").strip()
        self._variable = key_variable
        self._base_url = base_url
        self._dropped: defaultdict[str, set[str]] = defaultdict(set)  # by model
        if base_url is None and not self._key:
            raise TrustLayerError(_HOW_TO_SET)
        if base_url is not None and not base_url.lower().startswith(("http://", "https://")):
            raise TrustLayerError("a model's endpoint must start with http:// or https://")
        self.name = f"the model endpoint at {urlsplit(base_url).netloc.rpartition('@')[2] if base_url else 'OpenAI'}"

    def only_model(self) -> str:
        """The model of a server that has just one, as llama-server does."""
        import openai

        try:
            names = [model.id for model in self.client.with_options(max_retries=2).models.list()]
        except openai.OpenAIError as error:
            raise self._failure(error) from None
        if len(names) != 1:
            examples = f", such as {', '.join(sorted(names)[:5])}" if names else ""
            raise TrustLayerError(f"{self.name} lists {len(names)} models{examples}. Name one with --model.")
        return names[0]

    def complete(self, question: Question) -> Completion:
        """The answer may not fit the schema: servers enforce one loosely, or not at all."""
        import openai

        while True:
            dropped, start = frozenset(self._dropped[question.model]), time.perf_counter()
            try:
                reply = self.client.chat.completions.create(**_request(question, dropped))
                break
            except openai.OpenAIError as error:
                is_refusal = isinstance(error, openai.BadRequestError | openai.UnprocessableEntityError)
                blamed = (one for one, words in _SPARES.items() if re.search(words, str(error), re.IGNORECASE))
                if not (is_refusal and (spare := next((one for one in blamed if one not in dropped), None))):
                    raise self._failure(error) from None
                self._dropped[question.model].add(spare)

        if not getattr(reply, "choices", None):
            raise Halt(f"{self.name} did not answer with a chat completion. Should its URL end in /v1?")
        choice, usage = reply.choices[0], reply.usage
        text = self._scrubbed(
            (choice.message.content or choice.message.refusal or "").encode(errors="replace").decode()
        )
        return Completion(
            text,
            choice.finish_reason,
            (usage and usage.prompt_tokens) or estimate_tokens(json.dumps(question.messages)),
            (usage and usage.completion_tokens) or estimate_tokens(text),
            round(time.perf_counter() - start, 4),
            ", ".join(sorted(dropped & {"temperature", "json_schema"})),
        )

    @cached_property
    def client(self) -> "openai.OpenAI":
        import openai

        key = self._key or "none"  # local servers want none, but the client insists
        return openai.OpenAI(base_url=self._base_url, api_key=key, timeout=_TIMEOUT_SECONDS, max_retries=_RETRIES)

    def _failure(self, error: "openai.OpenAIError") -> TrustLayerError:
        """A refusal of this one request fails its episode. Anything else would fail them all, so it halts the run."""
        import openai

        if isinstance(error, openai.APITimeoutError):
            return Halt(f"{self.name} did not answer within {_TIMEOUT_SECONDS} seconds.")
        if isinstance(error, openai.APIConnectionError):
            return Halt(f"{self.name} cannot be reached. Is the server running?")
        if isinstance(error, openai.AuthenticationError):  # its text may quote a part of the key
            return Halt(f"{self.name} refused the key. Check {self._variable or 'api_key_env, which is not set'}.")
        kind = TrustLayerError if isinstance(error, openai.BadRequestError) else Halt
        return kind(f"{self.name} refused the request: {self._scrubbed(str(error))[:500]}")

    def _scrubbed(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text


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
