"""Compares two finished runs: each arm that they share, and each comparison between such arms."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

from simulations.analysis.statistics import holm, paired_difference, welch_difference
from simulations.analysis.summary import run_headline
from simulations.config.validation import leaves
from simulations.schema.run import RunChange, RunComparison
from simulations.store.run_folder import RunFolder
from trustlayer import TrustLayerError
from trustlayer.errors import suggest


def compare_runs(first: RunFolder, second: RunFolder, metrics: Sequence[str] = ()) -> RunComparison:
    """Returns the second run less the first, in these metrics or else the first's headline ones."""
    for folder in (first, second):
        folder.check_files(report=False)
    arms = _shared_arms(first, second)
    about, known = first.summary().metrics, second.summary().metrics
    shared = [name for name in about if name in known]
    wanted = list(dict.fromkeys(metrics)) or run_headline(first.manifest.scenario, first.summary())
    for name in wanted:
        if name not in shared:
            raise TrustLayerError(f"the two runs share no metric {name!r}. {suggest(name, shared)}")

    pairs = [(one.arm, one.against) for one in first.manifest.scenario.compare if {one.arm, one.against} <= arms.keys()]
    rows: list[dict[str, Any]] = []
    for name in wanted:
        for arm, against in [*((arm, None) for arm in arms), *pairs]:
            before = _by_seed(first, name, arm, against)
            after = _by_seed(second, name, arms[arm], against and arms[against])
            rows.append({"metric": name, "arm": arm, "against": against} | _change(before, after))
    changes = [RunChange(**row, p_holm=p) for row, p in zip(rows, holm([row["p"] for row in rows]), strict=True)]
    return RunComparison(
        settings={key: values for key, values in _settings(first, second, arms) if values[0] != values[1]},
        metrics={name: about[name] for name in wanted},
        changes=changes,
    )


def _shared_arms(first: RunFolder, second: RunFolder) -> dict[str, str]:
    """Returns the second run's name for each arm of the first that it has. A sweep's arms are matched by settings."""
    ours, theirs = (
        {f"{cell.base}, {cell}" if (cell := scenario.cells.get(arm)) else arm: arm for arm in scenario.arms}
        for scenario in (first.manifest.scenario, second.manifest.scenario)
    )
    if len(ours) == len(theirs) == 1:
        return dict(zip(ours.values(), theirs.values(), strict=True))
    if not (shared := {arm: theirs[name] for name, arm in ours.items() if name in theirs}):
        raise TrustLayerError(f"{first.path} and {second.path} have no arm of the same name, so nothing compares.")
    return shared


def _by_seed(folder: RunFolder, metric: str, arm: str, against: str | None) -> dict[int, float]:
    """Returns an arm's value in each seed that defines it, less that of `against`."""
    found = {
        seed: float(cast(float, one.value))
        for seed in folder.manifest.scenario.seed_values
        for one in folder.known_metrics(arm, seed)
        if one.name == metric and one.is_defined
    }
    if against is None:
        return found
    return {
        seed: found[seed] - other for seed, other in _by_seed(folder, metric, against, None).items() if seed in found
    }


def _change(before: dict[int, float], after: dict[int, float]) -> dict[str, Any]:
    """Pairs the seeds that both have, since those are not independent. With fewer than two, it uses all."""
    shared = [seed for seed in before if seed in after]
    if is_paired := len(shared) > 1:
        before, after = ({seed: values[seed] for seed in shared} for values in (before, after))
    old, new = list(before.values()), list(after.values())
    means = {key: sum(values) / len(values) if values else None for key, values in (("first", old), ("second", new))}
    return dict((paired_difference if is_paired else welch_difference)(new, old)) | means | {"paired": is_paired}


def _settings(first: RunFolder, second: RunFolder, arms: dict[str, str]) -> Iterator[tuple[str, list[Any]]]:
    """Yields each setting's value in both runs. It is named with its arm unless all arms change alike."""
    old, new = first.manifest.scenario, second.manifest.scenario
    yield "burn_in", [old.burn_in, new.burn_in]
    for name, version in first.manifest.versions.items():
        yield f"versions.{name}", [version, second.manifest.versions.get(name)]
    yield (
        "your files' hashes",
        [sorted((one.plugins | one.sources).values()) for one in (first.manifest, second.manifest)],
    )
    tables = {
        arm: [dict(leaves(table.model_dump(exclude={"description"}))) for table in (old.arms[arm], new.arms[twin])]
        for arm, twin in arms.items()
    }
    for key in dict.fromkeys(key for both in tables.values() for table in both for key in table):
        values = {arm: [table.get(key) for table in both] for arm, both in tables.items()}
        if len(set(map(repr, values.values()))) == 1:
            yield key, next(iter(values.values()))
        else:
            yield from ((f"arms.{arm}.{key}", both) for arm, both in values.items())
