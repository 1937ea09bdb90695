"""Follows a tutorial as its reader would: saves each titled block, types each command and reads the answer."""

import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support import eventually, free_port

_BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)


def shows(output, lines):
    """Whether the lines stand in the output, in order. `...` is any text, and spacing does not count."""
    rest = _squeezed(output)
    for line in (line for line in map(_squeezed, lines) if line not in ("", "...")):
        pattern = ".*?".join(re.escape(piece.strip()) for piece in line.split("..."))
        edges = (r"(?<![\w-])(?<!\d[.,])" * (not line.startswith("...")), r"(?!\w|[.,]\d)" * (not line.endswith("...")))
        if not (found := re.search(pattern.join(edges), rest)):
            return False
        rest = rest[found.end() :]
    return True


def _squeezed(text):
    return " ".join(text.split())


class Terminal:
    """A shell's variables last from one command to the next, as in a real one."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.port = folder, stack, str(free_port())
        programs = os.environ.get("TUTORIAL_BIN", str(Path(sys.executable).parent))
        self.variables = os.environ | {
            "PATH": programs + os.pathsep + os.environ["PATH"],
            "COLUMNS": "120",
            "TRUSTLAYER_RPC": f"http://127.0.0.1:{self.port}",
        }

    def type(self, command, expected):
        (self._serve if command.endswith("&") else self._run)(command.removesuffix("&"), expected)

    def _run(self, command, expected):
        kept = self.folder.parent / "variables"
        script = f"set -a -o pipefail\n{command}\nstatus=$?\nenv -0 > {kept}\nexit $status"
        done = subprocess.run(["bash", "-c", script], **self._place(), stdout=subprocess.PIPE, text=True, check=False)
        self.variables = dict(line.split("=", 1) for line in kept.read_text().split("\0") if line)
        should_fail = any(line.startswith("Error:") for line in expected)
        assert (done.returncode != 0) == should_fail and shows(done.stdout, expected), f"$ {command}\n{done.stdout}"

    def _serve(self, command, expected):
        if command.startswith("trustlayer node"):
            command += f" --port {self.port}"
        log = self.folder.parent / f"{abs(hash(command))}.log"
        with log.open("w") as output:
            server = subprocess.Popen(["bash", "-c", command], **self._place(), stdout=output, start_new_session=True)
        self.stack.callback(_stop, server)
        eventually(lambda: server.poll() is not None or shows(log.read_text(), expected))
        assert server.poll() is None, f"$ {command}\n{log.read_text()}"

    def _place(self):
        return {"cwd": self.folder, "env": self.variables, "stderr": subprocess.STDOUT}


def _stop(server):
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    server.wait()


def follow(page, scratch):
    """Returns the reader's folder, and how many commands were typed."""
    folder, typed = scratch / "reader", 0
    folder.mkdir()
    with ExitStack() as stack:
        terminal = Terminal(folder, stack)
        for language, title, text in _BLOCK.findall(page.read_text().replace(":8545", f":{terminal.port}")):
            assert title or language == "console", f"a {language} block with no title would go untried"
            if title:
                (folder / title).write_text(text)
                continue
            for step in re.split(r"^\$ ", text.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
                command, *expected = step.splitlines()
                terminal.type(command, expected)
                typed += 1
    return folder, typed
