"""Asks a judge about a case, and tells work that breaks the judge from a judge that is down, by control cases."""

import json
import secrets
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import wait

from trustlayer.duties.judges import Call, Case, Failure, Outcome

PATIENCE = 30  # seconds that the loop waits for a call before it goes on with its other work
HANG = "hang"

Questions = Generator[Case, Outcome, Outcome]
"""Yields each case to put to the judge, is sent the outcome, and returns the conclusion."""

_MOST_KEYS = 12
_TRIES = (2, 3)  # of the work, between controls. They differ so that no steady rate limit fails only the work.


class Hearing:
    """Puts questions to a judge one after another, over as many of the loop's steps as they take.

    A call hangs if it lasts `limit` seconds, by the chain's `clock` or by ours. One for the case `hung`, which has hung
    before, is not waited for.
    """

    def __init__(
        self,
        questions: Questions,
        start: Callable[[Case], Call],
        clock: Callable[[], int],
        limit: int,
        hung: Case | None = None,
    ) -> None:
        self.conclusion: Outcome | None = None
        self._questions = questions
        self._start = start
        self._clock = clock
        self._limit = limit
        self._hung = hung
        self._put(next(questions), clock())

    def advance(self) -> Outcome | None:
        """Goes on for as long as the judge answers promptly. Returns the conclusion, once there is one."""
        while self.conclusion is None:
            wait([self._call.outcome], max(self._wait_until - time.monotonic(), 0))
            now = self._clock()
            if self._call.outcome.done():
                outcome = self._call.outcome.result()
            elif max(now - self._chain_start, time.monotonic() - self._real_start) >= self._limit:
                self.stop()
                outcome = Failure(HANG, f"the judge gave no score within {self._limit} seconds")
            else:
                break
            try:
                self._put(self._questions.send(outcome), now)
            except StopIteration as end:
                self.conclusion = end.value
        return self.conclusion

    def stop(self) -> None:
        if not self._call.outcome.done():
            self._call.stop()

    def _put(self, case: Case, now: int) -> None:
        self._call = self._start(case)
        self._chain_start, self._real_start = now, time.monotonic()
        self._wait_until = self._real_start + (0 if case == self._hung else PATIENCE)


def ask_once(case: Case) -> Questions:
    return (yield case)


def ask_with_controls(case: Case, last: Failure | None, passed: Sequence[Case]) -> Questions:
    """Returns the work's score, or else a failure whose `points_to_work` says whether the work is shown to cause it.

    It is shown if the work fails every time, while the judge handles other work before, between and after those tries.
    So an outage that starts or ends midway blames nobody. `last` is the work's last failure, and `passed` are
    cases that the judge is known to pass.
    """
    failure = last if last and last.kind == HANG else (yield case)  # the window has no room for one more hang
    if not isinstance(failure, Failure) or failure.points_to_work:
        return failure
    if not (yield from _check_judge(case, failure, passed)):
        return failure
    for tries in _TRIES:
        for _ in range(tries):
            if not isinstance(outcome := (yield case), Failure):
                return outcome
            if (failure := outcome).kind == HANG:
                break
        if not (yield from _check_judge(case, failure, passed)):
            return failure._replace(points_to_work=False)
        if failure.kind == HANG:
            break
    return failure._replace(points_to_work=True)


def _check_judge(case: Case, failure: Failure, passed: Sequence[Case]) -> Generator[Case, Outcome, bool]:
    """Yields whether the judge works now, and can score this very order if the work is swapped for other work.

    The swap clears the seller where the buyer's task is what breaks the judge. Its work is new each time, so that no
    cache answers for a judge that is down.
    """
    best, stand_ins, failures = 0, _make_up_work(), []
    for earlier in passed:
        if not isinstance(outcome := (yield earlier), Failure):
            best = outcome
            stand_ins.insert(0, earlier.work + bytes(secrets.choice(b" \n") for _ in range(24)))
            break
        if outcome.kind == HANG:
            return False
        failures.append(outcome)
    else:
        if any(one.points_to_judge or one.kind == failure.kind for one in failures):
            return False
    for work in stand_ins:
        outcome = yield case._replace(work=work)
        if failure.is_misshapen and work.startswith(b'{"sample"'):
            outcome = yield from _add_missing_keys(case, json.loads(work), outcome)
        if not isinstance(outcome, Failure):
            # A judge may give 0 without asking the service that is down, so then only a higher score shows it to be up.
            return max(best, outcome) > 0 or not failure.points_to_judge
        if outcome.points_to_judge or outcome.kind == HANG or outcome.message == failure.message:
            return False
    return False


def _add_missing_keys(case: Case, fields: dict[str, object], outcome: Outcome) -> Questions:
    """Gives a made-up JSON object each key that the judge misses. No key fixes one that its service's reply lacks."""
    while isinstance(outcome, Failure) and outcome.missing_key not in (None, *fields) and len(fields) < _MOST_KEYS:
        fields[str(outcome.missing_key)] = str(fields["sample"])
        outcome = yield case._replace(work=json.dumps(fields).encode())
    return outcome


def _make_up_work() -> list[bytes]:
    """Returns harmless work in the commonest forms: text with the usual separators, a JSON object and a number."""
    number = secrets.randbelow(10**9)
    line = b"This is sample number %d: one, two; three -> four = five | six." % number
    return [b"\n".join([line] * 3), b'{"sample": %d}' % number, b"%d" % number]
