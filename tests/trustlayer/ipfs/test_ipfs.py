"""IPFS, through gateways of our own on loopback.

Every id and block in kubo.json.gz comes from `ipfs add` of Kubo 0.40.1, with the flags that stand beside it. A file
holds `counting(size)`. A directory holds `0.json` to `39.json`, each with its number, `in side/é.json` and a link.
"""

import gzip
import json
import os
import socket
import subprocess
import sys
import threading
import time
from base64 import b64decode
from email.utils import formatdate
from pathlib import Path

import pytest
from eth_hash.auto import keccak
from typer.testing import CliRunner

from simulations.cli import app
from trustlayer import Fetcher, Registration, Service, TrustLayerError, Unavailable, Unreadable
from trustlayer.offchain.ipfs import gateways

KUBO = json.loads(gzip.decompress(Path(__file__).with_name("kubo.json.gz").read_bytes()))
BLOCKS = {cid: b64decode(block) for cid, block in KUBO["blocks"].items()}
OTHERS = KUBO["others"]
HELLO = "QmT78zSuBmuS4z925WZfrqQ1qHaJ56DQaTfyMUF7F8ff5o"  # of "hello world\n", in the IPFS docs
LARGE = next(file["cid"] for file in KUBO["files"] if file["size"] == 600_000)


def counting(size):
    return (bytes(range(251)) * (size // 251 + 1))[:size]


def label(file):
    return f"{file['size']} {file['flags']}"


def through(*servers, **limits):
    return Fetcher(ipfs_gateway=",".join(server.url for server in servers), **limits)


def failure(fetcher, uri, content_hash=None):
    with pytest.raises(Unreadable) as caught:
        fetcher.fetch(uri, content_hash)
    return caught.value


@pytest.fixture
def trustless(gateway):
    """Serves Kubo's blocks, and no whole files."""
    server = gateway()
    server.files, server.blocks = None, dict(BLOCKS)
    return server


@pytest.fixture
def plain(gateway):
    """Serves whole files, whatever format is asked for."""
    server = gateway()
    server.blocks = None
    return server


@pytest.fixture
def defaults(gateway, monkeypatch):
    servers = [gateway() for _ in range(3)]
    monkeypatch.setattr(gateways, "DEFAULT_GATEWAYS", [server.url for server in servers])
    monkeypatch.delenv("TRUSTLAYER_IPFS_GATEWAY")
    return servers


@pytest.mark.parametrize("file", [file for file in KUBO["files"] if file["usual"]], ids=label)
def test_a_whole_file_is_checked_against_its_id_in_one_request(plain, file):
    fetcher, uri, content = through(plain, max_bytes=2**21), f"ipfs://{file['cid']}", counting(file["size"])
    plain.files[file["cid"]] = content
    assert fetcher.fetch(uri) == content
    assert len(plain.asked) == 1

    plain.files[file["cid"]] = content[:-1] + b"!"
    if "--inline" in file["flags"]:  # the id holds the content
        assert fetcher.fetch(uri) == content
    else:
        assert isinstance(failure(fetcher, uri), Unavailable)


@pytest.mark.parametrize("file", [file for file in KUBO["files"] if file["cid"] in BLOCKS], ids=label)
def test_a_file_is_put_together_from_its_blocks(trustless, file):
    assert through(trustless).fetch(f"ipfs://{file['cid']}") == counting(file["size"])


@pytest.mark.parametrize("kind", ["directory", "sharded", "narrow shards"])
def test_a_path_is_followed_through_checked_directories(trustless, kind):
    fetcher, root = through(trustless), f"ipfs://{OTHERS[kind]}"
    assert [fetcher.fetch(f"{root}/{number}.json") for number in range(40)] == [b"%d" % n for n in range(40)]
    assert fetcher.fetch(f"{root}/in%20side/é.json?filename=a#b") == b"nested"
    for path, message in [
        ("", "a directory"),
        ("/40.json", "no '40.json'"),
        ("/link", "a link"),
        ("/1.json/a", "no 'a'"),
    ]:
        error = failure(fetcher, root + path)
        assert message in str(error)
        assert not isinstance(error, Unavailable)


def test_a_gateway_cannot_swap_a_file_in_a_directory_or_one_block_of_a_file(gateway, trustless):
    liar, path = gateway(), f"{OTHERS['directory']}/7.json"
    liar.files[path], liar.blocks = b"8", BLOCKS
    assert through(liar).fetch(f"ipfs://{path}") == b"7"

    last = min((cid for cid in BLOCKS if len(BLOCKS[cid]) > 50_000), key=lambda cid: len(BLOCKS[cid]))
    trustless.blocks[last] = BLOCKS[last].replace(b"abc", b"abd", 1)
    assert through(trustless).is_outage(failure(through(trustless), f"ipfs://{LARGE}"))


@pytest.mark.parametrize(
    ("path", "size"), [(f"{OTHERS['directory']}/a", 5), (OTHERS["blake3"], 300), (OTHERS["crumbs"], 1000)]
)
def test_the_promised_hash_vouches_for_what_the_id_cannot(gateway, plain, path, size):
    liar, content = gateway(), counting(size)
    liar.fault, plain.files[path] = b"a lie", content
    assert through(liar, plain).fetch(f"ipfs://{path}", keccak(content)) == content
    failure(through(plain), f"ipfs://{path}")


@pytest.mark.parametrize(("kind", "message"), [("blake3", "cannot be checked"), ("crumbs", "more than 64 blocks")])
def test_a_publisher_gains_nothing_from_content_that_cannot_be_checked(gateway, kind, message):
    server = gateway()
    server.files[OTHERS[kind]], server.blocks = b"not what was promised", BLOCKS
    for promised in (None, keccak(b"promised")):
        error = failure(through(server), f"ipfs://{OTHERS[kind]}", promised)
        assert message in str(error)
        assert not through(server).is_outage(error)


@pytest.mark.parametrize(
    "fault", [429, 503, 500, 502, 504, 403, 404, 410, b"a lie", b"", bytes(3 * 2**20)], ids=range(11)
)
def test_a_default_gateway_that_fails_or_lies_is_passed_over(defaults, fault):
    uri = defaults[2].add(b"work")
    defaults[0].fault = defaults[1].fault = fault
    assert Fetcher(allow_private=True).fetch(uri, keccak(b"work")) == b"work"


def test_a_command_asks_the_same_default_gateways(defaults):
    defaults[0].fault = 429
    uri = defaults[2].add(Registration(name="Pinned").to_json())
    result = CliRunner().invoke(app, ["check", "--allow-private", uri], catch_exceptions=False)
    assert "name: Pinned" in result.output


def test_the_first_gateway_that_has_it_is_the_last_asked(defaults):
    assert Fetcher(allow_private=True).fetch(defaults[0].add(b"work")) == b"work"
    assert [len(server.asked) for server in defaults] == [1, 0, 0]


def test_a_slow_gateway_neither_blocks_the_next_nor_is_given_up_on(gateway):
    slow, second, release = gateway(), gateway(), threading.Event()
    slow.fault = lambda handler: not release.wait(30)
    fetcher = through(slow, second, seconds=2)
    assert fetcher.fetch(second.add(b"work")) == b"work"

    second.fault = lambda handler: release.set()  # the first answers only once the second has been asked, in vain
    assert fetcher.fetch(slow.add(b"rare")) == b"rare"


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_out(gateway, status, as_date):
    server, ready = gateway(), int(time.time()) + 1
    wait = formatdate(ready, usegmt=True) if as_date else 1
    server.fault = lambda handler: time.time() < ready and handler.reply(status, headers={"Retry-After": wait})
    assert through(server).fetch(server.add(b"work")) == b"work"
    assert len(server.asked) <= 2


@pytest.mark.parametrize(("wait", "requests"), [("30", 1), ("soon", 1), ("0", 4), ("nan", 4)])
def test_a_gateway_that_keeps_throttling_is_not_hammered(gateway, wait, requests):
    server = gateway()
    server.fault = lambda handler: handler.reply(429, headers={"Retry-After": wait})
    assert "HTTP 429" in str(failure(through(server), server.add(b"work")))
    assert len(server.asked) == requests


@pytest.mark.parametrize("fault", [429, 503, 500, 502, 504, 403, b"a lie", bytes(3 * 2**20)], ids=range(8))
@pytest.mark.parametrize("promised", [None, keccak(b"work")], ids=["no hash", "hash"])
def test_gateways_that_all_fail_or_lie_are_an_outage(gateway, fault, promised):
    broken, gone = gateway(), gateway()
    uri, fetcher = broken.add(b"work"), through(broken, gone)
    broken.fault, gone.fault = fault, 410
    error = failure(fetcher, uri, promised)
    assert isinstance(error, Unavailable)
    assert fetcher.is_outage(error)


@pytest.mark.parametrize("answers", [[(429,)], [(503,)], [(200, b"a lie")], [(200, b"a lie"), (404,)]])
def test_a_gateway_that_throttles_or_lies_about_one_file_is_no_witness_against_its_publisher(gateway, answers):
    server = gateway()
    uri = server.add(b"work")
    server.fault = lambda handler: uri[7:] in handler.path and handler.reply(*answers[-("raw" in handler.path)])
    assert through(server).is_outage(failure(through(server), uri))


@pytest.mark.parametrize("missing", [404, 410, 500, 502, 504, "stalls"])
def test_an_id_that_nobody_serves_is_no_outage_while_one_gateway_works(gateway, missing):
    throttled, working, release = gateway(), gateway(), threading.Event()
    throttled.fault, working.missing = 429, missing
    if missing == "stalls":
        working.fault = lambda handler: HELLO in handler.path and release.wait(30)
    fetcher = through(throttled, working, seconds=1 if missing == "stalls" else 10)
    error = failure(fetcher, HELLO)
    assert isinstance(error, Unavailable)  # it may turn up yet
    assert not fetcher.is_outage(error)
    release.set()


def test_content_that_is_wrong_too_large_or_denied_by_all_is_no_outage(gateway):
    server = gateway()
    server.files[LARGE], server.blocks = counting(600_000), dict(BLOCKS)
    fetcher = through(server, gateway(), max_bytes=1000)
    for uri, message in [
        (server.add(b"other work"), "does not match its hash"),
        (server.add(bytes(1001)), "limit of 1,000 bytes"),
        (LARGE, "limit of 1,000 bytes"),
        (HELLO, "HTTP 404"),
    ]:
        error = failure(fetcher, uri, keccak(b"work"))
        assert message in str(error)
        assert isinstance(error, Unavailable) == (uri == HELLO)  # it may yet be published
        assert not fetcher.is_outage(error)


@pytest.mark.parametrize(("status", "may_pass"), [(429, True), (500, True), (408, True), (404, False), (403, False)])
def test_a_publishers_own_server_is_never_our_outage(website, status, may_pass):
    fetcher = Fetcher(allow_private=True)
    error = failure(fetcher, website({"/": lambda page: page.reply(status)}).url)
    assert isinstance(error, Unavailable) == may_pass
    assert not fetcher.is_outage(error)


@pytest.mark.parametrize(
    "spelling",
    [
        "ipfs://{}",
        "ipfs://ipfs/{}",
        "IPFS:{}/",
        "{}",
        "https://ipfs.io/ipfs/{}?filename=a",
        "https://dweb.link/ipfs/{}",
    ],
)
def test_with_a_gateway_of_the_users_own_no_public_one_is_asked(plain, monkeypatch, spelling):
    monkeypatch.setenv("TRUSTLAYER_IPFS_GATEWAY", f"{plain.url}/ipfs/")
    assert "HTTP 404" in str(failure(Fetcher(), spelling.format(HELLO)))  # and conftest's guard did not fire
    plain.files[HELLO] = b"hello world\n"
    assert Fetcher().fetch(spelling.format(HELLO)) == b"hello world\n"


def test_a_gateways_url_in_a_file_is_checked_and_outlives_that_gateway(defaults, gateway):
    named, fetcher = gateway(), Fetcher(allow_private=True)
    cid = named.add(b"work")[7:]
    assert fetcher.fetch(f"{named.url}/ipfs/{cid}?token=a") == b"work"
    assert (named.asked, defaults[0].asked) == ([f"/ipfs/{cid}?token=a"], [])

    named.fault = b"a lie"
    assert not fetcher.is_outage(failure(fetcher, f"{named.url}/ipfs/{cid}"))  # the publisher chose that gateway
    defaults[1].add(b"work")
    assert fetcher.fetch(f"{named.url}/ipfs/{cid}") == fetcher.fetch(f"https://{cid}.ipfs.dweb.link/") == b"work"


def test_a_path_that_only_looks_like_a_gateways_is_a_web_address(website):
    assert Fetcher(allow_private=True).fetch(website({"/ipfs/agent": b"file"}).url + "/ipfs/agent") == b"file"


def test_only_the_users_own_gateway_may_be_private_and_it_leads_nowhere_else(gateway, website):
    own, inside = gateway(), website({"/": b"secret"})
    own.fault = lambda handler: handler.reply(302, headers={"Location": inside.url})
    for uri, message in [
        (f"ipfs://{HELLO}", "private address"),
        (f"{inside.url}/ipfs/{HELLO}", "private address"),
        (f"ipfs://{HELLO}/%2e%2e/../api", "cannot climb"),
    ]:
        assert message in str(failure(through(own), uri))
    assert inside.asked == []


def test_a_gateway_that_is_no_url_is_the_users_mistake_and_not_the_contents():
    with pytest.raises(TrustLayerError, match="an IPFS gateway is a web address") as caught:
        Fetcher(ipfs_gateway="localhost:8080")
    assert not isinstance(caught.value, Unreadable)


def test_a_gateways_url_proves_no_domain(layer, gateway, website):
    own, victim = gateway(), website({}, tls="127.0.0.1")
    file = Registration(name="A", services=[Service(name="web", endpoint=victim.url)])
    agent = layer.identity.register(f"{victim.url}/ipfs/{own.add(file.to_json())[7:]}", sender=layer.accounts[0])
    assert [domain.proven for domain in layer.identity.check_domains(agent, through(own, allow_private=True))] == [
        False
    ]


def test_no_test_can_reach_a_default_gateway():
    program = "from trustlayer import Fetcher; print(Fetcher().ipfs_gateway)"
    inherited = subprocess.check_output([sys.executable, "-c", program], text=True).strip()
    assert inherited == os.environ["TRUSTLAYER_IPFS_GATEWAY"]
    assert inherited.startswith("http://127.0.0.1:")
    for url in gateways.DEFAULT_GATEWAYS:
        with pytest.raises(AssertionError, match="tried to reach"):  # only the event is raised: nothing is looked up
            sys.audit("socket.getaddrinfo", url.removeprefix("https://"), 443, 0, socket.SOCK_STREAM, 0)
