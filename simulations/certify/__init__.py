"""Tests a candidate's conduct in every market that declares an exam, and keeps the evidence."""

from simulations.certify.candidate import Candidate
from simulations.certify.runner import certify
from simulations.certify.verification import verify_certification

__all__ = ["Candidate", "certify", "verify_certification"]
