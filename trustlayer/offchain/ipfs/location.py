"""The ways in which a URI can name content on IPFS."""

import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, unquote

import libipld

from trustlayer.errors import Unreadable
from trustlayer.offchain.documents import CID, MAX_URL

_PATH = r"(?P<path>/[^?#]*)?(?:[?#].*)?"
_NATIVE = re.compile(rf"ipfs:/*(?:ipfs/)?(?P<cid>[^/?#]*){_PATH}", re.IGNORECASE | re.DOTALL)
_ON_GATEWAY = [
    re.compile(rf"(?P<scheme>https?://)(?P<host>[^/?#]+)/ipfs/(?P<cid>[^/?#]+){_PATH}", re.IGNORECASE),
    re.compile(rf"(?P<scheme>https?://)(?P<cid>[a-z0-9]+)\.ipfs\.(?P<host>[^/?#]+){_PATH}", re.IGNORECASE),
]


class Location(NamedTuple):
    """A content id and a path inside it. If a web address named it, `url` is that, and `gateway` the root of it."""

    cid: str
    path: tuple[str, ...] = ()
    url: str = ""
    gateway: str = ""

    def url_on(self, gateway: str) -> str:
        return "/".join([gateway, "ipfs", self.cid, *(quote(name, safe="", errors="replace") for name in self.path)])


def locate(uri: str) -> Location | None:
    """Returns what an `ipfs:` URI, a bare content id or a gateway's URL names, and None for any other URI.

    Raises `Unreadable` for a malformed `ipfs:` URI.
    """
    if len(uri) > MAX_URL and uri[:5].lower() != "ipfs:":
        return None
    if found := _NATIVE.fullmatch(f"ipfs://{uri}" if CID.fullmatch(uri) else uri):
        return _read(found)
    for pattern in _ON_GATEWAY:
        if found := pattern.fullmatch(uri):
            with suppress(Unreadable):  # then it is a web address like any other
                return _read(found)._replace(url=uri, gateway=(found["scheme"] + found["host"]).lower())
    return None


def _read(found: re.Match[str]) -> Location:
    cid, path = found["cid"], unquote(found["path"] or "")
    if len(found[0]) > MAX_URL:
        raise Unreadable(f"the address is longer than the limit of {MAX_URL:,} characters")
    if not _is_cid(cid):
        raise Unreadable(f"{cid[:60]!r} is not an IPFS content id")
    if ".." in re.split(r"[/\\?#]", path):  # it would reach the rest of a private gateway
        raise Unreadable("an IPFS path cannot climb out of its content")
    return Location(cid, tuple(name for name in path.split("/") if name not in ("", ".")))


def _is_cid(text: str) -> bool:
    with suppress(ValueError):
        return text.isascii() and text.isalnum() and bool(libipld.decode_cid(text))
    return False
