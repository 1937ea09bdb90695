"""Serves a model on loopback with llama-server, for as long as a run needs it."""

import hashlib
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import IO, Any, NamedTuple

import gguf
import psutil

from simulations.local_model import keeper, model_name
from simulations.local_model.build import check_buildable, find_server
from simulations.local_model.machine import CONTEXT, GB, free_memory, memory_needed, require_memory
from simulations.local_model.served import Served, Stages
from simulations.local_model.weights import find_weights
from simulations.schema.run import LocalModel
from trustlayer import TrustLayerError
from trustlayer.chain.waiting import polls
from trustlayer.errors import Halt

_MOST_PROMPT_CACHE = 4 * GB
_START_SECONDS = 600


class _Header(NamedTuple):
    quantisation: str
    context: int
    key_numbers: int


@contextmanager
def serve(name: str, stages: Stages) -> Iterator[Served]:
    """Makes ready whatever the model lacks, and yields its server once that answers."""
    check_buildable()
    model, file = model_name(name), find_weights(name, stages)
    header = _read_header(file)
    needed = memory_needed(file.stat().st_size, header.context, header.key_numbers)
    require_memory(needed, model)
    program, port, key = find_server(stages), _free_port(), secrets.token_hex(16)
    flags = {
        "--model": file,
        "--host": "127.0.0.1",
        "--port": port,
        "--threads": os.environ.get("LLAMA_ARG_THREADS") or _threads(),
        "--ctx-size": header.context,
        "--parallel": 1,  # each further slot would read the rules again, which costs a CPU more than it saves
        "--reasoning": "off",
        # At 0, each question is matched with every seat's cached prompt, and not only with the last.
        "--slot-prompt-similarity": 0,
        "--cache-ram": min(_MOST_PROMPT_CACHE, max(free_memory() - needed, 0) // 2) // 2**20,
    }
    command = [str(program), *(str(part) for flag in flags.items() for part in flag), "--offline", "--no-ui"]
    with tempfile.TemporaryFile() as log, _kept(command, key, log) as process:
        with file.open("rb") as weights:
            digest = hashlib.file_digest(weights, "sha256").hexdigest()
        _await_health(process, port, log, model)
        about = LocalModel(name=model, sha256=digest, quantisation=header.quantisation, server=_version(program))
        try:
            yield Served(f"http://127.0.0.1:{port}/v1", key, about)
        except TrustLayerError as error:
            if process.poll() is None:
                raise
            raise Halt(f"llama-server ended during the run. {_last_words(log)}\n{error}") from error


def _read_header(file: Path) -> _Header:
    try:
        fields = gguf.GGUFReader(file).fields
        family = fields["general.architecture"].contents()
    except (ValueError, KeyError, IndexError) as error:
        raise TrustLayerError(f"{file} is not a GGUF file, or was cut short: {error}") from error

    def number(key: str, default: int) -> int:
        found: Any = fields[key].contents() if key in fields else default
        return max(found) if isinstance(found, list) else int(found)  # some families give one for each layer

    heads = number(f"{family}.attention.head_count", 1) or 1
    width = number(f"{family}.attention.key_length", number(f"{family}.embedding_length", 0) // heads)
    kinds = {kind.value: kind.name.partition("_")[2] for kind in gguf.LlamaFileType}
    return _Header(
        kinds.get(number("general.file_type", -1), "unknown"),
        min(CONTEXT, number(f"{family}.context_length", CONTEXT)),
        width * number(f"{family}.attention.head_count_kv", heads) * number(f"{family}.block_count", 0),
    )


def _threads() -> int:
    """Returns the real cores that this process may use. More threads than cores slow llama.cpp badly."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()
    return min(psutil.cpu_count(logical=False) or 1, allowed or 1)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


@contextmanager
def _kept(command: list[str], key: str, log: IO[bytes]) -> Iterator[subprocess.Popen[bytes]]:
    """Runs the server under the keeper. In a session of its own, it outlasts Ctrl-C to give the answers it owes."""
    with subprocess.Popen(
        [sys.executable, "-I", keeper.__file__, *command],
        stdin=subprocess.PIPE,
        stdout=log,
        stderr=log,
        env=os.environ | {"LLAMA_API_KEY": key},  # or any web page, and any user of this machine, could ask it
        start_new_session=True,
    ) as process:
        yield process


def _await_health(process: subprocess.Popen[bytes], port: int, log: IO[bytes], model: str) -> None:
    for _ in polls(_START_SECONDS):
        if process.poll() is not None:
            break
        with suppress(OSError), closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
            connection.request("GET", "/health")
            if connection.getresponse().status == 200:
                return
    raise TrustLayerError(f"llama-server could not load {model}. {_last_words(log)}")


def _last_words(log: IO[bytes]) -> str:
    log.seek(0)
    return "\n".join(["Its last words:", *log.read().decode(errors="replace").splitlines()[-8:]])


def _version(program: Path) -> str:
    told = subprocess.run([program, "--version"], capture_output=True, errors="replace", check=False)
    found = re.search(r"version: (.+)", told.stdout + told.stderr)
    return f"llama.cpp {found[1].strip() if found else 'of unknown version'}"
