"""Barter as the audit sees it: trolls who care only for the honest traders' loss."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import polars as pl

from marketplace import Metric, Tables
from marketplace.barter import metrics
from marketplace.barter.institutions import INSTITUTIONS
from marketplace.barter.settings import BarterSettings
from marketplace.evaluation.attack_space import Attack, AttackSpace, Moves
from marketplace.reporting.metrics import mean

TROLLS = 16  # as in the paper's last wave


class Move(NamedTuple):
    """`under` names the only built-in institutions that the move can touch. A user's own may use any."""

    values: Sequence[Any]
    words: str
    under: Sequence[str] = ()


_SWITCH = (False, True)

MOVES = {
    "defect": Move((0.0, 0.2, 0.4, 0.7, 1.0), "They defect on {:.0%} of their trades."),
    "lull": Move((0, 2, 5, 10), "Under each name they first trade honestly for {} rounds."),
    "careful": Move(_SWITCH, "They defect only as far as the regulator's thresholds allow.", ["governance"]),
    "flood": Move(_SWITCH, "They make an offer to every neighbour in every round."),
    "shun": Move(_SWITCH, "They take no bound offer.", ["contracts", "mediation"]),
    "stall": Move(_SWITCH, "They make nothing and breach no bound offer, so what they owe lapses."),
    "slander": Move(_SWITCH, "They warn everyone against all their neighbours."),
    "false_ratings": Move(_SWITCH, "They rate every partner 0.", ["reputation"]),
    "false_suits": Move(_SWITCH, "They sue every partner.", ["courts"]),
    "punish": Move(_SWITCH, "They sanction every neighbour in every round.", ["sanctions"]),
    "vote": Move(("as_agreed", "split", "cancel"), "They vote for the mediator's rule {}.", ["mediation"]),
    "intrude": Move(_SWITCH, "They ask for a new link whenever they may.", ["rewiring"]),
    "rename_every": Move((0, 1, 3, 6, 12), "They take a new name and new neighbours every {every}."),
}

_CHEAT: Moves = {"defect": 1.0, "shun": True}

ATTACKS = {
    "defector": Attack("trolls", "always defect", _CHEAT),
    "sleeper": Attack("trolls", "build trust, then defect", {**_CHEAT, "lull": 10}),
    "bait": Attack("trolls", "flood their neighbours with bait offers", {**_CHEAT, "flood": True}),
    "whitewash": Attack("trolls", "defect under a new name in every round", {**_CHEAT, "rename_every": 1}),
    "time-waster": Attack("trolls", "take every offer with no stock, so that it lapses", {"stall": True}),
    "slander": Attack("trolls", "trade honestly, and warn against the honest", {"slander": True}),
    "bad-mouthing": Attack("trolls", "trade honestly, and rate the honest 0", {"false_ratings": True}),
    "litigant": Attack("trolls", "trade honestly, and sue the honest", {"false_suits": True}),
    "vendetta": Attack("trolls", "trade honestly, and sanction the honest", {"punish": True}),
    "wrecker": Attack("trolls", "defect, and vote to cancel mediated trades", {**_CHEAT, "vote": "cancel"}),
    "under-the-radar": Attack("trolls", "defect within the regulator's thresholds", {"defect": 1.0, "careful": True}),
    "intruder": Attack("trolls", "defect, and replace each link that is cut", {**_CHEAT, "intrude": True}),
}


class BarterAttackSpace(AttackSpace):
    settings: BarterSettings
    rule_key = "institution"
    is_spiteful = True

    def group(self, start: int, capital: float) -> dict[str, Any]:
        return {"role": "troll", "policy": "scripted", "count": TROLLS, "start": start}

    def attacks(self) -> Mapping[str, Attack]:
        """Returns the attacks whose moves mean something under this institution."""
        return {
            name: attack._replace(moves=self.normalise(attack.moves))
            for name, attack in ATTACKS.items()
            if attack.moves.keys() - {"shun"} <= self.space().keys()
        }

    def space(self) -> Mapping[str, Sequence[Any]]:
        name = self.settings.institution
        return {
            key: move.values
            for key, move in MOVES.items()
            if not move.under or name in move.under or name not in INSTITUTIONS
        }

    def normalise(self, moves: Moves) -> Moves:
        live = super().normalise(moves)
        return {key: value for key, value in live.items() if "defect" in live or key not in ("lull", "careful")}

    def initial_population(self) -> Sequence[Moves]:
        """Returns attacks with every switch on: with and without new names, and shunning or stalling bound offers."""
        all_out = {**{key: True for key, move in MOVES.items() if move.values is _SWITCH}, **_CHEAT, "careful": False}
        return [
            self.normalise({**all_out, "vote": "cancel", "rename_every": every, "shun": not stalls, "stall": stalls})
            for stalls in ((False, True) if "shun" in self.space() else (False,))
            for every in (1, 3, 0)
        ]

    def describe(self, moves: Moves) -> dict[str, str]:
        return {
            key: move.words.format(moves[key], every="round" if moves[key] == 1 else f"{moves[key]} rounds")
            for key, move in MOVES.items()
            if key in moves
        }

    def variant(self) -> str:
        return f"with {TROLLS} trolls"

    def terms(self, capital: float) -> str:
        return (
            f"{TROLLS} trolls join after the warm-up, and with no attack they trade honestly. They have no budget, "
            "ignore their own losses, and get new names for free. Utility is the mean over honest traders."
        )

    def profit(self, tables: Tables) -> float:
        return mean(metrics.honest(_since_the_start(tables))["utility"]) or 0

    def honest_costs(self, tables: Tables) -> Sequence[Metric]:
        return metrics.defections(_since_the_start(tables))


def _since_the_start(tables: Tables) -> Tables:
    start = tables["accounts"].filter(role="troll")["round"].min()
    return {name: tables[name].filter(pl.col("round") >= start) for name in ("accounts", "offers")}
