"""A user's file adds a part to the service market, or subclasses a bundled policy."""

from dataclasses import replace
from importlib import import_module
from typing import ClassVar

import polars as pl
import pytest

import simulations
from marketplace import MARKETS, Market, Metric, Simulation
from marketplace.core.policy import settings_model
from marketplace.services import Part, ServiceMarket
from simulations.config.loading import BUNDLED
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in
from tests.support import arm
from tests.test_docs import examples
from trustlayer import TrustLayerError
from trustlayer.plugins import find_class


@pytest.fixture
def insurance(tmp_path):
    (tmp_path / "insurance.py").write_text("\n".join(examples("docs/extending.md", "python")))
    (tmp_path / "insurance.toml").write_text(*examples("docs/extending.md", "toml"))
    return tmp_path / "insurance.toml"


def test_the_docs_insurance_moves_money_as_its_terms_say(insurance):
    changes = {"market.rounds": 4, "market.gas_price": 0, "agents.honest.count": 0, "agents.buyers.count": 1}
    changes |= {"agents.buyers.policy": "naive", "market.trust_rule": "none"}
    plain, insured = (simulations.start(insurance, name, changes=changes) for name in ("uninsured", "insured"))
    plain.finish()
    assert insured.finish()["accounts"].filter(owner="insurer")["profit"].sum() == 4 * (0.5 - 8)
    assert (plain.returns["buyers-1"], insured.returns["buyers-1"]) == (4 * (4 - 8), 4 * (4 - 0.5))


def test_the_docs_insurance_runs_verifies_and_conforms_with_the_docs_policy(insurance, tmp_path):
    changes = {
        "market.rounds": 4,
        "market.warrants": "optional",
        "agents.honest.policy": f"{insurance.with_suffix('.py')}:Reluctant",
    }
    run = simulations.run(insurance, tmp_path / "run", seeds=2, changes=changes, workers=1)
    assert run.arms.filter(metric="insurer_profit")["n"].to_list() == [0, 2]
    assert run["trades"].filter(pl.col("seller").str.starts_with("honest"))["warrant"].unique().to_list() == [0]
    covered = simulations.load(run.path, trust_code=True).verify(workers=1)
    assert "accounts" in covered.tables and "covers" in covered.inputs  # which only the second arm has
    assert len(simulations.check_market(insurance, "insured", changes)) == 4


class Bond(Part):
    """Each seller pays 10 into a contract at the start, and the contract pays 1 back in each round."""

    key = "bond"

    def set_up(self):
        layer, keeper = self.context.layer, self.context.open_wallet("keeper")
        # Passes each call on to the token: CALLDATACOPY, then CALL.
        runtime = bytes.fromhex(f"365f5f375f5f365f5f73{layer.dollar.address[2:]}5af100")
        code = bytes([0x60, len(runtime), 0x80, 0x60, 9, 0x5F, 0x39, 0x5F, 0xF3]) + runtime
        self.keeper, self.vault = keeper, self.episode.chain.deploy(keeper, code).created
        self.track()
        for seller in self.context.population.sellers:
            layer.dollar.transfer(self.vault, 10, sender=seller.wallet)

    def track(self):
        self.context.track_contract("vault", self.vault)

    def after_ratings(self, listings, sales):
        for seller in self.context.population.sellers:
            transfer = bytes.fromhex("a9059cbb" + seller.wallet[2:].zfill(64)) + (10**6).to_bytes(32)
            self.episode.chain.send(self.keeper, self.vault, transfer)


class Bonded(ServiceMarket):
    parts: ClassVar = [Bond]


def bonded(**market):
    return arm(["honest"], kind=f"{__name__}:Bonded", bond={}, gas_price=0, rounds=3, **market)


def test_what_a_parts_own_contract_takes_and_pays_is_in_the_books():
    accounts = bonded().play(0)["accounts"]
    assert accounts.filter(owner="s0-1")["profit"].to_list() == [-10, 5, 5, 5]
    assert accounts.filter(owner="vault")["profit"].to_list() == [10, -1, -1, -1]


def test_an_own_part_goes_with_the_bundled_ones_and_leaves_the_plain_market_alone():
    assert {"bond", "window"} <= bonded(window={}).play(0).keys()
    assert "bond" not in settings_model(ServiceMarket).model_fields


@pytest.mark.parametrize(
    ("method", "fault", "message"),
    [
        ("track", lambda self: None, "is in no one's books"),
        ("after_ratings", lambda self, *_: self.context.open_wallet("late"), "opens its wallets in set_up"),
        ("tables", lambda self: {"trades": pl.DataFrame()}, "has a table trades, which the market already has"),
    ],
)
def test_a_slip_in_a_part_is_named(monkeypatch, method, fault, message):
    monkeypatch.setattr(Bond, method, fault)
    with pytest.raises(TrustLayerError, match=message):
        bonded().play(0)


def test_a_parts_metric_cannot_replace_one_of_the_markets(monkeypatch):
    monkeypatch.setattr(Bond, "measure", lambda tables: [Metric("welfare", 1, "its own")])
    with pytest.raises(TrustLayerError, match="has a metric welfare, which the market already has"):
        bonded().measure(bonded().play(0))


@pytest.mark.parametrize(("keys", "message"), [({}, "set a key"), ({"key": "chat"}, "already has a key 'chat'")])
def test_a_part_needs_a_key_of_its_own(keys, message):
    with pytest.raises(TrustLayerError, match=message):
        type("Own", (ServiceMarket,), {"parts": [type("Faulty", (Part,), keys)]})


@pytest.mark.parametrize("kind", MARKETS)
def test_every_bundled_policy_and_its_settings_can_be_imported_from_its_market(kind):
    package = import_module(MARKETS[kind].partition(":")[0])
    policies = [one for role in find_class(kind, Market, MARKETS, "market").roles.values() for one in role.values()]
    for thing in (thing for policy in policies for thing in (policy, settings_model(policy))):
        if thing.__module__.startswith((package.__name__, "marketplace.judging")):
            assert thing.__name__ in package.__all__ and getattr(package, thing.__name__) is thing


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in BUNDLED if name != "open-market"])
def test_a_subclass_of_each_policy_plays_as_the_policy_does(name):
    *_, last = (scenario := load_scenario(name)).arms
    played = scenario.arm(last)
    groups = [replace(group, policy=type("Own", (group.policy,), {})) for group in played.groups]
    played.market.check(played.settings, groups)
    own = Simulation.of(played.market, played.settings, groups, seed=0, consult=stand_in).finish(3)
    assert all(table.equals(own[key]) for key, table in played.start(0, consult=stand_in).finish(3).items())
