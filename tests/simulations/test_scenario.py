import pytest

from simulations.config.loading import BUNDLED
from simulations.config.scenario import load_scenario
from trustlayer import TrustLayerError

GOOD = """seeds = 10

[market]
kind = "services"
rounds = 150
trust_rule = "beta"
warrants = "off"        # off, optional or required; café

[agents.learners]
role = "seller"
policy = "learner"
count = 6

[agents.buyers]
role = "buyer"
policy = "bayesian"
count = 10

[arms.ratings]

[arms.warrants]
market.warrants = "optional"
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.toml").write_text(GOOD, "utf-8")
    return tmp_path / "mine.toml"


@pytest.mark.parametrize("shrink", [False, True])
@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_scenario_loads_and_says_what_it_asks(name, shrink):
    assert "?" in load_scenario(name, shrink=shrink).description


def test_a_scenario_can_keep_to_the_comparisons_that_it_names():
    pairs = load_scenario("warrants", ["compare_to_first=false"]).compare
    assert [(pair.arm, pair.against) for pair in pairs] == [("warrants", "ratings"), ("captured", "warrants")]


def test_an_arm_changes_only_its_own_keys_and_is_compared_with_the_first(file):
    scenario = load_scenario(file, ["market.high.cost=3.5", "market.trust_rule=paid", "seeds = 2"])
    ratings, warrants = (arm.market for arm in scenario.arms.values())
    assert ratings | {"warrants": "optional"} == warrants
    assert (scenario.seeds, ratings["trust_rule"]) == (2, "paid")
    assert ratings["high"] == {"cost": 3.5, "price": 8, "value": 12, "warrant": 8}
    assert [(pair.arm, pair.against) for pair in scenario.compare] == [("warrants", "ratings")]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_a_file_reads_the_same_however_an_editor_saved_it(file, encoding, newline):
    plain = load_scenario(file)
    file.write_bytes(GOOD.replace("\n", newline).encode(encoding))
    assert load_scenario(file) == plain


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("seeds", "seed", "seed: unknown key. Did you mean 'seeds'?"),
        ("rounds", "ronuds", "market.ronuds: unknown key. Did you mean 'rounds'?"),
        ("rounds = 150", "high.prise = 1", "market.high.prise: unknown key. Did you mean 'price'?"),
        ("150", '"150"', "market.rounds: must be a whole number, not '150'."),
        ("150", "0", "market.rounds: must be greater than or equal to 1, not 0."),
        ("rounds = 150", "gas_price = nan", "market.gas_price: must be a finite number, not nan."),
        ("rounds = 150", "challenge_fee = 1e-7", "market.challenge_fee: must have at most six decimals, not 1e-07."),
        ('"services"', '"service"', "market.kind: there is no market 'service'. Did you mean 'services'?"),
        ('"beta"', '"Beta"', "market.trust_rule: there is no trust rule 'Beta'. Did you mean 'beta'?"),
        ('"off"', "false", "market.warrants: must be 'off', 'optional' or 'required', not false."),
        ('"optional"', '"on"', "arms.warrants.market.warrants: must be 'off', 'optional' or 'required', not 'on'."),
        (
            "market.warrants",
            "warrants",
            "arms.warrants.warrants: unknown key. It belongs under market: write market.warrants.",
        ),
        (
            'market.warrants = "optional"',
            "agents.buyer.count = 1",
            "arms.warrants.agents.buyer: no group has this name. Did you mean 'buyers'?",
        ),
        (
            '"learner"',
            '"lerner"',
            "agents.learners.policy: there is no seller policy 'lerner'. Did you mean 'learner'?",
        ),
        ('"learner"', '"marketplace.services.policies.buyers:Naive"', "plays the role 'buyer'"),
        (
            '"seller"',
            '"vendor"',
            "agents.learners.role: there is no role 'vendor'. Choose from: seller, buyer, coalition",
        ),
        ('role = "seller"', "", "agents.learners.role: this key is required."),
        ('role = "seller"', 'rol = "seller"', "agents.learners.rol: unknown key. Did you mean 'role'?"),
        ("count = 6", "cuont = 6", "agents.learners.cuont: unknown key. Did you mean 'count'?"),
        ("count = 6", "count = 0", 'agents: the market has no seller. Add a group with role = "seller".'),
        ("count = 6", "count = 1999", "agents: 2009 agents are more than the limit of 2000."),
        ("rounds = 150", 'captured_by = "learner"', "market.captured_by: no sellers are named 'learner'. Did you mean"),
        ("[arms.ratings]", '[arms."../up"]', "arms.../up: a name must be"),
        ("[arms.ratings]", "[arms.Warrants]", "arms.warrants: another arm has this name in other letter case."),
        ("seeds = 10", 'compare = [{arm = "warants", against = "ratings"}]', "compare: there is no arm 'warants'."),
    ],
    ids=lambda text: text[:24],
)
def test_a_wrong_scenario_names_the_file_the_key_and_the_fix(file, right, wrong, message):
    file.write_text(GOOD.replace(right, wrong, 1), "utf-8")
    with pytest.raises(TrustLayerError) as caught:
        load_scenario(file)
    assert str(caught.value).startswith(str(file))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"beta"', "beta", "(at line 6, column 14). The line is 'trust_rule = beta'. Text needs straight quotes"),
        ('"beta"', "\u201cbeta\u201d", "Use straight quotes"),
        ('"beta"', r'"C:\Users\rule.py:Mine"', "forward slashes"),
        ('"beta"', r'"rules\trust.py:Mine"', "forward slashes"),
        ("150", "1,500", "with no commas"),
        ("150", "True", "in small letters"),
        ("seeds =", "seeds:", "KEY = VALUE"),
        ("seeds =", "seeds\xa0=", "no-break"),
        ("seeds", "```toml\nseeds", "Markdown fence"),
        ("[arms.ratings]", "[market]", "given twice"),
    ],
)
def test_a_slip_in_the_toml_is_told_its_own_fix(file, right, wrong, message):
    file.write_text(GOOD.replace(right, wrong, 1), "utf-8")
    with pytest.raises(TrustLayerError) as caught:
        load_scenario(file)
    assert message in str(caught.value).partition(str(file))[2]


@pytest.mark.parametrize(
    ("source", "change", "message"),
    [
        ("warants", "seeds=1", "Did you mean 'warrants'"),
        ("warrants", "seeds", "expected KEY=VALUE"),
        ("warrants", "rounds=5", "warrants with --set: rounds: unknown key. It belongs under market"),
        ("warrants", "market.round=5", "warrants with --set: market.round: unknown key. Did you mean 'rounds'"),
        ("warrants", "arms.rating.market.rounds=5", "arms.rating: no arm has this name. Did you mean 'ratings'"),
        ("deterrence", "agents.buyers.challenge_rate=1", "every arm sets its own"),
    ],
)
def test_a_wrong_name_or_change_is_explained(source, change, message):
    with pytest.raises(TrustLayerError, match=message):
        load_scenario(source, [change])


@pytest.mark.parametrize(
    ("body", "change", "message"),
    [
        ("def score(self, agent, now): return 1", "seeds=1", r"must define score\(self, agent, now, viewer"),
        ("def score(self, *asked): return float('nan')", "seeds=1", "scored agent 0 nan"),
        ("def __init__(self, weight): pass", "seeds=1", "Give each argument a default"),
        ("def __init__(self): pass", "market.rating_window=3", "has no window"),
    ],
)
def test_a_faulty_rule_is_refused_before_anything_runs(tmp_path, body, change, message):
    (tmp_path / "rule.py").write_text(f"from trustlayer.rules import Beta\nclass Mine(Beta):\n    {body}")
    with pytest.raises(TrustLayerError, match=rf"market\.trust_rule: .*{message}"):
        load_scenario("warrants", [f"market.trust_rule={tmp_path}/rule.py:Mine", change])


def test_the_end_of_several_keys_suggests_them_all():
    with pytest.raises(TrustLayerError, match="Did you mean 'rating_half_life' or 'check_half_life'"):
        load_scenario("labour", changes=["market.half_life=5"])
