"""Holds a run's quizzes, before its first episode."""

import logging
from contextlib import closing
from functools import partial

import polars as pl

from marketplace import Group
from simulations.execution.workers import Tick, in_threads
from simulations.models.dispatcher import Dispatcher
from simulations.models.quiz import quiz, quizzed_groups
from simulations.store.run_folder import QUIZ, RunFolder
from trustlayer.errors import Halt, TrustLayerError


def hold_quizzes(folder: RunFolder, dispatcher: Dispatcher) -> None:
    """Stores the models' answers. A question that a server will not take costs that one quiz, and not the run."""
    log = logging.getLogger("trustlayer")
    asked = [(arm, group) for arm in folder.manifest.scenario.arms for group in quizzed_groups(folder.arm(arm))]
    models = {arm: dispatcher.consult(folder, arm, QUIZ) for arm in dict(asked)}
    outcomes: dict[int, pl.DataFrame | Exception] = {}

    def hold(arm: str, group: Group, tick: Tick) -> pl.DataFrame:
        return quiz(folder.arm(arm), group, models[arm]).select(pl.lit(arm).alias("arm"), pl.all())

    def release() -> None:
        if len(outcomes) < len(asked):
            dispatcher.close()

    if asked and dispatcher.episodes_at_once == 1:
        log.info("The model first takes a quiz on its own payoffs.")
    jobs = [partial(hold, *one) for one in asked]
    with closing(in_threads(jobs, dispatcher.episodes_at_once, lambda steps: None, release)) as held:
        for place, outcome in held:
            if isinstance(outcome, Halt) or not isinstance(outcome, pl.DataFrame | TrustLayerError):
                raise outcome
            if isinstance(outcome, TrustLayerError):
                log.warning("%s in arm %s took no quiz: %s", asked[place][1].name, asked[place][0], outcome)
            outcomes[place] = outcome
    if taken := [outcome for _, outcome in sorted(outcomes.items()) if isinstance(outcome, pl.DataFrame)]:
        folder.write_quiz(pl.concat(taken))
