"""The exceptions that the project raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches


class TrustLayerError(Exception):
    """A mistake or failure whose message names the cause and is fit to show a user.

    `hint` is what a caller on the way up can add: what it means, or what is left to do.
    """

    hint = ""

    def __str__(self) -> str:
        return f"{self._message()} ({self.hint})" if self.hint else self._message()

    def _message(self) -> str:
        return super().__str__()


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

    def _message(self) -> str:
        return f"{self.function} reverted: {printable(self.reason)}"


class NodeError(TrustLayerError):
    """A node could not be reached, or would not do what was asked."""


class NotSent(NodeError):
    """A transaction was refused for certain, so it will never be mined."""


class Halt(TrustLayerError):
    """A failure that no other piece of the same work would escape, so none should be tried."""


class Overtaken(TrustLayerError):
    """Another program sent from the same key, after what this send was decided on had been read."""


class TooHeavy(TrustLayerError):
    """A view needs more gas, time or bytes than the node gives to one call."""


class Unreadable(TrustLayerError):
    """A URI's content cannot be had, or is not what it should be."""


class Unavailable(Unreadable):
    """A gateway, a server or the network failed or throttled us, which says nothing of the content. Try again later."""


class Unconfirmed(TrustLayerError):
    """A transaction was sent, and may yet be mined. Do not repeat it: `chain.wait(error.transaction)` waits on."""

    def __init__(self, transaction: bytes, cause: str) -> None:
        super().__init__(transaction, cause)
        self.transaction = transaction
        self.cause = cause

    def _message(self) -> str:
        return (
            f"transaction 0x{self.transaction.hex()} is unconfirmed: {self.cause}. "
            "It was sent once and may still be mined, so look it up before you repeat it."
        )


def printable(text: str, width: int = 500) -> str:
    """Returns others' text as a part of one line: whatever could drive a terminal or begin a line is spelt out."""
    shown = "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text[:width])
    return f"{shown}..." if len(text) > width else shown


def suggest(word: str, known: Iterable[str]) -> str:
    """Returns the end of a message about an unknown name: the nearest known one, or else all of them."""
    names = {name.lower(): name for name in known}
    if len(longer := [name for name in names.values() if name.endswith(f"_{word}")]) > 1:
        return f"Did you mean {' or '.join(map(repr, longer))}?"
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from: {', '.join(names.values())}." if names else "There are none to choose from."
