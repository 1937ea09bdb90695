"""Telling our own network's failure from a publisher's. The resolver is fake, and every connection goes to loopback."""

import errno
import socket
from urllib.parse import urlsplit

import pytest

from trustlayer import Fetcher, Unreadable
from trustlayer.offchain.ipfs.gateways import DEFAULT_GATEWAYS

SELLER, WITNESS = "93.184.216.34", "93.184.216.35"
LAST_DEFAULT = urlsplit(DEFAULT_GATEWAYS[-1]).hostname
WORK = "https://seller.test/work"
CID = "QmT78zSuBmuS4z925WZfrqQ1qHaJ56DQaTfyMUF7F8ff5o"
NO_NAME = socket.gaierror(socket.EAI_NONAME, "Name or service not known")
NO_RESOLVER = socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
NO_ROUTE = OSError(errno.ENETUNREACH, "Network is unreachable")
NOT_CONNECTED = [NO_ROUTE, OSError(errno.EHOSTUNREACH, "No route to host"), ConnectionRefusedError(), TimeoutError()]


class Network:
    """`names` gives a name's address and `hosts` an address's server. An exception in either is raised instead."""

    def __init__(self):
        self.names, self.other_names = {"127.0.0.1": "127.0.0.1"}, NO_NAME
        self.hosts, self.other_hosts = {}, NO_ROUTE
        self.lookups = []

    def resolve(self, host, port, **options):
        self.lookups.append(host)
        if isinstance(found := self.names.get(host, self.other_names), OSError):
            raise found
        return [(0, 0, 0, "", (found, port))]

    def dial(self, address, timeout):
        if isinstance(found := self.hosts.get(address[0], self.other_hosts), OSError):
            raise found
        connection = socket.socket()
        connection.connect(("127.0.0.1", found.server_port))
        return connection


@pytest.fixture
def network(monkeypatch):
    fake = Network()
    monkeypatch.setattr(socket, "getaddrinfo", fake.resolve)
    monkeypatch.setattr(socket, "create_connection", fake.dial)
    monkeypatch.delenv("TRUSTLAYER_IPFS_GATEWAY")
    return fake


@pytest.fixture
def witness(network, website):
    """Puts us online: one default gateway accepts connections, though it serves nothing."""
    network.names[LAST_DEFAULT] = WITNESS
    network.hosts[WITNESS] = website({}, tls=LAST_DEFAULT)
    return network.hosts[WITNESS]


def is_outage(uri, **settings):
    fetcher = Fetcher(**settings)
    with pytest.raises(Unreadable) as caught:
        fetcher.fetch(uri)
    return fetcher.is_outage(caught.value)


every_uri = pytest.mark.parametrize(
    "uri", [WORK, "http://seller.test/work", f"ipfs://{CID}", f"https://seller.test/ipfs/{CID}"]
)


@every_uri
@pytest.mark.parametrize("answer", [NO_NAME, NO_RESOLVER, "10.0.0.1", "198.18.0.1"], ids=str)
def test_a_resolver_that_fails_or_misleads_for_every_name_is_an_outage(network, uri, answer):
    network.other_names = answer
    assert is_outage(uri)


@every_uri
@pytest.mark.parametrize("fault", NOT_CONNECTED, ids=repr)
def test_a_network_that_connects_to_no_host_is_an_outage(network, uri, fault):
    network.other_names, network.other_hosts = SELLER, fault
    assert is_outage(uri)


def test_a_portal_that_answers_for_every_host_is_an_outage(network, website):
    network.other_names, network.other_hosts = SELLER, website({}, tls="portal.test")
    assert is_outage(WORK)


@pytest.mark.parametrize("answer", [NO_NAME, NO_RESOLVER, "10.0.0.1"], ids=str)
def test_a_name_that_alone_fails_is_its_publishers_fault(network, witness, answer):
    network.names["seller.test"] = answer
    assert not is_outage(WORK)
    assert witness.asked == []


@pytest.mark.parametrize("fault", NOT_CONNECTED, ids=repr)
def test_a_host_that_alone_is_unreachable_is_its_publishers_fault(network, witness, fault):
    network.names["seller.test"], network.hosts[SELLER] = SELLER, fault
    assert not is_outage(WORK)


@pytest.mark.parametrize("status", [404, 429, 500])
def test_a_server_that_answers_shows_by_itself_that_our_network_works(network, website, status):
    network.names["seller.test"] = SELLER
    network.hosts[SELLER] = website({"/work": lambda page: page.reply(status)}, tls="seller.test")
    assert not is_outage(WORK)
    assert network.lookups == ["seller.test"]


@pytest.mark.parametrize("allow_private", [False, True])
def test_a_server_on_our_own_machine_needs_no_internet(network, allow_private):
    network.names["localhost"], network.other_hosts = "127.0.0.1", ConnectionRefusedError()
    assert not is_outage("http://localhost/work", allow_private=allow_private)
    assert network.lookups == ["localhost"]


@pytest.mark.parametrize("uri", [WORK, f"https://seller.test/ipfs/{CID}"])
@pytest.mark.parametrize("host", ["127.0.0.1", "node.test", WITNESS])
def test_a_gateway_that_works_without_the_internet_or_a_resolver_is_no_witness(network, gateway, uri, host):
    network.names |= {"node.test": "127.0.0.1", WITNESS: WITNESS}
    network.hosts["127.0.0.1"] = network.hosts[WITNESS] = gateway()
    assert is_outage(uri, ipfs_gateway=f"http://{host}")


def test_a_gateway_of_our_own_on_the_internet_is_a_witness(network, website):
    network.names["gateway.test"], network.hosts[WITNESS] = WITNESS, website({}, tls="gateway.test")
    assert not is_outage(WORK, ipfs_gateway="https://gateway.test")
