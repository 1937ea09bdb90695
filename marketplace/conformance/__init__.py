"""The checks that every market must pass, on one episode. Each raises `ConformanceError`, which says what is wrong."""

from marketplace.conformance.checks import Conformance

__all__ = ["Conformance"]
