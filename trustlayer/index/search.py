"""What a registration file says that its agent offers, wherever real files put it."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from trustlayer.offchain.registration import LABELS, Registration, Service

_LABEL_KEYS = (*LABELS, "a2aSkills", "mcpTools")
_PROSE_KEYS = (
    *_LABEL_KEYS,
    *("description", "tools", "mcpPrompts", "mcpResources", "capabilities", "category", "oasfSkills", "oasfDomains"),
)
_NAMING_KEYS = ("id", "name", "tags")  # of a tool or a skill that is given whole, as its server lists it


class Profile:
    """An agent's own claims. Nothing here asks its servers whether they are true."""

    def __init__(self, file: Registration) -> None:
        self._file = file

    @cached_property
    def mcp_tools(self) -> list[str]:
        """The `mcpTools` anywhere in the file, and the `tools` of an MCP service."""
        return _names([*_values(self._parts, "mcpTools"), *_values(self._services("mcp"), "tools")])

    @cached_property
    def a2a_skills(self) -> list[str]:
        """The `a2aSkills` anywhere in the file, and the `skills` of an A2A service or of an agent card."""
        skills = [*_values(self._parts, "a2aSkills"), *_values(self._services("a2a"), "skills")]
        # A card's skills are objects. Plain words at the top of a file belong to no protocol.
        return _names([*skills, *(one for one in _values([self._file], "skills") if isinstance(one, dict))])

    @cached_property
    def x402(self) -> bool:
        """The file's `x402Support`. If it has none, whether it has an x402 service or x402 terms."""
        if self._file.x402_support is not None:
            return self._file.x402_support
        terms = [one.get("x402") for one in _values(self._parts, "payment") if isinstance(one, dict)]
        terms += _values(self._parts, "x402Support", "x402")
        return bool(self._services("x402")) or any(one is True or (isinstance(one, dict) and one) for one in terms)

    @property
    def active(self) -> bool | None:
        """The file's `active`. A file without that key is active, and one that could not be read gives None."""
        return self._file.active is not False if self._file.is_read else None

    @cached_property
    def labels(self) -> list[str]:
        """The file's tags, skills, domains and tools."""
        return [*_names(_values(self._parts, *_LABEL_KEYS)), *self.mcp_tools]

    def summary(self, most: int | None = None) -> dict[str, Any]:
        """Returns the claims that can be searched for, with at `most` so many tools and skills."""
        offers = {"mcp_tools": self.mcp_tools[:most], "a2a_skills": self.a2a_skills[:most]}
        return offers | {"x402": self.x402, "active": self.active}

    def has_service(self, wanted: str) -> bool:
        wanted = wanted.casefold()
        return any(wanted == one.name.casefold() or wanted in one.endpoint.casefold() for one in self._file.services)

    def has_mcp_tool(self, name: str) -> bool:
        return _joined(name) in map(_joined, self.mcp_tools)

    def has_a2a_skill(self, name: str) -> bool:
        return _joined(name) in map(_joined, self.a2a_skills)

    def mentions(self, text: str) -> bool:
        """Returns whether each word of the text is a part of what the file says about the agent."""
        said = [self._file.name, self._file.description, *(one.name for one in self._file.services)]
        prose = _spaced("\n".join([*said, *_texts(list(_values(self._parts, *_PROSE_KEYS)))]))
        return all(_spaced(word) in prose for word in text.split())

    @property
    def _parts(self) -> list[Registration | Service]:
        return [self._file, *self._file.services]

    def _services(self, protocol: str) -> list[Service]:
        """Returns the services of a protocol, under names such as `MCP`, `mcp` and `MCP-stdio`."""
        return [one for one in self._file.services if protocol in _spaced(one.name).split()]


def _values(parts: Iterable[Registration | Service], *keys: str) -> Iterator[Any]:
    """Yields what these parts hold under these keys, however they are spelt. A list yields its items."""
    wanted = set(map(_joined, keys))
    for part in parts:
        for key, value in (part.model_extra or {}).items():
            if _joined(key) in wanted:
                yield from value if isinstance(value, list) else [value]


def _names(entries: Iterable[Any]) -> list[str]:
    naming = [[one.get(key) for key in _NAMING_KEYS] if isinstance(one, Mapping) else one for one in entries]
    return list(dict.fromkeys(filter(None, _texts(naming))))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def _spaced(text: str) -> str:
    return re.sub("[_-]", " ", unicodedata.normalize("NFKC", text).casefold())


def _joined(name: str) -> str:
    """Returns a form in which `parse_invoice`, `parseInvoice` and `Parse invoice.` are one name."""
    return "".join(_spaced(name).split()).rstrip(".")
