"""The `trustlayer` command. Commands import what they need when they run, so that `--help` answers at once."""

import io
import logging
import os
import sys
from typing import Annotated

import typer

from simulations.cli import (
    agents,
    audits,
    certificates,
    chains,
    experiments,
    feedback,
    files,
    mcp,
    prompts,
    scores,
    search,
    statistics,
    studies,
    validation,
    view,
    warrants,
)
from simulations.cli.terminal import Messages, show, tell

app = typer.Typer(
    help="A wind tunnel for trust between AI agents.",
    epilog="Example: trustlayer run warrants --seeds 3",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help appears twice as fast
)
for commands in (
    experiments.app,
    view.app,
    prompts.app,
    statistics.app,
    studies.app,
    audits.app,
    certificates.top,
    chains.app,
    files.app,
    scores.app,
    mcp.app,
):
    app.add_typer(commands)
agents.app.add_typer(search.app)
_GROUPS = {
    "agent": agents,
    "feedback": feedback,
    "validation": validation,
    "warrant": warrants,
    "certificate": certificates,
}
for name, module in _GROUPS.items():
    app.add_typer(module.app, name=name, no_args_is_help=True)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        show(f"trustlayer {version('agent-trustlayer')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass


def main() -> None:
    """Runs the command. A user's mistake gets one message and no traceback."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our matrices are too small to share out
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a stranger's alphabet
    log = logging.getLogger("trustlayer")
    log.addHandler(Messages())
    log.setLevel(logging.INFO)
    try:
        app()
    except Exception as error:
        from trustlayer import TrustLayerError

        if not isinstance(error, TrustLayerError | OSError):
            raise
        tell(f"Error: {error}")
        sys.exit(1)
