"""`check`, and how any command takes a registration file."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.options import AsJson, Fetching, command
from simulations.cli.terminal import one_line, show, show_json

if TYPE_CHECKING:
    from trustlayer import Registration

app = typer.Typer()


@command(app, "check agent.json https://agent.example/agent.json")
def check(
    sources: Annotated[list[str], typer.Argument(metavar="FILE_OR_URI...")],
    fetching: Fetching,
    strict: Annotated[bool, typer.Option("--strict", help="Fail if there is any problem.")] = False,
    as_json: AsJson = False,
) -> None:
    """Read registration files, and list how each departs from the standard."""
    from trustlayer import Registration, TrustLayerError, Unreadable

    files, failures = [], []
    for source in sources:
        try:
            files.append((source, from_disk(source) or Registration.load(source, fetching.fetcher)))
        except Unreadable as error:
            failures.append(str(error))
    if files and as_json:
        show_json([{"source": source} | about(file) for source, file in files])
    elif files:
        show("\n\n".join(f"{one_line(source, 100)}\n{told(file)}" for source, file in files))
    if failures:
        raise TrustLayerError("\n".join(failures))
    if strict and any(file.problems for _, file in files):
        raise typer.Exit(1)


def from_disk(source: str) -> "Registration | None":
    """None unless it is a file, or is written as the path of one."""
    from trustlayer import Registration, TrustLayerError
    from trustlayer.documents import MAX_BYTES
    from trustlayer.files import read_file

    if re.fullmatch(r"\s*(0x)?[0-9a-fA-F]{64}\s*", source):
        raise TrustLayerError("expected a file or a URI, and got what looks like a private key")
    if re.match(r"\s*(\{|[a-z][a-z0-9+.-]+:)", source, re.IGNORECASE) or len(source) > 1000:
        return None
    if not (re.fullmatch(r"\S*[/\\]\S*|.*\.json", source, re.IGNORECASE) or _exists(source)):
        return None
    return Registration.read(read_file(source, MAX_BYTES))


def about(file: "Registration") -> dict[str, Any]:
    services = [service.to_dict() for service in file.services]
    return {"name": file.name, "description": file.description, "services": services, "problems": file.problems}


def told(file: "Registration") -> str:
    lines = [
        f"name: {file.name or '(none)'}",
        *(f"service: {service.name} {service.endpoint}" for service in file.services),
        *([f"problem: {problem}" for problem in file.problems] or ["It follows the standard."]),
    ]
    return "\n".join(f"  {one_line(line, 300)}" for line in lines)


def _exists(source: str) -> bool:
    try:
        return bool(source) and Path(source).exists()
    except OSError:
        return False
