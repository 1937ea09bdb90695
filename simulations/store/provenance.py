"""What a result depends on: the versions of packages, the contracts' bytecode and the user's own code."""

import hashlib
import platform
import re
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from simulations.config.arm import ArmTable, names_class
from simulations.config.validation import leaves
from trustlayer.chain.abi.artifact import CONTRACTS, artifact
from trustlayer.plugins import source_files

DISTRIBUTION = "agent-trustlayer"
DECISIVE = (DISTRIBUTION, "numpy", "scipy")  # another version of these can play an episode otherwise
INCIDENTAL = ("openai", "polars", "py-evm", "pydantic", "pyrevm")  # their versions are only recorded

_PYTHON_OBJECT = re.compile(r"(.+\.py|[\w.]+(?<!\.json)):[^\W\d]\w*")


def read_plugins(files: Iterable[str]) -> dict[str, bytes]:
    return {file: Path(file).read_bytes() for file in sorted(set(files)) if Path(file).is_file()}


def source_digests(*tables: ArmTable) -> dict[str, str]:
    """Returns the hash of each of the user's own files and modules, and of those that they import."""
    modules = map(str, _source_files(tables))
    return digests(read_plugins([*(file for table in tables for file in table.files()), *modules]))


def read_modules(*tables: ArmTable) -> dict[str, bytes]:
    """Returns the user's modules that these import, each by its path from the folder that it is imported from."""
    return {name: file.read_bytes() for file, name in _source_files(tables).items() if name}


def _source_files(tables: Iterable[ArmTable]) -> dict[Path, str]:
    """Returns the user's source files.

    Finding them imports them, so in our own markets only the keys that name classes are looked at.
    """
    values = set[str]()
    for table in tables:
        is_users_market = names_class("kind", table.market.get("kind"))
        values.update((str(value) for _, value in leaves(table.model_dump())) if is_users_market else table.code())
    found = (source_files(name) for name in sorted(values) if _PYTHON_OBJECT.fullmatch(name))
    return {file: name for files in found for file, name in files.items()}


def digests(contents: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in contents.items()}


def since_changed(recorded: Mapping[str, str]) -> list[str]:
    """Returns the files that are gone, or no longer have these hashes."""
    return sorted(file for file, _ in recorded.items() - digests(read_plugins(recorded)).items())


def versions(*more: str) -> dict[str, str]:
    packages = (*DECISIVE, *INCIDENTAL, *more)
    return {"python": platform.python_version()} | {package: installed(package) for package in packages}


@cache
def installed(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:
        return "not installed"


@cache
def bytecode_hashes() -> dict[str, str]:
    return digests({name: artifact(name).bytecode for name in CONTRACTS})
