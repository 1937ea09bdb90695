"""Hashes and addresses, in the forms that users of web3 hold them."""

import json
import pickle

import eth_abi
import pytest
from eth_hash.auto import keccak
from hexbytes import HexBytes

from trustlayer import Fetcher, Payment, Subject, TrustLayerError, Unreadable
from trustlayer.chain import mnemonic_account
from trustlayer.chain.abi.codec import Layout
from trustlayer.chain.accounts import checksummed, to_hash
from trustlayer.offchain.feedback_file import claimed_payment, fetch_file

ALICE, BOB = "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266", "0x70997970C51812dc3A010C7d01b50e0d17dc79C8"
HASH = keccak(b"work")
KEY = bytes(mnemonic_account(0).key)
FORMS = {
    "0x": lambda raw: f"0x{raw.hex()}",
    "upper case": lambda raw: f"0X{raw.hex().upper()}",
    "no 0x": lambda raw: HexBytes(raw).hex(),
    "HexBytes": HexBytes,
    "bytearray": bytearray,
}
PROOF = {"fromAddress": ALICE, "toAddress": BOB, "chainId": "31337", "txHash": f"0x{HASH.hex()}"}

every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


def raw(address):
    return bytes.fromhex(address[2:])


@every_form
def test_the_codec_encodes_every_form_as_eth_abi_does_the_plain_one(form):
    for types, wrap in [(["address", "bytes32"], lambda value: value), (["address[]", "bytes32[]"], lambda one: [one])]:
        given = [wrap(form(raw(ALICE))), wrap(form(HASH))]
        assert Layout(types).encode(given) == eth_abi.encode(types, [wrap(ALICE), wrap(HASH)])


def test_an_account_a_contract_and_caip_10_text_are_addresses(layer):
    assert checksummed(mnemonic_account(0)) == checksummed(f"eip155:1:{ALICE.lower()}") == ALICE
    assert checksummed(layer.dollar) == layer.dollar.address
    before = layer.dollar.balance(mnemonic_account(1))
    layer.dollar.transfer(f"eip155:31337:{BOB}", 1, sender=mnemonic_account(0))
    with pytest.raises(TrustLayerError, match="an account on chain 1, and this is chain 31337"):
        layer.dollar.transfer(f"eip155:1:{BOB}", 1, sender=ALICE)
    assert layer.dollar.balance(BOB) == before + 1


@every_form
def test_validations_certificates_and_nonces_take_every_form(layer, form):
    validation, bob = layer.validation, form(raw(BOB))
    agent = layer.identity.register(sender=ALICE)
    assert validation.request(agent, bob, form(HASH), sender=ALICE) == HASH
    with pytest.raises(TrustLayerError, match=f"did not answer 0x{HASH.hex()}"):
        validation.wait(form(HASH), timeout=0)
    validation.respond(form(HASH), 80, response_hash=form(HASH), sender=bob)
    assert validation.status(form(HASH))[:4] == (BOB, agent, 80, HASH)
    assert validation.requests_to(bob) == [HASH]
    assert validation.summary(agent, validators=[bob]) == validation.summary(agent)
    assert validation.summary(agent, validators=bob) == validation.summary(agent)

    layer.certificates.request(agent, bob, Subject("model"), sender=ALICE)
    layer.certificates.issue(agent, Subject("model"), {"honesty": "pass"}, form(HASH), sender=bob)
    assert layer.certificates.check(agent, [bob]).certificate.evidence_hash == HASH
    assert layer.certificates.check(agent, bob) and layer.certificates.check(agent, mnemonic_account(1))
    assert len(layer.certificates.of(agent, [bob, BOB])) == 1

    signed = layer.dollar.authorize(mnemonic_account(0), bob, 1, nonce=form(HASH))
    assert signed == layer.dollar.authorize(mnemonic_account(0), BOB, 1, nonce=HASH)
    assert Fetcher().fetch("data:,work", form(HASH)) == b"work"


@every_form
@pytest.mark.parametrize("chain_id", [31337, "31337", "0x7a69", "eip155:31337"])
def test_a_payment_in_any_form_is_written_as_the_standard_has_it(layer, form, chain_id):
    payment = Payment(form(raw(ALICE)), mnemonic_account(1), chain_id, form(HASH))
    agent = layer.identity.register(sender=BOB)
    index = layer.reputation.give(agent, 90, payment=payment, sender=ALICE)
    assert json.loads(layer.reputation.file(agent, ALICE, index))["proofOfPayment"] == PROOF
    assert pickle.loads(pickle.dumps(payment._replace(transaction=form(HASH)))) == (ALICE, BOB, 31337, HASH)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: to_hash(ALICE), "is 20 bytes, like an address"),
        (lambda: to_hash(HASH.hex()[1:]), "63 hex digits"),
        (lambda: to_hash("0x0x" + HASH.hex()), "text with 'x' in it"),
        (lambda: to_hash({"transactionHash": HASH}), "of type dict"),
        (lambda: Payment(ALICE, BOB, "base", HASH), "a chain's id is a whole number"),
        (lambda: Payment(ALICE, BOB, True, HASH), "a chain's id is a whole number"),
        (lambda: Payment(f"eip155:1:{ALICE}", BOB, 8453, HASH), "an account on chain 1"),
        (lambda: Payment(ALICE, BOB[:-2] + "c8", 1, HASH), "wrong checksum"),
    ],
)
def test_a_wrong_value_gets_an_error_that_names_the_cause(make, message):
    with pytest.raises(TrustLayerError, match=message):
        make()


@pytest.mark.parametrize(
    "secret",
    [
        KEY,
        HexBytes(KEY),
        bytearray(KEY),
        KEY.hex(),
        f"0x{KEY.hex()}0",
        f"'{KEY.hex()}'",
        int.from_bytes(KEY),
        [KEY.hex()],
    ],
    ids=range(8),
)
def test_no_error_quotes_what_may_be_a_key(layer, secret):
    calls = [
        lambda: layer.dollar.balance(secret),
        lambda: layer.identity.set_operator(BOB, secret, sender=ALICE),
        lambda: Payment(ALICE, BOB, secret, HASH),
        lambda: layer.validation.status([secret]),
        lambda: layer.reputation.read("getSummary", 0, [secret], "", ""),
    ]
    for call in calls:
        with pytest.raises(TrustLayerError) as caught:
            call()
        for spelling in (KEY.hex(), repr(KEY)[2:], str(int.from_bytes(KEY))):
            assert spelling[:12] not in str(caught.value)


@pytest.mark.parametrize(
    "file",
    [
        json.dumps({"proofOfPayment": PROOF}, indent=2).encode("utf-8-sig"),
        json.dumps({"proofOfPayment": PROOF}).encode("utf-16"),
        json.dumps({"proof_of_payment": PROOF}).encode(),
        *(
            json.dumps({"proofOfPayment": PROOF | change}).encode()
            for change in (
                {"chainId": 31337},
                {"chainId": "eip155:31337"},
                {"fromAddress": f"eip155:31337:{ALICE}", "toAddress": BOB.lower()},
                {"txHash": HASH.hex().upper(), "amount": "1"},
            )
        ),
    ],
    ids=range(7),
)
def test_other_clients_proofs_are_read(file):
    assert claimed_payment(file) == (ALICE, BOB, 31337, HASH)


@pytest.mark.parametrize(
    "change", [{"chainId": None}, {"txHash": 7}, {"toAddress": f"eip155:1:{BOB}"}, {"toAddress": []}]
)
def test_a_malformed_proof_is_none(change):
    assert claimed_payment(json.dumps({"proofOfPayment": PROOF | change}).encode()) is None


def test_a_file_that_is_hashed_as_agent0_does_it_matches_and_another_does_not(gateway):
    server, file = gateway(), {"value": 87.5, "text": "Très bien", "proofOfPayment": PROOF}
    fetcher, published = Fetcher(ipfs_gateway=server.url), json.dumps(file, indent=2).encode()
    promised = keccak(json.dumps(file, sort_keys=True).encode())
    for feedback_hash in (promised, keccak(published), bytes(32)):
        assert fetch_file(server.add(published), feedback_hash, fetcher) == published
    with pytest.raises(Unreadable, match="does not match its hash"):
        fetch_file(server.add(published.replace(b"87.5", b"8")), promised, fetcher)
