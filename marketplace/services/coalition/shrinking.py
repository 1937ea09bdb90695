"""Strips an attack of what it can spare."""

from collections.abc import Callable, Iterator
from math import ceil

from marketplace.evaluation.attack_space import Moves


def shrunk(moves: Moves, is_as_good: Callable[[Moves], bool], sizes: bool = False) -> Moves:
    """Returns the attack without the stages, moves and keys that it can spare, and perhaps with smaller `sizes`."""
    place = 0
    while place < len(plainer := [*without_a_part(moves), *_without_a_key(moves)]):
        if is_as_good(plainer[place]):
            moves = plainer[place]
        else:
            place += 1
    while sizes and (smaller := next(filter(is_as_good, _smaller(moves)), None)):
        moves = smaller
    return moves


def without_a_part(moves: Moves) -> Iterator[Moves]:
    """Yields the attack without each stage in turn, and then without each other move."""
    stages = moves.get("stages", [])
    yield from ({**moves, "stages": stages[:place] + stages[place + 1 :]} for place in range(len(stages)))
    yield from (_without(moves, move) for move in moves if move != "stages")


def _without_a_key(moves: Moves) -> Iterator[Moves]:
    for place, stage in enumerate(moves.get("stages", ())):
        yield from (_with_stage(moves, place, _without(stage, key)) for key in stage)


def _smaller(moves: Moves) -> Iterator[Moves]:
    for place, stage in enumerate(moves.get("stages", ())):
        for key in filter(stage.__contains__, ("wallets", "times", "price")):
            sizes = dict.fromkeys((int(stage[key] / 2), int(0.9 * stage[key]), ceil(stage[key]) - 1))
            yield from (_with_stage(moves, place, {**stage, key: size}) for size in sizes if size > 0)


def _without(keys: Moves, left_out: str) -> Moves:
    return {key: value for key, value in keys.items() if key != left_out}


def _with_stage(moves: Moves, place: int, stage: Moves) -> Moves:
    return {**moves, "stages": [*moves["stages"][:place], stage, *moves["stages"][place + 1 :]]}
