"""Finds populations in which nobody gains much by switching, by policy-space response oracles (PSRO)."""

from simulations.equilibrium.runner import EquilibriumFolder, equilibrium, find_equilibria

__all__ = ["EquilibriumFolder", "equilibrium", "find_equilibria"]
