import base64
import decimal
import json
import pickle
from decimal import Decimal
from functools import partial

import pytest
from eth_utils import keccak

from tests.support import Shop
from trustlayer import Registration, Reverted, Service, Status, TrustLayer, TrustLayerError
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.clients.reputation import ReputationRegistry
from trustlayer.rules import Mean, Trimmed


@pytest.fixture
def agent(layer):
    return layer.identity.register(sender=layer.accounts[0])


def test_the_same_code_registers_rates_and_scores_on_each_engine(engine):
    layer = TrustLayer.local(engine)
    alice, bob = layer.accounts[:2]
    agent = layer.identity.register(Registration(name="Translator", description="..."), sender=alice)
    assert layer.reputation.give(agent, "87.5", tag="starred", sender=bob) == 1
    assert layer.score(agent, rule="beta") == pytest.approx(1.875 / 3)


def test_a_registration_is_stored_inline_with_the_standards_keys(layer):
    file = Registration(
        name="Ü", services=[Service(name="web", endpoint="https://a.example")], supported_trust=["reputation"]
    )
    layer.identity.register(sender=layer.accounts[1])
    agent = layer.identity.register(file, metadata={"k": b"v"}, sender=layer.accounts[0])
    prefix, encoded = layer.identity.uri(agent).split(",")
    assert prefix == "data:application/json;base64"
    assert json.loads(base64.b64decode(encoded)) == {
        "type": "https://eips.ethereum.org/EIPS/eip-8004#registration-v1",
        "name": "Ü",
        "description": "",
        "image": "",
        "services": [{"name": "web", "endpoint": "https://a.example"}],
        "registrations": [{"agentId": 1, "agentRegistry": f"eip155:31337:{layer.identity.address}"}],
        "supportedTrust": ["reputation"],
    }
    assert (layer.identity.agents(), layer.identity.metadata(agent, "k")) == ([0, 1], b"v")
    layer.identity.update(agent, "ipfs://x", sender=layer.accounts[0])
    assert layer.identity.uri(agent) == "ipfs://x"


def test_a_wallet_signs_against_the_chains_clock(layer, agent):
    layer.chain.advance(10**8)
    layer.identity.set_wallet(agent, mnemonic_account(4), sender=layer.accounts[0])
    assert layer.identity.wallet(agent) == layer.accounts[4]


def test_a_revert_carries_its_decoded_reason_even_across_processes(layer, agent):
    with pytest.raises(Reverted, match=r"ReputationRegistry\.giveFeedback reverted: Self-feedback not allowed"):
        layer.reputation.give(agent, 1, sender=layer.accounts[0])
    with pytest.raises(Reverted) as caught:
        layer.reputation.give(7, 1, sender=layer.accounts[0])
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.reason, error.data.hex()) == ("ERC721NonexistentToken(7)", f"7e273289{7:064x}")


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        (87.5, [875, 1]),
        (0.1, [1, 1]),
        ("7.480", [7480, 3]),
        (Decimal("-1E+2"), [-100, 0]),
        ("1" * 20 + ".5", [int("1" * 20 + "5"), 1]),
    ],
)
def test_values_are_exact_whatever_the_decimal_precision(layer, agent, given, stored):
    rater = layer.accounts[1]
    with decimal.localcontext(prec=2):
        layer.reputation.give(agent, given, sender=rater)
        value = layer.reputation.get(agent, rater, 1).value
    assert layer.reputation.read("readFeedback", agent, rater, 1)[:2] == stored
    assert value == Decimal(str(given))


@pytest.mark.parametrize("value", ["good", float("nan"), "1e999999999", 10**60, None])
def test_what_is_no_value_is_refused_before_it_is_sent(layer, agent, value):
    height = layer.chain.height()
    with pytest.raises(TrustLayerError, match="is not a"):
        layer.reputation.give(agent, value, sender=layer.accounts[1])
    assert layer.chain.height() == height


@pytest.mark.parametrize("amount", ["0.0000001", -1])
def test_money_is_never_rounded_or_negative(layer, amount):
    with pytest.raises(TrustLayerError, match="not an amount of money"):
        layer.dollar.transfer(layer.accounts[1], amount, sender=layer.accounts[0])


def test_feedback_is_read_filtered_revoked_and_answered(layer, agent):
    owner, bob, carol = layer.accounts[:3]
    reputation = layer.reputation
    assert reputation.summary(agent) == (0, None)
    reputation.give(agent, 80, sender=bob)
    reputation.give(agent, 5, tag="star", sender=bob)
    reputation.give(agent, 0, sender=carol)
    reputation.revoke(agent, 1, sender=carol)
    reputation.respond(agent, bob, 2, "ipfs://why", sender=owner)
    assert reputation.feedback(agent, tag="star") == [(bob, 2, 5, "star", "", False)]
    assert len(reputation.feedback(agent, revoked=True)) == 3
    assert reputation.summary(agent, tag="starred") == (1, 80)
    assert (reputation.clients(agent), reputation.last_index(agent, bob)) == ([bob, carol], 2)
    assert reputation.response_count(agent) == 1
    assert layer.score(agent, "mean") == 0.8


def test_an_unanswered_validation_is_pending_and_a_bare_fail_is_zero(layer, agent):
    owner, validator = layer.accounts[:2]
    request = b"q" * 32
    layer.validation.request(agent, validator, request, sender=owner)
    assert (layer.validation.status(request).response, layer.validation.summary(agent)) == (None, (0, None))
    layer.validation.respond(request, 0, sender=validator)
    assert (layer.validation.status(request).response, layer.validation.summary(agent)) == (0, (1, 0))
    assert layer.validation.requests_of(agent) == layer.validation.requests_to(validator) == [request]


def test_a_wrong_address_is_named(layer):
    with pytest.raises(TrustLayerError, match=f"no ReputationRegistry at {layer.accounts[5]}"):
        ReputationRegistry(layer.chain, layer.accounts[5]).clients(0)


def test_an_unknown_agent_has_no_score(layer):
    with pytest.raises(Reverted, match="NonexistentToken"):
        layer.score(3)


def test_binding_an_unchallenged_order_files_nothing(layer, agent):
    seller, buyer, judge = layer.accounts[:3]
    validator = layer.identity.register(sender=judge)
    listing = layer.warrants.list(agent, claim=1, price=1, warrant=1, validator=validator, sender=seller)
    with pytest.raises(TrustLayerError, match="has no challenge to bind"):
        layer.warrants.bind(layer.warrants.buy(listing, sender=buyer), sender=seller)
    assert layer.validation.requests_of(agent) == []


def test_a_task_and_a_result_go_in_as_text_and_reach_the_chain_as_hashes(layer):
    shop = Shop(layer)
    order = shop.market.buy(shop.listing, task="Grüße", sender=shop.buyer)
    with pytest.raises(TrustLayerError, match="either the result, as result=, or its hash"):
        shop.market.deliver(order, b"Greetings", sender=shop.seller)
    shop.market.deliver(order, result="Greetings", sender=shop.seller)
    assert next(shop.market.find("Bought")).args["taskHash"] == keccak(text="Grüße")
    assert shop.market.order(order).result_hash == keccak(text="Greetings")


@pytest.mark.parametrize(("given", "message"), [({}, "was not published"), ({"uri": "result.txt"}, "is no URI")])
def test_an_order_is_not_bound_with_nothing_that_the_validator_could_fetch(layer, given, message):
    shop = Shop(layer)
    order = shop.challenged()
    with pytest.raises(TrustLayerError, match=message):
        shop.market.bind(order, **given, sender=shop.seller)
    assert (shop.status(order), layer.validation.requests_of(0)) == (Status.CHALLENGED, [])


def test_work_and_files_go_in_as_text(layer, agent):
    owner, other = layer.accounts[:2]
    assert layer.validation.request(agent, other, work="Grüße", sender=owner) == keccak(text="Grüße")
    index = layer.reputation.give(agent, 1, file="Grüße", sender=other)
    assert layer.reputation.file(agent, other, index) == "Grüße".encode()


def test_a_slash_in_one_tag_is_not_two_tags(layer, agent):
    layer.reputation.give(agent, 10, tag="a/b", sender=layer.accounts[1])
    layer.reputation.give(agent, 1000, tag="a", tag2="b", sender=layer.accounts[1])
    with pytest.raises(TrustLayerError, match="unlike tags"):
        layer.reputation.summary(agent)
    assert layer.score(agent, "mean", tag="a", tag2="b", top=2000) == 0.5


def test_a_rule_may_be_given_as_a_class_with_arguments_but_not_as_an_instance(layer, agent):
    for rater, value in zip(layer.accounts[1:], (0, 80, 90, 100), strict=False):
        layer.reputation.give(agent, value, sender=rater)
    assert layer.score(agent, partial(Trimmed, trim=0.25)) == pytest.approx(0.85)
    assert layer.score(agent, Mean) == pytest.approx(0.675)
    with pytest.raises(TrustLayerError, match=r"partial\(Mean"):
        layer.score(agent, Mean())


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda layer: layer.warrants.buy(1, keccak(b"a"), task="b", sender=layer.accounts[0]), "either the task"),
        (lambda layer: layer.index.track_record(99), "no such agent"),
        (lambda layer: layer.identity.read("ownerof", 0), "Did you mean 'ownerOf'"),
        (lambda layer: list(layer.identity.find("Register")), "Did you mean 'Registered'"),
    ],
)
def test_a_call_that_cannot_mean_what_it_says_is_refused(layer, mistake, message):
    with pytest.raises(TrustLayerError, match=message):
        mistake(layer)


def test_a_result_too_large_to_go_inline_is_bound_by_its_uri(layer):
    shop, result = Shop(layer), bytes(9000)
    order = shop.challenged(result)
    with pytest.raises(TrustLayerError, match="cannot go inline"):
        shop.market.bind(order, result=result, sender=shop.seller)
    shop.market.bind(order, result=result, uri="ipfs://there", sender=shop.seller)
    assert [event.args["requestURI"] for event in layer.validation.find("ValidationRequest")] == ["ipfs://there"]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"claim": 0.9}, "whole number"),
        ({"validator": "0x" + "11" * 20}, "the id of"),
        ({"validator": 7}, "no agent has"),
    ],
)
def test_a_newcomers_mistake_in_a_listing_is_named(layer, agent, mistake, message):
    terms = {"claim": 90, "price": 1, "warrant": 1, "validator": agent} | mistake
    with pytest.raises(TrustLayerError, match=message):
        layer.warrants.list(agent, **terms, sender=layer.accounts[0])


def test_a_name_or_a_dict_in_place_of_a_registration_does_not_pass_unnoticed(layer, caplog):
    with pytest.raises(TrustLayerError, match=r"Registration\(name="):
        layer.identity.register({"name": "Translator"}, sender=layer.accounts[0])
    layer.identity.register("Translator", sender=layer.accounts[0])
    assert "'Translator' is stored as the agent's URI" in caplog.text


def test_a_contracts_own_words_stay_on_one_line():
    error = Reverted("Token.transfer", "no\nError: \x1b[2J\u202e", b"")
    assert str(error) == r"Token.transfer reverted: no\nError: \x1b[2J\u202e"


def test_a_track_record_counts_each_ending_of_the_agents_own_orders(layer):
    shop = Shop(layer)
    market, undelivered = shop.market, shop.market.buy(shop.listing, sender=shop.buyer)
    upheld, dismissed, unresolved, unbound, _ = (shop.challenged() for _ in range(5))
    market.buy(market.list(1, claim=1, price=1, sender=shop.judge), sender=shop.buyer)
    for order, score in ((upheld, 79), (dismissed, 80), (unresolved, None)):
        market.bind(order, no_result=True, sender=shop.seller)
        if score:
            market.give_verdict(order, score, sender=shop.judge)
    layer.chain.advance(3601)
    for order in (undelivered, upheld, dismissed, unresolved, unbound):
        market.settle(order, sender=shop.buyer)
    assert layer.index.track_record(0)._asdict() == {
        "orders": 6,
        "open": 1,
        "undelivered": 1,
        "warrants_lost": 2 * 8,
        "disputes_won": 1,
        "disputes_lost": 2,
        "disputes_unresolved": 1,
    }
    assert [one.status for one in layer.index.orders()] == [shop.status(order) for order in range(1, 8)]
    assert [one.order_id for one in layer.index.orders(party=shop.judge)] == [7]


def test_paid_counts_only_the_buyers_first_rating_of_a_settled_order_for_that_agent(layer, agent):
    seller, buyer, stranger = layer.accounts[:3]
    market, other = layer.warrants, layer.identity.register(sender=seller)
    listing = market.list(agent, claim=100, price=24, units=3, sender=seller)
    settled, refunded, still_open = (market.buy(listing, sender=buyer) for _ in range(3))
    market.deliver(settled, bytes(32), sender=seller)
    market.accept(settled, sender=buyer)
    layer.chain.advance(3601)
    assert market.settle(refunded, sender=buyer) == Status.UNDELIVERED

    named = market.reference(settled)
    assert named == f"eip155:31337:{market.address.lower()}/orders/1"
    for subject, rater, endpoint in [
        (agent, stranger, named),
        (other, buyer, named),
        (agent, buyer, ""),
        (agent, buyer, named.replace("31337", "1")),
        (agent, buyer, named + "x"),
        (agent, buyer, market.reference(still_open)),
    ]:
        layer.reputation.give(subject, 0, endpoint=endpoint, sender=rater)
    assert layer.score(agent, "paid") == layer.score(other, "paid") == 0.5

    layer.reputation.give(agent, 100, endpoint=named, sender=buyer)
    layer.reputation.give(agent, 100, endpoint=named, sender=buyer)
    assert layer.score(agent, "paid") == (24 + 8) / (24 + 16)

    layer.reputation.give(agent, 100, order=refunded, sender=buyer)  # its price came back, so praise is free
    assert layer.score(agent, "paid") == (24 + 8) / (24 + 16)


def test_a_validator_that_is_tied_to_a_party_is_refused_with_the_way_out(layer):
    shop = Shop(layer)
    with pytest.raises(Reverted, match=r"tied to the seller \(.*name another validator\)"):
        shop.market.list(0, claim=1, price=1, warrant=1, validator=0, sender=shop.seller)
    with pytest.raises(Reverted, match=r"tied to the buyer \(.*cannot buy what it would judge\)"):
        shop.market.buy(shop.listing, sender=shop.judge)
