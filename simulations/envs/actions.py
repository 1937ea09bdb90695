"""Turns vectors of whole numbers into typed actions, and says which numbers are legal."""

from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from marketplace import Action, Pass, View
from marketplace.core.choices import MOST_RANKED, build_action, choices, closed_values, is_list
from simulations.envs.observations import room_for

Mask: TypeAlias = tuple[NDArray[np.int8], ...]
"""For each number of an action, a 1 for each value that is legal now. Gymnasium's `sample` takes this form."""

_NOTHING = object()


class _Component(NamedTuple):
    """One number of the action vector.

    It picks a field's `value`, says whether the item at `place` is a `member` of a list, or names the item at one
    `rank` of a list, where 0 is none. A field of a closed type, such as `bool`, has fixed `values`, so that a number
    keeps its meaning. Any other counts through the view's choices.
    """

    view: type[View[Any]]
    field: str
    picks: Literal["value", "member", "rank"]
    size: int
    place: int = 0
    values: Sequence[Any] = ()

    @property
    def name(self) -> str:
        ending = {"value": "", "member": f"[{self.place}]?", "rank": f"[{self.place}]"}[self.picks]
        return f"{self.view.__name__}.{self.field}{ending}"

    def meanings(self, known: Sequence[Any]) -> dict[int, Any]:
        """Returns what each legal number stands for, given the field's choices."""
        if self.picks == "member":
            return dict(enumerate([_NOTHING, *known[self.place : self.place + 1]]))
        if self.picks == "rank":
            return dict(enumerate([_NOTHING, *known[: self.size - 1]]))
        if self.values:
            return {number: value for number, value in enumerate(self.values) if value in known} or {0: _NOTHING}
        return dict(enumerate(known[: self.size])) or {0: _NOTHING}


class ActionDecoder:
    """Decodes actions for the kinds of view among `samples`, each from its own stretch of the vector."""

    def __init__(self, samples: Sequence[View[Any]]) -> None:
        self._room: dict[type[View[Any]], dict[str, int]] = {}
        self._components: list[_Component] = []
        for kind in sorted({type(view) for view in samples}, key=attrgetter("__name__")):
            found = [choices(view) for view in samples if type(view) is kind]
            self._room[kind] = {
                name: room_for(len(one.get(name, ())) for one in found) for name in kind.action.model_fields
            }
            self._components += _components(kind, self._room[kind])
        self.names = [component.name for component in self._components] or ["nothing"]
        self.sizes = [component.size for component in self._components] or [1]

    def idle_mask(self) -> Mask:
        """Returns the mask of a seat that is not asked, which allows only zeros."""
        return tuple(_mask(size, [0]) for size in self.sizes)

    def mask(self, view: View[Any]) -> tuple[Mask, bool]:
        """Returns the view's mask, and whether it has choices that no number reaches."""
        if (room := self._room.get(type(view))) is None:
            return self.idle_mask(), True
        values, masks = choices(view), list(self.idle_mask())
        for place, component in self._asked(view):
            masks[place] = _mask(component.size, list(component.meanings(values.get(component.field, ()))))
        closed = {component.field for _, component in self._asked(view) if component.values}
        return tuple(masks), any(len(values[name]) > room[name] for name in values.keys() - closed)

    def decode(self, view: View[Any], numbers: Sequence[int]) -> Action:
        """Returns the action that the numbers stand for. A masked number counts as the nearest legal one."""
        if type(view) not in self._room:
            return Pass()
        values, picks = choices(view), []
        for place, component in self._asked(view):
            meanings = component.meanings(values.get(component.field, ()))
            value = meanings[_nearest(numbers[place], meanings)]
            if value is not _NOTHING:
                picks.append((component.field, value))
        return build_action(view, values, picks)

    def _asked(self, view: View[Any]) -> Iterator[tuple[int, _Component]]:
        return ((place, one) for place, one in enumerate(self._components) if one.view is type(view))


def _components(kind: type[View[Any]], room: Mapping[str, int]) -> Iterator[_Component]:
    for name, field in kind.action.model_fields.items():
        if name in kind.action.ranked_fields:
            ranks = range(min(room[name], MOST_RANKED))
            yield from (_Component(kind, name, "rank", room[name] + 1, rank) for rank in ranks)
        elif is_list(field):
            yield from (_Component(kind, name, "member", 2, place) for place in range(room[name]))
        elif values := closed_values(field.annotation):
            yield _Component(kind, name, "value", len(values), values=values)
        elif room[name] > 1:
            yield _Component(kind, name, "value", room[name])


def _mask(size: int, legal: list[int]) -> NDArray[np.int8]:
    mask = np.zeros(size, np.int8)
    mask[legal] = 1
    return mask


def _nearest(number: int, legal: Mapping[int, Any]) -> int:
    return number if number in legal else min(legal, key=lambda other: abs(other - number))
