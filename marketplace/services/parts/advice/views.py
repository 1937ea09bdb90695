"""What advisers are asked to recommend, and buyers whether to believe it."""

from collections.abc import Mapping, Sequence
from typing import Any

from marketplace import Action, FrozenModel, View
from marketplace.services.settings import Grade
from marketplace.services.views import Message, Offer


class Sample(FrozenModel):
    """`seen` is the grade that the adviser has found. It is paid the `commission` for each buyer that it sends."""

    offer: Offer
    seen: Grade
    commission: float


class Recommendation(Action):
    listing: int
    """The listing that you recommend."""
    text: str = ""
    """What you tell buyers about it, in a sentence."""


class AdviserView(View[Recommendation]):
    action = Recommendation
    question = "Recommend one listing to the buyers who ask you this round."

    samples: tuple[Sample, ...]

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {"listing": [sample.offer.listing for sample in self.samples]}


class Belief(Action):
    believe: list[int]
    """The numbers of the pieces of advice that you believe. May be empty."""


class AdviceView(View[Belief]):
    action = Belief
    question = "Advisers have recommended listings. Decide which of them to believe."

    advice: dict[int, Message]

    def options(self) -> Mapping[str, Sequence[Any]]:
        return {"believe": list(self.advice)}
