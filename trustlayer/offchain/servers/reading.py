"""Reads a server of either kind, and merges what it says into a registration file."""

from dataclasses import replace
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from trustlayer.errors import Unreadable
from trustlayer.offchain.credentials import host_of, require_no_secret
from trustlayer.offchain.fetch import Fetcher
from trustlayer.offchain.servers import a2a

OFFERS = {"a2aSkills": "skills", "mcpTools": "tools", "mcpPrompts": "prompts", "mcpResources": "resources"}
"""A service's keys that list what its server offers, as agent0-sdk reads them, with a word for each."""

_EXAMPLES = {"A2A": "https://agent.example", "MCP": "https://agent.example/mcp"}
_MCP_SIZE_FACTOR = 8  # a list of tools carries each one's schemas, and only the names are kept


def kind_of(service: dict[str, Any]) -> str | None:
    """Returns `A2A` or `MCP` for a service whose server can be read, and None for any other."""
    kind = service["name"].strip().upper()
    return kind if kind in _EXAMPLES else None


def read_server(kind: str, url: str, fetcher: Fetcher, *, is_own: bool, token: str = "") -> dict[str, Any]:
    """Returns a server's part of a registration file. An address that `is_own`, the user's choice, may be private."""
    url = url.strip()
    host = host_of(url, f"an {kind} server", _EXAMPLES[kind])
    if is_own:
        require_no_secret(url)
    try:
        if kind == "A2A":
            read, limit = a2a.read_server, fetcher.max_bytes
        else:
            from trustlayer.offchain.servers import mcp  # slow to import, so before the time starts

            read, limit = partial(mcp.read_server, token=token), _MCP_SIZE_FACTOR * fetcher.max_bytes
        return read(url, replace(fetcher.client(), own_host=urlsplit(url).netloc if is_own else None), limit)
    except Unreadable as error:
        raise type(error)(f"cannot read the {kind} server at {host}: {error}") from error


def place_of(service: dict[str, Any], services: list[dict[str, Any]]) -> int | None:
    """Returns which service a newly read one replaces: that of its kind and endpoint, or else the only of its kind."""
    alike = [place for place, one in enumerate(services) if kind_of(one) == service["name"]]
    same = (place for place in alike if services[place]["endpoint"] == service["endpoint"])
    return next(same, alike[0] if len(alike) == 1 else None)


def merge(file: dict[str, Any], said: dict[str, Any], place: int | None) -> dict[str, Any]:
    """Returns the file with a server's service at `place`, or added. The server's other keys only fill blanks."""
    services, (service,) = list(file["services"]), said["services"]
    if place is None:
        services.append(service)
    else:
        services[place] = {key: value for key, value in services[place].items() if key not in OFFERS} | service
    blanks = {key: value for key, value in (said | {"active": True}).items() if file.get(key) in (None, "")}
    return file | blanks | {"services": services}
