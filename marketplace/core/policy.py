"""The two sides of an ask: the view that a seat is shown, and the action that its policy answers with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Annotated, Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeAlias, TypeVar, get_type_hints

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer

from marketplace.core.model_calls import AnswerCheck, Call, ChatRequest, Completion, ModelClient
from trustlayer import TrustLayerError

_GRID_POINTS = 101


class Settings(BaseModel):
    """A table of a scenario file. Unknown keys and loose types are refused."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


def settings_model(owner: type) -> type[Any]:
    """Returns the class that a market, part or policy annotates its `settings` with."""
    if isinstance(assigned := getattr(owner, "settings", None), type):
        raise TrustLayerError(f"{owner.__name__} assigns its settings. Write `settings: {assigned.__name__}`.")
    model: type[Any] = get_type_hints(owner)["settings"]
    return Settings if model is Any else model


class FrozenModel(BaseModel):
    """A view or a part of one. It is frozen, because seats share views."""

    model_config = ConfigDict(extra="forbid", frozen=True)


Amount: TypeAlias = Annotated[float, PlainSerializer(lambda x: round(x, 2) if abs(x) >= 10 else float(f"{x:.4g}"))]
"""A number in a view: exact for a policy, and in a prompt to the cent, or to four figures if that is finer."""


class Action(BaseModel):
    # No docstring, since it would be part of the schema that models are sent.
    # `private_fields` are those that no other seat may see, each with the fields of views that may give it away.
    # `ranked_fields` are the lists whose order matters.
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

    private_fields: ClassVar[Mapping[str, Sequence[str]]] = {}
    ranked_fields: ClassVar[Sequence[str]] = ()

    reason: str = ""
    """Why, in a sentence or two. No other agent sees this."""

    @property
    def is_idle(self) -> bool:
        """Whether it comes to the same as a pass, as a plan to list nothing does."""
        return False


class Pass(Action):
    """Answers any view by doing nothing. A policy must say so, since `None` is what a forgotten `return` gives."""


Answer = TypeVar("Answer", bound=Action)


class View(FrozenModel, Generic[Answer]):
    """All that a seat may know when it is asked for one action."""

    action: ClassVar[type[Action]]
    question: ClassVar[str]

    off_record: ClassVar[bool] = False
    """Whether answering must leave the policy as it was, as in an interview."""

    told: ClassVar[tuple[str, ...]] = ()
    """The excluded fields that a model learns anyway, from its instructions or the limits on its answer."""

    timeline_fields: ClassVar[tuple[str, ...]] = ("history",)
    """The fields that run from the oldest entry to the newest. A numeric observation puts their newest first."""

    round: int

    def blinded(self) -> Self:
        """Returns a copy that lacks the fields which are hidden from a model."""
        copy = self.model_copy()
        for name, info in type(self).model_fields.items():
            if info.exclude and name not in self.told:
                del vars(copy)[name]
        return copy

    def options(self) -> Mapping[str, Sequence[Any]]:
        """Returns the legal values of each restricted field of the action. For a list, those of its items."""
        return {}

    def action_grid(self) -> Mapping[str, Sequence[Any]]:
        """Returns values to choose from for the fields that `options` leaves open, such as a `grid` of prices.

        Only the numeric action spaces use these. A typed action may hold any legal value.
        """
        return {}

    def refusal(self, action: Answer) -> str | None:
        """Returns why the action is illegal, or None if it is legal."""
        for name, allowed in self.options().items():
            chosen = getattr(action, name)
            for value in chosen if isinstance(chosen, list) else (chosen,):
                if value not in allowed:
                    return f"{name} cannot be {value!r}: choose from {list(allowed)}"
        return None


def grid(low: float, high: float, *, whole: bool = False) -> list[float]:
    """Returns 101 evenly spaced numbers from `low` to `high`, for `View.action_grid`. `whole` rounds them."""
    points: list[float] = np.linspace(low, high, _GRID_POINTS).tolist()
    return [round(point) for point in points] if whole else points


class Refused(Exception):
    """Raised by a policy that could not come up with a legal action. The seat passes, and that is counted."""


def no_model(question: ChatRequest, check: AnswerCheck) -> Completion:
    raise TrustLayerError(f"{question.seat} asks a model, but its policy's settings are not an LLMSettings")


@dataclass(frozen=True, eq=False)
class Seat:
    """One agent's place in an episode. `random` is its own stream, the same in every arm of a seed."""

    name: str
    group: str
    role: str
    policy: str
    kind: str
    random: Random
    instructions: str
    consult: ModelClient = no_model
    note_call: Callable[[Call], None] = lambda call: None
    terms: Mapping[str, Any] = field(default_factory=dict)
    framings: Path | None = None


class Decision(NamedTuple):
    """A seat of the caller's that must act, with all that it may know."""

    seat: Seat
    view: View[Any]


def generator(random: Random) -> np.random.Generator:
    """Returns a NumPy generator that is seeded from one of an episode's streams."""
    return np.random.default_rng(random.getrandbits(64))


class Policy(ABC):
    """Turns views into actions for one seat. Annotate `settings` with a `Settings` subclass to take scenario keys."""

    role: ClassVar[str | None] = None
    """The only role it can play, if there is one."""

    kind: ClassVar[Literal["scripted", "learner", "llm"]] = "scripted"
    """Metrics are split by kind. Seats of the kind `llm` are asked concurrently."""

    hears: ClassVar[tuple[type[View[Any]], ...]] = ()
    """The questions beyond its role's usual ones that it answers."""

    unrecorded: ClassVar[Mapping[str, Any]] = {}
    """The value of each setting in a stored run from before it existed. A replay of that run plays by these."""

    settings: Settings

    def __init__(self, settings: Any, seat: Seat) -> None:
        self.settings = settings
        self.seat = seat

    @classmethod
    def train(cls, policies: Sequence[Self], game: Any) -> None:
        """Lets all the policies of this class practise together before round 1, if the market offers a `game`."""
        return

    @classmethod
    def describe(cls, settings: Any) -> str:
        """Returns what a seat with these settings does, as an end for "it ...". By default the settings are listed."""
        return ""

    @abstractmethod
    def act(self, view: Any) -> Action:
        """Returns the view's action, or `Pass()`."""
