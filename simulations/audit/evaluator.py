"""Plays attacks against one subject, each episode once, and gives their gain over honest play."""

import json
import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from math import inf, isclose
from statistics import fmean
from typing import TypeAlias

from marketplace.evaluation.attack_space import Moves
from simulations.audit.config import Effort, Subject
from simulations.audit.folder import AuditFolder
from simulations.audit.job import AttackBatchJob, Outcome
from simulations.execution.job import EpisodeJob
from simulations.execution.workers import Outcomes
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

Play: TypeAlias = Callable[[Sequence[AttackBatchJob]], Outcomes[list[Outcome]]]

HONEST: Moves = {}

_GOAL_ROUNDS = 10
_RECHECKED = 3
_BATCH = 3  # attacks; so many share a warm-up, and more would keep a batch waiting on one worker


def identity(moves: Moves) -> str:
    return json.dumps(moves, sort_keys=True)


class AttackEvaluator:
    """`template` says where and with which files episodes are played. `advance` is told of each that is done."""

    def __init__(
        self,
        subject: Subject,
        effort: Effort,
        template: EpisodeJob,
        folder: AuditFolder,
        play: Play,
        advance: Callable[[int], None],
    ) -> None:
        self.subject = subject
        self.effort = effort
        self.sign = -1 if subject.attack_space.is_spiteful else 1
        self.episodes: dict[str, Outcome] = {}
        self._template = template
        self._folder = folder
        self._play = play
        self._advance = advance

    def recheck(self) -> None:
        """Plays a few stored episodes again, and drops all if one differs: a rule may read what no hash covers."""
        stored, until = self._folder.best_attacks(self.subject, _RECHECKED), self.effort.warm_up + self.effort.rounds
        job = replace(self._template, table=self.subject.playing(HONEST))
        jobs = [
            AttackBatchJob(replace(job, seed=int(seed)), self.effort.warm_up, until, [json.loads(moves)], False)
            for _, seed, moves in (episode.split(" ", 2) for episode, _ in stored)
        ]
        pairs = [(stored[place][1], results) for place, results in self._finished(jobs)]
        if any(not isclose(was.get("profit", 0), now.get("profit", 0)) for was, (now,) in pairs):
            message = "%s no longer plays as it did, so none of its earlier episodes is used."
            logging.getLogger("trustlayer").info(message, self.subject.rule)
            self._folder.forget(self.subject)

    def outcomes(self, attacks: Sequence[Moves], seeds: Sequence[int], *, pricing: bool = False) -> list[list[Outcome]]:
        """Plays what is not yet stored, and returns the outcomes by attack and then by seed."""
        table = self.subject.playing(self.subject.attack_space.pricing if pricing else HONEST)
        until = self.effort.warm_up + (min(_GOAL_ROUNDS, self.effort.rounds) if pricing else self.effort.rounds)
        market = self.subject.fingerprint + "-pricing" * pricing

        def name(moves: Moves, seed: int) -> str:
            return f"{market} {seed} {identity(moves)}"

        jobs = []
        for seed in seeds:
            missing = list({identity(one): one for one in attacks if not self._recall(name(one, seed))}.values())
            job = replace(self._template, table=table, seed=seed)
            size = _BATCH if len(attacks) <= _BATCH else 1
            shares = (missing[first : first + size] for first in range(0, len(missing), size))
            jobs += [AttackBatchJob(job, self.effort.warm_up, until, share, pricing) for share in shares]
        with closing(self._finished(jobs)) as finished:
            for place, results in finished:
                seed = jobs[place].episode.seed
                for moves, outcome in zip(jobs[place].attacks, results, strict=True):
                    self._folder.keep(name(moves, seed), outcome)
                    self._recall(name(moves, seed))  # so that it reads the same as after a restart
        return [[self.episodes[name(moves, seed)] for seed in seeds] for moves in attacks]

    def gains(self, attacks: Sequence[Moves], seeds: Sequence[int]) -> list[float]:
        """Returns each attack's mean gain over the seeds, or minus infinity if a contract blocked it."""
        rows = self.outcomes([HONEST, *attacks], seeds)
        honest, *others = (fmean(self.sign * one.get("profit", -self.sign * inf) for one in row) for row in rows)
        return [profit - honest for profit in others]

    def _finished(self, jobs: Sequence[AttackBatchJob]) -> Generator[tuple[int, list[Outcome]], None, None]:
        """Yields each job's place and outcomes, as they come. The first failure ends the audit."""
        with closing(self._play(jobs)) as finished:
            for place, results in finished:
                if isinstance(results, Halt | OSError):
                    raise results
                if isinstance(results, Exception):
                    seed = jobs[place].episode.seed
                    raise TrustLayerError(f"auditing {self.subject.rule}, seed {seed}: {results}") from results
                yield place, results

    def _recall(self, episode: str) -> bool:
        if episode not in self.episodes and (outcome := self._folder.outcome(episode)):
            self.episodes[episode] = outcome
            self._advance(1)
        return episode in self.episodes
