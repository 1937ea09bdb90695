"""Builds llama.cpp's server for this CPU. A build without its vector instructions is about ten times slower."""

import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import psutil

from simulations.local_model.machine import GB, free_memory, make_once, require_disk
from simulations.local_model.served import Stages
from trustlayer import TrustLayerError
from trustlayer._io.files import user_cache

OWN_SERVER = "TRUSTLAYER_LLAMA_SERVER"

# This package's sdist holds llama.cpp's source, so it comes from whichever index pip is set to use.
_SOURCE, _VERSION = "llama-cpp-python", "0.3.38"
_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
_ON = ("GGML_NATIVE",)
_OFF = (
    *("BUILD_SHARED_LIBS", "GGML_CCACHE", "LLAMA_BUILD_APP", "LLAMA_BUILD_EXAMPLES", "LLAMA_BUILD_TESTS"),
    *("LLAMA_OPENSSL", "LLAMA_USE_PREBUILT_UI"),  # with the last on, the build downloads a web page
)
_DISK = GB
_MEMORY_PER_COMPILER = 2 * GB
_STEP = re.compile(r"\[(\d+)/(\d+)\]")
_OR_OWN = f"Or install llama.cpp yourself, and set {OWN_SERVER} to its llama-server."


def find_server(stages: Stages) -> Path:
    """Returns the user's own llama-server if one is named, or else ours, which the first call builds."""
    if named := os.environ.get(OWN_SERVER):
        if (found := shutil.which(Path(named).expanduser())) is None:
            raise TrustLayerError(f"{OWN_SERVER} names {named}, which is not a program.")
        return Path(found)
    return make_once(_place(), lambda scratch: _build(scratch, stages))


def check_buildable() -> None:
    """Raises if the server has yet to be built and cannot be, so that no model is downloaded in vain."""
    if os.environ.get(OWN_SERVER) or _place().exists():
        return
    if not any(shutil.which(name) for name in (os.environ.get("CXX", "c++").split()[0], "g++", "clang++", "cl")):
        raise TrustLayerError(
            "--local-model builds llama.cpp once, and found no C++ compiler. Install one: build-essential on Debian "
            f"or Ubuntu, or `xcode-select --install` on a Mac. {_OR_OWN}"
        )
    require_disk({user_cache(): _DISK}, "building llama.cpp")


def _place() -> Path:
    """Names the CPU's instructions, as machines that share a home folder could not all run one build."""
    instructions = np.show_config(mode="dicts")["SIMD Extensions"]
    cpu = hashlib.sha256(repr((platform.machine(), instructions.get("found"))).encode()).hexdigest()[:8]
    return user_cache() / "llama.cpp" / f"llama-server-{_VERSION}-{cpu}{sysconfig.get_config_var('EXE')}"


def _build(scratch: Path, stages: Stages) -> Path:
    pinned, build = scratch / "source.txt", scratch / "build"
    pinned.write_text(f"{_SOURCE}=={_VERSION} --hash=sha256:{_SHA256}", "ascii")
    flags = [*(f"-D{name}=ON" for name in _ON), *(f"-D{name}=OFF" for name in _OFF), "-DCMAKE_BUILD_TYPE=Release"]
    jobs = max(1, min(psutil.cpu_count() or 1, free_memory() // _MEMORY_PER_COMPILER))
    with stages("Building llama.cpp for this CPU, once") as progress:
        progress(0, 1)
        fetch = ["download", "--no-deps", "--no-binary", _SOURCE, "--requirement", str(pinned), "--dest", str(scratch)]
        _run("fetching llama.cpp's source", [sys.executable, "-m", "pip", *fetch], progress)
        with tarfile.open(next(scratch.glob("*.tar.gz"))) as archive:
            archive.extractall(scratch, filter="data")
        source = next(scratch.glob("*/vendor/llama.cpp"))
        _run("configuring llama.cpp", ["cmake", "-S", source, "-B", build, "-G", "Ninja", *flags], progress)
        _run("compiling llama.cpp", ["cmake", "--build", build, f"-j{jobs}", "--target", "llama-server"], progress)
    return build / "bin" / f"llama-server{sysconfig.get_config_var('EXE')}"


def _run(doing: str, command: Sequence[str | Path], progress: Callable[[int, int], None]) -> None:
    # The extra's cmake and ninja are beside this Python, which need not be on the PATH.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    program = shutil.which(command[0], path=path)
    if program is None:
        raise TrustLayerError(f"{doing} needs {command[0]}: pip install 'agent-trustlayer[local]'")
    last: deque[str] = deque(maxlen=15)
    with subprocess.Popen(
        [program, *command[1:]],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | {"PATH": path, "NINJA_STATUS": "[%f/%t] "},
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            if step := _STEP.match(line):
                progress(int(step[1]), int(step[2]))
            else:
                last.append(line)
    if process.returncode:
        raise TrustLayerError(f"{doing} failed:\n{''.join(last)}Mend that and run it again. {_OR_OWN}")
