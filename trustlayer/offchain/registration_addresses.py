"""Finds the addresses in a registration file that nobody could use. It reads them as text, and looks nothing up."""

import re
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from trustlayer.chain.accounts import checksummed
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.offchain.documents import MAX_URL, plain_key
from trustlayer.offchain.ipfs.location import locate
from trustlayer.offchain.registration_repair import SET_ASIDE, Json, shown
from trustlayer.offchain.web import is_public

_BRACES = r"\$?\{\{? ?[\w.-]{0,60} ?\}\}?"
_TEMPLATES = (
    _BRACES,  # {id}, {{ id }}
    r"%7[Bb][\w-]{1,60}%7[Dd]",  # the same, escaped
    r"<[^<>]{1,60}>",
    r"(?<=/):[A-Za-z_]\w*|(?<=/)\[[A-Za-z_][\w -]{0,60}\]",  # a router's /:id and /[id]
    r"\$\{[^{}]{1,60}\}|\$[A-Z]+_[A-Z_]+|(?<=/)\$[a-z]+[A-Z]\w*",  # a shell's or PHP's, but not a $TICKER
    r"(?<=://)\$\w+|(?<=:)\$\w+|^\$\w+(?=/)",  # any variable as a host or a port
    r"%(\(\w{1,60}\))?(s|d(?![0-9A-Fa-f]))",  # printf's
    r"%[A-Z][A-Z_]{2,60}%(?![0-9A-Fa-f]{2})|__[A-Z][A-Z_]{0,60}__",
    r"\b(TODO|TBD|PLACEHOLDER|CHANGE_?ME|(REPLACE|INSERT|YOUR)_[A-Z_]+)\b",
    r"(?i:(?<=[/.@])your[-_](domain|agent|server|host|api|app|site|url)(?=[.:]|$)|\byourdomain\b)",
    r"(?<=/)undefined(?=[/:]|$)",  # what JavaScript fills in
    r"(?<=[/:x])\.\.\.$",
)
_TEMPLATE = re.compile("|".join(_TEMPLATES))
_WEB_SCHEMES = ("http", "https", "ws", "wss", "grpc", "grpcs")
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://|(https?|wss?|ipfs|file):", re.IGNORECASE)
_HOST_AND_PORT = re.compile(r"(localhost|[0-9]+(\.[0-9]+){3})(:[0-9]+)?(/.*)?", re.IGNORECASE)
_LOCAL_DOMAINS = (".localhost", ".local", ".localdomain", ".internal", ".lan", ".home", ".home.arpa", ".corp")
_DEEPEST = 8


class _Kind(NamedTuple):
    form: str
    pattern: str


_URL = _Kind("a URL, such as https://agent.example/path", r"(?i)(https?|wss?|grpcs?|ipfs|ipns|ar)://.+")
_IMAGE = _Kind("a URI, such as https://agent.example/a.png", r"(?is)(https?|ipfs|ipns|ar)://.+|data:[^,]*,.+")
_ACCOUNT = r"(eip155:[0-9]+:)?0x[0-9a-fA-F]{40}|(?!eip155:|0x)([-a-z0-9]{3,8}:([-\w]{1,44}:)?)?[-.%\w]{25,128}"
_NAME = r"[^\s/:@.]+(\.[^\s/:@.]+)+"
_KINDS = {
    **dict.fromkeys(("web", "website", "a2a", "mcp", "oasf", "http", "https", "api", "rest", "openapi"), _URL),
    "ens": _Kind("an ENS name, such as agent.eth", _NAME),
    "did": _Kind("a DID, such as did:web:agent.example", r"did:[a-z0-9]+:[-.:%\w]*[-.%\w]([/?#]\S*)?"),
    "email": _Kind("an e-mail address", rf"(?i)(mailto:)?[^\s@:]+@{_NAME}"),
    "agentwallet": _Kind("an account, such as eip155:1:ADDRESS", _ACCOUNT),
    "wallet": _Kind("an account, such as eip155:1:ADDRESS", f"{_ACCOUNT}|{_NAME}|https?://.+"),
}


class Fault(NamedTuple):
    """`is_local` if the address is sound, but works only on its author's machine or network."""

    message: str
    is_local: bool = False


def find_faults(file: Json) -> Iterator[Fault]:
    """Yields at most one fault for each of the standard's fields in a repaired file."""
    for key in ("name", "description"):
        if re.fullmatch(_BRACES, file[key].strip()):
            yield Fault(f"{key} is the unfilled template {shown(file[key])}")
    yield from _check(file["image"], "image", _IMAGE)
    for position, service in enumerate(file["services"]):
        kind = _KINDS.get(plain_key(service["name"]))
        yield from _check(service["endpoint"], f"services[{position}].endpoint", kind)


def find_faults_in_own_keys(file: Json) -> Iterator[Fault]:
    """Yields the faults of the web addresses under any other key, such as `external_url`."""
    seen = {file["image"], *(service["endpoint"] for service in file["services"])}
    for at, url in _web_addresses({key: value for key, value in file.items() if key != SET_ASIDE}, "", _DEEPEST):
        if url not in seen:
            yield from _check(url, at, None)


def _web_addresses(value: Any, at: str, depth: int) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and re.fullmatch(r"(https?|wss?)://\S+", value):
        yield at, value
    elif depth and isinstance(value, list):
        for position, item in enumerate(value):
            yield from _web_addresses(item, f"{at}[{position}]", depth - 1)
    elif depth and isinstance(value, dict):
        for key, item in value.items():
            if not re.search("template|resources", str(key), re.IGNORECASE):  # MCP's resources are templates by design
                yield from _web_addresses(item, f"{at}.{str(key)[:40]}".removeprefix("."), depth - 1)


def _check(written: str, at: str, kind: _Kind | None) -> Iterator[Fault]:
    address = written.strip()[:MAX_URL]
    if not address:  # an empty endpoint is listed when the file is repaired
        return
    if not address.startswith("data:") and (template := _TEMPLATE.search(address)):
        yield Fault(f"{at} has the unfilled template {shown(template[0])}: {shown(written)}")
    elif kind and not re.fullmatch(kind.pattern, address):
        yield Fault(f"{at} is {shown(written)}, not {kind.form}")
    elif flaw := _find_flaw(address):
        yield Fault(f"{at} is {shown(written)}, {flaw}")
    elif written != written.strip():
        yield Fault(f"{at} has a space before or after it: {shown(written)}")
    elif is_local(address):
        yield Fault(f"{at} is {shown(written)}, a local or private address that nobody else can reach", is_local=True)


def _find_flaw(address: str) -> str | None:
    """Returns what is malformed in an address of any kind. One that is no URL or account, such as a handle, passes."""
    scheme = _scheme_of(address)
    if address.startswith(("/", "./", "../")):
        return "a path with no host"
    if scheme == "file":
        return "a file on its author's machine"
    if scheme in _WEB_SCHEMES and not _host_of(address):
        return "which is not a well-formed URL"
    try:
        if scheme == "ipfs":
            locate(address)
        elif re.fullmatch("(eip155:[0-9]+:)?0x[0-9a-fA-F]{40}", address):
            checksummed(address)
    except Unreadable:
        return "which has no valid IPFS content id and path"
    except TrustLayerError:
        return "whose checksum is wrong"
    return None


def is_local(address: str) -> bool:
    """Returns whether an address, by its text alone, is on its author's machine or network."""
    if _HOST_AND_PORT.fullmatch(address):
        address = f"http://{address}"
    if _scheme_of(address) not in _WEB_SCHEMES or not (host := _host_of(address)):
        return False
    with suppress(OSError, ValueError):
        host = socket.inet_ntoa(socket.inet_aton(host))  # which also reads 127.1 and 0x7f000001
    try:
        return not is_public(host)
    except ValueError:
        return "." not in host or host.endswith(_LOCAL_DOMAINS)


def _scheme_of(address: str) -> str | None:
    found = _SCHEME.match(address)
    return (found[1] or found[2]).lower() if found else None


def _host_of(url: str) -> str | None:
    """Returns a URL's host, or None if the URL is malformed."""
    with suppress(ValueError):
        parts = urlsplit(url)
        host = (parts.hostname or "").removesuffix(".")
        is_sound = re.fullmatch(r"[^\W_][-\w]*(\.[-\w]+)*|[0-9a-f:.]+(%\w+)?", host.encode("idna").decode())
        if is_sound and parts.port != 0 and not re.search(r"\s", url):
            return host
    return None
