"""Containers whose items never change, so that a shallow copy of one is as good as a deep copy."""

from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class ShallowDict(dict[Key, Item]):
    __slots__ = ()


class ShallowList(list[Item]):
    __slots__ = ()
