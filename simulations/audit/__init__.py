"""What it costs to break a trust mechanism: named attacks, a search for better ones, and the price of a false score."""

from simulations.audit.course import audit
from simulations.audit.request import Effort

__all__ = ["Effort", "audit"]
