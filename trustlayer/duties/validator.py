"""A validator's loop: gets the work, checks it against its hash, has it judged, and answers."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from trustlayer.chain import Address, Chain
from trustlayer.documents import inline
from trustlayer.duties.duty import Duty, EventsByKey
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.fetch import Fetcher
from trustlayer.layer import TrustLayer
from trustlayer.orders import Order, Status
from trustlayer.warrants import MAX_PUBLISHED_BYTES

_ATTEMPTS = 3
_REQUESTS_A_STEP = 5  # anyone can file slow ones for free, and disputes must not wait behind them


class Case(NamedTuple):
    """`work` matches the hash on the chain, and is a stranger's bytes. The last three are set for a dispute."""

    agent: int
    work: bytes
    order: int | None = None
    claim: int | None = None
    task_hash: bytes | None = None


class ValidatorLoop(Duty):
    """`judge` scores a case from 0 to 100.

    A dispute is answered only once it is bound, as an earlier answer would cost the seller its warrant, and is then
    settled, which pays the fee. Its work scores 0 if it still cannot be had halfway through the verdict window.
    A judge that fails is asked four times by then. After that the verdict is `fallback`, or there is none, which
    leaves the warrant with the seller.

    Any other request is answered, under `tag`, if its URI gives the bytes that it is the hash of. Nobody pays for
    those, so `disputes_only` leaves them alone.
    """

    def __init__(
        self,
        layer: TrustLayer[Chain],
        validator: Address,
        judge: Callable[[Case], int],
        *,
        tag: str = "",
        disputes_only: bool = False,
        fallback: int | None = None,
        fetcher: Fetcher | None = None,
    ) -> None:
        super().__init__(layer, validator)
        self._judge = judge
        self._tag = tag
        self._disputes_only = disputes_only
        self._fetcher = fetcher or Fetcher()
        self._fallback = fallback
        self._requests, self._answered, self._bound, self._settled = (EventsByKey() for _ in range(4))
        self._failed: dict[int, int] = {}  # by order: the last eighth of its window in which the judge failed
        self._attempts = Counter[bytes]()
        self._scores: dict[Case, int] = {}

    def _notice(self, from_block: int) -> None:
        market = self.layer.warrants if self.layer.deployment.warrants else None
        bound = list(market.find("Bound", from_block)) if market else []  # first, so that each one's request is found
        find = partial(self.layer.validation.find, validatorAddress=self.sender)
        self._requests.refresh(from_block, find("ValidationRequest", from_block), "requestHash")
        self._answered.refresh(from_block, find("ValidationResponse", from_block), "requestHash")
        self._bound.refresh(from_block, (one for one in bound if one.args["requestHash"] in self._requests), "orderId")
        settled = market.find("Settled", from_block) if market else ()
        self._settled.refresh(from_block, (one for one in settled if one.args["orderId"] in self._bound), "orderId")

    def _tasks(self) -> Iterator[tuple[str, Callable[[], str | None]]]:
        disputed = {event.args["requestHash"]: order for order, event in self._bound.items()}
        for request, order in disputed.items():
            if order not in self._settled:
                yield f"order {order}", partial(self._rule, order, self._requests[request].args["requestURI"])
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
        window = market.terms.verdict_window
        eighths = 8 * (self.layer.chain.now() - order.deadline + window) // window
        try:
            work = market.result(number)
            if work is None:
                work = self._fetcher.fetch(uri, order.result_hash)
        except Unreadable as error:
            if eighths < 4:
                return None
            why = inline(f"The result cannot be had: {error}".encode(), "text/plain")
            market.give_verdict(number, 0, uri=why, sender=self.sender)
            return 0
        listing, bought = market.listing(order.listing), next(market.find("Bought", orderId=number))
        if number not in self._failed or self._failed[number] < eighths < 4:
            try:
                score = self._score(Case(listing.agent, work, number, listing.claim, bought.args["taskHash"]))
            except TrustLayerError:
                self._failed[number] = eighths
                raise
            self._failed.pop(number, None)
        elif eighths >= 4 and self._fallback is not None:
            score = self._fallback
        else:
            return None
        published = inline(work) if len(work) <= MAX_PUBLISHED_BYTES else uri
        market.give_verdict(number, score, uri=published, response_hash=order.result_hash, sender=self.sender)
        self._scores.clear()
        return score

    def _answer(self, request: bytes) -> str | None:
        self._attempts[request] += 1
        agent, uri = (self._requests[request].args[key] for key in ("agentId", "requestURI"))
        try:
            work = self._fetcher.fetch(uri, request)
        except Unreadable as error:
            if self._attempts[request] < _ATTEMPTS:  # it may be a dispute that is about to be bound
                return None
            raise Unreadable(f"left unanswered, as {error}") from error
        score = self._score(Case(agent, work))
        self.layer.validation.respond(request, score, tag=self._tag, sender=self.sender)
        self._scores.clear()
        return f"scored {score}"

    def _score(self, case: Case) -> int:
        """Kept until it is sent, so that a send that fails does not ask a costly or fickle judge again."""
        if case not in self._scores:
            try:
                score = self._judge(case)
            except Exception as error:  # the user's own code can raise anything
                raise TrustLayerError(f"the judge failed: {type(error).__name__}: {error}") from error
            if type(score) is not int or not 0 <= score <= 100:
                raise TrustLayerError(f"the judge gave {score!r}, not a whole number from 0 to 100")
            self._scores[case] = score
        return self._scores[case]
