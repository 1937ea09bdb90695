"""Fetches what a stranger's URI names, within limits, and never from a private address unless allowed."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

from eth_hash.auto import keccak

from trustlayer.chain.accounts import HashLike, to_hash
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.offchain.documents import CID, MAX_BYTES, read_inline
from trustlayer.offchain.ipfs import gateways
from trustlayer.offchain.ipfs.gateways import PROBE, NotServed, retrieve
from trustlayer.offchain.ipfs.location import locate
from trustlayer.offchain.web import Client, Misdirected, Unreachable, split_url


class WrongHash(Unreadable):
    """The URI's `content` is not what was promised."""

    content = b""


@dataclass(frozen=True)
class Fetcher:
    """Reads `data:`, `http:`, `https:` and `ipfs:` URIs. With `offline`, it reads only the first.

    `seconds` covers a whole fetch, from a name's lookup through every redirect, wait and gateway; `max_bytes` holds
    unpacked too. `ipfs_gateway` is your own gateway's URL, or several with commas between, and may be private. If it is
    empty, public gateways are asked. It uses no proxy, since a proxy would choose the address itself.
    """

    seconds: float = 10
    max_bytes: int = MAX_BYTES
    max_redirects: int = 3
    allow_private: bool = False
    offline: bool = False
    ipfs_gateway: str = field(default_factory=lambda: os.environ.get("TRUSTLAYER_IPFS_GATEWAY", ""))

    def __post_init__(self) -> None:
        try:
            for gateway in self._own_gateways:
                split_url(gateway)
        except Unreadable:  # which a caller would take for the fault of whoever published the content
            raise TrustLayerError("an IPFS gateway is a web address, such as http://127.0.0.1:8080") from None

    def fetch(self, uri: str, content_hash: HashLike | None = None) -> bytes:
        """Returns the content, checked against its IPFS id if it has one, and against the keccak-256 `content_hash`.

        Raises `Unavailable` for a failure that says nothing of the content, and `Unreadable` for any other.
        """
        promised = None if content_hash is None else to_hash(content_hash, "the content's hash")
        content = self._fetch(uri.strip(), promised)
        if promised is not None and keccak(content) != promised:
            error = WrongHash("the content does not match its hash on the chain")
            error.content = content
            raise error
        return content

    def fetch_from_host(self, url: str) -> bytes:
        """Returns what this very host serves, even if the URL is that of an IPFS gateway."""
        return self.client().get(url, self.max_bytes)

    def is_outage(self, error: Unreadable) -> bool:
        """Returns whether `fetch` just raised this because our network is down, or our gateways are down, throttle us
        or lie.

        If not, the publisher answers for it: the content is wrong, the publisher's own server fails while other hosts
        can be reached, or a gateway searched for the id in vain although it serves a well-known file. Those other hosts
        and that file are tried now, which can take twice `seconds`.
        """
        if isinstance(error, NotServed) and not self._serves_probe(error.searched):
            return True
        causes = error.causes if isinstance(error, NotServed) else [error]
        return any(isinstance(cause, Unreachable | Misdirected) for cause in causes) and not self._is_online()

    def _serves_probe(self, searched: Sequence[str]) -> bool:
        with suppress(Unreadable):
            return bool(searched and retrieve(PROBE, searched, self.client(), MAX_BYTES))
        return False

    def _is_online(self) -> bool:
        """Returns whether any gateway on the internet accepts a connection.

        The public ones are hosts that no seller chose.
        """
        witnesses = [*self._own_gateways, *gateways.DEFAULT_GATEWAYS]
        with ThreadPoolExecutor(len(witnesses)) as pool:
            return any(list(pool.map(self.client().reaches, witnesses)))

    def _fetch(self, uri: str, promised: bytes | None) -> bytes:
        if uri[:5].lower() == "data:":
            return read_inline(uri, self.max_bytes)
        if not is_remote(uri):
            raise Unreadable(f"{uri[:60]!r} is no data:, https: or ipfs: URI" if uri else "the URI is empty")
        if (location := locate(uri)) is None:
            return self.fetch_from_host(uri)
        return retrieve(location, self._own_gateways, self.client(), self.max_bytes, promised)

    @property
    def _own_gateways(self) -> list[str]:
        return [url.rstrip("/").removesuffix("/ipfs") for url in self.ipfs_gateway.replace(",", " ").split()]

    def client(self) -> Client:
        """Returns a client for one fetch, whose time starts now."""
        if self.offline:
            raise Unreadable("the file is elsewhere, and was not fetched")
        return Client(self.seconds, time.monotonic() + self.seconds, self.max_redirects, self.allow_private)


def is_remote(uri: str) -> bool:
    """Returns whether reading it takes the network."""
    return uri.strip().lower().startswith(("http:", "https:", "ipfs:")) or bool(CID.fullmatch(uri.strip()))
