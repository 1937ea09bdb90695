"""JSON-RPC to a node, with each way that it can fail turned into an error that names the cause."""

import ast
import logging
import random
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias
from urllib.parse import urlsplit

import requests
from pydantic_core import from_json
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from trustlayer.chain.abi.codec import Layout
from trustlayer.chain.accounts import checksummed
from trustlayer.chain.failures import (
    TIMED_OUT,
    Behind,
    ResponseLimitError,
    RpcError,
    Throttled,
    TransportError,
    classify,
)
from trustlayer.chain.interface import Address
from trustlayer.chain.waiting import polls
from trustlayer.errors import NodeError, TrustLayerError

if TYPE_CHECKING:
    from web3.providers import BaseProvider

Endpoint: TypeAlias = "str | BaseProvider"
"""An HTTP URL, or any synchronous web3 provider."""

MAX_REPLY_BYTES = 16 * 2**20  # more than one block's logs can fill
_REPLY_SECONDS = 30.0
_PAUSES = (0.05, 0.1, 0.2, 0.4, 1.25)  # between attempts at a read
_LAG_SECONDS = 30.0  # that a read waits for a replica to reach its block
_ASKED_SECONDS = 60.0  # that a node may ask us to wait, however short the timeout
_FIRST_BACKOFF, _LAST_BACKOFF = 0.1, 8.0
_TIMEOUTS = 2  # of one call, that are tried again
_BATCH = 50
_ERROR_SELECTOR = bytes.fromhex("08c379a0")


class Rpc:
    """Safe across threads. Messages name only the node's host, since the rest of a URL often holds an API key.

    A node that limits the rate is waited for, by all threads, for up to `timeout` seconds a request.
    """

    def __init__(self, endpoint: Endpoint, timeout: float = _REPLY_SECONDS) -> None:
        self.patience = timeout
        self._not_before = 0.0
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
        """Makes a request that is harmless to repeat.

        A passing failure is retried, and a lagging replica is waited for.
        """
        pauses, lag = iter(_PAUSES), polls(min(self.patience, _LAG_SECONDS))
        deadline, timeouts = time.monotonic() + self.patience, 0
        while True:
            try:
                return self.write(method, *params)
            except (ResponseLimitError, Throttled):
                raise
            except Behind:
                if next(lag, None) is None:
                    raise
            except TransportError as error:
                if (pause := next(pauses, None)) is None:
                    raise
                time.sleep(max(pause, min(error.wait or 0, deadline - time.monotonic())))
            except RpcError as refusal:
                # A call that times out may be too heavy, or may have met a busy moment.
                is_slow = method == "eth_call" and refusal.revert_data is None and TIMED_OUT.search(refusal.reason)
                if not is_slow or (timeouts := timeouts + 1) > _TIMEOUTS:
                    raise

    def write(self, method: str, *params: Any) -> Any:
        """Makes a request that changes state. It is retried only if it was turned away unread."""
        return self._unthrottled(partial(self.once, method, *params))

    def once(self, method: str, *params: Any) -> Any:
        return self._result(method, params, self._exchange(_request(method, params)))

    def read_each(self, method: str, params: Sequence[Sequence[Any]]) -> list[Any]:
        """Makes many reads, in batches if the node takes them. A `RpcError` stands in the place of its result."""
        results: list[Any] = []
        for start in range(0, len(params), _BATCH):
            batch = params[start : start + _BATCH]
            replies = self._batch(method, batch)
            for number, one in enumerate(batch):
                try:
                    results.append(self._result(method, one, replies.get(number)))
                except NodeError as error:
                    is_revert = isinstance(error, RpcError) and error.revert_data is not None
                    results.append(error if is_revert else self._read_alone(method, one))
        return results

    def _read_alone(self, method: str, params: Sequence[Any]) -> Any:
        try:
            return self.read(method, *params)
        except RpcError as refusal:
            return refusal

    def _batch(self, method: str, params: Sequence[Sequence[Any]]) -> dict[int, Any]:
        """Returns the replies by their requests' places.

        It is tried once, as a batch may be larger than any rate allows.
        """
        if self._url and len(params) > 1:
            self._hold()
            try:
                replies = self._post([_request(method, one, number) for number, one in enumerate(params)])
                return {reply["id"]: reply for reply in replies}
            except Throttled as error:
                self._not_before = max(self._not_before, time.monotonic() + min(error.wait or 0, _ASKED_SECONDS))
            except (NodeError, KeyError, TypeError):
                pass
        return {}

    def _unthrottled(self, ask: Callable[[], Any]) -> Any:
        deadline, backoff = time.monotonic() + self.patience, _FIRST_BACKOFF
        while True:
            self._hold()
            try:
                return ask()
            except Throttled as error:
                now, asked = time.monotonic(), error.wait or 0
                if asked > max(self.patience, _ASKED_SECONDS):
                    error.hint = f"it asks for a wait of {asked:,.0f} seconds"
                    raise
                if now >= deadline:
                    raise
                if asked > _LAST_BACKOFF:
                    logging.getLogger("trustlayer").warning("%s. Waiting %g seconds, as it asks.", error, asked)
                self._not_before = max(self._not_before, now + (asked or min(backoff, deadline - now)))
                backoff = min(2 * backoff, _LAST_BACKOFF)

    def _hold(self) -> None:
        """Sleeps until the node will hear us again, and a little longer, so that threads do not wake together."""
        while (left := self._not_before - time.monotonic()) > 0:
            time.sleep(left * random.uniform(1, 1.1))

    def _result(self, method: str, params: Sequence[Any], reply: Any) -> Any:
        if isinstance(reply, dict) and reply.get("error"):
            error = reply["error"] if isinstance(reply["error"], dict) else {"message": reply["error"]}
            raise classify(self.name, method, error)
        if not (isinstance(reply, dict) and "result" in reply):
            raise RpcError(f"{self.name} did not answer in JSON-RPC. Is that a node's URL?")
        result = reply["result"]
        return _SHAPES[method](result, *params) if method in _SHAPES and result is not None else result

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
                        raise ResponseLimitError(f"{self.name} answered with more than {MAX_REPLY_BYTES:,} bytes")
                    if time.monotonic() > deadline:
                        raise ResponseLimitError(too_slow)
        # The library's own messages quote the URL, so they are not passed on.
        except requests.ReadTimeout:
            raise ResponseLimitError(too_slow) from None
        except requests.exceptions.SSLError:
            raise TransportError(f"{self.name} has no trusted certificate, or does not speak HTTPS") from None
        except requests.RequestException:
            raise TransportError(f"{self.name} cannot be reached, or dropped the connection. Is it running?") from None

        status = f"{self.name} answered HTTP {response.status_code}"
        if response.status_code == 429 or (response.status_code == 403 and "Retry-After" in response.headers):
            raise Throttled(f"{status}: it is limiting requests", _retry_after(response))
        if response.status_code in (408, 499, 502, 503, 504):
            raise TransportError(f"{status}: it is unavailable", _retry_after(response))
        try:
            reply = from_json(body)  # unlike `json`, it limits nesting
        except ValueError:
            reply = None
        if response.status_code != 200 and not (isinstance(reply, dict) and "jsonrpc" in reply):
            hint = "Check the API key in its URL." if response.status_code in (401, 403) else "Is that a node's URL?"
            raise (TransportError if response.status_code >= 500 else RpcError)(f"{status}. {hint}")
        return reply

    def _session(self) -> requests.Session:
        if not hasattr(self._local, "session"):
            session = self._local.session = requests.Session()
            session.trust_env = urlsplit(str(self._url)).hostname not in ("localhost", "127.0.0.1", "::1")  # no proxy
        found: requests.Session = self._local.session
        return found


def quantity(value: Any) -> int:
    """Reads a number from a node's reply. web3's own providers give numbers where a node gives hex."""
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


def _retry_after(response: requests.Response) -> float | None:
    """Returns the wait that a server asks for.

    The header is a number of seconds or a date. Some servers send a fraction, which the standard does not allow.
    """
    header = response.headers.get("Retry-After", "")
    try:
        return float(header) if header.replace(".", "", 1).isdecimal() else Retry().parse_retry_after(header)
    except (InvalidHeader, OverflowError, ValueError):
        return None


def _through(provider: "BaseProvider", name: str) -> Callable[[Any], Any]:
    from eth_tester.exceptions import TransactionFailed
    from eth_utils.exceptions import ValidationError
    from web3 import EthereumTesterProvider, Web3
    from web3.exceptions import ContractLogicError

    if provider.is_async:
        raise TrustLayerError(f"{type(provider).__name__} is asynchronous: pass a synchronous provider, or a URL")
    web3, lock = Web3(provider, middleware=[]), threading.Lock()  # eth-tester is not safe across threads
    ask = provider.request_func(web3, web3.middleware_onion)

    def exchange(request: Any) -> Any:
        method, params = request["method"], request["params"]
        if method == "eth_estimateGas" and isinstance(provider, EthereumTesterProvider):
            params = params[:1]  # it takes no block in hex here, and has no replicas to lag
        try:
            with lock:
                return ask(method, params)
        except TransactionFailed as error:
            return {"error": {"message": "execution reverted", "data": f"0x{_tester_revert(str(error)).hex()}"}}
        except ContractLogicError as error:
            return {"error": {"message": "execution reverted", "data": error.data}}
        except ValidationError as error:
            return {"error": {"message": str(error)}}
        except Exception as error:  # each provider has failures of its own, whose text may quote its URL
            response = error.response if isinstance(error, requests.HTTPError) else None
            if response is not None and response.status_code == 429:
                raise Throttled(f"{name} is limiting requests", _retry_after(response)) from None
            raise TransportError(f"{name} failed: {type(error).__name__}") from error

    return exchange


def _tester_revert(message: str) -> bytes:
    """Returns the revert data in an error of eth-tester.

    eth-tester keeps only text: the reason, or the `repr` of the revert data.
    """
    text = message.removeprefix("execution reverted: ")
    if text.startswith(("b'", 'b"')):
        return bytes(ast.literal_eval(text))
    return _ERROR_SELECTOR + Layout(["string"]).encode([text])
