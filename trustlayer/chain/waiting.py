"""How long, and how often, a node is asked for what it does not have yet."""

import time
from collections.abc import Iterator

LAG_SECONDS = 3.0
"""The longest that a replica is taken to lag, where nothing proves that it does."""


def polls(seconds: float) -> Iterator[bool]:
    """Pauses ever longer between turns, until the time is up. Yields True once, when the wait has grown long."""
    deadline, pause = time.monotonic() + seconds, 0.002
    yield False
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause, was = min(2 * pause, 1.0), pause
        yield was < pause == 1.0
