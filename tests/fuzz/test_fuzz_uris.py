"""URIs, and what servers answer to them. Names and connections are faked, so nothing here reaches a network."""

import gzip
import socket
from base64 import b64encode, urlsafe_b64encode
from contextlib import contextmanager, suppress
from urllib.parse import quote_from_bytes

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.mutation import examples, mangled
from trustlayer import Fetcher, Unreadable

LIMIT = 100
FETCHER = Fetcher(max_bytes=LIMIT, ipfs_gateway="http://gateway.test")
PUBLIC, PRIVATE = "93.184.216.34", "10.0.0.1"
CID = "QmRkM7e5AeKBe6BvKgTw2ktmMxH9p8X7k8dPSFwvyaKptG"
PACKED = gzip.compress(b"content", mtime=0)
CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
ANSWERS = [
    b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\ncontent",
    b"HTTP/1.0 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + PACKED,
    CHUNKED + b"3\r\ncon\r\n4\r\ntent\r\n0\r\n\r\n",
    b"HTTP/1.1 302 Found\r\nLocation: http://agent.test/next\r\n\r\n",
    b"HTTP/1.1 301 Moved\r\nLocation: //inside.test:80/\r\n\r\n",
]
URIS = [
    "http://agent.test/a/b.json?c=d#e",
    "http://user:word@agent.test:8080/",
    "http://inside.test/",
    f"ipfs://{CID}/agent.json",
    CID,
    "data:application/json;base64,eyJuYW1lIjoiYSJ9",
    "data:application/json,%7B%22name%22%3A%22a%22%7D",
    f"data:application/json;enc=gzip;base64,{b64encode(PACKED).decode()}",
]
PIECES = [
    *"/\\:@?#[]%.,;= \t\0é℀\ud800",
    "\r\n",
    "\r\nX: y",
    "..",
    "%2e%2e/",
    "%00",
    "[::1]",
    ":99999",
    "-1",
    "a" * 200,
]


@contextmanager
def network(answer):
    """Only agent.test is public. Every server gives `answer`; yields the address and request of each connection."""
    servers, heard = [], []

    def resolve(host, port, **options):
        host.encode("idna")  # as the real one does, which may fail
        return [(0, 0, 0, "", (PUBLIC if host == "agent.test" else PRIVATE, port))]

    def dial(address, timeout):
        client, server = socket.socketpair()
        server.sendall(answer)
        server.shutdown(socket.SHUT_WR)
        servers.append((address[0], server))
        return client

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", resolve)
        patch.setattr(socket, "create_connection", dial)
        yield heard
    for address, server in servers:
        with server, suppress(ConnectionResetError):  # if it hung up before it asked
            heard.append((address, server.recv(2**16)))


def fetch(uri, answer):
    """Whatever the URI and the answer, only the gateway is a private address that may be asked, and only for IPFS."""
    with network(answer) as heard, suppress(Unreadable):
        assert len(FETCHER.fetch(uri)) <= LIMIT
    assert len(heard) <= 1 + FETCHER.max_redirects
    for address, request in heard:
        if request:
            assert request.count(b"\n") == 6  # the request, four headers and the end: none was smuggled in
            assert address == PUBLIC or (request.startswith(b"GET /ipfs/") and b"Host: gateway.test\r" in request)


@examples(300)
@given(mangled(st.sampled_from(URIS), st.sampled_from(PIECES) | st.text(max_size=3)))
def test_any_uri_is_fetched_within_the_limits_or_refused(uri):
    fetch(uri, ANSWERS[0])


@examples(300)
@given(mangled(st.sampled_from(ANSWERS), st.sampled_from(PIECES).map(lambda piece: piece.encode(errors="replace"))))
@example(CHUNKED + b"-1\r\n" + bytes(2 * LIMIT))
def test_any_answer_is_read_within_the_limits_or_refused(answer):
    fetch(URIS[0], answer)


@pytest.mark.parametrize("answer", ANSWERS[:3], ids=["plain", "gzip", "chunked"])
def test_the_fake_network_serves_a_sound_answer(answer):
    with network(answer):
        assert FETCHER.fetch(URIS[0]) == b"content"


SPELLINGS = [
    lambda content: f"data:;base64,{b64encode(content).decode()}",
    lambda content: f"DATA:text/plain; Base64,{urlsafe_b64encode(content).decode().rstrip('=')}",
    lambda content: f"data:,{quote_from_bytes(content)}",
    lambda content: f"data:;enc=gzip;base64,{b64encode(gzip.compress(content)).decode()}",
]


@examples(100)
@given(st.sampled_from(SPELLINGS), st.binary(max_size=LIMIT) | st.binary(min_size=LIMIT, max_size=LIMIT + 2))
def test_inline_content_comes_back_whole_up_to_the_limit_and_no_further(spell, content):
    if len(content) <= LIMIT:
        assert Fetcher(max_bytes=LIMIT, offline=True).fetch(spell(content)) == content
    else:
        with pytest.raises(Unreadable, match="larger than"):
            Fetcher(max_bytes=LIMIT, offline=True).fetch(spell(content))
