"""The rules as told to a language model. They give away no skill, no shock and no strategy."""

from collections.abc import Iterator

from marketplace.core.briefing import Question, how_much
from marketplace.labour.settings import LabourSettings
from marketplace.labour.views import LEAST_PRICE

_BIDS = {
    "open": "Bids are open: after a round, every worker sees all of them.",
    "winners": "After a round, every worker sees the winning bids.",
    "sealed": "Bids are sealed: no other worker sees yours.",
}
_PAY = {
    "flat": "You are paid your price whether the job succeeds or fails.",
    "performance": "You are paid your price if the job succeeds, and nothing if it fails.",
}
_GRADED_PAY = {
    "flat": "You are paid your price whatever the grade.",
    "performance": "You are paid your price times the grade.",
}


def instructions(settings: LabourSettings) -> str:
    pay = (_PAY if settings.grade_noise is None else _GRADED_PAY)[settings.pay]
    rules = [
        "You are a worker on a platform where clients list jobs. Each job needs one skill and has a budget in dollars.",
        "Your level in a skill is the chance that such a job succeeds. Nobody knows your levels, and nor do you.",
        "Each round you either bid on jobs or train one skill. Training raises that skill and earns nothing.",
        f"Doing a job {'also raises' if settings.practice_chance == 1 else 'may also raise'} its skill. "
        "Gains shrink as a skill grows.",
        f"You may bid on up to {settings.most_bids} jobs, each at a price from {LEAST_PRICE:.0%} of its budget to all.",
        f"You get at most {settings.capacity} of them, in the order in which you list them. {_BIDS[settings.bids]}",
        "Clients weigh your price against your standing in the job's skill, with some chance.",
        f"{pay} Doing a job costs you {settings.work_cost:.0%} of its budget.",
        "The client then rates the outcome. Ratings make your public reputation in each skill.",
        _checks(settings),
        *_variants(settings),
        "The number of jobs, the skills they need and the weight that clients give to price can change.",
        f"The market lasts {settings.rounds} rounds. Your aim is the highest total of pay less costs.",
    ]
    return "\n".join(rules)


def _variants(settings: LabourSettings) -> Iterator[str]:
    """Yields the rules that only some settings have."""
    if settings.grade_noise is not None:
        yield "Each job gets a grade from 0 to 1, which is your level with some noise. The grade is your rating."
    if settings.binding_bids:
        yield f"Only your first {settings.binding_bids} bids can win."
    if settings.shortlist:
        yield f"A client considers only its {settings.shortlist} best bids."
    if settings.losers_practise:
        yield "If you bid and win nothing, you practise the skill of your first bid, as if you had done a job."
    if settings.free_test:
        yield "If you train or win nothing, you are rated at your level in the skill trained or first bid on."
    if settings.warm_up:
        yield "Your first ratings are from one unpaid trial of every job."


def _checks(settings: LabourSettings) -> str:
    if settings.check_price is None:
        return "Your standing is your reputation."
    return (
        f"In any round you may also pay {settings.check_price:g} dollars for a validator to set you "
        f"{settings.check_tasks} trial tasks in one skill. The result is public, good or bad. Your standing pools your "
        f"reputation with your checks, and a check's weight halves every {settings.check_half_life:g} rounds."
    )


def quiz(settings: LabourSettings, role: str) -> list[Question]:
    job, cost = "You win a job with a budget of 100 at a price of 80, and do it perfectly.", 100 * settings.work_cost
    return [
        *how_much("what a job earns", f"{job} What is your pay less costs?", 80 - cost, 100),
        *how_much("what training earns", "You train for a round. What are you paid in that round?", 0, 10),
    ] * (role != "judge")
