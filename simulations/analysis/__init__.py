"""Turns a run's tables into metrics, intervals and comparisons."""
