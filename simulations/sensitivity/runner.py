"""Plays both arms at each sampled setting, and writes the result to a folder."""

from collections import Counter as Tally
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from marketplace import SettingError
from simulations.analysis.statistics import paired_difference
from simulations.analysis.summary import headline_metrics
from simulations.config.loading import as_assignments, from_dict
from simulations.config.scenario import Scenario, ScenarioSource
from simulations.execution.workers import Counter, Progress
from simulations.schema.base import FORMAT
from simulations.schema.run import MetricInfo
from simulations.schema.sensitivity import SensitivitySummary
from simulations.sensitivity import report
from simulations.sensitivity.design import Design, Sample
from simulations.sensitivity.drivers import find_drivers, mean_difference, noise_floor, share_with_sign
from simulations.studies.folder import StudyFolder
from simulations.studies.job import Outcome, StudyJob
from simulations.studies.player import EpisodeFailed, Player, open_study
from simulations.studies.ranges import describe_range, describe_value
from trustlayer import TrustLayerError
from trustlayer.errors import suggest

SAMPLES, FEWEST_SAMPLES, MOST_SAMPLES = 128, 16, 10_000

_FIRST_SEED = 1_000_000  # far from any that the scenario itself plays


class SensitivityFolder(StudyFolder[SensitivitySummary]):
    noun = "analysis"
    home = "sensitivities"
    request_name = "sensitivity.json"
    summary_type = SensitivitySummary


def sensitivity(
    scenario: ScenarioSource = "warrants",
    out: str | Path | None = None,
    *,
    changes: Mapping[str, Any] | None = None,
    **options: Any,
) -> SensitivitySummary:
    """Does what `trustlayer sensitivity` does, and returns its summary.

    `changes` is `--set`. The `options` are `ranges`, which replaces the scenario's, and `samples`, `metric`, `engine`,
    `workers`, `scheduler` and `progress`.

        found = sensitivity("mine.toml", ranges={"market.rating_rate": {"from": 0.2, "to": 1}})
        print(found.sign_holds, found.drivers[0].key)
    """
    return vary_settings(scenario, as_assignments(changes), out, **options).summary()


def vary_settings(
    source: ScenarioSource,
    changes: Sequence[str],
    out: str | Path | None,
    *,
    ranges: Mapping[str, Any] | None = None,
    samples: int = SAMPLES,
    metric: str | None = None,
    engine: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> SensitivityFolder:
    """Plays what the folder lacks. Every metric is kept, so to ask of another one plays nothing again."""
    if not FEWEST_SAMPLES <= samples <= MOST_SAMPLES:
        raise TrustLayerError(f"samples must be from {FEWEST_SAMPLES} to {MOST_SAMPLES:,}, not {samples}.")
    try:
        design = Design(source, changes, ranges and from_dict(ranges))
    except SettingError as error:
        raise TrustLayerError(f"{error.key}: {error}") from error
    scenario, (quantiles, drawn) = design.scenario, design.draw(samples)
    legal = {place: one.scenario for place, one in enumerate(drawn) if isinstance(one.scenario, Scenario)}
    left_out = Tally(one.scenario for one in drawn if isinstance(one.scenario, str))
    _require_enough(len(legal), left_out)
    tables = [table for one in (scenario, *legal.values()) for table in one.arms.values()]
    varied = {key: describe_range(values) for key, values in design.ranges.items()}
    request = {"ranges": varied, "fixed": design.fixed, "samples": samples}
    where: dict[str, Any] = {"out": out, "engine": engine, "workers": workers, "scheduler": scheduler}

    with open_study(SensitivityFolder, scenario, tables, request, **where) as player:
        steps = Counter(2 * (scenario.seeds + len(legal)), player.folder.tracking(progress))
        own = _play(player, design, [(Sample({}, scenario), seed) for seed in scenario.seed_values], steps)
        about = {name: one for both in own for outcome in both for name, one in outcome.metrics.items()}
        if (metric := metric or headline_metrics(scenario, about)[0]) not in about:
            raise TrustLayerError(f"this market has no metric {metric!r}. {suggest(metric, about)}")
        usual = paired_difference(*zip(*(_values(both, metric) for both in own), strict=True))
        if not usual.mean:
            found = "is not defined in both arms" if usual.mean is None else "is the same in both arms"
            raise TrustLayerError(f"{metric} {found}, so its difference has no sign to keep. Choose another --metric.")

        played = _play(player, design, [(drawn[place], _FIRST_SEED + place) for place in legal], steps)
        values = dict(zip(legal, (_values(both, metric) for both in played), strict=True))
        known = {
            place: (ours, theirs) for place, (ours, theirs) in values.items() if ours is not None and theirs is not None
        }
        left_out += Tally({f"{metric} is not defined in both arms.": len(legal) - len(known)})
        _require_enough(len(known), left_out)
        differences, sign = np.array([ours - theirs for ours, theirs in known.values()]), float(np.sign(usual.mean))
        summary = SensitivitySummary(
            format=FORMAT,
            scenario=scenario.name,
            engine=player.template.engine,
            metric=metric,
            about=MetricInfo(label=about[metric].label, unit=about[metric].unit),
            arm=design.pair.arm,
            against=design.pair.against,
            usual=usual,
            samples=len(known),
            left_out=left_out,
            sign_holds=share_with_sign(differences, sign) or 0.0,
            sign_reversed=share_with_sign(differences, -sign) or 0.0,
            overall=mean_difference(differences),
            noise_floor=noise_floor(quantiles[list(known)], differences),
            drivers=find_drivers(design.ranges, quantiles[list(known)], differences, sign),
        )
        rows = [
            {key: _cell(value) for key, value in drawn[place].values.items()}
            | {"seed": _FIRST_SEED + place, "arm": ours, "against": theirs, "difference": ours - theirs}
            for place, (ours, theirs) in known.items()
        ]
        folder = SensitivityFolder(player.folder.path)
        folder.write_summary(summary)
        frame = pl.DataFrame(rows, infer_schema_length=None, strict=False)
        folder.write_report(*report.render(summary, design.ranges, quantiles[list(known)], frame))
    return folder


def _play(
    player: Player[Any], design: Design, samples: Sequence[tuple[Sample, int]], steps: Counter
) -> list[tuple[Outcome, Outcome]]:
    """Returns the outcomes of the two arms at each sample, with its seed."""
    jobs = [
        StudyJob(player.episode(scenario.arms[arm], seed), burn_in=scenario.rounds_left_out(arm))
        for (_, scenario), seed in samples
        if isinstance(scenario, Scenario)
        for arm in (design.pair.arm, design.pair.against)
    ]
    try:
        outcomes = player.outcomes(jobs, steps.add)
    except EpisodeFailed as failure:
        sample, seed = samples[failure.place // 2]
        settings = "".join(f", {key} = {describe_value(value)}" for key, value in sample.values.items())
        raise TrustLayerError(f"seed {seed}{settings}: {failure}") from failure
    return list(zip(outcomes[::2], outcomes[1::2], strict=True))


def _values(both: tuple[Outcome, Outcome], metric: str) -> tuple[float | None, float | None]:
    ours, theirs = (outcome.metrics[metric].value if metric in outcome.metrics else None for outcome in both)
    return ours, theirs


def _cell(value: Any) -> Any:
    return describe_value(value) if isinstance(value, list | dict) else value


def _require_enough(usable: int, left_out: Tally[str]) -> None:
    if usable < FEWEST_SAMPLES // 2 or usable < left_out.total():
        raise TrustLayerError(
            f"only {usable} of the {usable + left_out.total()} samples can be used. Narrow the ranges. "
            f"The commonest reason: {left_out.most_common(1)[0][0]}"
        )
