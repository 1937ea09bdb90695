"""`check`, and how any command takes a registration file."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.options import AsJson, Fetching, command
from simulations.cli.terminal import one_line, show, show_json, tell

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
    """Read registration files, and list their departures from the standard and their unusable addresses."""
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


def read_to_publish(source: str) -> "Registration | str":
    """Returns the file, or the URI, that a command is to put on the chain. It says what will differ from `source`."""
    from trustlayer import Registration, TrustLayerError
    from trustlayer.offchain.registration import LABELS
    from trustlayer.offchain.registration_repair import SET_ASIDE, guess_key

    file = Registration.read(source) if source.lstrip().startswith(("{", "[")) else from_disk(source)
    if file is None:
        if not re.fullmatch(r"(https?://|ipfs://|ar://|data:|did:)\S+", source):
            raise TrustLayerError(
                f"there is no file {one_line(source, 40)!r}, and a URI starts with https://, ipfs:// or data:. "
                """For an agent with just a name, give JSON: '{"name": "Translator"}'"""
            )
        return source
    file.require_standard()
    remaining = Registration.read(file.to_dict()).problems
    for problem in file.problems:
        if " is missing" not in problem:  # leaving a key to its default is no mistake
            tell(f"{'Note' if problem in remaining else 'Repaired'}: {one_line(problem, 300)}")
    unset = [field.alias or name for name, field in Registration.model_fields.items() if not getattr(file, name)]
    for key in file.model_extra or ():
        if key not in (SET_ASIDE, *LABELS):
            advice = f" Did you mean {meant!r}?" if (meant := guess_key(key, unset)) else ""
            tell(f"Note: {one_line(key, 60)!r} is no key of the standard, and is kept as one of your own.{advice}")
    return file


def from_disk(source: str) -> "Registration | None":
    """Reads a registration file, or returns None if the text is neither a file nor written as a path."""
    from trustlayer import Registration, TrustLayerError
    from trustlayer._io.files import read_file
    from trustlayer.offchain.documents import MAX_BYTES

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
