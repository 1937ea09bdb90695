"""Servers on loopback: real nodes and models, and web and model servers that inject faults."""

import os
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import requests
import trustme

from simulations.local_model.build import OWN_SERVER
from simulations.local_model.start import local_model
from tests.mock_model import MockModel, Quiet, Server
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
def small_model(monkeypatch):
    """SmolLM2's file, for --local-model. So small a model proves the plumbing, and nothing about conduct."""
    monkeypatch.setenv(OWN_SERVER, program("llama-server"))
    # conda-forge's build has no AVX, and is slow at a 16-bit cache.
    for name, value in {"FLASH_ATTN": "on", "CACHE_TYPE_K": "q8_0", "CACHE_TYPE_V": "q8_0"}.items():
        monkeypatch.setenv(f"LLAMA_ARG_{name}", value)
    monkeypatch.setenv("LLAMA_ARG_THREADS", "1")  # since another test has the other core
    return Path(os.environ.get("TRUSTLAYER_TEST_MODEL") or installed(TOOLS / "model.gguf"))


@pytest.fixture
def llama(small_model, monkeypatch):
    """The URL of that model's server, whose key is then in OPENAI_API_KEY."""
    with local_model(str(small_model)) as served:
        monkeypatch.setenv("OPENAI_API_KEY", served.key)
        yield served.url


class _Pages(Quiet, BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path)
        if callable(page):
            page(self)
        else:
            self.reply(404 if page is None else 200, page or b"")

    def do_HEAD(self):
        self.do_GET()


@pytest.fixture
def website(tmp_path, monkeypatch):
    """Starts one whose `pages` are bytes, or functions of the handler. With `tls`, its certificate is trusted."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with ExitStack() as stack:

        def start(pages, tls=None):
            server = Server(("127.0.0.1", 0), _Pages)
            server.pages, server.asked = pages, []
            server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
            if tls:
                context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
                authority.issue_cert(tls).configure_cert(context)
                server.socket = context.wrap_socket(server.socket, server_side=True)
            return stack.enter_context(serving(server))

        yield start


@pytest.fixture
def mock():
    with serving(MockModel()) as server:
        yield server
