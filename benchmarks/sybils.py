"""How well suspected clusters match the wallets that a coalition really owns."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from marketplace.services.coalition.catalogue import OPENINGS
from simulations.audit.config import Effort, Subject, subjects
from simulations.audit.evaluator import HONEST
from simulations.cli.terminal import show_table
from simulations.config.arm import Arm
from simulations.config.scenario import load_scenario
from trustlayer.evidence.sybils import suspected_clusters
from trustlayer.rules import Rating

EVIDENCE = {"funders and payments": ("funder", "payment"), "payments": ("payment",), "ratings alone": ()}
_RATIOS = {
    "precision": ("right", "flagged"),
    "recall": ("caught", "puppets"),
    "attacks seen": ("seen", "attacks"),
    "runs with an honest rater flagged": ("wronged", "runs"),
}


def attacks_with_wallets(subject: Subject) -> list[Any]:
    attack_space = subject.attack_space
    every = [*(attack.moves for attack in attack_space.attacks().values()), *map(attack_space.normalise, OPENINGS)]
    return [moves for moves in every if moves.keys() & {"praise", "slander"}]


def tally(seeds: Iterable[int], effort: Effort) -> dict[str, Counter[str]]:
    """Wallets that rated, by whether they were flagged and whether they are the coalition's, for each evidence."""
    (subject,) = subjects(load_scenario("audit"), None, ["beta"], None, effort)
    counts = {name: Counter[str]() for name in EVIDENCE}
    for seed in seeds:
        for moves in [HONEST, *attacks_with_wallets(subject)]:
            tables = Arm(subject.playing(moves)).play(seed)
            ours = set(tables["wallets"].filter(role="coalition")["address"]) if moves else set()
            puppets = set(tables["wallets"].filter(use="puppet")["address"]) & set(tables["ratings"]["rater"])
            for name, known in EVIDENCE.items():
                rows = tables["ratings"].select("rater", "agent", "value", "time", *known).iter_rows(named=True)
                flagged = {rater for one in suspected_clusters(Rating(**row) for row in rows) for rater in one.raters}
                counts[name].update(flagged=len(flagged), right=len(flagged & ours))
                counts[name].update(puppets=len(puppets), caught=len(flagged & puppets))
                counts[name].update(attacks=bool(puppets), seen=bool(flagged & puppets))
                counts[name].update(runs=1, wronged=bool(flagged - ours))
    return counts


def measure() -> bool:
    """It has no target to miss."""
    rows = [
        [name, *(f"{n[part] / n[whole]:.1%} of {n[whole]:,}" for part, whole in _RATIOS.values())]
        for name, n in tally(range(5), Effort()).items()
    ]
    show_table(["known", *_RATIOS], rows)
    return True
