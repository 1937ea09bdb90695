"""Finds and reads the agent card of a running A2A server."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from trustlayer.errors import Unavailable, Unreadable
from trustlayer.offchain import a2a_card
from trustlayer.offchain.documents import read_json
from trustlayer.offchain.web import Client

_WELL_KNOWN = ("/.well-known/agent-card.json", "/.well-known/agent.json")  # the second is from before A2A 0.3


def read_server(url: str, client: Client, limit: int) -> dict[str, Any]:
    """Returns what the card says, with the card's own address as the endpoint, as in ERC-8004.

    `url` is that of the card, of the server, or of an interface that the card lists.
    """
    client.resolve(url)  # so that a refused host is not reported as a missing card
    failures: list[str] = []
    for place, is_the_hosts in _places(url):
        try:
            card = read_json(client.get(place, limit), [])
            if not (isinstance(card, dict) and a2a_card.is_card(card)):
                raise Unreadable("the content is JSON, but no agent card")
            if is_the_hosts and not _lists_path(card, url):
                raise Unreadable("the card is another agent's, as it does not list this address")
        except Unavailable:
            raise
        except Unreadable as error:
            failures.append(f"{urlsplit(place).path or '/'}: {error}")
            continue
        file = a2a_card.describe(card)
        file["services"][0]["endpoint"] = place
        return file | {key: card[key] for key in ("name", "description") if isinstance(card.get(key), str)}
    raise Unreadable(f"found no A2A agent card. {'; '.join(failures)}")


def _places(url: str) -> Iterator[tuple[str, bool]]:
    """Yields where the card may be, and whether that place speaks for the whole host, which may have many agents."""
    parts = urlsplit(url)._replace(fragment="")
    path = parts.path.rstrip("/")
    if not path.endswith(".json"):
        yield from ((parts._replace(path=path + name).geturl(), False) for name in _WELL_KNOWN)
    yield parts.geturl(), False
    if path and not path.endswith(".json"):
        yield from ((parts._replace(path=name).geturl(), True) for name in _WELL_KNOWN)


def _lists_path(card: dict[str, Any], url: str) -> bool:
    """Compares only paths, since behind a proxy a card names another host than the one that was asked."""
    path = urlsplit(url).path.rstrip("/")
    return any(address.partition("?")[0].rstrip("/").endswith(path) for address, _ in a2a_card.interfaces(card))
