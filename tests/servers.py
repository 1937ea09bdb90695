"""Servers on loopback: real nodes and models, and web and model servers that inject faults."""

import json
import os
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest
import requests
import trustme

from tests.support import TOOLS, eventually, free_port, installed, program, running
from trustlayer import TrustLayer
from trustlayer.node import Node


def answers(url):
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=30).status_code != 503


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def node():
    with Node(0) as served:
        yield served


@pytest.fixture
def remote(node):
    return TrustLayer.connect(node.url)


@pytest.fixture
def anvil():
    """Starts one with the given flags, and returns its URL."""
    with ExitStack() as stack:

        def start(*flags):
            url = f"http://127.0.0.1:{(port := free_port())}"
            stack.enter_context(running(program("anvil"), "--host", "127.0.0.1", "--port", port, "--silent", *flags))
            eventually(lambda: answers(url))
            return url

        yield start


@pytest.fixture
def llama():
    """SmolLM2 on llama-server. So small a model proves the plumbing, and nothing about conduct."""
    model = Path(os.environ.get("TRUSTLAYER_TEST_MODEL") or installed(TOOLS / "model.gguf"))
    url = f"http://127.0.0.1:{(port := free_port())}"
    flags = ["--host", "127.0.0.1", "--port", port, "-c", 8192, "-t", 1, "-fa", "on", "--offline", "--no-ui"]
    # One slot reads a shared prompt once, and a build without AVX is slow at a 16-bit cache.
    flags += ["--parallel", 1, "--cache-type-k", "q8_0", "--cache-type-v", "q8_0"]
    with running(program("llama-server"), "-m", model, *flags, stderr=subprocess.DEVNULL) as process:
        eventually(lambda: process.poll() is not None or answers(f"{url}/health"), 120)
        assert process.poll() is None, "llama-server did not start"
        yield f"{url}/v1"


class _Quiet(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def reply(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    def handle_error(self, *arguments):
        """Clients hang up on purpose here."""


class _Pages(_Quiet):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        if callable(page):
            page(self)
        else:
            self.reply(404 if page is None else 200, page or b"")


@pytest.fixture
def website(tmp_path, monkeypatch):
    """Starts one whose `pages` are bytes, or functions of the handler. With `tls`, its certificate is trusted."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with ExitStack() as stack:

        def start(pages, tls=None):
            server = _Server(("127.0.0.1", 0), _Pages)
            server.pages, server.asked = pages, []
            server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
            if tls:
                context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                authority.issue_cert(tls).configure_cert(context)
                server.socket = context.wrap_socket(server.socket, server_side=True)
            return stack.enter_context(serving(server))

        yield start


class MockModel(_Server):
    """For faults and latency. `answer` takes a request, and gives text, a body, a `Fault` or a handler's function."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Chat)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.models, self.answer, self.finish_reason = [], ["mock"], None, "stop"


class Fault(NamedTuple):
    status: int
    message: str = "no"
    retry_after: float = 0.01


class _Chat(_Quiet):
    def do_GET(self):
        self.send({"data": [{"id": name} for name in self.server.models]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request |= {"key": self.headers["Authorization"], "at": time.monotonic()}
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if isinstance(answer, Fault):
            message = f"{answer.message}, {request['key']}"
            self.send({"error": {"message": message}}, answer.status, Retry_After=answer.retry_after)
        elif callable(answer):
            answer(self)
        elif isinstance(answer, dict):
            self.send(answer)
        else:
            choice = {"message": {"role": "assistant", "content": answer}, "finish_reason": self.server.finish_reason}
            self.send({"choices": [choice], "usage": {"prompt_tokens": 300, "completion_tokens": 40}})

    def send(self, body, status=200, **headers):
        self.reply(status, json.dumps(body).encode(), Content_Type="application/json", **headers)


@pytest.fixture
def mock():
    with serving(MockModel()) as server:
        yield server
