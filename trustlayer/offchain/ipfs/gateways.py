"""Asks gateways in turn for content, passes over those that fail or lie, and tells an outage from a missing file."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue

from eth_hash.auto import keccak

from trustlayer._io.files import too_large
from trustlayer.errors import Unavailable, Unreadable
from trustlayer.offchain.ipfs.location import Location
from trustlayer.offchain.ipfs.unixfs import MAX_BLOCK_BYTES, Cid, Reader, Uncheckable, is_file_of
from trustlayer.offchain.web import Client, Missing, Throttled, split_url

DEFAULT_GATEWAYS = (
    "https://ipfs.filebase.io",
    "https://gateway.pinata.cloud",
    "https://trustless-gateway.link",
    "https://ipfs.io",
)
PROBE = Location("bafybeifx7yeb55armcsxwwitkymga5xf53dxiarykms3ygqic223w5sk3m")
"""The 32 bytes that the IPFS project's own gateway checker asks for, and so every working gateway can find."""

_OTHER_PUBLIC_HOSTS = ("dweb.link", "w3s.link", "nftstorage.link", "cloudflare-ipfs.com", "cf-ipfs.com", "4everland.io")


class NotServed(Unavailable):
    """No gateway gave the content.

    `searched` are those of ours that looked for it, and neither throttled nor lied. `causes` are all gateways' errors.
    """

    searched: Sequence[str] = ()
    causes: Sequence[Unreadable] = ()


class _Failed(Exception):
    """One gateway did not give the content. `cause` is None if it lied, or if what it gave could not be checked."""

    def __init__(self, message: str, cause: Unreadable | None = None) -> None:
        super().__init__(message)
        self.cause = cause


def is_public_gateway(host: str) -> bool:
    known = (*(gateway.removeprefix("https://") for gateway in DEFAULT_GATEWAYS), *_OTHER_PUBLIC_HOSTS)
    return f".{host}".endswith(tuple(f".{name}" for name in known))


def retrieve(
    location: Location, own: Sequence[str], client: Client, limit: int, content_hash: bytes | None = None
) -> bytes:
    """Returns content that fits its id or else the keccak-256 `content_hash`, from the first gateway that has it.

    It asks the user's `own` gateways, or the default ones if there are none, and the gateway that the location names.
    """
    ours = own or DEFAULT_GATEWAYS
    attempts = [_Attempt(one, location.url_on(one), one in own, location, limit, content_hash) for one in ours]
    if location.url and location.gateway not in ours and not is_public_gateway(str(split_url(location.url).hostname)):
        # The publisher's own gateway is the likeliest to have it. Its URL may hold a token, so it is asked as written.
        named = _Attempt(location.gateway, location.url, False, location, limit, content_hash)
        attempts.insert(len(own), named)
    if (content := _race(attempts, client)) is None:
        raise _explain(attempts, ours)
    return content


class _Attempt:
    """One gateway's part in a fetch. `url` is where it serves the whole file."""

    def __init__(
        self, gateway: str, url: str, is_own: bool, location: Location, limit: int, content_hash: bytes | None
    ) -> None:
        self.gateway = gateway
        self.own_host = split_url(gateway).netloc if is_own else None
        self._url = url
        self.failure = _Failed("not asked")
        self.was_throttled = False
        self._host = split_url(gateway).hostname
        self._location = location
        self._root = Cid.parse(location.cid)
        self._limit = limit
        self._content_hash = content_hash
        self._is_doubted = False  # it gave bytes that could not be checked, and no sound block since

    def run(self, client: Client, is_over: Callable[[], bool]) -> bytes:
        """Asks for the whole file, which is one request, and for its blocks only if that cannot be checked."""
        try:
            content = client.get(self._url, self._limit, "*/*")
        except (Missing, Unavailable) as error:
            raise _Failed(str(error), error) from None
        except Unreadable as error:  # it is too large, or the gateway serves only blocks
            self._is_doubted = str(error) == str(too_large(self._limit))
        else:
            if keccak(content) == self._content_hash or (not self._location.path and is_file_of(self._root, content)):
                return content
            self._is_doubted = True
        try:
            return Reader(lambda cid: self._load(cid, client, is_over), self._limit).read(
                self._root, self._location.path
            )
        except Uncheckable as error:
            if self._content_hash is None:
                raise
            raise _Failed(f"{self._host} gave nothing that matches the hash, and {error}", error) from None

    def _load(self, cid: Cid, client: Client, is_over: Callable[[], bool]) -> bytes:
        lie = _Failed(f"{self._host} gave content that could not be matched to its id")
        if is_over():
            raise _Failed("another gateway was faster")
        try:
            block = client.get(f"{self.gateway}/ipfs/{cid}?format=raw", MAX_BLOCK_BYTES, "application/vnd.ipld.raw")
        except Unreadable as error:
            raise lie if self._is_doubted else _Failed(str(error), error) from None
        if not cid.names(block):
            raise lie
        self._is_doubted = False
        return block


def _race(attempts: Sequence[_Attempt], client: Client) -> bytes | None:
    """Starts each attempt once the last has failed, paused or had its head start. A slow one runs on beside it."""
    ended: SimpleQueue[tuple[_Attempt, Future[bytes]] | None] = SimpleQueue()
    over = threading.Event()

    def run(attempt: _Attempt) -> None:
        def pause(seconds: float) -> None:
            attempt.was_throttled = True
            ended.put(None)
            if over.wait(seconds):
                raise _Failed("another gateway was faster")

        outcome: Future[bytes] = Future()
        try:
            outcome.set_result(attempt.run(replace(client, own_host=attempt.own_host, pause=pause), over.is_set))
        except BaseException as error:  # raised again in the caller's thread
            outcome.set_exception(error)
        ended.put((attempt, outcome))

    waiting, running = list(attempts), 0
    try:
        while waiting or running:
            if waiting:
                threading.Thread(target=run, args=[waiting.pop(0)], daemon=True).start()
                running += 1
            with suppress(Empty):
                if news := ended.get(timeout=client.seconds / len(attempts) / 2 if waiting else None):
                    running -= 1
                    try:
                        return news[1].result()
                    except _Failed as failure:
                        news[0].failure = failure
        return None
    finally:
        over.set()


def _explain(attempts: Sequence[_Attempt], ours: Sequence[str]) -> NotServed:
    message = f"no IPFS gateway gave the content: {'; '.join(str(attempt.failure) for attempt in attempts)}"
    error = NotServed(message)
    error.causes = [attempt.failure.cause for attempt in attempts if attempt.failure.cause]
    error.searched = [
        attempt.gateway
        for attempt in attempts
        if attempt.gateway in ours
        and not (attempt.was_throttled or isinstance(attempt.failure.cause, Throttled | None))
    ]
    return error
