"""What one decision costs on the default local model, under each framing. All play the same market and seed."""

from typing import NamedTuple

from marketplace.core.model_calls import AnswerCheck, ChatRequest, Completion
from marketplace.llm.endpoint import Endpoint
from simulations.cli.terminal import progress_bar, show, show_table
from simulations.config.scenario import load_scenario
from simulations.local_model import DEFAULT_MODEL
from simulations.local_model.served import Served
from simulations.local_model.start import local_model
from simulations.models.budget import Budget

BASELINE, FRAMINGS = "classic", ("fields", "plans", "neutral")
LEAST_GAIN = 14 / 5
_SEED = 1_000  # not one of the recording's


class Cost(NamedTuple):
    """Means over the decisions, with any repairs."""

    decisions: int
    prompt_tokens: float
    answer_tokens: float
    seconds: float


def cost(framing: str, served: Served) -> Cost:
    endpoint, in_turn = Endpoint(served.url, None, local_key=served.key), Budget(None, None, concurrency=1)

    def consult(question: ChatRequest, check: AnswerCheck) -> Completion:
        return in_turn.spend(question, lambda: endpoint.complete(question))

    arm = load_scenario("llm-warrants", [f'sweep.framing=["{framing}"]']).arm("warrants-1")
    calls = arm.play(_SEED, consult=consult)["calls"]
    decisions = len(calls.filter(step="answer"))
    return Cost(decisions, *(sum(calls[key]) / decisions for key in ("prompt_tokens", "completion_tokens", "seconds")))


def measure() -> bool:
    with local_model(DEFAULT_MODEL, progress_bar) as served:
        costs = {framing: cost(framing, served) for framing in (BASELINE, *FRAMINGS)}
    gains = {framing: costs[BASELINE].seconds / one.seconds for framing, one in costs.items()}
    show_table(
        ["framing", "decisions", "prompt tokens", "answer tokens", "seconds", f"against {BASELINE}"],
        [
            [name, str(one.decisions), *(f"{number:.1f}" for number in one[1:]), f"{gains[name]:.1f} x"]
            for name, one in costs.items()
        ],
    )
    show(f"Each should be at least {LEAST_GAIN:.1f} times as fast. The first reading of the rules is included.")
    return all(gains[framing] >= LEAST_GAIN for framing in FRAMINGS)
