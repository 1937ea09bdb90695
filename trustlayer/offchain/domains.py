"""Domain proof: a domain vouches for an agent by naming it in a file at a well-known path."""

from dataclasses import replace
from typing import NamedTuple
from urllib.parse import urlsplit

from trustlayer.errors import Unreadable
from trustlayer.offchain.documents import write_json
from trustlayer.offchain.fetch import Fetcher
from trustlayer.offchain.ipfs.location import locate
from trustlayer.offchain.registration import AgentId, Registration

WELL_KNOWN = "/.well-known/agent-registration.json"

_MAX_DOMAINS = 20  # a stranger's file could list thousands, each slow to answer


class Domain(NamedTuple):
    """`name` has the port, if the endpoint gave one."""

    name: str
    proven: bool
    reason: str


def proof(agent: int, registry: str) -> bytes:
    return write_json({"registrations": [AgentId(agent_id=agent, agent_registry=registry).to_dict()]})


def check(agent: int, registry: str, uri: str, fetcher: Fetcher) -> list[Domain]:
    """Checks each web domain among the agent's services.

    No redirect is followed: an open one would lend anyone a proof.
    """
    file = Registration.load(uri, fetcher)
    if not (file.name or file.services):
        raise Unreadable(f"agent {agent}'s file cannot be read: {file.problems[-1]}")
    direct = replace(fetcher, max_redirects=0)
    names = [name for name in dict.fromkeys(_domain(service.endpoint) for service in file.services) if name]
    is_hosted = uri.lower().startswith("https:") and not locate(uri)  # a gateway serves anyone's file
    home = _domain(uri) if is_hosted and Registration.load(uri, direct).services else None
    checked = [
        Domain(name, True, "it serves the agent's file") if name == home else _ask(name, agent, registry, direct)
        for name in names[:_MAX_DOMAINS]
    ]
    return checked + [Domain(name, False, f"only {_MAX_DOMAINS} domains are asked") for name in names[_MAX_DOMAINS:]]


def _ask(name: str, agent: int, registry: str, fetcher: Fetcher) -> Domain:
    try:
        named = Registration.read(fetcher.fetch_from_host(f"https://{name}{WELL_KNOWN}")).registrations or ()
    except Unreadable as error:
        return Domain(name, False, str(error))
    proven = any(entry.agent_id == agent and entry.is_in(registry) for entry in named)
    return Domain(name, proven, f"{WELL_KNOWN} {'names' if proven else 'does not name'} the agent")


def _domain(endpoint: str) -> str | None:
    try:
        parts = urlsplit(endpoint.strip())
        if parts.scheme not in ("http", "https", "ws", "wss") or not parts.hostname:
            return None
        return parts.netloc.rpartition("@")[2].lower().removesuffix(":443")
    except ValueError:
        return None
