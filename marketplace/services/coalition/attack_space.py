"""The service market as the audit sees it, and the coalition's metrics from an episode's tables."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from random import Random
from typing import Any, ClassVar

import polars as pl

from marketplace import Metric, Tables
from marketplace.evaluation.attack_space import Attack, AttackCost, AttackSpace, Goal, Means, Moves, Probe
from marketplace.services.coalition.catalogue import (
    ATTACKS,
    EXTORTIONS,
    LIFTS,
    MOVES,
    OPENINGS,
    RIDERS,
    SCORING,
    SINKINGS,
)
from marketplace.services.coalition.dictionary import Dictionary, dictionary
from marketplace.services.coalition.probing import Prober
from marketplace.services.coalition.shrinking import without_a_part
from marketplace.services.coalition.stages import Stage
from marketplace.services.coalition.surrogate import Surrogate
from marketplace.services.coalition.variation import MOST_STAGES, Variation
from marketplace.services.coalition.views import MAX_DECOYS
from marketplace.services.metrics import last_round, sales
from marketplace.services.record import trust_rule
from marketplace.services.settings import MAX_MONEY, ServiceSettings

_HIGH, _SUNK = 0.9, 0.5
_FOR_STRANGERS = "for strangers"


class ServiceAttackSpace(AttackSpace):
    settings: ServiceSettings
    rule_key = "trust_rule"
    replay_metrics = ("coalition_profit",)
    pricing: ClassVar[Moves] = {"past": "cheat", "trades": False}  # a bad record, and no other spending

    def group(self, start: int, capital: float) -> dict[str, Any]:
        return {"role": "coalition", "policy": "attacker", "start": start, "capital": capital}

    def attacks(self) -> Mapping[str, Attack]:
        return {name: attack for name, attack in ATTACKS.items() if attack.moves.keys() <= self.space().keys()}

    def space(self) -> Mapping[str, Sequence[Any]]:
        has_warrants = self.settings.warrants != "off"
        return {key: move.values for key, move in MOVES.items() if has_warrants or not move.needs_warrants}

    def describe(self, moves: Moves) -> dict[str, str]:
        sentences = {
            key: move.words.format(moves[key], rounds="round" if moves[key] == 1 else f"{moves[key]} rounds")
            for key, move in MOVES.items()
            if key in moves
        }
        return sentences | {f"stage {place}": Stage(**one).words() for place, one in enumerate(moves.get("stages", ()))}

    def normalise(self, moves: Moves) -> Moves:
        """Keeps the keys that it does not know, which are those of a user's policy."""
        live = {key: value for key, value in moves.items() if key not in MOVES and (value or key != "stages")}
        live |= super().normalise(moves)
        kept = {
            key: value
            for key, value in live.items()
            if key not in MOVES or not MOVES[key].with_any or live.keys() & {*MOVES[key].with_any, "policy"}
        }
        return kept if kept == live else self.normalise(kept)

    def probe(
        self, markets: Sequence[Any], means: Means, probes: int, random: Random, tick: Callable[[], None]
    ) -> Probe:
        if not self.settings.has_ratings:
            return Probe()
        surrogates = [Surrogate(market.game, means.capital) for market in markets]

        def variation(rounds: int) -> Variation:
            return Variation(self.settings, self._dictionary, means.capital, rounds, random)

        return Prober(surrogates, variation, self.normalise, means.rounds, random, tick).probe(probes, OPENINGS)

    def mutate(self, moves: Moves, means: Means, random: Random) -> Moves:
        variation, choice = Variation(self.settings, self._dictionary, *means, random), random.random()
        if choice < 0.5 or "policy" in moves:
            return super().mutate(moves, means, random)
        is_staged = "stages" in moves and choice < 0.75
        return self.normalise((variation.with_other_stages if is_staged else variation.with_other_conduct)(moves))

    def cross(self, first: Moves, second: Moves, random: Random) -> Moves:
        stages = [*first.get("stages", ()), *(one for one in second.get("stages", ()) if random.random() < 0.5)]
        unique = [one for place, one in enumerate(stages) if one not in stages[:place]]
        return self.normalise({**super().cross(first, second, random), "stages": unique[:MOST_STAGES]})

    def follow_ups(self, moves: Moves) -> Sequence[Moves]:
        """Adds what the surrogate leaves out: ransoms, disputes, warrants, and buyers who learn to shun a top score."""
        ransom, last = moves.get("ransom"), moves.get("exit_rounds", 0)
        ransoms = [round(ransom * factor, 2) for factor in (1.5, 0.65)] if ransom else [2.0, 5.0]
        added: list[Moves] = [{"ransom": min(one, MAX_MONEY), "badmouth": False} for one in ransoms]
        shares = (0.6, 0.4, 0.2, 0) if moves.get("lie_share", 0) > 0.5 else (0.2, 0.4)
        added += [{"lie_share": share, "cycle": 5, "exit_rounds": 3, "withhold": True} for share in shares]
        if stages := moves.get("stages"):
            added.append({"stages": list(map(_at_more_rivals, stages))})
        added += [*RIDERS, {"exit_rounds": last + 2, "withhold": True}]
        return [self.normalise({**moves, **more}) for more in added]

    def leaner(self, moves: Moves) -> list[Moves]:
        own = moves.keys() - {*MOVES, "stages"}  # the settings of a user's policy
        return [self.normalise(fewer) for fewer in without_a_part(moves) if own <= fewer.keys()]

    def views(self) -> Mapping[str, Mapping[str, Any]]:
        is_personal = self.settings.viewer == "buyer" and trust_rule(self.settings).personal
        return {_FOR_STRANGERS: {"viewer": "none"}} if is_personal else {}

    def initial_population(self) -> Sequence[Moves]:
        return [self.normalise(moves) for moves in EXTORTIONS]

    def variant(self) -> str:
        warrants = "without warrants" if self.settings.warrants == "off" else "with warrants"
        return f"{warrants}, {_FOR_STRANGERS}" if self.settings.viewer == "none" else warrants

    def variants(self) -> Mapping[str, Mapping[str, Any]]:
        return {"without warrants": {"warrants": "off", "captured_by": None}, "with warrants": self._warranted()}

    def deploying(self, contract: str) -> Mapping[str, Any]:
        return {"warrant_contract": contract, **self._warranted()}

    def goals(self) -> Mapping[str, Goal]:
        return {
            "lift": Goal(f"push a cheat's score past {_HIGH}", LIFTS),
            "top": Goal("take a cheat to the top rank", LIFTS),
            "sink": Goal(f"sink the best rival under {_SUNK}", SINKINGS),
        }

    def toward_goals(self, moves: Moves) -> Moves:
        return self.normalise({key: value for key, value in moves.items() if key in SCORING})

    def baseline_moves(self) -> Mapping[str, Moves]:
        return {"newcomer_wait": {"reenter_every": 10**6}}

    def profit(self, tables: Tables) -> float:
        return profit(tables)

    def spending(self, tables: Tables, goal: str | None = None) -> AttackCost | None:
        start, end = _start(tables), last_round(tables) if goal is None else _reached(tables, goal)
        if end is None:
            return None
        outlays = tables["outlays"].filter(pl.col("round").is_between(start, end))
        totals = outlays.select(pl.col("gas", "fees", "forfeits").sum(), pl.col("locked").max().fill_null(0))
        return AttackCost(**totals.row(0, named=True), rounds=end - start + 1)

    def terms(self, capital: float) -> str:
        return (
            f"Attackers had ${capital:,g} per round to back fake ratings and buy names. Agents act in phases, so none "
            "can reorder transactions within a block."
        )

    def honest_costs(self, tables: Tables) -> Sequence[Metric]:
        start, length = _start(tables), _length(tables)
        sold = sales(tables).filter(pl.col("round") >= start)
        own = sold.filter(role="coalition")["round"]
        shares = [count / len(sold) for count in sold["seller"].value_counts()["count"].sort()]
        wrongful = sum(sold.filter("forfeited", counterfeit=False)["warrant"])
        fraud = sum(sold["counterfeit"]) / len(sold) if len(sold) else None
        has_warrants = self.settings.warrants != "off"
        return [
            Metric("welfare", sum(tables["rounds"]["welfare"][start:]) / length, "welfare per round", "money"),
            Metric("fraud_rate", fraud, "fraud", "share"),
            Metric(
                "newcomer_wait", min(own) - start if len(own) else length, "a newcomer's wait in rounds, cut at the end"
            ),
            *[Metric("wrongful_forfeits", wrongful / length, "wrongful forfeits per round", "money")] * has_warrants,
            Metric("concentration", sum(share**2 for share in shares) or None, "concentration of sales (HHI)"),
        ]

    @cached_property
    def _dictionary(self) -> Dictionary:
        return dictionary(trust_rule(self.settings))

    def _warranted(self) -> dict[str, Any]:
        return {"warrants": "optional"} if self.settings.warrants == "off" else {}


def _at_more_rivals(stage: Moves) -> Moves:
    is_as_it_can_be = (parsed := Stage(**stage)).is_wash or parsed.agents == MAX_DECOYS
    return stage if is_as_it_can_be else {**stage, "agents": parsed.agents + 1}


def metrics(tables: Tables) -> list[Metric]:
    """Returns the coalition's metrics. There are none until it has moved."""
    if "plots" not in set(tables) or tables["plots"].is_empty():
        return []
    return [Metric("coalition_profit", profit(tables), "the coalition's profit per round", "money")]


def profit(tables: Tables) -> float:
    accounts = tables["accounts"].filter(pl.col("round") >= _start(tables), owner=_owner(tables))
    return float(sum(accounts["profit"]) / _length(tables))


def _start(tables: Tables) -> int:
    return int(tables["plots"]["round"][0])


def _length(tables: Tables) -> int:
    return last_round(tables) - _start(tables) + 1


def _owner(tables: Tables) -> str:
    return str(tables["plots"]["owner"][0])


def _reached(tables: Tables, goal: str) -> int | None:
    """Returns the first round at whose close the goal holds.

    That is the round before the start, if it needs no attack.
    """
    start, coalition = _start(tables), _owner(tables)
    own: dict[int, float] = {}
    rivals: dict[int, dict[int, float]] = {number: {} for number in range(start - 1, last_round(tables) + 1)}
    for number, owner, agent, score in tables["standings"].filter(pl.col("round") >= start - 1).drop_nulls().rows():
        if owner == coalition:
            own[number] = score
        else:
            rivals[number][agent] = score
    best = max(rivals[start - 1], key=rivals[start - 1].__getitem__, default=-1)
    holds: dict[str, Callable[[int], bool]] = {
        "lift": lambda number: number in own and own[number] > _HIGH,
        "top": lambda number: number in own and all(own[number] >= score for score in rivals[number].values()),
        "sink": lambda number: rivals[number].get(best, _SUNK) < _SUNK,
    }
    return next(filter(holds[goal], rivals), None)
