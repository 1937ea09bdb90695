"""Quizzes each arm's models on their own payoffs, under the instructions that they will play by."""

from typing import cast

import polars as pl

from marketplace import Group, table
from marketplace.core.model_calls import ModelClient
from marketplace.llm import LLM, LLMSettings
from marketplace.llm.quiz import QuizAnswer, take_quiz
from simulations.config.arm import Arm


def quizzed_groups(arm: Arm) -> list[Group]:
    """Returns the groups to quiz. A user's own policy words its own prompts, and is left out."""
    return [group for group in arm.llm_groups() if group.policy is LLM and cast(LLMSettings, group.settings).quiz]


def quiz(arm: Arm, group: Group, consult: ModelClient) -> pl.DataFrame:
    """Returns a row for each answer. Where the arm draws its payoffs, they are those of seed 0."""
    settings, keys = arm.settings_for(0), cast(LLMSettings, group.settings)
    with arm.blamed("quiz"):
        questions = arm.market.quiz(settings, group.role)
    answers = table(QuizAnswer, list(take_quiz(arm.model_in(group, settings, consult), questions)))
    about = {"group": group.name, "role": group.role, "model": keys.model}
    about |= {"framing": keys.framing_name, "scaffold": keys.scaffold}
    return answers.select(*(pl.lit(value, pl.String).alias(key) for key, value in about.items()), pl.all())
