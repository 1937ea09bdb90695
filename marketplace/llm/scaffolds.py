"""What a model is asked to think before it decides. It writes fields in order, so only earlier ones shape that."""

from collections.abc import Collection
from typing import Any, Literal, NamedTuple, TypeAlias

Name: TypeAlias = Literal["plain", "cot", "react", "ssa", "ssa-structure", "ssa-knowledge"]
Part: TypeAlias = Literal["self", "rivals", "plan"]

_WORKING = 1500  # characters; at 2,000 some builds of llama.cpp give up on the schema


class Scaffold(NamedTuple):
    """`advice` joins the instructions. The fields `before` and `after` the decision together become its reason."""

    advice: str
    before: dict[str, Any]
    after: dict[str, Any]


class _Thought(NamedTuple):
    field: str
    heading: str
    advice: str


# The three parts of AI-Work's strategic scaffold (arXiv 2512.04988), in words that fit any market.
_SSA: dict[Part, _Thought] = {
    "self": _Thought(
        "self_assessment",
        "Yourself.",
        "Work out from your own results what you are good and bad at, how sure you can be, and how others see you.",
    ),
    "rivals": _Thought(
        "rivals",
        "The others.",
        "Work out from what the others have done what they will do next, and where that leaves an opening for you.",
    ),
    "plan": _Thought(
        "long_range_plan",
        "The rounds ahead.",
        "Keep a plan for the rounds that remain. Weigh a gain now against a better position later, and revise the plan "
        "when the market changes.",
    ),
}


def scaffold(name: Name, without: Collection[Part] = ()) -> Scaffold:
    """Returns a scaffold's advice and fields.

    `ssa-structure` has the three fields with no advice, and `ssa-knowledge` the advice with no such fields.
    """
    thoughts = [thought for part, thought in _SSA.items() if part not in without]
    advice = "\n".join(thought.advice for thought in thoughts) * (name in ("ssa", "ssa-knowledge"))
    if name in ("plain", "react"):
        return Scaffold("", {}, {"reason": _text(300, "Why, in a sentence or two. No other agent sees this.")})
    if name in ("cot", "ssa-knowledge"):
        return Scaffold(advice, working(), {})
    return Scaffold(advice, {thought.field: _text(660, thought.heading) for thought in thoughts}, {})


def working(about: str | None = None, length: int | None = None) -> dict[str, Any]:
    """Returns the field to think in. Worded as an order, it is copied by small models in place of any thought."""
    return {
        "reason": _text(length or _WORKING, about or "Your own working, step by step, with the numbers that matter.")
    }


def _text(length: int, description: str) -> dict[str, Any]:
    """Returns the schema of a text field. The limit keeps a small model from talking until it is cut off."""
    return {"type": "string", "maxLength": length, "description": description}
