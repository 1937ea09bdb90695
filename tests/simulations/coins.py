"""A tiny market with no chain: players stake on a coin."""

from typing import ClassVar

import polars as pl

from marketplace import Action, Chart, Market, MarketSettings, Metric, Policy, View


class Bet(Action):
    stake: int


class Turn(View[Bet]):
    action = Bet
    question = "How much do you stake?"

    def options(self):
        return {"stake": range(3)}


class Bold(Policy):
    def act(self, view):
        return Bet(stake=2)


class CoinSettings(MarketSettings):
    heads: float = 0.5


class Coins(Market):
    settings: CoinSettings
    roles: ClassVar = {"player": {"bold": Bold}}
    headline = ("winnings",)
    charts = (Chart("curve", "Luck", "", "round", "won", lambda tables: tables["tosses"].select(x="round", y="won")),)

    def play(self):
        coin, tosses = self.episode.random("coin"), []
        for number in self.episode.rounds():
            bets = self.episode.ask([(seat, Turn(round=number)) for seat in self.episode.seats("player")])
            tosses += [{"round": number, "won": bet.stake * (coin.random() < self.settings.heads)} for bet in bets]
        return {"tosses": pl.DataFrame(tosses)}

    @classmethod
    def measure(cls, tables):
        return [Metric("winnings", tables["tosses"]["won"].mean(), "winnings a toss", "money")]
