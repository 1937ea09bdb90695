"""What stands in for a stranger's market, whose code is run only if the user says so."""

from collections.abc import Iterable, Sequence
from pathlib import PureWindowsPath
from typing import ClassVar

from marketplace import Market, Metric, Tables
from trustlayer import TrustLayerError

HOW_TO_TRUST = "That code would run with your rights, so read it first. Then pass --trust-code (trust_code=True)."


class UnopenedMarket(Market):
    """Its ledgers replay and its summary can be shown, but nothing can be measured or drawn."""

    roles: ClassVar = {}
    headline = ()

    def play(self) -> Tables:
        raise TrustLayerError(f"only the run's own market can play it. {HOW_TO_TRUST}")

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        raise TrustLayerError(f"only the run's own market can work out its metrics. {HOW_TO_TRUST}")


def name_code(references: Iterable[str]) -> str:
    """Names classes by their files alone, wherever those lie."""
    return ", ".join(dict.fromkeys(repr(PureWindowsPath(one).name[-80:]) for one in references))


def refuse_code(holder: object, references: Sequence[str]) -> None:
    """Raises if a folder's classes would be needed."""
    if references:
        raise TrustLayerError(f"{holder} needs its own code: {name_code(references)}. {HOW_TO_TRUST}")
