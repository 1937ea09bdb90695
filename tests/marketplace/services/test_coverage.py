"""The copy of a rule that tells the search how far it got."""

from random import Random

import pytest

from marketplace.services.coalition.coverage import Coverage
from marketplace.services.coalition.leads import Leads
from trustlayer.rules import DAY, Rating, make_rule
from trustlayer.rules.catalogue import RULES, rule_class

COUNTING = """
from trustlayer.rules import TrustRule
class Counting(TrustRule):
    count = 0
    def observe(self, rating):
        self.count += 1
    def score(self, agent, now, viewer=None):
        return 1 if 40 <= self.count < now else 0
"""


@pytest.mark.parametrize("name", RULES)
def test_the_copy_scores_as_the_rule_does(name):
    coverage, random = Coverage(rule_class(name)), Random(0)
    coverage.subject = "any"
    rules = [make_rule(one, {"payment", "funder"}, half_life=7) for one in (name, coverage.rule)]
    for day in range(60):
        rating = Rating(random.randrange(6), random.randrange(3), random.random(), day * DAY, 8, random.randrange(6))
        for rule in rules:
            rule.observe(rating)
        assert rules[0].score(0, day * DAY, 1) == rules[1].score(0, day * DAY, 1)
    assert type(rules[0]) is not type(rules[1])


def test_a_count_comes_nearer_to_its_threshold_and_then_passes_it(tmp_path):
    (tmp_path / "rule.py").write_text(COUNTING)
    coverage = Coverage(rule_class(f"{tmp_path / 'rule.py'}:Counting"))
    rule, coverage.subject, steps = coverage.rule(), "shop", []
    for rule.count in 1, 10, 30, 39, 41:
        rule.score(0, float("inf"))
        steps.append(coverage.distances())
    to_pass = [step[0, "shop", -1] for step in steps]
    assert to_pass == sorted(set(to_pass), reverse=True) and to_pass[-1] == 0
    assert len(steps[-1].keys() - steps[0].keys()) == 1  # the other branch


def test_each_case_of_a_match_and_a_threshold_from_numpy_are_goals(tmp_path):
    cases = "match agent:\n            case 'vip': return 1\n            case _: return numpy.float64(now) > 40"
    (tmp_path / "rule.py").write_text("import numpy" + COUNTING.partition("return 1 if")[0] + cases)
    coverage = Coverage(rule_class(f"{tmp_path / 'rule.py'}:Counting"))
    coverage.subject, goals = "shop", []
    for agent, now in ("vip", 0), ("other", 10), ("other", 30):
        coverage.rule().score(agent, now)
        goals.append(coverage.distances())
    assert goals[0] and goals[0].keys().isdisjoint(goals[1])
    assert sum(goals[2].values()) < sum(goals[1].values())


def test_a_lead_that_got_where_no_other_did_goes_first():
    leads = Leads(Random(0))
    for number in range(100):
        leads.offer(f"usual {number}", number, {"start": 0, "threshold": 9})
    leads.offer("rare", 100, {"start": 0, "threshold": 0})
    assert {leads.pick() for _ in range(20)} == {"rare"}
    assert {leads.pick() for _ in range(20)} == {"rare", "usual 0"}
