"""The market, the Identity Registry and the chain take hashes and addresses as web3's users hold them."""

import pytest
from eth_utils import keccak
from hexbytes import HexBytes

from tests.support import Shop
from trustlayer import IdentityRegistry, TrustLayer, TrustLayerError
from trustlayer.chain.accounts import mnemonic_account

FORMS = {"HexBytes": HexBytes, "hex": lambda raw: f"0x{raw.hex()}", "bare hex": lambda raw: raw.hex().upper()}
each_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture(params=["layer", "remote"])
def any_layer(request):
    return request.getfixturevalue(request.param)


@each_form
def test_an_order_runs_with_hashes_in_any_form(layer, form):
    shop, task, result, salt, reasons = Shop(layer), *(keccak(bytes([byte])) for byte in range(4))
    market, seller, buyer = shop.market, form(bytes(HexBytes(shop.seller))), shop.buyer
    order = market.buy(shop.listing, form(task), sender=buyer)
    market.deliver(order, form(result), sender=seller)
    market.challenge(order, sender=buyer)
    request = market.bind(order, salt=form(salt), no_result=True, sender=seller)
    market.give_verdict(order, 90, response_hash=form(reasons), sender=shop.judge)
    market.settle(order, sender=buyer)
    assert (next(market.find("Bought")).args["taskHash"], market.order(order).result_hash) == (task, result)
    assert request == market.request_hash(order, salt) == market.request_hash(order, form(salt))
    assert layer.validation.status(request).response_hash == reasons
    assert market.credit(seller) == market.credit(shop.seller) > 0


@pytest.mark.parametrize(
    "form",
    [lambda one: one, lambda one: HexBytes(one.address), lambda one: f"eip155:31337:{one.address.lower()}"],
    ids=["an account", "HexBytes", "CAIP-10"],
)
def test_an_agent_changes_hands_with_addresses_in_any_form(layer, form):
    alice, bob, carol = map(mnemonic_account, range(3))
    identity, agent = layer.identity, layer.identity.register(sender=alice.address)
    identity.set_operator(form(carol), sender=alice.address)
    consent = identity.consent(agent, form(carol))
    signature = carol.sign_typed_data(full_message=consent.typed_data).signature
    identity.set_wallet(agent, consent, signature.to_0x_hex(), sender=alice.address)
    assert identity.wallet(agent) == carol.address
    identity.approve(agent, form(bob), sender=carol.address)
    identity.transfer(agent, form(bob), sender=bob.address)
    assert list(identity.owned_by(form(bob))) == [agent]


def test_an_agent_is_not_given_to_an_address_on_another_chain(layer):
    alice, bob = layer.accounts[:2]
    with pytest.raises(TrustLayerError, match="chain 8453"):
        layer.identity.transfer(layer.identity.register(sender=alice), f"eip155:8453:{bob}", sender=alice)


def test_a_transaction_is_looked_up_by_its_hash_in_any_form(remote):
    sent = remote.chain.send(*remote.accounts[:2])
    for form in FORMS.values():
        assert remote.chain.wait(form(sent.transaction)) == remote.chain.receipt(form(sent.transaction)) == sent
    with pytest.raises(TrustLayerError, match="the transaction's hash"):
        remote.chain.wait("0x1234")


@each_form
def test_the_chain_takes_topics_and_data_in_any_form(any_layer, form):
    alice, bob = any_layer.accounts[:2]
    chain, dollar, padded = any_layer.chain, any_layer.dollar, bytes(12) + bytes(HexBytes(bob))
    start, transfer = chain.height() + 1, keccak(b"Transfer(address,address,uint256)")
    chain.send(alice, dollar.address, form(keccak(b"transfer(address,uint256)")[:4] + padded + (7).to_bytes(32)))
    [log] = chain.logs(dollar.address, [form(transfer), None, [form(padded), form(bytes(32))]], start)
    assert int.from_bytes(log.data) == 7
    assert int.from_bytes(chain.call(dollar.address, form(keccak(b"decimals()")[:4])).output) == 6


def test_no_sender_or_contract_may_be_named_on_another_chain(any_layer):
    alice, chain, deployment = any_layer.accounts[0], any_layer.chain, any_layer.deployment
    for call in (
        lambda: any_layer.identity.register(sender=f"eip155:1:{alice}"),
        lambda: chain.send(alice, f"eip155:1:{alice}", value=1),
        lambda: IdentityRegistry(chain, f"eip155:1:{deployment.identity}"),
        lambda: TrustLayer(chain, deployment._replace(token=f"eip155:1:{alice}")),
    ):
        with pytest.raises(TrustLayerError, match="an account on chain 1, and this is chain 31337"):
            call()
    given = deployment._replace(identity=HexBytes(deployment.identity), warrants=f"eip155:31337:{deployment.warrants}")
    again = TrustLayer(chain, given, accounts=[mnemonic_account(0)])
    assert (again.deployment, again.accounts) == (deployment, [alice])
