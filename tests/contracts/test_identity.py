"""The standard's rules for an agent's wallet."""

import pytest

from tests.support import Fixture, reverts, wallet_signature
from trustlayer.chain import ZERO_ADDRESS
from trustlayer.chain.abi.artifact import revert_reason

CURVE_ORDER = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141


@pytest.fixture
def set_wallet(layer):
    """Account 0 owns agent 0, and account 1 is the new wallet."""
    owner, wallet = layer.accounts[:2]
    layer.identity.register(sender=owner)

    def send(lead=60, signer=1, signed_owner=owner, sender=owner, wallet=wallet, tamper=lambda signature: signature):
        deadline = layer.chain.now() + lead
        signature = tamper(wallet_signature(layer, signer, 0, wallet, signed_owner, deadline))
        layer.identity.send("setAgentWallet", 0, wallet, deadline, signature, sender=sender)
        return layer.identity.wallet(0)

    return send


@pytest.mark.parametrize("lead", [0, 300])
def test_both_ends_of_the_deadline_window_pass(layer, set_wallet, lead):
    assert set_wallet(lead) == layer.accounts[1]


@pytest.mark.parametrize(("lead", "reason"), [(-1, "expired"), (301, "deadline too far")])
def test_a_deadline_outside_the_window_is_refused(set_wallet, lead, reason):
    with reverts(reason):
        set_wallet(lead)


def high_s(signature):
    s = CURVE_ORDER - int.from_bytes(signature[32:64])
    return signature[:32] + s.to_bytes(32) + bytes([55 - signature[64]])


@pytest.mark.parametrize(
    "tamper",
    [high_s, lambda sig: sig[:64] + bytes([sig[64] - 27]), lambda sig: sig[:64], lambda sig: b""],
    ids=["high s", "v of 0 or 1", "64 bytes", "empty"],
)
def test_only_a_canonical_signature_passes(set_wallet, tamper):
    with reverts("invalid wallet sig"):
        set_wallet(tamper=tamper)


def test_the_new_wallet_must_sign_even_if_it_is_the_owner(layer, set_wallet):
    with reverts("invalid wallet sig"):
        set_wallet(wallet=layer.accounts[0], signer=1)
    assert set_wallet(wallet=layer.accounts[0], signer=0) == layer.accounts[0]


def test_the_zero_address_is_no_wallet(set_wallet):
    with reverts("bad wallet"):
        set_wallet(wallet=ZERO_ADDRESS)


def test_the_signature_names_the_owner_even_when_an_operator_sends_it(layer, set_wallet):
    operator = layer.accounts[2]
    with reverts("Not authorized"):
        set_wallet(sender=operator)
    layer.identity.set_operator(operator, sender=layer.accounts[0])
    with reverts("invalid wallet sig"):
        set_wallet(sender=operator, signed_owner=operator)
    assert set_wallet(sender=operator) == layer.accounts[1]


def test_a_signature_can_be_used_again_until_its_deadline(layer, set_wallet):
    set_wallet()
    layer.identity.unset_wallet(0, sender=layer.accounts[0])
    assert layer.identity.wallet(0) is None
    assert set_wallet() == layer.accounts[1]


def test_a_contract_wallet_consents_by_erc_1271(layer, set_wallet):
    wallet = Fixture(layer.chain, "YesWallet").address
    with reverts("invalid wallet sig"):
        set_wallet(wallet=wallet, tamper=lambda _: b"no")
    with reverts("invalid wallet sig"):
        set_wallet(wallet=layer.dollar.address, tamper=lambda _: b"yes")
    assert set_wallet(wallet=wallet, tamper=lambda _: b"yes") == wallet


def test_the_wallet_is_twenty_raw_bytes_under_an_exact_key_and_no_controller(layer, set_wallet):
    wallet = set_wallet()
    assert layer.identity.metadata(0, "agentWallet") == bytes.fromhex(wallet[2:])
    assert not layer.identity.is_controller(0, wallet)
    with reverts("reserved key"):
        layer.identity.set_metadata(0, "agentWallet", b"x", sender=layer.accounts[0])
    layer.identity.set_metadata(0, "AgentWallet", b"x", sender=layer.accounts[0])
    assert layer.identity.wallet(0) == wallet


def test_even_a_transfer_to_the_same_owner_clears_the_wallet_first(layer, set_wallet):
    set_wallet()
    receipt = layer.identity.transfer(0, layer.accounts[0], sender=layer.accounts[0])
    assert [event.name for event in layer.identity.events(receipt.block)] == ["MetadataSet", "Transfer"]
    assert layer.identity.wallet(0) is None


def test_a_contract_that_takes_no_tokens_cannot_register(layer):
    wallet = Fixture(layer.chain, "YesWallet")
    receipt = wallet.send("register", layer.identity.address, sender=layer.accounts[0])
    assert revert_reason(receipt.output) == f"ERC721InvalidReceiver({wallet.address})"


def test_an_agent_passed_on_from_the_receiver_hook_keeps_no_wallet(layer):
    Fixture(layer.chain, "Flipper").send("register", layer.identity.address, sender=layer.accounts[3])
    assert (layer.identity.owner(0), layer.identity.wallet(0)) == (layer.accounts[3], None)


def test_the_signing_domain_is_the_standards(layer):
    domain = [b"\x0f", "ERC8004IdentityRegistry", "1", 31337, layer.identity.address, bytes(32), []]
    assert layer.identity.read("eip712Domain") == domain
