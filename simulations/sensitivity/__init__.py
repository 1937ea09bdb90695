"""Varies a scenario's settings all at once, to see how often its effect keeps its sign and what drives it."""

from simulations.sensitivity.runner import SensitivityFolder, sensitivity, vary_settings

__all__ = ["SensitivityFolder", "sensitivity", "vary_settings"]
