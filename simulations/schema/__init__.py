"""The summaries of runs, audits and certifications, as typed models. Each is its folder's `summary.json`."""

from marketplace.reporting.intervals import Interval
from simulations.schema.audit import AuditSummary
from simulations.schema.base import Difference
from simulations.schema.certification import CertificationSummary
from simulations.schema.contracts import TargetSummary
from simulations.schema.run import RunSummary

__all__ = ["AuditSummary", "CertificationSummary", "Difference", "Interval", "RunSummary", "TargetSummary"]
