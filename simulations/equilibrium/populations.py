"""An arm as a game between populations, whose seats each choose a strategy."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any, TypeAlias

from pydantic.fields import FieldInfo

from marketplace import Family, Group, SettingError
from marketplace.core.policy import settings_model
from simulations.config.arm import MIXED, Arm, ArmTable
from simulations.config.validation import leaves
from simulations.equilibrium import families
from simulations.equilibrium.config import EquilibriumTable
from simulations.equilibrium.families import Keys, Strategy, decode, encode
from simulations.schema.equilibrium import StrategyInfo
from simulations.studies.ranges import describe_value
from trustlayer import TrustLayerError

Mix: TypeAlias = dict[str, dict[Strategy, float]]
"""By population, the chance that a seat plays each strategy."""

_OTHER_STARTS = 3


@dataclass
class Population:
    """The seats of one role that are alike but for their strategies. `keys` are those of its group in a scenario."""

    name: str
    role: str
    seats: int
    keys: Keys
    families: list[Family]

    def seat(self, number: int) -> str:
        return f"{self.name}-{number + 1}"


class Populations:
    """The groups of a role are merged into one population, but for any that a setting of the market names.

    `start` is the scenario's own mix, and `held` the groups that keep their policy.
    """

    def __init__(self, arm: Arm, table: EquilibriumTable) -> None:
        self.arm = arm
        self.space = arm.market.strategy_space(arm.settings)
        self.held: dict[str, Keys] = {}
        self.by_name: dict[str, Population] = {}
        self._table = table
        self._checked: dict[tuple[str, Strategy], Strategy | SettingError] = {}
        gathered = self._gather()
        for name, groups in gathered.items():
            first, seats = groups[0], sum(group.count for group in groups)
            keys = {"role": first.role, "count": seats} | ({"blinded": True} if first.blinded else {})
            self.by_name[name] = Population(name, first.role, seats, keys, self._families(first.role, groups))
        if not self.by_name:
            raise TrustLayerError("every group is held, so nobody can switch. Set equilibrium.hold to fewer.")
        self.start: Mix = {name: self._own_mix(groups) for name, groups in gathered.items()}
        for population in self.by_name.values():
            self._check_families(population)

    def other_starts(self) -> dict[str, Mix]:
        """Returns the market's own starts. If it has none, each has all of a role play one family."""
        starts: dict[str, dict[str, Mapping[str, Any] | None]] = {}
        if self.space.starts and self._table.bundled_strategies:
            for label, by_role in self.space.starts.items():
                starts[label] = {name: by_role.get(one.role) for name, one in self.by_name.items()}
        else:
            for number in range(_OTHER_STARTS):
                picks = {name: self._pick(one, number) for name, one in self.by_name.items()}
                starts[f"random {number + 1}"] = dict(picks)
        found = {}
        for label, picked in starts.items():
            legal = {name: keys and self.legal(name, keys) for name, keys in picked.items()}
            found[label] = {
                name: {one: 1.0} if isinstance(one, str) else self.start[name] for name, one in legal.items()
            }
        return found

    def legal(self, name: str, keys: Mapping[str, Any]) -> Strategy | None:
        """Returns the strategy with these keys, or None if the policy or the market refuses them."""
        checked = self._check(name, keys)
        return checked if isinstance(checked, str) else None

    def fields(self, role: str, policy: str) -> Mapping[str, FieldInfo]:
        return dict(settings_model(self.arm.policy(role, policy, "equilibrium.strategies")).model_fields)

    def table(self, mix: Mix, *, labelled: bool = False) -> ArmTable:
        """Returns the arm in which each seat draws from the mix. `labelled` makes a mix of one a plain group."""
        agents = {}
        for name, shares in mix.items():
            members = {
                label: {"share": share} | decode(strategy)
                for label, (strategy, share) in zip(_labels(shares), shares.items(), strict=True)
            }
            own = decode(next(iter(shares))) if labelled and len(shares) == 1 else {"policy": MIXED, "mix": members}
            agents[name] = self.by_name[name].keys | own
        order = [name for name in self.arm.table.agents if name in agents or name in self.held]
        groups = {name: (agents | self.held)[name] for name in dict.fromkeys([*order, *agents])}
        return ArmTable(description=self.arm.table.description, market=self.arm.table.market, agents=groups)

    def describe(self, name: str, strategy: Strategy, share: float = 0.0) -> StrategyInfo:
        keys, group = decode(strategy), self._group(name, decode(strategy))
        searched = {key for one in self.by_name[name].families if one.policy == keys["policy"] for key in one.ranges}
        shown = searched | {key for key, _ in leaves(keys)}
        settings = leaves(group.settings.model_dump(mode="json"))
        own = ", ".join(f"{key} = {describe_value(value)}" for key, value in settings if key in shown)
        words = group.policy.describe(group.settings) or f"plays {group.policy_name}" + (f" ({own})" if own else "")
        return StrategyInfo(share=share, keys=keys, words=words)

    def _gather(self) -> dict[str, list[Group]]:
        named = {str(value) for _, value in leaves(self.arm.table.market)}
        alike: dict[tuple[str, bool, str], list[Group]] = {}
        for group in self.arm.groups:
            is_searched = (
                not self.space.families or group.role in self.space.families or self._table.families(group.role)
            )
            if group.count and is_searched and group.name not in (self._table.hold or ()):
                alike.setdefault((group.role, group.blinded, group.name if group.name in named else ""), []).append(
                    group
                )
            elif group.count or group.name in named:
                self.held[group.name] = self.arm.table.agents[group.name]
        gathered: dict[str, list[Group]] = {}
        for groups in alike.values():
            plural, others = f"{groups[0].role}s", self.arm.table.agents.keys() - {group.name for group in groups}
            is_free = len(groups) > 1 and plural.isalnum() and plural not in {*others, *gathered}
            gathered[plural if is_free else groups[0].name] = groups
        return gathered

    def _members(self, group: Group) -> Iterable[tuple[Keys, float]]:
        """Yields each strategy of a group of the scenario, with the number of seats that it has on average."""
        written = self.arm.table.agents[group.name]
        for member, share in zip(group.mix or [group], group.shares or [1], strict=True):
            policy = (written["mix"][member.policy_name] if group.mix else written)["policy"]
            yield _keys(policy, member), group.count * share / sum(group.shares or [1])

    def _own_mix(self, groups: list[Group]) -> dict[Strategy, float]:
        seats = Counter[Strategy]()
        for keys, count in (member for group in groups for member in self._members(group)):
            seats[encode(keys)] += count  # type: ignore[assignment]  # a Counter adds floats too
        return {strategy: count / seats.total() for strategy, count in seats.items() if count}

    def _families(self, role: str, groups: list[Group]) -> list[Family]:
        """Returns the table's families, the market's, and one for each other policy of the user's in these groups."""
        stated, bundled = self._table.families(role), self.arm.market.roles[role]
        played = {keys["policy"]: keys for group in groups for keys, _ in self._members(group)}
        policies = [policy for policy in played if policy not in bundled]
        if self._table.bundled_strategies:
            stated += self.space.families.get(role, ())
            policies += [] if self.space.families else bundled
        inferred = (
            families.infer_family(policy, self.fields(role, policy), played.get(policy, {}))
            for policy in policies
            if all(policy != family.policy for family in stated)
        )
        return stated + [family for family in inferred if family is not None]

    def _check_families(self, population: Population) -> None:
        """Raises for a family of the user's that has no legal member, as one with a misspelt key has none."""
        for family in self._table.families(population.role):
            fields, random = self.fields(population.role, family.policy), Random(0)
            tried = [self._check(population.name, families.draw(family, fields, random, whole=True)) for _ in range(20)]
            if all(isinstance(one, SettingError) for one in tried) and isinstance(error := tried[0], SettingError):
                key = error.key.removeprefix(f"agents.{population.name}.")
                raise SettingError("equilibrium.strategies", f"{family.policy}: {key}: {error}")

    def _pick(self, population: Population, number: int) -> Keys | None:
        if not population.families:
            return None
        family = population.families[number % len(population.families)]
        random = Random(f"{population.name}/{number}")
        return families.draw(family, self.fields(population.role, family.policy), random, whole=True)

    def _group(self, name: str, keys: Mapping[str, Any]) -> Group:
        return Arm(ArmTable(market=self.arm.table.market, agents={name: self.by_name[name].keys | dict(keys)})).groups[
            0
        ]

    def _check(self, name: str, keys: Mapping[str, Any]) -> Strategy | SettingError:
        if (known := (name, encode(keys))) not in self._checked:
            try:
                Arm(self.table(self.start | {name: {encode(keys): 1.0}}, labelled=True)).checked()
                self._checked[known] = encode(_keys(keys["policy"], self._group(name, keys)))
            except SettingError as error:
                self._checked[known] = error
        return self._checked[known]


def _keys(policy: str, group: Group) -> Keys:
    return {"policy": policy} | group.settings.model_dump(mode="json", exclude_defaults=True)


def _labels(strategies: Iterable[Strategy]) -> list[str]:
    """Names each strategy by its policy, and numbers those that share one."""
    names = ["".join(filter(str.isalnum, decode(one)["policy"].rpartition(":")[2]))[:50] for one in strategies]
    names = [name if name.isascii() and name else "strategy" for name in names]
    return [
        f"{name}-{names[: place + 1].count(name)}" if names.count(name) > 1 else name
        for place, name in enumerate(names)
    ]
