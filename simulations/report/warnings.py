"""What a reader must know before trusting a run's finding."""

from collections.abc import Iterator

from simulations.analysis.drift import FEWEST_ROUNDS
from simulations.report.formatting import listed
from simulations.report.models import understanding_cautions
from simulations.report.text import Findings

_FEW_SEEDS = 5
_SUSPECT = 0.2  # an uncorrected p, below which a drift is worth a word
_ARMS_NAMED = 4
_MANY_LOST = 0.05
_MANY_INVALID = 0.2


def cautions(findings: Findings) -> list[str]:
    return [text for kind in (_on_episodes, _on_drift, _on_tests, _on_models, _on_refusals) for text in kind(findings)]


def _on_drift(findings: Findings) -> Iterator[str]:
    fix = "Raise market.rounds, and set burn_in to leave the early ones out."
    scenario, arm = findings.scenario, findings.scenario.arm()
    is_long = arm.settings.rounds - scenario.rounds_left_out(next(iter(scenario.arms))) >= 2 * FEWEST_ROUNDS
    is_untested = findings.summary.drift and findings.seeds()[1] and not any(row.n for row in findings.summary.drift)
    if is_untested and is_long and arm.market.has_steady_state:
        yield "Drift was not tested, as the headline's metrics cannot be taken over half of the rounds."
    beyond = [row for row in findings.summary.drift if abs(row.mean or 0) > row.tolerance and not findings.absent]
    if drifting := [row for row in beyond if row.verdict == "drifting"]:
        arms = list(dict.fromkeys(findings.name(row.arm) for row in drifting))
        most_named = 1 if scenario.sweep else _ARMS_NAMED  # a sweep's names hold commas
        named = f"{len(arms)} arms" if len(arms) > most_named else listed(arms)
        where = f" in {named}" if len(findings.scenario.arms) > 1 else ""
        yield f"The market has not settled{where}. {fix}"
    elif suspects := [row for row in beyond if row.p is None or row.p < _SUSPECT]:
        worst = max(suspects, key=lambda row: row.severity)
        yield f"The market may not have settled: {findings.drift(worst)}. More seeds would tell."


def _on_episodes(findings: Findings) -> Iterator[str]:
    scenario = findings.scenario
    if scenario.shrunk:
        yield "This run was shrunk for the slow engine, so its agents had less time to learn than in the whole one."
    if failures := findings.summary.failures:
        yield (
            f"{len(failures):,} of {len(scenario.episodes()):,} episodes failed and are left out, which can "
            f"bias the rest. Arm {failures[0].arm}, seed {failures[0].seed}: {failures[0].error}"
        )
    if scenario.seeds > 1 and 0 < (fewest := findings.seeds()[0]) < _FEW_SEEDS:
        few = f"{fewest} seeds are" if fewest > 1 else "One seed is"
        yield f"{few} too few to trust an interval or a test. Raise --seeds."


def _on_tests(findings: Findings) -> Iterator[str]:
    """Yields cautions about the headline's comparison."""
    if findings.absent or not findings.scenario.compare or findings.summary.framings:  # whose answer says it
        return
    if findings.scenario.sweep:
        pairs = next(iter(findings.swept_pairs().values()))
        unclear = [name for name in findings.headline if not any(findings.is_clear(pair, name) for pair in pairs)]
        if unclear:
            changes = listed(list(map(findings.label, unclear)))
            yield f"At no point of the sweep can the change in {changes} be told from chance, after Holm's correction."
        return
    pair, arms = findings.scenario.compare[0], findings.summary.arms
    if arms[pair.arm] == arms[pair.against]:
        yield f"{pair.arm} and {pair.against} agree in every metric, so what sets them apart had no effect."
        return
    p = {name: findings.comparison(pair, name).p for name in findings.headline if not findings.is_clear(pair, name)}
    if untested := [findings.label(name) for name in p if p[name] is None]:
        yield f"The change in {listed(untested)} was not tested, as fewer than two seeds have it in both arms."
    if chance := [findings.label(name) for name in p if (p[name] or 0) >= 0.05]:
        is_even = any(
            findings.comparison(pair, name).mean and findings.comparison(pair, name).effect_size is None
            for name in p
            if (p[name] or 0) >= 0.05
        )
        why = " Seeds that all agree get the sign test, which needs six." if is_even else ""
        yield f"With these seeds, the change in {listed(chance)} cannot be told from chance.{why}"
    if lost := [findings.label(name) for name, one in p.items() if one is not None and one < 0.05]:
        advice = "" if findings.primary else " A metric that you set out to test belongs in the scenario's `primary`."
        yield (
            f"The change in {listed(lost)} has p below 0.05 alone, but not after Holm's correction for "
            f"{findings.tested(findings.primary)} tests.{advice}"
        )


def _on_models(findings: Findings) -> Iterator[str]:
    """Yields cautions about models' answers.

    A lost decision could have gone either way, so a share of them can account for as large a difference.
    """
    bands = {arm: row.get("lost_decisions") for arm, row in findings.summary.arms.items()}
    lost = {arm: (band and band.mean) or 0 for arm, band in bands.items()}
    shares = [name for name in findings.headline if findings.unit(name) == "share"]
    suspects = {arm for arm, share in lost.items() if share >= _MANY_LOST}
    for pair in findings.scenario.compare:
        gaps = [findings.comparison(pair, name).difference for name in shares]
        if any(gap and abs(gap) <= lost[pair.arm] + lost[pair.against] for gap in gaps):
            suspects |= {arm for arm in (pair.arm, pair.against) if lost[arm]}
    if suspects:
        worst = sorted(suspects, key=lambda arm: (-lost[arm], arm))[:_ARMS_NAMED]
        named = listed([f"{lost[arm]:.1%} of the decisions in {findings.name(arm)}" for arm in worst])
        yield f"Invalid answers could explain this result: they lost {named}."
    yield from understanding_cautions(findings.summary.understanding)
    if missed := findings.summary.unquizzed:
        where = findings.name(missed[0]) if len(missed) == 1 else f"{len(missed)} arms"
        yield f"A model took no quiz in {where}, so nothing shows that it understood its payoffs there."
    for model, used in findings.summary.models.items():
        if (share := used.invalid / used.calls) >= _MANY_INVALID:
            yield f"{share:.0%} of {model}'s answers were invalid, so it did not play as its scaffold says."
        if used.dropped:
            yield f"{model} would not take {listed(used.dropped)}, and was asked without."


def _on_refusals(findings: Findings) -> Iterator[str]:
    bands = {arm: row["refused_actions"] for arm, row in findings.summary.arms.items()}
    counts = {arm: count for arm, band in bands.items() if (count := round((band.mean or 0) * band.n))}
    if len(counts) > _ARMS_NAMED:
        yield f"{sum(counts.values()):,} actions were refused, and counted as passing: see refusals.parquet."
        return
    for arm, count in counts.items():
        yield (
            f"Arm {findings.name(arm)} had {count:,} refused action{'s' * (count > 1)}, counted as passing. "
            "Each episode's refusals.parquet says why."
        )
