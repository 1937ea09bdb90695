"""The backtest's protocol and metrics, and the commands that read a file of ratings."""

import json
import logging
import random
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from simulations.backtest.auc import auc_with_interval
from simulations.backtest.protocol import backtest, replay
from simulations.cli import main
from tests import networks
from tests.support import shared, trustlayer
from trustlayer import TrustLayer, TrustLayerError
from trustlayer.ratings_file import read_ratings
from trustlayer.rules import Beta, Rating, Robust, TrustRule, make_rule
from trustlayer.rules.catalogue import RULES

OWN_RULES = """
from trustlayer.rules import TrustRule

class Silent(TrustRule):
    def observe(self, rating): pass
    def score(self, agent, now, viewer=None): return None

class Needy(Silent):
    needs = ("payment",)

class Faulty(Silent):
    def observe(self, rating): rating.stars

class Rude(Silent):
    def score(self, agent, now, viewer=None): return "bad"
"""


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("own.py").write_text(OWN_RULES)
    Path("few.csv").write_text("from,to,stars,date\nann,bob,5,2024-01-01\ncat,bob,4,2024-01-02\nann,cat,1,2024-01-03\n")
    rows = (f"{one.rater},{one.agent},{one.value},{one.time + 1e9}\n" for one in networks.market(seed=0, rounds=10))
    Path("market.csv").write_text("".join(rows))

    def run(line, fails=False):
        monkeypatch.setattr(sys, "argv", ["trustlayer", *line.split()])
        monkeypatch.setattr(logging.getLogger("trustlayer"), "handlers", [])
        with pytest.raises(SystemExit) as exited:
            main()
        out, err = capsys.readouterr()
        assert bool(exited.value.code) == fails, err
        run.told = err
        return err if fails else json.loads(out) if "--json" in line else out

    return run


@pytest.mark.parametrize(("flags", "auc"), [("mean", 0.809), ("beta", 0.821), ("beta --half-life 90", 0.843)])
def test_the_baselines_on_bitcoin_otc_are_reproduced(cli, flags, auc):
    Path("otc.gz").symlink_to(shared("data/bitcoin-otc.csv.gz"))
    found = cli(f"backtest otc.gz --json --rule {flags}")
    (result,) = found["rules"].values()
    assert (found["cases"], found["negative"], round(result["auc"], 3)) == (9_245, 1_716, auc)
    assert (result["high"] - result["low"]) / 2 == pytest.approx(0.03, abs=0.01)


def test_auc_is_the_mann_whitney_statistic_with_ties():
    chance = np.random.default_rng(0)
    negative = chance.random(500) < 0.3
    scores = chance.integers(6, size=500) - negative * 1.0
    auc, low, high = auc_with_interval(scores, negative, np.arange(500))
    assert auc == pytest.approx(
        mannwhitneyu(scores[~negative], scores[negative]).statistic / np.prod(np.bincount(negative))
    )
    assert low < auc < high
    copied = auc_with_interval(*(np.repeat(one, 5) for one in (scores, negative, np.arange(500))))
    assert copied == pytest.approx((auc, low, high))  # more cases of the same agents are no more evidence


def test_no_score_ties_with_every_score():
    scores, negative = np.array([1, np.nan, 2, 3]), np.array([True, True, False, False])
    assert auc_with_interval(scores, negative, np.arange(4))[0] == (1 + 1 + 0.5 + 0.5) / 4


def test_a_case_is_scored_for_its_rater_from_strictly_earlier_ratings():
    class Witness(TrustRule):
        personal, seen = True, 0

        def observe(self, rating):
            self.seen += 1

        def score(self, agent, now, viewer=None):
            return self.seen + viewer / 100

    agents, times = "aaaaaaaabbab", [1, 2, 3, 4, 5, 6, 7, 8, 8, 8, 8, 9]
    ratings = [Rating(place, agent, 1, time) for place, (agent, time) in enumerate(zip(agents, times, strict=True))]
    assert [score for _, score in replay(Witness(), ratings)] == pytest.approx([7.07, 7.10, 11.11])


@pytest.mark.parametrize("rule", [name for name in RULES if name != "none"])
def test_changing_later_ratings_cannot_change_an_earlier_score(tmp_path, rule):
    """From the file on, so that the scale and the funders are covered too. Those of the same moment change as well."""
    chance, turn = random.Random(0), 50

    def row(day, values, funder):
        rater, rated = chance.sample(range(15), 2)
        return f"{rater},{rated},{chance.choice(values)},{1e9 + day * 86_400},{chance.randint(1, 9)},{funder(rater)}\n"

    def scores(rows):
        (tmp_path / "ratings.csv").write_text("rater,rated,value,time,payment,funder\n" + "".join(rows))
        ratings, evidence, *_ = read_ratings(tmp_path / "ratings.csv", hindsight=False)
        return [score for case, score in replay(make_rule(rule, evidence), ratings) if case.time <= 1e9 + turn * 86_400]

    rows = [row(place // 4, range(1, 6), lambda rater: f"f{rater % 5}") for place in range(240)]
    today = [",".join([*one.split(",")[:2], "90", *one.split(",")[3:]]) for one in rows[4 * turn : 4 * turn + 4]]
    later = [f"f{place % 5},{place % 15},{place % 2 * 100},{2e9 + place},900,whale\n" for place in range(36)]
    before = scores(rows)
    assert len(before) == 36 and len(set(before)) > 1
    assert scores(rows[: 4 * turn] + today + later) == before


def test_by_default_every_rule_runs_that_the_file_has_evidence_for(cli):
    result = trustlayer("backtest", "market.csv", "--json", "--workers", 2)
    found = json.loads(result.stdout)
    assert found["skipped"] == {"funder": "it needs a funder column", "paid": "it needs a payment column"}
    assert set(found["rules"]) == set(RULES) - {"none", "funder", "paid"}
    assert [name for name, one in found["rules"].items() if one["signs"]] == ["beta"]


def test_the_table_shows_the_setting_that_each_rule_ran_with(cli):
    lines = cli("backtest market.csv --rule beta --rule forecast --half-life 3 --workers 1").splitlines()
    settings = {line.split()[0]: " ".join(line.split()[5:]) for line in lines if " to " in line}
    assert settings == {"beta": "signs, 3-day half-life", "forecast": "values"}
    assert "it takes no window" in cli("backtest market.csv --window 5 --workers 1 --json")["skipped"]["forecast"]


def test_signs_and_values_can_be_asked_for():
    ratings = networks.stars(seed=0, count=500)
    signed = [one._replace(value=(np.sign(one.value - 0.5) + 1) / 2) for one in ratings]
    on_signs, by_hand, on_values = (
        backtest(given, ["mean"], signs=signs).rules["mean"].auc
        for given, signs in ((ratings, True), (signed, False), (ratings, False))
    )
    assert on_signs == by_hand != on_values


def test_a_rule_of_ones_own_with_no_opinion_is_as_good_as_a_coin(cli):
    found = cli("backtest market.csv --rule own.py:Silent --json")
    assert [found["rules"]["own.py:Silent"][key] for key in ("auc", "unscored")] == [0.5, found["cases"]]


def test_a_file_is_ranked_with_its_evidence(cli, monkeypatch):
    monkeypatch.setenv("TRUSTLAYER_FIRST_BLOCK", "5")  # meant for other commands
    found = [(one["agent_id"], one["score"], one["raters"]) for one in cli("score few.csv --json")]
    assert found == [("bob", (1.75 + 1) / 4, 2), ("cat", 1 / 3, 1)]
    assert cli("score few.csv --signs --json")[0]["score"] == 3 / 4
    assert cli("score few.csv --rule mean --scale 100 --json")[0]["score"] == pytest.approx(0.045)
    assert cli("score few.csv --rule mean --scale -10:10 --json")[0]["score"] == pytest.approx(0.725)


def test_by_default_one_rater_counts_as_three_ratings_at_most(cli):
    Path("fan.csv").write_text("ann,bob,5,2024-01-01\n" * 9)
    assert cli("score fan.csv --json")[0]["score"] == pytest.approx(4 / 5)
    assert "The rule is robust, as of 2024-01-01 00:00 UTC" in cli("score fan.csv")


def test_a_ranking_by_forecast_says_what_it_is_unfit_for(cli):
    cli("score few.csv --rule forecast")
    assert "unfit for ranking dormant agents" in cli.told


def test_a_personal_rule_answers_its_viewer(cli):
    ann, cat = (cli(f"score few.csv --rule personal --json --viewer {one}")[0]["score"] for one in ("ann", "cat"))
    assert ann > cat  # as she gave bob the better rating


def test_funders_let_a_registrys_sybils_count_once(cli, node):
    layer = TrustLayer.connect(node.url)
    owner, honest, boss, *sybils = layer.accounts[:6]
    agent = layer.identity.register(sender=owner)
    for rater in (honest, *sybils):
        layer.reputation.give(agent, 0 if rater == honest else 100, tag="starred", sender=rater)
    funders = {sybils[0]: boss, sybils[1]: boss, sybils[2].lower(): sybils[0]}
    Path("funders.csv").write_text("".join(f"{wallet},{funder}\n" for wallet, funder in funders.items()))

    assert layer.score(agent, "funder", funders=funders) == 0.5 < layer.score(agent, "funder", funders={})
    assert cli(f"score {node.url} --rule funder --funders funders.csv --json")[0]["score"] == 0.5
    assert cli(f"score {node.url} --rule mean --scale -100:100 --json")[0]["score"] == 0.875
    cli(f"score {node.url} --clusters --tag stared")
    assert "'starred' (4)" in cli.told
    assert cli(f"score {node.url} --rule funder --json")[0]["score"] == 4 / 6  # nobody sent them tokens
    assert "--decimal is for a file" in cli(f"score {node.url} --decimal comma", fails=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score absent.csv", "cannot read absent.csv: No such file"),
        ("score few.csv --token 0x1", "--token is for a node"),
        ("score few.csv --first-block 1", "--first-block is for a node"),
        ("score few.csv --funders few.csv", "Give the file a funder column"),
        ("score few.csv --rule paid", "needs each rating's payment, which is not known. It comes from a file's"),
        ("score few.csv --rule own.py:Needy", "needs each rating's payment"),
        ("score absent.csv --window 5 --clusters", "robust has no window: leave it out"),
        ("score few.csv --rule own.py:Silent --window 5", "its constructor must take `window`"),
        ("backtest http://127.0.0.1:8545", "a file of ratings, not a URL"),
        ("score few.csv --rule personal --viewer dan", "'dan' is in no row"),
        ("score few.csv --scale 5:5", "two unlike ends"),
        ("score few.csv --columns rater", "--columns takes each role once"),
        ("score few.csv --columns ratr=1", "Did you mean 'rater'?"),
        ("score few.csv --columns time=9", "or 1 to 4"),
        ("score few.csv --date-order american", "one of dmy, mdy, ymd"),
        ("score few.csv --rule own.py:Faulty", "own.py:Faulty failed: AttributeError"),
        ("backtest market.csv --rule own.py:Faulty", "own.py:Faulty failed: AttributeError"),
        ("backtest market.csv --rule beat", "Did you mean 'beta'?"),
        ("backtest market.csv --rule funder", "needs each rating's funder"),
        ("backtest market.csv --half-life nan", "above 0 days"),
        ("backtest few.csv", "needs negative ratings and others"),
        ("backtest .", "Is a directory"),
    ],
)
def test_a_mistake_gets_a_message_that_names_the_cause(cli, line, message):
    assert message in cli(line, fails=True)


def test_score_lists_a_cluster_beside_the_agent_that_it_rated(cli):
    rows = [f"fan{n},shop,5,2024-01-15" for n in range(3)] + ["ann,baker,1,2024-06-16"]
    Path("fans.csv").write_text("\n".join(["rater,rated,value,time", *rows]))
    sizes = {one["agent_id"]: [cluster["size"] for cluster in one["clusters"]] for one in cli("score fans.csv --json")}
    assert sizes == {"shop": [3], "baker": []}
    assert [cluster["raters"] for cluster in cli("score fans.csv --clusters --json")] == [["fan0", "fan1", "fan2"]]
    assert "100% of their ratings are of agent shop" in cli("score fans.csv")


@pytest.mark.parametrize("line", ["score odd.csv", "score odd.csv --clusters", "backtest odd.csv --rule own.py:Rude"])
def test_names_from_a_file_cannot_drive_the_terminal(cli, line):
    name = "a\x1b]0;x\x07\u202e[bold]"
    rows = [f'"{name}{n}","{name}",5,2024-01-15' for n in range(3)]
    rows += [f'{rater},"{name}",{value},2024-06-16' for rater, value in (("ann", 1), ("bob", 5))]
    rows = [f"old,shop,5,2023-0{month}-01" for month in (1, 2)] + rows
    Path("odd.csv").write_text("\n".join(["rater,rated,value,time", *rows]), "utf-8")
    shown = cli(line, fails="Rude" in line)
    assert "\\x1b]0;x\\x07\\u202e[bold]" in shown and shown.replace("\n", "").isprintable()


def test_a_backtest_reads_the_payments_that_ratings_carry_and_takes_a_rule_by_name_or_class():
    ratings = networks.stars(seed=0, count=500)
    paid = [one._replace(payment=1.0 if number % 2 else None) for number, one in enumerate(ratings)]
    found = backtest(paid, "robust", workers=1).rules["robust"]
    assert found == backtest(paid, [Robust], evidence={"payment"}, workers=1).rules["Robust"]
    assert found != backtest(paid, "robust", evidence=set(), workers=1).rules["robust"]


def test_a_class_with_arguments_is_tested_as_its_name_with_the_same_flags_is():
    ratings = networks.stars(seed=0, count=500)
    by_name = backtest(ratings, "beta", half_life=3, workers=1).rules["beta"]
    assert backtest(ratings, partial(Beta, half_life=3), half_life=9, workers=1).rules["Beta"] == by_name


def test_needs_that_name_no_field_are_refused():
    class Letters(Robust):
        needs = frozenset("payment")

    with pytest.raises(TrustLayerError, match="write the needs of Letters"):
        backtest([], [Letters])
