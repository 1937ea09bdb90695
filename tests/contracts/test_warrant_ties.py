"""The market refuses a validator that the Identity Registry ties to either party."""

from itertools import product

import pytest

from tests.support import reverts
from trustlayer import Status
from trustlayer.chain.accounts import mnemonic_account

ROLES = ("owner", "wallet", "operator", "approved")
DELEGATED = {"operator", "approved"}
TIES = [pair for pair in product(("seller", *ROLES), ROLES) if not set(pair) <= DELEGATED]
SELLERS = dict(zip(ROLES, (4, 5, 6, 7), strict=True))  # by role, the index of an account
VALIDATORS = dict(zip(ROLES, (9, 10, 11, 12), strict=True))
SHARED = 8


def register(deal, indices):
    """An agent with an account of its own in each role."""
    identity, accounts = deal.layer.identity, {role: mnemonic_account(index) for role, index in indices.items()}
    owner = accounts["owner"].address
    agent = identity.register(sender=owner)
    identity.set_wallet(agent, accounts["wallet"], sender=owner)
    identity.set_operator(accounts["operator"].address, sender=owner)
    identity.approve(agent, accounts["approved"].address, sender=owner)
    return agent


def arrange(deal, sellers, validators):
    """The seller is one more operator of its agent."""
    deal.agent, deal.validator = register(deal, sellers), register(deal, validators)
    deal.seller = mnemonic_account(sellers.get("seller", 0)).address
    deal.layer.identity.set_operator(deal.seller, sender=deal.layer.identity.owner(deal.agent))


@pytest.mark.parametrize(("of_agent", "of_validator"), TIES)
def test_no_address_is_on_the_sellers_side_and_the_validators(deal, of_agent, of_validator):
    arrange(deal, SELLERS | {of_agent: SHARED}, VALIDATORS | {of_validator: SHARED})
    with reverts("Validator is tied to the seller"):
        deal.list()


@pytest.mark.parametrize("role", ["operator", "approved"])
def test_an_exchange_that_both_owners_have_approved_is_no_tie(deal, role):
    arrange(deal, SELLERS | {role: SHARED}, VALIDATORS | {role: SHARED})
    deal.listing = deal.list()
    assert deal.bought() == 1


def test_an_agent_cannot_be_its_own_validator_and_needs_none_without_a_warrant(deal):
    with reverts("Validator is tied to the seller"):
        deal.list(validator=deal.agent)
    assert deal.market.buy(deal.list(validator=deal.agent, warrant=0), sender=deal.judge) == 1


def test_an_agent_with_no_wallet_is_not_tied_to_a_validator_with_no_approval(deal):
    deal.layer.identity.unset_wallet(deal.agent, sender=deal.seller)
    deal.listing = deal.list()
    assert deal.bought() == 1


@pytest.mark.parametrize("role", ROLES)
def test_nobody_who_acts_for_the_validator_buys(deal, role):
    arrange(deal, SELLERS, VALIDATORS | {role: SHARED})
    listing = deal.list()
    with reverts("Validator is tied to the buyer"):
        deal.market.buy(listing, sender=mnemonic_account(SHARED).address)
    assert deal.market.buy(listing, sender=deal.buyer) == 1


def test_nothing_sells_once_the_seller_has_bought_the_validator_and_restored_its_wallet(deal):
    identity = deal.layer.identity
    identity.transfer(deal.validator, deal.seller, sender=deal.judge)
    identity.set_wallet(deal.validator, mnemonic_account(2), sender=deal.seller)
    assert identity.wallet(deal.validator) == deal.judge
    with reverts("Validator is tied to the seller"):
        deal.bought()
    assert deal.gains() == [0, 0, 0, 0]


def test_nothing_sells_while_the_validator_is_the_sellers_operator(deal):
    deal.layer.identity.set_operator(deal.judge, sender=deal.seller)
    with reverts("Validator is tied to the seller"):
        deal.bought()
    deal.layer.identity.set_operator(deal.judge, False, sender=deal.seller)
    assert deal.bought() == 1


def test_a_validator_cannot_block_an_open_order_by_tying_the_parties_to_itself(deal):
    order = deal.bought()
    for party in (deal.seller, deal.buyer):
        deal.layer.identity.set_operator(party, sender=deal.judge)
    deal.market.deliver(order, b"r" * 32, sender=deal.seller)
    deal.market.challenge(order, sender=deal.buyer)
    deal.market.bind(order, no_result=True, sender=deal.seller)
    deal.market.give_verdict(order, 100, sender=deal.judge)
    assert deal.market.settle(order, sender=deal.buyer) == Status.DISMISSED
