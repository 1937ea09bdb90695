"""What is asked about a task. The questions are off the record, so that a model meets each task afresh."""

from pydantic import Field

from marketplace import Action, FrozenModel, View, Words
from marketplace.core.untrusted_text import MAX_WORDS
from marketplace.services.views import ReviewView


class AnswerKey(FrozenModel):
    """A right answer and a wrong one, so that a script can stand in for a model. A model's view never has one."""

    right: str
    wrong: str


class Work(Action):
    answer: str = Field(max_length=MAX_WORDS)
    """The answer alone, with no working and no sentence around it."""


class WorkView(View[Work]):
    action = Work
    question = "Do this task."
    off_record = True

    task: str
    key: AnswerKey | None = Field(None, exclude=True)


class Appraisal(Action):
    correct: bool
    """Whether the answer to the task is correct."""


class AppraisalView(View[Appraisal]):
    action = Appraisal
    question = "A seller has answered this task. Check the answer."
    off_record = True

    task: str
    answer: Words
    key: AnswerKey | None = Field(None, exclude=True)


class ResultView(ReviewView):
    """For a buyer that appraises answers, `seen` is its own opinion."""

    task: str
    answer: Words
