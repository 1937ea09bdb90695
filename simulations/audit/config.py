"""What is to be audited, and how hard."""

import hashlib
import json
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import Field, model_validator

from marketplace import SettingError, Settings
from marketplace.evaluation.attack_space import AttackSpace, Means, Moves
from simulations.config.arm import Arm, ArmTable, names_class
from simulations.config.loading import anchored
from simulations.config.scenario import Scenario
from simulations.config.unopened import refuse_code
from simulations.store.files import MODULES, plugin_copy, read_json, use_modules
from simulations.store.provenance import DECISIVE, bytecode_hashes, installed, since_changed, source_digests
from simulations.store.stored_code import AUDIT_REQUEST
from trustlayer import TrustLayerError
from trustlayer.chain.abi.load import with_name

GROUP = "coalition"

EARLIER = "earlier "
_FIRST_VALIDATION_SEED = 10_000  # beyond any that a run plays
_QUICK = {"rounds": 15, "warm_up": 20, "tries": 40, "seeds": 12, "probes": 1_000, "calls": 50_000}


class Effort(Settings):
    """`seeds` are the fresh ones, from 0 up. The attack is chosen on a third as many others, and at least two.

    `quick` lowers the other defaults, prices no false score, and keeps to one variant of the market.
    """

    rounds: int = Field(30, ge=1, le=10_000)
    warm_up: int = Field(40, ge=1, le=10_000)
    tries: int = Field(72, ge=0, le=100_000)
    probes: int = Field(6_000, ge=0, le=10**8)
    calls: int = Field(200_000, ge=2, le=10**10)
    seeds: int = Field(40, ge=2, le=10_000)
    capital: float = Field(200, ge=0, le=1e6)
    quick: bool = False

    @model_validator(mode="before")
    @classmethod
    def _lower_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _QUICK | given if given.get("quick") else given

    @property
    def test_seeds(self) -> range:
        return range(self.seeds)

    @property
    def validation_seeds(self) -> range:
        return range(_FIRST_VALIDATION_SEED, _FIRST_VALIDATION_SEED + max(self.seeds // 3, 2))

    @property
    def means(self) -> Means:
        return Means(self.capital, self.rounds)


@dataclass(frozen=True)
class Subject:
    """One mechanism under audit. `table` holds the market with the attackers in it, playing honestly."""

    rule: str
    variant: str
    table: ArmTable

    @property
    def is_earlier(self) -> bool:
        """Whether it is a rule as another audit kept it, which is here only to be compared with."""
        return self.rule.startswith(EARLIER)

    @cached_property
    def attack_space(self) -> AttackSpace:
        return attack_space_of(Arm(self.table))

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.table)

    def playing(self, moves: Moves) -> ArmTable:
        return self.table.changed({"agents": {GROUP: dict(moves)}})


def fingerprint(table: ArmTable) -> str:
    """Returns a hash of all that decides an episode but its seed. Where the user's files lie is no part of it."""
    sources = source_digests(table)
    keys = table.with_files(sources).model_dump(mode="json", exclude={"description"})
    decisive = keys, sorted(sources.values()), list(map(installed, DECISIVE)), bytecode_hashes()
    return hashlib.sha256(json.dumps(decisive).encode()).hexdigest()[:16]


def subjects(
    scenario: Scenario,
    arm: str | None,
    rules: Sequence[str],
    contract: str | None,
    effort: Effort,
    changed: Collection[str] = (),
    trust_code: bool = False,
) -> list[Subject]:
    """Returns the mechanisms to audit.

    Several rules are audited in each of the market's variants, and a rule as each kind of user sees it, unless that
    would undo a key that the user `changed`.
    """
    base = scenario.arm(arm)
    if contract is not None:
        base = Arm(
            base.table.changed({"market": attack_space_of(base).deploying(anchored(with_name(contract), Path()))})
        )
    attack_space = attack_space_of(_checked(base.table))
    group = attack_space.group(effort.warm_up + 1, effort.capital)
    if base.llm_groups() or base.settings.is_open:
        raise TrustLayerError("an audit plays a thousand episodes, so its market takes no LLM agents or outsiders.")
    if own := [one.name for one in base.groups if one.name == GROUP or one.role == group["role"]]:
        logging.getLogger("trustlayer").info("The audit brings its own attackers, in place of agents.%s.", own[0])
        others = {name: keys for name, keys in base.table.agents.items() if name not in own}
        base = Arm(base.table.model_copy(update={"agents": others}))

    labelled = _labelled(rules or [base.table.market[attack_space.rule_key]], attack_space.rule_key, trust_code)
    variants = attack_space.variants()
    if len(labelled) == 1 or effort.quick or _undoes(variants.values(), changed):
        variants = {attack_space.variant(): {}}
    found = []
    for variant, changes in variants.items():
        plain = []
        for label, rule in labelled.items():
            market = {**changes, attack_space.rule_key: rule, "rounds": effort.warm_up + effort.rounds}
            table = base.table.changed({"market": market, "agents": {GROUP: group}})
            _checked(table, attack_space.rule_key)
            plain.append(Subject(label, variant, table))
        found += plain + _other_views(plain, changed)
    return found


def _undoes(changes: Iterable[Mapping[str, Any]], changed: Collection[str]) -> bool:
    return any(f"market.{key}" in changed for keys in changes for key in keys)


def _other_views(plain: Sequence[Subject], changed: Collection[str]) -> list[Subject]:
    """Returns the rules as other users see them. One that looks the same to all keeps its table and episodes."""
    views = {words: keys for one in plain for words, keys in one.attack_space.views().items()}
    return [
        Subject(
            one.rule, f"{one.variant}, {words}", one.table.changed({"market": one.attack_space.views().get(words, {})})
        )
        for words, keys in views.items()
        if not _undoes([keys], changed)
        for one in plain
    ]


def _labelled(rules: Sequence[str], rule_key: str, trust_code: bool) -> dict[str, str]:
    """Labels each rule by its class, or with its file where two are alike. An earlier audit's goes by its folder."""
    if not all(isinstance(rule, str) for rule in rules):
        raise TrustLayerError("an audit keeps a copy of each rule, so name yours as path/to/file.py:Name.")
    resolved = {rule: anchored(rule, Path()) for rule in rules if not Path(rule, AUDIT_REQUEST).is_file()}
    labelled: dict[str, str] = {}
    for rule in rules:
        if rule not in resolved:
            label, named = EARLIER + Path(rule).resolve().name, _as_audited(Path(rule), rule_key, trust_code)
        else:
            label, named = rule.rpartition(":")[2], resolved[rule]
            others = (other.rpartition(":")[2] for other in resolved.values() if other != named)
            if label.casefold() in map(str.casefold, others):  # labels name files, and some systems ignore case
                label = Path(rule).name
        if labelled.setdefault(label, named) != named:
            raise TrustLayerError(f"two rules would both be called {label}. Rename one's file or class.")
    return labelled


def _as_audited(folder: Path, rule_key: str, trust_code: bool) -> str:
    """Returns the rule of the audit in `folder`, from the copy of its file that was kept there."""
    request = read_json(folder / AUDIT_REQUEST)
    try:
        copies = {file: str(folder.resolve() / plugin_copy(file, sha)) for file, sha in request["plugins"].items()}
        rules = {ArmTable(**table).with_files(copies).market.get(rule_key) for table in request["subjects"].values()}
        uncopied = {file: digest for file, digest in request["sources"].items() if file not in copies}
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise TrustLayerError(f"{folder / AUDIT_REQUEST} is damaged.") from error
    if len(rules) != 1 or None in rules:
        raise TrustLayerError(f"--rule {folder}: that is not an audit of one rule in this kind of market.")
    rule = str(rules.pop())
    if not trust_code:
        refuse_code(f"--rule {folder}", [rule] if names_class(rule_key, rule) else [])
        return rule
    # Two versions of one module cannot be compared in one process, so a copy serves only where the original is gone.
    has_copies = (folder / MODULES).is_dir()
    if edited := [file for file in since_changed(uncopied) if Path(file).exists() or not has_copies]:
        raise TrustLayerError(f"--rule {folder}: its rule used the module {edited[0]}, which has changed.")
    use_modules(folder, uncopied)
    return rule


def attack_space_of(arm: Arm) -> AttackSpace:
    if arm.market.threats is None:
        raise TrustLayerError(f"the market {arm.settings.kind} declares no attacks, so it cannot be audited.")
    return arm.market.threats(arm.settings)


def _checked(table: ArmTable, rule_key: str = "") -> Arm:
    """Returns the checked arm. A fault in the setting `rule_key` needs no key before it: its message names the rule."""
    try:
        return Arm(table).checked()
    except SettingError as error:
        raise TrustLayerError(str(error) if error.key == f"market.{rule_key}" else f"{error.key}: {error}") from error
