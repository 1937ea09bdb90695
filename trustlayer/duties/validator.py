"""A validator's loop: gets the work, checks it against its hash, has it judged, and answers."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import floor

from trustlayer.chain import Address, Chain
from trustlayer.chain.abi.artifact import Event
from trustlayer.clients.orders import Order, Status
from trustlayer.clients.warrants import MAX_PUBLISHED_BYTES
from trustlayer.duties.duty import EventsByKey, LogDuty, Task
from trustlayer.duties.hearing import HANG, Hearing, ask_once, ask_with_controls
from trustlayer.duties.judges import Case, Failure, ProcessJudge, ThreadJudge
from trustlayer.errors import TooHeavy, TrustLayerError, Unavailable, Unreadable, printable
from trustlayer.layer import TrustLayer
from trustlayer.offchain.documents import MAX_URL, as_bytes, inline, is_uri
from trustlayer.offchain.fetch import Fetcher, is_remote

_log = logging.getLogger("trustlayer")
_ATTEMPTS = 3
_REQUESTS_A_STEP = 5  # anyone can file slow ones for free, and disputes must not wait behind them
_REQUEST_SECONDS = 600  # that a judge has for a request, which has no window
_PASSED_CASES = 3  # that are tried as controls


@dataclass
class _Dispute:
    """What has been tried for a bound order. Times are shares of its verdict window.

    The `score` is kept, so that a send that fails does not ask a costly or fickle judge again.
    """

    deadline: int
    fetches: int = 0
    next_fetch: float = 0
    missing_since: float | None = None
    case: Case | None = None
    hearing: Hearing | None = None
    next_hearing: float = 0
    failure: Failure | None = None
    score: int | None = None


class ValidatorLoop(LogDuty):
    """Answers the disputes and requests that name `validator`, with the scores that `judge` gives, from 0 to 100.

    `judge` is a function of a `Case`, which runs in a thread, or its name as `FILE.py:NAME`, which runs in a child
    process. Only the second outlives a judge that crashes or locks the interpreter.

    A dispute is answered only once it is bound, as an earlier answer would cost the seller its warrant, and is then
    settled, which pays the fee. From halfway through the verdict window, work scores 0 if the seller is why it cannot
    be had, or if it makes the judge fail while control cases do not. `control` is good work to use as one. While the
    judge, the gateways or the network are down there is no verdict. With a `fallback`, that is the verdict whenever the
    judge fails, whatever the cause.

    Any other request is answered, under `tag`, if its URI gives the bytes that it is the hash of. Nobody pays for
    those, so `disputes_only` leaves them alone.
    """

    def __init__(
        self,
        layer: TrustLayer[Chain],
        validator: Address,
        judge: Callable[[Case], int] | str,
        *,
        tag: str = "",
        disputes_only: bool = False,
        control: bytes | str | None = None,
        fallback: int | None = None,
        fetcher: Fetcher | None = None,
    ) -> None:
        super().__init__(layer, validator)
        if fallback is not None and (type(fallback) is not int or not 0 <= fallback <= 100):
            raise TrustLayerError(f"a fallback is a whole number from 0 to 100, not {fallback!r}")
        self._judge = ProcessJudge(judge) if isinstance(judge, str) else ThreadJudge(judge)
        self._tag = tag
        self._disputes_only = disputes_only
        self._control = None if control is None else as_bytes(control)
        self._fetcher = fetcher or Fetcher()
        self._fallback = fallback
        self._requests, self._answered, self._bound, self._settled = (EventsByKey() for _ in range(4))
        self._attempts = Counter[bytes]()
        self._disputes: dict[bytes, _Dispute] = {}  # by request, as the next
        self._hearings: dict[bytes, Hearing] = {}  # outside disputes

    @property
    def is_judging(self) -> bool:
        """Whether a step has left the judge at work, so that a later one has its answer to send."""
        hearings = [*self._hearings.values(), *(dispute.hearing for dispute in self._disputes.values())]
        return any(hearing is not None and hearing.conclusion is None for hearing in hearings)

    def _notice(self) -> None:
        super()._notice()
        for hearing in self._hearings.values():
            hearing.advance()  # even if its request is no longer due, so that it ends
        now = self.layer.chain.now() if self._disputes else 0
        for request in [request for request, dispute in self._disputes.items() if dispute.deadline < now]:
            if overtaken := self._disputes.pop(request).hearing:
                overtaken.stop()

    def _read(self, first: int, last: int | None) -> None:
        market = self.layer.warrants if self.layer.deployment.warrants else None
        # These come first, so that each one's request is found.
        bound = list(market.find_between("Bound", first, last)) if market else []
        find = partial(self.layer.validation.find_between, validatorAddress=self.sender)
        self._requests.refresh(first, last, find("ValidationRequest", first, last), "requestHash")
        self._answered.refresh(first, last, find("ValidationResponse", first, last), "requestHash")
        self._settled.refresh(first, last, market.find_between("Settled", first, last) if market else (), "orderId")
        self._bound.refresh(first, last, bound, "orderId")
        if not self._read_from:  # until then, an order's request may be in a block that is yet to be read
            for order in [one for one, event in self._bound.items() if event.args["requestHash"] not in self._requests]:
                del self._bound[order]
            for order in self._settled.keys() - self._bound:
                del self._settled[order]

    def _lacks_history(self) -> bool:
        try:
            return len(self.layer.validation.read("getValidatorRequests", self.sender)) > len(self._requests)
        except TooHeavy:
            return True

    def _urgent_tasks(self) -> Iterator[Task]:
        for order, bound in sorted(self._bound.items(), key=lambda item: item[1].block):
            if order not in self._settled and (request := self._requests.get(bound.args["requestHash"])):
                yield f"order {order}", partial(self._rule, order, request.args["requestURI"])

    def _other_tasks(self) -> Iterator[Task]:
        disputed = {event.args["requestHash"] for event in self._bound.values()}
        due = [
            request
            for request, event in self._requests.items()
            if not (self._disputes_only or request in disputed or request in self._answered)
            and event.args["requestURI"]
            and self._attempts[request] < _ATTEMPTS
        ]
        for request in sorted(due, key=self._attempts.__getitem__)[:_REQUESTS_A_STEP]:
            yield f"request 0x{request.hex()}", partial(self._answer, request)

    def _rule(self, number: int, uri: str) -> str | None:
        market, verdict = self.layer.warrants, ""
        order = market.order(number)
        if order.status != Status.BOUND:
            return None
        if not market.can_settle(number):
            if (score := self._give_verdict(number, order, uri)) is None:
                return None
            verdict = f"scored {score}, and "
        if not market.can_settle(number):
            return f"{verdict}left to whoever settled it first"
        return f"{verdict}settled as {market.settle(number, sender=self.sender).name.lower()}"

    def _give_verdict(self, number: int, order: Order, uri: str) -> int | None:
        market = self.layer.warrants
        dispute = self._disputes.setdefault(order.request_hash, _Dispute(order.deadline))
        if dispute.case is None:
            work: bytes | Unreadable | None = market.result(number)
            if work is None and (work := self._fetch_work(dispute, order, uri)) is None:
                return None
            if isinstance(work, Unreadable):
                why = inline(f"The result cannot be had: {printable(str(work))}".encode(), "text/plain")
                market.give_verdict(number, 0, uri=why, sender=self.sender)
                return 0
            dispute.case = self._make_case(number, work)
        if dispute.score is None:
            dispute.score = self._hear(dispute, dispute.case)
        if dispute.score is not None:
            published = _choose_uri(dispute.case.work, uri)
            market.give_verdict(
                number, dispute.score, uri=published, response_hash=order.result_hash, sender=self.sender
            )
        return dispute.score

    def _fetch_work(self, dispute: _Dispute, order: Order, uri: str) -> bytes | Unreadable | None:
        """Returns the work, or the error for which the seller must now answer, or None to try again later."""
        elapsed = self._elapsed(dispute)
        if dispute.fetches >= _ATTEMPTS and elapsed < dispute.next_fetch:  # or we would get ourselves throttled
            return None
        dispute.fetches += 1
        dispute.next_fetch = _next_tick(elapsed, 64)
        found = self._try_fetch(dispute, order, uri)
        if isinstance(found, bytes):
            return found
        if dispute.missing_since is None:
            dispute.missing_since = elapsed
        # A server may fail for a moment, just as the loop restarts. Late in the window there is no time to find out.
        may_recover = isinstance(found, Unavailable) and elapsed < min(dispute.missing_since + 1 / 8, 7 / 8)
        if elapsed < 1 / 2 or may_recover:
            return None
        # Once more, as an outage may have ended between the fetch and its check.
        return self._try_fetch(dispute, order, uri)

    def _try_fetch(self, dispute: _Dispute, order: Order, uri: str) -> bytes | Unreadable:
        """Returns the work, or an error that is the seller's fault. Raises one that is ours."""
        try:
            return self._fetcher.fetch(uri, order.result_hash)
        except Unreadable as error:
            if self._fetcher.is_outage(error):
                dispute.missing_since = None
                raise Unavailable(f"no verdict while our gateways or network are down ({error})") from error
            return error

    def _hear(self, dispute: _Dispute, case: Case) -> int | None:
        """Returns the score, once there is one. Raises each time that the judge fails and the work is not to blame."""
        elapsed, last = self._elapsed(dispute), dispute.failure
        is_late = elapsed >= 1 / 2
        if dispute.hearing is None:
            if last and is_late and self._fallback is not None:
                return self._fallback
            if elapsed < dispute.next_hearing:
                return None
            if is_late and self._fallback is None:
                passed = self._find_passed(case)
                if not passed and elapsed < 7 / 8 and self._has_unread_history():
                    return None  # it may hold a better control than made-up work
                questions = ask_with_controls(case, last, passed)
            else:
                questions = ask_once(case)
            dispute.next_hearing = _next_tick(elapsed, 32 if is_late else 8)
            # A sixth, so that work which first appears halfway through can hang twice, with time left to say so.
            limit, hung = self.layer.warrants.terms.verdict_window // 6, case if last and last.kind == HANG else None
            dispute.hearing = Hearing(questions, self._judge.start, self.layer.chain.now, limit, hung)
        if (outcome := dispute.hearing.advance()) is None:
            return None
        dispute.hearing = None
        if not isinstance(outcome, Failure):
            return outcome
        dispute.failure = outcome
        if is_late and self._fallback is not None:
            return self._fallback
        if is_late and outcome.points_to_work:
            _log.warning("order %d: the work scores 0, as it is why %s", case.order, outcome.message)
            return 0
        error = TrustLayerError(outcome.message)
        if is_late:
            error.hint = "no control case shows the work to be the cause; if the judge is up, give it one as --control"
        raise error

    def _find_passed(self, case: Case) -> list[Case]:
        """Returns the user's control, and the cases that we scored highest, which the chain has after a restart."""
        passed = [] if self._control is None else [case._replace(work=self._control)]
        answers = [one for key, one in self._answered.items() if one.args["response"] > 0 and key in self._requests]
        for answer in sorted(answers, key=self._rank_as_control)[: _PASSED_CASES - len(passed)]:
            with suppress(Unreadable):
                passed.append(self._recall_case(answer))
        return passed

    def _rank_as_control(self, answer: Event) -> tuple[bool, int, int]:
        """Ranks work as a control for the judge.

        Work that is on the chain comes first, or a cheat could take the controls away with its own server.
        """
        uri = answer.args["responseURI"] or self._requests[answer.args["requestHash"]].args["requestURI"]
        return is_remote(uri), -answer.args["response"], answer.block

    def _has_unread_history(self) -> bool:
        return self._read_from > self.layer.deployment.first_block and self._lacks_history()

    def _recall_case(self, answer: Event) -> Case:
        request, market = answer.args["requestHash"], self.layer.warrants
        uri = self._requests[request].args["requestURI"]
        for number, bound in self._bound.items():
            if bound.args["requestHash"] == request:
                work = market.result(number) or self._fetcher.fetch(
                    answer.args["responseURI"] or uri, market.order(number).result_hash
                )
                return self._make_case(number, work)
        return Case(answer.args["agentId"], self._fetcher.fetch(uri, request))

    def _make_case(self, number: int, work: bytes) -> Case:
        market = self.layer.warrants
        listing = market.listing(market.order(number).listing)
        for bought in market.find_back("Bought", orderId=number):
            return Case(listing.agent, work, number, listing.claim, bought.args["taskHash"])
        raise Unreadable(f"the node's logs do not show the purchase of order {number}")

    def _elapsed(self, dispute: _Dispute) -> float:
        window = self.layer.warrants.terms.verdict_window
        return (self.layer.chain.now() - dispute.deadline + window) / window

    def _answer(self, request: bytes) -> str | None:
        if request not in self._hearings:
            if any(hearing.conclusion is None for hearing in self._hearings.values()):
                return None  # one at a time, as anyone can file work that hangs the judge
            agent, uri = (self._requests[request].args[key] for key in ("agentId", "requestURI"))
            try:
                case = Case(agent, self._fetcher.fetch(uri, request))
            except Unreadable as error:
                self._attempts[request] += 1
                if self._attempts[request] < _ATTEMPTS:  # it may be a dispute that is about to be bound
                    return None
                raise Unreadable(f"left unanswered, as {error}") from error
            self._hearings[request] = Hearing(ask_once(case), self._judge.start, self.layer.chain.now, _REQUEST_SECONDS)
        if (outcome := self._hearings[request].advance()) is None:
            return None
        self._attempts[request] += 1
        if isinstance(outcome, Failure):
            del self._hearings[request]
            if outcome.kind == HANG:
                self._attempts[request] = _ATTEMPTS
            raise TrustLayerError(outcome.message)
        self.layer.validation.respond(request, outcome, tag=self._tag, sender=self.sender)
        del self._hearings[request]  # only now, so that a send that fails does not ask the judge again
        return f"scored {outcome}"


def _next_tick(elapsed: float, ticks: int) -> float:
    """Returns the next multiple of 1 / `ticks` after `elapsed`."""
    return (floor(elapsed * ticks) + 1) / ticks


def _choose_uri(work: bytes, served_at: str) -> str:
    """Returns where a verdict says the work is. The seller wrote `served_at`, so it must not make the verdict fail."""
    if len(work) <= MAX_PUBLISHED_BYTES:
        return inline(work)
    return served_at if is_uri(served_at) and len(served_at) <= MAX_URL else ""
