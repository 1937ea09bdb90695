"""The listings that an order can still name."""

from collections import Counter

from trustlayer.chain.abi.artifact import Event


class OpenListings:
    """Keeps each `Listed` event in `by_id` until its listing ends, so that a long history takes no memory."""

    def __init__(self) -> None:
        self.by_id: dict[int, Event] = {}
        self._sold: Counter[int] = Counter()

    def take_units(self, event: Event) -> None:
        """Takes in `Bought` or `Closed`, and drops a listing that then has no units left."""
        if (listing := event.args["listingId"]) in self.by_id:
            self._sold[listing] += 1
            if event.name == "Closed" or self._sold[listing] == self.by_id[listing].args["units"]:
                del self.by_id[listing], self._sold[listing]
