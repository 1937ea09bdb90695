"""Limits on what a whole experiment may ask of models."""

import json
import threading
from collections.abc import Callable, Iterable
from math import inf
from typing import Any

from marketplace.consulting import Completion, Question
from trustlayer.errors import Halt


class Budget:
    """A question is asked only if the most that it could use still fits, so a limit is not overshot.

    It also bounds how many are asked at once. Once anything halts the run, no more are asked.
    """

    def __init__(self, tokens: int | None, dollars: float | None, concurrency: int) -> None:
        self._limits = (inf if tokens is None else tokens, inf if dollars is None else dollars)
        self._concurrency = concurrency
        self._changed = threading.Condition()
        self._reserved: list[tuple[int, float]] = []
        self._halt: Halt | None = None
        self.tokens, self.dollars = 0, 0.0

    def count(self, exchanges: Iterable[dict[str, Any]]) -> None:
        """Adds what earlier attempts at the run have spent."""
        for exchange in exchanges:
            self.tokens += exchange["prompt_tokens"] + exchange["completion_tokens"]
            self.dollars += exchange["cost"] or 0

    def halt(self, cause: Halt) -> None:
        with self._changed:
            self._halt = self._halt or cause
            self._changed.notify_all()

    def spend(self, question: Question, ask: Callable[[], Completion]) -> Completion:
        prompt = len(json.dumps([question.messages, question.schema])) // 2  # tokens average over three characters
        most = prompt + question.max_tokens, question.cost(prompt, question.max_tokens) or 0
        with self._changed:
            while not (self._halt or (len(self._reserved) < self._concurrency and self._fits(most))):
                if self._reserved:
                    self._changed.wait()
                else:
                    self.halt(self._used_up())
            if self._halt:
                raise Halt(str(self._halt))
            self._reserved.append(most)
        used = 0, 0
        try:
            answer = ask()
            used = answer.prompt_tokens, answer.completion_tokens
            return answer
        except Halt as cause:
            self.halt(cause)
            raise
        finally:
            with self._changed:
                self._reserved.remove(most)
                self.tokens += sum(used)
                self.dollars += question.cost(*used) or 0
                self._changed.notify_all()

    def _fits(self, most: tuple[int, float]) -> bool:
        totals = map(sum, zip((self.tokens, self.dollars), most, *self._reserved, strict=True))
        return all(total <= limit for total, limit in zip(totals, self._limits, strict=True))

    def _used_up(self) -> Halt:
        spent = f"{self.tokens:,} tokens" + (f" and ${self.dollars:,.4f}" if self.dollars else "")
        return Halt(f"the budget does not cover another question, with {spent} spent. Raise it to go on.")
