"""Small barter markets, and seats that do as a test says."""

from marketplace import Pass, Policy
from marketplace.barter import Answers, AnswerView, Offers, OfferView, Plan, PlanView, Targets, VoteView
from tests.games import game

LEARNERS = {"role": "trader", "policy": "learner", "count": 18}
SCRIPTED = {"role": "trader", "policy": "scripted", "count": 12}


def barter(traders=LEARNERS, trolls=None, **market):
    """Any trolls are there from round 1, unless they say otherwise."""
    others = {"trolls": {"role": "troll", "policy": "scripted", "start": 1} | trolls} if trolls else {}
    return game("barter", {"traders": traders} | others, **market)


def metrics(arm, seed=0, **playing):
    return {metric.name: metric.value for metric in arm.market.measure(arm.play(seed, **playing))}


class Puppet(Policy):
    def __init__(self, settings, seat):
        super().__init__(settings, seat)
        self.lines, self.seen = {}, []

    def act(self, view):
        self.seen.append(view)
        idle = {PlanView: Plan(make=0), OfferView: Offers(to=[]), AnswerView: Answers(accept=[]), VoteView: Pass()}
        return self.lines.get(type(view), idle.get(type(view), Targets(names=[])))


class Stage:
    """Twelve idle traders. `b` and `c` are neighbours of `a`, and make different goods."""

    def __init__(self, institution="baseline", **market):
        self.arm = barter(SCRIPTED | {"policy": f"{__name__}:Puppet"}, institution=institution, **market)
        self.simulation = self.arm.start(0)
        self.market = self.simulation.market
        self.traders = self.market.game.traders
        self.a = next(iter(self.traders))
        self.b, self.c = {one.makes: one.name for one in self.traders[self.a].links.values()}.values()

    def puppet(self, name):
        return self.market.episode._policies[self.traders[name].seat]

    def seen(self, name, kind):
        return [view for view in self.puppet(name).seen if type(view) is kind]

    def play(self, **lines):
        """One round, with each of a, b and c's actions by the kind of view. Returns their utilities."""
        for name in self.traders:
            self.puppet(name).lines = {}
        for part, actions in lines.items():
            self.puppet(getattr(self, part)).lines = actions
        self.simulation.step()
        self.tables = {**self.market.game.tables(), **self.market.episode.tables()}
        return tuple(self.traders[name].history[0].utility for name in (self.a, self.b, self.c))

    def trade(self, *, bound=False, bait=False, defect=False, a=None, b=None):
        """`a` and `b` make a unit each, and `b` takes `a`'s offer. Returns their utilities."""
        offers = Offers(to=[self.b], bound=[self.b] * bound, bait=[self.b] * bait)
        answers = Answers(accept=[self.a], defect=[self.a] * defect)
        return self.play(
            a={PlanView: Plan(make=1), OfferView: offers} | (a or {}),
            b={PlanView: Plan(make=1), AnswerView: answers} | (b or {}),
        )[:2]
