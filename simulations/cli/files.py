"""`check`, and how any command takes a registration file or uploads a file."""

import logging
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from simulations.cli.options import AsJson, Fetching, command
from simulations.cli.terminal import one_line, show, show_json, tell

if TYPE_CHECKING:
    from trustlayer import Registration, Service

app = typer.Typer()

_OFFERS_SHOWN = 10
_SERVER_ADDRESS = re.compile(r"https?://\S+/(agent-card\.json|\.well-known/agent\.json|mcp/?)")


@dataclass
class Servers:
    a2a: Annotated[
        str | None, typer.Option("--a2a", metavar="URL", help="Add this A2A server, with the skills on its card.")
    ] = None
    mcp: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Add this MCP server, with its tools. A token goes in TRUSTLAYER_MCP_TOKEN."),
    ] = None

    @property
    def are_given(self) -> bool:
        return self.a2a is not None or self.mcp is not None

    def add_to(self, file: "Registration") -> "Registration":
        if not self.are_given:
            return file
        quieten_mcp()
        return file.with_servers(a2a=self.a2a, mcp=self.mcp, mcp_token=os.environ.get("TRUSTLAYER_MCP_TOKEN", ""))


@dataclass
class Uploading:
    ipfs: Annotated[
        str | None,
        typer.Option(
            metavar="WHERE",
            help="Put the file on IPFS, not inline: through kubo, the URL of a Kubo API, or pinata with PINATA_JWT.",
        ),
    ] = None

    @cached_property
    def upload(self) -> Callable[[bytes], str] | None:
        """The function from a file to its `ipfs://` URI, or None if files go inline."""
        from trustlayer import Kubo, Pinata, TrustLayerError

        if self.ipfs is None:
            return None
        where = self.ipfs.strip().lower()
        if where.startswith(("http://", "https://")):
            return Kubo(self.ipfs).upload
        if where not in ("kubo", "pinata"):  # which is not repeated, as it may be a token
            raise TrustLayerError("--ipfs takes kubo, pinata, or the URL of a Kubo API such as http://127.0.0.1:5001")
        return (Kubo() if where == "kubo" else Pinata()).upload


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


def read_to_publish(source: str | None, servers: Servers, uploading: Uploading) -> "Registration | str":
    """Returns the file, or the URI, that a command is to put on the chain. It says what will differ from `source`."""
    from trustlayer import Registration, TrustLayerError
    from trustlayer.offchain.a2a_card import IS_CARD

    upload = uploading.upload
    if source is None:
        if not servers.are_given:
            raise TrustLayerError("give a registration file, an A2A agent card or a URI, or else --a2a or --mcp")
        given = Registration(name="")
    elif (content := source if source.lstrip().startswith(("{", "[")) else _content_on_disk(source)) is None:
        if (served := _read_server_at(source)) is None:
            return checked_uri(source, servers, uploading)
        given = served
    elif IS_CARD in (given := Registration.read(content)).problems:
        given = Registration.from_a2a_card(content)
        if servers.a2a is None:
            tell("Note: this is an A2A agent card. Once it is served, --a2a URL registers the card's own address.")
    file = servers.add_to(given)
    file.require_standard()
    _tell_changes(given, file)
    tell_offers(file)
    return file.published_with(upload) if upload else file


def tell_offers(file: "Registration") -> None:
    for service in file.services:
        if offers := _offers(service):
            tell(one_line(f"{service.name} at {service.endpoint}{offers}", 600))


def quieten_mcp() -> None:
    """The MCP client logs a traceback for an answer that it cannot parse, and our error says as much."""
    logging.getLogger("mcp").handlers = [logging.NullHandler()]


def is_server_address(source: str) -> bool:
    """Returns whether a URL ends as that of an A2A agent card or of an MCP server usually does."""
    return bool(_SERVER_ADDRESS.fullmatch(source))


def _read_server_at(source: str) -> "Registration | None":
    """Makes a file from a card's or an MCP server's address. None leaves the address to be stored as a URI."""
    from trustlayer import Fetcher, Registration, Unreadable
    from trustlayer.offchain.a2a_card import IS_CARD

    if not is_server_address(source):
        return None
    is_card = source.endswith(".json")
    try:
        # Many agents serve their registration file under a card's name.
        if is_card and IS_CARD not in Registration.read(Fetcher(allow_private=True).fetch(source)).problems:
            return None
        return (Servers(a2a=source) if is_card else Servers(mcp=source)).add_to(Registration(name=""))
    except Unreadable as error:
        tell(f"Note: the address is stored as a URI, and must serve a registration file: {one_line(str(error), 300)}")
        return None


def checked_uri(source: str, servers: Servers, uploading: Uploading) -> str:
    """Returns a URI that is to be stored as it is."""
    from trustlayer import TrustLayerError

    if not re.fullmatch(r"(https?://|ipfs://|ar://|data:|did:)\S+", source):
        raise TrustLayerError(
            f"there is no file {one_line(source, 40)!r}, and a URI starts with https://, ipfs:// or data:. "
            """For an agent with just a name, give JSON: '{"name": "Translator"}'"""
        )
    if servers.are_given or uploading.upload:
        raise TrustLayerError("a URI is stored as it is, so --a2a, --mcp and --ipfs cannot go with one: give the file")
    return source


def _tell_changes(given: "Registration", file: "Registration") -> None:
    from trustlayer import Registration
    from trustlayer.offchain.registration import LABELS
    from trustlayer.offchain.registration_repair import SET_ASIDE, guess_key

    remaining = Registration.read(file.to_dict()).problems
    for problem in given.problems:
        if " is missing" not in problem:  # leaving a key to its default is no mistake
            tell(f"{'Note' if problem in remaining else 'Repaired'}: {one_line(problem, 300)}")
    unset = [field.alias or name for name, field in Registration.model_fields.items() if not getattr(file, name)]
    for key in file.model_extra or ():
        if key not in (SET_ASIDE, *LABELS):
            advice = f" Did you mean {meant!r}?" if (meant := guess_key(key, unset)) else ""
            tell(f"Note: {one_line(key, 60)!r} is no key of the standard, and is kept as one of your own.{advice}")


def from_disk(source: str) -> "Registration | None":
    """Reads a registration file, or returns None if the text is neither a file nor written as a path."""
    from trustlayer import Registration

    return None if (content := _content_on_disk(source)) is None else Registration.read(content)


def _content_on_disk(source: str) -> bytes | None:
    from trustlayer import TrustLayerError
    from trustlayer._io.files import read_file
    from trustlayer.offchain.documents import MAX_BYTES

    if re.fullmatch(r"\s*(0x)?[0-9a-fA-F]{64}\s*", source):
        raise TrustLayerError("expected a file or a URI, and got what looks like a private key")
    if re.match(r"\s*(\{|[a-z][a-z0-9+.-]+:)", source, re.IGNORECASE) or len(source) > 1000:
        return None
    if not (re.fullmatch(r"\S*[/\\]\S*|.*\.json", source, re.IGNORECASE) or _exists(source)):
        return None
    return read_file(source, MAX_BYTES)


def about(file: "Registration") -> dict[str, Any]:
    services = [service.to_dict() for service in file.services]
    return {"name": file.name, "description": file.description, "services": services, "problems": file.problems}


def told(file: "Registration") -> str:
    lines = [
        f"name: {file.name or '(none)'}",
        *(f"service: {service.name} {service.endpoint}{_offers(service)}" for service in file.services),
        *([f"problem: {problem}" for problem in file.problems] or ["It follows the standard."]),
    ]
    return "\n".join(f"  {one_line(line, 300)}" for line in lines)


def _offers(service: "Service") -> str:
    """Returns the end of a line about a service, such as `; tools: add, parse`."""
    from trustlayer.offchain.servers.reading import OFFERS

    text = ""
    for key, word in OFFERS.items():
        if (names := (service.model_extra or {}).get(key)) and isinstance(names, list):
            more = f" and {len(names) - _OFFERS_SHOWN:,} more" if len(names) > _OFFERS_SHOWN else ""
            text += f"; {word}: {', '.join(map(str, names[:_OFFERS_SHOWN]))}{more}"
    return text


def _exists(source: str) -> bool:
    try:
        return bool(source) and Path(source).exists()
    except OSError:
        return False
