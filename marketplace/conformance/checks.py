"""Plays an episode several times, and compares the plays."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import islice
from math import isclose
from numbers import Number
from random import Random
from typing import Any, NamedTuple

from pydantic import BaseModel

from marketplace.conformance.hidden import hidden_columns, numbers_by_field
from marketplace.core.choices import choices, is_list, random_action
from marketplace.core.episode import Group
from marketplace.core.market import ConformanceError, Market, MarketSettings, Tables
from marketplace.core.model_calls import ModelClient
from marketplace.core.policy import Action, Policy, Seat, View
from marketplace.core.simulation import Simulation

_PROBES = 3  # altered actions for each private field
_MARKER = "a reason that no other seat may read"
_PLAIN = Number | str | bytes | Enum | None
_FIX = "Take all chance from episode.random and seat.random, and keep no state in a class or a module."

_Steps = list[dict[str, Any]]
"""For each step, the values of the view that was answered and the rewards that followed, by their paths."""


class _Turn(NamedTuple):
    """One question and its answer. `shown` holds each value of the blinded view as it then was, by its path."""

    seat: Seat
    view: View[Any]
    shown: dict[str, Any]
    action: Action


@dataclass(frozen=True)
class Conformance:
    """Checks one market with one population. Each check returns a sentence on what it covered."""

    market: type[Market]
    settings: MarketSettings
    groups: Sequence[Group]
    seed: int = 0
    engine: str | None = None
    consult: ModelClient | None = None

    def checks(self) -> dict[str, Callable[[], str]]:
        return {
            "seeds": self.check_seeds,
            "copies": self.check_copies,
            "rewards": self.check_rewards,
            "views": self.check_views,
        }

    def check_seeds(self) -> str:
        """Checks that the same seed gives the same play."""
        _require_same(self._played.finish(), self._start().finish(), "a second episode with the same seed")
        _require_same_play(self._start(is_callers=True), self._start(is_callers=True), "a second episode")
        return "The same seed gives the same views, rewards and tables."

    def fingerprint(self) -> str:
        """Returns a hash of the views, rewards and tables that the seed gives, to compare with another process's."""
        tables = {name: table.rows() for name, table in sorted(self._played.finish().items()) if name != "calls"}
        steps = _play_at_random(self._start(is_callers=True), Random(0))
        return hashlib.sha256(ascii((tables, steps)).encode()).hexdigest()

    def check_copies(self) -> str:
        """Checks that a copy goes on as the original does, from between two rounds and from within one."""
        original = self._start()
        while original.round < self.settings.rounds // 2 and not original.done:
            original.step()
        copy = original.copy()
        _require_same(self._played.finish(), copy.finish(), "a copy")
        _require_same(self._played.finish(), original.finish(), "an episode that had been copied")
        if copy.returns != original.returns:
            raise ConformanceError("a copy got other rewards than the original.")

        original = self._start(is_callers=True)
        _play_at_random(original, Random(0), until=self.settings.rounds // 2 + 1)
        _require_same_play(original, copy := original.copy(), "a copy in mid-round")
        self._require_rewards_add_up(copy)
        return "A copy goes on as the original does, from between rounds and from within one."

    def check_rewards(self) -> str:
        """Checks that each seat's rewards add up to its payoff in the tables."""
        if self._require_rewards_add_up(self._played):
            return "Each seat's rewards add up to its payoff."
        if any(self._played.returns.values()):
            raise ConformanceError("the market gives rewards, but has no `payoffs` to check them by. Define it.")
        return "Not checked: the market gives no rewards, so it cannot be an environment."

    def check_views(self) -> str:
        """Checks that views hold only plain data that stays as it was, and nothing that their seat may not know."""
        turns, tables = self._watch()
        for seat, view, shown, _ in turns:
            where = f"the {type(view).__name__} of {seat.name} in round {view.round}"
            if path := next(_differences(shown, dict(_values(view.blinded()))), None):
                raise ConformanceError(f"{where} changed later, at {path}. Give a view copies of what changes.")
            for path, value in shown.items():
                if not isinstance(value, _PLAIN):
                    raise ConformanceError(f"{where} holds a {type(value).__name__} at {path}. Give it plain data.")
            try:
                view.blinded().options(), view.blinded().action_grid()
            except AttributeError as error:
                raise ConformanceError(f"{where} needs a hidden field for its options. Name it in `told`.") from error
        hidden = list(hidden_columns(self.market, tables))
        for field, numbers in numbers_by_field((type(turn.view).__name__, turn.shown) for turn in turns).items():
            if leaked := next((column for column in hidden if column.is_among(numbers)), None):
                raise ConformanceError(f"{field} holds numbers of {leaked.name}, which is hidden.")
        probed = set()
        for place, field, altered in _alterations(turns):
            self._require_private(turns, place, field, altered)
            probed.add(field)
        covered = f"{len(turns):,} views were checked. Private fields tried: {', '.join(sorted(probed)) or 'none'}."
        if unchecked := ", ".join(column.name for column in hidden if not column.is_traceable):
            return f"{covered} Not checked, as their numbers are too few or too round to tell from chance: {unchecked}."
        return covered

    @cached_property
    def _played(self) -> Simulation:
        (simulation := self._start()).finish()
        return simulation

    def _start(self, groups: Sequence[Group] = (), *, is_callers: bool = False) -> Simulation:
        """Starts the episode. If it `is_callers`, the first seat of each group is."""
        controlled = [group.seat_names[0] for group in self.groups if group.count and is_callers]
        options: dict[str, Any] = {"controlled": controlled, "engine": self.engine, "consult": self.consult}
        return Simulation.of(self.market, self.settings, groups or self.groups, seed=self.seed, **options)

    def _require_rewards_add_up(self, simulation: Simulation) -> bool:
        """Returns whether the market has payoffs to check by."""
        if (payoffs := simulation.market.payoffs(simulation.finish())) is None:
            return False
        for seat, total in simulation.returns.items():
            if not isclose(total, payoff := payoffs.get(seat, 0.0), rel_tol=1e-9, abs_tol=1e-6):
                raise ConformanceError(f"the rewards of {seat} add up to {total:g}, but its payoff is {payoff:g}.")
        return True

    def _watch(self, altered: Mapping[int, Action] = {}) -> tuple[list[_Turn], Tables]:
        """Plays the episode, with the actions at some places `altered`, and returns every turn and the tables."""
        turns: list[_Turn] = []

        def watched(policy: type[Policy]) -> type[Policy]:
            def act(player: Policy, view: View[Any]) -> Action:
                shown = dict(_values(view.blinded()))
                action = altered.get(len(turns), policy.act(player, view))
                turns.append(_Turn(player.seat, view, shown, action))
                return action

            # Models are asked in turn here, so that the turns have one order.
            return type(policy.__name__, (policy,), {"act": act, "kind": policy.kind.replace("llm", "learner")})

        policies = {group.policy: watched(group.policy) for group in self.groups}
        simulation = self._start(groups=[replace(group, policy=policies[group.policy]) for group in self.groups])
        return turns, simulation.finish()

    def _require_private(self, turns: Sequence[_Turn], place: int, field: str, altered: Action) -> None:
        """Raises if another seat is the first to see a change in a private field, other than where it may."""
        actor, allowed = turns[place].seat, set(altered.private_fields.get(field, ()))
        for before, after in islice(zip(turns, self._watch({place: altered})[0], strict=False), place + 1, None):
            if (before.seat.name, type(before.view)) != (after.seat.name, type(after.view)):
                break  # the game has taken another course
            paths = list(_differences(before.shown, after.shown))
            may_know = before.seat.name == actor.name or (field == "reason" and before.seat.role == "judge")
            if not may_know and (leaks := [path for path in paths if allowed.isdisjoint(re.findall(r"\w+", path))]):
                raise ConformanceError(
                    f"{type(altered).__name__}.{field} of {actor.name} is private, but it shows at {leaks[0]} in the "
                    f"{type(before.view).__name__} of {before.seat.name} in round {before.view.round}."
                )
            if field != "reason" and ((paths and not may_know) or before.action != after.action):
                break  # it is out or has been acted on, so later views can rightly differ


def _play_at_random(simulation: Simulation, random: Random, until: int | None = None) -> _Steps:
    """Plays to the end, or to the first decision from the round `until` on."""
    steps = []
    while not (simulation.done or (until and simulation.decision and simulation.round >= until)):
        view = simulation.decision.view if simulation.decision else None
        shown = {path: value for path, value in _values(view, type(view).__name__) if isinstance(value, _PLAIN)}
        rewards = simulation.step(random_action(view, random) if view else None)
        steps.append(shown | dict(_values(rewards, "rewards")))
    return steps


def _require_same_play(original: Simulation, other: Simulation, what: str) -> None:
    """Plays both to the end with the same random actions, and raises if a view, a reward or a table differs."""
    for expected, found in zip(*(_play_at_random(one, Random(1)) for one in (original, other)), strict=False):
        if path := next(_differences(expected, found), None):
            raise ConformanceError(f"{what} gave another value at {path}. {_FIX}")
    _require_same(original.finish(), other.finish(), what)


def _require_same(expected: Tables, found: Tables, what: str) -> None:
    for name in expected.keys() | found.keys():
        if name != "calls" and not (name in expected and name in found and expected[name].equals(found[name])):
            raise ConformanceError(f"{what} gave another table {name}. {_FIX}")


def _alterations(turns: Sequence[_Turn]) -> Iterator[tuple[int, str, Action]]:
    """Yields a few turns' places for each private field, with the field and the action that differs in it alone."""
    found: dict[tuple[type, str], list[tuple[int, str, Action]]] = {}
    for place, (_, view, _, action) in enumerate(turns):
        if isinstance(action, view.action) and not action.is_idle:
            for field in ("reason", *action.private_fields):
                if altered := _altered(view, action, field):
                    found.setdefault((type(action), field), []).append((place, field, altered))
    for (_, field), alterations in found.items():
        early = alterations[: len(alterations) // 2 + 1]  # so that later views can show them
        yield from Random(0).sample(early, 1 if field == "reason" else min(_PROBES, len(early)))


def _altered(view: View[Any], action: Action, field: str) -> Action | None:
    values: Sequence[Any] = [_MARKER] if field == "reason" else choices(view).get(field, ())
    if is_list(type(action).model_fields[field]):
        values = [[], *([value] for value in values)]
    others = (action.model_copy(update={field: value}) for value in values if value != getattr(action, field))
    return next((other for other in others if view.refusal(other) is None), None)


def _values(thing: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yields each value in a view that holds no others, with its path."""
    if isinstance(thing, BaseModel):
        inner = dict(vars(thing))
    elif is_dataclass(thing) and not isinstance(thing, Seat):
        inner = {name: getattr(thing, name) for name in thing.__dataclass_fields__}
    elif isinstance(thing, Mapping):
        inner = dict(thing)
    elif isinstance(thing, list | tuple | set | frozenset):
        inner = dict(zip(getattr(thing, "_fields", map(str, range(len(thing)))), thing, strict=True))
    else:
        yield path, thing
        return
    for key, value in inner.items():
        yield from _values(value, f"{path}.{key}".lstrip("."))


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[str]:
    return (path for path in {**before, **after} if repr(before.get(path)) != repr(after.get(path)))
