"""A framing is a template that puts a game into words. docs/framings.md says what it is given, and what it defines."""

import json
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import Any, NoReturn

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.runtime import Macro
from jinja2.sandbox import SandboxedEnvironment

from marketplace.core.policy import View
from trustlayer._io.files import read_text, reading
from trustlayer.errors import Halt, TrustLayerError, suggest

DEFAULT = "fields"
GENERAL = "general"
"""The default framing of any market, in one that has a shorter one of its own."""

SUFFIX = ".jinja"

_SHARED = Path(__file__).with_name("framings")
_GENERAL = _SHARED / f"{DEFAULT}{SUFFIX}"
_ANY_VIEW = "any_view"
_NO_TURN = ("system", "tool_input", "QuizView")  # which a framing's `any_view` does not serve
_MAX_BYTES = 2**20


class Unfit(TrustLayerError):
    """A framing cannot word this game, or asks for what the game lacks."""


def bundled(folder: Path | None) -> dict[str, Path]:
    """Returns the framings of a market by name: those in its own folder, and those that fit any market."""
    found = {file.stem: file for one in (_SHARED, folder) if one for file in one.glob(f"*{SUFFIX}")}
    return dict(sorted((found if found[DEFAULT] == _GENERAL else {GENERAL: _GENERAL} | found).items()))


def is_file(framing: str) -> bool:
    return framing.lower().endswith(SUFFIX)


def locate(name: str, folder: Path | None) -> Path:
    if is_file(name):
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
    """Returns a template without spaces at the ends of lines, which after a tag would add a line to the prompt."""
    with reading(file):
        return "\n".join(line.rstrip(" \t") for line in read_text(file, _MAX_BYTES).split("\n"))


class Framing:
    """It holds only text, so that a seat can be copied. What it does not define, the general framing does."""

    def __init__(self, name: str, folder: Path | None) -> None:
        self._file = locate(name, folder)
        self._source = read_source(self._file)

    def render(self, macro: str, given: Mapping[str, Any]) -> str:
        """Returns the text of a macro, such as `system` or one that is named after a view's class."""
        with self._located():
            general = _compiled(_general_source()).make_module(dict(given))
            fallback = getattr(general, macro, None) or getattr(general, _ANY_VIEW)
            own = _compiled(self._source).make_module({**given, "general": fallback})
            if stray := str(own).strip():
                raise Unfit(f"text outside a macro reaches no model: {stray[:40]!r}")
            _check_macros(_macros(own), _macros(general))
            unnamed = fallback if macro in _NO_TURN else getattr(own, _ANY_VIEW, fallback)
            return str(getattr(own, macro, unnamed)()).strip()

    @contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # a user's template can raise anything
            line = error.lineno if isinstance(error, TemplateSyntaxError) else _last_line(error)
            where = f", line {line}" if line and not isinstance(error, Unfit) else ""
            raise Halt(f"the framing {self._file.name}{where}: {getattr(error, 'message', None) or error}") from error


def _macros(module: object) -> tuple[str, ...]:
    return tuple(name for name, value in vars(module).items() if isinstance(value, Macro))


@lru_cache(64)
def _check_macros(names: tuple[str, ...], general: tuple[str, ...]) -> None:
    """Refuses a macro that looks meant for a view and fits none, since it would be passed over in silence."""
    if not names:
        raise Unfit("it defines no macro. `trustlayer framings plans` prints one to start from")
    known = list(dict.fromkeys([*general, *filter(str.isidentifier, _subclass_names(View))]))
    fixed = [name for name in general if name.islower()]
    for name in names:
        looks_meant = name[0].isupper() or name.lower().endswith("view") or get_close_matches(name, fixed, cutoff=0.8)
        if looks_meant and name not in known:
            helpers = "A helper's name starts with a small letter, and does not end in view"
            raise Unfit(f"no view is named {name}. {suggest(name, known)} {helpers}")


def _last_line(error: Exception) -> int | None:
    """Returns the line of a template at which it failed. Jinja works that out only for a template's own body."""
    frames = (
        (frame.f_globals.get("__jinja_template__"), line) for frame, line in traceback.walk_tb(error.__traceback__)
    )
    lines = [template.get_corresponding_lineno(line) for template, line in frames if template]
    return lines[-1] if lines else None


def _subclass_names(kind: type[object]) -> list[str]:
    return [name for one in kind.__subclasses__() for name in (one.__name__, *_subclass_names(one))]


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
    return read_source(_GENERAL)
