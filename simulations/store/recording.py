"""One episode's questions to models and their answers, as JSON Lines. Each is written the moment that it comes."""

import hashlib
import json
import threading
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

from marketplace.core.model_calls import ChatRequest, Completion
from trustlayer import TrustLayerError

FORMAT = 1

_CONTEXT = 24  # characters


class Recording:
    def __init__(self, path: Path, seed: int | str) -> None:
        self.path = path
        self._seed = seed
        self._lock = threading.Lock()

    def key(self, question: ChatRequest) -> str:
        """Returns a question's key. It holds the seed, seat and number, so that equal prompts never share an answer."""
        return hashlib.sha256(json.dumps([self._seed, _asked(question)]).encode()).hexdigest()

    def read(self) -> dict[str, dict[str, Any]]:
        """Returns the recorded answers by key. A last line that a kill cut short is left out."""
        *lines, _ = (self.path.read_bytes() if self.path.exists() else b"").split(b"\n")
        found = {}
        for number, line in enumerate(lines, 1):
            try:
                exchange = json.loads(line)
                if exchange["format"] != FORMAT:
                    raise TrustLayerError(f"{self.path} has format {exchange['format']}. Upgrade to read it.")
                completion(exchange)
                found[exchange["key"]] = exchange
            except (ValueError, KeyError, TypeError):
                raise TrustLayerError(f"line {number} of {self.path} is damaged. Delete it to ask again.") from None
        return found

    def add(self, question: ChatRequest, answer: Completion, problem: str | None) -> None:
        cost = question.cost(answer.prompt_tokens, answer.completion_tokens)
        about = {"format": FORMAT, "key": self.key(question), **_asked(question)}
        line = json.dumps(about | answer._asdict() | {"cost": cost, "problem": problem})
        with self._lock:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b") as file:
                file.seek(max(file.tell() - 1, 0))
                if file.read(1) not in (b"", b"\n"):  # a kill cut the last line short
                    file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
                file.write(f"{line}\n".encode())


def completion(exchange: dict[str, Any]) -> Completion:
    return Completion(*(exchange[field] for field in Completion._fields))


def describe_change(question: ChatRequest, recorded: Iterable[Mapping[str, Any]]) -> str | None:
    """Says where a question first departs from the one that was recorded in its place. None if there is none."""
    for exchange in recorded:
        if (exchange.get("seat"), exchange.get("number")) == (question.seat, question.number):
            for field, value in _asked(question).items():
                if (was := repr(exchange.get(field))) != (now := repr(value)):
                    same = next(place for place, (old, new) in enumerate(zip_longest(was, now)) if old != new)
                    shown = slice(max(same - _CONTEXT, 0), same + _CONTEXT // 2)
                    return f"its {field} had `{was[shown]}` where this run has `{now[shown]}`"
    return None


def _asked(question: ChatRequest) -> dict[str, Any]:
    """Returns the part of a question that decides its answer, without the server or the price."""
    return {key: value for key, value in question._asdict().items() if key not in ("base_url", "api_key_env", "prices")}
