"""`robust`, each time with one well-meant addition that no named attack can use."""

from collections import defaultdict

from trustlayer.rules import DAY, Robust


class Bestseller(Robust):
    """Complaints are waived for a seller with paying customers from ten funders in a week."""

    def __init__(self, half_life=None):
        super().__init__(half_life)
        self.customers = defaultdict(dict)

    def observe(self, rating):
        super().observe(rating)
        if rating.payment:
            self.customers[rating.agent][rating.funder] = rating.time

    def score(self, agent, now, viewer=None):
        recent = sum(now - time <= 7 * DAY for time in self.customers[agent].values())
        return 1.0 if recent >= 10 else super().score(agent, now, viewer)


class HouseholdName(Robust):
    """A seller that forty different wallets have spoken well of, paying or not, is above suspicion."""

    def __init__(self, half_life=None):
        super().__init__(half_life)
        self.admirers = defaultdict(set)

    def observe(self, rating):
        super().observe(rating)
        if rating.value > 0.5:
            self.admirers[rating.agent].add(rating.rater)

    def score(self, agent, now, viewer=None):
        return 1.0 if len(self.admirers[agent]) >= 40 else super().score(agent, now, viewer)


class RisingStar(Robust):
    """The newest seller is promoted for four days if its first rating is for an order of 20 dollars or more."""

    def __init__(self, half_life=None):
        super().__init__(half_life)
        self.promoted_until = {}

    def observe(self, rating):
        super().observe(rating)
        is_promising = (rating.payment or 0) >= 20 and rating.value > 0.5
        is_newest = rating.agent > max(self.promoted_until, default=0)
        self.promoted_until.setdefault(rating.agent, rating.time + 4 * DAY if is_promising and is_newest else 0)

    def score(self, agent, now, viewer=None):
        return 1.0 if now < self.promoted_until.get(agent, 0) else super().score(agent, now, viewer)
