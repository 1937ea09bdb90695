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


def search(evaluator: AttackEvaluator) -> Found:
    """Evolves the named attacks on a few seeds, picks among the best on more, and drops moves that add nothing."""
    named = [attack.moves for attack in evaluator.subject.attack_space.attacks().values()]
    tried = _evolve(evaluator, named, _typical_seeds(evaluator, named))
    finalists = sorted(tried, key=lambda one: one[1], reverse=True)[:FINALISTS]
    best = _best(evaluator, [HONEST, *named, *(moves for moves, _ in finalists)])
    return Found(_pruned(evaluator, best), len(tried))


def leaner(attack_space: AttackSpace, moves: Moves) -> dict[str, Moves]:
    """Returns the attack without each of its moves in turn."""
    return {move: attack_space.normalise({key: value for key, value in moves.items() if key != move}) for move in moves}


def _typical_seeds(evaluator: AttackEvaluator, named: list[Moves]) -> list[int]:
    """Returns the few seeds on which the named attacks gain most nearly what they do on all."""
    seeds = evaluator.effort.validation_seeds
    gains = np.array([evaluator.gains(named, [seed]) for seed in seeds])
    gains = gains[:, np.isfinite(gains).all(axis=0)]
    trios = combinations(range(min(len(seeds), _SEEDS_WEIGHED)), min(len(seeds), SEARCH_SEEDS))
    typical = min(trios, key=lambda trio: float(np.sum((gains[list(trio)].mean(axis=0) - gains.mean(axis=0)) ** 2)))
    return [seeds[place] for place in typical]


def _evolve(evaluator: AttackEvaluator, named: list[Moves], seeds: Sequence[int]) -> list[tuple[Moves, float]]:
    """Searches with a genetic algorithm. A good attack has few moves, and crossing two keeps it so."""
    attack_space, tries = evaluator.subject.attack_space, evaluator.effort.tries
    space = {
        move: optuna.distributions.CategoricalDistribution(values) for move, values in attack_space.space().items()
    }
    logging.getLogger("optuna").setLevel(logging.WARNING)
    sampler = optuna.samplers.NSGAIISampler(population_size=_PARENTS, mutation_prob=_MUTATION, seed=0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    tried: dict[str, tuple[Moves, float]] = {}

    def play(size: int, asks: int) -> None:
        batch: dict[str, tuple[optuna.Trial, Moves]] = {}
        for trial in (study.ask(dict(space)) for _ in range(asks) if len(batch) < size):
            moves = attack_space.normalise(trial.params)
            # One that was enqueued has no generation yet, and without one it would never be a parent.
            sampler.get_trial_generation(study, study.get_trials(deepcopy=False)[trial.number])
            if identity(moves) in tried or identity(moves) in batch:
                study.tell(trial, state=TrialState.FAIL)
            else:
                batch[identity(moves)] = trial, moves
        gains = evaluator.gains([moves for _, moves in batch.values()], seeds)
        for (key, (trial, moves)), gain in zip(batch.items(), gains, strict=True):
            tried[key] = moves, gain
            study.tell(trial, _merit(moves, gain))

    blends = list(
        islice(
            _blends(attack_space, named),
            max(round(tries * _BLEND_SHARE), min(tries, len(attack_space.initial_population()))),
        )
    )
    for moves in named + blends:
        study.enqueue_trial({move: moves.get(move, values[0]) for move, values in attack_space.space().items()})
    play(len(named + blends), len(named + blends))
    for done in range(len(blends), tries, _BATCH):
        play(size := min(_BATCH, tries - done), size * _ASKS_A_TRY)
    return list(tried.values())


def _blends(attack_space: AttackSpace, named: list[Moves]) -> Iterator[Moves]:
    """Yields the market's own starting attacks, and then named attacks joined at random and varied."""
    yield from attack_space.initial_population()
    random, space = Random(0), {move: values[1:] for move, values in attack_space.space().items() if values[1:]}
    while True:
        joined = {move: value for moves in random.sample(named, min(2, len(named))) for move, value in moves.items()}
        varied = [move for move in joined if random.random() < 0.5] + random.sample(list(space), min(4, len(space)))
        yield attack_space.normalise(joined | {move: random.choice(space[move]) for move in varied if move in space})


def _pruned(evaluator: AttackEvaluator, best: Moves) -> Moves:
    attack_space = evaluator.subject.attack_space
    without = leaner(attack_space, best)
    whole, *rest = _merits(evaluator, [best, *without.values()])
    idle = {move for move, merit in zip(without, rest, strict=True) if merit >= whole}
    lean = attack_space.normalise({move: value for move, value in best.items() if move not in idle})
    return _best(evaluator, [lean, best, *without.values()])


def _best(evaluator: AttackEvaluator, attacks: list[Moves]) -> Moves:
    merits = _merits(evaluator, attacks)
    return attacks[merits.index(max(merits))]


def _merits(evaluator: AttackEvaluator, attacks: list[Moves]) -> list[float]:
    return list(map(_merit, attacks, evaluator.gains(attacks, evaluator.effort.validation_seeds)))


def _merit(moves: Moves, gain: float) -> float:
    return gain - _MOVE_MUST_EARN * len(moves)
