"""Runs a program for as long as this one's standard input is open: keeper.py PROGRAM ARGUMENT...

The system closes that pipe however its writer ends, even by SIGKILL. This imports nothing of ours, to start at once.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress


def main() -> int:
    with subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=True) as program:

        def stop(*_: object) -> None:
            """Ends the program's whole group, since it may be a script that starts the server."""
            with suppress(ProcessLookupError):
                program.kill() if sys.platform == "win32" else os.killpg(program.pid, signal.SIGKILL)

        def stop_at_end_of_input() -> None:
            os.read(sys.stdin.fileno(), 1)  # a buffered read would hold a lock at exit
            stop()

        signal.signal(signal.SIGTERM, stop)
        threading.Thread(target=stop_at_end_of_input, daemon=True).start()
        return program.wait()


if __name__ == "__main__":
    sys.exit(main())
