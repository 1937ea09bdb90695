"""What it costs to break a trust mechanism: a search for attacks on a rule, and for calls that break a contract."""

from simulations.audit.config import Effort
from simulations.audit.contracts.target import DOLLAR, Call, Target
from simulations.audit.gate import gate
from simulations.audit.runner import audit, audit_target

__all__ = ["DOLLAR", "Call", "Effort", "Target", "audit", "audit_target", "gate"]
