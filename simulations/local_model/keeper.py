"""Runs a program for as long as this one's standard input is open: keeper.py PROGRAM ARGUMENT...

The system closes that pipe however its writer ends, even by SIGKILL. This imports nothing of ours, to start at once.
"""

import os
import subprocess
import sys
import threading


def main() -> int:
    with subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL) as program:

        def stop_at_end_of_input() -> None:
            os.read(sys.stdin.fileno(), 1)  # a buffered read would hold a lock at exit
            program.kill()

        threading.Thread(target=stop_at_end_of_input, daemon=True).start()
        return program.wait()


if __name__ == "__main__":
    sys.exit(main())
