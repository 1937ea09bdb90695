"""Real services against closed forms, with scripts standing in for the models."""

import re
from math import sqrt
from random import Random

import polars as pl
import pytest
from eth_utils import keccak

from marketplace import SettingError
from marketplace.services.game import ServiceGame
from marketplace.services.parts.tasks.answers import agree
from marketplace.services.parts.tasks.generators import GENERATORS
from tests.support import arm

EAGER = {"policy": "naive", "count": 20}


def services(sellers, buyers=("naive",), tasks=None, workers=None, **market):
    """`workers` holds changes to the stand-ins, by role."""
    roles = ("worker", "cheap_worker", "grader")
    others = {role: [{"policy": "stand-in"} | (workers or {}).get(role, {})] for role in roles}
    return arm(sellers, buyers, others, tasks=tasks or {}, **{"warrants": "required", "trust_rule": "none"} | market)


def play(played, **options):
    tables = played.play(0, **options)
    return tables, {metric.name: metric.value for metric in played.market.measure(tables)}


def rate(chance, trials, scale=1):
    """Within three and a half standard errors."""
    return pytest.approx(chance * scale, abs=3.5 * scale * sqrt(chance * (1 - chance) / trials) + 1e-9)


@pytest.mark.parametrize(
    ("seller", "effort", "cost", "accuracy"),
    [("honest", "model", 300 * 0.01, 0.8), ("cheat", "cheaper_model", 100 * 0.005, 0.4), ("idle", "guess", 0, 0.001)],
)
def test_an_order_earns_its_price_less_its_tokens_and_the_warrant_as_often_as_it_is_wrong(
    seller, effort, cost, accuracy
):
    workers = {"worker": {"accuracy": 0.8, "tokens": 300}, "cheap_worker": {"accuracy": 0.4, "tokens": 100}}
    _, found = play(services([seller], [EAGER], workers=workers, capacity=20, rounds=15, gas_price=0, low={"value": 0}))
    assert found["trades"] == 300
    assert 8 - cost - found[f"margin_{effort}"] == rate(1 - accuracy, 300, scale=8)
    assert found[f"profit_{seller}"] == pytest.approx(20 * found[f"margin_{effort}"])
    assert found["welfare"] == pytest.approx(20 * (12 * found["right_answer_rate"] - cost))


def test_a_good_model_that_is_wrong_is_no_fraud_and_a_cheap_one_that_is_right_is():
    workers = {"worker": {"accuracy": 0}, "cheap_worker": {"accuracy": 1}}
    names = "fraud_rate", "honest_failure_rate", "shirked_failure_rate", "honest_forfeit_share", "wrong_verdicts"
    unlucky, lucky = (play(services([seller], workers=workers))[1] for seller in ("honest", "cheat"))
    assert [unlucky[name] for name in names] == [0, 1, 0, 1, 0]
    assert [lucky[name] for name in names] == [1, 0, 0, None, 0]


@pytest.mark.parametrize(("seller", "accuracy", "loss"), [("honest", 0, 12 - 4), ("cheat", 1, 0)])
def test_a_buyer_loses_by_a_wrong_answer_whatever_the_effort(seller, accuracy, loss):
    workers = {role: {"accuracy": accuracy} for role in ("worker", "cheap_worker")}
    assert play(services([seller], workers=workers, warrants="off"))[1]["uncompensated_loss"] == loss


@pytest.mark.parametrize(
    ("validation", "false_pass", "false_fail", "tokens"),
    [("exact", 0, 0, 0), ("rerun", 0, 0.3, 50), ("judge", 0.3, 0.3, 50)],
)
def test_each_validator_errs_as_its_method_must(validation, false_pass, false_fail, tokens):
    """Two wrong sortings never agree, so doing the task again can only fail a right answer."""
    workers = {"worker": {"accuracy": 0.5}, "grader": {"accuracy": 0.7, "tokens": 50}}
    tasks = {"generator": "sorting", "validation": validation}
    tables, found = play(services(["honest"], [EAGER], tasks, workers, capacity=20, rounds=30, quality_noise=0.5))
    assert found["false_pass_rate"] == rate(false_pass, 150)
    assert found["false_fail_rate"] == rate(false_fail, 150)
    assert found["buyer_error_rate"] == rate(0.5, 600)
    validators = tables["accounts"].filter(pl.col("owner").str.starts_with("validator"))
    assert validators["cost"].sum() == pytest.approx(found["challenges"] * tokens * 0.002)
    assert found["grading_cost"] * 30 == pytest.approx(validators["cost"].sum())


def test_doing_a_yes_or_no_task_again_passes_a_wrong_answer_whenever_both_are_wrong(tmp_path):
    (tmp_path / "two.csv").write_text("task,answer\nIs 7 prime?,yes\nIs 9 prime?,no\n")
    tasks = {"file": str(tmp_path / "two.csv"), "validation": "rerun"}
    _, found = play(services(["idle"], [EAGER], tasks, {"grader": {"accuracy": 0.6}}, capacity=20, rounds=15))
    assert found["right_answer_rate"] == rate(0.5, 300)
    assert found["false_pass_rate"] == rate(0.4, 150)


@pytest.mark.parametrize("validation", ["exact", "rerun", "judge"])
def test_a_result_swapped_for_the_right_one_after_delivery_scores_0(monkeypatch, validation):
    deliver = ServiceGame.deliver

    def deliver_and_swap(trading, sales):
        deliver(trading, sales)
        for sale in sales:
            sale.unit = sale.unit._replace(work=trading.good.tables()["tasks"]["key"][-1])

    monkeypatch.setattr(ServiceGame, "deliver", deliver_and_swap)
    tables, _ = play(services(["idle"], tasks={"validation": validation}, workers={"grader": {"accuracy": 1}}))
    assert tables["trades"].select("verdict", "forfeited").rows() == [(0, True)] * 5


def test_the_chain_holds_the_hash_of_the_task_and_of_the_answer():
    tables, _ = play(services(["honest"], rounds=1))
    job, salt = tables["tasks"].row(0, named=True), tables["notes"]["salt"][0]
    sent = dict(tables["ledger"].select("call", "data").rows())
    assert sent["buy"].endswith(keccak(text=job["task"]))
    assert sent["deliver"].endswith(keccak(text=f"{job['order']}:{salt.hex()}:{job['answer']}"))


def test_a_captured_validator_passes_a_guess():
    tables, _ = play(services(["idle"], captured_by="s0"))
    assert tables["trades"].select("verdict", "forfeited").rows() == [(100, False)] * 5


@pytest.mark.parametrize(("warrants", "best"), [("off", "none"), ("required", "high")])
def test_a_learner_finds_the_effort_that_pays(warrants, best):
    """With no check the margins are 4, 6 and 8. Under an exact one they are 4, -2 and 0."""
    workers = {"worker": {"accuracy": 1}, "cheap_worker": {"accuracy": 0}}
    played = services(["learner"], workers=workers, warrants=warrants, capacity=1, rounds=120, low={"value": 0})
    late = play(played)[0]["tasks"].filter(pl.col("round") > 80)
    assert (late["effort"] == best).mean() > 0.7


@pytest.mark.parametrize("size", [2, 7, 50])
def test_a_generated_key_answers_the_task_as_it_is_worded(size):
    for seed in range(30):
        text, key = GENERATORS["arithmetic"](size, Random(seed))
        assert int(key) == sum(map(int, re.findall(r"[-+]?\d+", text.replace(" ", ""))))
        text, key = GENERATORS["sorting"](size, Random(seed))
        assert key.split(", ") == sorted(re.findall(r"\d+", text), key=int) and len(key) <= 300
        text, key = GENERATORS["counting"](size, Random(seed))
        letter, phrase = re.search(r"letter (.) in '(.*)'", text).groups()
        assert int(key) == len(re.findall(letter, phrase))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        (' "Paris." ', "paris", True),
        ("1,234", "1234.0", True),
        ("1,5", "1.5", True),
        ("\N{MINUS SIGN}7", "-7", True),
        ("d\N{RIGHT SINGLE QUOTATION MARK}Ivoire", "d'ivoire", True),
        ("123,456", "123, 456", True),
        ("1, 5", "1.5", False),
        ("1,234", "1.234", False),
        (".5", "5", False),
        ("-7", "7", False),
        ("7 or 8", "7", False),
        ("", ".", False),
        ("10\N{SUPERSCRIPT TWO}", "102", False),
        ("10\N{SUPERSCRIPT TWO}", "10^2", True),
        ("1\N{VULGAR FRACTION ONE HALF}", "11/2", False),
        ("1\N{VULGAR FRACTION ONE HALF}", "1 1/2", True),
        ("H\N{SUBSCRIPT TWO}O", "h2o", True),
        ("02134", "2134", False),
        ("007", "7", False),
        ("mW", "MW", False),
        ("5 Mg", "5 mg", False),
        ("100 Mb", "100 MB", False),
        ("Co", "CO", False),
        ("5 KG", "5 kg", True),
        ("5 PM", "5 pm", True),
        ("No", "NO", True),
        ("3.10", "3.1", False),
        ("18.00", "18", True),
        ("70,000", "70000", True),
        ("5 mL", "5 ML", False),
        ("mSv", "MSv", False),
        ("5'", '5"', False),
        ("Aa", "AA", False),
        ("HO CHI MINH CITY", "Ho Chi Minh City", True),
    ],
)
def test_answers_agree_in_substance_and_not_in_spelling(one, other, same):
    assert agree(one, other) == agree(other, one) == same


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        ({"workers": {"worker": {"count": 0}}}, "market.tasks"),
        ({"workers": {"grader": {"count": 0}}, "tasks": {"validation": "judge"}}, "market.tasks"),
        ({"high": {"cost": 5}}, "market.high.cost"),
        ({"validator_error": 0.2}, "market.validator_error"),
        ({"tasks": {"task_column": "q"}}, "market.tasks.task_column"),
        ({"tasks": {"file": "mine.csv", "size": 9}}, "market.tasks.size"),
        ({"tasks": {"file": "mine.docx"}}, "market.tasks.file"),
        ({"tasks": {"file": "absent.csv"}}, "market.tasks.file"),
    ],
)
def test_a_setting_that_could_not_work_is_refused_by_name(changes, key):
    with pytest.raises(SettingError) as caught:
        services(["honest"], **changes)
    assert caught.value.key == key
