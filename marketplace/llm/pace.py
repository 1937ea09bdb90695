"""Spaces out the requests of all threads to one endpoint, as far as its rate limit shows to be needed."""

import threading
import time

_LEAST_GAP, _MOST_GAP = 0.01, 60.0  # seconds between two requests, once the server has throttled one
_SLOWER, _FASTER = 1.5, 0.97


class Pace:
    """Multiplies the gap between requests at each throttle, and narrows it at each answer. Safe across threads."""

    def __init__(self) -> None:
        self.answers = 0
        self._lock = threading.Lock()
        self._gap = self._next = self._slowed = 0.0

    def take_turn(self) -> float:
        """Returns the seconds to wait before sending."""
        with self._lock:
            now = time.monotonic()
            turn = max(now, self._next)
            self._next = turn + self._gap
            return turn - now

    def note_answer(self) -> None:
        with self._lock:
            self.answers += 1
            self._gap *= _FASTER

    def note_throttle(self, booked: float, wait: float) -> None:
        """Holds all requests for `wait` seconds. One that was `booked` before the last slowing says nothing new."""
        with self._lock:
            now = time.monotonic()
            self._next = max(self._next, now + wait)
            if booked >= self._slowed:
                self._gap, self._slowed = min(max(self._gap * _SLOWER, _LEAST_GAP), _MOST_GAP), now
