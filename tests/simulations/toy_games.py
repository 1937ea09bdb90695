"""Markets with no chain, whose answers are known in closed form."""

from typing import ClassVar

import polars as pl
from pydantic import Field

from marketplace import Action, Market, MarketSettings, Metric, Policy, Settings, View


class Move(Action):
    yes: bool


class Turn(View[Move]):
    action = Move
    question = "Yes or no?"


class Yes(Policy):
    def act(self, view):
        return Move(yes=True)


class No(Policy):
    def act(self, view):
        return Move(yes=False)


class SometimesSettings(Settings):
    chance: float = Field(0.5, ge=0, le=1)


class Sometimes(Policy):
    settings: SometimesSettings

    def act(self, view):
        return Move(yes=self.seat.random.random() < self.settings.chance)


class PeriodicSettings(Settings):
    every: int = 3


class Periodic(Policy):
    settings: PeriodicSettings

    def act(self, view):
        return Move(yes=view.round % self.settings.every == 0)


class _YesOrNo(Market):
    """`earn` gives a seat's payoff from its own answer and the others'."""

    headline = ("fraud_rate",)

    def play(self):
        rows, seats = [], self.episode.seats()
        for number in self.episode.rounds():
            said = [move.yes for move in self.episode.ask([(seat, Turn(round=number)) for seat in seats])]
            for place, seat in enumerate(seats):
                self.episode.reward(seat, self.earn(seat.role, said[place], said[:place] + said[place + 1 :]))
            rows += [(number, seat.role, yes) for seat, yes in zip(seats, said, strict=True)]
        return {"moves": pl.DataFrame(rows, ["round", "role", "yes"], orient="row")}

    @classmethod
    def measure(cls, tables):
        first = tables["moves"].filter(role=next(iter(cls.roles)))
        return [Metric("fraud_rate", first["yes"].mean(), "fraud", "share")]


class InspectionSettings(MarketSettings):
    wage: float = 4
    effort: float = 1
    inspection: float = 1.5


class Inspection(_YesOrNo):
    """A worker shirks with chance inspection / wage, and the boss inspects with chance effort / wage."""

    settings: InspectionSettings
    roles: ClassVar = {"worker": {"shirk": Yes, "work": No}, "boss": {"inspect": Yes, "trust": No}}

    def earn(self, role, own, others):
        shirks, inspects = (own, *others) if role == "worker" else (*others, own)
        paid, terms = self.settings.wage * (not (shirks and inspects)), self.settings
        return (
            paid - terms.effort * (not shirks)
            if role == "worker"
            else 8 * (not shirks) - paid - terms.inspection * inspects
        )


class Road(_YesOrNo):
    """The short road pays 4 less 10 times the share of others on it, and the long one 1. So 30% take it."""

    roles: ClassVar = {"driver": {"short": Yes, "long": No}}

    def earn(self, role, own, others):
        return 4 - 10 * sum(others) / len(others) if own else 1


class StagHunt(_YesOrNo):
    roles: ClassVar = {"hunter": {"stag": Yes, "hare": No}}

    def earn(self, role, own, others):
        return 4 * all(others) if own else 3


class FormulaSettings(MarketSettings):
    treated: bool = False
    a: float = 1.0
    b: float = 0.0
    idle: float = 0.0
    noise: float = 0.0
    transient: float = 0.0
    fails_above: float = 1e9


class Formula(Market):
    """The treated level is 2a + b, and the other 0. Ten rounds of `transient` and each seed's `noise` come on top."""

    settings: FormulaSettings
    roles: ClassVar = {"bystander": {"no": No}}
    headline = ("level",)

    def play(self):
        terms = self.settings
        assert terms.a <= terms.fails_above
        level = terms.treated * (2 * terms.a + terms.b) + self.episode.random(repr(terms.treated)).gauss(0, terms.noise)
        levels = [(number, level + terms.transient * (number <= 10)) for number in self.episode.rounds()]
        return {"levels": pl.DataFrame(levels, {"round": pl.Int64, "level": pl.Float64}, orient="row")}

    @classmethod
    def measure(cls, tables):
        return [
            Metric("level", tables["levels"]["level"].mean(), "the level"),
            Metric("last", tables["levels"]["round"].max(), "the last round"),
        ]


class Undated(Formula):
    """Its table does not call the round by that name."""

    def play(self):
        return {"levels": super().play()["levels"].rename({"round": "day"})}

    @classmethod
    def measure(cls, tables):
        return [Metric("level", tables["levels"]["level"].mean(), "the level")]


def game(kind, seeds=3, rounds=1, **agents):
    """Each group is a role, a policy and a count."""
    groups = {name: dict(zip(("role", "policy", "count"), keys, strict=False)) for name, keys in agents.items()}
    return {"seeds": seeds, "market": {"kind": f"{__name__}:{kind}", "rounds": rounds}, "agents": groups}


def formula(seeds=3, rounds=20, **market):
    arms = {"control": {}, "treated": {"market": {"treated": True}}}
    scenario = game("Formula", seeds, rounds, crowd=("bystander", "no", 2))
    return scenario | {"arms": arms, "market": scenario["market"] | market}
