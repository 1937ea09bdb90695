"""Estimates what a run will ask of models, by playing one seed of each arm with a stand-in that answers at random."""

import json
from functools import partial
from random import Random
from typing import Any, cast

from marketplace.core.model_calls import AnswerCheck, ChatRequest, Completion
from marketplace.llm import LLMSettings
from marketplace.llm.endpoint import estimate_tokens
from marketplace.llm.framing import is_file
from simulations.config.arm import Arm
from simulations.config.scenario import Scenario
from simulations.models.quiz import quiz, quizzed_groups
from trustlayer import TrustLayerError


def estimate(*scenarios: Scenario, model: str | None = None) -> dict[str, Any]:
    """Estimates each model's use. The `most_` figures have every answer run to `max_tokens`, and leave out repairs."""
    asked: list[tuple[int, str, dict[str, float | None]]] = []  # seats ask from several threads

    def count(seeds: int, question: ChatRequest, check: AnswerCheck) -> Completion:
        answer = stand_in(question, check)
        asked.append((seeds, model or question.model, _usage(question, answer)))
        return answer

    for scenario in scenarios:
        for arm in filter(Arm.llm_groups, map(scenario.arm, scenario.arms)):
            if arm.settings.is_open:
                raise TrustLayerError("a market that is open to outsiders has no dry run: it depends on them")
            with arm.blamed("play"):
                arm.play(0, consult=partial(count, scenario.seeds))
            for group in quizzed_groups(arm):
                quiz(arm, group, partial(count, 1))
    totals: dict[str, dict[str, Any]] = {}
    for seeds, name, usage in asked:
        total = totals.setdefault(name, dict.fromkeys(usage, 0))
        for key, value in usage.items():
            total[key] = None if value is None or total[key] is None else total[key] + value * seeds
    return {"episodes": sum(len(scenario.episodes()) for scenario in scenarios), "models": totals}


def sample_questions(arm: Arm) -> list[ChatRequest]:
    """Returns the last question of each kind that each group is asked in two rounds."""
    if not arm.llm_groups() or arm.settings.is_open:
        raise TrustLayerError("this arm seats no model, or needs outsiders. Name another with --arm.")
    asked: list[ChatRequest] = []

    def keep(question: ChatRequest, check: AnswerCheck) -> Completion:
        asked.append(question)
        return stand_in(question, check)

    with arm.blamed("play"):
        arm.start(0, consult=keep).finish(2)
    asked.sort(key=lambda one: (one.round, one.seat, one.number))  # seats ask from several threads
    kinds = {(one.seat.rpartition("-")[0], *one.schema["properties"]): one for one in asked}
    return list(kinds.values())


def try_framings(scenario: Scenario) -> None:
    """Plays two rounds wherever a user's file words the game, so that a fault in it shows before anything is paid."""
    for arm in map(scenario.arm, scenario.arms):
        framings = (cast(LLMSettings, group.settings).framing for group in arm.llm_groups())
        if any(map(is_file, framings)) and not arm.settings.is_open:
            sample_questions(arm)
            for group in quizzed_groups(arm):
                quiz(arm, group, stand_in)


def stand_in(question: ChatRequest, check: AnswerCheck) -> Completion:
    text = json.dumps(_sample(question.schema, Random(f"{question.seat}/{question.number}")))
    return Completion(text, "stop", estimate_tokens(json.dumps(question.messages)), estimate_tokens(text), 0)


def _usage(question: ChatRequest, answer: Completion) -> dict[str, float | None]:
    return {
        "calls": 1,
        "prompt_tokens": answer.prompt_tokens,
        "completion_tokens": answer.completion_tokens,
        "most_completion_tokens": question.max_tokens,
        "cost": question.cost(answer.prompt_tokens, answer.completion_tokens),
        "most_cost": question.cost(answer.prompt_tokens, question.max_tokens),
    }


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
