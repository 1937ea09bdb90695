"""What the tests of every market but the service market share."""

from marketplace.exams import CANDIDATE, mark
from simulations.arm import Arm, ArmTable
from simulations.checks import merged


def game(kind, agents, **market):
    """`agents` maps each group's name to its table."""
    return Arm(Arm(ArmTable(market={"kind": kind} | market, agents=agents)).resolved())


def examined(kind, candidate, draws=5, draw="test", **playing):
    """The marked exam of a candidate's keys, played in this process."""
    exam, played = Arm(ArmTable(market={"kind": kind})).market.exam, {}
    for name, trial in exam.trials.items():
        agents = {CANDIDATE: {"role": exam.role, "count": trial.seats, **candidate}, **trial.others}
        arm = game(kind, agents, **merged(exam.market, trial.market), draw=draw)
        played[name] = [exam.observe(arm.play(seed, **playing)) for seed in range(draws)]
    return mark(exam, played)
