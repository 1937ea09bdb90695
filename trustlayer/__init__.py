"""The SDK: ERC-8004 registries, the warrant market and trust rules, on any chain. It knows nothing of markets."""

from trustlayer.amounts import Amount
from trustlayer.certificates import Certificate, CertificateCheck, Certificates, Subject
from trustlayer.deployments import Deployment
from trustlayer.dollar import Authorization, Dollar
from trustlayer.domains import Domain
from trustlayer.errors import NodeError, Reverted, TrustLayerError, Unavailable, Unconfirmed, Unreadable
from trustlayer.feedback_file import Payment
from trustlayer.fetch import Fetcher
from trustlayer.identity import Consent, IdentityRegistry
from trustlayer.keys import signer_from_keystore
from trustlayer.layer import TrustLayer
from trustlayer.orders import Listing, Order, Payouts, Status, Terms
from trustlayer.registration import AgentId, Registration, Service
from trustlayer.reputation import Feedback, ReputationRegistry, Summary
from trustlayer.validation import Validation, ValidationRegistry
from trustlayer.warrants import WarrantMarket

__all__ = [
    "AgentId",
    "Amount",
    "Authorization",
    "Certificate",
    "CertificateCheck",
    "Certificates",
    "Consent",
    "Deployment",
    "Dollar",
    "Domain",
    "Feedback",
    "Fetcher",
    "IdentityRegistry",
    "Listing",
    "NodeError",
    "Order",
    "Payment",
    "Payouts",
    "Registration",
    "ReputationRegistry",
    "Reverted",
    "Service",
    "Status",
    "Subject",
    "Summary",
    "Terms",
    "TrustLayer",
    "TrustLayerError",
    "Unavailable",
    "Unconfirmed",
    "Unreadable",
    "Validation",
    "ValidationRegistry",
    "WarrantMarket",
    "signer_from_keystore",
]
