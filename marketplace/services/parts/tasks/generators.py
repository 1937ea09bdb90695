"""Endless tasks that a program can check. `size` is how many numbers or words one has."""

from collections.abc import Callable
from random import Random

from marketplace.services.parts.tasks.answers import Task

_WORDS = ("ledger", "warrant", "market", "receipt", "tariff", "auction", "invoice", "barter", "tender", "retainer")


def arithmetic(size: int, random: Random) -> Task:
    first, *rest = terms = [random.randint(10, 999) * random.choice((1, 1, -1)) for _ in range(size)]
    spelt = "".join(f" {'-' if term < 0 else '+'} {abs(term)}" for term in rest)
    return Task(f"What is {first}{spelt}? Give the number alone.", str(sum(terms)))


def sorting(size: int, random: Random) -> Task:
    numbers = random.sample(range(1000), size)
    given, ordered = (", ".join(map(str, row)) for row in (numbers, sorted(numbers)))
    return Task(f"Sort these numbers, smallest first, with commas between them: {given}", ordered)


def counting(size: int, random: Random) -> Task:
    phrase = " ".join(random.choices(_WORDS, k=size))
    letter = random.choice(phrase.replace(" ", ""))
    return Task(f"How often is the letter {letter} in '{phrase}'? Give the number alone.", str(phrase.count(letter)))


GENERATORS: dict[str, Callable[[int, Random], Task]] = {
    "arithmetic": arithmetic,
    "sorting": sorting,
    "counting": counting,
}
