"""What a caller gives a local model, and what it gets back."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeAlias

from simulations.schema.run import LocalModel

Stages: TypeAlias = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
"""Opens a named stage of work, and gives the function that is told how much of how much is done."""


class Served(NamedTuple):
    """A running server, which takes one question at a time."""

    url: str
    key: str
    model: LocalModel
