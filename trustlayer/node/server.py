"""The node's HTTP server. Its keys are public, so it keeps web pages out."""

import ipaddress
import logging
import socket
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from socketserver import TCPServer
from typing import Any, Self
from urllib.parse import urlsplit

from trustlayer.errors import TrustLayerError
from trustlayer.node.chain import NodeChain
from trustlayer.node.dispatch import Dispatcher, failure
from trustlayer.node.wire import INVALID_REQUEST, RpcError

MAX_BODY_BYTES = 16 * 2**20


class Node:
    """`with Node(port=0) as node:` serves at `node.url` from a thread, on a free port.

    `state` is a folder that keeps the chain, and `blocks_at_start` is how many it had mined before. `origins` are the
    web pages that may call, such as `http://localhost:5173`.
    """

    def __init__(
        self,
        port: int = 8545,
        *,
        host: str = "127.0.0.1",
        state: str | Path | None = None,
        origins: Collection[str] = (),
    ) -> None:
        try:
            self._server = _Server(host, port, origins)
        except (OSError, OverflowError) as error:
            raise TrustLayerError(f"cannot listen on {host}, port {port}: {error}. Choose another.") from error
        try:
            chain = NodeChain(None if state is None else Path(state))
        except BaseException:
            self._server.server_close()
            raise
        self._server.dispatcher = Dispatcher(chain)
        self._serving = threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True)
        self.blocks_at_start = chain.store.height()
        self.port: int = self._server.server_address[1]
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self.port}"
        if not self._server.is_on_loopback:
            logging.getLogger("trustlayer").warning(
                "%s is beyond loopback: whoever reaches it controls the chain, as its keys are public", host
            )

    def __enter__(self) -> Self:
        self._serving.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the port and the `state` folder."""
        if self._serving.is_alive():
            self._server.shutdown()
        self._server.server_close()
        self._server.dispatcher.close()


class _Server(ThreadingHTTPServer):
    dispatcher: Dispatcher
    request_queue_size = 128

    def __init__(self, host: str, port: int, origins: Collection[str]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.origins = {origin.rstrip("/").lower() for origin in origins}
        self._connections: set[socket.socket] = set()
        super().__init__((host, port), _Handler)
        self.is_on_loopback = ipaddress.ip_address(self.socket.getsockname()[0]).is_loopback

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # the parent's also looks the host's name up, which can take seconds

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        """Ends the connections that clients keep alive too, or they would go on asking a node that has stopped."""
        super().server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit()):
            self._refuse(HTTPStatus.LENGTH_REQUIRED, "a request needs a Content-Length")
        elif len(length) > 12 or int(length) > MAX_BODY_BYTES:
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"a request may hold {MAX_BODY_BYTES:,} bytes")
        else:
            body = self.rfile.read(int(length))
            if self._admits():
                self._reply(HTTPStatus.OK, self.server.dispatcher.answer(body))

    def do_OPTIONS(self) -> None:
        if self._admits():
            self._reply(HTTPStatus.OK, b"")

    def do_GET(self) -> None:
        self._refuse(HTTPStatus.METHOD_NOT_ALLOWED, "this is a Trustlayer node: POST JSON-RPC to it")

    def log_message(self, format: str, *args: Any) -> None:
        return

    def _admits(self) -> bool:
        """Returns whether a request may be served.

        A page can point its own domain at loopback, so the name that was asked for is checked too.
        """
        origin = self.headers.get("Origin")
        if origin is not None and origin.lower() not in self.server.origins:
            self._refuse(HTTPStatus.FORBIDDEN, "requests from web pages are refused. Allow one with --allow-origin.")
        elif self.server.is_on_loopback and not _is_local_name(self.headers.get("Host", "localhost")):
            self._refuse(HTTPStatus.FORBIDDEN, "this node answers only as localhost or by its address")
        else:
            return True
        return False

    def _refuse(self, status: HTTPStatus, message: str) -> None:
        self.close_connection = True
        self._reply(status, failure(RpcError(INVALID_REQUEST, message)))

    def _reply(self, status: HTTPStatus, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        if self.close_connection:
            self.send_header("Connection", "close")
        if (origin := self.headers.get("Origin", "").lower()) in self.server.origins:
            self.send_header("Access-Control-Allow-Origin", origin)
            self.send_header("Access-Control-Allow-Headers", "Content-Type")
        self.end_headers()
        self.wfile.write(body)


def _is_local_name(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or name.endswith(".localhost") or bool(ipaddress.ip_address(name))
    except ValueError:
        return False
