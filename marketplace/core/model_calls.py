"""How a seat puts a question to a model. Who answers, a server or a recording, is the runner's affair."""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from marketplace.core.sharing import Shared


class ChatRequest(NamedTuple):
    """`number` counts the seat's questions in the episode. Prices are dollars for a million tokens."""

    round: int
    seat: str
    number: int
    model: str
    messages: list[dict[str, str]]
    schema: dict[str, Any]
    temperature: float
    max_tokens: int
    base_url: str | None = None
    api_key_env: str | None = None
    prices: tuple[float, float] | None = None

    def cost(self, prompt_tokens: int, completion_tokens: int) -> float | None:
        return self.prices and (prompt_tokens * self.prices[0] + completion_tokens * self.prices[1]) / 1e6


class Completion(NamedTuple):
    """`dropped` names what the server would not take, such as `temperature`."""

    text: str
    finish_reason: str
    prompt_tokens: int
    completion_tokens: int
    seconds: float
    dropped: str = ""


AnswerCheck: TypeAlias = Callable[[Completion], str | None]
"""What is wrong with an answer, if anything."""

ModelClient: TypeAlias = Callable[[ChatRequest, AnswerCheck], Completion]


class AnswerCache(Shared):
    """Asks a model each question once, so that a copy of an episode gets the answers that the original got."""

    def __init__(self, client: ModelClient) -> None:
        self._client = client
        self._answers: dict[bytes, Completion] = {}

    def __call__(self, request: ChatRequest, check: AnswerCheck) -> Completion:
        key = hashlib.sha256(ascii(request).encode()).digest()
        if key not in self._answers:
            self._answers[key] = self._client(request, check)
        return self._answers[key]


class Call(NamedTuple):
    """A row of the table `calls`. `step` is `answer`, `repair` or `tool`."""

    round: int
    seat: str
    number: int
    step: str
    model: str
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    seconds: float
    dropped: str
    problem: str | None
