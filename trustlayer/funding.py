"""Who gave each wallet its first coins, followed back to a root (the method of arXiv 2606.26028)."""

from collections.abc import Collection, Hashable


class Funding:
    """A trail stops short of `infrastructure`, such as a bridge, which says nothing of who owns a wallet."""

    def __init__(self, infrastructure: Collection[Hashable] = ()) -> None:
        self._infrastructure = infrastructure
        self._first: dict[Hashable, Hashable] = {}

    def note(self, funder: Hashable, wallet: Hashable) -> None:
        """Only a wallet's first funder counts."""
        self._first.setdefault(wallet, funder)

    def root(self, wallet: Hashable) -> Hashable:
        """The wallet itself if no funder is known. Wallets that fund each other in a circle share one root."""
        trail: dict[Hashable, int] = {}
        while wallet in self._first and self._first[wallet] not in self._infrastructure:
            if wallet in trail:
                return min(list(trail)[trail[wallet] :], key=str)
            trail[wallet] = len(trail)
            wallet = self._first[wallet]
        return wallet
