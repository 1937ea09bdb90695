"""Which settings a sensitivity analysis varies, and the sample of them that it plays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from marketplace import SettingError, Span
from marketplace.evaluation.strategies import Range
from marketplace.learning.beliefs import Array
from simulations.config.loading import as_assignments
from simulations.config.scenario import Comparison, Scenario, ScenarioSource, load_scenario, read_table
from simulations.config.validation import leaves
from simulations.studies.player import require_scripted
from simulations.studies.ranges import describe_value, split_ranges, value_at
from trustlayer import TrustLayerError

_TABLES = ("market.", "agents.", "arms.")
_COUNTS = 5  # tried for a group, from half to twice its own


class Sample(NamedTuple):
    """`scenario` has these `values`, or is the reason why they do not go together."""

    values: dict[str, Any]
    scenario: Scenario | str


class Design:
    """The `ranges` are those of the `table` or else of `[sensitivity]`, whose other keys are `fixed` in every sample.

    With no range there, they are the horizon, each group's count and the market's own choice.
    """

    def __init__(self, source: ScenarioSource, changes: Sequence[str], table: Mapping[str, Any] | None) -> None:
        self._source, self._changes = source, changes
        self.scenario = load_scenario(source, changes)
        require_scripted(self.scenario, "sensitivity")
        if self.scenario.sweep:
            raise SettingError("sweep", "sensitivity varies the settings itself. Move these keys under [sensitivity].")
        if not self.scenario.compare:
            raise SettingError("arms", "sensitivity follows the difference between two arms. Add a second.")
        self.pair: Comparison = self.scenario.compare[0]
        self.ranges, self.fixed = split_ranges(table or read_table(source, changes, "sensitivity"), "sensitivity")
        for key in (*self.ranges, *self.fixed):
            if not key.startswith(_TABLES):
                raise SettingError(f"sensitivity.{key}", "only keys under market, agents and arms can be varied.")
        for key in [key for key, values in self.ranges.items() if isinstance(values, list) and len(values) == 1]:
            self.fixed[key] = self.ranges.pop(key)[0]
        for assignment in changes:  # what the user has just set stays so
            self.ranges.pop(key := assignment.partition("=")[0].strip(), None)
            self.fixed.pop(key, None)
        self.ranges = {key: self._checked(key, values) for key, values in self.ranges.items()} or dict(self._usual())
        if not self.ranges:
            raise SettingError(
                "sensitivity", "there is nothing to vary. Give a range, as in --vary market.rounds=50..200."
            )

    def draw(self, count: int) -> tuple[Array, list[Sample]]:
        """Returns a Latin hypercube of quantiles, and the sample that each of its rows gives."""
        from SALib.sample import latin  # slow to import

        quantiles: Array = latin.sample(problem(list(self.ranges)), count, seed=0)
        rows = (zip(self.ranges.items(), row, strict=True) for row in quantiles.tolist())
        return quantiles, [self._sample({key: value_at(values, at) for (key, values), at in row}) for row in rows]

    def _sample(self, values: dict[str, Any]) -> Sample:
        try:
            scenario = load_scenario(self._source, [*self._changes, *as_assignments(self.fixed | values)])
            require_scripted(scenario, "sensitivity")
        except TrustLayerError as error:
            cause = error.__cause__
            return Sample(values, f"{cause.key}: {cause}" if isinstance(cause, SettingError) else str(error))
        return Sample(values, scenario)

    def _checked(self, key: str, values: Range) -> Range:
        """Returns the range if its ends or choices can be played. A span is of whole numbers only if the key is."""
        middle = {other: value_at(own, 0.5) for other, own in self.ranges.items()}
        played = []
        for value in values:
            if isinstance(scenario := self._sample(middle | {key: value}).scenario, str):
                raise SettingError(f"sensitivity.{key}", f"with {describe_value(value)}, {scenario}")
            played.append([dict(leaves(scenario.arms[arm].model_dump())) for arm in (self.pair.arm, self.pair.against)])
        if all(tables == played[0] for tables in played):
            raise SettingError(f"sensitivity.{key}", f"it changes neither {self.pair.arm} nor {self.pair.against}.")
        own = key.split(".", 2)[2] if key.startswith("arms.") else key
        is_real = any(isinstance(table.get(own), float) for table in played[0])
        return Span(float(values.low), float(values.high)) if isinstance(values, Span) and is_real else values

    def _usual(self) -> Iterator[tuple[str, Range]]:
        """Yields the default ranges, without any key that the user has set or that an arm sets for itself."""
        arms = [self.scenario.arm(name) for name in (self.pair.arm, self.pair.against)]
        rounds = arms[0].settings.rounds
        ranges: dict[str, Range] = {"market.rounds": Span(max(rounds // 2, int(self.scenario.burn_in) + 1), 2 * rounds)}
        for group in (group for group in arms[0].groups if group.count):
            counts = (value_at(Span(group.count // 2, 2 * group.count), at / (_COUNTS - 1)) for at in range(_COUNTS))
            ranges[f"agents.{group.name}.count"] = list(dict.fromkeys(counts))
        for arm in arms:
            ranges |= {f"market.{key}": values for key, values in arm.market.uncertain_settings(arm.settings).items()}
        taken = {*self.fixed, *(assignment.partition("=")[0].strip() for assignment in self._changes)}
        for key, values in ranges.items():
            legal = [value for value in values if key not in taken and self._takes(key, value)]
            if len(legal) > 1:
                yield key, values if isinstance(values, Span) else legal

    def _takes(self, key: str, value: Any) -> bool:
        """Returns whether both arms can be played with this value, and take it."""
        scenario = self._sample({key: value}).scenario
        arms = () if isinstance(scenario, str) else (scenario.arms[self.pair.arm], scenario.arms[self.pair.against])
        return {dict(leaves(arm.model_dump())).get(key) for arm in arms} == {value}


def problem(keys: Sequence[str]) -> Mapping[str, Any]:
    """Returns SALib's description of settings that are sampled by their quantiles."""
    return {"num_vars": len(keys), "names": list(keys), "bounds": [[0.0, 1.0]] * len(keys)}
