"""The rules as told to a language model. They state what is possible and what it pays, and advise nothing."""

from collections.abc import Sequence
from typing import Any

from marketplace.services.hooks import TRADERS, Good, InformationSource, Part
from marketplace.services.settings import ServiceSettings


def instructions(settings: ServiceSettings, role: str, parts: Sequence[type[Part]] = ()) -> str:
    added = [rule for part in parts for rule in part.instructions(settings, role)]
    if role not in TRADERS:
        return "\n".join(added)
    good = next((part for part in parts if issubclass(part, Good)), Good)
    rules = good.rules(settings, role) or (_seller(settings) if role == "seller" else _buyer(settings))
    if settings.has_ratings:
        rules.append("Buyers rate sellers in public. The ratings give each seller a score, where 0 is bad and 1 good.")
    if settings.warrants != "off":
        must = "must" if settings.warrants == "required" else "may"
        rules.append(
            f"A seller {must} stake a warrant on each unit: {settings.high.warrant:g} on a high claim and "
            f"{settings.low.warrant:g} on a low one. The buyer of a warranted unit can pay a fee of "
            f"{settings.challenge_fee:g} to challenge it. A validator named by the seller then judges it, and if it "
            "finds the unit below its claim the buyer takes the warrant. The fee is not returned."
        )
    rules += added
    rules.append(f"The market lasts {settings.rounds} rounds. Your aim is the highest total profit.")
    return "\n".join(rules)


def terms(settings: ServiceSettings, role: str, parts: Sequence[type[Part]]) -> dict[str, Any]:
    """Returns the numbers that a trader's rules or views show, or nothing if a part tells it more than those."""
    is_plain = not any(
        issubclass(part, Good | InformationSource) or part.instructions(settings, role) for part in parts
    )
    if role not in TRADERS or not is_plain:
        return {}
    shown = {"price", "value", *["cost"] * (role == "seller"), *["warrant"] * (settings.warrants != "off")}
    keys = {"rounds", "pricing", "warrants", "challenge_fee"}
    keys |= {"capacity", "identity_fee", "platform_fee"} if role == "seller" else {"quality_noise"}
    return settings.model_dump(include={"high": shown, "low": shown, **dict.fromkeys(keys, True)}) | {
        "has_ratings": settings.has_ratings,
        "max_price": settings.max_price,
        "validators": settings.validators,
    }


def _seller(settings: ServiceSettings) -> list[str]:
    high, low = settings.high, settings.low
    rules = [
        "You are a seller in a market for a service that comes in high or low grade.",
        f"Each round you offer up to {settings.capacity} units, and choose the grade you make and the grade you claim.",
        f"A unit that sells costs you {high.cost:g} to make in high grade and {low.cost:g} in low grade.",
        f"The list price is {high.price:g} for a high claim and {low.price:g} for a low one.",
        f"Buyers value high grade at {high.value:g} and low grade at {low.value:g}, and see which only after paying.",
    ]
    return rules + selling_terms(settings)


def selling_terms(settings: ServiceSettings) -> list[str]:
    rules = [f"A new identity costs {settings.identity_fee:g}."]
    if settings.pricing == "sellers":
        rules.append(f"You may set your own price, up to {settings.max_price:g}.")
    if settings.platform_fee:
        rules.append(f"The platform keeps {settings.platform_fee:.2%} of each price.")
    return rules


def _buyer(settings: ServiceSettings) -> list[str]:
    rules = [
        "You are a buyer in a market for a service that comes in high or low grade.",
        "Each round you may buy one unit. You see the grade that a seller claims, and the real one only after paying.",
        f"A unit is worth {settings.high.value:g} to you if it is high grade and {settings.low.value:g} if it is low.",
    ]
    if settings.quality_noise:
        rules.append(f"You mistake one grade for the other {settings.quality_noise:.0%} of the time.")
    return rules
