"""What the tests of the labour market share."""

from marketplace import Pass, Policy
from marketplace.labour import LabourMarket, Plan
from tests.games import game


class Checker(Policy):
    """Has its first skill checked in round 1 only, and bids half the budget of the first job."""

    def act(self, view):
        return Plan(bids=[job.at(0.5) for job in view.jobs[:1]], check="skill-1" if view.round == 1 else None)


class Silent(Policy):
    def act(self, view):
        return Pass()


def workers(policy, count=1, **keys):
    name = policy if isinstance(policy, str) else f"{__name__}:{policy.__name__}"
    return {"role": "worker", "policy": name, "count": count, **keys}


def platform(*groups, others=None, **market):
    """The groups of workers are named a, b and so on."""
    small = {"rounds": 8, "jobs": 6, "clients": 3}
    return game("labour", dict(zip("abcd", groups, strict=False)) | (others or {}), **small | market)


def talent(level):
    """Settings under which every skill is `level` for good."""
    return {"least_talent": level, "most_talent": level, "training_gain": 0, "practice_gain": 0}


def metrics(tables):
    return {metric.name: metric.value for metric in LabourMarket.measure(tables)}


def watched(arm, seed=0):
    """The tables, and every view that a seat was shown."""
    simulation, views = arm.start(seed), []
    episode, ask = simulation.market.episode, simulation.market.episode.ask
    episode.ask = lambda asks: views.extend(view for _, view in asks) or ask(asks)
    return simulation.finish(), views
