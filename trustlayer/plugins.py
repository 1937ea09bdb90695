"""Finds a rule, policy or market by its short name, or as `path/to/file.py:Name` or `package.module:Name`."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.machinery import PathFinder
from itertools import accumulate
from pathlib import Path
from types import ModuleType
from typing import Any, TypeGuard

from trustlayer.errors import TrustLayerError, suggest

_FROM_A_FILE = "trustlayer_plugin_"
_OURS = ("trustlayer", "marketplace", "simulations")  # known by their version, however they are installed


def find_class(name: object, base: type, built_in: Mapping[str, type | str], noun: str) -> type[Any]:
    """Returns the subclass of `base` that `name` stands for.

    A table entry may itself be a reference, to import late.
    """
    found = built_in.get(name, name) if isinstance(name, str) else name
    if isinstance(found, str):
        if found.endswith(".py") and Path(found).is_file():
            module = _import(found)
            own = [key for key, one in vars(module).items() if _is_a(one, base) and one.__module__ == module.__name__]
            raise TrustLayerError(f"name the {noun} in that file too: {found}:{own[-1] if own else 'Name'}.")
        if ":" not in found:
            raise TrustLayerError(
                f"there is no {noun} {name!r}. {suggest(found, built_in)} Name your own as path/to/file.py:Name."
            )
        found = find_object(found)
    if not _is_a(found, base):
        package = base.__module__.rpartition(".")[0].removesuffix(".core")
        raise TrustLayerError(f"{name} is not a {noun}: it must be a subclass of {package}.{base.__name__}.")
    if inspect.isabstract(found):
        missing = ", ".join(sorted(vars(found)["__abstractmethods__"]))
        raise TrustLayerError(f"{name} is not a whole {noun}: it must define {missing}.")
    return found


def _is_a(thing: object, base: type) -> TypeGuard[type[Any]]:
    return isinstance(thing, type) and issubclass(thing, base)


def find_object(reference: str) -> Any:
    """Returns whatever `path/to/file.py:name` or `package.module:name` stands for."""
    source, _, attribute = reference.rpartition(":")
    if not source:
        raise TrustLayerError(f"{reference!r} names nothing: write path/to/file.py:name.")
    module = _import(source)
    if not hasattr(module, attribute):
        defined = [key for key, value in vars(module).items() if callable(value)]
        raise TrustLayerError(f"{source} defines no {attribute!r}. {suggest(attribute, defined)}")
    return getattr(module, attribute)


def source_files(reference: str) -> dict[Path, str]:
    """Returns the file that defines the object, and those of the user's modules that it draws on.

    Each comes with its path from the folder that it is imported from, which is empty for a file named by its path.
    """
    try:
        waiting = [_import(reference.rpartition(":")[0])]
    except TrustLayerError:
        return {}
    files: dict[Path, str] = {}
    while waiting:
        module = waiting.pop()
        file, package = Path(getattr(module, "__file__", None) or ""), module.__name__.partition(".")[0]
        is_wanted = not files or _is_users(package, file) or package == reference.partition(".")[0]
        if is_wanted and file.is_file() and file not in files:
            depth = module.__name__.count(".") + 1 + (file.stem == "__init__")
            files[file] = "" if package.startswith(_FROM_A_FILE) else "/".join(file.parts[-depth:])
            parent = sys.modules.get(module.__name__.rpartition(".")[0])
            waiting += filter(None, [parent, *map(inspect.getmodule, vars(module).values()), *_imported(module, file)])
    return files


def _is_users(package: str, file: Path) -> bool:
    return not ("site-packages" in file.parts or package in _OURS or package in sys.stdlib_module_names)


def _imported(module: ModuleType, file: Path) -> Iterator[ModuleType]:
    """Yields the modules that a file imports.

    A constant does not know where it came from, and a function may import late, so the statements are read too.
    """
    for node in ast.walk(ast.parse(file.read_bytes())) if file.suffix == ".py" else ():
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                name = importlib.util.resolve_name("." * node.level + (node.module or ""), module.__package__)
                names = [name, *(f"{name}.{alias.name}" for alias in node.names)]
        for name in names:
            with suppress(ImportError, KeyError, ValueError):
                yield from _located(name)


def _located(name: str) -> Iterator[ModuleType]:
    """Yields a module and its packages. One that is not imported yet comes as an empty shell, and is not run."""
    folders = None
    for dotted in accumulate(name.split("."), "{}.{}".format):
        if (module := sys.modules.get(dotted)) is None:
            spec = importlib.util.find_spec(dotted) if folders is None else PathFinder.find_spec(dotted, folders)
            if spec is None or not (spec.origin or ".py").endswith(".py"):
                return
            module = importlib.util.module_from_spec(spec)
        yield module
        if (folders := getattr(module, "__path__", None)) is None:
            return


def _import(source: str) -> ModuleType:
    if source.endswith(".py") and not Path(source).is_file():
        raise TrustLayerError(f"there is no file {source}.")
    try:
        return _import_file(Path(source).resolve()) if source.endswith(".py") else importlib.import_module(source)
    except Exception as error:  # the user's own code can raise anything
        is_missing = isinstance(error, ModuleNotFoundError)
        fix = ". Install it, or put its folder on PYTHONPATH, for any workers too." * is_missing
        raise TrustLayerError(f"importing {source} failed: {type(error).__name__}: {error}{fix}") from error


def _import_file(path: Path) -> ModuleType:
    """Imports a file, anew once it is edited, as between two runs in a notebook. Python's caches would miss that."""
    code = path.read_bytes()
    name = f"{_FROM_A_FILE}{hashlib.sha256(bytes(path) + code).hexdigest()[:16]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None  # true of any .py path
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            exec(compile(code, path, "exec", dont_inherit=True), vars(sys.modules[name]))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
