"""A scenario crosses framings with its arms, and the report says whether an effect holds across them."""

import json
import re
from collections import defaultdict

import pytest
from scipy.stats import ttest_rel

import simulations
from marketplace import Metric
from simulations.analysis.framings import framing_effects
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import sample_questions
from simulations.report.models import across_framings
from tests.mock_model import at_random
from tests.support import trustlayer
from trustlayer import TrustLayerError

RATINGS = [0.5, 0.6, 0.4, 0.55, 0.45]
NOISE = [0.02, -0.03, 0.01, 0.03, -0.02]


def effects(*shifts, noise=(1, 1, 1)):
    """Of warrants under the three framings, each of which shifts the ratings arm's values by so much."""
    by_seed = defaultdict(list)
    for place, (shift, scale) in enumerate(zip(shifts, noise, strict=True), 1):
        turned = NOISE[place:] + NOISE[:place]
        by_seed[f"ratings-{place}", "lies"] = RATINGS
        by_seed[f"warrants-{place}", "lies"] = [a + shift + scale * b for a, b in zip(RATINGS, turned, strict=True)]
    return framing_effects(load_scenario("llm-warrants"), [Metric("lies", 0, "lies", "share")], by_seed), by_seed


def test_each_effect_and_each_contrast_is_the_paired_t_test():
    rows, values = effects(-0.3, -0.02, 0.1)
    found = {(row.framing, row.versus): row for row in rows}
    first, second = (ttest_rel(values[f"warrants-{place}", "lies"], RATINGS) for place in (1, 2))
    contrast = ttest_rel(values["warrants-2", "lies"], values["warrants-1", "lies"])
    tested = [found["fields", None], found["plans", None], found["plans", "fields"]]
    for row, test in zip(tested, (first, second, contrast), strict=True):
        assert (row.p, row.low, row.high) == pytest.approx((test.pvalue, *test.confidence_interval()))
    assert found["fields", None].p_holm == pytest.approx(3 * first.pvalue)
    assert found[None, None].mean == pytest.approx((-0.3 - 0.02 + 0.1) / 3 + sum(NOISE) / 5)


@pytest.mark.parametrize(
    ("shifts", "noise", "words"),
    [
        ((-0.3, -0.3, -0.3), (1, 1, 1), r"holds under every framing\.$"),
        ((-0.1, -0.3, -0.3), (1, 1, 1), "holds under every framing. Its size differs clearly between fields and plans"),
        ((-0.3, 0, 0), (1, 1, 1), "does not hold across framings: it is clear under fields, and not under plans and"),
        ((-0.3, 0.3, 0), (1, 1, 1), "does not hold across framings: it is a rise under plans, and a fall under fields"),
        ((-0.1, -0.1, -0.1), (1, 9, 9), "is not shown to hold across framings.*Nor can these seeds show"),
        ((-0.1, -0.4, -0.25), (1, 1, 15), "is not shown to hold.*not under neutral.*between fields and plans"),
        ((-0.1, -0.4, -0.1), (1, 0, 1), "is not shown to hold.*Under plans all seeds agree.*can need 7"),
        ((0, 0, 0), (1, 1, 1), "Under no framing"),
    ],
)
def test_the_report_says_whether_an_effect_holds(shifts, noise, words):
    assert re.search(words, across_framings(effects(*shifts, noise=noise)[0], "lies"))


def test_an_effect_that_no_two_seeds_show_is_not_called_chance():
    by_seed = defaultdict(lambda: [0.5])
    rows = framing_effects(load_scenario("llm-warrants"), [Metric("lies", 0, "lies", "share")], by_seed)
    assert "was not tested under fields, plans and neutral" in across_framings(rows, "lies")


def test_the_swept_framing_reaches_a_subclass(tmp_path):
    (own := tmp_path / "own.py").write_text("from marketplace.llm import LLM\nclass Mine(LLM): pass\n")
    scenario = load_scenario("llm-warrants", [f"agents.sellers.policy={own}:Mine"])
    assert scenario.arms["ratings-2"].agents["sellers"]["framing"] == "plans"


def test_an_arm_that_adds_a_part_is_worded_as_its_control_is():
    def rules(**part):
        agents = {"sellers": {"role": "seller", "policy": "honest"}, "buyers": {"role": "buyer", "policy": "llm"}}
        scenario = load_scenario({"agents": agents, "arms": {"control": {}, "other": {"market": part}}})
        return [sample_questions(scenario.arm(name))[0].schema["properties"].keys() for name in scenario.arms]

    (short, _), (control, other) = rules(rounds=7), rules(pitches={})
    assert control == other != short


def test_two_framings_that_come_to_the_same_wording_are_not_compared():
    with pytest.raises(TrustLayerError, match="fields is general here"):
        load_scenario("llm-warrants", ['sweep.framing=["fields", "general"]', "arms.warrants.market.window.rounds=1"])


@pytest.mark.parametrize("view", ["ReviewView", "QuizView"])
def test_a_fault_in_a_views_macro_shows_before_any_question_is_paid_for(mock, tmp_path, view):
    (mine := tmp_path / "mine.jinja").write_text("{% macro " + view + "() %}{{ view.sen }}{% endmacro %}")
    with pytest.raises(TrustLayerError, match=r"line 1: .*no attribute 'sen'"):
        simulations.run("llm-market", tmp_path / "run", changes={"agents.buyers.framing": mine}, base_url=mock.url)
    assert not mock.requests and not (tmp_path / "run").exists()


def test_the_swept_framing_reaches_every_model_and_no_script():
    scenario = load_scenario("llm-warrants", ["agents.rival.role=seller", "agents.rival.policy=cheat"])
    assert [one.get("framing") for one in scenario.arms["warrants-3"].agents.values()] == ["neutral", "neutral", None]


@pytest.mark.parametrize(
    ("scenario", "change", "message"),
    [
        ("llm-warrants", 'sweep.framing=["plan"]', r"sweep\.framing: .*Did you mean 'plans'"),
        ("llm-warrants", "agents.buyers.framing=plans", "the framing is swept"),
        ("llm-warrants", 'sweep.framing=["a/x.jinja", "b/x.jinja"]', "a value twice"),
        ("llm-market", "agents.buyers.framing=gone.jinja", r"agents\.buyers\.framing: cannot read .*gone\.jinja"),
        ("bertrand-llm", "agents.firms.framing=plans", "this market has no framing 'plans'"),
        ("deterrence", 'sweep.framing=["plans"]', "only a model reads a framing"),
    ],
)
def test_a_framing_that_cannot_apply_is_refused_before_anything_runs(scenario, change, message):
    with pytest.raises(TrustLayerError, match=message):
        load_scenario(scenario, [change])


@pytest.mark.slow
def test_a_printed_framing_can_be_edited_run_beside_the_original_and_replayed_once_it_is_gone(mock, tmp_path):
    mine, mock.answer = tmp_path / "mine.jinja", at_random
    mine.write_text(trustlayer("framings", "plans").stdout.replace("Which plan?", "Pick one."))
    shown = json.loads(trustlayer("prompts", "llm-market", f"--set=agents.sellers.framing={mine}", "--json").stdout)
    assert sum(one["messages"][1]["content"].endswith("Pick one.") for one in shown) == 1

    changes = {"sweep.framing": ["plans", mine], "market.rounds": 1}
    done = simulations.run("llm-warrants", tmp_path / "run", seeds=2, changes=changes, base_url=mock.url)
    plans, own = (done.answers(f"ratings-{place}", 0)[0]["messages"][1]["content"] for place in (1, 2))
    assert ("Pick one." in plans, "Pick one." in own) == (False, True)
    assert [row.framing for row in done.summary.framings] == ["plans", "mine.jinja", None, "mine.jinja"]
    results = [done.path / "summary.json", *done.path.glob("results/*.csv")]
    assert not [file.name for file in results if str(tmp_path) in file.read_text()]
    mine.unlink()
    again = simulations.run(replay=done.path, out=tmp_path / "again")
    assert again.summary.framings == done.summary.framings and again.summary.understanding == done.summary.understanding
    assert "under mine.jinja" in (done.path / "report.html").read_text()
