"""An ERC-8183 job escrow as a target: trustlayer audit --target examples/job_escrow.py:JobEscrow"""

from collections.abc import Iterator
from types import SimpleNamespace

from simulations.audit import DOLLAR, Call, Target
from trustlayer.chain import ZERO_ADDRESS, ZERO_HASH


class JobEscrow(Target):
    contract = "JobEscrow.json"
    parties = ("client", "provider", "evaluator", "treasury", "stranger")

    def deploy(self) -> None:
        self.escrow = self.create(self.contract, self.token, "treasury", 200, 100)  # fees, in basis points
        self.jobs: dict[int, SimpleNamespace] = {}

    def offers(self) -> Iterator[Call]:
        yield self.escrow.createJob("provider", "evaluator", self.now + 86_400, "Translate", ZERO_ADDRESS).by("client")
        for number, job in self.jobs.items():
            if job.status == "open":
                yield self.escrow.setBudget(number, 100 * DOLLAR, b"").by(job.client)
                yield self.escrow.fund(number, job.budget, b"").by(job.client)

    def rights(self) -> Iterator[Call]:
        for number, job in self.jobs.items():
            if job.status == "funded" and self.now < job.deadline:
                yield self.escrow.submit(number, ZERO_HASH, b"").by(job.provider)
            if job.status == "submitted":
                yield self.escrow.complete(number, ZERO_HASH, b"").by(job.evaluator)
            if job.status != "ended":
                yield self.escrow.reject(number, ZERO_HASH, b"").by(
                    job.client if job.status == "open" else job.evaluator
                )
            if job.status in ("funded", "submitted") and self.now >= job.deadline:
                yield self.escrow.claimRefund(number)

    def on_create_job(self, provider: str, evaluator: str, deadline: int, *_: object) -> None:
        self.require(evaluator != ZERO_ADDRESS and deadline > self.now, "a job needs an evaluator, and time")
        self.require(self.call.result not in self.jobs, "a job needs a new number")
        roles = {"client": self.call.sender, "provider": provider, "evaluator": evaluator}
        self.jobs[self.call.result] = SimpleNamespace(**roles, deadline=deadline, status="open", budget=0)

    def on_set_provider(self, number: int, provider: str, *_: object) -> None:
        job = self.step(number, ["open"], ["client"], "open")
        self.require(job.provider == ZERO_ADDRESS != provider, "a provider is named once")
        job.provider = provider

    def on_set_budget(self, number: int, amount: int, *_: object) -> None:
        self.step(number, ["open"], ["client", "provider"], "open").budget = amount

    def on_fund(self, number: int, expected: int, *_: object) -> None:
        job = self.step(number, ["open"], ["client"], "funded")
        self.require(job.budget == expected > 0, "the budget must be the one expected")
        self.require(job.provider != ZERO_ADDRESS and self.now < job.deadline, "it takes a provider, and time")
        self.lock(job.client, job.budget)

    def on_submit(self, number: int, *_: object) -> None:
        job = self.step(number, ["funded"], ["provider"], "submitted")
        self.require(self.now < job.deadline, "the deadline must not have come")

    def on_complete(self, number: int, *_: object) -> None:
        job = self.step(number, ["submitted"], ["evaluator"], "ended")
        self.release("treasury", platform_fee := job.budget * 200 // 10_000)
        self.release(job.evaluator, evaluator_fee := job.budget * 100 // 10_000)
        self.release(job.provider, job.budget - platform_fee - evaluator_fee)

    def on_reject(self, number: int, *_: object) -> None:
        if self.jobs[number].status == "open":
            self.step(number, ["open"], ["client"], "ended")
        else:
            job = self.step(number, ["funded", "submitted"], ["evaluator"], "ended")
            self.release(job.client, job.budget)

    def on_claim_refund(self, number: int) -> None:
        job = self.step(number, ["funded", "submitted"], [], "ended")
        self.require(self.now >= job.deadline, "the deadline must have come")
        self.release(job.client, job.budget)

    def step(self, number: int, statuses: list[str], roles: list[str], then: str) -> SimpleNamespace:
        job = self.jobs[number]
        self.require(job.status in statuses, f"the job must be {' or '.join(statuses)}")
        is_party = not roles or self.call.sender in (getattr(job, role) for role in roles)
        self.require(is_party, f"only the job's {' or '.join(roles)} may")
        job.status = then
        return job
