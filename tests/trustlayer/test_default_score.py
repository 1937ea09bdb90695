"""What a stranger sees with no arguments, after real orders and transfers. Every order costs 8 unless it says."""

from itertools import pairwise
from typing import ClassVar

import pytest

from tests.faults import pruned
from tests.support import rpc
from trustlayer import NodeError, Status, TrustLayer
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.index import transfers
from trustlayer.index.payments import MOST_HOPS
from trustlayer.rules import TrustRule


class Seller:
    def __init__(self, layer, owner=None):
        self.layer, self.market, self.dollar = layer, layer.warrants, layer.dollar
        self.owner = owner or self.wallet(10_000)
        self.agent = layer.identity.register(sender=self.owner)

    def wallet(self, dollars=8, funder=None):
        """A new one, with money from its funder, or else newly minted."""
        wallet = self.layer.chain.new_account()
        self.layer.chain.send(self.layer.accounts[0], wallet, value=10**18)
        self.dollar.approve(self.market.address, sender=wallet)
        if dollars:
            (self.dollar.transfer if funder else self.dollar.mint)(wallet, dollars, sender=funder or wallet)
        return wallet

    def order(self, buyer, price=8, **terms):
        listing = self.market.list(self.agent, claim=90, price=price, **terms, sender=self.owner)
        return self.market.buy(listing, sender=buyer)

    def sell(self, buyer, rating=100, price=8):
        order = self.order(buyer, price)
        self.market.deliver(order, bytes(32), sender=self.owner)
        self.market.accept(order, sender=buyer)
        self.market.withdraw(sender=self.owner)
        if rating is not None:
            self.layer.reputation.give(self.agent, rating, order=order, sender=buyer)

    def fail_to_deliver(self, buyer):
        order = self.order(buyer)
        self.layer.chain.advance(self.market.terms.delivery_window + 1)
        assert self.market.settle(order, sender=buyer) == Status.UNDELIVERED
        return order

    def dispute(self, buyer, verdict, warrant=8):
        """With no verdict, the seller never binds."""
        judge = Seller(self.layer)
        order = self.order(buyer, warrant=warrant, validator=judge.agent)
        self.market.deliver(order, result=b"work", sender=self.owner)
        self.market.challenge(order, sender=buyer)
        if verdict is None:
            self.layer.chain.advance(86_400)
        else:
            self.market.bind(order, result=b"work", sender=self.owner)
            self.market.give_verdict(order, verdict, sender=judge.owner)
        self.market.settle(order, sender=buyer)
        return order

    def pass_on(self, sender, dollars, hops):
        for _ in range(hops):
            sender = self.wallet(dollars, sender)
        return sender

    def score(self, rule="robust"):
        return self.layer.score(self.agent, rule)

    def standing(self, rule="robust"):
        return self.layer.index.rank(rule, agents=[self.agent])[0]


@pytest.fixture
def seller(layer):
    return Seller(layer)


def exchange(seller, reserves=100_000):
    """A wallet that has paid many customers, and holds far more."""
    wallet = seller.wallet(reserves)
    return wallet, [seller.wallet(100, wallet) for _ in range(10)]


def test_unpaid_wallets_neither_lift_a_cheat_nor_sink_an_honest_seller(layer):
    cheat, honest = Seller(layer), Seller(layer)
    for _ in range(3):
        cheat.sell(cheat.wallet(), 0)
        honest.sell(honest.wallet(), 100)
    for _ in range(40):
        sybil = cheat.wallet(0)
        layer.reputation.give(cheat.agent, 100, sender=sybil)
        layer.reputation.give(honest.agent, 0, sender=sybil)
    assert [cheat.score(), honest.score()] == pytest.approx([1 / 5, 4 / 5])
    assert honest.standing().basis == "3 paid ratings for 24.00 dollars"
    assert honest.standing("beta").basis.endswith("and 40 unpaid ratings that cost only gas")


def test_a_crowd_of_unpaid_praise_stays_below_one_good_sale_for_a_cent(layer):
    praised, tried = Seller(layer), Seller(layer)
    tried.sell(tried.wallet(), price="0.01")
    for _ in range(40):
        layer.reputation.give(praised.agent, 100, sender=praised.wallet(0))
    assert 0.5 < praised.score() < 0.51 < tried.score()
    assert praised.standing().backing == "gas only"


@pytest.mark.parametrize("hops", [1, 2, 12, MOST_HOPS + 12])
def test_money_from_the_seller_buys_no_weight_through_any_number_of_wallets(seller, hops):
    for _ in range(2):
        seller.sell(seller.pass_on(seller.owner, 800, hops), price=800)
    assert [seller.score(), seller.score("paid")] == [0.5, 0.5]
    assert (seller.standing().round_trips, seller.standing().backing) == (2, "gas only")


@pytest.mark.parametrize("hops", [0, 1, 3])
def test_money_that_goes_back_buys_no_weight(seller, hops):
    seller.sell(buyer := seller.wallet())
    assert seller.score() == pytest.approx(2 / 3)
    seller.dollar.transfer(buyer, 8, sender=seller.pass_on(seller.owner, 8, hops))
    assert [seller.score(), seller.score("paid")] == [0.5, 0.5]


def test_money_that_goes_back_to_whoever_funds_the_buyers_buys_no_weight(seller):
    boss = seller.wallet()
    for _ in range(5):
        seller.sell(seller.wallet(8, boss))
        seller.dollar.transfer(boss, 8, sender=seller.owner)
    assert seller.standing().paid == 0


def test_a_part_refund_cancels_that_part(seller):
    seller.sell(buyer := seller.wallet())
    seller.dollar.transfer(buyer, 2, sender=seller.owner)
    assert seller.standing().paid == 6


def test_a_refund_does_not_buy_off_a_complaint(seller):
    seller.sell(buyer := seller.wallet(), 0)
    seller.dollar.transfer(buyer, 8, sender=seller.owner)
    assert seller.score() == pytest.approx(1 / 3)


def test_dust_from_a_seller_takes_only_its_own_size_from_a_complaint(seller):
    buyer = seller.wallet()
    seller.dollar.transfer(buyer, "0.01", sender=seller.owner)
    seller.sell(buyer, 0)
    assert seller.standing().paid == pytest.approx(7.99)


def test_money_that_circles_through_the_market_buys_no_weight(layer, seller):
    front, puppet = Seller(layer, seller.wallet(0)), seller.wallet(0)
    front.sell(seller.owner, None)
    seller.dollar.transfer(puppet, 8, sender=front.owner)
    seller.sell(puppet)
    assert seller.standing().paid == 0


def test_a_warrant_lost_on_purpose_is_the_sellers_money_too(layer, seller):
    other_agent, puppet = Seller(layer, seller.owner), seller.wallet(9)
    other_agent.dispute(puppet, None, warrant=800)
    seller.market.withdraw(sender=puppet)
    seller.sell(puppet, price=700)
    assert seller.standing().paid == 0


def test_handing_an_agent_on_does_not_clean_its_first_owners_money(layer, seller):
    puppet, heir = seller.wallet(8, seller.owner), seller.wallet(0)
    layer.identity.transfer(seller.agent, heir, sender=seller.owner)
    seller.owner = heir
    seller.sell(puppet)
    assert seller.standing().paid == 0


def test_wallets_with_one_funder_are_one_voice_of_three_orders(seller):
    boss = seller.wallet(48)
    for _ in range(6):
        seller.sell(seller.wallet(8, boss))
    assert seller.score() == pytest.approx(4 / 5)


def test_an_exchanges_customers_are_each_a_rater_even_if_the_seller_cashes_out_there(seller):
    wallet, customers = exchange(seller)
    for customer in customers:
        seller.sell(customer)
    seller.dollar.transfer(wallet, 80, sender=seller.owner)
    assert seller.score() == pytest.approx(0.8 + 0.03 * (11 / 12 - 0.8), abs=1e-3)  # the first day's ceiling
    assert [one.funder for one in seller.layer.index.history().ratings] == customers


def test_a_wallet_that_poses_as_an_exchange_with_the_sellers_money_is_none(seller):
    front = seller.wallet(1000, seller.owner)
    for _ in range(12):
        seller.sell(seller.wallet(8, front))
    assert seller.standing().paid == 0


def pay_dust(seller, wallet):
    for _ in range(8):
        seller.dollar.transfer(seller.layer.chain.new_account(), "0.000001", sender=wallet)


def test_dust_does_not_part_a_funders_wallets_into_voices(seller):
    pay_dust(seller, boss := seller.wallet(49))
    for _ in range(6):
        seller.sell(seller.wallet(8, boss))
    assert seller.score() == pytest.approx(4 / 5)


@pytest.mark.parametrize("hops", [11, MOST_HOPS + 12])
def test_a_decoy_funder_at_the_end_of_a_long_chain_hides_nothing(seller, hops):
    chain = [seller.wallet(0) for _ in range(hops)]
    seller.dollar.transfer(chain[-1], 1000, sender=seller.wallet(1000))
    for _ in range(9):
        for sender, recipient in pairwise([seller.owner, *chain]):
            seller.dollar.transfer(recipient, 24, sender=sender)
        seller.sell(seller.wallet(24, chain[-1]), price=24)
    assert seller.standing().paid == 0


def test_a_strangers_money_counts_however_many_wallets_it_came_through(seller):
    seller.sell(seller.pass_on(seller.wallet(), 8, 12), 0)
    assert seller.score() == pytest.approx(1 / 3)


def test_a_wallet_with_some_capital_and_made_up_turnover_is_no_exchange(seller):
    front = seller.wallet(1000)
    seller.dollar.transfer(other := seller.wallet(0), 999, sender=front)
    seller.dollar.transfer(front, 999, sender=other)
    for _ in range(12):
        seller.sell(seller.wallet(24, front), price=24)
        seller.dollar.transfer(front, 24, sender=seller.owner)
    assert seller.standing().paid == 0


def test_a_loan_that_a_front_pays_back_is_no_reserve(seller):
    lender, front = seller.wallet(100_000), seller.wallet(24)
    seller.dollar.transfer(front, 5000, sender=lender)
    seller.dollar.transfer(lender, 5000, sender=front)
    for _ in range(12):
        seller.sell(seller.wallet(24, front), price=24)
        seller.dollar.transfer(front, 24, sender=seller.owner)
    assert seller.standing().paid == 0


def test_one_reserve_does_not_back_many_fronts(seller):
    reserve = seller.wallet(300)
    for _ in range(3):
        front = seller.wallet(300, reserve)
        for _ in range(8):
            seller.dollar.transfer(front, 1, sender=seller.wallet(1, front))
        seller.dollar.transfer(reserve, 300, sender=front)
        seller.dollar.transfer(front, 24, sender=seller.owner)
        seller.sell(seller.wallet(24, front), price=24)
    assert seller.standing().paid == 0


@pytest.mark.parametrize("is_own", [False, True], ids=["a front", "the seller"])
def test_dust_that_makes_a_wallet_too_busy_to_read_hides_nothing(seller, is_own, monkeypatch):
    monkeypatch.setattr(transfers, "BUSY", 8)
    monkeypatch.setattr(transfers, "SEGMENT", 20)
    busy = seller.owner if is_own else seller.wallet(1)
    pay_dust(seller, busy)
    seller.layer.chain.mine(20)
    for _ in range(3):
        seller.dollar.transfer(busy, 24, sender=seller.owner)
        seller.sell(seller.pass_on(busy, 24, 11), price=24)
    assert seller.standing().paid == 0


def test_a_past_owner_cannot_erase_later_sales_by_circling_its_money(layer, seller):
    past, seller.owner = seller.owner, seller.wallet(0)
    layer.identity.transfer(seller.agent, seller.owner, sender=past)
    seller.sell(seller.wallet())
    seller.dollar.transfer(past, 8, sender=seller.pass_on(past, 8, MOST_HOPS + 4))
    assert seller.standing().paid == 8


@pytest.mark.parametrize("event", ["moves its reserves", "registers an agent"])
def test_what_an_exchange_does_later_takes_no_sales_from_a_seller_that_cashed_out_there(layer, seller, event):
    wallet, customers = exchange(seller)
    for customer in customers:
        seller.sell(customer)
    seller.dollar.transfer(wallet, 80, sender=seller.owner)
    if event == "moves its reserves":
        seller.wallet(seller.dollar.balance(wallet), wallet)
    else:
        layer.identity.register(sender=wallet)
    assert seller.standing().paid == 80


def test_a_refunded_rating_keeps_its_weight_only_as_far_as_it_is_a_complaint(seller):
    seller.sell(buyer := seller.wallet(), 45)
    seller.dollar.transfer(buyer, 8, sender=seller.owner)
    assert seller.standing().paid == pytest.approx(0.8)


@pytest.mark.parametrize("hops", [0, 10])
def test_one_sum_that_goes_from_wallet_to_wallet_backs_one_undelivered_order(seller, hops):
    for _ in range(3):
        seller.sell(seller.wallet())
    boss = seller.wallet()
    for _ in range(10):
        seller.fail_to_deliver(puppet := seller.pass_on(boss, 8, hops + 1))
        seller.market.withdraw(sender=puppet)
        seller.dollar.transfer(boss, 8, sender=puppet)
    assert seller.score() == pytest.approx(4 / 6, abs=0.002)


def test_the_undelivered_orders_of_an_exchanges_customers_all_count(seller):
    wallet, customers = exchange(seller)
    for customer in customers[:2]:
        for _ in range(2):
            seller.fail_to_deliver(customer)
        seller.market.withdraw(sender=customer)
        seller.dollar.transfer(wallet, 100, sender=customer)
    seller.fail_to_deliver(seller.wallet(100, wallet))
    assert seller.score() == pytest.approx(1 / 7)


def test_an_undelivered_order_counts_against_the_seller_once_with_or_without_a_rating(layer, seller):
    order = seller.fail_to_deliver(buyer := seller.wallet())
    assert (seller.score(), seller.standing().basis) == (pytest.approx(1 / 3), "1 failed order")
    layer.reputation.give(seller.agent, 0, order=order, sender=buyer)
    assert [seller.score(), seller.score("paid")] == pytest.approx([1 / 3, 8 / 24])


def test_feedback_of_another_tag_does_not_hide_a_failed_order(layer, seller):
    layer.reputation.give(seller.agent, 100, tag="uptime", sender=seller.wallet(0))
    assert layer.index.select().tag == "uptime"
    seller.fail_to_deliver(seller.wallet())
    assert layer.index.select().tag == "starred"


@pytest.mark.parametrize(("verdict", "score"), [(0, 1 / 3), (None, 1 / 3), (100, 1 / 2)])
def test_a_lost_dispute_counts_against_the_seller_with_no_rating(seller, verdict, score):
    seller.dispute(seller.wallet(9), verdict)
    assert seller.score() == pytest.approx(score)


def test_praise_or_its_revocation_does_not_undo_a_lost_dispute(layer, seller):
    order = seller.dispute(buyer := seller.wallet(9), 0)
    index = layer.reputation.give(seller.agent, 100, order=order, sender=buyer)
    assert seller.score() == pytest.approx(1 / 3)
    layer.reputation.revoke(seller.agent, index, sender=buyer)
    assert seller.score() == pytest.approx(1 / 3)


def test_a_node_that_has_pruned_just_the_funding_of_a_buyer_is_refused(node, remote, proxy, tmp_path):
    seller, through, index = Seller(remote, remote.accounts[0]), proxy(node.url), tmp_path / "index"
    seller.sell(remote.accounts[1])
    remote.dollar.transfer(remote.accounts[2], 8, sender=remote.accounts[3])
    through.add(pruned(range(remote.chain.height() + 1)))
    rpc(node.url, "anvil_mine", 40)
    assert TrustLayer.connect(node.url, index=index).score(seller.agent) == pytest.approx(2 / 3)
    seller.sell(remote.accounts[2])
    rpc(node.url, "anvil_mine", 40)
    with pytest.raises(NodeError, match="old logs"):
        TrustLayer.connect(through.url, index=index).score(seller.agent)


def test_the_viewer_is_the_callers_own_key(node, remote, monkeypatch):
    seller, buyer = Seller(remote, remote.accounts[0]), mnemonic_account(1)
    seller.sell(buyer.address, 0)
    assert seller.score() == pytest.approx(1 / 3)
    assert TrustLayer.connect(node.url, signers=[buyer]).score(seller.agent) == pytest.approx(1 / 6)
    monkeypatch.setenv("TRUSTLAYER_KEY", buyer.key.hex())
    assert TrustLayer.connect(node.url).score(seller.agent) == pytest.approx(1 / 6)


@pytest.mark.parametrize("asks", [False, True])
def test_a_users_rule_sees_tags_owner_and_outcome_and_on_request_failures_and_revocations(layer, seller, asks):
    class Recorder(TrustRule):
        sees_failures = sees_revoked = asks
        seen: ClassVar = []

        def observe(self, rating):
            self.seen.append(rating)

        def score(self, agent, now, viewer=None):
            return None

    seller.sell(buyer := seller.wallet(16), 80)
    layer.chain.advance(1)
    layer.reputation.revoke(0, layer.reputation.give(0, 10, tag2="slow", sender=buyer), sender=buyer)
    seller.fail_to_deliver(buyer)
    seller.score(Recorder)
    assert {(one.tag, one.owner) for one in Recorder.seen} == {("starred", seller.owner)}
    expected = [
        (0.8, "", False, "accepted", 1, True),
        (0.1, "slow", True, None, None, True),
        (0.0, "", False, "undelivered", 2, False),
    ]
    seen = [(one.value, one.tag2, one.revoked, one.outcome, one.order, one.posted) for one in Recorder.seen]
    assert seen == (expected if asks else expected[:1])
