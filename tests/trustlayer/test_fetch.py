"""Strangers' URIs, against servers of our own on loopback. Other addresses are only ever named by a fake resolver."""

import gzip
import socket
import threading
import time
from dataclasses import replace

import pytest

from trustlayer import Fetcher, Registration, Service, Unreadable
from trustlayer.offchain.domains import WELL_KNOWN

LOCAL = Fetcher(allow_private=True, max_bytes=1000)
PUBLIC = "93.184.216.34"


def redirect(location):
    return lambda page: page.reply(302, Location=location)


@pytest.fixture
def network(monkeypatch):
    """A fake one. Names resolve by `names`, and every connection is noted and goes to loopback."""
    look_up = socket.getaddrinfo

    class Network:
        names, lookups, dialled = {"127.0.0.1": ["127.0.0.1"]}, [], []

    def resolve(host, port, **options):
        Network.lookups.append(host)
        return [(0, 0, 0, "", (address, port)) for address in Network.names[host]]

    def dial(address, timeout):
        Network.dialled.append(address[0])
        connection = socket.socket()
        connection.connect(look_up("127.0.0.1", address[1])[0][4])
        return connection

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(socket, "create_connection", dial)
    return Network


def test_it_follows_redirects_and_unpacks_gzip(website):
    packed = gzip.compress(b"content")
    site = website({"/a": redirect("/b c"), "/b%20c": lambda page: page.reply(200, packed, Content_Encoding="gzip")})
    assert LOCAL.fetch(f"{site.url}/a") == b"content"


def drip(start):
    def page(handler):
        handler.wfile.write(start)
        while True:
            handler.wfile.write(b"x")
            time.sleep(0.05)

    return page


def flood(page, start=b""):
    page.wfile.write(b"HTTP/1.0 200 OK\r\n%s\r\n" % start)
    while True:
        page.wfile.write(bytes(10_000))


@pytest.mark.parametrize("tls", [None, "127.0.0.1"])
@pytest.mark.parametrize(
    ("page", "message"),
    [
        (None, "answered HTTP 404"),
        (bytes(1001), "limit of 1,000 bytes"),
        (flood, "limit of 1,000 bytes"),
        (lambda page: page.reply(200, gzip.compress(bytes(500_000)), Content_Encoding="gzip"), "limit of 1,000"),
        (lambda page: flood(page, b"Transfer-Encoding: chunked\r\n\r\n-1"), "limit of 1,000 bytes"),
        (lambda page: page.reply(200, b"half", Content_Length=8), "cut short"),
        (redirect("/"), "redirects more than 3 times"),
        (redirect("file:///etc/passwd"), "is not a web address"),
        (drip(b"HTTP/1.0 200 OK\r\nHeader: "), "did not answer within 1 seconds"),
        (drip(b"HTTP/1.0 200 OK\r\n\r\n"), "did not answer within 1 seconds"),
        (lambda page: page.wfile.write(b"SSH-2.0\r\n"), "cannot be read"),
    ],
    ids=[
        "missing",
        "large",
        "endless",
        "bomb",
        "negative chunk",
        "cut",
        "loop",
        "file",
        "slow headers",
        "slow body",
        "no HTTP",
    ],
)
def test_a_hostile_server_meets_a_limit(website, page, message, tls):
    fetcher = replace(LOCAL, seconds=1) if "seconds" in message else LOCAL
    with pytest.raises(Unreadable, match=message):
        fetcher.fetch(website({"/": page}, tls).url)


def test_a_stalled_lookup_meets_the_time_limit(monkeypatch):
    release = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments, **options: release.wait() and [])
    with pytest.raises(Unreadable, match=r"did not answer within 0\.1 seconds"):
        Fetcher(seconds=0.1).fetch("https://slow.test/")
    release.set()


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "224.0.0.1"),
        *("::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
def test_a_name_with_any_private_address_is_never_dialled(network, address):
    network.names["agent.test"] = [PUBLIC, address]
    with pytest.raises(Unreadable, match="private address"):
        Fetcher().fetch("http://agent.test:1/")
    assert network.dialled == []


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "user@127.0.0.1"])
def test_loopback_is_refused_however_it_is_spelt(website, host):
    site = website({"/": b"secret"})
    with pytest.raises(Unreadable, match="private address"):
        Fetcher().fetch(site.url.replace("127.0.0.1", host))
    assert site.asked == []


def test_the_address_that_was_checked_is_the_one_dialled_and_a_redirect_is_checked_too(website, network):
    inside = website({"/": b"secret"})
    outside = website({"/file": b"content", "/trap": redirect(inside.url)})
    network.names["agent.test"] = [PUBLIC]
    url = outside.url.replace("127.0.0.1", "agent.test")
    assert Fetcher().fetch(f"{url}/file") == b"content"
    assert (network.lookups, network.dialled) == (["agent.test"], [PUBLIC])
    with pytest.raises(Unreadable, match="private address"):
        Fetcher().fetch(f"{url}/trap")
    assert inside.asked == []


def test_https_needs_the_right_certificate_and_stays_https(website):
    plain = website({"/": b"content"})
    with pytest.raises(Unreadable, match="certificate"):
        LOCAL.fetch(website({"/": b"content"}, tls="other.test").url)
    with pytest.raises(Unreadable, match="from HTTPS to plain HTTP"):
        LOCAL.fetch(website({"/": redirect(plain.url)}, tls="127.0.0.1").url)


def test_a_domain_is_proven_only_by_its_own_file_naming_this_agent_and_registry(layer, website):
    identity, owner = layer.identity, layer.accounts[0]
    other, agent = identity.register(sender=owner), identity.register(sender=owner)
    proof = identity.domain_proof(agent)
    good = website({WELL_KNOWN: proof}, tls="127.0.0.1")
    pages = [proof.lower().replace(b"agentid", b"agentId").replace(b"agentr", b"agentR"), identity.domain_proof(other)]
    pages += [proof.replace(b"31337", b"1"), redirect(good.url + WELL_KNOWN), None]
    sites = [good, *(website({WELL_KNOWN: page}, tls="127.0.0.1") for page in pages), website({WELL_KNOWN: proof})]
    services = [Service(name="web", endpoint=f"{site.url}/api") for site in sites] + [
        Service(name="ENS", endpoint="a.eth")
    ]
    file = Registration(name="A", services=services)

    identity.update(agent, file, sender=owner)
    fetcher = Fetcher(allow_private=True)
    assert [domain.proven for domain in identity.check_domains(agent, fetcher)] == [True, True] + [False] * 5
    assert not any(domain.proven for domain in identity.check_domains(agent))

    sites[5].pages["/agent.json"] = file.to_json()
    identity.update(agent, f"{sites[5].url}/agent.json", sender=owner)
    assert identity.check_domains(agent, fetcher)[5][1:] == (True, "it serves the agent's file")
