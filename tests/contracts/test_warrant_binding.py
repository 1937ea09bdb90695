"""Each way to cheat the link between a dispute and its verdict."""

import pytest
from eth_abi import encode
from eth_utils import keccak

from tests.support import reverts
from trustlayer import Status
from trustlayer.clients.warrants import VERDICT_TAG

SALT, OTHER_SALT = b"a" * 32, b"b" * 32


def file(deal, order, salt=SALT, agent=None, judge=None, sender=None):
    request = deal.market.request_hash(order, salt)
    agent = deal.agent if agent is None else agent
    deal.layer.validation.request(agent, judge or deal.judge, request, sender=sender or deal.seller)
    return request


def bind(deal, order, salt=SALT, sender=None):
    deal.market.send("bind", order, salt, sender=sender or deal.seller)


def answer(deal, request, score, tag=VERDICT_TAG, **more):
    deal.layer.validation.respond(request, score, tag=tag, **more, sender=deal.judge)


def test_a_request_is_for_one_chain_market_order_and_result(deal):
    order = deal.challenged()
    fields = [31337, deal.market.address, order, b"r" * 32, SALT]
    assert file(deal, order) == keccak(encode(["uint256", "address", "uint256", "bytes32", "bytes32"], fields))


def test_the_seller_cannot_bind_what_it_has_not_filed(deal):
    with reverts("unknown"):
        bind(deal, deal.challenged())


def test_the_seller_cannot_swap_in_a_friendlier_validator(deal):
    order = deal.challenged()
    file(deal, order, judge=deal.stranger)
    with reverts("WrongValidator"):
        bind(deal, order)


def test_the_seller_cannot_keep_the_verdict_off_its_agents_record(deal):
    order = deal.challenged()
    file(deal, order, agent=deal.layer.identity.register(sender=deal.seller))
    with reverts("WrongAgent"):
        bind(deal, order)


@pytest.mark.parametrize(
    "given", [{"score": 100, "tag": ""}, {"score": 0}, {"score": 0, "tag": "", "response_hash": b"h" * 32}]
)
def test_the_seller_cannot_shop_among_answered_requests(deal, given):
    order = deal.challenged()
    answer(deal, file(deal, order), **given)
    with reverts("AlreadyAnswered"):
        bind(deal, order)


def test_the_seller_cannot_bind_again_after_a_bad_verdict(deal):
    order = deal.bound()
    deal.market.give_verdict(order, 0, sender=deal.judge)
    file(deal, order, OTHER_SALT)
    with reverts("WrongStatus"):
        bind(deal, order, OTHER_SALT)


def test_the_seller_cannot_reuse_another_orders_request(deal):
    first, second = deal.challenged(), deal.challenged()
    file(deal, first)
    bind(deal, first)
    with reverts("unknown"):
        bind(deal, second)


def test_the_seller_can_bind_neither_before_a_challenge_nor_after_the_window(deal):
    order = deal.delivered()
    file(deal, order)
    with reverts("WrongStatus"):
        bind(deal, order)
    deal.market.challenge(order, sender=deal.buyer)
    deal.chain.advance(3001)
    with reverts("TooLate"):
        bind(deal, order)


def test_selling_the_agent_is_no_escape_from_a_challenge(deal):
    order = deal.challenged()
    deal.layer.identity.transfer(deal.agent, deal.stranger, sender=deal.seller)
    with reverts("Not authorized"):
        file(deal, order)
    deal.chain.advance(3001)
    assert deal.market.settle(order, sender=deal.buyer) == Status.UNBOUND


def test_a_buyer_that_squats_the_hash_cannot_make_the_seller_forfeit(deal):
    order = deal.challenged()
    file(deal, order, agent=deal.layer.identity.register(sender=deal.buyer), sender=deal.buyer)
    with reverts("exists"):
        file(deal, order)
    with reverts("NotSeller"):
        bind(deal, order, sender=deal.buyer)
    deal.market.bind(order, no_result=True, sender=deal.seller)
    assert deal.market.order(order).status == Status.BOUND


def test_silence_is_not_a_score_of_zero(deal):
    with reverts("TooEarly"):
        deal.market.settle(deal.bound(), sender=deal.buyer)


@pytest.mark.parametrize("tag", ["", "reexec", VERDICT_TAG + " "])
def test_an_answer_without_the_markets_tag_is_no_verdict(deal, tag):
    order = deal.bound()
    answer(deal, deal.market.order(order).request_hash, 0, tag)
    deal.chain.advance(4001)
    assert deal.market.settle(order, sender=deal.buyer) == Status.UNRESOLVED


def test_an_answer_to_an_unbound_request_is_no_verdict(deal):
    order = deal.bound()
    answer(deal, file(deal, order, OTHER_SALT), 100)
    with reverts("TooEarly"):
        deal.market.settle(order, sender=deal.seller)


def test_only_the_named_validator_rules(deal):
    with reverts("not validator"):
        deal.market.give_verdict(deal.bound(), 100, sender=deal.seller)


@pytest.mark.parametrize(("wait", "ending"), [(4000, Status.UPHELD), (4001, Status.UNRESOLVED)])
def test_a_verdict_counts_if_it_came_by_the_deadline_however_late_it_is_settled(deal, wait, ending):
    order = deal.bound()
    deal.chain.advance(wait)
    deal.market.give_verdict(order, 0, sender=deal.judge)
    deal.chain.advance(10**6)
    assert deal.market.settle(order, sender=deal.buyer) == ending


def test_settling_latches_the_verdict(deal):
    order = deal.bound()
    deal.market.give_verdict(order, 0, sender=deal.judge)
    deal.market.settle(order, sender=deal.buyer)
    answer(deal, deal.market.order(order).request_hash, 100)
    with reverts("WrongStatus"):
        deal.market.settle(order, sender=deal.seller)
    assert (deal.market.verdict(order), deal.market.payouts(order)) == (0, (9.5, 8, 1, 0.5))
    assert deal.gains() == [1.5, -3, 1, 0.5]


def test_answering_again_after_the_deadline_voids_a_verdict_that_nobody_settled(deal):
    order = deal.bound()
    deal.market.give_verdict(order, 0, sender=deal.judge)
    deal.chain.advance(4001)
    assert deal.market.verdict(order) == 0
    deal.market.give_verdict(order, 0, sender=deal.judge)
    assert (deal.market.verdict(order), deal.market.settle(order, sender=deal.buyer)) == (None, Status.UNRESOLVED)


def test_a_seller_that_has_given_its_agent_away_cannot_file_the_request(deal):
    order = deal.challenged()
    deal.layer.identity.transfer(deal.agent, deal.stranger, sender=deal.seller)
    with reverts("Not authorized"):
        deal.market.bind(order, no_result=True, sender=deal.seller)
