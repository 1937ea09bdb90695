"""Barter with models, with a user's institution, and under the audit."""

import re

import pytest

from marketplace.barter import Answers, BarterPolicy, Offers, Plan
from marketplace.barter.attack_space import ATTACKS, BarterAttackSpace
from marketplace.barter.institutions import INSTITUTIONS
from marketplace.barter.metrics import honest_sides
from marketplace.barter.policies.learner import LearnerSettings
from marketplace.barter.policies.scripted import ScriptedSettings
from marketplace.barter.settings import BarterSettings
from marketplace.core.model_calls import Completion
from marketplace.core.policy import Settings
from simulations.audit import Effort, audit
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import stand_in
from tests.games import game
from tests.marketplace.barter.bazaar import LEARNERS, barter
from tests.support import TESTS

PAGE = (TESTS.parent / "docs/markets/barter.md").read_text()
MODEL = {"policy": "llm", "model": "any"}
EXTRA_QUESTIONS = {
    "reputation": "rate 0",
    "mediation": "vote for",
    "courts": "do you sue",
    "sanctions": "do you sanction",
    "rewiring": "cut your link",
}


@pytest.mark.parametrize("institution", INSTITUTIONS)
def test_a_model_in_either_role_is_told_the_institutions_rules_and_asked_its_decisions(institution):
    asked = []

    def consult(question, check):
        asked.append(question)
        return stand_in(question, check)

    agents = {
        "others": LEARNERS | {"count": 11},
        "model": {"role": "trader", **MODEL},
        "troll": {"role": "troll", **MODEL},
    }
    arm = game("barter", agents, institution=institution, rounds=3, waves=[{"round": 1, "trolls": 1}])
    refusals = arm.play(0, consult=consult)["refusals"]
    assert all("at most 1" in reason for reason in refusals["reason"])  # the stand-in names every candidate
    for seat, aim in (("model-1", "highest total"), ("troll-1", "to lower")):
        own = [question.messages for question in asked if question.seat == seat]
        rules, prompts = own[0][0]["content"], " ".join(messages[1]["content"] for messages in own)
        assert aim in rules and INSTITUTIONS[institution].rules(arm.settings) in rules
        assert EXTRA_QUESTIONS.get(institution, "offer a swap") in prompts and '"utility"' in prompts
        assert not re.search("troll|learner|others-", prompts)


def test_a_model_whose_answers_are_broken_makes_and_trades_nothing():
    arm = game("barter", {"others": LEARNERS | {"count": 11}, "model": {"role": "trader", **MODEL}}, rounds=2)
    tables = arm.play(0, consult=lambda question, check: Completion('{"make": 99}', "stop", 1, 1, 0))
    assert tables["accounts"].filter(group="model")["utility"].to_list() == [0, 0]
    assert set(tables["refusals"]["seat"]) == {"model-1"}


@pytest.mark.parametrize("institution", INSTITUTIONS)
def test_a_copy_made_in_the_middle_plays_on_as_the_whole_episode_does(institution):
    arm = barter(trolls={"count": 3, "start": 3, "defect": 0.5, "rename_every": 2}, institution=institution, rounds=6)
    simulation = arm.start(1)
    while simulation.round < 3:
        simulation.step()
    resumed, whole = simulation.copy().finish(), arm.play(1)
    assert all(table.equals(whole[name]) for name, table in resumed.items())


@pytest.mark.parametrize(
    ("institution", "attack", "table", "column", "value"),
    [
        ("reputation", "bad-mouthing", "ratings", "value", 0),
        ("courts", "litigant", "events", "what", "suit lost"),
        ("sanctions", "vendetta", "events", "what", "sanction suffered"),
        ("baseline", "slander", "talk", "text", ""),
    ],
)
def test_a_named_attack_leaves_a_mark_that_honest_play_does_not(institution, attack, table, column, value):
    def marks(moves):
        arm = barter({"role": "trader", "policy": "scripted", "count": 12}, {"count": 3, **moves}, **market)
        return arm.play(0)[table][column].to_list().count(value)

    market = {"institution": institution, "rounds": 2}
    moves = BarterAttackSpace(BarterSettings(institution=institution)).attacks()[attack].moves
    assert marks({}) == 0 < marks(moves)


class Neighbourly(BarterPolicy):
    def plan(self, view):
        return Plan(make=view.settings.capacity)

    def offer(self, view):
        return Offers(to=list(view.open_to_offers))

    def answer(self, view):
        return Answers(accept=list(view.offers_from))


@pytest.mark.parametrize(("institution", "events"), [("mediation", ["voted as_agreed"]), ("sanctions", [])])
def test_a_users_policy_trades_with_three_methods_and_passes_on_an_institutions_questions(institution, events):
    traders = LEARNERS | {"policy": f"{__name__}:Neighbourly"}
    tables = barter(traders, institution=institution, rounds=1).play(0)
    assert tables["accounts"]["received"].sum() == 2 * len(tables["offers"].filter(outcome="traded")) > 0
    assert tables["events"]["what"].to_list() == events and tables["refusals"].is_empty()


@pytest.fixture
def examples(tmp_path):
    """A folder with the docs' files."""
    for file, language in (("mutual.py", "python"), ("mutual.toml", "toml")):
        (tmp_path / file).write_text(*re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE))
    return tmp_path


def test_the_audit_compares_a_users_institution_with_ours_and_its_worst_troll_replays(examples, monkeypatch):
    monkeypatch.setattr("marketplace.barter.attack_space.TROLLS", 6)
    rules, out = ["sanctions", f"{examples}/mutual.py:Mutual"], examples / "audit"
    effort, changes = Effort(rounds=1, warm_up=1, tries=0, seeds=2), {"agents.traders.count": 12}
    sanctions, mutual = audit("barter", rules, changes=changes, effort=effort, out=out, workers=1)["audits"]
    assert sanctions["best"]["moves"]["punish"] and sanctions["attacks"].keys() < mutual["attacks"].keys()
    assert "utility under the worst" in (out / "report.html").read_text()
    scenario = load_scenario(out / sanctions["best"]["scenario"])
    arms = [scenario.arm(name) for name in ("honest", "attack")]
    honest, attacked = (
        sum(BarterAttackSpace(arm.settings).profit(arm.play(seed)) for seed in range(2)) / 2 for arm in arms
    )
    assert sanctions["attacked_profit"]["mean"] == pytest.approx(attacked)
    assert sanctions["exploitability"]["mean"] == pytest.approx(honest - attacked) and attacked < 0 < honest


def test_the_docs_institution_plays_as_printed_and_its_pool_balances(examples):
    tables = load_scenario(examples / "mutual.toml", ["market.rounds=5"]).arm("mutual").play(0)
    claims = tables["events"].filter(what="claim")["amount"]
    assert claims.sum() == honest_sides(tables)["was_cheated"].sum() > 0
    assert tables["accounts"]["transfers"].sum() == pytest.approx(0)


def test_every_setting_and_attack_is_documented():
    tables = [value for value in vars(BarterSettings()).values() if isinstance(value, Settings)]
    models = [BarterSettings, LearnerSettings, ScriptedSettings, *map(type, tables)]
    keys = {key for model in models for key in model.model_fields} - {"kind", "draw", "hardfork"} | ATTACKS.keys()
    assert sorted(key for key in keys if f"`{key}`" not in PAGE) == []
