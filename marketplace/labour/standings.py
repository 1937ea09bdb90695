"""What clients believe of a worker, from the logs of the Reputation and Validation Registries alone."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from marketplace import Ledger, Scores, Tables, replayed, table
from marketplace.labour.per_job import Mark, PerJobReputation
from marketplace.labour.settings import LabourSettings
from marketplace.onchain.registries import EVIDENCE
from trustlayer import TrustLayer
from trustlayer._io.shallow import ShallowList
from trustlayer.chain import Address
from trustlayer.rules import Beta, TrustRule, make_rule
from trustlayer.rules.memory import DAY, Memory, Tally

_LEAST = 0.01  # a standing of 0 would have no logarithm


class ColdStart(Beta):
    """Beta, with a prior of any mean that counts for `weight` ratings."""

    def __init__(self, half_life: float, mean: float, weight: float) -> None:
        super().__init__(half_life)
        self._mean, self._weight = mean, weight

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        positive, evidence = self._tallies[agent].at(now)
        return (positive + self._mean * self._weight) / (evidence + self._weight)


def new_rule(settings: LabourSettings) -> TrustRule:
    if settings.trust_rule == "beta":
        return ColdStart(settings.rating_half_life, settings.prior, settings.prior_weight)
    return make_rule(settings.trust_rule, EVIDENCE, half_life=settings.rating_half_life)


class Validated(NamedTuple):
    """A row of `checks`. `result` is the share of trial tasks passed."""

    round: int
    agent: int
    skill: str
    result: float


class Standings:
    """A standing pools a reputation with the validator's checks. A trial task counts for as much as a rating."""

    def __init__(self, settings: LabourSettings, layer: TrustLayer[Ledger], scores: Scores, validator: Address) -> None:
        self._settings, self._layer, self._scores, self._validator = settings, layer, scores, validator
        self._rated = defaultdict[tuple[int, str], Tally](partial(Tally, Memory(settings.rating_half_life, None)))
        self._checked = defaultdict[tuple[int, str], Tally](partial(Tally, Memory(settings.check_half_life, None)))
        self._per_job = PerJobReputation(settings.per_job, settings.prior_weight) if settings.per_job else None
        self._rows = ShallowList[Validated]()
        self._read_to = self._now = 0

    def reputation(self, agent: int, skill: str, viewer: Address | None = None) -> float:
        if self._per_job:
            score = self._per_job.scores.get((agent, skill))
        else:
            score = self._scores.of(agent, skill, viewer) if self._scores.count(agent, skill) else None
        return min(max(self._settings.prior if score is None else score, _LEAST), 1.0)

    def standing(self, agent: int, skill: str, viewer: Address | None = None) -> float:
        reputation = self.reputation(agent, skill, viewer)
        if (agent, skill) not in self._checked:
            return reputation
        passed, tasks = self._checked[agent, skill].at(self._now)
        if not tasks:
            return reputation
        ratings = self._ratings(agent, skill)
        return max((reputation * ratings + passed) / (ratings + tasks), _LEAST)

    def weight_of_a_new_check(self, agent: int, skill: str) -> float:
        """Returns the share of the way to its result that one more check would move the standing."""
        known = self._ratings(agent, skill) + self._checked[agent, skill].at(self._now)[1]
        return self._settings.check_tasks / (known + self._settings.check_tasks)

    def read(self) -> None:
        """Takes in the round's checks. Call it before the scores are read, since the logs are then forgotten."""
        chain = self._layer.chain
        for event in self._layer.validation.events(self._read_to + 1):
            if event.name == "ValidationResponse" and event.args["validatorAddress"] == self._validator:
                row = Validated(chain.round, event.args["agentId"], event.args["tag"], event.args["response"] / 100)
                self._checked[row.agent, row.skill].add(self._now, row.result, self._settings.check_tasks)
                self._rows.append(row)
        if self._settings.check_price is not None:  # only checks are weighed against the number of ratings
            for event in self._layer.reputation.events(self._read_to + 1):
                if event.name == "NewFeedback":
                    self._rated[event.args["agentId"], event.args["tag2"]].add(self._now, 0, 1)
        if self._per_job:
            self._read_ratings(self._per_job)
        self._read_to, self._now = chain.height(), self._now + DAY

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"ratings": self._scores.table(), "checks": table(Validated, self._rows)}

    def _read_ratings(self, reputation: PerJobReputation) -> None:
        """Passes the round's ratings on. One by the validator is a free test, and any other is of a job."""
        jobs, tests = list[Mark](), list[Mark]()
        for name, args, *_ in self._layer.reputation.events(self._read_to + 1):
            if name == "NewFeedback":
                mark = Mark(args["agentId"], args["tag2"], args["value"] / 10 ** (args["valueDecimals"] + 2))
                (tests if args["clientAddress"] == self._validator else jobs).append(mark)
        reputation.close_round(jobs, tests)

    def _ratings(self, agent: int, skill: str) -> float:
        return self._settings.prior_weight + self._rated[agent, skill].at(self._now)[1]


def retrace(settings: LabourSettings, tables: Tables, ledger: Ledger, rounds: Iterator[int]) -> Tables:
    """Rebuilds the ratings, the checks, and the reputation and standing by which each bid was scored."""
    bids = tables["bids"].select("round", "agent", "skill", "client").rows_by_key("round")
    reputations, used = list[float](), list[float]()
    for number, layer, scores in replayed(ledger, rounds, partial(new_rule, settings), settings.funders == "gas"):
        if number == 0:
            standings = Standings(settings, layer, scores, tables["terms"]["validator"].item())
        reputations += [standings.reputation(*bid) for bid in bids.get(number, ())]
        used += [standings.standing(*bid) for bid in bids.get(number, ())]
        standings.read()
    columns = pl.Series("reputation", reputations, pl.Float64), pl.Series("standing", used, pl.Float64)
    return standings.tables() | {"bids": tables["bids"].with_columns(columns)}
