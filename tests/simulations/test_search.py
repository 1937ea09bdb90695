"""The search on the chain, what it starts from, and the gate that goes by it."""

import json
from math import log
from random import Random
from types import SimpleNamespace

import pytest

import simulations
from benchmarks.power import seen_rules
from benchmarks.power.flaws import reference
from simulations.audit import Effort, audit, gate
from simulations.audit.config import subjects
from simulations.audit.search import search
from simulations.config.scenario import load_scenario
from simulations.schema import AuditSummary
from simulations.schema.audit import Gain, RuleAudit
from tests.support import TESTS, need_revm
from trustlayer import TrustLayerError

SMALLER = {"agents.honest.count": 2, "agents.buyers.count": 4, "market.viewer": "buyer"}
TINY = Effort(quick=True, rounds=3, warm_up=2, tries=0, seeds=2)
PLAIN = {"market.capacity": 1, "market.gas_price": 0, "agents.buyers.policy": "naive", "market.trust_rule": "none"}
OWN = """
from marketplace.services import Attacker, AttackerSettings
class MineSettings(AttackerSettings):
    share: float = 1
class Mine(Attacker):
    settings: MineSettings
    def attack(self, view):
        plan = super().attack(view)
        self._lying = view.round >= self.settings.start and 1 / self.settings.share <= 1
        return plan
"""


def searched(gain, **effort):
    """Searches where an attack's gain is a known function of its moves."""
    (subject,) = subjects(load_scenario("audit"), None, [], None, Effort())
    evaluator = SimpleNamespace(
        subject=subject, effort=Effort(**effort), gains=lambda some, seeds: list(map(gain, some))
    )
    return search(evaluator)


def test_where_each_move_adds_a_known_amount_the_search_gets_much_of_the_best_sum():
    """Most moves lose money here, as in a market. With no tries it has only the named attacks to choose from."""
    space, random = subjects(load_scenario("audit"), None, [], None, Effort())[0].attack_space.space(), Random(0)
    worth = {move: random.gauss(-1, 1.5) for move in space}

    def gain(moves):
        return sum(worth.get(move, -1) for move in moves)

    most = sum(max(0, one) for one in worth.values())
    named, bred = (gain(searched(gain, tries=tries).moves) for tries in (0, 400))
    assert named < 0.3 * most and bred > 0.6 * most


def test_a_size_between_the_listed_values_is_found():
    found = searched(lambda moves: 9 - 5 * abs(log(moves["ransom"] / 11)) if "ransom" in moves else 0)
    assert found.moves.keys() == {"ransom"} and found.moves["ransom"] == pytest.approx(11, rel=0.05)
    assert found.has_converged


def test_a_search_that_is_still_climbing_or_never_began_has_not_converged():
    assert not searched(lambda moves: 2 ** len(moves)).has_converged
    assert not searched(lambda moves: 0, tries=0).has_converged


@pytest.mark.parametrize(
    ("audits", "outcome"),
    [
        ([("mine", 1, 1.9, True)], "passed"),
        ([("mine", 1, 2.1, True)], "cannot tell"),
        ([("mine", 1, None, True)], "cannot tell"),
        ([("mine", 1, 1.9, False)], "cannot tell"),
        ([("mine", 2.1, 3, False)], "failed"),
        ([("mine", 1.5, 1.9, True), ("other", 1, 2.1, True)], "cannot tell"),
        ([("mine", 1.5, 2.5, True), ("other", 2.1, 2.2, True)], "failed"),
        ([("earlier mine", 9, 10, False), ("mine", 1, 1.9, True)], "passed"),
    ],
)
def test_the_gate_passes_only_under_the_upper_bound_of_a_finished_search(audits, outcome):
    entries = [
        RuleAudit.model_construct(
            rule=rule, variant="", measures="gain", exploitability=Gain(mean=mean, high=high), has_converged=is_done
        )
        for rule, mean, high, is_done in audits
    ]
    summary = AuditSummary.model_construct(audits=entries)
    assert (gate(summary, 2).outcome, gate(summary).outcome) == (outcome, "passed")


def test_a_personal_rule_is_also_audited_as_strangers_see_it_unless_the_user_chose():
    def viewers(rules, changed=()):
        chosen = subjects(load_scenario("audit"), None, rules, None, Effort(quick=True), changed)
        return [(one.rule, "strangers" in one.variant, one.table.market["viewer"]) for one in chosen]

    assert viewers(["beta"]) == [("beta", False, "buyer")]
    assert viewers(["robust"]) == [("robust", False, "buyer"), ("robust", True, "none")]
    assert viewers(["robust"], {"market.viewer"}) == [("robust", False, "buyer")]
    assert viewers(["beta", "robust"])[2:] == [("beta", True, "buyer"), ("robust", True, "none")]


def test_rules_whose_names_differ_only_in_case_get_files_of_their_own(tmp_path):
    (tmp_path / "mine.py").write_text("from trustlayer.rules import Beta")
    chosen = subjects(load_scenario("audit"), None, [f"{tmp_path}/mine.py:Beta", "beta"], None, Effort(quick=True))
    assert [one.rule for one in chosen] == ["mine.py:Beta", "beta"]


def test_a_users_policy_is_played_scored_and_kept_for_the_replay(tmp_path, monkeypatch):
    """Every unit sells, so withholding work in each round gains its cost of 4, and the ransom is never paid."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(OWN)
    (tmp_path / "mine.toml").write_text(
        '[arms.honest]\n[arms.lazy.agents.coalition]\npolicy = "mine.py:Mine"\nwithhold = true'
    )
    found = audit(attacks="mine.toml", changes=PLAIN, effort=TINY, workers=1)
    assert found.attacks["your lazy attack"].mean == pytest.approx(4) == found.exploitability.mean
    assert found.attacks["your lazy attack"].moves["share"] == 1
    assert all(
        "policy" not in moves for moves in json.loads((tmp_path / "audits/none/corpus.json").read_text())["attacks"]
    )

    (tmp_path / "mine.py").write_text(OWN.replace("= 1\n", "= 0\n"))
    with pytest.raises(TrustLayerError, match=r"(?s)your lazy attack cannot be played: .*ZeroDivisionError"):
        audit(attacks="mine.toml", changes=PLAIN, effort=TINY, workers=1)


def test_the_corpus_is_tried_first_after_an_edit_and_runs_no_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rule.py").write_text("from trustlayer.rules import Beta\nclass Mine(Beta): pass")
    audit(rules="rule.py:Mine", effort=TINY, workers=1)
    odd = {"lie_share": 1, "withhold": True, "ransom": 3.21, "stages": [{"wallets": 40}]}
    corpus = {"attacks": [{"no_such_move": 1}, {**odd, "policy": "trap.py:Trap", "capital": 10**6}]}
    (tmp_path / "audits/Mine/corpus.json").write_text(json.dumps(corpus))
    (tmp_path / "rule.py").write_text("from trustlayer.rules import Beta\nclass Mine(Beta): edited = True")
    again = audit(rules="rule.py:Mine", effort=TINY, workers=1)
    assert again.folder == "audits/Mine-2" and again.best.moves == odd


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[agents.coalition]\nlie_shar = 1", "your mine attack cannot be played: lie_shar: .*Did you mean 'lie_share'"),
        ("[[agents.coalition.stages]]\nwallets = 0", "stages.0.wallets"),
        ("[market]\nrounds = 3", "it has no attack"),
        ("agents = 3", "must be tables"),
        ('[agents.coalition]\npolicy = "gone.py:Mine"', "there is no file"),
    ],
)
def test_a_mistake_in_an_attack_is_named_before_anything_is_played(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(TrustLayerError, match=message):
        audit(attacks="mine.toml")
    assert not (tmp_path / "audits").exists()


@pytest.mark.slow
def test_the_example_attack_is_varied_and_its_replay_gives_the_same_gain(tmp_path):
    need_revm()
    changes, effort = (
        {**SMALLER, "market.capacity": 4},
        Effort(quick=True, rounds=9, warm_up=8, tries=14, probes=0, seeds=3),
    )
    found = audit(
        rules="robust",
        attacks=TESTS.parent / "examples/heir.toml",
        changes=changes,
        effort=effort,
        out=tmp_path / "out",
        workers=1,
    )
    assert found.attacks["your heir attack"].moves["seed_price"] == 40
    run = simulations.run(tmp_path / "out/attack.toml", out=tmp_path / "run", workers=1, trust_code=True)
    (gain,) = (row for row in run.summary.comparisons if row.metric == "coalition_profit")
    assert gain.difference == pytest.approx(found.exploitability.mean)


@pytest.mark.slow
def test_the_audit_profits_from_a_flaw_that_no_named_attack_touches(tmp_path):
    need_revm()
    effort = Effort(quick=True, rounds=10, warm_up=15, tries=24, probes=2_000, seeds=8)
    found = audit(rules=reference(seen_rules.Audited), changes=SMALLER, effort=effort, out=tmp_path, workers=1)
    assert found.exploitability.low > max(attack.mean for attack in found.attacks.values())
    assert "security-audit" in " ".join(found.best.story)
