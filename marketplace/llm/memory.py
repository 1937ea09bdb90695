"""What an LLM seat remembers: its own actions, and whatever a view's `history` has told it of how they went."""

import json
from collections import defaultdict
from typing import Any

from marketplace.policy import Action, View


class Memory:
    def __init__(self) -> None:
        self._rounds: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)

    def see(self, view: View[Any]) -> None:
        """A history holds only the last few rounds, so a longer memory is gathered here."""
        told = [
            (event.round, {"outcome": event.model_dump(mode="json", exclude={"round"})})
            for event in getattr(view, "history", ())
        ]
        for number, entry in told:
            if self._rounds[number].count(entry) < told.count((number, entry)):  # equal purchases are each remembered
                self._rounds[number].append(entry)

    def note(self, view: View[Any], action: Action) -> None:
        self._rounds[view.round].append({"you": action.model_dump(mode="json", exclude_defaults=True)})

    def recall(self, first: int, last: int) -> str:
        known = (number for number in range(max(first, 1), last + 1) if self._rounds.get(number))
        return "\n".join(f"Round {n}: {json.dumps(self._rounds[n], separators=(',', ':'))}" for n in known)
