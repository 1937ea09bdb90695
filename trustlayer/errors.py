"""The exceptions that the project raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class TrustLayerError(Exception):
    """A mistake or failure whose message names the cause and is fit to show a user."""


class Reverted(TrustLayerError):
    """A contract refused a call.

    `reason` is the revert string, or a custom error with its arguments, such as `ERC721NonexistentToken(7)`.
    `data` is the raw revert data.
    """

    def __init__(self, function: str, reason: str, data: bytes) -> None:
        super().__init__(function, reason, data)
        self.function = function
        self.reason = reason
        self.data = data

    def __str__(self) -> str:
        return f"{self.function} reverted: {self.reason}"


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    names = {name.lower(): name for name in known}
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}." if names else "There are none to choose from."
