"""JSON-RPC 2.0: the bytes of a request in, the bytes of its answer out."""

import inspect
import json
import logging
import threading
from collections.abc import Callable
from math import isfinite
from typing import Any

from pydantic import ValidationError, validate_call
from pydantic_core import from_json

from trustlayer.node.chain import NodeChain
from trustlayer.node.methods import Methods
from trustlayer.node.wire import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    NO_METHOD,
    PARSE_ERROR,
    RpcError,
    written,
)

MAX_BATCH = 10_000

_MOST_PARAMS = 10
_ALREADY_WRITTEN = ("eth_getLogs", "eth_getFilterLogs", "eth_getFilterChanges")  # and too long to go over again


class Dispatcher:
    """Runs one request at a time. Each is stored whole before it is answered, or not at all."""

    def __init__(self, chain: NodeChain) -> None:
        self._chain = chain
        self._lock = threading.Lock()
        self._methods: dict[str, Callable[..., Any]] = {
            name: validate_call(method)
            for name, method in inspect.getmembers(Methods(chain), inspect.ismethod)
            if not name.startswith("_")
        }

    def close(self) -> None:
        with self._lock:
            self._methods = {}
            self._chain.store.close()

    def answer(self, body: bytes) -> bytes:
        """Answers a JSON-RPC body. The answer is empty if it held only notifications."""
        try:
            request = from_json(body, allow_inf_nan=False)  # unlike `json`, it limits nesting
        except ValueError as error:
            return failure(RpcError(PARSE_ERROR, f"parse error: {error}"))
        if not isinstance(request, list):
            reply: Any = self._answer(request)
        elif 0 < len(request) <= MAX_BATCH:
            reply = [answer for one in request if (answer := self._answer(one))]
        else:
            return failure(RpcError(INVALID_REQUEST, f"a batch holds from 1 to {MAX_BATCH:,} requests"))
        return json.dumps(reply).encode() if reply else b""

    def _answer(self, request: Any) -> dict[str, Any] | None:
        number = request.get("id") if isinstance(request, dict) else None
        if not _is_id(number):
            return _reply(None, error=RpcError(INVALID_REQUEST, "a request's id is text, a number or null").reply)
        if not (isinstance(request, dict) and isinstance(request.get("method"), str)):
            return _reply(number, error=RpcError(INVALID_REQUEST, "a request is an object with a method").reply)
        try:
            outcome = {"result": self._perform(request["method"], request.get("params"))}
        except RpcError as error:
            outcome = {"error": error.reply}
        return _reply(number, **outcome) if "id" in request else None

    def _perform(self, name: str, params: Any) -> Any:
        if not (params is None or (isinstance(params, list) and len(params) <= _MOST_PARAMS)):
            raise RpcError(INVALID_PARAMS, f"params must be a list of {_MOST_PARAMS} at most")
        with self._lock:
            if name not in self._methods:
                raise RpcError(NO_METHOD, f"the method {name[:100]} does not exist/is not available")
            try:
                with self._chain.store.atomically():
                    result = self._methods[name](*params or ())
            except RpcError:
                self._chain.reload()  # it may have been refused half way
                raise
            except ValidationError as error:
                fault = error.errors()[0]
                raise RpcError(INVALID_PARAMS, f"invalid argument {_place(fault['loc'])}: {fault['msg']}") from error
            except Exception as error:  # a full disk, or a bug: the node goes on from what it has stored
                logging.getLogger("trustlayer").exception("%s failed", name)
                self._chain.reload()
                raise RpcError(INTERNAL_ERROR, f"{type(error).__name__}: {error}") from error
        return result if name in _ALREADY_WRITTEN else written(result)


def failure(error: RpcError) -> bytes:
    return json.dumps(_reply(None, error=error.reply)).encode()


def _is_id(value: Any) -> bool:
    return isfinite(value) if isinstance(value, float) else type(value) in (str, int, type(None))


def _reply(number: Any, **outcome: Any) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": number, **outcome}


def _place(path: tuple[int | str, ...]) -> str:
    """Returns where a fault is, without the names that pydantic gives to the members of a union."""
    return ".".join(str(part) for part in path if str(part).replace("_", "").isalnum())
