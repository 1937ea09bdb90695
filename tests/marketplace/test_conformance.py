"""The conformance test passes every bundled market, and fails each kind of flaw."""

import json
import random
from typing import Any, ClassVar, NamedTuple

import polars as pl
import pytest
from pydantic import Field

import simulations
from marketplace import MARKETS, Action, ConformanceError, Game, Market, Policy, View, table, totals
from marketplace.conformance.checks import Conformance
from simulations.config.loading import BUNDLED, as_assignments
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in
from tests.marketplace.every_market import SHORT
from tests.support import trustlayer


@pytest.mark.parametrize("market", SHORT)
def test_a_bundled_market_conforms(market):
    assert MARKETS.keys() <= SHORT.keys()
    scenario, arm, changes = SHORT[market]
    played = load_scenario(scenario, as_assignments(changes)).arm(arm)
    checks = Conformance(played.market, played.settings, played.groups, consult=stand_in).checks()
    covered = {name: check() for name, check in checks.items()}
    assert covered["rewards"] == "Each seat's rewards add up to its payoff."
    assert covered["views"].endswith({"services": "quality, reason.", "barter": "bait, reason."}.get(market, "reason."))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in BUNDLED if name != "open-market" and not name.endswith("-llm")])
def test_the_last_arm_of_a_bundled_scenario_conforms(name):
    *_, arm = load_scenario(name).arms
    changes = {"market.rounds": 37 if name == "bertrand" else 5}
    if name.startswith("ai-work"):  # its warm-up is thousands of transactions
        changes = {"market.rounds": 2, "market.slots.count": 4}
    covered = simulations.check_market(name, arm, changes)
    assert len(covered) == 4 and covered["seeds"].endswith("So it does in another process.")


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


class Whispering(Guessing):
    """Shows both seats the first one's last bluff, which it is thus the first to see."""

    first = None

    def play_round(self):
        for seat in self.episode.seats("player"):
            self.episode.ask([(seat, Table(round=self.episode.round, extra=self.first))])
        seat = self.episode.seats("player")[0]
        (guess,) = self.episode.ask([(seat, Table(round=self.episode.round))])
        self.first = bool(guess and guess.bluff)


FLAWS = {
    "unseeded": ({"draw": lambda self, game: random.random()}, "second episode with the same seed gave another"),
    "lossy copy": ({"new_game": lambda self: ForgetsInACopy(self)}, "a copy gave another table rows"),
    "last reward lost": (
        {"reward": lambda self, game: game.rows[-1].won * (game.episode.round < 4)},
        "the rewards of all-1 add up to",
    ),
    "no payoffs": ({"payoffs": lambda self, tables: None}, "has no `payoffs`"),
    "hidden number": ({"extra": lambda self, game: {"hint": [game.secret]}}, "Table.extra.hint holds .*rows.secret"),
    "hidden number in a text": ({"extra": lambda self, game: f"It is {game.secret}."}, "extra holds .*rows.secret"),
    "hidden cents": (
        {"draw": lambda self, game: game.luck.randrange(90_000) / 100, "extra": lambda self, game: game.secret},
        "extra holds .*rows.secret",
    ),
    "misspelt secret": ({"hidden": {"rows": ["secrt"]}}, "Did you mean 'rows.secret'"),
    "unseeded view": (
        {"extra": lambda self, game: random.random()},
        "second episode gave another value at Table.extra",
    ),
    "seen by its owner first": ({"new_game": lambda self: Whispering(self)}, "bluff of all-1 .* Table of all-2"),
    "live state": ({"extra": lambda self, game: game.rows}, "changed later, at extra"),
    "way in": ({"extra": lambda self, game: game.luck}, "holds a Random at extra"),
    "reason": ({"extra": lambda self, game: game.last and game.last.reason[:20]}, r"Guess.reason of all-\d is private"),
    "private field": (
        {"extra": lambda self, game: game.last and 3 * game.last.bluff},
        r"Guess.bluff of all-\d is private, but it shows at extra",
    ),
}


class Hashed(Sound):
    def draw(self, game):
        return hash("a seat's name") % 900 / 100


class Coarse(Sound):
    """Its secret is a digit, so the round's number matches it by chance."""

    def draw(self, game):
        return game.luck.randrange(5)


class Capturing(Sound):
    def new_game(self):
        game = Guessing(self)
        game.draw = lambda luck=game.luck: 9 * luck.random()
        return game

    def draw(self, game):
        return game.draw()


def scenario(kind):
    agents = {"all": {"role": "player", "policy": "guesser", "count": 2}}
    return {"market": {"kind": f"{__name__}:{kind}", "rounds": 4}, "agents": agents}


def test_a_market_without_a_flaw_passes_though_a_function_holds_its_luck():
    covered = simulations.check_market(scenario("Capturing"))
    assert covered["views"].endswith("bluff, reason.") and covered["seeds"].endswith("So it does in another process.")


def test_a_secret_too_round_to_trace_is_named_and_not_blamed():
    played = load_scenario(scenario("Coarse")).arm()
    assert Conformance(played.market, played.settings, played.groups).check_views().endswith("chance: rows.secret.")


def test_play_that_follows_pythons_hashes_is_found_in_another_process():
    with pytest.raises(ConformanceError, match="otherwise in another process"):
        simulations.check_market(scenario("Hashed"))


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flaw_is_named(flaw, monkeypatch):
    methods, message = FLAWS[flaw]
    monkeypatch.setitem(globals(), "Flawed", type("Flawed", (Sound,), methods))
    with pytest.raises(ConformanceError, match=message):
        simulations.check_market(scenario("Flawed"))


def test_an_action_is_played_though_its_file_was_loaded_by_its_path_and_by_import():
    by_path = scenario("Sound") | {"market": {"kind": f"{__file__}:Sound", "rounds": 1}}
    simulation = simulations.start(by_path, groups=["all"])
    simulation.step()
    assert simulation.decision.view.action is not Guess
    reward = simulation.step(Guess(number=9))["all-1"]
    simulation.step(Guess(number=9))
    assert reward == simulation.finish()["rows"]["secret"][0] - 9


def test_the_command_prints_what_each_check_covered(tmp_path):
    result = trustlayer("conformance", "herding", "--set", "market.rounds=3", "--json", cwd=tmp_path)
    assert list(json.loads(result.stdout)) == ["seeds", "copies", "rewards", "views"]
