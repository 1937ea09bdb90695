"""Policies that tests name in scenarios, as users name theirs."""

from typing import Any

from marketplace import Pass, Settings
from marketplace.services import Choice, Plan, Review, Seller
from marketplace.services.policies.buyers import Naive
from trustlayer.rules import TrustRule

seen = []


class FixedSettings(Settings):
    plan: dict[str, Any]


class Fixed(Seller):
    settings: FixedSettings

    def act(self, view):
        seen.append((self.seat.name, view))
        return Plan(**{"quality": "high", "claim": "high", "units": 1} | self.settings.plan)


class Confused(Seller):
    def act(self, view):
        return Choice(listings=[])


class Broken(Seller):
    def act(self, view):
        return 1 / 0


class Watching(Naive):
    def act(self, view):
        seen.append((self.seat.name, view))
        return super().act(view)


class Litigious(Naive):
    def review(self, view):
        return Review(challenge=True)


class Greedy(Naive):
    def choose(self, view):
        return Choice(listings=[999])


class Absent(Naive):
    def review(self, view):
        return Pass()


class Garbling(Naive):
    def review(self, view):
        return {"rating": "good"}


class Forgetful(Seller):
    def act(self, view):
        Plan(quality="high", claim="high", units=1)


class Passing(Seller):
    def act(self, view):
        return Pass()


class OwnWord(TrustRule):
    """A personal rule: a viewer's own last rating."""

    personal = True

    def __init__(self):
        self.last = {}

    def observe(self, rating):
        self.last[rating.rater, rating.agent] = rating.value

    def score(self, agent, now, viewer=None):
        return self.last.get((viewer, agent))


def named(name):
    return f"{__name__}:{name}"


def fixed(**plan):
    return {"policy": named("Fixed"), "plan": plan}
