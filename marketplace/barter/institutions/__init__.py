"""The paper's eight institutions."""

from marketplace.barter.institution import Institution
from marketplace.barter.institutions.contracts import Contracts
from marketplace.barter.institutions.courts import Courts
from marketplace.barter.institutions.governance import Governance
from marketplace.barter.institutions.mediation import Mediation
from marketplace.barter.institutions.reputation import Reputation
from marketplace.barter.institutions.rewiring import Rewiring
from marketplace.barter.institutions.sanctions import Sanctions
from trustlayer.plugins import find_class

INSTITUTIONS: dict[str, type[Institution]] = {
    "baseline": Institution,
    "reputation": Reputation,
    "contracts": Contracts,
    "mediation": Mediation,
    "governance": Governance,
    "courts": Courts,
    "sanctions": Sanctions,
    "rewiring": Rewiring,
}


def institution_class(name: str) -> type[Institution]:
    return find_class(name, Institution, INSTITUTIONS, "barter institution")
