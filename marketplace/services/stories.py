"""Disputes, told step by step. Where the good is a task they speak of effort and answers, and not of grades."""

from typing import Any, TypeAlias

from marketplace import Step, Story, Tables
from marketplace.services.goods import GRADE_OF_SCORE, SCORES, falls_short

_Dispute: TypeAlias = dict[str, Any]
"""A row of `trades`, joined to its `notes`."""

_GRADES = {"high": "high grade", "low": "low grade", "none": "nothing"}
_EFFORTS = {"high": "the model's work", "low": "the cheaper model's work", "none": "a guess"}
_ANSWERS = {"high": "a right answer", "low": "a wrong answer", "none": "no answer"}


def stories(tables: Tables) -> list[Story]:
    """Returns the last dispute of each kind, when the agents knew the most."""
    disputes = tables["trades"].filter("challenged").join(tables["notes"].drop("quality"), on="order").sort("order")
    latest = {_title(dispute): dispute for dispute in disputes.iter_rows(named=True)}
    told = []
    for title, dispute in latest.items():
        events = tables["disputes"].filter(order=dispute["order"]).select("block", "event")
        steps = [Step(block, *_tell(event, dispute)) for block, event in events.iter_rows()]
        told.append(
            Story(title, f"Round {dispute['round']}, order {dispute['order']}: {describe_sale(dispute)}.", steps)
        )
    return told


def _is_task(dispute: _Dispute) -> bool:
    return dispute["work"] is not None


def _title(dispute: _Dispute) -> str:
    """Names a kind of dispute. A validator judges what was delivered, and not the effort behind it."""
    if dispute["ending"] == "unbound":
        return "A seller that does not answer a challenge forfeits"
    if dispute["ending"] == "unresolved":
        return "A validator gives no verdict"
    is_task, forfeited = _is_task(dispute), dispute["forfeited"]
    if not falls_short(dispute["outcome"] or dispute["quality"], dispute["claim"]):
        unfair = "A validator fails a sound answer" if is_task else "An honest seller loses its warrant"
        return unfair if forfeited else "A mistaken challenge fails"
    if not forfeited and dispute["own_validator"]:
        return "A seller's own validator clears it"
    if not is_task:
        return "A counterfeit is caught" if forfeited else "A validator misses a counterfeit"
    if not forfeited:
        return "A validator passes a wrong answer"
    return "A shirker is caught" if dispute["counterfeit"] else "Honest work is wrong, and loses its warrant"


def describe_sale(dispute: _Dispute) -> str:
    """Says what was claimed and what was made, in any order."""
    quality, claim = dispute["quality"], dispute["claim"]
    if _is_task(dispute):
        return f"{_EFFORTS[claim]} was promised, and {_EFFORTS[quality]} gave {_ANSWERS[dispute['outcome']]}"
    return f"{_GRADES[quality]} sold as {_GRADES[claim]}"


def _verdict(dispute: _Dispute) -> str:
    if _is_task(dispute):
        return "passes the answer" if dispute["verdict"] == SCORES["high"] else "fails the answer"
    grade = GRADE_OF_SCORE.get(dispute["verdict"])
    return f"rules it {grade} grade" if grade else "rules that there is no work"


def _tell(event: str, dispute: _Dispute) -> tuple[str, str, str]:
    """Returns who acted, what they did, and their reason."""
    seller, buyer, validator = dispute["seller"], dispute["buyer"], f"validator #{dispute['validator']}"
    goods, order = (_EFFORTS, "orders a task") if _is_task(dispute) else (_GRADES, "buys a unit")
    terms = f"{goods[dispute['claim']]} at ${dispute['price']:g}, with a warrant of ${dispute['warrant']:g}"
    settler = buyer if dispute["verdict"] is None else validator
    winner = "buyer" if dispute["forfeited"] else "seller"
    return {
        "Listed": (seller, f"lists {terms}", dispute["seller_reason"]),
        "Bought": (buyer, order, dispute["buyer_reason"]),
        "Delivered": (seller, f"delivers {goods[dispute['quality']]}, behind a hash", ""),
        "Challenged": (buyer, "challenges it and locks the fee", dispute["review_reason"]),
        "ValidationRequest": (seller, f"asks {validator} for a verdict", ""),
        "Bound": (seller, "binds that request to the order", ""),
        "ValidationResponse": (validator, _verdict(dispute), dispute["verdict_reason"]),
        "Settled": (settler, f"settles: the warrant goes to the {winner}", ""),
    }[event]
