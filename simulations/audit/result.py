"""All that an audit asks of one subject. The result is that subject's entry in `summary.json`."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from marketplace import Metric
from marketplace.evaluation.attack_space import AttackCost, Goal, Moves
from marketplace.reporting.intervals import interval
from simulations.audit.config import Effort, Subject
from simulations.audit.evaluator import HONEST, AttackEvaluator, probing_steps
from simulations.audit.job import Outcome
from simulations.audit.replay import story
from simulations.audit.search import expected_search, named_seeds, search
from simulations.audit.starts import Starts
from simulations.schema import Interval
from simulations.schema.audit import (
    BestAttack,
    Gain,
    GoalPrice,
    HonestCost,
    NamedAttack,
    RuleAudit,
    ScoreLever,
    Spending,
)
from trustlayer import TrustLayerError

_PRICING_SEEDS = 3
_USUAL_MOVES = 8


def audit_subject(evaluator: AttackEvaluator, attack_file: str, starts: Starts) -> tuple[RuleAudit, list[Moves]]:
    """Plays the known attacks, searches for a better one, scores that on fresh seeds, and prices each goal.

    Returns the audit, and the attacks that are worth trying first another time.
    """
    attack_space, effort = evaluator.subject.attack_space, evaluator.effort
    attacks = {**starts.own, **attack_space.attacks()}
    baseline, *named = evaluator.outcomes([HONEST, *(one.moves for one in attacks.values())], named_seeds(effort))
    for name, (outcome, *_) in zip(starts.own, named, strict=False):
        if "blocked" in outcome:
            raise TrustLayerError(f"{name} cannot be played: {outcome['blocked']}")
    probe, baseline_moves = evaluator.probe(), attack_space.baseline_moves()
    found = search(evaluator, [*(one.moves for one in starts.own.values()), *starts.attacks], probe.attacks)
    honest, attacked, *probed = evaluator.outcomes([HONEST, found.moves, *baseline_moves.values()], effort.test_seeds)
    read_under = dict(zip(baseline_moves, probed, strict=True))
    burdens = [Metric(*row) for row in honest[0]["burdens"]]
    unattacked = {one.name: _burdens(read_under.get(one.name, honest), one.name) for one in burdens}
    audit = RuleAudit(
        rule=evaluator.subject.rule,
        variant=evaluator.subject.variant,
        measures="loss" if attack_space.is_spiteful else "gain",
        terms=attack_space.terms(effort.capital),
        exploitability=_gain(attacked, honest, evaluator.sign),
        honest_profit=interval(outcome["profit"] for outcome in honest),
        attacked_profit=interval(outcome.get("profit") for outcome in attacked),
        best=BestAttack(
            moves=dict(found.moves),
            story=story(evaluator.subject, found.moves),
            spending=Spending(**_mean_price([outcome["spending"] for outcome in attacked if outcome.get("spending")])),
            tries=found.tries,
            scenario=attack_file,
            flags=" --trust-code" if evaluator.subject.playing(found.moves).code() else "",
        ),
        attacks={
            name: NamedAttack(**dict(_gain(outcomes, baseline, evaluator.sign)), **attack._asdict())
            for (name, attack), outcomes in zip(attacks.items(), named, strict=True)
        },
        prices={
            name: _cheapest(evaluator, name, goal, [found.moves, *(lever.moves for lever in probe.levers)])
            for name, goal in _goals(evaluator.subject, effort).items()
        },
        burdens={
            metric.name: HonestCost(
                **dict(_band(unattacked[metric.name], metric)),
                label=metric.label,
                unit=metric.unit,
                under_attack=None if metric.name in baseline_moves else _band(_burdens(attacked, metric.name), metric),
            )
            for metric in burdens
        },
        by_seed={"exploitability": _gains(attacked, honest, evaluator.sign), **unattacked},
        episodes=len(evaluator.episodes),
        has_converged=found.has_converged,
        probes=probe.tries,
        levers=[
            ScoreLever(**lever._asdict(), story=list(attack_space.describe(lever.moves).values()))
            for lever in probe.levers
        ],
    )
    return audit, [moves for moves in found.finalists if moves and "policy" not in moves]


def expected_episodes(subject: Subject, effort: Effort) -> int:
    """Estimates the number of episodes, for the progress bar."""
    attack_space, validation_seeds = subject.attack_space, len(effort.validation_seeds)
    ways = {str(way) for goal in _goals(subject, effort).values() for way in goal.ways}
    return (
        (1 + len(attack_space.attacks())) * len(named_seeds(effort))
        + probing_steps(effort)
        + expected_search(effort)
        + (2 + len(attack_space.baseline_moves())) * effort.seeds
        + (len(ways) + _USUAL_MOVES * bool(ways)) * min(_PRICING_SEEDS, validation_seeds)
    )


def _goals(subject: Subject, effort: Effort) -> Mapping[str, Goal]:
    return {} if effort.quick else subject.attack_space.goals()


def _gains(attacked: Sequence[Outcome], honest: Sequence[Outcome], sign: int) -> list[float | None]:
    """Returns the value in each seed, or None where the attack was blocked."""
    pairs = zip(attacked, honest, strict=True)
    return [None if "blocked" in ours else sign * (ours["profit"] - theirs["profit"]) for ours, theirs in pairs]


def _gain(attacked: Sequence[Outcome], honest: Sequence[Outcome], sign: int) -> Gain:
    blocked = next((outcome["blocked"] for outcome in attacked if "blocked" in outcome), "")
    return Gain(**dict(interval(_gains(attacked, honest, sign))), blocked=blocked)


def _burdens(outcomes: Sequence[Outcome], name: str) -> list[float | None]:
    """Returns the value in each seed, or None where the attack was blocked."""
    return [{key: value for key, value, *_ in outcome.get("burdens", ())}.get(name) for outcome in outcomes]


def _band(values: Sequence[float | None], metric: Metric) -> Interval:
    band = interval(values, share=metric.unit == "share")
    is_never_negative = all(value is None or value >= 0 for value in values)
    return band.model_copy(update={"low": max(band.low, 0.0)}) if band.low and is_never_negative else band


def _cheapest(evaluator: AttackEvaluator, name: str, goal: Goal, found: Sequence[Moves]) -> GoalPrice:
    """Returns the way that reaches the goal in the most seeds, and of those the one that loses the least money.

    The best of the goal's ways and of what the search `found` is then tried without each of its moves.
    """
    attack_space, seeds = evaluator.subject.attack_space, evaluator.effort.validation_seeds[:_PRICING_SEEDS]
    ways = [*goal.ways, *map(attack_space.toward_goals, found)]

    def best_of(some: list[Moves]) -> dict[str, Any] | None:
        priced: list[dict[str, Any]] = []
        for way, outcomes in zip(some, evaluator.outcomes(some, seeds, pricing=True), strict=True):
            prices = [price for outcome in outcomes if (price := outcome.get("goals", {}).get(name))]
            if prices:
                story = list(attack_space.describe(way).values())
                priced.append({"reached": len(prices), "moves": dict(way), "story": story} | _mean_price(prices))
        priced.sort(key=lambda one: (-one["reached"], round(one["total"], 6), one["locked"]))
        return priced[0] if priced else None

    if best := best_of(ways):
        ways += attack_space.leaner(best["moves"])
    return GoalPrice(goal=goal.about, ways=len(ways), seeds=len(seeds), **best_of(ways) or {"reached": 0})


def _mean_price(prices: Sequence[Sequence[float]]) -> dict[str, Any]:
    if not prices:
        return {}
    mean = AttackCost(*map(fmean, zip(*prices, strict=True)))
    return {"total": mean.gas + mean.fees + mean.forfeits} | mean._asdict()
