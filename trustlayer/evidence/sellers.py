"""Which wallets stand behind each agent, past and present. From logs, since few nodes keep old state."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from trustlayer.chain import Address
from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.accounts import checksummed

EVENTS = ("Transfer", "MetadataSet", "Listed")

_ADDRESS_BYTES = 20


class _Holders(NamedTuple):
    block: int
    owner: Address | None = None
    wallet: Address | None = None


class Sellers:
    """An owner's side is itself, and each wallet that was paid for, or listed, an agent while it owned that agent.

    An operator that never listed is on no side: an owner can approve anyone, such as a buyer that complains.
    """

    def __init__(self) -> None:
        self.sides: dict[Address, tuple[Address, ...]] = {}
        """For each such wallet, the owners whose side it is on."""
        self.active: set[Address] = set()
        """The wallets that chose to be on a side. Anyone can be given an agent unasked."""
        self._history: defaultdict[int, list[_Holders]] = defaultdict(lambda: [_Holders(-1)])

    def note(self, event: Event) -> None:
        """Takes in one of `EVENTS`. They come in order."""
        name, args, block, *_ = event
        if name == "Transfer":
            history = self._history[args["tokenId"]]
            history.append(history[-1]._replace(block=block, owner=args["to"]))
            self._join(args["to"], args["to"])
        elif name == "Listed":
            self._acts_for(args["seller"], args["agentId"])
        elif args["metadataKey"] == "agentWallet":
            history, value = self._history[args["agentId"]], args["metadataValue"]
            wallet = checksummed(value) if len(value) == _ADDRESS_BYTES else None
            history.append(history[-1]._replace(block=block, wallet=wallet))
            if wallet is not None:
                self._acts_for(wallet, args["agentId"])

    def owner(self, agent: int, block: int) -> Address | None:
        """Returns the agent's owner as the block ended."""
        return self._at(agent, block).owner

    def owners(self, agent: int) -> tuple[Address, ...]:
        """Returns everyone who has owned the agent."""
        return tuple(dict.fromkeys(one.owner for one in self._history[agent] if one.owner))

    def payees(self, agent: int) -> dict[Address, int]:
        """Returns each owner and wallet that the agent has had, with the first block in which it was one."""
        history = reversed(self._history[agent])
        return {account: one.block for one in history for account in (one.owner, one.wallet) if account}

    def payees_in(self, agent: int, block: int) -> set[Address | None]:
        """Returns the owner and wallet as the block began and as it ended, since events do not tell their place."""
        ends = self._at(agent, block - 1), self._at(agent, block)
        return {account for holders in ends for account in (holders.owner, holders.wallet)}

    def _at(self, agent: int, block: int) -> _Holders:
        history = self._history[agent]
        return history[bisect_right(history, block, key=lambda one: one.block) - 1]

    def _acts_for(self, wallet: Address, agent: int) -> None:
        self.active.add(wallet)
        self._join(wallet, self._history[agent][-1].owner or wallet)

    def _join(self, wallet: Address, owner: Address) -> None:
        if owner not in (owners := self.sides.get(wallet, ())):
            self.sides[wallet] = (*owners, owner)
