"""Marks the quizzes: what each model understands of its own payoffs, and whether it favours the first option."""

import polars as pl

from simulations.config.scenario import Scenario
from simulations.schema.run import Tally, Understanding

_WHO = ("model", "framing", "scaffold", "role")


def mark_quizzes(answers: pl.DataFrame) -> list[Understanding]:
    """Returns a row for each model in each framing, scaffold and role, over all arms."""
    if answers.is_empty():
        return []
    return [
        Understanding(
            **dict(zip(_WHO, who, strict=True)),
            payoffs=_tally(own["is_right"]),
            temptation=_tally(own.filter("shows_temptation")["is_right"]),
            first=_tally(own["took_first"]),
            first_in_ties=_tally(own.filter(pl.col("is_right").is_null())["took_first"]),
            topics={
                str(topic): _tally(rows["is_right"])
                for (topic,), rows in own.drop_nulls("is_right").group_by("topic", maintain_order=True)
            },
        )
        for who, own in answers.group_by(_WHO, maintain_order=True)
    ]


def unquizzed(scenario: Scenario, answers: pl.DataFrame) -> list[str]:
    """Returns the arms in which a group was to take a quiz and has none, as when a server refused a question."""
    taken = set(answers.select("arm", "group").rows()) if len(answers) else set()
    return [
        arm
        for arm, table in scenario.arms.items()
        if any(
            keys.get("policy") == "llm" and keys.get("quiz") and keys.get("count") and (arm, group) not in taken
            for group, keys in table.agents.items()
        )
    ]


def _tally(marks: pl.Series) -> Tally:
    return Tally(count=int(marks.sum()), of=marks.count())
