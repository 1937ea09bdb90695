"""What it takes to run a named rule, which may be the user's own, over a whole history."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager

from trustlayer.errors import TrustLayerError
from trustlayer.rules import RULES, Rating, rule_class


def takes(name: str, setting: str) -> bool:
    return setting in inspect.signature(rule_class(name)).parameters


def as_sign(rating: Rating) -> Rating:
    """The worst value if it is below the middle of the scale, and the best if above."""
    return rating._replace(value=0.0 if rating.value < 0.5 else 1.0 if rating.value > 0.5 else 0.5)


@contextmanager
def blamed(name: str) -> Iterator[None]:
    """Turns a fault in a user's rule into a message. One in a rule of ours keeps its traceback."""
    try:
        yield
    except Exception as error:  # the user's own code can raise anything
        if name in RULES or isinstance(error, TrustLayerError):
            raise
        raise TrustLayerError(f"the rule {name} failed: {type(error).__name__}: {error}") from error
