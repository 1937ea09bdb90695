"""Who gave each wallet its first coins, followed back to a root (the method of arXiv 2606.26028)."""

from collections.abc import Collection, Hashable


class Funding:
    """A trail stops short of `infrastructure`, such as a bridge, which says nothing of who owns a wallet."""

    def __init__(self, infrastructure: Collection[Hashable] = ()) -> None:
        self._infrastructure = infrastructure
        self._first: dict[Hashable, Hashable] = {}
        self._further: dict[Hashable, Hashable] = {}  # short cuts up a trail, which only ever grows at its root

    def note(self, funder: Hashable, wallet: Hashable) -> None:
        """Records who funded a wallet. Only a wallet's first funder counts."""
        if wallet not in self._first:
            self._first[wallet] = funder
            if funder not in self._infrastructure and self.root(funder) != wallet:
                self._further[wallet] = funder

    def root(self, wallet: Hashable) -> Hashable:
        """Returns a wallet's first known funder, or the wallet itself. Wallets that fund each other share one root."""
        trail = []
        while wallet in self._further:
            trail.append(wallet)
            wallet = self._further[wallet]
        self._further.update(dict.fromkeys(trail, wallet))
        return wallet
