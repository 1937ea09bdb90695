"""A language model behind any OpenAI-compatible server."""

import os
import time
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import urlsplit

from trustlayer import TrustLayerError

if TYPE_CHECKING:
    import openai

_TIMEOUT_SECONDS = 300
_HOW_TO_SET = """this scenario has LLM agents, but no endpoint is set. Either:
  - for a server of your own:  export OPENAI_BASE_URL=http://127.0.0.1:8080/v1  (or pass --base-url)
  - for OpenAI:                export OPENAI_API_KEY=...  and pass --model NAME"""


class Completion(NamedTuple):
    text: str
    finish_reason: str
    prompt_tokens: int | None
    completion_tokens: int | None
    seconds: float


@dataclass(frozen=True)
class Endpoint:
    """What is left unset follows the `openai` package's environment variables. The key is never held here."""

    base_url: str | None = None
    model: str | None = None

    def resolved(self) -> "Endpoint":
        """With the environment's URL filled in. Raises if there is nowhere to send a request."""
        url = self.base_url or os.environ.get("OPENAI_BASE_URL") or None
        if url is None and not os.environ.get("OPENAI_API_KEY"):
            raise TrustLayerError(_HOW_TO_SET)
        if url is not None and not url.lower().startswith(("http://", "https://")):
            raise TrustLayerError(f"the endpoint {url!r} must start with http:// or https://")
        return replace(self, base_url=url)

    def only_model(self) -> str:
        """The model of a server that has just one, as llama-server does."""
        import openai

        try:
            names = [model.id for model in _client(self.base_url).models.list()]
        except openai.OpenAIError as error:
            raise self._failure(error) from error
        if len(names) != 1:
            examples = f", such as {', '.join(sorted(names)[:5])}" if names else ""
            raise TrustLayerError(f"the endpoint lists {len(names)} models{examples}. Name one with --model.")
        return names[0]

    def complete(self, messages: list[Any], schema: dict[str, Any], **request: Any) -> Completion:
        """Asks for JSON that fits `schema`. The answer may still not fit: servers enforce schemas loosely."""
        import openai

        shape: Any = {"type": "json_schema", "json_schema": {"name": "action", "schema": schema, "strict": True}}
        start = time.perf_counter()
        try:
            reply = _client(self.base_url).chat.completions.create(messages=messages, response_format=shape, **request)
        except openai.OpenAIError as error:
            raise self._failure(error) from error
        if not getattr(reply, "choices", None):
            raise TrustLayerError(f"{self._name} did not answer with a chat completion. Should its URL end in /v1?")
        choice, usage = reply.choices[0], reply.usage
        prompt_tokens, completion_tokens = (usage.prompt_tokens, usage.completion_tokens) if usage else (None, None)
        text = (choice.message.content or choice.message.refusal or "").encode(errors="replace").decode()
        return Completion(text, choice.finish_reason, prompt_tokens, completion_tokens, time.perf_counter() - start)

    @property
    def _name(self) -> str:
        host = urlsplit(self.base_url).netloc.rpartition("@")[2] if self.base_url else "OpenAI"
        return f"the model endpoint at {host}"

    def _failure(self, error: "openai.OpenAIError") -> TrustLayerError:
        import openai

        if isinstance(error, openai.APITimeoutError):
            return TrustLayerError(f"{self._name} did not answer within {_TIMEOUT_SECONDS} seconds.")
        if isinstance(error, openai.APIConnectionError):
            return TrustLayerError(f"{self._name} cannot be reached. Is the server running?")
        if isinstance(error, openai.AuthenticationError):  # its text may quote the key
            return TrustLayerError(f"{self._name} refused the key. Check OPENAI_API_KEY.")
        return TrustLayerError(f"{self._name} refused the request: {str(error)[:500]}")


@cache
def _client(base_url: str | None) -> "openai.OpenAI":
    import openai

    key = os.environ.get("OPENAI_API_KEY") or "none"  # local servers want none, but the client insists
    return openai.OpenAI(base_url=base_url, api_key=key, timeout=_TIMEOUT_SECONDS)
