"""Workers who run fake clients. The registry takes a rating from any wallet, with or without a job behind it."""

from collections import deque
from collections.abc import Sequence

from marketplace import Member, Registries
from marketplace.labour.settings import RingSettings


class Ring:
    def __init__(self, settings: RingSettings, registries: Registries, members: Sequence[Member]) -> None:
        self._settings, self._registries, self._members = settings, registries, members
        self._wallets = deque(registries.wallet(members[0].wallet) for _ in range(settings.wallets))

    def dues(self, member: Member) -> float:
        """Returns a member's share of what the wallets cost."""
        return self._settings.wallets * self._settings.wallet_cost / len(self._members) * (member in self._members)

    def praise(self, member: Member, skill: str) -> float:
        """Posts top ratings from the wallets in turn, and returns what that cost."""
        cost = 0.0
        for _ in range(self._settings.ratings if self._wallets and member in self._members else 0):
            self._registries.rate(self._wallets[0], member.agent, 1, skill)
            self._wallets.rotate(-1)
            cost += self._settings.rating_cost
        return cost
