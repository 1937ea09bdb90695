import pytest

from trustlayer import Terms, TrustLayer


class Deal:
    """A listing of two units: price 10, warrant 8, claim 80. The challenge fee is 1, and the platform keeps 5%.

    The four windows differ, so that a test notices the wrong one.
    """

    def __init__(self):
        self.platform = "0x" + "77" * 20
        terms = Terms(1, 500, self.platform, 1000, 2000, 3000, 4000)
        self.layer = layer = TrustLayer.local(terms=terms)
        self.market, self.chain = layer.warrants, layer.chain
        self.seller, self.buyer, self.judge, self.stranger = layer.accounts[:4]
        self.agent = layer.identity.register(sender=self.seller)
        self.validator = layer.identity.register(sender=self.judge)
        self.before = self.wealth()
        self.listing = self.list()

    def list(self, sender=None, **changes):
        terms = {"claim": 80, "price": 10, "units": 2, "warrant": 8, "validator": self.validator} | changes
        return self.market.list(self.agent, **terms, sender=sender or self.seller)

    def bought(self):
        return self.market.buy(self.listing, sender=self.buyer)

    def delivered(self):
        order = self.bought()
        self.market.deliver(order, b"r" * 32, sender=self.seller)
        return order

    def challenged(self):
        order = self.delivered()
        self.market.challenge(order, sender=self.buyer)
        return order

    def bound(self):
        order = self.challenged()
        self.market.bind(order, no_result=True, sender=self.seller)
        return order

    def wealth(self):
        parties = (self.seller, self.buyer, self.judge, self.platform)
        return [self.layer.dollar.balance(party) for party in parties]

    def gains(self):
        """Of seller, buyer, validator and platform, in tokens that they hold once all is paid out."""
        self.market.close(self.listing, sender=self.seller)
        for party in (self.seller, self.buyer, self.judge, self.platform):
            self.market.withdraw(sender=party)
        assert self.layer.dollar.balance(self.market.address) == 0
        return [float(now - was) for now, was in zip(self.wealth(), self.before, strict=True)]


@pytest.fixture
def deal():
    return Deal()
