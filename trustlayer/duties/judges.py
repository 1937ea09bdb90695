"""Runs a validator's judge apart from its loop, so that no work can stop the loop by crashing or hanging the judge."""

import binascii
import io
import json
import numbers
import os
import pickle
import re
import reprlib
import signal
import subprocess
import sys
import tarfile
import threading
import tomllib
import weakref
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from contextvars import copy_context
from traceback import walk_tb
from types import FrameType
from typing import Any, NamedTuple

from trustlayer.errors import NodeError, TrustLayerError, Unavailable, printable
from trustlayer.plugins import find_object

_OUTAGE_STATUSES = (401, 402, 403, 408, 429, 502, 503, 504, 529)  # of the judge's key, credit, quota or service
_OUTAGE_WORDS = re.compile(r"\bdown\b|outage|unavailable|unreachable|overload|offline|connect|timed? ?out|rate.?limit")
_MALFORMED = (SyntaxError, tomllib.TOMLDecodeError, zipfile.BadZipFile, tarfile.ReadError, binascii.Error)


class Case(NamedTuple):
    """`work` matches the hash on the chain, and is a stranger's bytes. The last three are set for a dispute."""

    agent: int
    work: bytes
    order: int | None = None
    claim: int | None = None
    task_hash: bytes | None = None


class Failure(NamedTuple):
    """Why a judge gave no score. `kind` is the name of its exception, or else a word such as "hang".

    `points_to_judge` is set for what usually has nothing to do with the work, such as a refused connection.
    `points_to_work` is set if the exception itself shows that the work could not be parsed. `is_misshapen` is set for
    the exceptions that data of the wrong shape gives, and `missing_key` is what a `KeyError` looked for.
    """

    kind: str
    message: str
    points_to_judge: bool = False
    points_to_work: bool = False
    is_misshapen: bool = False
    missing_key: str | None = None


Outcome = int | Failure


class Call(NamedTuple):
    """A judge at work on a case. `stop` gives up on it."""

    outcome: Future[Outcome]
    stop: Callable[[], None]


class ThreadJudge:
    """Calls a function in a thread of its own. Python cannot stop a thread, so one that hangs is left behind."""

    def __init__(self, function: Callable[[Case], int]) -> None:
        if not callable(function):
            raise TrustLayerError(f"a judge is a function, or its name as FILE.py:NAME, not {reprlib.repr(function)}")
        self._function = function

    def start(self, case: Case) -> Call:
        return Call(_run_in_thread(lambda: _ask(self._function, case)), lambda: None)


class ProcessJudge:
    """Calls `FILE.py:NAME` in a child process, which is used again until it dies or is stopped."""

    def __init__(self, reference: str) -> None:
        self._reference = reference
        self._idle = [_Worker(reference)]
        if failure := self._idle[0].load():
            raise TrustLayerError(failure.message)

    def start(self, case: Case) -> Call:
        worker = self._idle.pop() if self._idle else None
        if worker is None or not worker.is_alive:
            worker = _Worker(self._reference)

        def ask() -> Outcome:
            outcome = worker.load() or worker.ask(case)
            if worker.is_alive and not self._idle:
                self._idle.append(worker)
            return outcome

        return Call(_run_in_thread(ask), worker.stop)


class _Worker:
    """A child process that runs `serve`. It is killed once nothing refers to it, or when Python exits."""

    def __init__(self, reference: str) -> None:
        # Not `multiprocessing`, which would run the user's main script again.
        command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()", reference]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        self._process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self._is_loaded = False
        weakref.finalize(self, _end, self._process)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def load(self) -> Failure | None:
        """Waits until the judge is imported. Returns why it could not be, if so."""
        if not self._is_loaded and isinstance(outcome := self._receive(), Failure):
            self.stop()
            return outcome._replace(points_to_judge=True)
        self._is_loaded = True
        return None

    def ask(self, case: Case) -> Outcome:
        with suppress(OSError):  # it has died, which the answer will show
            pickle.dump(case, self._process.stdin)
            self._process.stdin.flush()
        return self._receive()

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _receive(self) -> Outcome:
        """Answers are JSON, since the child has handled a stranger's bytes and a pickle could run code here."""
        try:
            answer = json.loads(self._process.stdout.readline())
        except ValueError:
            self.stop()
            return Failure("exit", f"the judge's process ended with status {self._process.returncode}")
        return Failure(*answer) if isinstance(answer, list) else int(answer)


def serve() -> None:
    """Runs the child process, which loads the judge, says so, and then answers each case on standard input."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    cases, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what the judge prints is no answer

    def send(outcome: Outcome) -> None:
        sys.stdout.flush()
        print(json.dumps(outcome), file=answers, flush=True)

    try:
        if not callable(function := find_object(sys.argv[1])):
            raise TrustLayerError(f"{sys.argv[1]} is no function, so it cannot be a judge.")
    except TrustLayerError as error:
        send(Failure("import", str(error)))
        return
    send(0)
    with suppress(EOFError):
        while True:
            send(_ask(function, pickle.load(cases)))


def _end(process: Any) -> None:
    with suppress(OSError), process:  # which closes its pipes
        process.kill()


def _run_in_thread(function: Callable[[], Outcome]) -> Future[Outcome]:
    outcome: Future[Outcome] = Future()
    threading.Thread(target=copy_context().run, args=[lambda: outcome.set_result(function())], daemon=True).start()
    return outcome


def _ask(function: Callable[[Case], int], case: Case) -> Outcome:
    try:
        score: Any = function(case)
    except BaseException as error:  # the user's own code can raise anything, and can call `sys.exit`
        kind, causes = type(error).__name__, list(_trace_causes(error))
        return Failure(
            kind,
            f"the judge failed: {kind}: {printable(str(error))}",
            points_to_judge=any(_looks_like_outage(cause, case.work) for cause in causes),
            points_to_work=any(_failed_to_parse(cause, case.work) for cause in causes),
            is_misshapen=isinstance(error, LookupError | TypeError | ValueError | AttributeError),
            missing_key=str(error.args[0]) if isinstance(error, KeyError) and error.args else None,
        )
    if type(score) is int and 0 <= score <= 100:
        return score
    is_mistyped = isinstance(score, numbers.Real) and not score < 0 and score <= 100  # such as 87.5
    return Failure("nonsense", f"the judge gave {reprlib.repr(score)}, not a whole number from 0 to 100", is_mistyped)


def _trace_causes(error: BaseException | None) -> Iterator[BaseException]:
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _looks_like_outage(error: BaseException, work: bytes) -> bool:
    """Returns whether an error looks like a service's outage.

    HTTP clients keep the status in one of three places: httpx, requests and the models' SDKs in the first.
    """
    places = ((getattr(error, "response", None), "status_code"), (error, "status_code"), (error, "status"))
    for holder, name in places:
        if isinstance(status := getattr(holder, name, None), int):
            return status in _OUTAGE_STATUSES
    # An exception may quote the work, whose seller must not be able to supply the words.
    quoted = work.decode(errors="replace").lower()
    words = _OUTAGE_WORDS.findall(f"{type(error).__name__} {error}".lower())
    return isinstance(error, OSError | Unavailable | NodeError) or any(word not in quoted for word in words)


def _failed_to_parse(error: BaseException, work: bytes) -> bool:
    if isinstance(error, json.JSONDecodeError):
        return error.doc == work.decode(errors="replace")
    if isinstance(error, _MALFORMED):
        frames = [frame for frame, _ in walk_tb(error.__traceback__) if _is_standard_library(frame)]
        return any(_is_work(value, work) for frame in frames for value in frame.f_locals.values())
    return isinstance(error, UnicodeDecodeError) and error.object == work


def _is_standard_library(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in sys.stdlib_module_names


def _is_work(value: object, work: bytes) -> bool:
    if isinstance(value, io.BytesIO) and not value.closed:
        value = value.getvalue()
    return isinstance(value, bytes | str) and value in (work, work.decode(errors="replace"))
