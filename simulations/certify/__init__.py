"""Tests a candidate's conduct in every market that declares an exam, and keeps the evidence."""

from simulations.certify.candidate import Candidate
from simulations.certify.course import certify
from simulations.certify.plan import Plan

__all__ = ["Candidate", "Plan", "certify"]
