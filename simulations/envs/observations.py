"""Turns typed views into vectors of numbers.

The features follow from a view's type annotations. Only the lengths of its lists, and the few words that a text field
takes, are learnt from sample views.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, is_dataclass
from math import ceil
from operator import attrgetter, itemgetter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from marketplace import Settings, View

LIMIT = 1e12
"""No feature is larger in size."""

_MOST_ITEMS = 64
_MOST_WORDS = 12  # a text field with more different values holds names
_LONGEST_WORD = 40  # characters; a longer text is prose, which is left out


def room_for(lengths: Iterable[int]) -> int:
    """Returns how many places to keep for a list that had these lengths: half as many again, if they varied."""
    seen = set(lengths) - {0}
    return max(seen, default=0) if len(seen) < 2 else ceil(1.5 * max(seen))


@dataclass
class _Vector:
    """An observation as it is written. `numbering` gives each name in the view a number, as it first appears."""

    values: list[float] = field(default_factory=list)
    numbering: dict[str, int] = field(default_factory=dict)
    is_cut: bool = False


class _Encoder:
    """Leaves a value out. Each subclass turns one kind of value into `len(names)` numbers."""

    def fit(self, samples: Sequence[Any]) -> list[str]:
        """Learns its size from sample values, and returns the ending of each feature's name."""
        return []

    def write(self, value: Any, vector: _Vector) -> None:
        return


class _Number(_Encoder):
    def fit(self, samples: Sequence[Any]) -> list[str]:
        return [""]

    def write(self, value: Any, vector: _Vector) -> None:
        vector.values.append(value)


class _OneHot(_Encoder):
    def __init__(self, values: Sequence[Any]) -> None:
        self._values = values

    def fit(self, samples: Sequence[Any]) -> list[str]:
        return [f"={value}" for value in self._values]

    def write(self, value: Any, vector: _Vector) -> None:
        vector.values += [value == known for known in self._values]


class _Name(_Encoder):
    """One name has one number throughout a view, which links an offer to the neighbour that made it."""

    def fit(self, samples: Sequence[Any]) -> list[str]:
        return [""]

    def write(self, value: Any, vector: _Vector) -> None:
        vector.values.append(vector.numbering.setdefault(value, len(vector.numbering) + 1))


class _Text(_Encoder):
    """Prose is left out, and a short text is numbered as a name. If the samples hold few words, it is one-hot too."""

    def fit(self, samples: Sequence[Any]) -> list[str]:
        words = sorted(set(samples) - {""})
        is_short = words and all(len(word) <= _LONGEST_WORD for word in words)
        self._as = [_Name(), _OneHot(words if len(words) <= _MOST_WORDS else ())] if is_short else []
        return [ending for encoder in self._as for ending in encoder.fit(samples)]

    def write(self, value: Any, vector: _Vector) -> None:
        for encoder in self._as:
            encoder.write(value, vector)


class _Record(_Encoder):
    def __init__(self, fields: Mapping[str, tuple[Callable[[Any], Any], _Encoder]]) -> None:
        self._fields = fields

    def fit(self, samples: Sequence[Any]) -> list[str]:
        return [
            f".{name}{ending}"
            for name, (read, encoder) in self._fields.items()
            for ending in encoder.fit(list(map(read, samples)))
        ]

    def write(self, value: Any, vector: _Vector) -> None:
        for read, encoder in self._fields.values():
            encoder.write(read(value), vector)


class _Case(_Encoder):
    """A flag for whether the value is of one kind, and then its features or else zeros."""

    def __init__(self, applies: Callable[[Any], bool], encoder: _Encoder) -> None:
        self._applies, self._encoder = applies, encoder

    def fit(self, samples: Sequence[Any]) -> list[str]:
        names = ["?", *self._encoder.fit(list(filter(self._applies, samples)))]
        self.blank = [0.0] * len(names)
        return names

    def write(self, value: Any, vector: _Vector) -> None:
        if self._applies(value):
            vector.values.append(1.0)
            self._encoder.write(value, vector)
        else:
            vector.values += self.blank


class _Items(_Encoder):
    """A list, padded to a fixed length. A timeline comes newest first, and may lose its oldest entries."""

    def __init__(self, item: _Encoder, listed: Callable[[Any], list[Any]], is_timeline: bool) -> None:
        self._item, self._listed, self._is_timeline = _Case(lambda _: True, item), listed, is_timeline

    def fit(self, samples: Sequence[Any]) -> list[str]:
        lengths = [len(sample) for sample in samples]
        self._room = min(max(lengths, default=0), _MOST_ITEMS) if self._is_timeline else room_for(lengths)
        endings = self._item.fit([item for sample in samples for item in self._listed(sample)])
        return [f"[{place}]{ending}" for place in range(self._room) for ending in endings]

    def write(self, value: Any, vector: _Vector) -> None:
        items = self._listed(value)[:: -1 if self._is_timeline else 1]
        vector.is_cut |= len(items) > self._room and not self._is_timeline
        for item in items[: self._room]:
            self._item.write(item, vector)
        vector.values += self._item.blank * (self._room - len(items))


class ObservationEncoder:
    """Encodes the kinds of view among `samples`, each in its own stretch of the vector. `names` are the features'."""

    def __init__(self, samples: Sequence[View[Any]]) -> None:
        kinds = sorted({type(view) for view in samples}, key=attrgetter("__name__"))
        self._encoder = _Record({kind.__name__: (_same, _Case(_is_exactly(kind), _of_type(kind))) for kind in kinds})
        self.names = [name.removeprefix(".") for name in self._encoder.fit(samples)] or ["nothing"]

    def encode(self, view: View[Any] | None) -> tuple[NDArray[np.float32], bool]:
        """Returns the view's features, and whether a list was too long for them. No view gives all zeros."""
        self._encoder.write(view, vector := _Vector())
        return np.nan_to_num(np.array(vector.values or [0], float)).clip(-LIMIT, LIMIT).astype(
            np.float32
        ), vector.is_cut


def _of_type(hint: Any, is_timeline: bool = False) -> _Encoder:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin is Annotated:
        return _of_type(arguments[0], is_timeline)
    if origin is Literal:
        return _OneHot(arguments)
    if origin in (Union, UnionType):
        return _of_union([member for member in arguments if member is not NoneType], NoneType in arguments)
    if not isinstance(origin, type) or issubclass(origin, Settings):  # settings are the same in every view
        return _Encoder()
    if issubclass(origin, int | float):
        return _Number()
    if issubclass(origin, str):
        return _Text()
    if issubclass(origin, BaseModel):
        return _of_model(origin)
    if is_dataclass(origin) or hasattr(origin, "_fields"):
        return _Record({name: (attrgetter(name), _of_type(inner)) for name, inner in get_type_hints(origin).items()})
    if issubclass(origin, Mapping) and arguments:
        entry = _Record({name: (itemgetter(n), _of_type(arguments[n])) for n, name in enumerate(("key", "value"))})
        return _Items(entry, lambda mapping: list(mapping.items()), is_timeline)
    if origin is tuple and arguments and arguments[-1] is not ...:
        return _Record({str(place): (itemgetter(place), _of_type(inner)) for place, inner in enumerate(arguments)})
    if issubclass(origin, Sequence) and arguments:
        return _Items(_of_type(arguments[0]), list, is_timeline)
    return _Encoder()


def _of_model(model: type[BaseModel]) -> _Encoder:
    told, timelines = getattr(model, "told", ()), getattr(model, "timeline_fields", ())
    return _Record(
        {
            name: (attrgetter(name), _of_type(about.annotation, name in timelines))
            for name, about in model.model_fields.items()
            if name in told or not about.exclude
        }
    )


def _of_union(members: list[Any], is_optional: bool) -> _Encoder:
    if len(members) == 1 or set(members) <= {bool, int, float}:
        encoder = _of_type(members[0])
        return _Case(lambda value: value is not None, encoder) if is_optional else encoder
    classes = [member for member in members if isinstance(member, type)]
    return _Record({kind.__name__: (_same, _Case(_is_exactly(kind), _of_type(kind))) for kind in classes})


def _is_exactly(kind: type) -> Callable[[Any], bool]:
    return lambda value: type(value) is kind


def _same(value: Any) -> Any:
    return value
