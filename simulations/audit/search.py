"""Looks for the most profitable mix of moves. Batches are fixed, so the number of workers changes nothing."""

import logging
from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from random import Random
from typing import NamedTuple

import numpy as np
import optuna
from optuna.trial import TrialState

from marketplace.evaluation.attack_space import AttackSpace, Moves
from simulations.audit.evaluator import HONEST, AttackEvaluator, identity

SEARCH_SEEDS = 3
FINALISTS = 8

_SEEDS_WEIGHED = 20
_BATCH = 12
_PARENTS = 6
_MUTATION = 0.07  # of each move in a child
_BLEND_SHARE = 1 / 3  # of the tries
_ASKS_A_TRY = 50  # after which the search has run out of new ideas
_MOVE_MUST_EARN = 0.02  # dollars a round, or the simpler attack wins


class Found(NamedTuple):
    moves: Moves
    tries: int


def search(rig: AttackEvaluator) -> Found:
    """Evolves the named attacks on a few seeds, picks among the best on more, and drops moves that add nothing."""
    named = [attack.moves for attack in rig.subject.threats.attacks().values()]
    tried = _evolve(rig, named, _typical_seeds(rig, named))
    finalists = sorted(tried, key=lambda one: one[1], reverse=True)[:FINALISTS]
    best = _best(rig, [HONEST, *named, *(moves for moves, _ in finalists)])
    return Found(_pruned(rig, best), len(tried))


def leaner(threats: AttackSpace, moves: Moves) -> dict[str, Moves]:
    """The attack without each of its moves in turn."""
    return {move: threats.plain({key: value for key, value in moves.items() if key != move}) for move in moves}


def _typical_seeds(rig: AttackEvaluator, named: list[Moves]) -> list[int]:
    """The few on which the named attacks gain most nearly what they do on all, as luck in the warm-up counts."""
    seeds = rig.effort.choosing
    gains = np.array([rig.gains(named, [seed]) for seed in seeds])
    gains = gains[:, np.isfinite(gains).all(axis=0)]
    trios = combinations(range(min(len(seeds), _SEEDS_WEIGHED)), min(len(seeds), SEARCH_SEEDS))
    typical = min(trios, key=lambda trio: float(np.sum((gains[list(trio)].mean(axis=0) - gains.mean(axis=0)) ** 2)))
    return [seeds[place] for place in typical]


def _evolve(rig: AttackEvaluator, named: list[Moves], seeds: Sequence[int]) -> list[tuple[Moves, float]]:
    """A genetic algorithm: a good attack has few moves, and crossing two keeps it so."""
    threats, tries = rig.subject.threats, rig.effort.tries
    space = {move: optuna.distributions.CategoricalDistribution(values) for move, values in threats.space().items()}
    logging.getLogger("optuna").setLevel(logging.WARNING)
    sampler = optuna.samplers.NSGAIISampler(population_size=_PARENTS, mutation_prob=_MUTATION, seed=0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    tried: dict[str, tuple[Moves, float]] = {}

    def play(size: int, asks: int) -> None:
        batch: dict[str, tuple[optuna.Trial, Moves]] = {}
        for trial in (study.ask(dict(space)) for _ in range(asks) if len(batch) < size):
            moves = threats.plain(trial.params)
            # One that was enqueued has no generation yet, and without one it would never be a parent.
            sampler.get_trial_generation(study, study.get_trials(deepcopy=False)[trial.number])
            if identity(moves) in tried or identity(moves) in batch:
                study.tell(trial, state=TrialState.FAIL)
            else:
                batch[identity(moves)] = trial, moves
        gains = rig.gains([moves for _, moves in batch.values()], seeds)
        for (key, (trial, moves)), gain in zip(batch.items(), gains, strict=True):
            tried[key] = moves, gain
            study.tell(trial, _merit(moves, gain))

    blends = list(
        islice(_blends(threats, named), max(round(tries * _BLEND_SHARE), min(tries, len(threats.openings()))))
    )
    for moves in named + blends:
        study.enqueue_trial({move: moves.get(move, values[0]) for move, values in threats.space().items()})
    play(len(named + blends), len(named + blends))
    for done in range(len(blends), tries, _BATCH):
        play(size := min(_BATCH, tries - done), size * _ASKS_A_TRY)
    return list(tried.values())


def _blends(threats: AttackSpace, named: list[Moves]) -> Iterator[Moves]:
    """The market's own openings, and then named attacks joined at random and turned up or down."""
    yield from threats.openings()
    random, space = Random(0), {move: values[1:] for move, values in threats.space().items() if values[1:]}
    while True:
        joined = {move: value for moves in random.sample(named, min(2, len(named))) for move, value in moves.items()}
        varied = [move for move in joined if random.random() < 0.5] + random.sample(list(space), min(4, len(space)))
        yield threats.plain(joined | {move: random.choice(space[move]) for move in varied if move in space})


def _pruned(rig: AttackEvaluator, best: Moves) -> Moves:
    threats = rig.subject.threats
    without = leaner(threats, best)
    whole, *rest = _merits(rig, [best, *without.values()])
    idle = {move for move, merit in zip(without, rest, strict=True) if merit >= whole}
    lean = threats.plain({move: value for move, value in best.items() if move not in idle})
    return _best(rig, [lean, best, *without.values()])


def _best(rig: AttackEvaluator, attacks: list[Moves]) -> Moves:
    merits = _merits(rig, attacks)
    return attacks[merits.index(max(merits))]


def _merits(rig: AttackEvaluator, attacks: list[Moves]) -> list[float]:
    return list(map(_merit, attacks, rig.gains(attacks, rig.effort.choosing)))


def _merit(moves: Moves, gain: float) -> float:
    return gain - _MOVE_MUST_EARN * len(moves)
