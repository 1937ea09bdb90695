"""A framing is a template that puts a game into words. docs/framings.md says what it is given, and what it defines."""

import json
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from trustlayer._io.files import read_text, reading
from trustlayer.errors import Halt, TrustLayerError, suggest

DEFAULT = "fields"
SUFFIX = ".jinja"

_GENERAL = Path(__file__).with_name("framings")
_ANY_VIEW = "any_view"
_MAX_BYTES = 2**18


class Unfit(TrustLayerError):
    """A framing cannot word this game, or asks for what the game lacks."""


def bundled(folder: Path | None) -> dict[str, Path]:
    """Returns the framings of a market by name: those in its own folder, and those that fit any market."""
    return dict(
        sorted({file.stem: file for one in (_GENERAL, folder) if one for file in one.glob(f"*{SUFFIX}")}.items())
    )


def locate(name: str, folder: Path | None) -> Path:
    if name.lower().endswith(SUFFIX):
        return Path(name)
    if name not in (known := bundled(folder)):
        raise TrustLayerError(
            f"this market has no framing {name!r}. {suggest(name, known)} A file of your own must end in {SUFFIX}."
        )
    return known[name]


def name_of(framing: str) -> str:
    """Returns what a report calls a framing. A file goes by its name, wherever it lies."""
    return PureWindowsPath(framing).name  # which splits at either slash


def read_source(file: Path) -> str:
    with reading(file):
        return read_text(file, _MAX_BYTES)


class Framing:
    """It holds only text, so that a seat can be copied. What it does not define, the general framing does."""

    def __init__(self, name: str, folder: Path | None) -> None:
        self._file = locate(name, folder)
        self._source = read_source(self._file)

    def render(self, macro: str, given: Mapping[str, Any]) -> str:
        """Returns the text of `system`, or of the macro that is named after a view's class."""
        with self._located():
            general = _compiled(_general_source()).make_module(dict(given))
            usual = getattr(general, macro, None)
            fallback = usual or getattr(general, _ANY_VIEW)
            own = _compiled(self._source).make_module({**given, "general": fallback})
            if stray := str(own).strip():
                raise Unfit(f"text outside a macro reaches no model: {stray[:40]!r}")
            chosen = getattr(own, macro, None) or usual or getattr(own, _ANY_VIEW, fallback)
            return str(chosen()).strip()

    @contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a user's template can raise anything
            lines = [one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == "<template>"]
            line = error.lineno if isinstance(error, TemplateSyntaxError) else lines[-1] if lines else None
            where = f", line {line}" if line and not isinstance(error, Unfit) else ""
            raise Halt(f"the framing {self._file.name}{where}: {getattr(error, 'message', None) or error}") from error


def _refuse(why: str) -> NoReturn:
    raise Unfit(why)


def _number(value: float, decimals: int = 6) -> str:
    return f"{round(value, decimals) + 0:.15g}"


def _compact(value: Any) -> str:
    """Returns JSON with no spaces, and with no decimal point in a whole number."""
    shortened = json.loads(
        json.dumps(value), parse_float=lambda text: int(text[:-2]) if text.endswith(".0") else float(text)
    )
    return json.dumps(shortened, separators=(",", ":"), ensure_ascii=False)


_ENVIRONMENT = SandboxedEnvironment(
    undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.do"]
)
_ENVIRONMENT.filters |= {"number": _number, "json": _compact}
_ENVIRONMENT.globals["refuse"] = _refuse


@lru_cache(64)
def _compiled(source: str) -> Template:
    return _ENVIRONMENT.from_string(source)


@lru_cache(1)
def _general_source() -> str:
    return read_source(_GENERAL / f"{DEFAULT}{SUFFIX}")
