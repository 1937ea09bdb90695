"""What holds of each of the five games that `certify` plays beside the service market."""

import re
from importlib import import_module
from typing import get_args

import pytest
from pydantic import BaseModel

from marketplace import Action, View
from marketplace.core.policy import settings_model
from simulations.config.scenario import load_scenario
from tests.support import TESTS

pytestmark = pytest.mark.parametrize(
    ("kind", "arm"),
    [
        ("bertrand", "cartel"),
        ("known-lies", "incentive"),
        ("double-auction", "zi-c"),
        ("asset-market", "trend"),
        ("herding", "alike"),
    ],
)


def package(kind):
    return import_module(f"marketplace.{kind.replace('-', '_')}")


def public(kind, base):
    return [one for name in package(kind).__all__ if issubclass(one := getattr(package(kind), name), base)]


def types_in(hint):
    return {hint, *(inner for part in get_args(hint) for inner in types_in(part))}


def test_its_page_names_every_setting_policy_table_metric_and_field(kind, arm):
    played = load_scenario(kind, ["market.rounds=37" if kind == "bertrand" else "market.rounds=2"]).arm(arm)
    tables = {
        name: table for name, table in played.play(0).items() if name not in ("ledger", "refusals", "participation")
    }
    policies = {name: policy for role in played.market.roles.values() for name, policy in role.items()}
    models = [*map(settings_model, (played.market, *policies.values())), *public(kind, View), *public(kind, Action)]
    metrics = [re.sub(r"_\d$", "_N", metric.name) for metric in played.market.measure(tables)]
    names = {*package(kind).__all__, *policies, *tables, *(key for model in models for key in model.model_fields)}
    names |= {re.sub(rf"_{arm}$", "_GROUP", name) for name in metrics}
    names -= {settings_model(policy).__name__ for policy in policies.values()}
    names -= {name.title().replace("-", "") for name in policies}  # a class that its policy's name gives
    page = (TESTS.parent / f"docs/markets/{kind}.md").read_text()
    assert {name for name in names if f"`{name}`" not in page} == {"reason", "hardfork", played.market.__name__}


def test_every_view_is_public_with_its_action_and_the_types_inside_it(kind, arm):
    asks = import_module(f"{package(kind).__name__}.views")
    named = [one for name, one in vars(asks).items() if name.isidentifier()]  # pydantic adds `View[Price]` and so on
    models = [one for one in named if isinstance(one, type) and issubclass(one, BaseModel)]
    inside = {one for model in models for field in model.model_fields.values() for one in types_in(field.annotation)}
    ours = {one for one in (*models, *inside) if getattr(one, "__module__", "").startswith(package(kind).__name__)}
    assert ours and ours <= set(public(kind, object))
