"""Proofs of payment, on a real node. Each expected payment is what the test itself paid."""

import gzip
import json
from base64 import b64encode

import pytest
from eth_utils import keccak
from web3 import EthereumTesterProvider

from tests.faults import refusal
from tests.support import Fixture, rpc
from trustlayer import NodeError, Payment, TrustLayer
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.remote import Web3Chain
from trustlayer.documents import inline
from trustlayer.dollar import Dollar
from trustlayer.feedback_file import claimed_payment

SIGNERS = [mnemonic_account(index) for index in range(4)]
OWNER, RATER, OTHER, WALLET = (signer.address for signer in SIGNERS)
LOOKUP = "eth_getTransactionReceipt"
REDEEM = "transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32,uint8,bytes32,bytes32)"


class Stall:
    """An agent that is paid directly."""

    def __init__(self, layer):
        self.layer, self.dollar = layer, layer.dollar
        self.agent = layer.identity.register(sender=OWNER)

    def pay(self, amount=4, payer=RATER, payee=OWNER):
        return Payment(payer, payee, 31337, self.dollar.transfer(payee, amount, sender=payer).transaction)

    def rate(self, proof=None, sender=RATER, value=100, agent=None, **options):
        rated = self.agent if agent is None else agent
        return self.layer.reputation.give(rated, value, payment=proof, sender=sender, **options)

    def payments(self):
        return [rating.payment for rating in self.layer.index.history().ratings]

    def at_once(self, *calls, batcher=None):
        """Each call is a contract, a function and its arguments. Returns the one transaction's hash."""
        functions = [(contract.artifact.functions[name], arguments) for contract, name, arguments in calls]
        data = [function.selector + function.inputs.encode(arguments) for function, arguments in functions]
        batcher = batcher or Fixture(self.layer.chain, "Batcher", OTHER)
        receipt = batcher.send("run", [call[0].address for call in calls], data, sender=OTHER)
        assert receipt.success
        return receipt.transaction

    def signed(self, payer, payee, amount):
        signer = next(one for one in SIGNERS if one.address == payer)
        return self.dollar, REDEEM, self.dollar.authorize(signer, payee, amount)


@pytest.fixture
def stall(remote):
    return Stall(remote)


@pytest.fixture
def watched(node, proxy):
    """A second reader of the node, and the proxy that sees its requests."""
    through = proxy(node.url)
    index = TrustLayer.connect(through.url).index
    return through, lambda: [rating.payment for rating in index.history().ratings]


def file_of(proof, **changes):
    fields = {"fromAddress": proof.payer, "toAddress": proof.payee, "chainId": "31337"}
    return json.dumps({"proofOfPayment": fields | {"txHash": f"0x{proof.transaction.hex()}"} | changes}).encode()


def test_a_proven_payment_weighs_its_amount_under_paid(stall):
    stall.rate(stall.pay(4))
    stall.rate(sender=OTHER, value=0)
    assert stall.payments() == [4, None]
    assert stall.layer.score(stall.agent, "paid") == pytest.approx((4 + 8) / (4 + 16))


def test_robust_heeds_a_proven_complaint_more_than_an_unproven_one(stall):
    second = stall.layer.identity.register(sender=OWNER)
    stall.rate(stall.pay(8), value=0)
    stall.rate(sender=OTHER, value=0, agent=second)
    assert stall.layer.score(stall.agent, "robust") < stall.layer.score(second, "robust")


def test_a_payment_backs_one_rating_even_of_two_agents_with_one_owner(stall):
    second, proof = stall.layer.identity.register(sender=OWNER), stall.pay()
    for agent in (stall.agent, stall.agent, second):
        stall.rate(proof, agent=agent)
    assert stall.payments() == [4, None, None]


def test_revoking_a_rating_frees_its_payment_for_the_next(stall):
    first = stall.rate(proof := stall.pay())
    stall.rate(proof, value=20)
    stall.layer.reputation.revoke(stall.agent, first, sender=RATER)
    assert [(one.value, one.payment) for one in stall.layer.index.history().ratings] == [(0.2, 4)]


def test_nobody_can_use_or_spoil_the_payment_of_another(stall):
    proof = stall.pay()
    stall.rate(proof, sender=OTHER)
    stall.rate(proof._replace(payer=OTHER), sender=OTHER)
    stall.rate(proof)
    assert stall.payments() == [None, None, 4]


def test_false_proofs_count_for_nothing(stall):
    other_token = Dollar.deploy(stall.layer.chain, sender=OTHER)
    other_token.mint(RATER, 4, sender=RATER)
    elsewhere, true = stall.pay(payee=OTHER), stall.pay()
    false = {
        "no such transaction": true._replace(transaction=b"\x01" * 32),
        "another chain": true._replace(chain_id=8453),
        "another payee": elsewhere,
        "another payee, misnamed": elsewhere._replace(payee=OWNER),
        "the other way": true._replace(transaction=stall.pay(payer=OWNER, payee=RATER).transaction),
        "another token": true._replace(transaction=other_token.transfer(OWNER, 4, sender=RATER).transaction),
        "an approval": true._replace(transaction=stall.dollar.approve(OWNER, 4, sender=RATER).transaction),
        "no money": stall.pay(0),
    }
    for proof in (*false.values(), true):
        stall.rate(proof)
    assert dict(zip([*false, "true"], stall.payments(), strict=True)) == dict.fromkeys(false) | {"true": 4}


def test_a_payment_that_reverted_counts_for_nothing(stall, node):
    transfer = stall.dollar.artifact.functions["transfer"]
    data = transfer.selector + transfer.inputs.encode([OWNER, 10**30])
    message = {"from": RATER, "to": stall.dollar.address, "data": f"0x{data.hex()}", "gas": hex(100_000)}
    failed = bytes.fromhex(rpc(node.url, "eth_sendTransaction", message)["result"][2:])
    assert not stall.layer.chain.receipt(failed).success
    stall.rate(Payment(RATER, OWNER, 31337, failed))
    assert stall.payments() == [None]


def test_a_payment_backs_only_a_rating_that_follows_it(stall, node):
    transfer = stall.dollar.artifact.functions["transfer"]
    fields = {"to": stall.dollar.address, "data": transfer.selector + transfer.inputs.encode([OWNER, 4_000_000])}
    later = SIGNERS[1].sign_transaction(fields | {"nonce": 1, "gas": 100_000, "gasPrice": 10**10, "chainId": 31337})
    stall.rate(proof := Payment(RATER, OWNER, 31337, bytes(later.hash)))
    assert stall.payments() == [None]
    rpc(node.url, "eth_sendRawTransaction", later.raw_transaction.to_0x_hex())
    stall.rate(proof)
    assert stall.payments() == [None, 4]


def test_the_payee_is_the_wallet_or_owner_at_the_time_of_the_payment(stall):
    identity, ways = stall.layer.identity, (OWNER, WALLET, OTHER)
    proofs = [stall.pay(1, payee=payee) for payee in ways]
    identity.set_wallet(stall.agent, SIGNERS[3], sender=OWNER)
    proofs += [stall.pay(2, payee=payee) for payee in ways]
    identity.transfer(stall.agent, OTHER, sender=OWNER)
    proofs += [stall.pay(3, payee=payee) for payee in ways]
    for proof in proofs:
        stall.rate(proof)
    assert stall.payments() == [1, None, None, 2, 2, None, None, None, 3]


def test_an_agents_own_wallet_cannot_pay_it(stall):
    stall.layer.identity.set_wallet(stall.agent, SIGNERS[3], sender=OWNER)
    for payee in (WALLET, OWNER):
        stall.rate(stall.pay(payer=WALLET, payee=payee), sender=WALLET)
    assert stall.payments() == [None, None]


def test_in_a_batch_each_payer_counts_what_it_paid_less_what_came_back(stall):
    moves = [(RATER, OWNER, 3), (RATER, OWNER, 2), (WALLET, OWNER, 7), (OWNER, WALLET, 6), (RATER, OTHER, 50)]
    transaction = stall.at_once(*(stall.signed(*move) for move in moves))
    for payer in (RATER, WALLET):
        stall.rate(Payment(payer, OWNER, 31337, transaction), sender=payer)
    assert stall.payments() == [5, 1]


def test_an_order_counts_once_though_its_purchase_is_given_as_a_proof_too(stall):
    market = stall.layer.warrants
    order = market.buy(market.list(stall.agent, claim=80, price=10, sender=OWNER), sender=RATER)
    market.deliver(order, b"r" * 32, sender=OWNER)
    market.accept(order, sender=RATER)
    stall.rate(market.payment(order))
    stall.rate(market.payment(order), endpoint=market.reference(order))
    assert stall.payments() == [None, 10]


def test_a_transaction_that_also_bought_an_order_proves_nothing(stall):
    market = stall.layer.warrants
    listing = market.list(stall.agent, claim=80, price=10, sender=OWNER)
    batcher = Fixture(stall.layer.chain, "Batcher", WALLET)
    calls = [
        (stall.dollar, "mint", (batcher.address, 10_000_000)),
        (stall.dollar, "approve", (market.address, 10_000_000)),
        (market, "buy", (listing, bytes(32))),
        stall.signed(RATER, OWNER, 4),
    ]
    stall.rate(Payment(RATER, OWNER, 31337, stall.at_once(*calls, batcher=batcher)))
    assert stall.payments() == [None]


def test_a_stake_in_the_market_pays_no_agent_that_was_given_to_the_market(stall):
    market, identity = stall.layer.warrants, stall.layer.identity
    identity.send("transferFrom", OWNER, market.address, stall.agent, sender=OWNER)
    own, judge = (identity.register(sender=owner) for owner in (RATER, OTHER))
    staked = market.send("list", own, 80, 10**6, 1, 10**9, judge, sender=RATER)
    stall.rate(Payment(RATER, market.address, 31337, staked.transaction))
    assert stall.payments() == [None]


def test_a_file_must_be_inline_small_and_true_to_any_hash_it_was_given(stall, website):
    file = file_of(stall.pay())
    site, large = website({"/file": file}), file + b" " * 16_384
    stall.rate(file=file, uri=f"{site.url}/file")
    stall.rate(uri=inline(file), file_hash=keccak(b"another file"))
    stall.rate(file=large, uri=f"data:application/json;enc=gzip;base64,{b64encode(gzip.compress(large)).decode()}")
    stall.rate(uri="data:application/json;base64,!")
    stall.rate(uri=inline(file))
    assert (stall.payments(), site.asked) == ([None, None, None, None, 4], [])


PROOF = Payment(RATER, OWNER, 31337, b"\xab" * 32)


@pytest.mark.parametrize("changes", [{}, {"chainId": 31337}, {"toAddress": OWNER.lower()}, {"amount": "1000"}])
def test_a_proof_is_read_as_other_clients_write_it(changes):
    assert claimed_payment(file_of(PROOF, **changes)) == PROOF


@pytest.mark.parametrize(
    "file",
    [
        b"",
        b'["proofOfPayment"]',
        b'{"proofOfPayment": "yes"}',
        b'{"proofOfPayment": {}}',
        b'{"proofOfPayment": ' + b"[" * 5000,
        file_of(PROOF)[:-1],
        file_of(PROOF, txHash="0xab"),
        file_of(PROOF, fromAddress=None),
        file_of(PROOF, toAddress=[OWNER]),
        file_of(PROOF, chainId="9" * 5000),
    ],
    ids=range(10),
)
def test_a_malformed_proof_is_none(file):
    assert claimed_payment(file) is None


def test_the_node_is_asked_once_for_a_proof_and_never_for_one_that_is_plainly_false(stall, watched):
    through, payments = watched
    true = stall.pay()
    for proof in (true._replace(chain_id=1), true._replace(payer=OTHER), true._replace(payee=OTHER), true, true):
        stall.rate(proof)
    assert payments() == payments() == [None, None, None, 4, None]
    assert through.count(LOOKUP) == 1


def test_twenty_false_proofs_end_the_lookups_for_that_rater_alone(stall, watched, node):
    through, payments = watched
    for number in range(22):
        stall.rate(Payment(OTHER, OWNER, 31337, number.to_bytes(32)), sender=OTHER)
    stall.rate(stall.pay())
    rpc(node.url, "anvil_mine", 8)
    assert payments() == payments() == [None] * 22 + [4]
    assert through.count(LOOKUP) == 20 + 1


def test_a_receipt_that_a_lagging_node_lacks_is_asked_for_again(stall, watched):
    through, payments = watched
    stall.rate(stall.pay())
    through.faults[LOOKUP] = lambda request, forward: {"jsonrpc": "2.0", "id": 1, "result": None}
    assert payments() == [None]
    through.faults.clear()
    assert payments() == [4]


def test_a_node_that_refuses_receipts_is_an_error_but_one_receipt_too_large_is_left_out(stall, watched, caplog):
    through, payments = watched
    stall.rate(stall.pay())
    through.faults[LOOKUP] = lambda request, forward: refusal("upgrade your plan")
    with pytest.raises(NodeError, match="upgrade your plan"):
        payments()
    through.faults[LOOKUP] = lambda request, forward: refusal("response too large")
    assert payments() == [None]
    assert "is left out" in caplog.text


def test_a_payment_that_a_reorganisation_undoes_stops_counting(stall, node):
    before = rpc(node.url, "evm_snapshot")["result"]
    stall.rate(proof := stall.pay())
    assert stall.payments() == [4]
    rpc(node.url, "evm_revert", before)
    rpc(node.url, "evm_mine")
    stall.rate(proof)
    assert stall.payments() == [None]


def test_eth_tester_has_no_receipt_for_an_unknown_hash():
    assert Web3Chain(EthereumTesterProvider()).receipt(b"\x01" * 32) is None


def test_a_chain_in_this_process_has_no_hashes_and_so_no_proofs(layer):
    stall = Stall(layer)
    stall.rate(stall.pay())
    assert stall.payments() == [None]
