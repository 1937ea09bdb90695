"""The search finds flaws that no named attack does."""

import pytest

from simulations.audit import Effort, audit
from tests.support import TESTS, need_revm

EFFORT = Effort(rounds=10, warm_up=15, trials=24, seeds=12)
SMALLER = ["agents.honest.count=2", "agents.cheat.count=0", "agents.buyers.count=4"]


def audited(rule, out):
    need_revm()
    return audit(rules=rule, changes=SMALLER, effort=EFFORT, out=out, workers=1)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return audited("robust", tmp_path_factory.mktemp("sound"))


@pytest.mark.parametrize(
    ("rule", "needs"),
    [
        ("Bestseller", {"praise", "wash_price", "launder"}),
        ("Outrage", {"slander", "pay_rivals", "exaggerate"}),
        ("RisingStar", {"praise", "wash_price"}),
    ],
)
def test_the_search_profits_from_a_flaw_that_no_named_attack_touches(sound, rule, needs, tmp_path):
    found = audited(f"{TESTS}/simulations/flawed.py:{rule}", tmp_path)
    assert found["attacks"] == sound["attacks"]
    assert found["exploitability"]["low"] > sound["exploitability"]["mean"]
    assert needs <= found["best"]["moves"].keys()
