"""A dispute's story says what happened, in the words of the good that was traded."""

import pytest

from marketplace.services import ServiceMarket
from tests.marketplace.services.policies import fixed, named
from tests.marketplace.services.test_tasks import services
from tests.support import arm

WRONG = {role: {"accuracy": 0} for role in ("worker", "cheap_worker")}
RIGHT = {role: {"accuracy": 1} for role in ("worker", "cheap_worker")}


def story(played):
    (told,) = ServiceMarket.stories(played.play(0))
    return told


@pytest.mark.parametrize(
    ("quality", "error", "title"),
    [
        ("low", 0, "A counterfeit is caught"),
        ("low", 1, "A validator misses a counterfeit"),
        ("high", 0, "A mistaken challenge fails"),
        ("high", 1, "An honest seller loses its warrant"),
    ],
)
def test_a_story_of_a_unit_is_named_for_its_grade_and_the_verdict(quality, error, title):
    market = {"warrants": "required", "validator_error": error, "rounds": 1}
    told = story(arm([fixed(quality=quality, warrant=True)], [named("Litigious")], **market))
    assert (told.title, told.outcome) == (title, f"Round 1, order 1: {quality} grade sold as high grade.")


@pytest.mark.parametrize(
    ("seller", "workers", "title", "outcome"),
    [
        ("honest", WRONG, "Honest work is wrong, and loses its warrant", "the model's work gave a wrong answer"),
        ("idle", WRONG, "A shirker is caught", "a guess gave a wrong answer"),
        ("cheat", RIGHT, "A mistaken challenge fails", "the cheaper model's work gave a right answer"),
    ],
)
def test_a_story_of_a_task_tells_effort_from_luck(seller, workers, title, outcome):
    told = story(services([seller], [named("Litigious")], workers=workers, rounds=1))
    assert told.title == title and outcome in told.outcome
    assert not any("grade" in step.text for step in told.steps)


def test_the_buyer_settles_with_a_seller_that_does_not_answer():
    told = story(arm(["cheat"], warrants="required", offline_rate=1, rounds=1))
    assert told.steps[-1][1:3] == ("b0-1", "settles: the warrant goes to the buyer")
