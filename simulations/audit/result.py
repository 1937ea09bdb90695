"""All that an audit asks of one subject. The result is that subject's entry in `summary.json`."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from marketplace import Metric
from marketplace.evaluation.attack_space import Goal, Moves, Price
from marketplace.reporting.metrics import interval
from simulations.audit.config import Effort, Subject
from simulations.audit.evaluator import HONEST, AttackEvaluator
from simulations.audit.job import Outcome
from simulations.audit.search import FINALISTS, SEARCH_SEEDS, leaner, search

_PRICING_SEEDS = 4
_USUAL_MOVES = 8


def examine(rig: AttackEvaluator) -> dict[str, Any]:
    threats, effort = rig.subject.threats, rig.effort
    attacks = threats.attacks()
    baseline, *named = rig.outcomes([HONEST, *(attack.moves for attack in attacks.values())], effort.choosing)
    found, probes = search(rig), threats.probes()
    honest, attacked, *probed = rig.outcomes([HONEST, found.moves, *probes.values()], effort.fresh)
    read_under = dict(zip(probes, probed, strict=True))
    burdens = [Metric(*row) for row in honest[0]["burdens"]]
    unattacked = {one.name: _burdens(read_under.get(one.name, honest), one.name) for one in burdens}
    return {
        "rule": rig.subject.rule,
        "variant": rig.subject.variant,
        "measures": "loss" if threats.is_spiteful else "gain",
        "terms": threats.terms(effort.capital),
        "exploitability": _gain(attacked, honest, rig.sign),
        "honest_profit": interval(outcome["profit"] for outcome in honest)._asdict(),
        "attacked_profit": interval(outcome.get("profit") for outcome in attacked)._asdict(),
        "best": {
            "moves": dict(found.moves),
            "story": list(threats.tell(found.moves).values()),
            "spending": _mean_price([outcome["spending"] for outcome in attacked if outcome.get("spending")]),
            "tries": found.tries,
        },
        "attacks": {
            name: {"by": attack.by, "about": attack.about, "moves": dict(attack.moves)}
            | _gain(outcomes, baseline, rig.sign)
            for (name, attack), outcomes in zip(attacks.items(), named, strict=True)
        },
        "prices": {
            name: _cheapest(rig, name, goal, threats.toward_goals(found.moves))
            for name, goal in _goals(rig.subject, effort).items()
        },
        "burdens": {
            metric.name: {"label": metric.label, "unit": metric.unit}
            | _band(unattacked[metric.name], metric)
            | {"under_attack": None if metric.name in probes else _band(_burdens(attacked, metric.name), metric)}
            for metric in burdens
        },
        "by_seed": {"exploitability": _gains(attacked, honest, rig.sign), **unattacked},
        "episodes": len(rig.episodes),
    }


def expected_episodes(subject: Subject, effort: Effort) -> int:
    """For the progress bar. How many the last steps take depends on what is found."""
    threats, choosing = subject.threats, len(effort.choosing)
    ways = {str(way) for goal in _goals(subject, effort).values() for way in goal.ways}
    return (
        (1 + len(threats.attacks()) + FINALISTS + _USUAL_MOVES) * choosing
        + effort.tries * min(SEARCH_SEEDS, choosing)
        + (2 + len(threats.probes())) * effort.seeds
        + (len(ways) + _USUAL_MOVES * bool(ways)) * min(_PRICING_SEEDS, choosing)
    )


def _goals(subject: Subject, effort: Effort) -> Mapping[str, Goal]:
    return {} if effort.quick else subject.threats.goals()


def _gains(attacked: Sequence[Outcome], honest: Sequence[Outcome], sign: int) -> list[float | None]:
    """By seed; None where the attack was blocked."""
    pairs = zip(attacked, honest, strict=True)
    return [None if "blocked" in ours else sign * (ours["profit"] - theirs["profit"]) for ours, theirs in pairs]


def _gain(attacked: Sequence[Outcome], honest: Sequence[Outcome], sign: int) -> dict[str, Any]:
    blocked = next((outcome["blocked"] for outcome in attacked if "blocked" in outcome), None)
    return interval(_gains(attacked, honest, sign))._asdict() | ({"blocked": blocked} if blocked else {})


def _burdens(outcomes: Sequence[Outcome], name: str) -> list[float | None]:
    """By seed; None where the attack was blocked."""
    return [{key: value for key, value, *_ in outcome.get("burdens", ())}.get(name) for outcome in outcomes]


def _band(values: Sequence[float | None], metric: Metric) -> dict[str, Any]:
    band = interval(values, share=metric.unit == "share")
    is_never_negative = all(value is None or value >= 0 for value in values)
    return (band._replace(low=max(band.low, 0)) if band.low and is_never_negative else band)._asdict()


def _cheapest(rig: AttackEvaluator, name: str, goal: Goal, found: Moves) -> dict[str, Any]:
    """The way that reaches the goal in the most seeds, and of those the one that loses the least money.

    The best of the goal's ways and of what the search `found` is then tried without each of its moves.
    """
    threats, seeds, ways = rig.subject.threats, rig.effort.choosing[:_PRICING_SEEDS], [*goal.ways, found]

    def best_of(some: list[Moves]) -> dict[str, Any] | None:
        priced: list[dict[str, Any]] = []
        for way, outcomes in zip(some, rig.outcomes(some, seeds, pricing=True), strict=True):
            prices = [price for outcome in outcomes if (price := outcome.get("goals", {}).get(name))]
            if prices:
                story = list(threats.tell(way).values())
                priced.append({"reached": len(prices), "moves": dict(way), "story": story} | _mean_price(prices))
        priced.sort(key=lambda one: (-one["reached"], round(one["total"], 6), one["locked"]))
        return priced[0] if priced else None

    if best := best_of(ways):
        ways += leaner(threats, best["moves"]).values()
    return {"goal": goal.about, "ways": len(ways), "seeds": len(seeds)} | (best_of(ways) or {"reached": 0})


def _mean_price(prices: Sequence[Sequence[float]]) -> dict[str, Any]:
    if not prices:
        return {}
    mean = Price(*map(fmean, zip(*prices, strict=True)))
    return {"total": mean.gas + mean.fees + mean.forfeits} | mean._asdict()
