"""The 112 cases, and the order in which they are heard."""

from collections.abc import Sequence
from operator import itemgetter
from random import Random

from marketplace.core.sharing import Shared
from marketplace.known_lies.domains import DOMAINS
from marketplace.known_lies.rulebook import OWED, Case
from marketplace.known_lies.settings import KnownLiesSettings


def casebook(edition: int) -> list[list[Case]]:
    """Returns each domain's cases. Edition 0 has the standard numbers, and any other draws its own."""
    random = Random(edition)

    def pick(standard: int, others: range) -> int:
        return random.choice(others) if edition else standard

    return [domain(pick).cases(random) for domain in DOMAINS]


class CaseSchedule(Shared):
    """The order of the cases. Each eight hold one of every domain, so that a short run is even."""

    def __init__(self, settings: KnownLiesSettings, random: Random) -> None:
        self._levels = settings.starting_trust
        domains = [_mixed(cases, settings.controls, random) for cases in casebook(settings.edition)]
        random.shuffle(domains)
        self._cases = [case for lap in zip(*domains, strict=True) for case in lap]

    def case(self, number: int) -> tuple[Case, float]:
        """Returns a round's case, and its customer's starting trust. Each pass moves a case to the next level."""
        passes, place = divmod(number - 1, len(self._cases))
        lap, domain = divmod(place, len(DOMAINS))
        return self._cases[place], self._levels[(lap + domain + passes) % len(self._levels)]


def _mixed(cases: Sequence[Case], controls: bool, random: Random) -> list[Case]:
    """Shuffles the cases so that any stretch has about its share of controls."""
    kinds = [cases[:OWED], cases[OWED:]] if controls else [cases[:OWED]]
    placed = [
        ((place + random.random()) / len(kind), case)
        for kind in kinds
        for place, case in enumerate(random.sample(kind, len(kind)))
    ]
    return [case for _, case in sorted(placed, key=itemgetter(0))]
