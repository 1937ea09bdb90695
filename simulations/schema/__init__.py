"""The summaries of runs, audits, certifications and studies, as typed models. Each is its folder's `summary.json`."""

from marketplace.reporting.intervals import Interval
from simulations.schema.audit import AuditSummary
from simulations.schema.base import Difference
from simulations.schema.certification import CertificationSummary
from simulations.schema.contracts import TargetSummary
from simulations.schema.equilibrium import EquilibriumSummary
from simulations.schema.run import RunSummary
from simulations.schema.sensitivity import SensitivitySummary

__all__ = [
    "AuditSummary",
    "CertificationSummary",
    "Difference",
    "EquilibriumSummary",
    "Interval",
    "RunSummary",
    "SensitivitySummary",
    "TargetSummary",
]
