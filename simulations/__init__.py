"""Experiments: a scenario goes in; a run folder with tables, statistics and a report comes out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simulations.notebook import Run, load, run
    from simulations.verify import Coverage

__all__ = ["Coverage", "Run", "load", "run"]


def __getattr__(name: str) -> Any:
    """Imported late, since the command's `--help` passes through here."""
    if name not in __all__:
        raise AttributeError(f"module 'simulations' has no attribute {name!r}")
    from simulations import notebook

    return getattr(notebook, name)
