"""What an LLM seat remembers: its own actions, and whatever a view's `history` has told it of how they went."""

import json
from collections import defaultdict
from copy import deepcopy
from typing import Any, Literal

from marketplace.core.policy import Action, View


class Memory:
    def __init__(self) -> None:
        self._rounds: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
        self._first_questions: dict[type[Action], str] = {}

    def see(self, view: View[Any]) -> None:
        """Remembers a view's history. A history holds only the last few rounds, so a longer memory is gathered here."""
        told = [
            (event.round, {"outcome": event.model_dump(mode="json", exclude={"round"})})
            for event in getattr(view, "history", ())
        ]
        for number, entry in told:
            if self._rounds[number].count(entry) < told.count((number, entry)):  # equal purchases are each remembered
                self._rounds[number].append(entry)

    def note(self, view: View[Any], action: Action) -> None:
        """Remembers the seat's own action.

        Where one kind of action answers several questions, the later ones are named, or all would look alike.
        """
        is_usual = self._first_questions.setdefault(view.action, view.question) == view.question
        asked = {} if is_usual else {"asked": view.question}
        self._rounds[view.round].append(asked | {"you": action.model_dump(mode="json", exclude_defaults=True)})

    def recall(self, first: int, last: int, *, reasons: bool = True) -> str:
        def shown(entry: dict[str, Any]) -> dict[str, Any]:
            if reasons or "you" not in entry:
                return entry
            return entry | {"you": {key: value for key, value in entry["you"].items() if key != "reason"}}

        rounds = {number: list(map(shown, entries)) for number, entries in self._between(first, last)}
        return "\n".join(f"Round {n}: {json.dumps(entries, separators=(',', ':'))}" for n, entries in rounds.items())

    def events(self, kind: Literal["you", "outcome"], first: int, last: int) -> list[dict[str, Any]]:
        """Returns the seat's own actions or their outcomes, each with its round. A template may change these copies."""
        known = ((number, entry) for number, entries in self._between(first, last) for entry in entries)
        return [{"round": number, **deepcopy(entry[kind])} for number, entry in known if kind in entry]

    def _between(self, first: int, last: int) -> list[tuple[int, list[dict[str, Any]]]]:
        return [(n, self._rounds[n]) for n in range(max(first, 1), last + 1) if self._rounds.get(n)]
