"""Trust rules: ratings in, scores out."""

from typing import TYPE_CHECKING, Any

from trustlayer.rules.averages import Beta, Mean, Paid
from trustlayer.rules.catalogue import make_rule
from trustlayer.rules.evtrust import EvTrust
from trustlayer.rules.forecast import Forecast
from trustlayer.rules.memory import DAY
from trustlayer.rules.robust import Robust
from trustlayer.rules.rule import Rating, TrustRule
from trustlayer.rules.votes import Funder, Median, Trimmed

if TYPE_CHECKING:
    from trustlayer.rules.walks import EigenTrust, Personal

__all__ = [
    "DAY",
    "Beta",
    "EigenTrust",
    "EvTrust",
    "Forecast",
    "Funder",
    "Mean",
    "Median",
    "Paid",
    "Personal",
    "Rating",
    "Robust",
    "Trimmed",
    "TrustRule",
    "make_rule",
]


def __getattr__(name: str) -> Any:
    """Imports the walks late, since they need scipy, which is slow to import."""
    if name not in __all__:
        raise AttributeError(f"module 'trustlayer.rules' has no attribute {name!r}")
    from trustlayer.rules import walks

    return getattr(walks, name)
