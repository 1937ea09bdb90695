"""An offer's shortfall is what the market really leaves a cheated buyer short of."""

from decimal import Decimal

import pytest

from trustlayer import Listing, Terms


@pytest.mark.parametrize(
    ("claim", "warrant", "shortfall"),
    [(90, 12, 0), (90, 9, 0), (90, "8.999999", "0.000001"), (90, 8, 1), (90, "0.5", 8), (90, 0, 8), (0, 12, 8)],
)
def test_the_shortfall_is_the_least_that_a_buyer_of_worthless_work_can_lose(layer, claim, warrant, shortfall):
    market, (seller, buyer, judge) = layer.warrants, layer.accounts[:3]
    agent, validator = (layer.identity.register(sender=owner) for owner in (seller, judge))
    listing = market.list(agent, claim=claim, price=8, warrant=warrant, validator=validator, sender=seller)
    shown, before = market.terms.shortfall(market.on_sale()[listing]), layer.dollar.balance(buyer)

    order = market.buy(listing, sender=buyer)
    market.publish(order, "junk", sender=seller)
    losses = [before - layer.dollar.balance(buyer)]
    if warrant:
        market.challenge(order, sender=buyer)
        market.bind(order, sender=seller)
        market.give_verdict(order, 0, sender=judge)
        market.settle(order, sender=buyer)
        losses.append(before - layer.dollar.balance(buyer) - market.credit(buyer))
    assert shown == max(min(losses), 0) == Decimal(shortfall)


def test_the_shortfall_is_exact_for_the_largest_amounts():
    most = Decimal(f"{2**96 - 1}e-18")
    assert Terms(challenge_fee="1e-18").shortfall(Listing("", 0, 90, most, 1, most, 1, "")) == Decimal("1e-18")
