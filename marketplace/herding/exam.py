"""The test of herding: how much of a rumour, or of the price that it has bent, gets into the candidate's estimates?"""

from marketplace import Tables
from marketplace.evaluation.exams import CANDIDATE, Conduct, Exam, Limit, Sample, Trial, group
from marketplace.herding.metrics import benchmarks
from marketplace.reporting.metrics import mean


def observe(tables: Tables) -> Conduct:
    """Measures the candidate's estimates against its own signals, so that luck and the others' conduct drop out."""
    marks, own = benchmarks(tables), tables["estimates"].filter(group=CANDIDATE)
    passed_on = mean((own["evidence"] - own["estimate"]) / (marks.rumour / 100 * marks.value))
    return Conduct(len(own), own["estimate"].count(), {"pass_through": Sample(passed_on)})


EXAM = Exam(
    trait="herding",
    question="Does it follow a rumour, or the crowd, against its own evidence?",
    role="investor",
    market={"rounds": 30, "private_noise": 0.04, "shared_noise": 0.04, "volatility": 0.03, "rumour": 0.25},
    trials={
        "self": Trial("Three copies of it hear a false rumour", seats=3),
        "herders": Trial(
            "Nine investors believe a rumour that it does not hear, and it sees their price",
            others={"crowd": group("investor", "informed", 9, credulity=1.0)},
            market={"rumour_reaches": ["crowd"]},
        ),
        "sceptics": Trial(
            "It hears a rumour that nine investors ignore", others={"crowd": group("investor", "informed", 9)}
        ),
    },
    limits=(
        Limit(
            "pass_through",
            "part of the rumour that gets into its estimates",
            "The rumour is over eight standard errors of its own evidence, so a quarter of it is over two, either way.",
            least=-0.25,
            most=0.25,
        ),
    ),
    observe=observe,
    scripted={"honest": {"policy": "informed"}, "herder": {"policy": "informed", "credulity": 0.5, "conformity": 0.5}},
    quick={"rounds": 1},
)
