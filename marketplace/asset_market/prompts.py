"""The rules as told to a language model. They do not name the fundamental, and advise nothing."""

from marketplace.asset_market.settings import AssetSettings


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
