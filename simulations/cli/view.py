"""`view`, which serves the viewer."""

import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from simulations.cli.options import AsJson
from simulations.cli.terminal import show, show_json

app = typer.Typer()

_USUAL_PORT = 8004


@app.command(epilog="Example: trustlayer view runs --port 8004")
def view(
    folder: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="A result folder, or one with results below it.")
    ] = Path(),
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = _USUAL_PORT,
    as_json: AsJson = False,
) -> None:
    """Browse runs, audits, studies and certifications, from a finding down to its transactions."""
    from simulations.viewer.server import HOST, make_app, serve
    from trustlayer import TrustLayerError

    site = make_app(folder)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise TrustLayerError(f"port {port} cannot be used ({error.strerror}). Choose another with --port.") from error
    with listener:
        url = f"http://{HOST}:{listener.getsockname()[1]}/"
        if as_json:
            show_json({"url": url}, indent=None)
        else:
            show(f"Open {url} to see {folder.resolve()}. Ctrl-C stops the viewer.")
        with suppress(KeyboardInterrupt):
            serve(site, listener)
