"""Marks what the copies of an episode have in common."""


class Shared:
    """A copy of an episode gets this very object. So it must never change in a way that a play could notice."""
