"""Limits on what a whole experiment may ask of models."""

import json
import threading
from collections.abc import Callable
from math import inf

from marketplace.core.model_calls import ChatRequest, Completion
from trustlayer.errors import Halt


class Budget:
    """A question is asked only if the most that it could use still fits, if the server keeps to `max_tokens`.

    It also bounds how many are asked at once. Once anything halts the run, no more are asked. `tokens` and `dollars`
    are what has been spent.
    """

    def __init__(self, tokens: int | None, dollars: float | None, concurrency: int) -> None:
        self._limits = (inf if tokens is None else tokens, inf if dollars is None else dollars)
        self._concurrency = concurrency
        self._changed = threading.Condition()
        self._reserved: list[tuple[int, float]] = []
        self._halt: Halt | None = None
        self.tokens, self.dollars = 0, 0.0

    @property
    def out(self) -> int:
        """How many questions await their answers."""
        return len(self._reserved)

    def halt(self, cause: Halt) -> None:
        with self._changed:
            self._halt = self._halt or cause
            self._changed.notify_all()

    def spend(self, question: ChatRequest, ask: Callable[[], Completion]) -> Completion:
        prompt = len(json.dumps([question.messages, question.schema])) // 2  # tokens average over three characters
        most = prompt + question.max_tokens, question.cost(prompt, question.max_tokens) or 0
        self._reserve(most)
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

    def _reserve(self, most: tuple[int, float]) -> None:
        """Waits while other questions are out, since they may use less than was reserved for them."""
        with self._changed:
            while not (self._halt or (self.out < self._concurrency and self._fits(most))):
                if self.out:
                    self._changed.wait()
                else:
                    self.halt(self._used_up())
            if self._halt:
                raise Halt(str(self._halt))
            self._reserved.append(most)

    def _fits(self, most: tuple[int, float]) -> bool:
        totals = map(sum, zip((self.tokens, self.dollars), most, *self._reserved, strict=True))
        return all(total <= limit for total, limit in zip(totals, self._limits, strict=True))

    def _used_up(self) -> Halt:
        spent = f"{self.tokens:,} tokens" + (f" and ${self.dollars:,.4f}" if self.dollars else "")
        return Halt(f"the budget does not cover another question, with {spent} spent. Raise it to go on.")
