"""What a search learns from running code: which way its branches went, and what it compared."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from trustlayer.chain.interface import Address

Operator: TypeAlias = Literal["eq", "lt", "gt", "slt", "sgt"]
"""The EVM's own names. Those with an `s` read their operands as signed."""


class Branch(NamedTuple):
    """One way out of a `JUMPI`. `code` is the address that holds the code: behind a proxy, its implementation."""

    code: Address
    pc: int
    taken: bool


class Comparison(NamedTuple):
    """`left operator right`, with both as unsigned words. A `SUB` or `XOR` that is at once tested for zero is `eq`."""

    code: Address
    pc: int
    operator: Operator
    left: int
    right: int


@dataclass
class Trace:
    """How often each branch was taken, and the distinct comparisons in order. Constructors are left out."""

    branches: Counter[Branch] = field(default_factory=Counter)
    comparisons: list[Comparison] = field(default_factory=list)
