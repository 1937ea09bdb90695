"""What a model may still spend."""

from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal

from trustlayer.chain.amounts import Amount, from_units, plain, to_units
from trustlayer.errors import Reverted, TrustLayerError

_DECIMALS = 36


class Budget:
    """Counts all that is locked: prices, warrants and fees. What comes back later is not added again."""

    def __init__(self, limit: Amount) -> None:
        try:
            self._left = to_units(limit, _DECIMALS)
        except TrustLayerError as error:
            error.hint = "a spending limit is an amount of the market's token, such as 2.50"
            raise

    @property
    def left(self) -> Decimal:
        return Decimal(plain(from_units(self._left, _DECIMALS)))

    @contextmanager
    def spending(self, amount: Amount, times: int = 1) -> Iterator[None]:
        """Counts a payment against the limit.

        Only a revert shows that nothing was paid. After any other failure, the transaction may yet be mined.
        """
        units = to_units(amount, _DECIMALS) * times
        if units > self._left:
            wanted = plain(from_units(units, _DECIMALS))
            raise TrustLayerError(f"that needs {wanted}, and only {self.left} is left of the spending limit")
        self._left -= units
        try:
            yield
        except Reverted:
            self._left += units
            raise
