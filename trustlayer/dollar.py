"""The token that the warrant market settles in."""

from decimal import Decimal
from functools import cached_property

from trustlayer.amounts import Amount, from_units, to_units
from trustlayer.chain import Address, Receipt
from trustlayer.contract import Contract

TEST_DOLLAR_DECIMALS = 6
STARTING_DOLLARS = 1_000_000
UNLIMITED = 2**256 - 1


class Dollar(Contract):
    """Any ERC-20, in whole tokens. Only `mint` needs it to be `TestDollar`."""

    name = "TestDollar"

    @cached_property
    def decimals(self) -> int:
        return int(self.read("decimals"))

    def units(self, amount: Amount) -> int:
        return to_units(amount, self.decimals)

    def amount(self, units: int) -> Decimal:
        return from_units(units, self.decimals)

    def balance(self, account: Address) -> Decimal:
        return self.amount(self.read("balanceOf", account))

    def allowance(self, owner: Address, spender: Address) -> Decimal:
        return self.amount(self.read("allowance", owner, spender))

    def mint(self, to: Address, amount: Amount, *, sender: Address) -> Receipt:
        return self.send("mint", to, self.units(amount), sender=sender)

    def transfer(self, to: Address, amount: Amount, *, sender: Address) -> Receipt:
        return self.send("transfer", to, self.units(amount), sender=sender)

    def approve(self, spender: Address, amount: Amount | None = None, *, sender: Address) -> Receipt:
        """With no amount, without limit."""
        return self.send("approve", spender, UNLIMITED if amount is None else self.units(amount), sender=sender)
