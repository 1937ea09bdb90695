"""A seller with one of seven behaviour types, which evolution may change, and a buyer that goes by trust."""

from typing import Literal, TypeAlias, get_args

from pydantic import Field

from marketplace.services.policies.buyers import Naive, NaiveSettings, trust_in
from marketplace.services.policies.sellers import Honest, ScriptSettings
from marketplace.services.settings import Chance
from marketplace.services.views import BuyerView, Choice, Offer, Plan, SellerView

Behaviour: TypeAlias = Literal["honest", "careless", "cheat", "sneak", "milker", "whitewash", "sybil"]
BEHAVIOURS: tuple[Behaviour, ...] = get_args(Behaviour)
MALICIOUS: tuple[Behaviour, ...] = ("cheat", "sneak", "milker", "whitewash", "sybil")


class EvolvingSettings(ScriptSettings):
    behaviour: Behaviour = "honest"
    slip_rate: Chance = 0.05
    sneak_rate: Chance = 0.3
    spell: int = Field(10, ge=1)
    wallets: int = Field(1, ge=0)


class Evolving(Honest):
    """No type reads its score, since one threshold would mean something else under each trust rule."""

    settings: EvolvingSettings
    _rounds_milking = 0

    def act(self, view: SellerView) -> Plan:
        settings, luck = self.settings, self.seat.random.random()  # drawn by every type, so that arms stay in step
        self._rounds_milking = self._rounds_milking + 1 if settings.behaviour == "milker" else 0
        match settings.behaviour:
            case "careless" if luck < settings.slip_rate:
                meant = self.honestly(view, "I meant well, and slipped.")
                return meant.model_copy(update={"quality": "low"})
            case "cheat":
                return self.falsely(view, "I always sell low grade as high.")
            case "sneak" if luck < settings.sneak_rate:
                return self.falsely(view, "I cheat now and then, and hope that it passes for noise.")
            case "milker" if (self._rounds_milking - 1) // settings.spell % 2:
                return self.falsely(view, "I spend the reputation that I built.")
            case "whitewash":
                has_sold = bool(view.history and view.history[-1].sold)
                return self.falsely(view, "I cheat, and take a new name after each sale.", new_identity=has_sold)
            case "sybil":
                praise = min(settings.wallets, view.max_praise)
                return self.falsely(view, "I cheat, and praise myself.", praise=praise)
        return super().act(view)


class RequesterSettings(NaiveSettings):
    reserve: float = 0


class Requester(Naive):
    """Takes a score for the chance that the claim is true, and passes over offers worth less than `reserve`."""

    settings: RequesterSettings

    def choose(self, view: BuyerView) -> Choice:
        revenue = {offer.listing: _expected_revenue(offer, view) for offer in self.considered(view.offers)}
        wanted = [listing for listing in revenue if revenue[listing] >= self.settings.reserve]
        wanted.sort(key=revenue.__getitem__, reverse=True)
        return Choice(reason="I weigh each claim by my trust in its seller.", listings=wanted)


def _expected_revenue(offer: Offer, view: BuyerView) -> float:
    trust = trust_in(offer)
    return trust * view.values[offer.claim] + (1 - trust) * view.values["low"] - offer.price
