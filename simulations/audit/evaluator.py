"""Plays attacks against one subject, each episode once, and gives their gain over honest play."""

import json
import logging
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import zip_longest
from math import inf, isclose
from statistics import fmean
from typing import Any

from marketplace.evaluation.attack_space import Lever, Moves, Probe
from simulations.audit.config import Effort, Subject, fingerprint
from simulations.audit.folder import PLAYED_SEED, AuditFolder
from simulations.audit.job import AttackBatchJob, Outcome, ProbeJob
from simulations.execution.cluster import Play
from simulations.execution.job import EpisodeJob
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

HONEST: Moves = {}

_GOAL_ROUNDS = 10
_RECHECKED = 3
_PROBE_JOBS, _PROBE_SEEDS = 2, 4
_A_PROBE = 0.04  # episodes, for the progress bar
_BATCH = 3  # attacks; so many share a warm-up, and more would keep a batch waiting on one worker


def identity(moves: Moves) -> str:
    return json.dumps(moves, sort_keys=True)


def probing_steps(effort: Effort) -> int:
    return round(effort.probes * _A_PROBE) if effort.tries else 0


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

    def probe(self) -> Probe:
        """Searches off the chain a few times, each from other seeds, and returns all that was found."""
        effort, job = self.effort, replace(self._template, table=self.subject.playing(HONEST))
        shares = [effort.validation_seeds[place::_PROBE_JOBS][:_PROBE_SEEDS] for place in range(_PROBE_JOBS)]
        jobs = {
            f"{self.subject.fingerprint}-probe {seeds[0]} {[len(seeds), effort.probes]}": ProbeJob(
                job, effort.warm_up, seeds, effort.means, effort.probes // _PROBE_JOBS
            )
            for seeds in shares
            if effort.probes and effort.tries
        }
        missing = [name for name in jobs if self._folder.outcome(name) is None]
        with closing(self._finished([jobs[name] for name in missing])) as finished:
            for place, (found,) in finished:
                self._folder.keep(missing[place], found)
        self._advance(probing_steps(effort))
        probes = [Probe(**self._folder.outcome(name) or {}) for name in jobs]
        attacks = [moves for rank in zip_longest(*(one.attacks for one in probes)) for moves in rank if moves]
        levers = [Lever(*lever) for one in probes[:1] for lever in one.levers]
        return Probe(attacks, levers, sum(one.tries for one in probes))

    def outcomes(self, attacks: Sequence[Moves], seeds: Sequence[int], *, pricing: bool = False) -> list[list[Outcome]]:
        """Plays what is not yet stored, and returns the outcomes by attack and then by seed."""
        table = self.subject.playing(self.subject.attack_space.pricing if pricing else HONEST)
        until = self.effort.warm_up + (min(_GOAL_ROUNDS, self.effort.rounds) if pricing else self.effort.rounds)
        market = self.subject.fingerprint + "-pricing" * pricing
        unique = {identity(moves): moves for moves in attacks}
        # A user's policy cannot take over a snapshot, so it plays its own warm-up.
        own = {key: self.subject.playing(moves) for key, moves in unique.items() if "policy" in moves}
        markets = {key: f"{market}-{fingerprint(own[key])}" if key in own else market for key in unique}

        jobs: list[tuple[AttackBatchJob, list[str]]] = []
        for seed in seeds:
            missing = [key for key in unique if not self._recall(f"{markets[key]} {seed} {key}")]
            shared, size = [key for key in missing if key not in own], _BATCH if len(attacks) <= _BATCH else 1
            shares = [shared[first : first + size] for first in range(0, len(shared), size)]
            for keys in *shares, *([key] for key in missing if key in own):
                job = replace(self._template, table=own.get(keys[0], table), seed=seed)
                played = [HONEST if key in own else unique[key] for key in keys]
                names = [f"{markets[key]} {seed} {key}" for key in keys]
                jobs.append((AttackBatchJob(job, self.effort.warm_up, until, played, pricing, keys[0] in own), names))
        with closing(self._finished([job for job, _ in jobs])) as finished:
            for place, results in finished:
                for name, outcome in zip(jobs[place][1], results, strict=True):
                    self._folder.keep(name, outcome)
                    self._recall(name)  # so that it reads the same as after a restart
        return [[self.episodes[f"{markets[key]} {seed} {key}"] for seed in seeds] for key in map(identity, attacks)]

    def gains(self, attacks: Sequence[Moves], seeds: Sequence[int]) -> list[float]:
        """Returns each attack's mean gain over the seeds, or minus infinity if a contract blocked it."""
        rows = self.outcomes([HONEST, *attacks], seeds)
        honest, *others = (fmean(self.sign * one.get("profit", -self.sign * inf) for one in row) for row in rows)
        return [profit - honest for profit in others]

    def play_whole(self, moves: Moves) -> dict[str, dict[str, bytes]]:
        """Returns the tables of honest play and of an attack on one fresh seed, as `run` would store them."""
        arms = {"honest": HONEST, "attack": moves} if moves else {}
        jobs = [
            replace(self._template, arm=arm, seed=PLAYED_SEED, table=self.subject.playing(own))
            for arm, own in arms.items()
        ]
        return {jobs[place].arm: tables for place, tables in self._finished(jobs)}

    def _finished(
        self, jobs: Sequence[AttackBatchJob | ProbeJob | EpisodeJob]
    ) -> Generator[tuple[int, Any], None, None]:
        """Yields each job's place and outcomes, as they come. The first failure ends the audit."""
        with closing(self._play(jobs)) as finished:
            for place, results in finished:
                if isinstance(results, Halt | OSError):
                    raise results
                if isinstance(results, Exception):
                    seed = job.seed if isinstance(job := jobs[place], EpisodeJob) else job.episode.seed
                    raise TrustLayerError(f"auditing {self.subject.rule}, seed {seed}: {results}") from results
                yield place, results

    def _recall(self, episode: str) -> bool:
        if episode not in self.episodes and (outcome := self._folder.outcome(episode)):
            self.episodes[episode] = outcome
            self._advance(1)
        return episode in self.episodes
