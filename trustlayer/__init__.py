"""The SDK: ERC-8004 registries, the warrant market and trust rules, on any chain. It knows nothing of markets."""

from trustlayer.certificates import Subject
from trustlayer.deployments import Deployment
from trustlayer.errors import NodeError, Reverted, TrustLayerError, Unconfirmed, Unreadable
from trustlayer.feedback_file import Payment
from trustlayer.fetch import Fetcher
from trustlayer.layer import TrustLayer
from trustlayer.registration import Registration, Service
from trustlayer.warrants import Status, Terms

__all__ = [
    "Deployment",
    "Fetcher",
    "NodeError",
    "Payment",
    "Registration",
    "Reverted",
    "Service",
    "Status",
    "Subject",
    "Terms",
    "TrustLayer",
    "TrustLayerError",
    "Unconfirmed",
    "Unreadable",
]
