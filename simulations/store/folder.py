"""The folder of a run, an audit, a study or the like: a request, what was played for it, a summary and a report."""

import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from simulations.schema.base import FORMAT, Summary
from simulations.store.export import refuse_links, write_results
from simulations.store.files import PARTIAL, keep_code, read_json, write_whole
from simulations.store.heartbeat import Heartbeat
from trustlayer import TrustLayerError

AnySummary = TypeVar("AnySummary", bound=Summary)
Model = TypeVar("Model", bound=BaseModel)

_LOCK = ".lock"


class ResultFolder(ABC, Generic[AnySummary]):
    """The request file holds all that decides the result, so work that was broken off goes on if it is the same."""

    noun: ClassVar[str]
    home: ClassVar[str] = ""
    request_name: ClassVar[str]
    summary_type: type[AnySummary]

    written: ClassVar[tuple[str, ...]] = ()
    """The entries that this kind of folder writes into, beside its request, summary and report."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.request_file = self.path / self.request_name
        self.summary_file = self.path / "summary.json"
        self.report_file = self.path / "report.html"
        self.heartbeat = Heartbeat(self.path)

    @classmethod
    def first_free(cls, name: str, request: Mapping[str, Any]) -> Self:
        """Returns the first of `runs/NAME`, `runs/NAME-2` and so on that can take the request, and says why."""
        passed = None
        for number in count(1):
            folder = cls(Path(cls.home or f"{cls.noun}s", name if number == 1 else f"{name}-{number}"))
            if (conflict := folder.default_conflict(request)) is None:
                break
            passed = conflict
        if passed:
            logging.getLogger("trustlayer").info("%s So this %s goes to %s.", passed, cls.noun, folder.path)
        return folder

    def resume_conflict(self, request: Mapping[str, Any]) -> str | None:
        """Returns why the request can neither start nor go on here, or None if it can."""
        if self.path.is_file():
            return f"{self.path} is a file, not a folder."
        if not self.request_file.is_file():
            is_empty = all(entry.name in (_LOCK, self.request_name + PARTIAL) for entry in self.path.glob("*"))
            return None if is_empty else f"{self.path} is not empty, and holds no {self.noun}."
        try:
            return self.request_conflict(self.request(), request)
        except TrustLayerError as error:
            return str(error)
        except (LookupError, TypeError, AttributeError):
            return f"{self.request_file} is damaged."

    def default_conflict(self, request: Mapping[str, Any]) -> str | None:
        """Returns why this folder is passed over when the user names none."""
        return self.resume_conflict(request)

    @abstractmethod
    def request_conflict(self, stored: dict[str, Any], request: Mapping[str, Any]) -> str | None:
        """Returns why the work that is `stored` here cannot go on as this request, or None if it can."""

    def require_usable(self, request: Mapping[str, Any]) -> None:
        if conflict := self.resume_conflict(request):
            raise TrustLayerError(f"{conflict} Choose another folder with --out.")

    @contextmanager
    def open_locked(self, request: Mapping[str, Any], code: Mapping[Path, bytes] | None = None) -> Iterator[None]:
        """Holds the folder against other processes, and writes the request and the user's `code` into it.

        The system frees the lock however this process ends.
        """
        self.require_usable(request)
        refuse_links(self.path, _LOCK, "plugins", *self.written)
        self.path.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.path / _LOCK, blocking=False)
        try:
            lock.acquire()
        except Timeout:
            raise TrustLayerError(f"another process is running in {self.path}. Wait for it, or stop it.") from None
        try:
            self.require_usable(request)
            self.write_request(request)
            keep_code(self.path, code or {})
            with self.heartbeat.beating():
                yield
        finally:
            lock.release()

    def tracking(self, progress: Callable[[int, int], None] | None, earlier: int = 0) -> Callable[[int, int], None]:
        """Returns a callback that tells both `progress` and the heartbeat. `earlier` steps were done before."""

        def tell(done: int, total: int) -> None:
            self.heartbeat.done = (earlier + done) / (earlier + total or 1)
            if progress:
                progress(done, total)

        return tell

    def request(self) -> dict[str, Any]:
        stored = read_json(self.request_file)
        if (found := stored.get("format")) != FORMAT:
            raise TrustLayerError(
                f"{self.path} has format {found}, and this release reads format {FORMAT}. Upgrade it."
            )
        return stored

    def write_request(self, request: Mapping[str, Any]) -> None:
        write_whole(self.request_file, json.dumps(request, indent=2))

    def summary(self) -> AnySummary:
        if not self.summary_file.is_file():
            raise TrustLayerError(f"the {self.noun} in {self.path} is unfinished. Repeat its command to finish it.")
        return validated(self.summary_type, read_json(self.summary_file), self.summary_file)

    def write_summary(self, summary: AnySummary) -> None:
        write_whole(self.summary_file, json.dumps(dict(summary), indent=2, allow_nan=False))

    def write_report(self, page: str, results: Mapping[str, str] | None = None) -> None:
        """Writes the report, and the files of `results/` by name."""
        write_whole(self.report_file, page)
        if results:
            write_results(self.path, results)


def validated(model: type[Model], stored: Mapping[str, Any], file: Path) -> Model:
    """Returns what a file holds as a model, or raises an error that names the first bad key."""
    try:
        return model.model_validate(stored)
    except ValidationError as error:
        fault = error.errors()[0]
        raise TrustLayerError(f"{file} is damaged: {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from error
