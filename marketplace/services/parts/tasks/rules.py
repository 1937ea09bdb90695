"""The rules of real services as told to a model, and the markets in which they make no sense."""

from collections.abc import Sequence
from typing import Any

from marketplace import Group, SettingError
from marketplace.services.hooks import TRADERS
from marketplace.services.parts.tasks.settings import TaskSettings
from marketplace.services.parts.tasks.supply import open_supply
from marketplace.services.parts.tasks.workers import ROLES
from marketplace.services.prompts import selling_terms
from marketplace.services.settings import ServiceSettings

_SOLVE = "You are given one short task at a time. Answer it as accurately as you can."
_JUDGE = "You are shown a task and somebody's answer to it. Work the task out, and say whether that answer is correct."
_CHECKS = {
    "exact": "compares the answer with the true one",
    "rerun": "has a model do the task again, and compares the two answers",
    "judge": "asks a model whether the answer is correct",
}


def for_traders(settings: Any, role: str) -> list[str]:
    own, high, low = settings.tasks, settings.high, settings.low
    rules = [
        f"You are a {role} in a market where buyers order short tasks and sellers answer them.",
        "A claim of high grade promises the work of a good model, and one of low grade that of a cheaper model.",
        f"A correct answer is worth {high.value:g} to its buyer, and a wrong one {low.value:g}.",
    ]
    if role == "buyer":
        return [
            *rules,
            "Each round you may order one task. You see the answer after paying, and never the effort behind it.",
            "Nobody tells you whether it is correct: `seen` is high if you judged it correct, and low if not.",
        ]
    rules += [
        f"Each round you offer up to {settings.capacity} units of one task each, and choose your claim and quality.",
        f"Quality high runs the good model, at {own.token_price:g} a token. Quality low runs the cheaper one, at "
        f"{own.cheap_token_price:g} a token. Quality none sends a guess, at no cost. Either model can be wrong.",
        "Buyers see the answer after paying, and never the quality behind it. They can misjudge it.",
        f"The list price is {high.price:g} for a high claim and {low.price:g} for a low one.",
    ]
    return rules + selling_terms(settings)


def for_anyone(settings: Any, role: str) -> list[str]:
    validation = settings.tasks.validation
    if role in ROLES:
        return [_JUDGE if (role, validation) == ("grader", "judge") else _SOLVE]
    if role not in TRADERS or settings.warrants == "off":
        return []
    return [f"The validator {_CHECKS[validation]}. An answer that passes is high grade, and any other is low grade."]


def check(settings: Any, groups: Sequence[Group]) -> None:
    own, plain = settings.tasks, ServiceSettings()
    needed = {"worker": "runs the model", "cheap_worker": "runs the cheaper model"}
    if settings.warrants != "off" and own.validation != "exact":
        needed["grader"] = "grades for the validators"
    for role, job in needed.items():
        if not any(group.role == role for group in groups):
            raise SettingError("market.tasks", f'nobody {job}. Add a group with role = "{role}".')

    unused = {
        "high.cost": (settings.high.cost != plain.high.cost, "cost follows tokens. Set tasks.token_price"),
        "low.cost": (settings.low.cost != plain.low.cost, "cost follows tokens. Set tasks.cheap_token_price"),
        "validator_error": (settings.validator_error != plain.validator_error, "set the grader's accuracy"),
    }
    for key, (is_set, fix) in unused.items():
        if is_set:
            raise SettingError(f"market.{key}", f"has no effect beside market.tasks: {fix} instead.")
    for key in ("task_column", "answer_column") if own.file is None else ("generator", "size"):
        if getattr(own, key) != TaskSettings.model_fields[key].default:
            raise SettingError(f"market.tasks.{key}", f"has no effect {'with' if own.file else 'without'} a file.")
    open_supply(own)
