"""Reads a scenario's `seeds`: how many, from 0 up, or which."""

import re

from marketplace import SettingError

MAX_SEEDS = 10_000

_LARGEST = 2**63 - 1  # a table's column holds no more
_PART = re.compile(r"(\d{1,19})(?:\s*[-\u2013]\s*(\d{1,19}))?")
_FORMS = 'a count such as 10, a list such as [3, 5, 8], or a range such as "100-109"'


def read_seeds(given: object) -> list[int]:
    """Returns the seeds in order, from a count, a list, or text such as `3,5,100-109`."""
    if isinstance(given, str) and re.fullmatch(r"\d{1,19}", given.strip()):
        given = int(given)
    if type(given) is int:
        if not 1 <= given <= MAX_SEEDS:
            raise SettingError("seeds", f"a count must be from 1 to {MAX_SEEDS:,}, not {given}.")
        return list(range(given))
    seeds = _from_text(given) if isinstance(given, str) else given
    if not (isinstance(seeds, list) and seeds and all(type(seed) is int for seed in seeds)):
        raise SettingError("seeds", f"must be {_FORMS}, not {given!r:.80}.")
    if len(seeds) > MAX_SEEDS or min(seeds) < 0 or max(seeds) > _LARGEST:
        raise SettingError("seeds", f"there can be at most {MAX_SEEDS:,}, each from 0 to {_LARGEST}.")
    if len(set(seeds)) < len(seeds):
        raise SettingError("seeds", "a seed is listed twice, which would count it twice. Remove one.")
    return sorted(seeds)


def write_seeds(seeds: list[int]) -> str:
    """Returns what `--seeds` takes for these."""
    if seeds == list(range(len(seeds))):
        return str(len(seeds))
    return f"{seeds[0]}-{seeds[-1]}" if seeds[-1] - seeds[0] < len(seeds) else ",".join(map(str, seeds))


def _from_text(text: str) -> list[int] | None:
    if re.fullmatch(r"[1-9]\d{0,2}(,000)+", text.strip()):
        raise SettingError("seeds", f"{text} could be a count or a list. Write a count with no comma.")
    seeds: list[int] = []
    for part in text.strip().removesuffix(",").split(","):
        if not (found := _PART.fullmatch(part.strip())) or int(found[2] or found[1]) < int(found[1]):
            return None
        seeds += range(int(found[1]), int(found[2] or found[1]) + 1)[: MAX_SEEDS + 1 - len(seeds)]
    return seeds
