"""What it costs to break a trust mechanism: named attacks, a search for better ones, and the price of a false score."""

from simulations.audit.config import Effort
from simulations.audit.runner import audit

__all__ = ["Effort", "audit"]
