"""EIP-3009. The signatures are eth-account's, made from the EIP's own types."""

import pytest
from eth_account.messages import encode_typed_data

from tests.support import Fixture, reverts
from trustlayer import TrustLayer, TrustLayerError
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.clients.token import Authorization, Dollar

PAYER, PAYEE, STRANGER = map(mnemonic_account, range(3))
NONCE = b"n" * 32
MILLION = 1_000_000
FIELDS = {
    "from": "address",
    "to": "address",
    "value": "uint256",
    "validAfter": "uint256",
    "validBefore": "uint256",
    "nonce": "bytes32",
}
ANY_SIGNATURE = "transferWithAuthorization(address,address,uint256,uint256,uint256,bytes32,bytes)"


def typed(dollar, kind, fields, values, **domain):
    ours = {"name": "Test Dollar", "version": "1", "chainId": 31337, "verifyingContract": dollar.address}
    types = {kind: [{"name": name, "type": type_} for name, type_ in fields.items()]}
    return encode_typed_data(ours | domain, types, dict(zip(fields, values, strict=True)))


def sign(signer, message):
    signed = signer.sign_message(message)
    return signed.v, signed.r.to_bytes(32), signed.s.to_bytes(32)


def signed(dollar, kind="Transfer", signer=PAYER, after=0, before=2**40, **domain):
    """For 2.50."""
    values = (PAYER.address, PAYEE.address, 2_500_000, after, before, NONCE)
    return Authorization(*values, *sign(signer, typed(dollar, f"{kind}WithAuthorization", FIELDS, values, **domain)))


def cancel(dollar, signer):
    fields, values = {"authorizer": "address", "nonce": "bytes32"}, (PAYER.address, NONCE)
    signature = sign(signer, typed(dollar, "CancelAuthorization", fields, values))
    dollar.send("cancelAuthorization", *values, *signature, sender=STRANGER.address)


def gains(dollar):
    return [dollar.balance(party.address) - MILLION for party in (PAYER, PAYEE, STRANGER)]


@pytest.fixture
def dollar(layer):
    return layer.dollar


def test_anyone_may_send_a_signed_payment_but_only_once(engine):
    dollar = TrustLayer.local(engine).dollar
    assert not dollar.read("authorizationState", PAYER.address, NONCE)
    dollar.redeem(signed(dollar), sender=STRANGER.address)
    assert dollar.read("authorizationState", PAYER.address, NONCE)
    with reverts("ERC3009UsedAuthorization"):
        dollar.redeem(signed(dollar), sender=PAYEE.address)
    assert gains(dollar) == [-2.5, 2.5, 0]


def test_the_token_that_the_node_places_at_genesis_signs_with_its_fixed_address(remote):
    dollar = remote.dollar
    assert dollar.address == "0x7e57000000000000000000000000000000000001"
    assert (dollar.read("name"), dollar.read("version")) == ("Test Dollar", "1")
    assert dollar.read("DOMAIN_SEPARATOR") == typed(dollar, "Any", {"x": "bool"}, [True]).header
    dollar.redeem(signed(dollar), sender=STRANGER.address)
    assert gains(dollar) == [-2.5, 2.5, 0]


@pytest.mark.parametrize("nonce", [NONCE, int.from_bytes(NONCE)])
def test_authorize_signs_what_eth_account_signs(dollar, nonce):
    assert dollar.authorize(PAYER, PAYEE.address.lower(), "2.5", nonce=nonce, valid_before=2**40) == signed(dollar)


def test_by_default_each_authorization_is_new_and_never_lapses(dollar):
    payments = [dollar.authorize(PAYER, PAYEE.address, 1) for _ in range(2)]
    dollar.chain.advance(10**9)
    for payment in payments:
        dollar.redeem(payment, sender=PAYEE.address)
    assert gains(dollar) == [-2, 2, 0]


@pytest.mark.parametrize(("after", "before"), [(0, 9), (5, 9), (-9, 0), (-9, -5)])
def test_a_payment_holds_only_strictly_between_its_two_times(dollar, after, before):
    now = dollar.chain.now()
    with reverts("ERC3009InvalidAuthorizationTime"):
        dollar.redeem(signed(dollar, after=now + after, before=now + before), sender=PAYEE.address)
    dollar.redeem(signed(dollar, after=now - 1, before=now + 1), sender=PAYEE.address)


@pytest.mark.parametrize(
    "fault", [{"signer": STRANGER}, {"chainId": 1}, {"verifyingContract": PAYEE.address}, {"kind": "Receive"}]
)
def test_a_signature_by_or_for_another_moves_nothing(dollar, fault):
    with reverts("ERC3009InvalidSignature"):
        dollar.redeem(signed(dollar, **fault), sender=PAYEE.address)


@pytest.mark.parametrize("change", [{"payee": STRANGER.address}, {"units": 2_500_001}, {"valid_before": 2**41}])
def test_an_altered_payment_moves_nothing(dollar, change):
    with reverts("ERC3009InvalidSignature"):
        dollar.redeem(signed(dollar)._replace(**change), sender=STRANGER.address)


def test_only_the_payee_may_receive(dollar):
    with reverts("ERC20InvalidReceiver"):
        dollar.send("receiveWithAuthorization", *signed(dollar, "Receive"), sender=STRANGER.address)
    dollar.send("receiveWithAuthorization", *signed(dollar, "Receive"), sender=PAYEE.address)
    assert gains(dollar) == [-2.5, 2.5, 0]


def test_only_the_payer_may_cancel_and_then_nothing_moves(dollar):
    with reverts("ERC3009InvalidSignature"):
        cancel(dollar, STRANGER)
    cancel(dollar, PAYER)
    with reverts("ERC3009UsedAuthorization"):
        dollar.redeem(signed(dollar), sender=PAYEE.address)


def test_both_forms_of_a_signature_spend_the_same_nonce(dollar):
    *transfer, v, r, s = signed(dollar)
    dollar.send(ANY_SIGNATURE, *transfer, r + s + bytes([v]), sender=STRANGER.address)
    with reverts("ERC3009UsedAuthorization"):
        dollar.redeem(signed(dollar), sender=STRANGER.address)
    assert gains(dollar) == [-2.5, 2.5, 0]


def test_a_contract_wallet_pays_only_what_it_approves(dollar):
    wallet = Fixture(dollar.chain, "YesWallet").address
    dollar.mint(wallet, 3, sender=PAYER.address)
    transfer = (wallet, PAYEE.address, 3 * MILLION, 0, 2**40, NONCE)
    with reverts("ERC3009InvalidSignature"):
        dollar.send(ANY_SIGNATURE, *transfer, b"no", sender=STRANGER.address)
    dollar.send(ANY_SIGNATURE, *transfer, b"yes", sender=STRANGER.address)
    assert gains(dollar) == [0, 3, 0]


@pytest.mark.parametrize("fault", [{"nonce": b"short"}, {"nonce": -1}, {"nonce": 2**256}, {"valid_before": 1.5}])
def test_terms_that_the_token_cannot_hold_are_refused(dollar, fault):
    with pytest.raises(TrustLayerError, match=r"nonce (is|must be) 32 bytes|not a uint256"):
        dollar.authorize(PAYER, PAYEE.address, 1, **fault)


def test_a_token_without_signed_payments_says_so(layer):
    plain = Dollar(layer.chain, layer.reputation.address)
    plain.decimals = 6
    with pytest.raises(TrustLayerError, match="takes no signed payments"):
        plain.authorize(PAYER, PAYEE.address, 1)
