"""An episode whose loop belongs to the caller: it can be stepped, copied and resumed.

A market is written as plain code that asks its seats. That code runs in a greenlet, which hands control back before
each round and whenever one of the caller's seats is asked.
"""

import re
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any, NamedTuple, Self

import polars as pl
from greenlet import getcurrent, greenlet
from pydantic import ValidationError

from marketplace.core.episode import EPISODE_TABLES, Episode, Group
from marketplace.core.market import ConformanceError, Market, MarketSettings, Tables
from marketplace.core.model_calls import AnswerCache, ModelClient
from marketplace.core.policy import Action, Decision, Seat, Settings
from marketplace.core.snapshot import FrozenMarket, freeze
from trustlayer import TrustLayerError
from trustlayer.chain import TestChain
from trustlayer.errors import Halt, suggest


class _NewSettings(NamedTuple):
    group: str
    settings: Settings


class _LastRound(NamedTuple):
    number: int


_Move = Action | _NewSettings | _LastRound | None
"""All that a caller can do to an episode. None goes on from between two rounds."""


@dataclass(frozen=True)
class Snapshot:
    """A simulation at one moment. `resume` can be called any number of times, and changes nothing here."""

    _start: Callable[[], Market]
    _moves: Sequence[_Move]
    _place: tuple[int, str | None]
    _returns: Mapping[str, float]
    _unreported: Mapping[str, float]

    def resume(self) -> "Simulation":
        """Returns a new simulation that goes on from this moment."""
        simulation = Simulation(self._start)
        simulation._replay(self._moves, self._place)
        simulation.returns, simulation._unreported = dict(self._returns), dict(self._unreported)
        return simulation

    def __deepcopy__(self, memo: object) -> Self:
        return self


class SnapshotCache:
    """Keeps the snapshots that were used last, up to `size` of them."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._kept: dict[Hashable, Snapshot] = {}

    def get(self, key: Hashable, play: Callable[[], "Simulation"]) -> Snapshot:
        """Returns the snapshot kept under `key`, or else takes one of the simulation that `play` returns."""
        self._kept[key] = self._kept.pop(key) if key in self._kept else play().snapshot()
        if len(self._kept) > self._size:
            del self._kept[next(iter(self._kept))]
        return self._kept[key]

    def clear(self) -> None:
        self._kept.clear()


class Simulation:
    """One episode, stopped at a `decision` of the caller's, between two rounds, or at its end.

        simulation = simulations.start("deterrence", groups=["learners"])
        while not simulation.done:
            decision = simulation.decision
            rewards = simulation.step(choose(decision.view) if decision else None)

    `returns` holds the sum of each seat's rewards so far. A simulation is stepped in the thread that made it.
    """

    def __init__(self, start: Callable[[], Market]) -> None:
        self._start = start
        self._moves: list[_Move] = []
        self._tables: Tables | None = None
        self.decision: Decision | None = None
        self.market = start()
        self.returns = dict.fromkeys((seat.name for seat in self.seats), 0.0)
        self._unreported = dict(self.returns)
        self.market.episode.pause = _pause
        self._ending: list[Tables | Exception] = []
        # The greenlet holds no reference to this object, or neither could ever be collected.
        self._greenlet = greenlet(partial(_play, self._ending))
        self._greenlet.gr_context = copy_context()
        self._run(self.market)

    @classmethod
    def of(
        cls,
        market: type[Market],
        settings: MarketSettings,
        groups: Sequence[Group],
        *,
        seed: int,
        controlled: Collection[str] = (),
        engine: str | TestChain | None = None,
        consult: ModelClient | None = None,
        contracts: Mapping[str, bytes] | None = None,
    ) -> Self:
        """Sets a market up, and stops before its first round. The caller plays the seats named in `controlled`."""
        models, drawn = consult and AnswerCache(consult), settings_for_seed(market, settings, seed)
        prefix = "/".join(filter(None, [settings.draw, market.stream_name(settings, groups)]))

        def start() -> Market:
            episode = Episode(
                groups,
                seed=f"{prefix}/{seed}" if prefix else seed,
                rounds=drawn.rounds,
                controlled=controlled,
                engine=engine,
                hardfork=drawn.hardfork,
                brief=partial(market.briefing, drawn),
                consult=models,
                contracts=contracts,
            )
            return market(drawn, episode)

        return cls(start)

    @property
    def seats(self) -> list[Seat]:
        return self.market.episode.seats()

    @property
    def round(self) -> int:
        """The round in play or, between two rounds, the one that has ended. The set-up is round 0."""
        return self.market.episode.round

    @property
    def done(self) -> bool:
        return self._tables is not None

    def step(self, action: Action | None = None) -> dict[str, float]:
        """Answers the `decision`, if there is one, and plays to the next decision or to the end of the round.

        Returns each seat's reward since the last step. An illegal action is counted as refused, and acts as a pass.
        """
        if self.done:
            raise TrustLayerError("the episode is over. Start another, or resume a snapshot.")
        if self.decision is None and action is not None:
            raise TrustLayerError("no seat is asked between two rounds. Call step() with no action.")
        if self.decision is not None and not isinstance(action, Action):
            seat, view = self.decision
            raise TrustLayerError(f"{seat.name} must answer its {type(view).__name__}: give a {view.action.__name__}.")
        self._apply(action)
        rewards, self._unreported = self._unreported, dict.fromkeys(self.returns, 0.0)
        return rewards

    def finish(self, last_round: int | None = None) -> Tables:
        """Plays to the end, or to the end of `last_round`, and returns the episode's tables.

        If a seat of the caller's is asked on the way, it stops at that decision and raises.
        """
        planned = self.market.episode.last_round
        if last_round is not None:
            if last_round < self.round:
                raise TrustLayerError(f"the episode cannot end after round {last_round}: it is in round {self.round}.")
            self._apply(_LastRound(min(last_round, self.market.settings.rounds)))
        while self._tables is None:
            if self.decision:
                self._apply(_LastRound(planned))
                raise TrustLayerError(f"finish cannot play your seat {self.decision.seat.name}. Step until `done`.")
            self._apply(None)
        return {**self._tables, **self.market.episode.tables()}

    def scan_tables(self) -> dict[str, pl.LazyFrame]:
        """Returns the tables of an episode that is `done`. A long ledger can then be written out in little memory."""
        assert self._tables is not None
        return {name: table.lazy() for name, table in self._tables.items()} | self.market.episode.scan_tables()

    def change_settings(self, group: str, changes: Mapping[str, Any]) -> None:
        """Gives a group's policies the scenario's settings with these changes. They keep what they have learnt."""
        groups = {one.name: one.settings for one in self.market.episode.groups}
        if group not in groups:
            raise TrustLayerError(f"there is no group {group!r}. {suggest(group, groups)}")
        if any(one.mix for one in self.market.episode.groups if one.name == group):
            raise TrustLayerError(f"{group} is a mixed group, whose seats have no settings in common.")
        try:
            settings = type(groups[group])(**groups[group].model_dump() | dict(changes))
        except ValidationError as error:
            fault = error.errors()[0]
            raise TrustLayerError(f"{'.'.join(map(str, (group, *fault['loc'])))}: {fault['msg']}") from error
        self._apply(_NewSettings(group, settings))

    def snapshot(self) -> Snapshot:
        """Returns the present moment, to resume later."""
        if not self.market.episode.is_in_process:
            raise TrustLayerError("an episode that is played on a node cannot be copied.")
        self._checkpoint()
        return Snapshot(self._start, tuple(self._moves), self._place, dict(self.returns), dict(self._unreported))

    def copy(self) -> "Simulation":
        """Returns a simulation that goes on from here, and shares nothing that changes with this one."""
        return self.snapshot().resume()

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> "Simulation":
        return self.copy()

    @property
    def _place(self) -> tuple[int, str | None]:
        """The round and the decision as text, to tell whether a replay has come to the same point."""
        decision = self.decision and f"{self.decision.seat.name}: {vars(self.decision.view)}"
        return self.round, decision and re.sub(" at 0x[0-9a-fA-F]+", "", decision)

    def _checkpoint(self) -> None:
        """Freezes the market as it was before the round in play, so that copies replay that round alone."""
        if type(self.market).play is not Market.play:  # its state is in the locals of its own `play`
            return
        is_between_rounds, played = not (self.decision or self.done), len(self._moves)
        if not is_between_rounds:
            played = max((place for place, move in enumerate(self._moves) if move is None), default=0)
        if not played and isinstance(self._start, FrozenMarket):
            return
        earlier = self
        if not is_between_rounds:
            earlier = Simulation(self._start)
            earlier._replay(self._moves[:played])
        if not (earlier.decision or earlier.done) and (frozen := freeze(earlier.market)):
            self._start, self._moves = frozen, self._moves[played:]

    def _replay(self, moves: Sequence[_Move], place: tuple[int, str | None] | None = None) -> None:
        for move in moves:
            if isinstance(move, Action | None) and (self.done or (move is None) != (self.decision is None)):
                raise _diverged()
            self._apply(move)
        if place not in (None, self._place):
            raise _diverged()

    def _apply(self, move: _Move) -> None:
        episode = self.market.episode
        if isinstance(move, _NewSettings):
            episode.change_settings([seat for seat in self.seats if seat.group == move.group], move.settings)
        elif isinstance(move, _LastRound):
            episode.last_round = move.number
        else:
            self._run(move)
        self._moves.append(move)

    def _run(self, value: object) -> None:
        """Runs the market's code until it pauses or ends."""
        if self._greenlet.dead:
            raise TrustLayerError("the episode has failed. Start another, or resume a snapshot.")
        self._greenlet.parent = getcurrent()
        stop = self._greenlet.switch(value)
        if not self._greenlet.dead:
            self.decision = stop
        elif isinstance(ending := self._ending.pop(), Exception):
            raise ending
        else:
            self.decision, self._tables = None, ending
        for seat, reward in self.market.episode.take_rewards().items():
            self.returns[seat] += reward
            self._unreported[seat] += reward


def settings_for_seed(market: type[Market], settings: MarketSettings, seed: int) -> Any:
    """Returns the settings that a seed plays. They differ by seed only if the scenario sets `draw`."""
    return market.drawn(settings, Random(f"{settings.draw}/{seed}")) if settings.draw else settings


def as_tables(returned: object, method: str) -> Tables:
    """Checks what a user's market has returned."""
    if not isinstance(returned, Mapping) or not all(isinstance(one, pl.DataFrame) for one in returned.values()):
        raise Halt(f"a market's {method} must return its tables by name, each made by `table` or Polars.")
    return returned


def _play(ending: list[Tables | Exception], market: Market) -> None:
    """Plays a market, and leaves its tables or its failure in `ending`.

    A greenlet's own result is lost if it ends just after another thread has dropped an unfinished one.
    """
    try:
        ending.append(_own_tables(market))
    except Exception as error:
        ending.append(error)


def _own_tables(market: Market) -> Tables:
    tables = as_tables(market.play(), "play")
    if taken := sorted(EPISODE_TABLES & tables.keys()):
        raise Halt(f"this market has a table {taken[0]}, which a run adds itself. Rename it.")
    return tables


def _pause(decision: Decision | None) -> Any:
    caller = getcurrent().parent
    assert caller is not None  # only the main greenlet has none
    return caller.switch(decision)


def _diverged() -> ConformanceError:
    return ConformanceError(
        "the copy did not play as the original did. A market or a policy must take all its chance from "
        "episode.random and seat.random, and keep no state outside its own instance."
    )
