"""The SDK: ERC-8004 registries, the warrant market and trust rules, on any chain. It knows nothing of markets."""

from trustlayer.chain.amounts import Amount
from trustlayer.clients.certificates import Certificate, CertificateCheck, Certificates, Subject
from trustlayer.clients.deployments import Deployment
from trustlayer.clients.identity import Consent, IdentityRegistry
from trustlayer.clients.keys import signer_from_keystore
from trustlayer.clients.orders import Listing, Order, Payouts, Status, Terms
from trustlayer.clients.reputation import Feedback, ReputationRegistry, Summary
from trustlayer.clients.token import Authorization, Dollar
from trustlayer.clients.validation import Validation, ValidationRegistry
from trustlayer.clients.warrants import WarrantMarket
from trustlayer.errors import NodeError, Reverted, TrustLayerError, Unavailable, Unconfirmed, Unreadable
from trustlayer.layer import TrustLayer
from trustlayer.offchain.domains import Domain
from trustlayer.offchain.feedback_file import Payment
from trustlayer.offchain.fetch import Fetcher
from trustlayer.offchain.registration import AgentId, Registration, Service
from trustlayer.offchain.upload import Kubo, Pinata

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
    "Kubo",
    "Listing",
    "NodeError",
    "Order",
    "Payment",
    "Payouts",
    "Pinata",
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
