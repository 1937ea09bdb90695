"""Which instructions of a trust rule's own code have run. A rating that reaches new ones is worth varying."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

Result = TypeVar("Result")


class Coverage:
    """It goes by instructions, since a line may hold several conditions. Libraries and our rules are left out."""

    def __init__(self) -> None:
        self.reached: set[tuple[int, int]] = set()

    def watching(self, call: Callable[..., Result], *arguments: Any) -> Result:
        usual = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            return call(*arguments)
        finally:
            sys.settrace(usual)

    def _on_call(self, frame: FrameType, event: str, _: Any) -> Any:
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package == "trustlayer" or package in sys.stdlib_module_names or "site-packages" in frame.f_code.co_filename:
            return None
        frame.f_trace = self._on_step  # Python 3.12 heeds the next line only after this one
        frame.f_trace_opcodes, frame.f_trace_lines = True, False
        return self._on_step

    def _on_step(self, frame: FrameType, event: str, _: Any) -> Any:
        self.reached.add((id(frame.f_code), frame.f_lasti))
        return self._on_step
