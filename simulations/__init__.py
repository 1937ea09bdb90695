"""Experiments: a scenario goes in; a run folder with tables, statistics and a report comes out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from simulations.api import Run, load, run
    from simulations.conformance import check_market
    from simulations.envs import env, gym_env
    from simulations.execution.runner import Incomplete
    from simulations.stepping import start
    from simulations.verify import Coverage

__all__ = ["Coverage", "Incomplete", "Run", "check_market", "env", "gym_env", "load", "run", "start"]

_HOMES = {
    "Coverage": "verify",
    "Incomplete": "execution.runner",
    "check_market": "conformance",
    "env": "envs",
    "gym_env": "envs",
    "start": "stepping",
}


def __getattr__(name: str) -> Any:
    """Imports a public name on first use, since the command's `--help` passes through here."""
    if name not in __all__:
        raise AttributeError(f"module 'simulations' has no attribute {name!r}")
    return getattr(import_module(f"simulations.{_HOMES.get(name, 'api')}"), name)
