"""One play of a market with one seed: its seats, its chain, its random streams and its asks."""

import os
import sys
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from random import Random
from typing import Any, NamedTuple

import polars as pl

from marketplace.core.briefing import Briefing
from marketplace.core.ledger import Entry, Ledger
from marketplace.core.model_calls import AnswerCheck, Call, ChatRequest, Completion, ModelClient
from marketplace.core.policy import Action, Answer, Decision, Pass, Policy, Refused, Seat, Settings, View, no_model
from marketplace.core.tables import table
from trustlayer import TrustLayerError
from trustlayer._io.shallow import ShallowList
from trustlayer.chain import TestChain, local_chain
from trustlayer.chain.interface import DEFAULT_HARDFORK, Hardfork
from trustlayer.errors import Halt

CALLER = "caller"
"""The name, in tables, of the policy of a seat that the caller plays."""

EPISODE_TABLES = frozenset({"ledger", "refusals", "participation", "calls"})

_MAX_CONCURRENT_ASKS = 256  # threads; whoever answers may allow fewer


@dataclass(frozen=True)
class Group:
    """`count` seats with the same role and policy. `policy_name` is what tables and `Seat.policy` call it.

    A `blinded` group is shown only what a model would be, and is given no game to practise on.

    In a mixed group each seat plays one of the `mix`, which it draws by the `shares` unless the `seating` gives its
    place in the mix. The group's own policy and settings are then those with the largest share.
    """

    name: str
    role: str
    policy_name: str
    policy: type[Policy]
    settings: Settings
    count: int
    blinded: bool = False
    mix: tuple["Group", ...] = ()
    shares: tuple[float, ...] = ()
    seating: tuple[int, ...] = ()

    def member(self, number: int, random: Random) -> "Group":
        """Returns the group whose policy and settings a seat plays by."""
        if not self.mix:
            return self
        return self.mix[self.seating[number]] if self.seating else random.choices(self.mix, self.shares)[0]

    @property
    def seat_names(self) -> list[str]:
        return [f"{self.name}-{number + 1}" for number in range(self.count)]


class Refusal(NamedTuple):
    round: int
    seat: str
    reason: str


class Participation(NamedTuple):
    """How a group answered one kind of view in an episode. `passed` includes actions that do nothing."""

    group: str
    view: str
    acted: int
    passed: int
    refused: int


class _Caller(Policy):
    """Passes each view on to whoever steps the episode. Like a model, it hears every question."""

    kind = "learner"
    hears = (View,)
    episode: "Episode"

    def act(self, view: View[Any]) -> Action:
        action: Action = self.episode.pause(Decision(self.seat, view))
        return action


def _go_on(decision: Decision | None) -> None:
    """Stands for `Episode.pause` where nobody steps the episode."""


class Episode:
    """The seats of one play of a market, with its chain, its random streams and its rewards.

    `controlled` names the seats that the caller plays. `engine` is the name of one, or a chain to play on. `consult`
    answers questions to models, from any thread. `contracts` is for the `Ledger`.
    """

    def __init__(
        self,
        groups: Sequence[Group],
        *,
        seed: int | str,
        rounds: int,
        controlled: Collection[str] = (),
        engine: str | TestChain | None = None,
        hardfork: Hardfork = DEFAULT_HARDFORK,
        brief: Callable[[str], Briefing] = lambda role: Briefing(),
        consult: ModelClient | None = None,
        contracts: Mapping[str, bytes] | None = None,
    ) -> None:
        self.groups = groups
        self.members: dict[str, Group] = {}
        """By a seat's name, its group or what it has drawn from that group's mix."""
        self.round = 0
        self.last_round = rounds
        self.pause: Callable[[Decision | None], Any] = _go_on
        """Hands control to whoever steps the episode, and returns their action."""
        self._seed = seed
        self._engine = engine
        self._hardfork = hardfork
        self._contracts = contracts
        self._consult = consult or no_model
        self._refusals = ShallowList[Refusal]()
        self._answers = Counter[tuple[str, str, str]]()  # by group, view and column of `Participation`
        self._calls = ShallowList[Call]()
        self._rewards: defaultdict[str, float] = defaultdict(float)
        self._policies: dict[Seat, Policy] = {}
        self._seats_by_role: dict[str, list[Seat]] = {}
        self._blinded: set[Seat] = set()
        for group in groups:
            instructions, terms, framings = brief(group.role) if group.count else Briefing()
            for number, name in enumerate(group.seat_names):
                member = self.members[name] = group.member(number, self.random(name, "mix"))
                policy, policy_name = (_Caller, CALLER) if name in controlled else (member.policy, member.policy_name)
                about = name, group.name, group.role, policy_name, policy.kind
                random = self.random(name, "policy")
                seat = Seat(*about, random, instructions, self._consult, self._calls.append, terms, framings)
                self._seats_by_role.setdefault(group.role, []).append(seat)
                self._policies[seat] = policy(member.settings, seat)
                if isinstance(player := self._policies[seat], _Caller):
                    player.episode = self
                if group.blinded or name in controlled:
                    self._blinded.add(seat)

    @cached_property
    def chain(self) -> Ledger:
        """The episode's chain. It starts on first use, so a market that needs none pays for none."""
        engine = self._engine
        chain = local_chain(engine, hardfork=self._hardfork) if isinstance(engine, str | None) else engine
        ledger = Ledger(chain, self._contracts)
        ledger.round = self.round
        return ledger

    @property
    def is_in_process(self) -> bool:
        """Whether the chain is the episode's own, and not a node's."""
        return isinstance(self._engine, str | None)

    def seats(self, role: str | None = None) -> list[Seat]:
        """Returns the seats of one role, or all of them."""
        return list(self._policies if role is None else self._seats_by_role.get(role, ()))

    def reward(self, seat: Seat, amount: float) -> None:
        """Adds to a seat's profit or utility."""
        self._rewards[seat.name] += amount

    def take_rewards(self) -> Mapping[str, float]:
        """Returns the rewards since the last call, by the seat's name."""
        rewards, self._rewards = self._rewards, defaultdict(float)
        return rewards

    def train(self, game: Any) -> None:
        """Lets the policies practise on `game`, class by class."""
        policies = [policy for seat, policy in self._policies.items() if seat not in self._blinded]
        for kind in dict.fromkeys(type(policy) for policy in policies):
            kind.train([policy for policy in policies if type(policy) is kind], game)

    def change_settings(self, seats: Iterable[Seat], settings: Settings) -> None:
        """Gives the seats' policies other settings. They keep what they have learnt."""
        for seat in seats:
            self._policies[seat].settings = settings

    def settings_of(self, seat: Seat) -> Any:
        return self._policies[seat].settings

    def hears(self, seat: Seat, question: type[View[Any]]) -> bool:
        """Returns whether `poll` asks the seat this kind of view."""
        if question.action is Action and seat in self._blinded:  # a view that only tells goes to no model
            return False
        return issubclass(question, self._policies[seat].hears)

    def calls_since(self, count: int = 0) -> list[Call]:
        """Returns the calls to models after the first `count`. Within one `ask` their order varies."""
        return self._calls[count:]

    @contextmanager
    def sub_episode(
        self, payer: Group, name: str, groups: Sequence[Group], rounds: int, brief: Callable[[str], Briefing]
    ) -> Iterator["Episode"]:
        """Yields an episode on a chain of its own. Its calls to models count here, as those of seats of `payer`."""

        def alias(seat: str) -> str:
            return f"{payer.name}-" + f"{name}.{seat}".replace("-", ".")  # a seat's group is all before its last dash

        def consult(question: ChatRequest, check: AnswerCheck) -> Completion:
            return self._consult(question._replace(seat=alias(question.seat)), check)

        seed, engine = f"{self._seed}/{payer.name}/{name}", self._engine if isinstance(self._engine, str) else None
        side = Episode(
            groups,
            seed=seed,
            rounds=rounds,
            engine=engine,
            hardfork=self._hardfork,
            brief=brief,
            consult=consult,
            contracts=self._contracts,
        )
        yield side
        self._calls += [call._replace(seat=alias(call.seat)) for call in side.calls_since()]

    def random(self, *purpose: str) -> Random:
        """Returns a stream for this purpose alone, so that an arm which draws more of one shifts no other."""
        return Random("/".join((str(self._seed), *purpose)))

    def rounds(self) -> Iterator[int]:
        """Yields each round's number, from 1. What a market does beforehand is round 0."""
        while self.round < self.last_round:
            self.pause(None)
            if self.round >= self.last_round:  # the caller has ended the episode early
                return
            self.round += 1
            if self._on_chain:
                self.chain.round = self.round
            yield self.round

    def ask(self, asks: Sequence[tuple[Seat, View[Answer]]]) -> list[Answer | None]:
        """Returns each seat's legal action, in the order asked, or None where it passed or was refused."""
        waiting: dict[Seat, list[View[Answer]]] = {}
        for seat, view in asks:
            if seat.kind == "llm":
                waiting.setdefault(seat, []).append(view)
        answered = {}
        if waiting:
            with ThreadPoolExecutor(min(len(waiting), _MAX_CONCURRENT_ASKS)) as pool:
                answered = dict(zip(waiting, pool.map(self._answer_in_turn, waiting, waiting.values()), strict=True))
        results = [next(answered[seat]) if seat in answered else self._answer(seat, view) for seat, view in asks]
        for (seat, view), result in zip(asks, results, strict=True):
            if isinstance(result, Refusal):
                self._refusals.append(result)
                way = "refused"
            else:
                way = "passed" if result is None or result.is_idle else "acted"
            self._answers[seat.group, type(view).__name__, way] += 1
        return [None if isinstance(result, Refusal) else result for result in results]

    def poll(self, asks: Sequence[tuple[Seat, View[Answer]]]) -> list[Answer | None]:
        """Asks only the seats whose policies name the view in their `hears`, and returns None for the others."""
        heard = [self.hears(seat, type(view)) for seat, view in asks]
        answers = iter(self.ask(list(compress(asks, heard))))
        return [next(answers) if is_heard else None for is_heard in heard]

    def tables(self) -> dict[str, pl.DataFrame]:
        """Returns the tables that every episode has."""
        return {name: one.collect() for name, one in self.scan_tables().items()}

    def scan_tables(self) -> dict[str, pl.LazyFrame]:
        ledger = self.chain.scan() if self._on_chain else table(Entry, []).lazy()
        calls = {"calls": table(Call, sorted(self._calls)).lazy()} if self._calls else {}
        answered = [
            Participation(group, view, *(self._answers[group, view, way] for way in Participation._fields[2:]))
            for group, view in sorted({key[:2] for key in self._answers})
        ]
        return {
            "ledger": ledger,
            "refusals": table(Refusal, self._refusals).lazy(),
            "participation": table(Participation, answered).lazy(),
            **calls,
        }

    @property
    def _on_chain(self) -> bool:
        return "chain" in vars(self)

    def _answer_in_turn(self, seat: Seat, views: list[View[Answer]]) -> Iterator[Answer | Refusal | None]:
        """Asks one seat its questions in order, or a replay would not find their answers."""
        return iter([self._answer(seat, view) for view in views])

    def _answer(self, seat: Seat, view: View[Answer]) -> Answer | Refusal | None:
        try:
            action: Any = self._policies[seat].act(view.blinded() if seat in self._blinded else view)
        except Refused as refused:
            return Refusal(view.round, seat.name, str(refused))
        except TrustLayerError:
            raise
        except Exception as error:  # a fault in a user's policy is theirs to fix, so say where it is
            if isinstance(error, AttributeError) and seat in self._blinded:
                for name in vars(view).keys() - vars(view.blinded()).keys():
                    if f"'{name}'" in str(error):
                        raise Halt(f"the policy {seat.policy} reads {name}, which a model is not shown.") from error
            raise TrustLayerError(f"the policy {seat.policy} failed in round {view.round}: {locate(error)}") from error
        if isinstance(action, Pass) or (action is None and view.action is Action):  # some views only tell
            return None
        if action is None:
            raise Halt(
                f"the policy {type(self._policies[seat]).__name__} returned None for its {type(view).__name__} "
                f"in round {view.round}. Is a `return` missing? Return {view.action.__name__}(...), "
                "or marketplace.Pass() to pass."
            )
        if not isinstance(action, view.action):
            if not _is_twin(type(action), view.action):
                wrong = f"expected a {view.action.__name__}, not a {type(action).__name__}"
                return Refusal(view.round, seat.name, wrong)
            action = view.action.model_validate(action.model_dump())
        legal: Any = action
        problem = view.refusal(legal)
        return legal if problem is None else Refusal(view.round, seat.name, problem)


def _is_twin(one: type, other: type) -> bool:
    """Returns whether both are one class of a file loaded twice: by its path in a scenario, and by `import`."""
    files = {os.path.realpath(getattr(sys.modules.get(kind.__module__), "__file__", "")) for kind in (one, other)}
    return one.__qualname__ == other.__qualname__ and len(files) == 1


def locate(error: Exception) -> str:
    """Returns an exception as one line, with the last place outside a library that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    frame = next((frame for frame in reversed(frames) if "site-packages" not in frame.filename), frames[-1])
    return f"{type(error).__name__}: {error} ({frame.filename}, line {frame.lineno})"
