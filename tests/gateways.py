"""An IPFS gateway on loopback, which can be told to fail."""

import hashlib
from base64 import b32encode
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from tests.servers import serving
from trustlayer.offchain.ipfs.gateways import PROBE


class Gateway(ThreadingHTTPServer):
    """Serves `files` by path and `blocks` by id, and answers `missing` for the rest. Either is None if unsupported.

    A `fault` answers every request instead: a status, bytes, or a function of the handler that is true if it answered.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.blocks = {PROBE.cid: b"Hello from IPFS Gateway Checker\n"}, {}
        self.fault, self.missing, self.asked = None, 404, []

    def add(self, content):
        """Publishes the content as one raw block, and returns its URI."""
        cid = "b" + b32encode(b"\x01\x55\x12\x20" + hashlib.sha256(content).digest()).decode().lower().rstrip("=")
        self.files[cid] = self.blocks[cid] = content
        return f"ipfs://{cid}"

    def handle_error(self, *arguments):
        """Clients hang up on purpose here."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        gateway, fault = self.server, self.server.fault
        gateway.asked.append(self.path)
        path, _, query = self.path.removeprefix("/ipfs/").partition("?")
        store = gateway.blocks if query == "format=raw" and gateway.blocks is not None else gateway.files
        if isinstance(fault, int):
            self.reply(fault)
        elif isinstance(fault, bytes):
            self.reply(200, fault)
        elif fault and fault(self):
            pass
        elif store is None:
            self.reply(406)
        elif unquote(path) in store:
            self.reply(200, store[unquote(path)])
        else:
            self.reply(gateway.missing)

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)
        return True

    def log_message(self, *arguments):
        pass


@pytest.fixture
def gateway():
    """Starts one each time that it is called."""
    with ExitStack() as stack:
        yield lambda: stack.enter_context(serving(Gateway()))
