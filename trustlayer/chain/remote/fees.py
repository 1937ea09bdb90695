"""What a transaction offers for its gas, at first and when it is replaced."""

import secrets
from typing import NamedTuple

_GAS_MARGIN = 1.25  # the state can change between the estimate and the block
_MAX_TRANSACTION_GAS = 2**24  # EIP-7825
# Added to limits, so never paid. Without it, two programs making one call with one key would sign one transaction.
_JITTER = 4096
_DEFAULT_MAX_FEE = 5 * 10**16  # wei
_DEFAULT_MAX_RISE = 10  # times the first offer, for chains whose coin is worth little
_MAX_OVERBID = 10  # times the tip that the node suggests


class Quote(NamedTuple):
    """The latest block and the price of gas. Where there is no `base_fee`, `tip` is the whole price."""

    block: int
    time: int
    gas_limit: int
    base_fee: int | None
    tip: int


class Fees(NamedTuple):
    """In wei per gas: the most that is paid, and the part of it that is a tip. With no base fee the two are equal."""

    most: int
    tip: int
    has_base_fee: bool

    def fields(self) -> dict[str, int]:
        if self.has_base_fee:
            return {"maxFeePerGas": self.most, "maxPriorityFeePerGas": self.tip}
        return {"gasPrice": self.most}

    def within(self, cap: int) -> "Fees":
        return self._replace(most=min(self.most, cap), tip=min(self.tip, cap))


def gas_limit(estimate: int, quote: Quote) -> int:
    """Returns the estimate with a margin, which never takes it over a limit that the estimate keeps."""
    limits = [limit for limit in (_MAX_TRANSACTION_GAS, quote.gas_limit) if limit >= estimate]
    return min([int(estimate * _GAS_MARGIN) + secrets.randbelow(_JITTER), *limits])


def first_offer(quote: Quote) -> Fees:
    if quote.base_fee is None:
        return Fees(quote.tip, quote.tip, False)
    return Fees(2 * quote.base_fee + quote.tip + secrets.randbelow(_JITTER), quote.tip, True)


def price_cap(max_fee: int | None, gas: int, first: Fees) -> int:
    """Returns the most per gas that any version of a transaction offers. `max_fee` is for all its gas, in wei."""
    if max_fee is not None:
        return max_fee // gas
    return max(_DEFAULT_MAX_FEE // gas, _DEFAULT_MAX_RISE * first.most)


def should_replace(old: Fees, quote: Quote, is_passed_over: bool) -> bool:
    """Returns whether the price has passed the offer, or blocks leave out an offer that is only just above it."""
    if (quote.base_fee or 0) + min(old.tip, quote.tip) > old.most or quote.tip > _step(old.tip):
        return True
    return is_passed_over and old.tip < _MAX_OVERBID * (quote.tip or quote.base_fee or 0)


def replacement(old: Fees, quote: Quote, cap: int) -> Fees | None:
    """Returns the fees for a replacement: today's, and at least the pools' step up. None if the cap leaves no room."""
    if _step(old.most) > cap:
        return None
    tip = max(_step(old.tip), quote.tip)
    return old._replace(most=max(_step(old.most), 2 * (quote.base_fee or 0) + tip), tip=tip).within(cap)


def _step(fee: int) -> int:
    """Returns an eighth more, since pools want a tenth."""
    return fee + fee // 8 + 1
