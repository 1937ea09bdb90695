"""Forks of anvil, which then plays the same transactions for real."""

import pytest

from tests.faults import pruned, refusal
from tests.support import Fixture, Shop, deploy_raw, need_engine, rpc
from trustlayer import NodeError, Payment, TrustLayer, TrustLayerError
from trustlayer.chain import Web3Chain, mnemonic_account

STATE = ("eth_getBalance", "eth_getTransactionCount", "eth_getCode", "eth_getStorageAt")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    need_engine("revm")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def start(anvil, proxy):
    """Starts a node with an agent that has one good rating, and returns a layer on it with the proxy in between."""

    def start(*flags):
        through, signers = proxy(anvil(*flags)), [mnemonic_account(number) for number in range(4)]
        deployed = TrustLayer.deploy(Web3Chain(through.url, signers), sender=signers[0].address).deployment
        layer = TrustLayer.connect(through.url, signers=signers, warrants=deployed.warrants, **named(deployed))
        layer.reputation.give(layer.identity.register(sender=layer.accounts[0]), 100, sender=layer.accounts[1])
        through.seen.clear()
        return layer, through

    return start


def named(deployment):
    return {part: getattr(deployment, part) for part in ("identity", "reputation")}


def state_reads(through):
    return sum(map(through.count, STATE))


@pytest.mark.parametrize("hardfork", ["cancun", "prague", "osaka"])
def test_a_fork_foretells_the_nodes_gas_and_logs_and_sends_nothing(start, hardfork):
    live, through = start("--hardfork", hardfork, "--chain-id", 777)
    trial, height = live.fork(), live.chain.height()

    def play(layer):
        feedback = "giveFeedback", 0, 20, 0, "starred", "", "x" * 3_000, "", bytes(32)
        receipts = [
            layer.identity.send("register(string)", "ipfs://card", sender=live.accounts[2]),
            layer.reputation.send(*feedback, sender=live.accounts[1]),
            layer.reputation.revoke(0, 1, sender=live.accounts[1]),
        ]
        return [(one.gas, one.block, [log[:3] for log in one.logs]) for one in receipts]

    foretold = play(trial)
    assert (trial.chain.hardfork, trial.chain.chain_id, live.chain.height()) == (hardfork, 777, height)
    assert not [ask for ask in through.seen if "send" in ask["method"].lower()]
    assert foretold == play(live)


def test_a_rule_scores_the_nodes_ratings_together_with_the_forks(start):
    live, _ = start()
    trial = live.fork()
    trial.reputation.give(0, 0, sender=trial.chain.new_account())
    assert (trial.score(0, "mean"), live.score(0, "mean")) == (0.5, 1)
    before = trial.chain.snapshot()
    trial.reputation.give(0, 20, sender=trial.accounts[3])
    assert trial.score(0, "mean") == pytest.approx(0.4)
    trial.chain.restore(before)
    assert trial.score(0, "mean") == 0.5


def test_a_fork_is_pinned_to_its_block_whatever_the_node_does_next(start):
    live, _ = start()
    trial, earlier = live.fork(), live.fork(live.chain.height() - 1)
    live.reputation.give(0, 0, sender=live.accounts[1])
    assert [one.reputation.read("getLastIndex", 0, live.accounts[1]) for one in (earlier, trial, live)] == [0, 1, 2]
    assert [len(one.reputation.events()) for one in (earlier, trial, live)] == [0, 1, 2]


def test_state_is_read_when_first_needed_and_then_comes_from_the_disk(start, tmp_path):
    live, through = start()
    for is_first in (True, False):
        trial = live.fork(cache=tmp_path / "forks")
        assert not through.count("eth_getStorageAt")
        assert trial.identity.owner(0) == live.accounts[0]
        assert (through.count("eth_getStorageAt"), bool(state_reads(through))) == (is_first, is_first)
        through.seen.clear()


def test_the_cache_never_answers_for_another_block_of_the_same_number(start):
    live, through = start()
    before = rpc(through.target, "evm_snapshot")["result"]
    live.identity.register(sender=live.accounts[1])
    stale = live.fork()
    assert stale.identity.owner(1) == live.accounts[1]
    rpc(through.target, "evm_revert", before)
    again = TrustLayer.connect(through.url, **named(live.deployment))
    again.identity.register(sender=again.accounts[2])
    assert (again.chain.height(), again.fork().identity.owner(1)) == (stale.chain.block, live.accounts[2])
    for read in (lambda: stale.identity.owner(0), stale.identity.events):
        with pytest.raises(NodeError, match="was replaced after it was forked"):
            read()


def test_a_slot_that_is_cleared_on_the_fork_stays_clear_and_a_new_contract_asks_for_nothing(start):
    live, through = start()
    probe = Fixture(live.chain, "Probe", live.accounts[0])
    probe.chain = chain = live.fork().chain
    probe.send("store", 0, 0, sender=live.accounts[0])
    slot = probe.calldata("slots", 0)
    assert (chain.call(probe.address, slot).output[-1], live.chain.call(probe.address, slot).output[-1]) == (0, 1)
    through.seen.clear()
    assert Fixture(chain, "Probe").send("store", 5, 1, sender=live.accounts[0]).success
    assert not through.count("eth_getStorageAt")


def test_contracts_see_the_nodes_clock_and_block_hashes(start):
    live, _ = start()
    chain, height = live.fork().chain, live.chain.height()
    reader = deploy_raw(chain, "5f35405f524260205260405ff3")
    time = int(live.chain.rpc.read("eth_getBlockByNumber", hex(height), False)["timestamp"], 16)
    for number in (height, height - 3):
        assert chain.call(reader, number.to_bytes(32)).output == live.chain.block_hash(number) + time.to_bytes(32)


def test_anyone_can_be_played_and_the_test_accounts_are_plain_whatever_the_node_has(start):
    live, through = start("--hardfork", "prague")
    for number in (5, 10):  # delegated, as they are on public chains
        rpc(through.target, "anvil_setCode", mnemonic_account(number).address, f"0xef0100{live.dollar.address[2:]}")
    rpc(through.target, "evm_mine")
    trial = live.fork()
    for owner in (trial.chain.accounts[5], trial.chain.new_account()):
        assert trial.identity.owner(trial.identity.register(sender=owner)) == owner
    assert trial.reputation.give(0, 1, sender=live.dollar.address) == 1


def test_a_failed_read_changes_nothing_and_is_not_kept(start):
    live, through = start()
    trial, sender = live.fork(), live.accounts[2]
    through.faults["eth_getStorageAt"] = lambda ask, forward: refusal("no")
    with pytest.raises(NodeError, match="eth_getStorageAt") as raised:
        trial.identity.register(sender=sender)
    assert "secret-api-key" not in str(raised.value)
    assert (trial.chain.height(), trial.chain.nonce(sender)) == (live.chain.height(), 0)
    through.faults.clear()
    assert trial.identity.register(sender=sender) == 1


def test_a_node_that_has_pruned_its_logs_gives_an_error_and_no_score(start, monkeypatch):
    monkeypatch.setattr("trustlayer.index.sync._LAG_PAUSES", (0,))
    live, through = start()
    rpc(through.target, "anvil_mine", 200)
    through.add(pruned(range(50)))
    with pytest.raises(NodeError, match="pruned"):
        live.fork().score(0, "mean")


def test_a_block_that_cannot_be_forked_is_refused_with_the_cause(start):
    live, through = start()
    for block, message in [(99, "has no block 99"), (0, "deployed after block 0"), ("latest", "a block's number")]:
        with pytest.raises(TrustLayerError, match=message):
            live.fork(block)
    through.faults["eth_getBalance"] = lambda ask, forward: refusal("missing trie node")
    with pytest.raises(NodeError, match="use an archive node"):
        live.fork()
    with pytest.raises(TrustLayerError, match="a fork starts from"):
        TrustLayer.local().fork()


def test_a_dispute_can_be_tried_on_a_fork_of_our_own_node(remote):
    shop = Shop(trial := remote.fork())
    order = shop.challenged()
    trial.chain.advance(30 * 86_400)
    assert (shop.market.can_settle(order), trial.chain.hardfork, remote.chain.height()) == (True, "cancun", 0)


def test_a_proof_of_payment_counts_on_a_fork_as_it_does_on_the_node(remote):
    seller, buyer = remote.accounts[:2]
    agent = remote.identity.register(sender=seller)

    def paid_score(layer):
        sent = layer.dollar.transfer(seller, 50, sender=buyer)
        proof = Payment(buyer, seller, layer.chain.chain_id, sent.transaction)
        layer.reputation.give(agent, 100, payment=proof, sender=buyer)
        return sent, layer.score(agent, "paid")

    trial = remote.fork()
    before, twin = trial.chain.snapshot(), trial.chain.copy()
    sent, score = paid_score(trial)
    assert score == pytest.approx(paid_score(remote)[1], abs=1e-3) != 0.5
    assert (trial.chain.receipt(sent.transaction), twin.receipt(sent.transaction)) == (sent, None)
    trial.chain.restore(before)
    assert trial.chain.receipt(sent.transaction) is None


def test_a_damaged_cache_is_named_with_the_way_out(remote, tmp_path):
    (tmp_path / "31337.sqlite").write_text("not a database" * 99)
    with pytest.raises(TrustLayerError, match="safe to delete"):
        remote.fork(cache=tmp_path)
