"""Small games with known equilibria. They were written without sight of the search, to catch it out."""

from typing import ClassVar, Literal, NamedTuple

import polars as pl
from pydantic import Field

from marketplace import Action, Game, Market, MarketSettings, Metric, Policy, Settings, View, table, totals


class Move(Action):
    x: float = Field(ge=0, le=100)


class Turn(View[Move]):
    action = Move
    question = "What do you play?"


class Row(NamedTuple):
    round: int
    seat: str
    x: float
    pay: float


class OneShotSettings(MarketSettings):
    rounds: int = 2
    noise: float = 0
    """The standard deviation of the noise on each seat's pay in each round."""


class Repeats(Game):
    def __init__(self, settings, episode, roles, pay):
        self.settings, self.episode, self.roles, self.pay = settings, episode, roles, pay
        self.luck, self.rows = episode.random("luck"), []

    def play_round(self):
        seats = [seat for role in self.roles for seat in self.episode.seats(role)]
        moves = [move.x for move in self.episode.ask([(seat, Turn(round=self.episode.round)) for seat in seats])]
        for seat, x, pay in zip(seats, moves, self.pay(moves), strict=True):
            # The noise depends on the moves, so that pairing by seed does not cancel it.
            draws = [self.luck.uniform(-1, 1) for _ in range(7)]
            pay += self.settings.noise * 3**0.5 * draws[int(sum(moves) + x) % 7]
            self.episode.reward(seat, pay)
            self.rows.append(Row(self.episode.round, seat.name, x, pay))

    def tables(self):
        return {"moves": table(Row, self.rows)}


class OneShot(Market):
    """A one-shot game, repeated. `pay` maps every seat's move to every seat's expected pay."""

    settings: OneShotSettings
    headline = ("mean_move",)

    def new_game(self):
        return Repeats(self.settings, self.episode, list(self.roles), self.pay)

    def payoffs(self, tables):
        return totals(tables["moves"], "seat", pl.col("pay"))

    @classmethod
    def measure(cls, tables):
        return [Metric("mean_move", tables["moves"]["x"].mean(), "the mean move")]

    @classmethod
    def instructions(cls, settings, role):
        return "Earn the most."


class PickSettings(Settings):
    pick: Literal["a", "b", "c"] = "a"


class Pick(Policy):
    settings: PickSettings

    def act(self, view):
        return Move(x="abc".index(self.settings.pick))


class SwitchSettings(Settings):
    on: bool = False


class Switch(Policy):
    settings: SwitchSettings

    def act(self, view):
        return Move(x=self.settings.on)


class LevelSettings(Settings):
    x: float = Field(5, ge=0, le=100)


class Level(Policy):
    settings: LevelSettings

    def act(self, view):
        return Move(x=self.settings.x)


class UnequalRps(OneShot):
    roles: ClassVar = {"player": {"pick": Pick}}

    @staticmethod
    def pay(moves):
        won = [[0, -1, 5], [1, 0, -2], [-5, 2, 0]][int(moves[0])][int(moves[1])]
        return [5 + won, 5 - won]


class Cournot(OneShot):
    roles: ClassVar = {"firm": {"level": Level}}

    @staticmethod
    def pay(moves):
        return [x * (max(100 - sum(moves), 0) - 10) for x in moves]


class Volunteer(OneShot):
    roles: ClassVar = {"witness": {"switch": Switch}}

    @staticmethod
    def pay(moves):
        return [10 * any(moves) - 2 * x for x in moves]


class Coordination(OneShot):
    roles: ClassVar = {"player": {"pick": Pick}}

    @staticmethod
    def pay(moves):
        return [10 * (moves.count(x) - 1) / (len(moves) - 1) for x in moves]


class Niche(OneShot):
    roles: ClassVar = {"firm": {"level": Level}}

    @staticmethod
    def pay(moves):
        return [10 - abs(x - 20) / 20 + max(0, 12 - 6 * abs(x - 73)) for x in moves]
