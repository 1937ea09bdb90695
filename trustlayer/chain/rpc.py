"""JSON-RPC to a node, with each way that it can fail turned into an error that names the cause."""

import ast
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias
from urllib.parse import urlsplit

import requests
from pydantic_core import from_json

from trustlayer.chain.accounts import checksummed
from trustlayer.chain.codec import Layout
from trustlayer.chain.interface import Address
from trustlayer.errors import NodeError, TrustLayerError

if TYPE_CHECKING:
    from web3.providers import BaseProvider

Endpoint: TypeAlias = "str | BaseProvider"
"""An HTTP URL, or any synchronous web3 provider."""

MAX_REPLY_BYTES = 16 * 2**20  # more than one block's logs can fill
_REPLY_SECONDS = 30.0
_PAUSES = (0.1, 0.4, 1.5)  # between attempts at a read
_ERROR_SELECTOR = bytes.fromhex("08c379a0")


class Refusal(NodeError):
    """The node answered, and said no. `revert_data` is set if the cause was a contract's revert."""

    def __init__(self, message: str, reason: str = "", revert_data: bytes | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.revert_data = revert_data


class Silence(NodeError):
    """No usable answer came, so the node may or may not have acted."""


class Throttled(Silence):
    """The request was turned away unread."""


class Overload(Silence):
    """The answer was too slow or too large. Asking for less may work; asking again will not."""


class Rpc:
    """Safe across threads. Messages name only the node's host, since the rest of a URL often holds an API key."""

    def __init__(self, endpoint: Endpoint, timeout: float = _REPLY_SECONDS) -> None:
        self._timeout = min(timeout, _REPLY_SECONDS)
        self._local = threading.local()
        self._url = endpoint if isinstance(endpoint, str) else None
        self._exchange: Callable[[Any], Any]
        if isinstance(endpoint, str):
            self.name = f"the node at {_host(endpoint)}"
            self._exchange = self._post
        else:
            self.name = f"the node behind {type(endpoint).__name__}"
            self._exchange = _through(endpoint, self.name)

    def read(self, method: str, *params: Any) -> Any:
        """For what is harmless to repeat: a passing failure is tried again."""
        for pause in _PAUSES:
            try:
                return self.once(method, *params)
            except Overload:
                raise
            except Silence:
                time.sleep(pause)
        return self.once(method, *params)

    def write(self, method: str, *params: Any) -> Any:
        """Tried again only when it was turned away unread."""
        for pause in _PAUSES:
            try:
                return self.once(method, *params)
            except Throttled:
                time.sleep(pause)
        return self.once(method, *params)

    def once(self, method: str, *params: Any) -> Any:
        result = self._result(method, self._exchange(_request(method, params)))
        return _SHAPES[method](result, *params) if method in _SHAPES and result is not None else result

    def read_each(self, method: str, params: Sequence[Sequence[Any]]) -> list[Any]:
        """In one batch if the node takes it."""
        if self._url and len(params) > 1:
            try:
                replies = self._post([_request(method, one, number) for number, one in enumerate(params)])
                results = {reply["id"]: reply["result"] for reply in replies}
                return [results[number] for number in range(len(params))]
            except (NodeError, KeyError, TypeError):
                pass
        return [self.read(method, *one) for one in params]

    def _result(self, method: str, reply: Any) -> Any:
        if isinstance(reply, dict) and reply.get("error"):
            error = reply["error"] if isinstance(reply["error"], dict) else {"message": reply["error"]}
            reason = str(error.get("message"))[:300]
            if re.search("rate.?limit|too many requests", reason, re.IGNORECASE):
                raise Throttled(f"{self.name} is limiting requests: {reason}")
            raise Refusal(f"{self.name} refused {method}: {reason}", reason, _revert_data(reason, error.get("data")))
        if not (isinstance(reply, dict) and "result" in reply):
            raise Refusal(f"{self.name} did not answer in JSON-RPC. Is that a node's URL?")
        return reply["result"]

    def _post(self, payload: Any) -> Any:
        body, deadline = bytearray(), time.monotonic() + self._timeout
        too_slow = f"{self.name} did not answer within {self._timeout:g} seconds"
        try:
            with self._session().post(
                str(self._url), json=payload, timeout=self._timeout, stream=True, allow_redirects=False
            ) as response:
                for chunk in response.iter_content(1 << 16):
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise Overload(f"{self.name} answered with more than {MAX_REPLY_BYTES:,} bytes")
                    if time.monotonic() > deadline:
                        raise Overload(too_slow)
        # The library's own messages quote the URL, so they are not passed on.
        except requests.ReadTimeout:
            raise Overload(too_slow) from None
        except requests.exceptions.SSLError:
            raise Silence(f"{self.name} has no trusted certificate, or does not speak HTTPS") from None
        except requests.RequestException:
            raise Silence(f"{self.name} cannot be reached, or dropped the connection. Is it running?") from None

        status = f"{self.name} answered HTTP {response.status_code}"
        if response.status_code == 429:
            raise Throttled(f"{status}: it is limiting requests")
        if response.status_code in (502, 503, 504):
            raise Silence(f"{status}: it is unavailable")
        try:
            reply = from_json(body)  # unlike `json`, it limits nesting
        except ValueError:
            reply = None
        if response.status_code != 200 and not (isinstance(reply, dict) and "jsonrpc" in reply):
            hint = "Check the API key in its URL." if response.status_code in (401, 403) else "Is that a node's URL?"
            raise (Silence if response.status_code >= 500 else Refusal)(f"{status}. {hint}")
        return reply

    def _session(self) -> requests.Session:
        if not hasattr(self._local, "session"):
            session = self._local.session = requests.Session()
            session.trust_env = urlsplit(str(self._url)).hostname not in ("localhost", "127.0.0.1", "::1")  # no proxy
        found: requests.Session = self._local.session
        return found


def polls(seconds: float) -> Iterator[bool]:
    """Pauses ever longer between turns, until the time is up. Yields True once, when the wait has grown long."""
    deadline, pause = time.monotonic() + seconds, 0.002
    yield False
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause, was = min(2 * pause, 1.0), pause
        yield was < pause == 1.0


def quantity(value: Any) -> int:
    """web3's own providers give numbers where a node gives hex."""
    with suppress(ValueError):
        number = int(value, 16) if isinstance(value, str) and value.startswith("0x") else value
        if type(number) is int and 0 <= number < 2**256:
            return number
    raise _misplaced(value, "a number")


def data(value: Any) -> bytes:
    with suppress(ValueError):
        if isinstance(value, str) and value.startswith("0x"):
            return bytes.fromhex(value[2:])
    if isinstance(value, bytes):
        return bytes(value)
    raise _misplaced(value, "hex data")


def address(value: Any) -> Address:
    if len(raw := data(value)) != 20:
        raise _misplaced(value, "an address")
    return checksummed(raw)


def items(value: Any) -> Sequence[Any]:
    if not isinstance(value, list | tuple):
        raise _misplaced(value, "a list")
    return value


class _Fields(dict[str, Any]):
    """An object in an answer. A field that it lacks is the node's fault, and matters only if it is asked for."""

    def __init__(self, value: Any) -> None:
        if not isinstance(value, Mapping):
            raise _misplaced(value, "an object")
        super().__init__(value)

    def __missing__(self, key: str) -> NoReturn:
        raise NodeError(f"the node's answer has no {key}")


def _block(found: Any, _number: str, whole: bool) -> _Fields:
    block = _Fields(found)
    if whole:
        block["transactions"] = [_Fields(sent) for sent in items(block["transactions"])]
        for sent in block["transactions"]:
            sent["from"] = address(sent["from"])
    return block


def _receipt(found: Any, _hash: str) -> _Fields:
    receipt = _Fields(found)
    if created := receipt.get("contractAddress"):
        receipt["contractAddress"] = address(created)
    return receipt


_SHAPES: dict[str, Callable[..., _Fields]] = {"eth_getBlockByNumber": _block, "eth_getTransactionReceipt": _receipt}


def _misplaced(value: Any, what: str) -> NodeError:
    return NodeError(f"the node answered {str(value)[:40]!r} where {what} belongs")


def _request(method: str, params: Sequence[Any], number: int = 1) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": number, "method": method, "params": list(params)}


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname:
            return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        pass
    raise TrustLayerError("a node's URL starts with http:// or https://, as in http://127.0.0.1:8545")


def _revert_data(reason: str, detail: Any) -> bytes | None:
    """Nodes put it in `data`, or in `data.data`, with or without words before it."""
    if isinstance(detail, dict):
        detail = detail.get("data")
    if isinstance(detail, str) and (found := re.search(r"0x((?:[0-9a-fA-F]{2})*+)$", detail)):
        return bytes.fromhex(found[1])
    return b"" if "revert" in reason.lower() else None


def _through(provider: "BaseProvider", name: str) -> Callable[[Any], Any]:
    from eth_tester.exceptions import TransactionFailed
    from eth_utils.exceptions import ValidationError
    from web3 import Web3
    from web3.exceptions import ContractLogicError

    if provider.is_async:
        raise TrustLayerError(f"{type(provider).__name__} is asynchronous: pass a synchronous provider, or a URL")
    web3, lock = Web3(provider, middleware=[]), threading.Lock()  # eth-tester is not safe across threads
    ask = provider.request_func(web3, web3.middleware_onion)

    def exchange(request: Any) -> Any:
        try:
            with lock:
                return ask(request["method"], request["params"])
        except TransactionFailed as error:
            return {"error": {"message": "execution reverted", "data": f"0x{_tester_revert(str(error)).hex()}"}}
        except ContractLogicError as error:
            return {"error": {"message": "execution reverted", "data": error.data}}
        except ValidationError as error:
            return {"error": {"message": str(error)}}
        except Exception as error:  # each provider has failures of its own, whose text may quote its URL
            raise Silence(f"{name} failed: {type(error).__name__}") from error

    return exchange


def _tester_revert(message: str) -> bytes:
    """eth-tester keeps only text: the reason, or the `repr` of the revert data."""
    text = message.removeprefix("execution reverted: ")
    if text.startswith(("b'", 'b"')):
        return bytes(ast.literal_eval(text))
    return _ERROR_SELECTOR + Layout(["string"]).encode([text])
