"""Reads a model server's reply within limits of size, nesting and time, and checks its shape."""

import re
import threading
import time
from concurrent.futures import Future
from typing import Any

import openai
from pydantic import BaseModel, Field
from pydantic_core import from_json

MAX_REPLY_BYTES = 4 * 2**20
# Servers have words of their own for why an answer ended.
_MODELS_ENDING = re.compile(r"(?i)stop|length|eos|end.?turn|max.?tokens|complete|(tool|function).?call")
_FILTERED = re.compile(r"(?i)filter|safety|sensitive|prohibited|recitation|blocklist|moderat")
_BROKEN_OFF = re.compile(r"(?i)error|abort|overload|resource|time.?out|cancel|fail")


class BadReply(openai.OpenAIError):
    """Says what the server did, such as "answered with more than…"."""


class LimitedClient(openai.DefaultHttpxClient):
    """Hands `openai` only a whole reply. A body that is not sound JSON is emptied, unless it is an error's text."""

    def __init__(self, seconds: float, *, is_direct: bool = False) -> None:
        super().__init__(trust_env=not is_direct)
        self._seconds = seconds

    def send(self, request: Any, **options: Any) -> Any:
        """Reads in a thread, because the client's own timeout starts anew with each byte that arrives."""
        reply: Future[Any] = Future()

        def read() -> None:
            try:
                reply.set_result(self._read(request, options | {"stream": True}))
            except BaseException as error:  # raised again in the caller's thread
                reply.set_exception(error)

        threading.Thread(target=read, daemon=True).start()
        try:
            return reply.result(self._seconds)
        except TimeoutError:
            raise BadReply(f"did not answer within {self._seconds:g} seconds") from None

    def _read(self, request: Any, options: dict[str, Any]) -> Any:
        deadline, body = time.monotonic() + self._seconds, bytearray()
        response = super().send(request, **options)
        try:
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise BadReply(f"answered with more than {MAX_REPLY_BYTES // 2**20} MiB")
                if time.monotonic() > deadline:
                    raise TimeoutError
        finally:
            response.close()
        headers = [(key, value) for key, value in response.headers.raw if not key.lower().startswith(b"content-")]
        headers.append((b"content-type", b"application/json"))
        return type(response)(response.status_code, headers=headers, content=_made_safe(bytes(body)), request=request)


def _made_safe(body: bytes) -> bytes:
    """Returns a reply's body in a form that is safe to parse.

    The client parses with `json`, which does not limit nesting. So anything doubtful loses its brackets.
    """
    try:
        from_json(body)
    except ValueError:
        return body[:2_000].decode(errors="replace").replace("[", "(").replace("{", "(").encode()
    return body


class Part(BaseModel):
    """Of a message's content. One of another type, such as `thinking`, is no answer."""

    type: str = "text"
    text: str = ""


class Message(BaseModel):
    content: str | list[Part | str] | None = None
    refusal: str | None = None
    reasoning_content: Any = None
    reasoning: Any = None

    @property
    def text(self) -> str:
        """Thoughts that a server sends apart are put back where the model wrote them."""
        said = self.content or self.refusal or ""
        if isinstance(said, list):
            parts = (Part(text=part) if isinstance(part, str) else part for part in said)
            said = "".join(part.text for part in parts if part.type in ("text", "output_text"))
        thoughts = self.reasoning_content or self.reasoning
        return f"<think>{thoughts}</think>{said}" if thoughts and isinstance(thoughts, str) else said


class Choice(BaseModel):
    message: Message | None = None
    finish_reason: str | None = None
    error: Any = None


class Usage(BaseModel):
    prompt_tokens: int | None = Field(None, ge=0, le=10**9)
    completion_tokens: int | None = Field(None, ge=0, le=10**9)
    total_tokens: int | None = Field(None, ge=0, le=10**9)


class ChatReply(BaseModel):
    """The parts of a chat completion that are used."""

    choices: list[Choice] | None = None
    usage: Usage | None = None
    error: Any = None

    def find_fault(self) -> tuple[int, str] | None:
        """Returns the HTTP status and the words of a provider's failure that came under status 200."""
        choice = self.choices[0] if self.choices else Choice()
        if error := self.error or choice.error:
            code = error.get("code") if isinstance(error, dict) else None
            return code if type(code) is int and code >= 400 else 500, str(error)
        ending, text = choice.finish_reason or "", choice.message.text if choice.message else ""
        if _FILTERED.search(ending):
            return 400, f"its content filter withheld the answer ({ending})"
        if _BROKEN_OFF.search(ending):
            return 500, f"its answer ended with {ending!r}"
        has_run = _MODELS_ENDING.match(ending) and not (self.usage and self.usage.completion_tokens == 0)
        is_cut_short = not text or (text.lstrip().startswith("{") and "}" not in text)
        if self.choices and (choice.message is None or (is_cut_short and not has_run)):
            return 500, "its answer broke off, with no sign that the model ended it"
        return None
