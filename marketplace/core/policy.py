"""The two sides of an ask: the view that a seat is shown, and the action that its policy answers with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Annotated, Any, ClassVar, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer

from marketplace.core.model_calls import Call, ChatRequest, Check, Completion, ModelClient
from trustlayer import TrustLayerError


class Settings(BaseModel):
    """A table of a scenario file. Unknown keys and loose types are refused."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


class FrozenModel(BaseModel):
    """A view or a part of one. Frozen, because seats share them."""

    model_config = ConfigDict(extra="forbid", frozen=True)


Amount: TypeAlias = Annotated[float, PlainSerializer(lambda x: round(x, 2) if abs(x) >= 10 else float(f"{x:.4g}"))]
"""A number in a view: exact for a policy, and in a prompt to the cent, or to four figures if that is finer."""


class Action(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True)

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

    round: int

    def blinded(self) -> Self:
        """Returns a copy that lacks the fields which are hidden from a model."""
        copy = self.model_copy()
        for name, field in type(self).model_fields.items():
            if field.exclude and name not in self.told:
                del vars(copy)[name]
        return copy

    def options(self) -> Mapping[str, Sequence[Any]]:
        """What each of the action's restricted fields may be now. For a list, what its items may be."""
        return {}

    def refusal(self, action: Answer) -> str | None:
        """Why the action is illegal, if it is."""
        for field, allowed in self.options().items():
            chosen = getattr(action, field)
            for value in chosen if isinstance(chosen, list) else (chosen,):
                if value not in allowed:
                    return f"{field} cannot be {value!r}: choose from {list(allowed)}"
        return None


class Refused(Exception):
    """Raised by a policy that could not come up with a legal action. The seat passes, and that is counted."""


def no_model(question: ChatRequest, check: Check) -> Completion:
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


def generator(random: Random) -> np.random.Generator:
    """NumPy's draws from one of an episode's streams."""
    return np.random.default_rng(random.getrandbits(64))


class Policy(ABC):
    """Turns views into actions for one seat. Annotate `settings` with a `Settings` subclass to take scenario keys."""

    role: ClassVar[str | None] = None
    """The only role it can play, if there is one."""

    kind: ClassVar[Literal["scripted", "learner", "llm"]] = "scripted"
    """Metrics are split by kind. Seats of the kind `llm` are asked concurrently."""

    hears: ClassVar[tuple[type[View[Any]], ...]] = ()
    """The questions beyond its role's usual ones that it answers."""

    settings: Settings

    def __init__(self, settings: Any, seat: Seat) -> None:
        self.settings = settings
        self.seat = seat

    @classmethod
    def train(cls, policies: Sequence[Self], game: Any) -> None:
        """Before round 1, with all the seats of this class at once, in a market that has a `game` to practise on."""
        return

    @abstractmethod
    def act(self, view: Any) -> Action:
        """Returns the view's action, or `Pass()`."""
