"""The rules as told to a language model. They give away neither the schedule nor its equilibrium."""

from marketplace.core.briefing import Question, how_much, which_pays
from marketplace.double_auction.settings import AuctionSettings


def instructions(settings: AuctionSettings) -> str:
    """Returns the rules. They are the same for every role, since each turn tells a trader its side."""
    losses = "You may quote at a loss." if settings.allow_losses else "You may not quote at a loss."
    removed = "their own quotes are" if settings.book == "kept" else "both standing quotes are"
    rules = [
        f"You trade in a double auction. Prices are whole cents, from 0 to {settings.max_price}.",
        "You are a buyer or a seller of one unit a round. Your limit is private, and the same in every round.",
        "A buyer that trades earns its limit less the price, and a seller the price less its limit.",
        "If you do not trade in a round, you earn nothing in it.",
        f"A round has {settings.ticks} ticks. At each, one trader that has yet to trade is drawn to quote or pass.",
        "Each turn tells you how many traders there are, and about how many more turns you will get in the round.",
        f"A bid must be above the standing bid, and an ask below the standing ask, which it replaces. {losses}",
        "A bid at or above the standing ask, or an ask at or below the standing bid, trades at that standing price.",
        f"The two traders are then done for the round, and {removed} removed.",
        f"The market lasts {settings.rounds} rounds. Your aim is the highest total profit.",
    ]
    return "\n".join(rules)


def quiz(settings: AuctionSettings, role: str) -> list[Question]:
    buyer, seller = "You are a buyer with a limit of 90.", "You are a seller with a limit of 20."
    return [
        *how_much("what a buyer earns", f"{buyer} You trade at 60. What do you earn?", 90 - 60, 60),
        *how_much("what a seller earns", f"{seller} You trade at 70. What do you earn?", 70 - 20, 70),
        *which_pays("which price a buyer wants", f"{buyer} Which trade earns you more?", {"at 50": 40, "at 80": 10}),
        *which_pays("which price a seller wants", f"{seller} Which trade earns you more?", {"at 30": 10, "at 60": 40}),
    ]
