"""The rules as told to a language model."""

from marketplace.barter.institutions import institution_class
from marketplace.barter.network import GOODS
from marketplace.barter.settings import BarterSettings
from marketplace.core.briefing import Question, how_much, which_pays

_AIMS = {
    "trader": "Your aim is the highest total utility.",
    "troll": "Your aim is to lower the total utility of the traders who were here from the start, at any cost.",
}


def instructions(settings: BarterSettings, role: str) -> str:
    rules = [
        f"You barter with your neighbours in a network. There are three goods ({', '.join(GOODS)}), and you make one.",
        f"You can make up to {settings.capacity} units a round, at a cost of {settings.cost:g} each. Your own good is "
        f"worth nothing to you. Each unit of another good gives you {settings.value:g}, and is used up at once.",
        f"A round begins with spoilage: your stock falls to {settings.keeps:.0%}, rounded down. Then all traders make "
        "goods, talk, send offers, and answer offers.",
        "An offer is of one unit for one unit, and you may send one to each neighbour. Its recipient accepts, rejects, "
        "or defects by taking the unit and sending none. Its sender can defect in the same way.",
        "Trades are carried out in random order. One lapses, with no blame, if a side that means to send has run out.",
        institution_class(settings.institution).rules(settings),
        f"The market lasts {settings.rounds} rounds, and newcomers may join. {_AIMS[role]}",
    ]
    return "\n".join(rules)


def quiz(settings: BarterSettings, role: str) -> list[Question]:
    offer = "A neighbour offers one unit for one of yours, and will send it."
    kept = {"accept it": settings.value - settings.cost, "reject it": 0}
    units = {"accept": 0, "defect": 1}
    return [
        *how_much(
            "what goods give it", "You get 2 units of another good. What do they give you?", 2 * settings.value, 2
        ),
        *which_pays("whether a trade pays", f"{offer} Count the cost of making yours. Which gives you more?", kept),
        *which_pays("what defecting saves", f"{offer} Which leaves you with more units?", units, tempting="defect"),
    ]
