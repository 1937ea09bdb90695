"""Fetches what a stranger's URI names, within limits, and never from a private address unless allowed."""

import http.client
import ipaddress
import os
import re
import socket
import ssl
import threading
import time
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import SplitResult, quote, unquote, urljoin, urlsplit

from eth_hash.auto import keccak

from trustlayer.documents import CID, MAX_BYTES, MAX_URL, inflate, read_inline
from trustlayer.errors import Unreadable
from trustlayer.files import read_stream

_REDIRECTS = (301, 302, 303, 307, 308)
_HEADERS = {"Accept": "application/json, */*;q=0.5", "Accept-Encoding": "gzip", "User-Agent": "trustlayer"}
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


@dataclass(frozen=True)
class Fetcher:
    """`seconds` covers a whole fetch, from the name's lookup through every redirect; `max_bytes` holds unpacked too.

    The gateway is your own choice, so it may be private. With `offline`, only `data:` URIs are read.
    It uses no proxy, since a proxy would choose the address itself.
    """

    seconds: float = 10
    max_bytes: int = MAX_BYTES
    max_redirects: int = 3
    allow_private: bool = False
    offline: bool = False
    ipfs_gateway: str = field(default_factory=lambda: os.environ.get("TRUSTLAYER_IPFS_GATEWAY") or "https://ipfs.io")

    def fetch(self, uri: str, content_hash: bytes | None = None) -> bytes:
        """Raises `Unreadable`, also if the content's keccak-256 is not the `content_hash` given."""
        content = self._fetch(uri.strip())
        if content_hash is not None and keccak(content) != content_hash:
            raise Unreadable("the content does not match its hash on the chain")
        return content

    def _fetch(self, uri: str) -> bytes:
        scheme = uri.partition(":")[0].lower()
        if scheme == "data":
            return read_inline(uri, self.max_bytes)
        from_ipfs = scheme == "ipfs" or bool(CID.fullmatch(uri))
        if not (from_ipfs or scheme in ("http", "https")):
            raise Unreadable(f"{uri[:60]!r} is no data:, https: or ipfs: URI" if uri else "the URI is empty")
        url = self._through_gateway(uri) if from_ipfs else uri
        if self.offline:
            raise Unreadable("the file is elsewhere, and was not fetched")

        deadline = time.monotonic() + self.seconds
        trusted = _split(url).netloc if from_ipfs else None
        for _ in range(self.max_redirects + 1):
            parts = _split(url)
            outcome = self._get(parts, deadline, self.allow_private or parts.netloc == trusted)
            if isinstance(outcome, bytes):
                return outcome
            url = outcome
            if parts.scheme == "https" and _split(url).scheme != "https":
                raise Unreadable(f"{parts.hostname} redirects from HTTPS to plain HTTP")
        raise Unreadable(f"it redirects more than {self.max_redirects} times")

    def _through_gateway(self, uri: str) -> str:
        path = re.sub(r"^ipfs:/*(ipfs/)?", "", uri, flags=re.IGNORECASE)
        cid = path.partition("/")[0]
        if not CID.fullmatch(cid):
            raise Unreadable(f"{cid[:60]!r} is not an IPFS content id")
        if ".." in re.split(r"[/\\?#]", unquote(path)):  # it would reach the rest of a private gateway
            raise Unreadable("an IPFS path cannot climb out of its content")
        return f"{self.ipfs_gateway.rstrip('/').removesuffix('/ipfs')}/ipfs/{path}"

    def _get(self, url: SplitResult, deadline: float, may_be_private: bool) -> bytes | str:
        """The content, or the URL that it redirects to."""
        host, port = str(url.hostname), url.port or (443 if url.scheme == "https" else 80)
        try:
            addresses = _look_up(host, port, deadline)
            if not may_be_private and (private := next((one for one in addresses if not is_public(one)), None)):
                raise Unreadable(f"{host} is at the private address {private}, which is not allowed")
            # Connects to the address that was checked: a second lookup could be given another.
            with _connect(addresses, port, deadline) as plain, plain.dup() as handle:
                watchdog = threading.Timer(deadline - time.monotonic(), _cut, [handle])  # a drip beats any read timeout
                watchdog.daemon = True
                watchdog.start()
                try:
                    outcome = self._converse(url, port, plain)
                finally:
                    watchdog.cancel()
            if time.monotonic() < deadline:
                return outcome
        except (OSError, http.client.HTTPException, ValueError) as error:
            if time.monotonic() < deadline and not isinstance(error, TimeoutError):
                raise Unreadable(f"{host} cannot be read: {str(error)[:150] or type(error).__name__}") from error
        raise Unreadable(f"{host} did not answer within {self.seconds:g} seconds")

    def _converse(self, url: SplitResult, port: int, plain: socket.socket) -> bytes | str:
        host, secure = str(url.hostname), url.scheme == "https"
        with closing(http.client.HTTPConnection(host, port)) as connection:
            connection.default_port = 443 if secure else 80
            connection.sock = ssl.create_default_context().wrap_socket(plain, server_hostname=host) if secure else plain
            target = quote(url.path or "/", safe="/%:@!$&'()*+,;=") + (url.query and f"?{quote(url.query, '%&=+/:')}")
            connection.request("GET", target, headers=_HEADERS)
            with connection.getresponse() as response:
                if response.status in _REDIRECTS and (location := response.getheader("Location")):
                    return urljoin(url.geturl(), location)
                if response.status != 200:
                    raise Unreadable(f"{host} answered HTTP {response.status}")
                content = read_stream(response, self.max_bytes)
                if response.length:
                    raise http.client.HTTPException("the answer was cut short")
                packed = response.getheader("Content-Encoding", "").lower() in ("gzip", "x-gzip", "deflate")
        return inflate(content, self.max_bytes) if packed else content


def is_remote(uri: str) -> bool:
    """Whether reading it takes the network."""
    return uri.strip().lower().startswith(("http:", "https:", "ipfs:")) or bool(CID.fullmatch(uri.strip()))


def is_public(address: str) -> bool:
    """An IPv6 address that wraps an IPv4 one is judged by that."""
    found = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(found, ipaddress.IPv6Address):
        if found in _NAT64 or int(found) < 2**32:
            return is_public(str(ipaddress.IPv4Address(int(found) % 2**32)))
        if wrapped := found.ipv4_mapped or found.sixtofour:
            return is_public(str(wrapped))
        if found.is_site_local or found.is_reserved:
            return False
    return found.is_global and not found.is_multicast


def _split(url: str) -> SplitResult:
    if len(url) > MAX_URL:
        raise Unreadable(f"the address is longer than the limit of {MAX_URL:,} characters")
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise Unreadable(f"{url[:60]!r} is not a web address")


def _look_up(host: str, port: int, deadline: float) -> list[str]:
    """In a thread, because the stranger's own name server can stall a lookup, which has no timeout."""
    answer: Future[Any] = Future()

    def ask() -> None:
        try:
            answer.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except (OSError, ValueError) as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return [entry[4][0] for entry in answer.result(deadline - time.monotonic())]


def _connect(addresses: list[str], port: int, deadline: float) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            found = socket.create_connection((address, port), max(deadline - time.monotonic(), 0.001) / 2)
            found.settimeout(None)
            return found
    return socket.create_connection((addresses[-1], port), max(deadline - time.monotonic(), 0.001))


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
