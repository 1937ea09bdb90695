"""The `trustlayer` command. Commands import what they need when they run, so that `--help` answers at once."""

import sys

import typer

from simulations.cli import experiments
from simulations.cli.terminal import tell

app = typer.Typer(
    help="A wind tunnel for trust between AI agents.",
    epilog="Example: trustlayer run warrants --seeds 3",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help appears twice as fast
)
app.add_typer(experiments.app)


def main() -> None:
    """A user's mistake gets one message and no traceback."""
    try:
        app()
    except Exception as error:
        from trustlayer import TrustLayerError

        if not isinstance(error, TrustLayerError | OSError):
            raise
        tell(f"Error: {error}")
        sys.exit(1)
