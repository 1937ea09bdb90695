"""What it costs to break a trust mechanism: named attacks, a search for better ones, and the price of a false score."""

from simulations.audit.config import Effort
from simulations.audit.contracts.target import DOLLAR, Call, Target
from simulations.audit.runner import audit

__all__ = ["DOLLAR", "Call", "Effort", "Target", "audit"]
