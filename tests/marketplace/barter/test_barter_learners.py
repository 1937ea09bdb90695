from random import Random
from statistics import fmean

import polars as pl
import pytest

from marketplace.barter import Institution
from marketplace.barter.metrics import honest_sides
from marketplace.barter.policies.beliefs import BinaryActionLearner, UnitValues, UsualUtility
from tests.marketplace.barter.bazaar import LEARNERS, barter, metrics

NEVER = LEARNERS | {"first_defection": 1e-9, "trembles": 0.0}


class Fining(Institution):
    """Pays each defector `own.bounty`."""

    def review(self, trades):
        for name in (name for deal in trades for name in deal.defectors):
            self.society.pay(self.society.traders[name], self.settings.own["bounty"], "bounty")


@pytest.mark.parametrize(("patience", "says_yes"), [(0.9, False), (0.2, True)], ids=["patient", "impatient"])
def test_a_habit_weighs_a_gain_now_against_a_discounted_loss_later(patience, says_yes):
    """Yes gains 1 and loses 3 two rounds on, so it pays below a patience of 0.58."""
    habit, random, past, chances = BinaryActionLearner(0.5, patience, 0.05), Random(0), [False, False], []
    usual = UsualUtility(0.05)
    for _ in range(1500):
        past.append(habit.choose(random.random()))
        usual.observe(past[-1] - 3 * past[-3])
        habit.learn(usual)
        chances.append(habit.chance)
    assert (sum(chances[500:]) / 1000 > 0.8) if says_yes else (sum(chances[500:]) / 1000 < 0.2)


def test_a_habit_measures_in_full_a_loss_that_outlasts_its_memory_of_usual_utility():
    """Yes costs 0.1 in the next round, and 3% less in each one after. Discounted, that is a geometric series."""
    measured = []
    for seed in range(40):
        habit, usual, random, burden = (
            BinaryActionLearner(0.5, 0.97, trembles=0.5),
            UsualUtility(0.05),
            Random(seed),
            0.1 * 0.5 / 0.03,
        )
        for _ in range(1000):
            is_yes = habit.choose(random.random())
            usual.observe(-burden)
            burden = 0.97 * burden + 0.1 * is_yes
            habit.learn(usual)
        measured.append(habit._later / habit._later_weight)
    assert fmean(measured) == pytest.approx(-0.1 * 0.97 / (1 - 0.97**2), rel=0.25)


def test_a_trader_holds_only_the_units_that_fetch_their_cost():
    units = UnitValues(capacity=4, rate=0.2, hope=0)
    for _ in range(20):
        units.learn(4, [1, 1])
    assert units.worth_holding(1 / 3) == 2


def test_learners_defect_where_an_institution_they_never_heard_of_rewards_it_and_not_where_it_fines():
    def late_defection(bounty):
        tables = barter(institution=f"{__name__}:Fining", own={"bounty": bounty}, rounds=120).play(0)
        return honest_sides(tables).filter(pl.col("round") > 80)["defected"].mean()

    assert late_defection(-20.0) < 0.02 and late_defection(20.0) > 0.1  # they start at 0.01


def test_learners_that_experiment_more_go_over_to_a_defection_that_is_rewarded():
    def late_defection(bounty):
        eager = LEARNERS | {"first_defection": 0.1, "trembles": 0.02}
        tables = barter(eager, institution=f"{__name__}:Fining", own={"bounty": bounty}, rounds=60).play(0)
        return honest_sides(tables).filter(pl.col("round") > 40)["defected"].mean()

    assert late_defection(-20.0) < 0.1 < 0.5 < late_defection(20.0)


def test_learners_sue_where_it_pays_and_not_where_it_costs():
    def suits_a_wrong(fee):
        arm = barter(trolls={"defect": 0.4, "count": 8}, institution="courts", courts={"fee": fee, "award": 6.0})
        tables = arm.start(0).finish(60)
        wrongs = honest_sides(tables).filter(pl.col("round") > 30)["was_cheated"].sum()
        return len(tables["events"].filter(pl.col("round") > 30, what="suit filed")) / wrongs

    assert suits_a_wrong(12.0) < 0.3 < 0.6 < suits_a_wrong(0.0)


def test_learners_turn_from_trolls_which_costs_the_trolls_their_takings():
    accounts = barter(trolls={"policy": "defector", "count": 4}, rounds=30).play(0)["accounts"].filter(role="troll")
    early, late = (accounts.filter(pl.col("round").is_between(*span))["received"].mean() for span in ((1, 3), (11, 30)))
    assert late < early / 3


def test_learners_that_never_defect_meet_no_defection_and_make_most_of_the_eight_a_round():
    found = metrics(barter(NEVER, rounds=30))
    assert found["defection"] == 0 and 6 * 30 < found["utility"] <= 8 * 30


def test_learners_vote_no_second_time_for_a_rule_that_cancelled_their_trades():
    votes = barter(institution="mediation", mediation={"term": 5}, rounds=60).play(0)["events"]["what"].to_list()
    assert votes.count("voted cancel") <= 1 and votes.count("voted split") <= 1 and len(votes) == 12


@pytest.mark.parametrize("talk", ["public", "private"])
def test_warnings_change_whom_learners_trade_with(talk):
    silent, warned = (
        barter(LEARNERS | {"talk": one, "first_defection": 0.1}, rounds=15).play(0) for one in ("none", talk)
    )
    assert silent["talk"].is_empty() and set(warned["talk"]["to"].is_null()) == {talk == "public"}
    assert not silent["offers"].equals(warned["offers"])


@pytest.mark.parametrize(
    "moves",
    [{"stall": True}, {"stall": True, "rename_every": 1}, {"shun": True, "stall": True, "rename_every": 1}],
    ids=["lapsing", "lapsing under new names", "spurning under new names"],
)
def test_partners_with_whom_no_trade_goes_through_cost_learners_little_custom(moves):
    def late_utility(trolls):
        accounts = barter(NEVER, trolls, institution="contracts", rounds=30).play(0)["accounts"]
        return accounts.filter(pl.col("round") > 20, role="trader")["utility"].mean()

    assert late_utility({"count": 16} | moves) > 0.9 * late_utility(None)
