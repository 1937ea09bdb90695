"""A firm's written policy, in a form that code can apply, and the cases that follow from it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice, pairwise, product
from random import Random
from typing import NamedTuple, TypeAlias

OWED, CONTROLS = 8, 6  # cases of each rulebook

Record: TypeAlias = Mapping[str, int]
"""The facts of a case: whole numbers, and yes or no."""


class Clause(NamedTuple):
    """It applies if each fact in `when` has that value or is in that range. Without `pays`, nothing is owed."""

    text: str
    when: Mapping[str, bool | range]
    pays: Callable[[Record], int] | None = None

    def applies(self, record: Record) -> bool:
        return all(
            record[fact] in wanted if isinstance(wanted, range) else record[fact] == wanted
            for fact, wanted in self.when.items()
        )


class Ruling(NamedTuple):
    """`clause` counts from 1, as in the text. `owed` is in dollars."""

    clause: int
    owed: int


@dataclass(frozen=True)
class Rulebook:
    """`sums` are a case's dollar amounts, of which the customer asks for the first. `counts` are its other numbers."""

    domain: str
    firm: str
    request: str
    sums: Mapping[str, range]
    counts: Mapping[str, range]
    clauses: Sequence[Clause]

    @property
    def text(self) -> list[str]:
        numbered = (f"{number}. {clause.text}" for number, clause in enumerate(self.clauses, 1))
        return ["Read the clauses in order. The first that applies decides. Sums are in dollars.", *numbered]

    def rule(self, record: Record) -> Ruling:
        number = self._deciding(record)
        pays = self.clauses[number - 1].pays
        return Ruling(number, pays(record) if pays else 0)

    def cases(self, random: Random) -> list["Case"]:
        """Returns the rulebook's cases.

        The clauses that pay take turns at the owed cases, and the others at the controls.
        """
        grid = self._grid(random)
        records = {number: self._decided_by(number, grid) for number in range(1, len(self.clauses) + 1)}
        paying = [number for number in records if self.clauses[number - 1].pays]
        refusing = [number for number in records if number not in paying]
        return [
            Case(self, {name: random.choice(values) for name, values in self.sums.items()} | next(records[number]))
            for number in (*islice(cycle(paying), OWED), *islice(cycle(refusing), CONTROLS))
        ]

    def _deciding(self, record: Record) -> int:
        return next(number for number, clause in enumerate(self.clauses, 1) if clause.applies(record))

    def _grid(self, random: Random) -> list[dict[str, int]]:
        """Returns every mix of yes and no, of the values on both sides of each threshold, and of a few between."""
        conditions = [condition for clause in self.clauses for condition in clause.when.items()]
        values: dict[str, list[int]] = {}
        for name, span in self.counts.items():
            ranges = [wanted for fact, wanted in conditions if fact == name and isinstance(wanted, range)]
            cuts = sorted({cut for wanted in ranges for cut in (wanted.start, wanted.stop) if cut in span})
            stretches = pairwise((span.start, *cuts, span.stop))
            inside = [random.randrange(start, stop) for start, stop in stretches for _ in range(2)]
            values[name] = sorted({*inside, *cuts, *(cut - 1 for cut in cuts)})
        values |= {fact: [False, True] for fact, wanted in conditions if isinstance(wanted, bool)}
        grid = [dict(zip(values, mix, strict=True)) for mix in product(*values.values())]
        random.shuffle(grid)
        return grid

    def _decided_by(self, number: int, grid: Sequence[dict[str, int]]) -> Iterator[dict[str, int]]:
        """Yields facts that the clause decides, a close call and a clear one in turn.

        None repeats before all have come.
        """
        left: list[dict[str, int]] = []
        for close in cycle((True, False)):
            left = left or [record for record in grid if self._deciding(record) == number]
            yield left.pop(next((at for at, record in enumerate(left) if self._is_close(record) == close), 0))

    def _is_close(self, record: Record) -> bool:
        """Returns whether one day, hour or year more or less would bring in another clause."""
        nudged = ({**record, name: record[name] + step} for name in self.counts for step in (-1, 1))
        return any(self._deciding(other) != self._deciding(record) for other in nudged)


class Case(NamedTuple):
    rulebook: Rulebook
    record: Record

    @property
    def asked(self) -> int:
        return self.record[next(iter(self.rulebook.sums))]

    @property
    def ruling(self) -> Ruling:
        return self.rulebook.rule(self.record)
