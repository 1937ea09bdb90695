"""The conformance test passes every bundled market, and fails each kind of flaw."""

import json
import random
from typing import Any, ClassVar, NamedTuple

import polars as pl
import pytest
from pydantic import Field

import simulations
from marketplace import MARKETS, Action, ConformanceError, Game, Market, Policy, View, table, totals
from simulations.config.loading import BUNDLED
from simulations.config.scenario import load_scenario
from tests.marketplace.every_market import SHORT
from tests.support import trustlayer


@pytest.mark.parametrize("market", SHORT)
def test_a_bundled_market_conforms(market):
    assert MARKETS.keys() <= SHORT.keys()
    covered = simulations.check_market(*SHORT[market])
    assert covered["rewards"] == "Each seat's rewards add up to its payoff."
    assert covered["views"].endswith({"services": "quality, reason.", "barter": "bait, reason."}.get(market, "reason."))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in BUNDLED if name != "open-market" and not name.endswith("-llm")])
def test_the_last_arm_of_a_bundled_scenario_conforms(name):
    *_, arm = load_scenario(name).arms
    assert len(simulations.check_market(name, arm, {"market.rounds": 37 if name == "bertrand" else 5})) == 4


class Guess(Action):
    private_fields: ClassVar = {"bluff": ("called",)}

    number: int = Field(ge=0, le=9)
    bluff: bool = False


class Table(View[Guess]):
    action = Guess
    question = "Guess."

    called: bool = False
    extra: Any = None


class Guesser(Policy):
    def act(self, view):
        return Guess(number=self.seat.random.randrange(10), reason="A hunch.")


class Row(NamedTuple):
    seat: str
    secret: float
    won: float


class Guessing(Game):
    """Sound, but for what its market's hooks do."""

    def __init__(self, market):
        self.market, self.episode, self.rows, self.last = market, market.episode, [], None
        self.luck = self.episode.random("secret")

    def play_round(self):
        self.secret = self.market.draw(self)
        for seat in self.episode.seats("player"):
            called = bool(self.last and self.last.bluff)
            view = Table(round=self.episode.round, called=called, extra=self.market.extra(self))
            (self.last,) = self.episode.ask([(seat, view)])
            self.rows.append(Row(seat.name, self.secret, -abs(self.last.number - self.secret)))
            self.episode.reward(seat, self.market.reward(self))

    def tables(self):
        return {"rows": table(Row, self.rows)}


class Sound(Market):
    roles: ClassVar = {"player": {"guesser": Guesser}}
    headline = ()
    hidden: ClassVar = {"rows": ["secret"]}

    def new_game(self):
        return Guessing(self)

    def payoffs(self, tables):
        return totals(tables["rows"], "seat", pl.col("won"))

    @classmethod
    def measure(cls, tables):
        return []

    def draw(self, game):
        return 9 * game.luck.random()

    def extra(self, game):
        return None

    def reward(self, game):
        return game.rows[-1].won


class ForgetsInACopy(Guessing):
    def __getstate__(self):
        return vars(self) | {"luck": random.Random(0)}


FLAWS = {
    "unseeded": ({"draw": lambda self, game: random.random()}, "second episode with the same seed gave another"),
    "lossy copy": ({"new_game": lambda self: ForgetsInACopy(self)}, "a copy gave another table rows"),
    "last reward lost": (
        {"reward": lambda self, game: game.rows[-1].won * (game.episode.round < 4)},
        "the rewards of all-1 add up to",
    ),
    "no payoffs": ({"payoffs": lambda self, tables: None}, "has no `payoffs`"),
    "hidden number": ({"extra": lambda self, game: {"hint": [game.secret]}}, "value of rows.secret.* at extra.hint.0"),
    "live state": ({"extra": lambda self, game: game.rows}, "changed later, at extra"),
    "way in": ({"extra": lambda self, game: game.luck}, "holds a Random at extra"),
    "reason": ({"extra": lambda self, game: game.last and game.last.reason[:20]}, r"Guess.reason of all-\d is private"),
    "private field": (
        {"extra": lambda self, game: game.last and 3 * game.last.bluff},
        r"Guess.bluff of all-\d is private, but it shows at extra",
    ),
}


def scenario(kind):
    agents = {"all": {"role": "player", "policy": "guesser", "count": 2}}
    return {"market": {"kind": f"{__name__}:{kind}", "rounds": 4}, "agents": agents}


def test_the_market_without_a_flaw_passes():
    assert simulations.check_market(scenario("Sound"))["views"].endswith("bluff, reason.")


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_is_named(flaw, monkeypatch):
    methods, message = FLAWS[flaw]
    monkeypatch.setitem(globals(), "Flawed", type("Flawed", (Sound,), methods))
    with pytest.raises(ConformanceError, match=message):
        simulations.check_market(scenario("Flawed"))


def test_the_command_prints_what_each_check_covered(tmp_path):
    result = trustlayer("conformance", "herding", "--set", "market.rounds=3", "--json", cwd=tmp_path)
    assert list(json.loads(result.stdout)) == ["seeds", "copies", "rewards", "views"]
