"""What all summaries share."""

from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import Field

from marketplace.reporting.intervals import Interval, Record

FORMAT = 1


class Summary(Record, Mapping[str, Any]):
    """A result whose fields are read as attributes. As a mapping it is its JSON, so `dict(summary)` is plain data."""

    format: int
    """The version of the folder's format."""

    def __getitem__(self, key: str) -> Any:
        return self.model_dump(mode="json", exclude_unset=True, include={key})[key]

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]  # a model yields pairs, and a mapping keys
        return iter(self.model_dump(exclude_unset=True))

    def __len__(self) -> int:
        return len(list(iter(self)))

    def __eq__(self, other: object) -> bool:
        return Mapping.__eq__(self, other)


class Difference(Interval):
    """A difference between two arms or rules on the same seeds, with its paired t-test."""

    mean: float | None = Field(alias="difference")
    """The mean difference."""
    p: float | None = None
    """The two-sided p-value."""
    effect_size: float | None = None
    """The mean difference over its standard deviation, which is Cohen's d for pairs."""

    @property
    def difference(self) -> float | None:
        return self.mean
