"""The `web3` engine on real nodes, and through a proxy that injects what goes wrong with them."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from eth_account import Account
from eth_tester import PyEVMBackend
from web3 import EthereumTesterProvider, HTTPProvider

from tests.faults import refusal
from tests.support import eventually, free_port, reverts, rpc
from trustlayer import Deployment, NodeError, Registration, Status, TrustLayer, TrustLayerError, Unconfirmed
from trustlayer.chain.accounts import MNEMONIC, mnemonic_account
from trustlayer.chain.remote.chain import Web3Chain
from trustlayer.chain.remote.dev import DevChain
from trustlayer.clients.deployments import MAINNETS, NODE, TESTNETS

SIGNERS = [mnemonic_account(index) for index in range(3)]
ALICE, BOB, CAROL = (signer.address for signer in SIGNERS)


def deployed(endpoint, **options):
    return TrustLayer.deploy(Web3Chain(endpoint, SIGNERS, **options), sender=ALICE)


@pytest.fixture(params=["eth-tester", "node", "provider", "anvil", "anvil with slow blocks"])
def endpoint(request):
    if request.param == "eth-tester":
        return EthereumTesterProvider(PyEVMBackend.from_mnemonic(MNEMONIC, hd_path="m/44'/60'/0'/0"))
    if request.param.startswith("anvil"):
        return request.getfixturevalue("anvil")(*(["--block-time", 0.1] if "slow" in request.param else []))
    url = request.getfixturevalue("node").url
    return url if request.param == "node" else HTTPProvider(url)


@pytest.fixture
def faulty(node, proxy):
    """A layer behind a proxy, with an agent of Alice's."""
    through = proxy(node.url)
    layer = TrustLayer.connect(through.url, timeout=1)
    layer.identity.register(sender=ALICE)
    through.seen.clear()
    return layer, through


def test_a_dispute_runs_to_its_end_and_reverts_are_decoded(endpoint):
    layer = deployed(endpoint)
    market = layer.warrants
    agent, judge = (layer.identity.register(Registration(name="A"), sender=owner) for owner in (ALICE, CAROL))
    for party in (ALICE, BOB):
        layer.dollar.mint(party, 100, sender=party)
    listing = market.list(agent, claim=90, price="2.5", warrant=8, validator=judge, approve=True, sender=ALICE)
    order = market.buy(listing, approve=True, sender=BOB)
    market.publish(order, b"poor work", sender=ALICE)
    market.challenge(order, approve=True, sender=BOB)
    assert layer.validation.status(market.bind(order, no_result=True, sender=ALICE)).response is None
    market.give_verdict(order, 40, sender=CAROL)
    assert (market.settle(order, sender=BOB), market.withdraw(sender=BOB)) == (Status.UPHELD, 8)
    assert layer.dollar.allowance(BOB, market.address) == 0
    layer.reputation.give(agent, 0, order=order, sender=BOB)
    assert layer.score(agent, "paid") == 8 / (2.5 + 16)
    layer.identity.set_wallet(agent, SIGNERS[1], sender=ALICE)

    sent = layer.chain.nonce(ALICE)
    with reverts("Self-feedback not allowed"):
        layer.reputation.give(agent, 1, sender=ALICE)
    with reverts("ERC721NonexistentToken(7)"):
        layer.reputation.give(7, 1, sender=ALICE)
    assert (layer.chain.nonce(ALICE), layer.identity.agents()) == (sent, [0, 1])


def test_five_threads_with_one_key_get_indexes_1_to_5(endpoint):
    layer = deployed(endpoint)
    layer.identity.register(sender=ALICE)
    with ThreadPoolExecutor(5) as pool:
        assert sorted(pool.map(lambda n: layer.reputation.give(0, n, sender=BOB), range(5))) == [1, 2, 3, 4, 5]


def test_programs_that_share_a_key_each_get_their_own_transaction_even_for_the_same_call(node, remote):
    remote.identity.register(sender=ALICE)
    layers = [TrustLayer.connect(node.url) for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda layer: layer.reputation.give(0, 50, sender=BOB), layers)) == [1, 2, 3, 4]


def test_a_node_whose_count_lags_does_not_make_a_send_replace_a_pending_one(anvil, proxy):
    through = proxy(anvil("--block-time", 0.3))
    layer = deployed(through.url)
    through.faults["eth_getTransactionCount"] = lambda ask, forward: forward(
        ask | {"params": [ask["params"][0], "latest"]}
    )
    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(lambda n: layer.identity.register(str(n), sender=BOB), range(4))) == [0, 1, 2, 3]


def test_a_send_that_times_out_reports_its_hash_and_is_sent_once(anvil, proxy):
    through = proxy(anvil())
    layer = deployed(through.url, timeout=1)
    rpc(through.target, "evm_setAutomine", False)
    through.seen.clear()
    with pytest.raises(Unconfirmed, match="not mined within 1 seconds") as caught:
        layer.identity.register(Registration(name="Slow"), sender=BOB)
    assert (caught.value.transaction.hex() in str(caught.value), through.count("eth_sendRawTransaction")) == (True, 1)

    with pytest.raises(NodeError, match="still pending"):
        layer.identity.ensure_registered(Registration(name="Slow"), sender=BOB)
    rpc(through.target, "evm_mine")
    assert layer.chain.wait(caught.value.transaction).success
    assert layer.identity.ensure_registered(Registration(name="Slow"), sender=BOB) == 0
    assert through.count("eth_sendRawTransaction") == 1


@pytest.mark.parametrize(
    "fault",
    [
        lambda ask, forward: forward(ask) and None,
        lambda ask, forward: forward(ask) and 504,
        lambda ask, forward: forward(ask) and time.sleep(1.5),
        lambda ask, forward: forward(ask) and forward(ask),
        lambda ask, forward: forward(ask) and refusal("nonce too low"),
        lambda ask, forward: forward(ask) and refusal("upstream request timeout"),
        lambda ask, forward: forward(ask) and refusal("the backend is not available"),
    ],
    ids=["hangs up", "gateway timeout", "stalls", "retries by itself", "retries after the block", "odd words", "down"],
)
def test_a_send_whose_answer_is_lost_is_found_by_its_hash(faulty, fault):
    layer, through = faulty
    through.faults["eth_sendRawTransaction"] = fault
    through.faults["eth_getTransactionByHash"] = lambda ask, forward: {"result": None}  # a replica that lags
    assert layer.reputation.give(0, 1, sender=BOB) == 1
    assert (through.count("eth_sendRawTransaction"), layer.reputation.last_index(0, BOB)) == (1, 1)


def test_a_nonce_that_is_said_to_be_taken_is_not_signed_past_on_the_nodes_word(faulty):
    layer, through = faulty
    through.faults["eth_sendRawTransaction"] = lambda ask, forward: refusal("nonce too low")
    with pytest.raises(Unconfirmed, match="no block shows by what"):
        layer.reputation.give(0, 1, sender=BOB)
    assert through.count("eth_sendRawTransaction") == 1


def test_a_send_that_was_turned_away_unread_is_offered_again(faulty):
    layer, through = faulty
    through.faults["eth_sendRawTransaction"] = lambda ask, forward: (
        429 if through.count("eth_sendRawTransaction") == 1 else forward(ask)
    )
    assert layer.reputation.give(0, 1, sender=BOB) == 1


def test_threads_that_each_approve_their_own_purchase_all_get_it(node):
    layer = deployed(node.url)
    listing = layer.warrants.list(layer.identity.register(sender=ALICE), claim=1, price=1, units=5, sender=ALICE)
    layer.dollar.mint(BOB, 5, sender=BOB)
    with ThreadPoolExecutor(5) as pool:
        assert sorted(pool.map(lambda _: layer.warrants.buy(listing, approve=True, sender=BOB), range(5))) == [
            1,
            2,
            3,
            4,
            5,
        ]


def test_a_publication_that_breaks_off_says_so_and_can_be_finished(faulty):
    layer, through = faulty
    order = layer.warrants.buy(layer.warrants.list(0, claim=1, price=1, sender=ALICE), sender=BOB)
    through.faults["eth_estimateGas"] = lambda ask, forward: (
        404 if ask["params"][0]["to"] == layer.warrants.address else forward(ask)
    )
    with pytest.raises(NodeError, match=r"the result is public.*publish it again"):
        layer.warrants.publish(order, b"work", sender=ALICE)
    through.faults.clear()
    height = layer.chain.height()
    assert (layer.warrants.publish(order, b"work", sender=ALICE).block, layer.warrants.result(order)) == (
        height + 1,
        b"work",
    )


def test_a_send_that_never_arrived_leaves_its_nonce_to_the_next(faulty):
    layer, through = faulty
    through.faults["eth_sendRawTransaction"] = lambda ask, forward: None
    with pytest.raises(Unconfirmed):
        layer.reputation.give(0, 1, sender=BOB)
    through.faults.clear()
    assert layer.reputation.give(0, 2, sender=BOB) == 1


def test_a_node_that_drops_out_after_a_send_is_named_with_the_hash_but_not_its_api_key(faulty):
    layer, through = faulty
    through.faults["eth_getTransactionReceipt"] = lambda ask, forward: None
    with pytest.raises(Unconfirmed, match=r"0x\w{64} is unconfirmed: the node at 127.0.0.1:\d+ cannot be") as caught:
        layer.reputation.give(0, 1, sender=BOB)
    assert "secret" not in str(caught.value) + str(caught.value.__cause__)


def test_a_transaction_that_fails_once_mined_has_its_reason(anvil):
    layer = deployed(url := anvil())
    layer.identity.register(sender=ALICE)
    layer.reputation.give(0, 1, sender=BOB)
    rpc(url, "evm_setAutomine", False)
    with ThreadPoolExecutor() as pool:
        # Alice bids more, and so makes Bob her operator just before his second rating.
        rating = pool.submit(TrustLayer(DevChain(url), layer.deployment).reputation.give, 0, 1, sender=BOB)
        eventually(lambda: rpc(url, "txpool_status")["result"]["pending"] == "0x1")
        pool.submit(layer.identity.set_operator, BOB, sender=ALICE)
        eventually(lambda: rpc(url, "txpool_status")["result"]["pending"] == "0x2")
        rpc(url, "evm_mine")
        with reverts("Self-feedback not allowed"):
            rating.result()


@pytest.mark.parametrize("answer", [429, 503, None, refusal("rate limit exceeded")])
def test_a_read_outlasts_a_passing_failure(faulty, answer):
    layer, through = faulty
    through.faults["*"] = lambda ask, forward: answer if len(through.seen) < 3 else forward(ask)
    assert layer.identity.owner(0) == ALICE


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (401, "HTTP 401. Check the API key"),
        (404, "Is that a node's URL"),
        ({"hello": 1}, "did not answer in JSON-RPC"),
        ({"result": "soon"}, "where a number belongs"),
    ],
)
def test_what_is_no_node_is_told_so(faulty, answer, message):
    _, through = faulty
    through.faults["*"] = lambda ask, forward: answer
    with pytest.raises(NodeError, match=message):
        TrustLayer.connect(through.url)


def test_a_node_that_is_down_is_named():
    with pytest.raises(NodeError, match=r"127.0.0.1:\d+ cannot be reached"):
        TrustLayer.connect(f"http://127.0.0.1:{free_port()}")


def test_a_chain_without_base_fees_or_a_pending_block_works(anvil, proxy):
    through = proxy(anvil())

    def old_block(ask, forward):
        reply = forward(ask)
        reply["result"].pop("baseFeePerGas")
        return refusal("no pending block") if ask["params"][0] == "pending" else reply

    through.faults["eth_getBlockByNumber"] = old_block
    layer = deployed(through.url)
    layer.identity.register(sender=ALICE)
    sent = layer.identity.set_wallet(0, SIGNERS[1], sender=ALICE).transaction
    assert rpc(through.target, "eth_getTransactionByHash", f"0x{sent.hex()}")["result"]["type"] == "0x0"


@pytest.mark.parametrize("kind", ["node", "anvil"])
def test_a_key_with_no_ether_or_no_key_is_named(request, kind):
    url = request.getfixturevalue("node").url if kind == "node" else request.getfixturevalue("anvil")()
    layer, poor = deployed(url), Account.create()
    with pytest.raises(TrustLayerError, match=f"no key for {poor.address}"):
        layer.identity.register(sender=poor.address)
    with pytest.raises(NodeError, match=f"{poor.address} cannot pay for this on chain 31337: it has 0 wei"):
        layer.identity.register(sender=layer.chain.add_signer(poor))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chain_id": 1}, "is on chain 31337, not on chain 1"),
        ({"identity": BOB}, "no IdentityRegistry at .* the address has no code"),
        ({"identity": NODE.reputation}, "is no IdentityRegistry"),
        ({"reputation": NODE.validation}, "is no ReputationRegistry"),
        ({"validation": NODE.reputation}, "is no ValidationRegistry"),
        ({"warrants": NODE.identity}, "is no WarrantMarket"),
        ({"identity": NODE.identity.replace("BFB", "bFB")}, "wrong checksum"),
        ({"identity": "0x" + "ab" * 32}, "^expected an address, and got what looks like a private key"),
    ],
)
def test_a_wrong_chain_or_address_is_named_on_connecting(node, options, message):
    with pytest.raises(TrustLayerError, match=message):
        TrustLayer.connect(node.url, **options)


def test_contracts_of_two_deployments_are_never_mixed(node):
    own = deployed(node.url).deployment
    with pytest.raises(TrustLayerError, match="do not share one Identity Registry"):
        TrustLayer.connect(node.url, identity=own.identity, reputation=NODE.reputation)
    layer = TrustLayer.connect(node.url, warrants=own.warrants)
    assert layer.deployment == Deployment(own.identity, None, own.validation, own.warrants)
    with pytest.raises(TrustLayerError, match=r"no ReputationRegistry is known on chain 31337.*--reputation"):
        layer.reputation.clients(0)


@pytest.mark.parametrize(
    ("chain_id", "standard", "first_block"),
    [(1, MAINNETS, 24_339_871), (84_532, TESTNETS, 36_304_165), (137, MAINNETS, 0), (80_002, TESTNETS, 0)],
)
def test_the_standards_deployment_is_found_by_chain_id(anvil, chain_id, standard, first_block):
    url = anvil("--chain-id", chain_id)
    with pytest.raises(TrustLayerError, match=f"chain {chain_id}, behind .* has no ERC-8004 registries"):
        TrustLayer.connect(url)
    source = deployed(url)
    for address, contract in [(standard.identity, source.identity), (standard.reputation, source.reputation)]:
        rpc(url, "anvil_setCode", address, f"0x{source.chain.code(contract.address).hex()}")
    layer = TrustLayer.connect(url)
    assert layer.deployment == Deployment(standard.identity, standard.reputation, None, None, first_block)
    assert layer.accounts == []  # the test accounts are for chain 31337 alone


def test_a_deployment_that_breaks_off_says_how_to_go_on(node, proxy):
    through = proxy(node.url)
    through.faults["eth_estimateGas"] = lambda ask, forward: (
        refusal("busy") if through.count("eth_sendRawTransaction") == 2 else forward(ask)
    )
    with pytest.raises(TrustLayerError, match=r"add --identity \w+ --reputation \w+\)$") as caught:
        deployed(through.url)
    identity, reputation = caught.value.hint.split()[-3::2]
    layer = TrustLayer.deploy(Web3Chain(node.url, SIGNERS), reuse=Deployment(identity, reputation), sender=ALICE)
    assert (layer.warrants.identity.address, layer.chain.nonce(ALICE)) == (identity, 5)
