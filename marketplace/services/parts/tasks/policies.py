"""Scripts that stand in for models, and a seller that does no work."""

from pydantic import Field

from marketplace import Policy, Settings
from marketplace.services.parts.tasks.answers import agree
from marketplace.services.parts.tasks.views import Appraisal, AppraisalView, Work, WorkView
from marketplace.services.policies.sellers import Cheat
from marketplace.services.settings import Chance
from marketplace.services.views import Plan, SellerView


class StandInSettings(Settings):
    accuracy: Chance = 0.9
    tokens: int = Field(400, ge=0, le=10**6)


class StandIn(Policy):
    """Its mistakes are independent of the task and of each other, as no real model's are."""

    settings: StandInSettings

    def act(self, view: WorkView | AppraisalView) -> Work | Appraisal:
        assert view.key is not None
        succeeds = self.seat.random.random() < self.settings.accuracy
        if isinstance(view, WorkView):
            return Work(answer=view.key.right if succeeds else view.key.wrong)
        return Appraisal(correct=agree(view.answer, view.key.right, view.task) == succeeds)


class CheapStandInSettings(StandInSettings):
    accuracy: Chance = 0.5


class CheapStandIn(StandIn):
    settings: CheapStandInSettings


class Idle(Cheat):
    def act(self, view: SellerView) -> Plan:
        return self.falsely(view, "I run no model, and send a guess.").model_copy(update={"quality": "none"})
