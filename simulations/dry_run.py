"""Estimates what a run will ask of models, by playing one seed of each arm with a stand-in that answers at random."""

import json
from functools import partial
from random import Random
from typing import Any

from marketplace.consulting import Check, Completion, Question
from marketplace.llm.endpoint import estimate_tokens
from simulations.arm import Arm
from simulations.scenario import Scenario
from trustlayer import TrustLayerError

_SUMMED = ("calls", "prompt_tokens", "completion_tokens", "most_completion_tokens", "cost", "most_cost")


def estimate(*scenarios: Scenario, model: str | None = None) -> dict[str, Any]:
    """By model. The `most_` figures have every answer run to `max_tokens`. Repairs of bad answers come on top."""
    totals: dict[str, dict[str, Any]] = {}
    asked: list[tuple[int, Question, Completion]] = []

    def noted(seeds: int, question: Question, check: Check) -> Completion:
        asked.append((seeds, question, answer := stand_in(question, check)))
        return answer

    for scenario in scenarios:
        for arm in filter(Arm.consulting, map(scenario.arm, scenario.arms)):
            if arm.settings.is_open:
                raise TrustLayerError("a market that is open to outsiders has no dry run: it depends on them")
            arm.play(0, consult=partial(noted, scenario.seeds))
    for seeds, question, (_, _, prompt, completion, *_) in asked:
        costs = (question.cost(prompt, length) for length in (completion, question.max_tokens))
        row = totals.setdefault(model or question.model, dict.fromkeys(_SUMMED, 0))
        for key, value in zip(_SUMMED, (1, prompt, completion, question.max_tokens, *costs), strict=True):
            row[key] = None if value is None or row[key] is None else row[key] + value * seeds
    return {"episodes": sum(len(scenario.episodes()) for scenario in scenarios), "models": totals}


def stand_in(question: Question, check: Check) -> Completion:
    text = json.dumps(_sample(question.schema, Random(f"{question.seat}/{question.number}")))
    return Completion(text, "stop", estimate_tokens(json.dumps(question.messages)), estimate_tokens(text), 0)


def _sample(schema: dict[str, Any], random: Random) -> Any:
    """Takes part where it can, so that the later questions of a round come up too."""
    if options := schema.get("enum"):
        return random.choice([option for option in options if option] or options)
    kind = schema.get("type")
    if kind == "object":
        return {name: _sample(field, random) for name, field in schema.get("properties", {}).items()}
    if kind == "array":
        return list(schema.get("items", {}).get("enum", ()))
    if kind == "string":
        return "word " * (schema.get("maxLength", 100) // 10)  # half of what is allowed
    return {"boolean": False, "integer": schema.get("minimum", 0), "number": schema.get("minimum", 0)}.get(str(kind))
