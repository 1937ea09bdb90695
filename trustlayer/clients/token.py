"""The token that the warrant market settles in."""

import secrets
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from eth_hash.auto import keccak
from eth_typing import Hash32

from trustlayer.chain import Address, Receipt
from trustlayer.chain.abi.codec import WORD, Layout
from trustlayer.chain.accounts import AddressLike, HashLike, checksummed, describe, to_hash
from trustlayer.chain.amounts import Amount, from_units, to_units
from trustlayer.clients.base import Contract
from trustlayer.errors import TooHeavy, TrustLayerError

if TYPE_CHECKING:
    from eth_account.signers.local import LocalAccount

TEST_DOLLAR_DECIMALS = 6
STARTING_DOLLARS = 1_000_000
UNLIMITED = 2**256 - 1

_TRANSFER_TYPE = keccak(
    b"TransferWithAuthorization(address from,address to,uint256 value,"
    b"uint256 validAfter,uint256 validBefore,bytes32 nonce)"
)
_TRANSFER = Layout(("address", "address", "uint256", "uint256", "uint256", "bytes32"))
_REDEEM = f"transferWithAuthorization({','.join(_TRANSFER.types)},uint8,bytes32,bytes32)"


class Authorization(NamedTuple):
    """A signed transfer (EIP-3009) that anyone may send, once, strictly between two times in Unix seconds."""

    payer: Address
    payee: Address
    units: int
    valid_after: int
    valid_before: int
    nonce: bytes
    v: int
    r: bytes
    s: bytes


class Dollar(Contract):
    """Any ERC-20, in whole tokens. `authorize` and `redeem` need EIP-3009, and `mint` needs `TestDollar`."""

    name = "TestDollar"

    @cached_property
    def decimals(self) -> int:
        return int(self.read("decimals"))

    def units(self, amount: Amount) -> int:
        return to_units(amount, self.decimals)

    def amount(self, units: int) -> Decimal:
        return from_units(units, self.decimals)

    def balance(self, account: AddressLike) -> Decimal:
        return self.amount(self.read("balanceOf", account))

    def allowance(self, owner: AddressLike, spender: AddressLike) -> Decimal:
        return self.amount(self.read("allowance", owner, spender))

    def mint(self, to: AddressLike, amount: Amount, *, sender: Address) -> Receipt:
        return self.send("mint", self._recipient(to), self.units(amount), sender=sender)

    def transfer(self, to: AddressLike, amount: Amount, *, sender: Address) -> Receipt:
        return self.send("transfer", self._recipient(to), self.units(amount), sender=sender)

    def approve(self, spender: AddressLike, amount: Amount | None = None, *, sender: Address) -> Receipt:
        """Lets a spender take the sender's dollars. With no amount there is no limit."""
        units = UNLIMITED if amount is None else self.units(amount)
        return self.send("approve", self._recipient(spender), units, sender=sender)

    def authorize(
        self,
        signer: "LocalAccount",
        to: AddressLike,
        amount: Amount,
        *,
        nonce: HashLike | int | None = None,
        valid_before: int | None = None,
    ) -> Authorization:
        """Signs a payment and sends nothing. By default its 32-byte nonce is random, and it never lapses."""
        if isinstance(nonce, int):
            if not 0 <= nonce <= UNLIMITED:
                raise TrustLayerError(f"a nonce is 32 bytes, or a number that fits them, not {describe(nonce)}")
            nonce = nonce.to_bytes(WORD)
        nonce = secrets.token_bytes(WORD) if nonce is None else to_hash(nonce, "a nonce")
        lapses = UNLIMITED if valid_before is None else valid_before
        transfer = (signer.address, self._recipient(to), self.units(amount), 0, lapses, nonce)
        try:
            message = keccak(_TRANSFER_TYPE + _TRANSFER.encode(transfer))
        except ValueError as error:
            raise TrustLayerError(f"cannot authorize that payment: {error}") from error
        # Hashed here, since eth-account would parse the types and hash the domain anew for each payment.
        signed = signer.unsafe_sign_hash(Hash32(keccak(b"\x19\x01" + self._domain + message)))
        return Authorization(*transfer, signed.v, signed.r.to_bytes(WORD), signed.s.to_bytes(WORD))

    def redeem(self, authorization: Authorization, *, sender: Address) -> Receipt:
        """Moves the money. `sender` pays the gas, and need be neither party."""
        return self.send(_REDEEM, *authorization, sender=sender)

    def _recipient(self, account: AddressLike) -> Address:
        """Checks a recipient's address.

        Money sent to the same address on another chain than the one meant may be lost.
        """
        return checksummed(account, self.chain.chain_id)

    @cached_property
    def _domain(self) -> bytes:
        try:
            return bytes(self.read("DOMAIN_SEPARATOR"))
        except TooHeavy as error:
            raise TrustLayerError(
                f"the token at {self.address} takes no signed payments (EIP-3009). "
                "If it is a node's, start the node on a new --state folder."
            ) from error
