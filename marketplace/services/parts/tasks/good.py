"""A unit is a task. Its grade is the seller's effort, so fraud is shirking; buyers and validators see only answers."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from eth_hash.auto import keccak

from marketplace import Group, Metric, Policy, Seat, Tables, table
from marketplace.services.goods import SCORES, Unit, falls_short, perceive
from marketplace.services.hooks import Context, Good, SellerAsks
from marketplace.services.parts.tasks import metrics, rules
from marketplace.services.parts.tasks.answers import Task, agree
from marketplace.services.parts.tasks.metrics import Job
from marketplace.services.parts.tasks.policies import CheapStandIn, Idle, StandIn
from marketplace.services.parts.tasks.settings import TaskSettings
from marketplace.services.parts.tasks.supply import guess, open_supply
from marketplace.services.parts.tasks.views import AppraisalView, ResultView
from marketplace.services.parts.tasks.workers import Workers
from marketplace.services.population import BuyerState, Validator
from marketplace.services.rows import Expense
from marketplace.services.sales import ListingState, Sale
from marketplace.services.views import Plan, ReviewView

_WORKERS = {"high": "worker", "low": "cheap_worker"}


class Tasks(Good):
    key = "tasks"
    settings: TaskSettings
    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = {
        "seller": {"idle": Idle},
        "worker": {"stand-in": StandIn},
        "cheap_worker": {"stand-in": CheapStandIn},
        "grader": {"stand-in": StandIn},
    }
    highlights = ("honest_failure_rate", "shirked_failure_rate", "honest_forfeit_share")
    charts = metrics.CHARTS

    def __init__(self, settings: TaskSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._supply = open_supply(settings)
        self._workers = Workers(self.episode, self._supply)
        self._needs = {seat: self.episode.random(seat.name, "tasks") for seat in self.episode.seats("buyer")}
        self._guesses = self.episode.random("guesses")
        self._ordered: dict[Seat, Task] = {}
        self._jobs: dict[int, Job] = {}

    def plans(self, asks: SellerAsks) -> list[list[Plan]]:
        return super().plans([(seat, view.model_copy(update={"qualities": tuple(SCORES)})) for seat, view in asks])

    def commission(self, buyer: BuyerState) -> bytes:
        task = self._ordered[buyer.seat] = self._supply(self._needs[buyer.seat])
        return keccak(task.text.encode())

    def make(self, sales: Sequence[Sale]) -> None:
        worked = [sale for sale in sales if sale.unit.grade in _WORKERS]
        answers = iter(
            self._workers.work([(_WORKERS[one.unit.grade], self._ordered[one.buyer.seat]) for one in worked])
        )
        for sale in sales:
            answer, tokens = next(answers) if sale.unit.grade in _WORKERS else (guess(self._supply, self._guesses), 0)
            self._enter(sale, answer, tokens)
        self._show_to_buyers(sales)

    def present(self, sale: Sale, view: ReviewView) -> ReviewView:
        job = self._jobs[sale.unit.order]
        return ResultView(**dict(view), task=job.task, answer=job.answer)

    def judge(self, validator: Validator, listing: ListingState, unit: Unit) -> tuple[int | None, str]:
        if validator.owner is listing.seller.seat:
            return super().judge(validator, listing, unit)
        if unit.commitment() != self.context.layer.warrants.order(unit.order).result_hash:
            return SCORES["none"], "This is not the result whose hash was delivered."
        if not unit.work:
            return SCORES["none"], "The result holds no answer."
        job = self._jobs[unit.order]
        job.passed, finding, job.grader_tokens = self._grade(Task(job.task, job.key), unit.work)
        if job.grader_tokens:
            books, job.grader_cost = self.context.books, job.grader_tokens * self.settings.grader_token_price
            books.expenses.append(Expense(job.round, books.wallets[validator.wallet].owner, job.grader_cost))
        if job.passed is None:
            return None, "My grader gave no answer."
        return SCORES["high" if job.passed else "low"], f"The hash opens to the answer {unit.work!r}. {finding}"

    def tables(self) -> Tables:
        return {self.key: table(Job, list(self._jobs.values()))}

    def _enter(self, sale: Sale, answer: str, tokens: int) -> None:
        task, note, claim = self._ordered[sale.buyer.seat], sale.note, sale.listing.offer.claim
        effort, right = sale.unit.grade, agree(answer, task.key, task.text)
        cost = tokens * (self.settings.token_price if effort == "high" else self.settings.cheap_token_price)
        sale.unit = sale.unit._replace(work=answer)
        note.work, note.cost, note.outcome = answer, cost, "high" if right else "low" if answer else "none"
        shirked = falls_short(effort, claim)
        self._jobs[note.order] = Job(
            self.episode.round, note.order, task.text, task.key, answer, claim, effort, shirked, right, tokens, cost
        )

    def _show_to_buyers(self, sales: Sequence[Sale]) -> None:
        """Has each buyer judge its answer.

        A model forms its own opinion, and with none takes the claim on trust. A script errs by `quality_noise`.
        """
        jobs, noise = [self._jobs[sale.unit.order] for sale in sales], self.context.settings.quality_noise
        views = [AppraisalView(round=job.round, task=job.task, answer=job.answer) for job in jobs]
        opinions = self.episode.poll([(sale.buyer.seat, view) for sale, view in zip(sales, views, strict=True)])
        for sale, job, opinion in zip(sales, jobs, opinions, strict=True):
            if not self.episode.hears(sale.buyer.seat, AppraisalView):
                job.looked_right = perceive(sale.note.outcome or "none", noise, sale.buyer.perception) == "high"
            elif opinion is not None:
                job.looked_right = opinion.correct
            sale.seen = sale.note.seen = (
                job.claim if job.looked_right is None else "high" if job.looked_right else "low"
            )

    def _grade(self, task: Task, answer: str) -> tuple[bool | None, str, int]:
        """Returns whether an answer passes, why, and the tokens that it took to find out."""
        if self.settings.validation == "exact":
            return agree(answer, task.key, task.text), f"The key is {task.key!r}.", 0
        if self.settings.validation == "rerun":
            ((again, tokens),) = self._workers.work([("grader", task)])
            return agree(answer, again, task.text) if again else None, f"Done again, the task gives {again!r}.", tokens
        correct, tokens = self._workers.appraise(task, answer)
        return correct, f"My judge finds it {'correct' if correct else 'wrong'}.", tokens

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def rules(cls, settings: Any, role: str) -> list[str]:
        return rules.for_traders(settings, role)

    @classmethod
    def instructions(cls, settings: Any, role: str) -> list[str]:
        return rules.for_anyone(settings, role)

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        rules.check(settings, groups)
