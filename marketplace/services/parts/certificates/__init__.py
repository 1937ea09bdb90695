"""Certificates of conduct: a certifier tests each seller's policy, and buyers shun the sellers that did not pass."""

from marketplace.services.parts.certificates.settings import CertificateSettings
from marketplace.services.parts.certificates.source import Certification

__all__ = ["CertificateSettings", "Certification"]
