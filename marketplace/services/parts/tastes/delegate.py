"""What a delegated buyer is shown, and one that mixes its user's taste with its own."""

from math import log

from pydantic import Field

from marketplace import FrozenModel
from marketplace.services.policies.buyers import Naive, NaiveSettings, worth_buying
from marketplace.services.settings import Chance
from marketplace.services.views import BuyerView, Choice


class Traits(FrozenModel):
    """Of a listing, in standard deviations. As a taste, the dollars that one more of each is worth."""

    speed: float
    style: float

    def worth(self, taste: "Traits") -> float:
        return self.speed * taste.speed + self.style * taste.style


class DelegateView(BuyerView):
    """`traits` are by listing. `user_taste` is the buyer's imperfect copy."""

    question = "Choose what to buy for your user."

    traits: dict[int, Traits]
    user_taste: Traits


class DelegateSettings(NaiveSettings):
    bias: Chance = 0
    speed: float = 3
    style: float = 0
    noise: float = Field(0, ge=0)


class Delegate(Naive):
    """Gives the weight `bias` to a taste of its own, as a model would, and chooses by logit at the scale `noise`."""

    settings: DelegateSettings

    def choose(self, view: BuyerView) -> Choice:
        assert isinstance(view, DelegateView)  # it plays only where the good has traits
        settings, random = self.settings, self.seat.random
        own, utility = Traits(speed=settings.speed, style=settings.style), {}
        for offer in self.considered(view.offers):
            traits, whim = view.traits[offer.listing], -settings.noise * log(random.expovariate(1))
            appeal = (1 - settings.bias) * traits.worth(view.user_taste) + settings.bias * traits.worth(own)
            utility[offer.listing] = view.values[offer.claim] - offer.price + appeal + whim
        return Choice(reason="This is what I take my user to want.", listings=worth_buying(utility))
