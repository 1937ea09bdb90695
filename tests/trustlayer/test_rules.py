"""Each rule against its closed form."""

import pytest

from trustlayer import TrustLayerError
from trustlayer.rules import Rating, make_rule
from trustlayer.rules.faults import try_rule

DAY = 86_400


def rule(name, *values, payment=None, **memory):
    made = make_rule(name, {"payment"}, **memory)
    for number, value in enumerate(values):
        made.observe(Rating(number, "agent", value, 0, payment))
    return made


def test_a_newcomer_has_no_mean_and_a_beta_of_one_half():
    assert [rule(name).score("agent", 0) for name in ("none", "mean", "beta", "paid")] == [None, None, 0.5, 0.5]


def test_one_unbounded_rating_moves_the_mean_anywhere_but_not_beta():
    n, mean, target = 10, 0.5, 0.9
    values = [mean] * n + [(n + 1) * target - n * mean]
    assert rule("mean", *values).score("agent", 0) == pytest.approx(target)
    assert rule("beta", *values).score("agent", 0) == pytest.approx((6 + 1) / (11 + 2))


@pytest.mark.parametrize(("fakes", "score"), [(8, 0.9), (98, 0.99)])
def test_fake_ratings_lift_beta_from_nothing_but_not_paid(fakes, score):
    assert rule("beta", *[1] * fakes).score("agent", 0) == pytest.approx(score)
    assert rule("paid", *[1] * fakes).score("agent", 0) == 0.5


def test_a_paid_score_needs_the_volume_that_theory_says():
    prior, target = 8, 0.9
    volume = prior * (2 * target - 1) / (1 - target)
    assert rule("paid", 1, 1, payment=volume / 2).score("agent", 0) == pytest.approx(target)


@pytest.mark.parametrize("window", [None, 100])
def test_evidence_halves_each_half_life(window):
    beta = rule("beta", 1, 1, 1, 1, half_life=3, window=window)
    beta.observe(Rating("late", "agent", 0, 3 * DAY))
    assert beta.score("agent", 6 * DAY) == pytest.approx((1 + 1) / (1 + 0.5 + 2))


def test_a_rating_leaves_the_window_without_a_trace():
    mean = rule("mean", 1e36, window=2)
    mean.observe(Rating("late", "agent", 0.25, DAY))
    assert [mean.score("agent", days * DAY) for days in (2, 3, 4)] == [5e35, 0.25, None]


def test_a_rule_is_refused_a_source_that_lacks_its_evidence():
    with pytest.raises(TrustLayerError, match="paid needs each rating's payment"):
        make_rule("paid", set())


def test_a_users_rule_is_found_by_file_or_module(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from trustlayer.rules import TrustRule\n"
        "class Last(TrustRule):\n"
        "    def observe(self, rating): self.last = rating.value\n"
        "    def score(self, agent, now, viewer=None): return self.last\n"
    )
    assert rule(f"{tmp_path}/mine.py:Last", 1, 0.3, half_life=7).score("agent", 0) == 0.3
    assert rule("trustlayer.rules:Mean", 1, 0).score("agent", 0) == 0.5


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("betta", "Did you mean 'beta'"),
        ("nowhere.py:Rule", "no file nowhere.py"),
        ("no_such_module:Rule", "ModuleNotFoundError"),
        ("trustlayer.rules:Meen", "Did you mean 'Mean'"),
        ("trustlayer.rules:Rating", "must be a subclass"),
        ("trustlayer.rules:TrustRule", "must define observe, score"),
    ],
)
def test_a_wrong_name_is_explained(name, message):
    with pytest.raises(TrustLayerError, match=message):
        rule(name)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def observe(self): pass", r"must define observe\(self, rating\)"),
        ("def weigh(self, rating): return 2 * rating.payment", r"TypeError: .*\n.*mine.py, line 3: def weigh"),
        ("def weigh(self, rating): return rating.payment.usd if rating.payment else 0", "no attribute 'usd'"),
        ("def score(self, *asked): return 100 * super().score(*asked)", "a score of 50. A market reads"),
        ("def score(self, *asked): super().score(*asked)", "score without a `return`"),
        ("def score(self, *asked):\n        if not asked: return None\n        0.5", "score without a `return`"),
        ("def score(self, *asked): 'We return it.'; score = 0.5", "score without a `return`"),
    ],
)
def test_a_fault_in_a_users_rule_is_named_and_placed(tmp_path, body, message):
    (tmp_path / "mine.py").write_text(f"from trustlayer.rules import Beta\nclass Mine(Beta):\n    {body}")
    with pytest.raises(TrustLayerError, match=message):
        try_rule(rule(name := f"{tmp_path}/mine.py:Mine"), name)
