"""Gets a web address within limits of time and size, and never from a private address unless allowed."""

import http.client
import ipaddress
import socket
import ssl
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import SplitResult, quote, urljoin, urlsplit

from trustlayer._io.files import read_stream
from trustlayer.errors import Unavailable, Unreadable
from trustlayer.offchain.documents import MAX_URL, inflate

_REDIRECTS = (301, 302, 303, 307, 308)
_RETRIES = 3
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


class Missing(Unreadable):
    """The server says that it does not have the content, or may not serve it."""


class Throttled(Unavailable):
    """The server is too busy. `wait` is the seconds of its `Retry-After`, if it gave one."""

    wait: float | None = None


class Unreachable(Unavailable):
    """No whole answer came from a host on the internet. The fault may be at either end."""


class Misdirected(Unreadable):
    """A name led into a private network. A captive portal or a VPN's resolver does that to every name."""


@dataclass(frozen=True)
class Client:
    """The requests of one fetch, which share a `deadline` by `time.monotonic`, `seconds` after the fetch began.

    `own_host`, with its port, is the user's choice and so may be private. `pause` waits out a `Retry-After`.
    """

    seconds: float
    deadline: float
    max_redirects: int
    allow_private: bool
    own_host: str | None = None
    pause: Callable[[float], None] = time.sleep

    def get(self, url: str, limit: int, accept: str = "application/json, */*;q=0.5") -> bytes:
        """Returns at most `limit` bytes. A server that asks for a wait is asked again, if the deadline allows."""
        for _ in range(_RETRIES):
            try:
                return self._follow(url, limit, accept)
            except Throttled as error:
                if error.wait is None or time.monotonic() + error.wait >= self.deadline:
                    raise
                self.pause(error.wait)
        return self._follow(url, limit, accept)

    def reaches(self, url: str) -> bool:
        """Returns whether a name resolves to a public host that accepts a connection and, for HTTPS, has its
        certificate.

        No request is sent. A bare IP address is never reached, as it would show nothing about our resolver.
        """
        parts = split_url(url)
        host, port = _find_host_and_port(parts)
        with suppress(OSError, ValueError):
            if _is_name(host) and all(map(is_public, addresses := _look_up(host, port, self.deadline))):
                with _connect(addresses, port, self.deadline) as plain:
                    if parts.scheme == "https":
                        plain.settimeout(_time_left(self.deadline))
                        ssl.create_default_context().wrap_socket(plain, server_hostname=host).close()
                    return True
        return False

    def resolve(self, url: str) -> list[str]:
        """Returns the addresses of a URL's host, for another client to connect to. It refuses what `get` would."""
        parts = split_url(url)
        try:
            return self._allowed_addresses(parts)
        except (OSError, ValueError) as error:
            raise Unreachable(f"{parts.hostname} cannot be looked up: {str(error) or type(error).__name__}") from error

    def _allowed_addresses(self, url: SplitResult) -> list[str]:
        host, port = _find_host_and_port(url)
        addresses = _look_up(host, port, self.deadline)
        private = next((one for one in addresses if not is_public(one)), None)
        if private and not self._may_be_private(url.netloc):
            is_misdirected = _is_name(host) and not ipaddress.ip_address(private).is_loopback
            refusal = Misdirected if is_misdirected else Unreadable
            raise refusal(f"{host} is at the private address {private}, which is not allowed")
        return addresses

    def _may_be_private(self, host: str) -> bool:
        """Returns whether a redirect may lead to a private address.

        An IPFS node on `localhost` redirects to `CID.ipfs.localhost`.
        """
        return self.allow_private or self.own_host in (host, host.partition(".ipfs.")[2])

    def _follow(self, url: str, limit: int, accept: str) -> bytes:
        for _ in range(self.max_redirects + 1):
            parts = split_url(url)
            outcome = self._request(parts, limit, accept)
            if isinstance(outcome, bytes):
                return outcome
            url = outcome
            if parts.scheme == "https" and split_url(url).scheme != "https":
                raise Unreadable(f"{parts.hostname} redirects from HTTPS to plain HTTP")
        raise Unreadable(f"it redirects more than {self.max_redirects} times")

    def _request(self, url: SplitResult, limit: int, accept: str) -> bytes | str:
        """Returns the content, or the URL that it redirects to."""
        host, port = _find_host_and_port(url)
        failure: type[Unavailable] = Unreachable
        try:
            addresses = self._allowed_addresses(url)
            if not all(map(is_public, addresses)):
                failure = Unavailable
            # Connects to the address that was checked: a second lookup could be given another.
            with _connect(addresses, port, self.deadline) as plain, plain.dup() as handle:
                # A drip beats any read timeout.
                watchdog = threading.Timer(self.deadline - time.monotonic(), _cut, [handle])
                watchdog.daemon = True
                watchdog.start()
                try:
                    outcome = _converse(url, port, plain, limit, accept)
                finally:
                    watchdog.cancel()
            if time.monotonic() < self.deadline:
                return outcome
        except (OSError, http.client.HTTPException, ValueError) as error:
            if time.monotonic() < self.deadline and not isinstance(error, TimeoutError):
                raise failure(f"{host} cannot be read: {str(error)[:150] or type(error).__name__}") from error
        raise failure(f"{host} did not answer within {self.seconds:g} seconds")


def is_public(address: str) -> bool:
    """Returns whether an address is public. An IPv6 address that wraps an IPv4 one is judged by that."""
    found = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(found, ipaddress.IPv6Address):
        if found in _NAT64 or int(found) < 2**32:
            return is_public(str(ipaddress.IPv4Address(int(found) % 2**32)))
        if wrapped := found.ipv4_mapped or found.sixtofour:
            return is_public(str(wrapped))
        if found.is_site_local or found.is_reserved:
            return False
    return found.is_global and not found.is_multicast


def split_url(url: str) -> SplitResult:
    if len(url) > MAX_URL:
        raise Unreadable(f"the address is longer than the limit of {MAX_URL:,} characters")
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts
    raise Unreadable(f"{url[:60]!r} is not a web address")


def _find_host_and_port(url: SplitResult) -> tuple[str, int]:
    return str(url.hostname), url.port or (443 if url.scheme == "https" else 80)


def _is_name(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return True
    return False


def _time_left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)


def _look_up(host: str, port: int, deadline: float) -> list[str]:
    """Resolves a name in a thread, because a stranger's name server can stall a lookup, which has no timeout."""
    answer: Future[Any] = Future()

    def ask() -> None:
        try:
            answer.set_result(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        except Exception as error:  # raised again in the caller's thread
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return [entry[4][0] for entry in answer.result(deadline - time.monotonic())]


def _connect(addresses: list[str], port: int, deadline: float) -> socket.socket:
    for address in addresses[:-1]:
        with suppress(OSError):
            found = socket.create_connection((address, port), _time_left(deadline) / 2)
            found.settimeout(None)
            return found
    return socket.create_connection((addresses[-1], port), _time_left(deadline))


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _converse(url: SplitResult, port: int, plain: socket.socket, limit: int, accept: str) -> bytes | str:
    host, secure = str(url.hostname), url.scheme == "https"
    with closing(http.client.HTTPConnection(host, port)) as connection:
        connection.default_port = 443 if secure else 80
        connection.sock = ssl.create_default_context().wrap_socket(plain, server_hostname=host) if secure else plain
        target = quote(url.path or "/", safe="/%:@!$&'()*+,;=") + (url.query and f"?{quote(url.query, '%&=+/:')}")
        headers = {"Accept": accept, "Accept-Encoding": "gzip", "User-Agent": "trustlayer"}
        connection.request("GET", target, headers=headers)
        with connection.getresponse() as response:
            if response.status in _REDIRECTS and (location := response.getheader("Location")):
                return urljoin(url.geturl(), location)
            if response.status != 200:
                raise _refusal(host, response)
            content = read_stream(response, limit)
            if response.length:
                raise http.client.HTTPException("the answer was cut short")
            packed = response.getheader("Content-Encoding", "").lower() in ("gzip", "x-gzip", "deflate")
    return inflate(content, limit) if packed else content


def _refusal(host: str, response: http.client.HTTPResponse) -> Unreadable:
    message = f"{host} answered HTTP {response.status}"
    if response.status in (429, 503):
        error = Throttled(message)
        error.wait = _seconds_asked(response.getheader("Retry-After", ""))
        return error
    if response.status in (408, 425) or response.status >= 500:
        return Unavailable(message)
    return Missing(message) if response.status in (404, 410, 451) else Unreadable(message)


def _seconds_asked(retry_after: str) -> float | None:
    """Reads `Retry-After`, which is a number of seconds or a date."""
    with suppress(ValueError):
        return max(0, float(retry_after))
    with suppress(ValueError, OverflowError):
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
