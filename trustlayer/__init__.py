"""The SDK: ERC-8004 registries, the warrant market and trust rules, on any chain. It knows nothing of markets."""

from trustlayer.errors import Reverted, TrustLayerError
from trustlayer.layer import TrustLayer
from trustlayer.registration import Registration, Service
from trustlayer.warrants import Status, Terms

__all__ = ["Registration", "Reverted", "Service", "Status", "Terms", "TrustLayer", "TrustLayerError"]
