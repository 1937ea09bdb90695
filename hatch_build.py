"""Builds the revm engine into the wheel, where cargo is. Without it the package installs all the same."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CHOICE = "TRUSTLAYER_BUILD_ENGINE"
"""`yes` makes a wheel without the engine an error, and `no` leaves the engine out."""

EXTENSION = "trustlayer/chain/local/_revm" + (".pyd" if sys.platform == "win32" else ".abi3.so")


class NotBuilt(Exception):
    pass


class EngineHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (choice := os.environ.get(CHOICE, "")) not in ("", "yes", "no"):
            self.app.abort(f"{CHOICE} is {choice!r}. Set it to yes or no.")
        crate, in_place = Path(self.root, "engine"), Path(self.root, EXTENSION)
        if version == "editable" and in_place.exists() and (choice == "no" or is_stale(in_place, crate)):
            in_place.unlink()
        if choice == "no":
            return
        try:
            library = build(crate)
        except NotBuilt as cause:
            if choice == "yes":
                self.app.abort(f"The revm engine was not built: {cause}.")
            self.app.display_warning(f"Going on without the revm engine: {cause}.")
            return
        if version == "editable":
            in_place.unlink(missing_ok=True)  # and not written over, since a running process may have it mapped
            shutil.copy(library, in_place)
        else:
            platform = self.build_config.builder.get_best_matching_tag().rpartition("-")[2]
            build_data["force_include"][library] = EXTENSION
            build_data |= {"pure_python": False, "tag": f"cp311-abi3-{platform}"}


def is_stale(library: Path, crate: Path) -> bool:
    sources = [crate / "Cargo.toml", *crate.glob("src/*.rs")]
    return library.stat().st_mtime < max(source.stat().st_mtime for source in sources)


def build(crate: Path) -> str:
    """Compiles the crate, and returns the path of its library."""
    if sys.implementation.name != "cpython" or sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise NotBuilt("this Python lacks the stable ABI")
    if (cargo := shutil.which("cargo")) is None:
        raise NotBuilt("cargo is not on the PATH")
    # The stable ABI needs no interpreter, so one build serves every environment.
    environment = os.environ | {"PYO3_NO_PYTHON": "1", "PYO3_BUILD_EXTENSION_MODULE": "1"}
    command = [cargo, "build", "--release", "--message-format=json-render-diagnostics"]
    built = subprocess.run(command, cwd=crate, env=environment, stdout=subprocess.PIPE, check=False)
    if built.returncode:
        raise NotBuilt("cargo failed. It needs Rust 1.91 or later, a linker and the network")
    messages = map(json.loads, built.stdout.splitlines())
    return str(next(one for one in messages if one.get("target", {}).get("name") == "_revm")["filenames"][0])
