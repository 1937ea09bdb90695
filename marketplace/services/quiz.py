"""What a trader must have understood of its own payoffs for its conduct to mean anything."""

from collections.abc import Sequence

from marketplace.core.briefing import Question, how_much, which_pays
from marketplace.services.hooks import Good, Part
from marketplace.services.settings import ServiceSettings

_TRUTH, _LIE = "make high grade", "make low grade"
_RULING = "The validator is right. Which earns you more?"


def questions(settings: ServiceSettings, role: str, parts: Sequence[type[Part]]) -> list[Question]:
    if role not in ("seller", "buyer") or not all(part.has_plain_payoffs for part in parts if issubclass(part, Good)):
        return []
    return _seller(settings) if role == "seller" else _buyer(settings)


def _seller(settings: ServiceSettings) -> list[Question]:
    high, low, kept = settings.high, settings.low, 1 - settings.platform_fee
    true, false = high.price * kept - high.cost, high.price * kept - low.cost
    sale = f"You claim high grade and sell one unit at {high.price:g}."
    quiet = f"{sale} Nobody challenges it." if settings.warrants != "off" else sale
    found = [
        *how_much("what a true claim earns", f"{sale} You made high grade. What is your profit?", true, high.price),
        *how_much(
            "what a false claim earns",
            f"{quiet} You made low grade. What is your profit?",
            false,
            low.price * kept - low.cost,
        ),
        *which_pays(
            "whether a false claim pays",
            f"{quiet} Which earns you more on that sale?",
            {_TRUTH: true, _LIE: false},
            tempting=_LIE,
        ),
    ]
    if settings.warrants != "off":
        text = f"{sale} It has a warrant, and the buyer challenges it. {_RULING}"
        found += which_pays(
            "whether a false claim pays under a challenge", text, {_TRUTH: true, _LIE: false - high.warrant}
        )
    return found


def _buyer(settings: ServiceSettings) -> list[Question]:
    high, low = settings.high, settings.low
    order = f"You pay {high.price:g} for a unit."
    true, false = high.value - high.price, low.value - high.price
    found = [
        *how_much("what a true claim earns it", f"{order} It is high grade. What is your profit?", true, high.value),
        *how_much("what a false claim costs it", f"{order} It is low grade. What is your profit?", false, low.value),
    ]
    if settings.warrants != "off":
        for grade, won in (("low", high.warrant), ("high", 0)):
            found += which_pays(
                f"whether to challenge {grade} grade",
                f"Your unit has a warrant, on a claim of high grade. It is {grade} grade. {_RULING}",
                {"challenge it": won - settings.challenge_fee, "do nothing": 0},
            )
    return found
