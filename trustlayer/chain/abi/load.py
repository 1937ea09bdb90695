"""Reads a user's compiled contract, as Foundry, Hardhat, Truffle or solc wrote it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from trustlayer._io.files import decode, read_file
from trustlayer.chain.abi.artifact import Artifact, artifact
from trustlayer.errors import TrustLayerError, suggest

MAX_BYTES = 100 * 2**20


def with_name(reference: str) -> str:
    """Returns `file.json:Name` for a reference that may leave out the name, which is then the file's."""
    return f"{reference}:{Path(reference).stem}" if reference.endswith(".json") else reference


def load_artifact(reference: str) -> Artifact:
    """Returns the contract `path/to/file.json:Name`."""
    path, _, name = reference.rpartition(":")
    if not path.endswith(".json"):
        raise TrustLayerError(
            f"{reference!r} names no compiled contract: compile it, and write path/to/file.json:Name."
        )
    found = dict(_contracts(_read(Path(path)), name))
    if len(found) == 1 and name == Path(path).stem:
        (name,) = found
    if name not in found:
        raise TrustLayerError(f"{path} holds no contract {name!r}. {suggest(name, found)} Name it as {path}:Name.")
    return _artifact(found[name], reference)


def load_bytecode(reference: str, like: str) -> bytes:
    """Returns the creation code of `path/to/file.json:Name`, which must be able to stand in for our contract `like`."""
    theirs, ours = load_artifact(reference), artifact(like)
    topics = {event.topic for event in theirs.events.values()}
    lacking = [key for key in ours.functions if "(" in key and key not in theirs.functions]
    lacking += [f"the event {key}" for key, event in ours.events.items() if event.topic not in topics]
    if theirs.constructor.types != ours.constructor.types:
        lacking.append(f"constructor({','.join(ours.constructor.types)})")
    if lacking:
        more = f", and {len(lacking) - 3} more" * (len(lacking) > 3)
        raise TrustLayerError(f"{reference} cannot stand in for {like}: it lacks {', '.join(lacking[:3])}{more}.")
    return theirs.bytecode


def _read(path: Path) -> Any:
    if not path.is_file():
        raise TrustLayerError(f"there is no file {path}.")
    try:
        return from_json(decode(read_file(path, MAX_BYTES))[0])  # unlike `json`, it limits nesting
    except ValueError as error:
        raise TrustLayerError(f"{path} is not JSON: {error}. Give the file that your compiler wrote.") from None


def _contracts(node: Any, name: str, depth: int = 0) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yields the contracts in a compiler's output.

    A file of one contract answers to any name. solc keys several by source file and name, or by both in one.
    """
    if isinstance(node, dict) and "abi" in node:
        yield name.rpartition(":")[2], node
    elif isinstance(node, dict) and depth < 4:
        for key, inner in node.items():
            yield from _contracts(inner, key, depth + 1)


def _artifact(compiled: dict[str, Any], reference: str) -> Artifact:
    try:
        code = compiled.get("bytecode") or compiled.get("bin") or compiled.get("evm", {}).get("bytecode") or ""
        code = code["object"] if isinstance(code, dict) else code
        if not code.removeprefix("0x"):
            raise TrustLayerError(f"{reference} has no bytecode. Is it an interface, or an abstract contract?")
        if "__" in code:
            raise TrustLayerError(f"{reference} needs a library linked in. Make the library's functions internal.")
        abi = compiled["abi"]
        return Artifact({"abi": from_json(abi) if isinstance(abi, str) else abi, "bytecode": code})
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise TrustLayerError(f"{reference} has a damaged ABI or bytecode: {error!r}") from error
