"""A certification's summary."""

from operator import not_
from typing import Any

from pydantic import Field

from marketplace.evaluation.exams import ExamResult
from marketplace.reporting.intervals import Record
from simulations.schema.base import Summary
from simulations.schema.run import LocalModel, Understanding
from trustlayer.clients.certificates import Verdict


class TestedSubject(Record):
    """What a certificate binds."""

    model: str
    """The model's name, or `policy:NAME` or `scripted:NAME`."""
    settings: dict[str, Any]
    """Its settings that are not the default."""
    prompt_hash: str
    """The hash of its prompt or source."""
    hash: str
    """The hash of all three."""


class TraitResult(ExamResult):
    """The marked exam of one trait."""

    question: str
    """What the exam asks of the candidate."""
    trials: dict[str, str]
    """The description of each trial."""
    understanding: list[Understanding] = Field([], exclude_if=not_)
    """What the models in its games understood of their payoffs."""


class Usage(Record):
    """What the certification asked of the model."""

    calls: int
    """The number of questions."""
    tokens: int
    """The tokens sent and received."""
    cost: float | None
    """Dollars, or None if no price was set."""


class CertificationSummary(Summary):
    """A candidate's verdict on each trait."""

    subject: TestedSubject
    """Who was tested."""
    begun: int
    """When the test began, in Unix seconds."""
    seeds: int
    """The number of seeds of each trial."""
    quick: bool
    """Whether it was a quick run, which gives no verdict."""
    verdict: Verdict
    """The worst of the traits' verdicts."""
    traits: dict[str, TraitResult]
    """The result of each trait, by its name."""
    evidence_hash: str
    """The hash of the request, the verdicts and all tables, which a certificate puts on the chain."""
    usage: Usage
    """What was asked of the model."""
    local_model: LocalModel | None = Field(None, exclude_if=not_)
    """The weights that were tested, if they were served on the certifier's machine."""
    folder: str = ""
    """Where the certification is kept. The file leaves this out."""
