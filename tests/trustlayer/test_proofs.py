"""Proofs of payment, on a real node. Each expected payment is what the test itself paid."""

import gzip
import json
from base64 import b64encode

import pytest
from eth_utils import keccak
from web3 import EthereumTesterProvider

from tests.support import Fixture, rpc
from trustlayer import Fetcher, NodeError, Payment, TrustLayer, TrustLayerError
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.remote.chain import Web3Chain
from trustlayer.clients.deployments import USDC
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.reputation import ReputationRegistry
from trustlayer.clients.token import Dollar
from trustlayer.index.claims import MAX_FILE_BYTES
from trustlayer.offchain.documents import inline
from trustlayer.offchain.feedback_file import claimed_payment

SIGNERS = [mnemonic_account(index) for index in range(4)]
OWNER, RATER, OTHER, WALLET = (signer.address for signer in SIGNERS)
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
        return payments(self.layer)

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


def payments(layer):
    return [rating.payment for rating in layer.index.history().ratings]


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
    refund = stall.pay(payer=OWNER, payee=RATER)  # which the rater then spends elsewhere
    elsewhere, true = stall.pay(payee=OTHER), stall.pay()
    false = {
        "no such transaction": true._replace(transaction=b"\x01" * 32),
        "another chain": true._replace(chain_id=8453),
        "another payee": elsewhere,
        "another payee, misnamed": elsewhere._replace(payee=OWNER),
        "the other way": true._replace(transaction=refund.transaction),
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


def test_of_a_transaction_that_also_bought_an_order_only_the_direct_payment_counts(stall):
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
    assert stall.payments() == [4]


def test_a_stake_in_the_market_pays_no_agent_that_was_given_to_the_market(stall):
    market, identity = stall.layer.warrants, stall.layer.identity
    identity.send("transferFrom", OWNER, market.address, stall.agent, sender=OWNER)
    own, judge = (identity.register(sender=owner) for owner in (RATER, OTHER))
    staked = market.send("list", own, 80, 10**6, 1, 10**9, judge, sender=RATER)
    stall.rate(Payment(RATER, market.address, 31337, staked.transaction))
    assert stall.payments() == [None]


def test_a_file_must_be_small_and_true_to_any_hash_it_was_given(stall):
    file = file_of(stall.pay())
    large = file + b" " * MAX_FILE_BYTES
    stall.rate(uri=inline(file), file_hash=keccak(b"another file"))
    stall.rate(file=large, uri=f"data:application/json;enc=gzip;base64,{b64encode(gzip.compress(large)).decode()}")
    stall.rate(uri="data:application/json;base64,!")
    stall.rate(uri=inline(file))
    assert stall.payments() == [None, None, None, 4]


def test_a_proof_on_ipfs_or_the_web_counts_and_is_kept_in_the_index(stall, node, gateway, website, tmp_path):
    ipfs, files = gateway(), [file_of(stall.pay(amount)) for amount in (4, 5)]
    site = website({"/file": files[1]})
    stall.rate(file=files[0], uri=ipfs.add(files[0]))
    stall.rate(file=files[1], uri=f"{site.url}/file")
    fetcher = Fetcher(allow_private=True, ipfs_gateway=ipfs.url)
    assert payments(TrustLayer.connect(node.url, index=tmp_path / "index", fetcher=fetcher)) == [4, 5]

    ipfs.fault, site.pages = 429, {}
    assert payments(TrustLayer.connect(node.url, index=tmp_path / "index", fetcher=fetcher)) == [4, 5]
    assert site.asked == ["/file"]


def test_a_file_that_cannot_be_had_is_unknown_and_counts_once_it_can(stall, node, gateway):
    ipfs, file = gateway(), file_of(stall.pay())
    stall.rate(file=file, uri=ipfs.add(file))
    layer = TrustLayer.connect(node.url, fetcher=Fetcher(ipfs_gateway=ipfs.url))
    ipfs.fault = 503
    assert [(one.paid, one.unchecked) for one in layer.index.rank()] == [(0, 1)]
    ipfs.fault = None
    assert [(one.paid, one.unchecked) for one in layer.index.rank()] == [(4, 0)]


def test_no_server_is_asked_for_a_rater_who_never_paid_nor_a_private_one_by_default(stall, node, website):
    file = file_of(stall.pay())
    site = website({"/unpaid": file, "/paid": file})
    stall.rate(file=file, uri=f"{site.url}/unpaid", sender=OTHER)
    stall.rate(file=file, uri=f"{site.url}/paid")
    assert (stall.payments(), site.asked) == ([None, None], [])
    assert payments(TrustLayer.connect(node.url, fetcher=Fetcher(allow_private=True))) == [None, 4]
    assert site.asked == ["/paid"]


def test_with_no_market_payments_count_in_a_named_token_or_the_chains_usdc(anvil):
    url = anvil("--chain-id", 8453)
    chain = Web3Chain(url, SIGNERS)
    identity = IdentityRegistry.deploy(chain, sender=OWNER)
    reputation = ReputationRegistry.deploy(chain, identity.address, sender=OWNER)
    own = Dollar.deploy(chain, sender=OWNER)
    agent, found = identity.register(sender=OWNER), {"identity": identity.address, "reputation": reputation.address}

    def pay_and_rate(token, amount):
        token.mint(RATER, amount, sender=RATER)
        proof = Payment(RATER, OWNER, 8453, token.transfer(OWNER, amount, sender=RATER).transaction)
        reputation.give(agent, 100, payment=proof, sender=RATER)

    pay_and_rate(own, 4)
    assert payments(TrustLayer.connect(url, **found, first_block=0)) == [None]
    rpc(url, "anvil_setCode", USDC[8453], rpc(url, "eth_getCode", own.address, "latest")["result"])
    pay_and_rate(Dollar(chain, USDC[8453]), 5)
    assert payments(TrustLayer.connect(url, **found, first_block=0)) == [None, 5]
    assert payments(TrustLayer.connect(url, **found, first_block=0, token=own.address.lower())) == [4, None]
    with pytest.raises(TrustLayerError, match="no ERC-20 token at"):
        payments(TrustLayer.connect(url, **found, first_block=0, token=OTHER))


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


def test_a_proof_needs_no_receipt_which_nodes_forget(stall, node, proxy):
    stall.rate(stall.pay())
    through = proxy(node.url)
    assert payments(TrustLayer.connect(through.url)) == [4]
    assert through.count("eth_getTransactionReceipt") == 0


def test_transfers_that_the_index_holds_are_not_asked_for_again(stall, node, proxy, tmp_path):
    stall.rate(stall.pay())
    rated_in = int(rpc(node.url, "eth_blockNumber")["result"], 16)
    rpc(node.url, "anvil_mine", 40)
    through = proxy(node.url)
    for _ in range(2):
        through.seen.clear()
        assert payments(TrustLayer.connect(through.url, index=tmp_path / "index")) == [4]
    asked = [request["params"][0] for request in through.seen if request["method"] == "eth_getLogs"]
    of_token = [one for one in asked if stall.dollar.address.lower() in str(one["address"]).lower()]
    assert min(int(one["fromBlock"], 16) for one in of_token) > rated_in


def test_a_node_that_has_pruned_the_transfers_is_refused_and_leaves_no_mark_on_the_index(stall, node, proxy, tmp_path):
    stall.rate(stall.pay())
    rpc(node.url, "anvil_mine", 40)
    TrustLayer.connect(node.url, index=tmp_path / "index").index.sync()
    through = proxy(node.url)
    through.faults["eth_getLogs"] = lambda request, forward: {"jsonrpc": "2.0", "id": 1, "result": []}
    with pytest.raises(NodeError, match="old logs"):
        payments(TrustLayer.connect(through.url, index=tmp_path / "index"))
    assert payments(TrustLayer.connect(node.url, index=tmp_path / "index")) == [4]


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
