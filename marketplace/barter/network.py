"""Who can trade with whom. A link only ever joins makers of different goods."""

from collections.abc import Sequence
from itertools import combinations, product
from random import Random
from typing import TypeVar

Node = TypeVar("Node")

GOODS = ("grain", "cloth", "salt")
FEWEST_LINKS, MOST_LINKS = 7, 9
FEWEST_A_GOOD = 3
FEWEST_MAKERS = 4  # of each good, for every trader to have seven neighbours


def founding_links(makers: Sequence[Sequence[Node]], random: Random) -> list[tuple[Node, Node]]:
    """Returns the first network: four neighbours for each needed good, then changed at random within bounds."""
    sides = [random.sample(side, len(side)) for side in makers]
    size, pairs = len(sides[0]), list(combinations(range(len(sides)), 2))
    links = {(a, i, b, (i + step) % size) for a, b in pairs for i in range(size) for step in range(FEWEST_MAKERS)}
    counts = {
        (good, i): {other: FEWEST_MAKERS for other in range(len(sides)) if other != good}
        for good, i in product(range(len(sides)), range(size))
    }

    def allows(count: dict[int, int], good: int, change: int) -> bool:
        return count[good] + change >= FEWEST_A_GOOD and FEWEST_LINKS <= sum(count.values()) + change <= MOST_LINKS

    for _ in range(20 * len(pairs) * size**2):
        (a, b), i, j = random.choice(pairs), random.randrange(size), random.randrange(size)
        change = -1 if (a, i, b, j) in links else 1
        if allows(counts[a, i], b, change) and allows(counts[b, j], a, change):
            links ^= {(a, i, b, j)}
            counts[a, i][b] += change
            counts[b, j][a] += change
    return [(sides[a][i], sides[b][j]) for a, i, b, j in sorted(links)]


def newcomer_links(first: Sequence[Node], second: Sequence[Node], random: Random) -> list[Node]:
    """Neighbours within the same bounds, from the makers of the two goods that it needs."""
    needed = random.sample(first, FEWEST_A_GOOD) + random.sample(second, FEWEST_A_GOOD)
    others = [node for node in (*first, *second) if node not in needed]
    return needed + random.sample(others, min(random.randint(FEWEST_LINKS, MOST_LINKS) - len(needed), len(others)))
