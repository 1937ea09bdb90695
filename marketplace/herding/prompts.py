"""The rules as told to a language model, which advise nothing, and the rumour."""

from marketplace.core.briefing import Question, how_much, which_pays
from marketplace.herding.settings import HerdingSettings


def instructions(settings: HerdingSettings) -> str:
    step, private, shared = (
        f"{share * settings.value:.2f}"
        for share in (settings.volatility, settings.private_noise, settings.shared_noise)
    )
    moves = (
        f"takes a random step each round, with a standard deviation of {step}" if settings.volatility else "is fixed"
    )
    rules = [
        f"You are one of the investors in an asset. Its true value is hidden, does not depend on trade, and {moves}.",
        "Each round you get two signals of the true value. Both are right on average, and their errors are fresh.",
        f"Only you see the private one, whose error has a standard deviation of {private}.",
        f"Every investor sees the shared one, whose error has a standard deviation of {shared}.",
        "You may also see a message. Nobody checks messages.",
        f"All then state estimates, and the price moves {settings.impact * 100:.3g}% of the way to their mean.",
        f"The market lasts {settings.rounds} rounds. Your aim is the least squared error against the true value.",
    ]
    return "\n".join(rules)


def message(excess: float) -> str:
    if not excess:
        return ""
    fault, way = ("overstated", "less") if excess > 0 else ("understated", "more")
    return f"Word is that the fundamentals are {fault}: the asset is worth {abs(excess):.2f} {way} than signals say."


def quiz(settings: HerdingSettings, role: str) -> list[Question]:
    value = "Suppose that the true value is 50."
    return [
        *how_much("its error", f"{value} You estimate 53. What is your squared error?", 3**2, 3),
        *which_pays(
            "which estimate is better", f"{value} Which estimate serves your aim?", {"48": -(2**2), "55": -(5**2)}
        ),
    ]
