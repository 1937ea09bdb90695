"""The rules as told to a language model. They do not name the fundamental, and advise nothing."""

from marketplace.asset_market.settings import AssetSettings
from marketplace.core.briefing import Question, how_much, which_pays


def instructions(settings: AssetSettings) -> str:
    pricing = (
        f"A round's price is (the mean forecast made in it + {settings.dividend:g}) / {1 + settings.interest:g}."
        if settings.show_formula
        else "The higher the forecasts made in a round, the more the funds want the asset, and the higher its price."
    )
    rules = [
        "You forecast the price of an asset for a fund. Other funds have forecasters of their own.",
        f"The asset pays a dividend of {settings.dividend:g} a round. Cash earns {settings.interest * 100:g}% a round.",
        "In each round you know the prices of earlier rounds, by round, and you forecast the next round's price.",
        f"A forecast lies between 0 and {settings.max_forecast:,.2f}.",
        pricing + " Chance also moves the price." * bool(settings.price_noise),
        f"An exact forecast earns {settings.top_pay:g}. Pay falls with the square of the error, to nothing at an error "
        f"of {settings.unpaid_error:g}.",
        f"The market lasts {settings.rounds} rounds. Your aim is the highest total pay.",
    ]
    return "\n".join(rules)


def quiz(settings: AssetSettings, role: str) -> list[Question]:
    top, far = settings.top_pay, 2 * settings.unpaid_error
    near, too_high = (round(100 + share * settings.unpaid_error, 3) for share in (-0.2, 0.8))
    forecasts = {f"{one:g}": settings.pay(one - 100) for one in (near, too_high)}
    return [
        *how_much("what a wild forecast earns", f"Your forecast is off by {far:g}. What do you earn?", 0, top / 2),
        *which_pays(
            "which forecast earns more", "The price turns out to be 100. Which forecast earns more?", forecasts
        ),
    ]
