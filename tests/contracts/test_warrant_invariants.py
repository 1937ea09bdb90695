"""The market's invariants, under any order of calls by any party."""

from collections import Counter
from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.support import need_revm
from trustlayer import Reverted, Status, Terms, TrustLayer
from trustlayer.clients.warrants import VERDICT_TAG

FEE, WINDOW, PARTIES = Decimal("1.5"), 600, 4
parties, ids = st.integers(0, PARTIES - 1), st.integers(0, 6)
money = st.integers(0, 9_999_999).map(lambda units: Decimal(units).scaleb(-6))
salts = st.sampled_from([b"a" * 32, b"b" * 32])
endings_seen = Counter()


class Market(RuleBasedStateMachine):
    """Party n owns agent n, and party 0 is also the platform. Any call may revert."""

    def __init__(self):
        super().__init__()
        self.layer = TrustLayer.local(
            terms=Terms(FEE, 333, "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266", *[WINDOW] * 4)
        )
        self.market, self.parties = self.layer.warrants, self.layer.accounts[:PARTIES]
        for party in self.parties:
            self.layer.identity.register(sender=party)
        self.listed, self.orders, self.statuses = {}, [], {}

    def attempt(self, contract, call, *arguments, sender):
        with suppress(Reverted):
            contract.send(call, *arguments, sender=sender)

    @initialize(price=money, warrant=money.filter(bool))
    def start_with_orders_under_way(self, price, warrant):
        self.list_units(1, 1, 60, price, 5, warrant, 2)
        for order in range(3):
            self.buy(3, 1)
            for _ in range(order + 1):
                self.take_the_next_step(order, 0)

    @rule(party=parties, agent=parties, claim=st.integers(0, 101), price=money, units=ids, warrant=money, judge=ids)
    def list_units(self, party, agent, claim, price, units, warrant, judge):
        with suppress(Reverted):
            terms = {"claim": claim, "price": price, "units": units, "warrant": warrant, "validator": judge}
            self.listed[self.market.list(agent, **terms, sender=self.parties[party])] = units

    @rule(party=parties, listing=st.integers(0, 3))
    def buy(self, party, listing):
        with suppress(Reverted):
            self.orders.append(self.market.buy(listing, sender=self.parties[party]))

    @rule(party=parties, call=st.sampled_from(["close", "accept", "challenge", "settle"]), which=ids)
    def call(self, party, call, which):
        self.attempt(self.market, call, which, sender=self.parties[party])

    @rule(party=parties, call=st.sampled_from(["deliver", "bind"]), order=ids, word=salts)
    def call_with_a_word(self, party, call, order, word):
        self.attempt(self.market, call, order, word, sender=self.parties[party])

    @rule(party=parties, agent=parties, judge=parties, order=ids, salt=salts)
    def file(self, party, agent, judge, order, salt):
        arguments = (self.parties[judge], agent, "", self.market.request_hash(order, salt))
        self.attempt(self.layer.validation, "validationRequest", *arguments, sender=self.parties[party])

    @rule(party=parties, order=ids, salt=salts, score=st.integers(0, 100), tag=st.sampled_from([VERDICT_TAG, ""]))
    def answer(self, party, order, salt, score, tag):
        arguments = (self.market.request_hash(order, salt), score, "", bytes(32), tag)
        self.attempt(self.layer.validation, "validationResponse", *arguments, sender=self.parties[party])

    @rule(agent=parties, to=parties)
    def sell_an_agent(self, agent, to):
        self.layer.identity.transfer(agent, self.parties[to], sender=self.layer.identity.owner(agent))

    @rule(party=parties)
    def withdraw(self, party):
        self.market.withdraw(sender=self.parties[party])

    @rule(seconds=st.sampled_from([1, WINDOW, WINDOW + 1]))
    def wait(self, seconds):
        self.layer.chain.advance(seconds)

    @rule(which=ids, score=st.sampled_from([0, 59, 60, 100]))
    def take_the_next_step(self, which, score):
        """Calls at random seldom get an order to its later stages."""
        number = self.orders[which % len(self.orders)]
        order = self.market.order(number)
        listing = self.market.listing(order.listing)
        with suppress(Reverted):
            if order.status == Status.BOUGHT:
                self.market.deliver(number, b"r" * 32, sender=listing.seller)
            elif order.status == Status.DELIVERED:
                (self.market.accept if score == 100 else self.market.challenge)(number, sender=order.buyer)
            elif order.status == Status.CHALLENGED:
                self.market.bind(number, no_result=True, salt=b"a" * 32, sender=listing.seller)
            elif order.status == Status.BOUND:
                self.market.give_verdict(number, score, sender=listing.validator_wallet)

    @invariant()
    def the_balance_is_exactly_what_is_owed(self):
        listings = {number: self.market.listing(number) for number in self.listed}
        owed = sum(map(self.market.credit, self.parties)) + sum(row.units * row.warrant for row in listings.values())
        for order in map(self.market.order, self.orders):
            if order.status <= Status.BOUND:
                listing = listings[order.listing]
                owed += listing.price + listing.warrant + FEE * (order.status >= Status.CHALLENGED)
        assert self.layer.dollar.balance(self.market.address) == owed

    @invariant()
    def no_warrant_backs_two_orders(self):
        sold = Counter(self.market.order(order).listing for order in self.orders)
        for listing, units in self.listed.items():
            assert sold[listing] + self.market.listing(listing).units <= units

    @invariant()
    def an_order_only_moves_on_and_settles_once(self):
        settled = Counter(event.args["orderId"] for event in self.market.events() if event.name == "Settled")
        for order in self.orders:
            was, now = self.statuses.get(order, Status.BOUGHT), self.market.order(order).status
            assert now == was or was < min(now, Status.UNDELIVERED)
            assert settled[order] == (now > Status.BOUND)
            self.statuses[order] = now

    def teardown(self):
        """Whatever happened, every dollar can be got out."""
        self.layer.chain.advance(WINDOW + 1)
        for order in self.orders:
            if self.market.order(order).status <= Status.BOUND:
                self.market.settle(order, sender=self.parties[0])
            endings_seen[self.market.order(order).status] += 1
        for listing in self.listed:
            self.attempt(self.market, "close", listing, sender=self.market.listing(listing).seller)
        for party in self.parties:
            self.market.withdraw(sender=party)
        assert self.layer.dollar.balance(self.market.address) == 0


def test_the_invariants_hold_in_a_few_runs():
    need_revm()
    run_state_machine_as_test(Market, settings=settings(max_examples=10, stateful_step_count=40))


@pytest.mark.slow
def test_the_invariants_hold_and_every_ending_is_reached():
    need_revm()
    run_state_machine_as_test(Market, settings=settings(max_examples=150, stateful_step_count=40))
    assert set(endings_seen) == {status for status in Status if status > Status.BOUND}
