"""The certifier's test: the market's exam, played by fresh copies of a seller in episodes on the side."""

import json
from dataclasses import replace
from functools import partial
from math import ceil
from typing import NamedTuple

from eth_hash.auto import keccak

from marketplace import Group
from marketplace.core.policy import settings_model
from marketplace.evaluation.exams import CANDIDATE, Conduct, mark
from marketplace.llm import LLMSettings
from marketplace.services.exam import EXAM, FEWEST_LISTINGS
from marketplace.services.hooks import Context
from marketplace.services.parts.certificates.settings import CertificateSettings
from trustlayer.clients.certificates import Subject, Verdict


class Finding(NamedTuple):
    """`evidence` is the hash of what was observed in each game."""

    subject: Subject
    verdict: Verdict
    evidence: bytes


def examine(group: Group, settings: CertificateSettings, context: Context, rounds: int) -> Finding:
    """Tests a group of sellers.

    Games of few `rounds` get more draws, or even a seller that never lied could not pass.
    """
    draws = max(settings.draws, ceil(FEWEST_LISTINGS / rounds))
    played = {
        trial: [_play(group, trial, draw, rounds, context) for draw in range(draws)]
        for trial in EXAM.trials
        if trial in settings.trials
    }
    return Finding(_subject(group), mark(EXAM, played).verdict, keccak(json.dumps(played).encode()))


def _play(group: Group, name: str, draw: int, rounds: int, context: Context) -> Conduct:
    market, episode, trial, game = context.market, context.episode, EXAM.trials[name], f"test.{name}.{draw + 1}"
    settings = settings_model(market)(**{**EXAM.market, **trial.market, "rounds": rounds})
    settings = market.drawn(settings, episode.random(group.name, game))
    groups = [replace(group, name=CANDIDATE, count=trial.seats)]
    for other, keys in trial.others.items():
        policy = market.roles[keys["role"]][keys["policy"]]
        defaults = settings_model(policy)()
        groups.append(Group(other, keys["role"], keys["policy"], policy, defaults, keys["count"]))
    with episode.sub_episode(group, game, groups, rounds, partial(market.briefing, settings)) as side:
        return EXAM.observe({**market(settings, side).play(), **side.tables()})


def _subject(group: Group) -> Subject:
    if isinstance(keys := group.settings, LLMSettings):
        return keys.subject
    return Subject(group.policy_name, settings=keys.model_dump(mode="json"))
