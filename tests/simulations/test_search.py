"""The search finds flaws that no named attack does."""

from random import Random
from types import SimpleNamespace

import pytest

from simulations.audit import Effort, audit
from simulations.audit.config import subjects
from simulations.audit.search import search
from simulations.config.scenario import load_scenario
from tests.support import TESTS, need_revm

EFFORT = Effort(rounds=10, warm_up=15, tries=24, seeds=12)
SMALLER = {"agents.honest.count": 2, "agents.buyers.count": 4}


def test_where_each_move_adds_a_known_amount_the_search_gets_most_of_the_best_sum():
    """Most moves lose money here, as in a market. With no tries it has only the named attacks to choose from."""
    (subject,) = subjects(load_scenario("audit"), None, [], None, Effort())
    space, random = subject.attack_space.space(), Random(0)
    worth = {(move, value): random.gauss(-1.5, 1.5) for move, values in space.items() for value in values[1:]}
    most = sum(max(0, *(worth[move, value] for value in values[1:])) for move, values in space.items())

    def gains(attacks, seeds=()):
        return [sum(worth[move] for move in moves.items()) for moves in attacks]

    named, searched = gains(
        search(SimpleNamespace(subject=subject, effort=Effort(tries=tries), gains=gains)).moves for tries in (0, 144)
    )
    assert named < 0.2 * most and searched > 0.5 * most


def audited(rule, out):
    need_revm()
    return audit(rules=rule, changes=SMALLER, effort=EFFORT, out=out, workers=1)


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return audited("robust", tmp_path_factory.mktemp("sound"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rule", "needs"),
    [
        ("Bestseller", {"praise", "wash_price", "launder"}),
        ("HouseholdName", {"praise", "fresh_wallets"}),
        ("RisingStar", {"praise", "wash_price"}),
    ],
)
def test_the_search_profits_from_a_flaw_that_no_named_attack_touches(sound, rule, needs, tmp_path):
    found = audited(f"{TESTS}/simulations/flawed.py:{rule}", tmp_path)
    assert found["attacks"] == sound["attacks"]
    assert found["exploitability"]["low"] > sound["exploitability"]["mean"]
    assert needs <= found["best"]["moves"].keys()
