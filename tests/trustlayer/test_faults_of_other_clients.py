"""Faults that other ERC-8004 clients have had, each with its kin. Threads and nonces are in chain/test_remote.py."""

import base64
import json
import threading
import time
from decimal import Decimal

import pytest
from eth_utils import keccak

from tests.faults import log_range_limit
from tests.support import Fixture, reverts, rpc
from trustlayer import Fetcher, Payment, Registration, TrustLayer, TrustLayerError, Unreadable
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.remote.chain import Web3Chain
from trustlayer.chain.remote.dev import DevChain


@pytest.fixture
def parties(layer):
    """Agent 0's owner, and two others."""
    layer.identity.register(sender=layer.accounts[0])
    return layer.accounts[:3]


def test_with_ten_blocks_a_query_each_agent_is_found_once(node, remote, proxy):
    owner = remote.accounts[0]
    for number in range(35):
        remote.identity.register(str(number), sender=owner)
    through = proxy(node.url)
    through.faults["eth_getLogs"] = log_range_limit(10)
    layer = TrustLayer.connect(through.url)
    assert [agent.uri for agent in layer.index.agents()] == [str(number) for number in range(35)]
    assert through.count("eth_getLogs") < 10
    assert list(layer.identity.owned_by(owner)) == list(range(35))
    assert layer.events() == remote.events()


def test_agents_are_listed_from_0_with_no_total_supply(layer):
    for count in range(10):
        assert layer.identity.agents() == [agent.agent_id for agent in layer.index.agents()] == list(range(count))
        layer.identity.register(sender=layer.accounts[0])


def test_an_inline_uri_on_the_chain_is_read_with_no_network(layer, monkeypatch):
    layer.identity.register("data:application/json;base64,eyJuYW1lIjoiYSJ9", sender=layer.accounts[0])
    monkeypatch.delattr("socket.getaddrinfo")
    assert layer.identity.registration(0).name == layer.index.agents()[0].registration.name == "a"


@pytest.mark.parametrize("moment", ["eth_estimateGas", "eth_sendRawTransaction"])
@pytest.mark.parametrize("registration", [Registration(name="Mine"), "ipfs://mine"])
def test_a_start_up_script_that_runs_twice_makes_one_agent_even_at_the_same_moment(node, proxy, registration, moment):
    def start(url):
        layer = TrustLayer.connect(url)
        return layer.identity.ensure_registered(registration, sender=layer.accounts[0])

    def cut_in(request, forward):
        through.faults.clear()
        start(node.url)
        return forward(request)

    through = proxy(node.url)
    through.faults[moment] = cut_in
    assert (start(through.url), start(node.url)) == (0, 0)
    assert rpc(node.url, "eth_blockNumber")["result"] == "0x1"


def test_ensuring_updates_ones_own_agent_and_takes_neither_a_namesake_nor_one_given_away(layer):
    identity, (alice, bob) = layer.identity, layer.accounts[:2]
    identity.register(Registration(name="Mine"), sender=bob)
    identity.register(Registration(name="Other"), sender=alice)
    assert identity.ensure_registered(Registration(name="Mine"), sender=alice) == 2
    assert identity.ensure_registered(Registration(name="Mine", description="new"), sender=alice) == 2
    assert identity.registration(2).description == "new"
    identity.transfer(2, bob, sender=alice)
    assert identity.ensure_registered(Registration(name="Mine"), sender=alice) == 3


def test_a_file_names_its_own_id_even_if_another_agent_comes_between(node, remote, proxy):
    through = proxy(node.url)

    def cut_in(request, forward):
        through.faults.clear()
        remote.identity.register(sender=remote.accounts[1])
        return forward(request)

    through.faults["eth_estimateGas"] = cut_in
    agent = TrustLayer.connect(through.url).identity.register(Registration(name="A"), sender=remote.accounts[0])
    file = remote.identity.registration(agent)
    assert (agent, [entry.agent_id for entry in file.registrations], file.problems) == (1, [1], [])


def test_748_with_two_decimals_is_7_48_and_the_float_87_5_is_875_with_one(layer, parties):
    reputation, rater = layer.reputation, parties[1]
    reputation.send("giveFeedback", 0, 748, 2, "", "", "", "", bytes(32), sender=rater)
    reputation.give(0, 87.5, sender=rater)
    assert str(reputation.get(0, rater, 1).value) == "7.48"
    assert reputation.read("readFeedback", 0, rater, 2)[:2] == [875, 1]


def test_a_tag_matches_only_itself_in_every_filter(layer, parties):
    owner, rater, validator = parties
    for value, tag in enumerate(["starred", "star", "Star", ""]):
        layer.reputation.give(0, value, tag=tag, sender=rater)
        request = layer.validation.request(0, validator, work=tag.encode(), sender=owner)
        layer.validation.respond(request, value, tag=tag, sender=validator)
    for value, tag in [(1, "star"), (3, "")]:
        assert [one.value for one in layer.reputation.feedback(0, tag=tag)] == [value]
        assert layer.reputation.summary(0, tag=tag) == layer.validation.summary(0, tag=tag) == (1, value)
        assert layer.score(0, "mean", tag=tag, scale="100") == value / 100
    assert (len(layer.index.agents(tag="star")), layer.index.agents(tag="sta")) == (1, [])
    with pytest.raises(TrustLayerError, match="unlike tags have no mean"):
        layer.reputation.summary(0)


def test_a_feedback_files_hash_is_the_keccak_of_the_very_bytes_published(layer, parties, website):
    owner, rater, _ = parties
    site, payment = website({}), Payment(rater, owner, 8453, b"\x01" * 32)

    def publish(content):
        site.pages["/file"] = content
        return f"{site.url}/file"

    layer.reputation.give(0, "87.5", details={"text": "très bien"}, payment=payment, publish=publish, sender=rater)
    layer.reputation.give(0, 1, file=b'{ "spaced" : 1 }\r\n', sender=rater)
    served, inline = (event.args for event in layer.reputation.find("NewFeedback"))
    assert served["feedbackHash"] == keccak(site.pages["/file"])
    assert base64.b64decode(inline["feedbackURI"].split(",")[1]) == b'{ "spaced" : 1 }\r\n'
    assert inline["feedbackHash"] == keccak(b'{ "spaced" : 1 }\r\n')
    assert json.loads(layer.reputation.file(0, rater, 1, Fetcher(allow_private=True))) == {
        "agentRegistry": f"eip155:31337:{layer.identity.address}",
        "agentId": 0,
        "clientAddress": f"eip155:31337:{rater}",
        "createdAt": "2026-01-01T00:00:00Z",
        "value": 875,
        "valueDecimals": 1,
        "tag1": "starred",
        "proofOfPayment": {"fromAddress": rater, "toAddress": owner, "chainId": "8453", "txHash": "0x" + "01" * 32},
        "text": "très bien",
    }

    site.pages["/file"] += b"\n"
    with pytest.raises(Unreadable, match="does not match its hash"):
        layer.reputation.file(0, rater, 1, Fetcher(allow_private=True))
    site.pages.clear()
    with reverts("Self-feedback"):
        layer.reputation.give(0, 1, details={}, publish=publish, sender=owner)
    assert site.pages == {}


@pytest.mark.parametrize(
    ("values", "mean"),
    [
        (["80", "91"], "85.5"),
        (["-1", "-2"], "-1.5"),
        (["99.77", "90"], "94.885"),
        (["1", "0", "0"], "0.333333333333333333"),
        (["1e38", "1e-18"], "50000000000000000000000000000000000000.0000000000000000005"),
    ],
)
def test_a_summary_with_no_client_list_is_the_exact_mean(layer, parties, values, mean):
    for value in values:
        layer.reputation.give(0, value, sender=parties[1])
    assert layer.reputation.summary(0) == (len(values), Decimal(mean))
    assert layer.reputation.summary(0, clients=[parties[1], parties[1].lower()]) == (len(values), Decimal(mean))


@pytest.mark.slow
def test_300_raters_under_a_cap_on_gas_still_give_the_exact_mean(anvil, proxy):
    chain = DevChain(url := anvil())
    owner, loud = chain.accounts[:2]
    direct = TrustLayer.deploy(chain, sender=owner)
    direct.identity.register(sender=owner)
    rpc(url, "anvil_autoImpersonateAccount", True)
    function = direct.reputation.artifact.functions["giveFeedback"]
    for value in range(300):
        rater = f"0x{2**80 + value:040x}"
        data = function.selector + function.inputs.encode([0, value, 0, "starred", "", "", "", bytes(32)])
        rpc(url, "anvil_setBalance", rater, hex(10**18))
        rpc(url, "eth_sendTransaction", {"from": rater, "to": direct.reputation.address, "data": f"0x{data.hex()}"})
    direct.reputation.revoke(0, direct.reputation.give(0, 10**6, sender=loud), sender=loud)
    for number in range(20):
        request = direct.validation.request(0, loud, work=bytes([number]), sender=owner)
        direct.validation.respond(request, number, sender=loud)

    for cap, from_logs in [(1_000_000, False), (60_000, True)]:
        through = proxy(url)
        through.faults["eth_call"] = lambda ask, forward, cap=cap: forward(
            ask | {"params": [ask["params"][0] | {"gas": hex(cap)}, "latest"]}
        )
        layer = TrustLayer(Web3Chain(through.url), direct.deployment)
        assert layer.reputation.summary(0) == (300, Decimal("149.5"))
        assert bool(through.count("eth_getLogs")) == from_logs
        assert layer.reputation.feedback(0, revoked=True) == direct.reputation.feedback(0, revoked=True)
        assert layer.validation.summary(0) == (20, Decimal("9.5"))


@pytest.mark.parametrize("kind", ["behind", "ahead and idle", "ahead and idle on anvil"])
def test_a_wallet_signature_is_accepted_when_the_chains_clock_is_an_hour_off(request, kind):
    if kind == "ahead and idle":
        url = request.getfixturevalue("node").url
    else:
        url = request.getfixturevalue("anvil")("--timestamp", int(time.time()) - 3600 * (kind == "behind"))
    chain = DevChain(url)
    layer = TrustLayer.deploy(chain, sender=chain.accounts[0])
    layer.identity.register(sender=chain.accounts[0])
    rpc(url, "evm_increaseTime", 3600 * (kind != "behind"))  # and no block, so the latest one's time is stale
    layer.identity.set_wallet(0, mnemonic_account(4), sender=chain.accounts[0])
    assert layer.identity.wallet(0) == chain.accounts[4]


def test_a_wallet_elsewhere_or_in_a_contract_consents_even_through_an_operator(layer, parties):
    identity, (owner, operator, _) = layer.identity, parties
    identity.set_operator(operator, sender=owner)
    consent = identity.consent(0, layer.accounts[4])
    identity.set_wallet(
        0, consent, bytes(mnemonic_account(4).unsafe_sign_hash(consent.digest).signature), sender=operator
    )
    assert identity.wallet(0) == layer.accounts[4]
    contract = Fixture(layer.chain, "YesWallet").address
    with reverts("invalid wallet sig"):
        identity.set_wallet(0, identity.consent(0, contract), b"no", sender=owner)
    identity.set_wallet(0, identity.consent(0, contract), b"yes", sender=owner)
    assert identity.wallet(0) == contract


def test_a_validation_with_no_answer_is_pending_and_is_awaited_even_if_the_answer_is_a_bare_0(remote):
    validation, (owner, validator) = remote.validation, remote.accounts[:2]
    remote.identity.register(sender=owner)
    answered, pending = (validation.request(0, validator, work=work, sender=owner) for work in (b"one", b"two"))
    validation.respond(answered, 0, sender=validator)
    assert [validation.status(request).response for request in (answered, pending)] == [0, None]
    assert (pending, validation.summary(0)) == (keccak(b"two"), (1, 0))
    with pytest.raises(TrustLayerError, match=r"did not answer 0x\w+ within 0\.1 seconds"):
        validation.wait(pending, timeout=0.1)
    threading.Timer(0.2, validation.respond, [pending, 0], {"sender": validator}).start()
    assert validation.wait(pending, poll=0.05).response == 0
    with pytest.raises(TrustLayerError, match="each request needs different bytes"):
        validation.request(0, remote.accounts[2], work=b"one", sender=owner)
