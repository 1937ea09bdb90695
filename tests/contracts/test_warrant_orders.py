"""Each way an order ends, and the rules of listing and buying. Gains are of seller, buyer, validator and platform."""

import pytest

from tests.support import reverts
from trustlayer import Status, Terms, TrustLayer
from trustlayer.chain.accounts import mnemonic_account


@pytest.mark.parametrize(
    ("stage", "window", "ending", "gains"),
    [
        ("bought", 1000, Status.UNDELIVERED, [0, 0, 0, 0]),
        ("delivered", 2000, Status.UNCHALLENGED, [9.5, -10, 0, 0.5]),
        ("challenged", 3000, Status.UNBOUND, [9.5 - 8, -10 + 8, 0, 0.5]),
        ("bound", 4000, Status.UNRESOLVED, [9.5, -10, 0, 0.5]),
    ],
)
def test_anyone_can_end_an_order_one_second_after_its_deadline(deal, stage, window, ending, gains):
    order = getattr(deal, stage)()
    deal.chain.advance(window)
    with reverts("TooEarly"):
        deal.market.settle(order, sender=deal.stranger)
    deal.chain.advance(1)
    assert deal.market.settle(order, sender=deal.stranger) == ending
    with reverts("WrongStatus"):
        deal.market.settle(order, sender=deal.stranger)
    assert deal.gains() == gains


def test_an_accepted_order_pays_the_seller_at_once(deal):
    order = deal.delivered()
    deal.market.accept(order, sender=deal.buyer)
    assert deal.market.order(order).status == Status.ACCEPTED
    with reverts("WrongStatus"):
        deal.market.challenge(order, sender=deal.buyer)
    assert deal.gains() == [9.5, -10, 0, 0.5]


@pytest.mark.parametrize(
    ("verdict", "ending", "gains"),
    [
        (0, Status.UPHELD, [9.5 - 8, -10 + 8 - 1, 1, 0.5]),
        (79, Status.UPHELD, [9.5 - 8, -10 + 8 - 1, 1, 0.5]),
        (80, Status.DISMISSED, [9.5, -10 - 1, 1, 0.5]),
        (100, Status.DISMISSED, [9.5, -10 - 1, 1, 0.5]),
    ],
)
def test_a_verdict_below_the_claim_forfeits_the_warrant_and_either_pays_the_validator(deal, verdict, ending, gains):
    order = deal.bound()
    deal.market.give_verdict(order, verdict, sender=deal.judge)
    assert deal.market.settle(order, sender=deal.stranger) == ending
    assert deal.gains() == gains


@pytest.mark.parametrize(
    ("stage", "window", "call", "arguments", "party", "refusal"),
    [
        ("bought", 1000, "deliver", [b"r" * 32], "seller", "NotSeller"),
        ("delivered", 2000, "challenge", [], "buyer", "NotBuyer"),
    ],
)
def test_a_step_is_its_own_partys_and_only_until_the_deadline(deal, stage, window, call, arguments, party, refusal):
    on_time, late = getattr(deal, stage)(), getattr(deal, stage)()
    deal.chain.advance(window)
    with reverts(refusal):
        deal.market.send(call, on_time, *arguments, sender=deal.stranger)
    deal.market.send(call, on_time, *arguments, sender=getattr(deal, party))
    deal.chain.advance(1)
    with reverts("TooLate"):
        deal.market.send(call, late, *arguments, sender=getattr(deal, party))


def test_only_the_buyer_accepts_and_only_the_seller_closes(deal):
    with reverts("NotBuyer"):
        deal.market.accept(deal.delivered(), sender=deal.seller)
    with reverts("NotSeller"):
        deal.market.close(deal.listing, sender=deal.buyer)


def test_a_result_cannot_be_swapped_after_delivery(deal):
    with reverts("WrongStatus"):
        deal.market.deliver(deal.delivered(), b"x" * 32, sender=deal.seller)


def test_an_unwarranted_order_cannot_be_challenged(deal):
    deal.listing = deal.list(warrant=0)
    with reverts("NotWarranted"):
        deal.challenged()


def test_closing_frees_only_the_unsold_warrants(deal):
    deal.bought()
    deal.market.close(deal.listing, sender=deal.seller)
    assert deal.market.credit(deal.seller) == 8
    with reverts("NotOnSale"):
        deal.bought()
    with reverts("NotOnSale"):
        deal.market.close(deal.listing, sender=deal.seller)


def test_no_more_units_sell_than_have_warrants(deal):
    deal.bought(), deal.bought()
    with reverts("NotOnSale"):
        deal.bought()


def test_credit_is_spent_before_tokens(deal):
    deal.market.close(deal.listing, sender=deal.seller)
    held = deal.layer.dollar.balance(deal.seller)
    deal.list(units=3)
    assert (deal.market.credit(deal.seller), deal.layer.dollar.balance(deal.seller)) == (0, held - 8)


def test_nothing_sells_once_the_seller_has_sold_its_agent(deal):
    deal.layer.identity.transfer(deal.agent, deal.stranger, sender=deal.seller)
    with reverts("NotController"):
        deal.bought()
    assert deal.gains() == [0, 0, 0, 0]


def test_a_delegate_sells_only_while_it_controls_the_agent(deal):
    identity = deal.layer.identity
    with reverts("NotController"):
        deal.list(deal.stranger)
    identity.set_operator(deal.stranger, sender=deal.seller)
    deal.listing = deal.list(deal.stranger)
    identity.set_operator(deal.stranger, False, sender=deal.seller)
    with reverts("NotController"):
        deal.bought()
    identity.approve(deal.agent, deal.stranger, sender=deal.seller)
    assert deal.bought() == 1


def test_nothing_sells_once_the_validators_record_is_another_wallets(deal):
    deal.layer.identity.set_wallet(deal.validator, mnemonic_account(5), sender=deal.judge)
    with reverts("ValidatorChanged"):
        deal.bought()


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"claim": 101}, "ClaimAbove100"),
        ({"units": 0}, "NoUnits"),
        ({"validator": 99}, "ValidatorHasNoWallet"),
        ({"warrant": 10**7}, "ERC20InsufficientBalance"),
    ],
)
def test_an_unsound_listing_is_refused(deal, changes, reason):
    with reverts(reason):
        deal.list(**changes)


@pytest.mark.parametrize(
    ("terms", "reason"),
    [
        *(({f"{name}_window": 599}, "WindowTooShort") for name in ("delivery", "challenge", "bind", "verdict")),
        ({"platform_fee_bps": 10_001, "platform": "0x" + "77" * 20}, "BadPlatformFee"),
        ({"platform_fee_bps": 1}, "BadPlatformFee"),
    ],
)
def test_a_market_with_unsound_terms_cannot_be_deployed(terms, reason):
    with reverts(reason):
        TrustLayer.local(terms=Terms(**terms))
