"""The constants in a trust rule's code. A threshold or a special tag is likely to be among them."""

import inspect
from collections.abc import Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple

from trustlayer.rules import TrustRule

_LONGEST_TAG = 40


class Dictionary(NamedTuple):
    numbers: list[float]
    texts: list[str]


def dictionary(rule: TrustRule) -> Dictionary:
    """Returns the numbers and short texts in a new rule's attributes, its methods, and what those name."""
    package, seen = type(rule).__module__, set[int]()
    found = list(_constants([type(rule), *getattr(rule, "__dict__", {}).values()], package, seen))
    numbers = {abs(float(one)) for one in found if not isinstance(one, str) and 0 < abs(one) < 1e15}
    texts = {one for one in found if isinstance(one, str) and 0 < len(one) <= _LONGEST_TAG and one.isprintable()}
    return Dictionary(sorted(numbers), sorted(text for text in texts if "<" not in text and not text.endswith(".")))


def _constants(thing: Any, module: str, seen: set[int]) -> Iterator[str | float]:
    """Follows only functions and classes of the rule's own `module` and of ours, and not those of libraries."""
    if isinstance(thing, str | int | float):
        yield thing
        return
    if id(thing) in seen:
        return
    seen.add(id(thing))
    is_followed = str(getattr(thing, "__module__", "")).startswith((module, "trustlayer.rules."))
    parts: list[Any] = []
    if isinstance(thing, Mapping):
        parts = [*thing.keys(), *thing.values()]
    elif isinstance(thing, list | tuple | set | frozenset):
        parts = list(thing)
    elif isinstance(thing, CodeType):
        parts = list(thing.co_consts)
    elif isinstance(thing, staticmethod | classmethod | property):
        parts = [thing.fget if isinstance(thing, property) else thing.__func__]
    elif inspect.isfunction(thing) and is_followed:
        named = (thing.__globals__.get(name) for name in _names(thing.__code__))
        parts = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *named]
    elif inspect.isclass(thing) and thing is not TrustRule and (is_followed or issubclass(thing, TrustRule)):
        own = (value for key, value in vars(thing).items() if key == "__init__" or not key.startswith("_" * 2))
        parts = [] if issubclass(thing, tuple) else [*thing.__bases__, *own]
    for part in parts:
        yield from _constants(part, thing.__module__ if inspect.isclass(thing) else module, seen)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)
