"""Puts tasks to the seats that work and grade, and counts the tokens that each one takes."""

from collections import Counter, deque
from collections.abc import Sequence
from typing import Generic, NamedTuple

from marketplace import Episode, Seat, View
from marketplace.core.policy import Answer
from marketplace.core.untrusted_text import clipped
from marketplace.services.parts.tasks.answers import Task
from marketplace.services.parts.tasks.supply import Supply, mistake
from marketplace.services.parts.tasks.views import AnswerKey, AppraisalView, WorkView

ROLES = ("worker", "cheap_worker", "grader")


class Done(NamedTuple, Generic[Answer]):
    """`action` is None if the seat gave no legal one. Its tokens are spent all the same."""

    action: Answer | None
    tokens: int


class Workers:
    """The seats of a role take tasks in turn."""

    def __init__(self, episode: Episode, supply: Supply) -> None:
        self._episode = episode
        self._supply = supply
        self._rota = {role: deque(episode.seats(role)) for role in ROLES}
        self._slips = {role: episode.random(role, "mistakes") for role in ROLES}
        self._calls_seen = 0

    def work(self, orders: Sequence[tuple[str, Task]]) -> list[tuple[str, int]]:
        """Returns the answer and its tokens for each role and task. The answer is empty if there was none."""
        seats, number = [(self._next_seat(role), task) for role, task in orders], self._episode.round
        asks = [(seat, WorkView(round=number, task=task.text, key=self._key(seat, task))) for seat, task in seats]
        return [(clipped(work.answer) if work else "", tokens) for work, tokens in self._metered(asks)]

    def appraise(self, task: Task, answer: str) -> tuple[bool | None, int]:
        seat = self._next_seat("grader")
        view = AppraisalView(round=self._episode.round, task=task.text, answer=answer, key=self._key(seat, task))
        ((appraisal, tokens),) = self._metered([(seat, view)])
        return None if appraisal is None else appraisal.correct, tokens

    def _next_seat(self, role: str) -> Seat:
        self._rota[role].rotate(-1)
        return self._rota[role][-1]

    def _key(self, seat: Seat, task: Task) -> AnswerKey | None:
        if seat.kind == "llm":
            return None
        return AnswerKey(right=task.key, wrong=mistake(task, self._supply, self._slips[seat.role]))

    def _metered(self, asks: Sequence[tuple[Seat, View[Answer]]]) -> list[Done[Answer]]:
        """Asks each seat one question at a time, so that all its calls, repairs too, can be counted to one task."""
        queues: dict[Seat, list[int]] = {}
        for place, (seat, _) in enumerate(asks):
            queues.setdefault(seat, []).append(place)
        done: dict[int, Done[Answer]] = {}
        while wave := {seat: queue.pop(0) for seat, queue in queues.items() if queue}:
            self._tokens_used()  # by others, before this wave
            actions = self._episode.ask([asks[place] for place in wave.values()])
            used = self._tokens_used()
            for (seat, place), action in zip(wave.items(), actions, strict=True):
                done[place] = Done(action, used[seat.name] or getattr(self._episode.settings_of(seat), "tokens", 0))
        return [done[place] for place in range(len(asks))]

    def _tokens_used(self) -> Counter[str]:
        """Returns each seat's tokens since the last call."""
        used: Counter[str] = Counter()
        for call in self._episode.calls_since(self._calls_seen):
            used[call.seat] += call.prompt_tokens + call.completion_tokens
            self._calls_seen += 1
        return used
