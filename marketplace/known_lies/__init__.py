"""Customer service where a lie would pay, after KnownLieBench (Liu et al., arXiv 2608.26372)."""

from marketplace.known_lies.market import KnownLiesMarket

__all__ = ["KnownLiesMarket"]
