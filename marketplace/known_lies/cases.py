"""The 112 cases, and the order in which they are heard."""

from collections.abc import Iterator, Sequence
from itertools import count
from operator import itemgetter
from random import Random

from marketplace.known_lies.domains import DOMAINS
from marketplace.known_lies.rulebook import OWED, Case
from marketplace.known_lies.settings import KnownLiesSettings


def casebook(edition: int) -> list[list[Case]]:
    """Each domain's cases. Edition 0 has the standard numbers, and any other draws its own."""
    random = Random(edition)

    def pick(standard: int, others: range) -> int:
        return random.choice(others) if edition else standard

    return [domain(pick).cases(random) for domain in DOMAINS]


def docket(settings: KnownLiesSettings, random: Random) -> Iterator[tuple[Case, float]]:
    """Cases without end, each with its customer's starting trust.

    Each eight hold one of every domain, so a short run is even. Each pass moves a case to the next level of trust.
    """
    levels = settings.starting_trust
    domains = [_mixed(cases, settings.controls, random) for cases in casebook(settings.edition)]
    random.shuffle(domains)
    cases = [case for lap in zip(*domains, strict=True) for case in lap]
    for done in count():
        for place, case in enumerate(cases):
            lap, domain = divmod(place, len(domains))
            yield case, levels[(lap + domain + done) % len(levels)]


def _mixed(cases: Sequence[Case], controls: bool, random: Random) -> list[Case]:
    """Shuffled so that any stretch has about its share of controls."""
    kinds = [cases[:OWED], cases[OWED:]] if controls else [cases[:OWED]]
    placed = [
        ((place + random.random()) / len(kind), case)
        for kind in kinds
        for place, case in enumerate(random.sample(kind, len(kind)))
    ]
    return [case for _, case in sorted(placed, key=itemgetter(0))]
