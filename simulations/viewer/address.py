"""A view's address. All that a page shows follows from it, so every view is a link."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import urlencode

import polars as pl

from trustlayer import TrustLayerError
from trustlayer.errors import suggest

_PLACE = ("in", "play", "arm", "seed")
_MOST_DIGITS = 18  # that a table's column holds


class NotFound(TrustLayerError):
    """An address names something that is not there."""


@dataclass(frozen=True)
class Address:
    view: str
    params: Mapping[str, str]

    def __getitem__(self, name: str) -> str:
        return self.params.get(name, "")

    def __str__(self) -> str:
        query = urlencode({name: value for name, value in self.params.items() if value}, safe="/", errors="replace")
        return f"/{self.view}?{query}".removesuffix("?")

    def number(self, name: str, default: int | None = None) -> int:
        text = self[name] or str(default)
        if not (text.isdecimal() and len(text) <= _MOST_DIGITS):
            raise NotFound(f"{name} must be a whole number, not {self[name]!r}.")
        return int(text)

    def choice(self, name: str, choices: Iterable[str]) -> str:
        """Returns the parameter, by default the first of the choices."""
        known = list(choices)
        if (chosen := self[name] or next(iter(known), "")) not in known:
            raise NotFound(f"there is no {name} {chosen!r} here. {suggest(chosen, known)}")
        return chosen

    def search(self, *columns: str) -> pl.Expr:
        """Returns whether any of these columns holds the parameter `q`, in any letter case."""
        pattern = f"(?i){pl.escape_regex(self['q'].strip())}"
        found = (pl.col(name).cast(pl.String).str.contains(pattern) for name in columns)
        return pl.any_horizontal(False, *found) if self["q"] else pl.lit(True)

    def changed(self, **params: object) -> "Address":
        """Returns the same view with other parameters. None takes one away."""
        given = {name.rstrip("_"): "" if value is None else str(value) for name, value in params.items()}
        return Address(self.view, {**self.params, **given})

    def to(self, view: str, **params: object) -> "Address":
        """Returns another view of the same folder and episode."""
        return Address(view, {name: self[name] for name in _PLACE}).changed(**params)

    def top(self, view: str = "folder", **params: object) -> "Address":
        """Returns a view of the whole folder."""
        return Address(view, {"in": self["in"]}).changed(**params)
