"""What a model may still spend, and how many more calls it may make that write."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from trustlayer._io.database import open_database
from trustlayer.chain.amounts import Amount, from_units, plain, to_units
from trustlayer.errors import NotSent, Reverted, TrustLayerError

_DECIMALS = 36
_DAY = 24 * 3600
_SCHEMA = "CREATE TABLE uses (account TEXT, time REAL, units TEXT, writes INTEGER)"  # units outgrow SQLite's integers


def read_limit(limit: Amount) -> Decimal:
    """Returns a spending limit as an exact number, or raises if it is none."""
    try:
        return _amount(to_units(limit, _DECIMALS))
    except TrustLayerError as error:
        error.hint = "a spending limit is an amount of the market's token, such as 2.50"
        raise


class Budget:
    """Counts all that is locked: prices, warrants and fees. What comes back later is not added again.

    With no `file`, the limits are for this object's life. With one, they are for any 24 hours, and count the uses of
    every program that names the same file and `account`.
    """

    def __init__(self, limit: Amount, max_writes: int, file: Path | None = None, account: str = "") -> None:
        self._limit, self._max_writes = to_units(read_limit(limit), _DECIMALS), max_writes
        self._account, self._is_daily = account, file is not None
        self._period = " for 24 hours" if self._is_daily else ""
        self._database = open_database(file, noun="a record of spending", kind=b"TLsp", version=1, schema=_SCHEMA)
        self._lock = threading.Lock()

    def __del__(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()

    @property
    def left(self) -> Decimal:
        with self._lock:
            return _amount(self._remaining()[0])

    def count_write(self) -> None:
        """Counts a call that tries to change the chain, or raises if none is left."""
        self._use(units=0, writes=1)

    @contextmanager
    def spending(self, amount: Amount, times: int = 1) -> Iterator[None]:
        """Counts a payment against the limit, before it is made.

        Only a revert or a certain refusal shows that nothing was paid. After any other failure, it may yet be mined.
        """
        row = self._use(units=to_units(amount, _DECIMALS) * times, writes=0)
        try:
            yield
        except (Reverted, NotSent):
            with self._lock:
                self._database.execute("DELETE FROM uses WHERE rowid = ?", (row,))
            raise

    def _use(self, units: int, writes: int) -> int | None:
        """Records a use if the limits allow it, and returns its row."""
        with self._lock, self._database:
            self._database.execute("BEGIN IMMEDIATE")  # so that two programs cannot both take the last of it
            units_left, writes_left = self._remaining()
            if writes > writes_left:
                raise TrustLayerError(f"the limit on calls that change the chain{self._period} is reached")
            if units > units_left:
                left = f"only {_amount(units_left):f} is left of the spending limit{self._period}"
                raise TrustLayerError(f"that needs {_amount(units):f}, and {left}")
            use = (self._account, time.time(), str(units), writes)
            return self._database.execute("INSERT INTO uses VALUES (?, ?, ?, ?)", use).lastrowid

    def _remaining(self) -> tuple[int, int]:
        """Returns the units and the writes that are left. Another program may have had higher limits."""
        query = "SELECT units, writes FROM uses WHERE account = ? AND time > ?"
        uses = self._database.execute(query, (self._account, time.time() - _DAY if self._is_daily else 0)).fetchall()
        spent, written = sum(int(units) for units, _ in uses), sum(writes for _, writes in uses)
        return max(self._limit - spent, 0), max(self._max_writes - written, 0)


def _amount(units: int) -> Decimal:
    return Decimal(plain(from_units(units, _DECIMALS)))
