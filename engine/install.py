"""Installs the project for `make`, and says what it is waiting for. The argument is what pip is to install.

Where there is no Rust and pyrevm has no wheel, it tries to fetch a Rust toolchain into `.tools/`.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

RUST = Path(".tools", "rust")


def main(target: str) -> None:
    may_build = os.environ.get("TRUSTLAYER_BUILD_ENGINE") != "no"
    if not (may_build and shutil.which("cargo")):
        say(f"Installing into {sys.prefix}, which takes a minute or two.")
        pip("--editable", target)
        if not (may_build and installed_engine() == "py-evm" and fetch_rust()):
            return
    say(f"Installing into {sys.prefix}, and compiling the revm engine. The first time takes about three minutes.")
    pip("--editable", target)
    if installed_engine() != "revm":
        say(f"The revm engine did not compile. To see why: {sys.executable} -m pip install --verbose --editable .")


def fetch_rust() -> bool:
    """Puts a toolchain on this process's PATH, and returns whether it could."""
    say(f"There is no Rust, and no ready-made fast engine for this Python. Fetching Rust into {RUST}.")
    found = RUST / "environment.json"
    for command in (
        ["pip", "install", "--quiet", "puccinialin>=0.1.14,<0.2"],
        ["puccinialin", "--location", str(RUST), "--info-json", str(found)],
    ):
        done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            say(f"That failed ({cause}). Going on with the slow engine.")
            return False
    os.environ.update(json.loads(found.read_bytes())["env"])
    return True


def installed_engine() -> str:
    """Asks a new process, since this one began before the install."""
    code = "from trustlayer.chain import choose_engine; print(choose_engine())"
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def pip(*arguments: str) -> None:
    if failed := subprocess.call([sys.executable, "-m", "pip", "install", "--quiet", *arguments]):
        sys.exit(failed)


def say(text: str) -> None:
    print(text, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
