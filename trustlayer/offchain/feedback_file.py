"""The file that can stand behind a piece of feedback."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from eth_hash.auto import keccak

from trustlayer.chain import Address
from trustlayer.chain.accounts import AddressLike, HashLike, checksummed, describe, to_hash
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.offchain.documents import by_plain_key, read_json, write_json
from trustlayer.offchain.fetch import Fetcher, WrongHash

_PROOF_KEYS = ("fromAddress", "toAddress", "chainId", "txHash")


class _PaymentFields(NamedTuple):
    payer: Address
    payee: Address
    chain_id: int
    transaction: bytes


class Payment(_PaymentFields):
    """The standard's proof of payment. No registry checks it, but the index does, from the chain.

    It takes addresses and the transaction's hash in any usual form, and the chain's id as a number, as decimal or hex
    text, or as `eip155:N`. Its fields are checksummed addresses, a number and plain bytes.
    """

    __slots__ = ()

    def __new__(cls, payer: AddressLike, payee: AddressLike, chain_id: int | str, transaction: HashLike) -> Self:
        chain = _read_chain_id(chain_id)
        parties = checksummed(payer, chain), checksummed(payee, chain)
        return super().__new__(cls, *parties, chain, to_hash(transaction, "the payment's transaction hash"))

    @classmethod
    def _make(cls, iterable: Iterable[Any]) -> Self:  # type: ignore[override]
        """Builds a checked value. `_replace` goes through this, and would otherwise skip the checks."""
        return cls(*iterable)


def feedback_file(
    standard: Mapping[str, Any], time: int, payment: Payment | None, details: Mapping[str, Any] | None
) -> bytes:
    """Builds a feedback file.

    `standard` are the keys that repeat the chain's record, which no detail may contradict.
    """
    file = {key: value for key, value in standard.items() if value != ""}
    file["createdAt"] = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    if payment is not None:
        values = payment.payer, payment.payee, str(payment.chain_id), f"0x{payment.transaction.hex()}"
        file["proofOfPayment"] = dict(zip(_PROOF_KEYS, values, strict=True))
    if clash := sorted((details or {}).keys() & {*standard, *file}):
        raise TrustLayerError(f"a feedback file's {', '.join(clash)} comes from the feedback itself: leave it out")
    try:
        return write_json(file | dict(details or {}))
    except (TypeError, ValueError) as error:
        raise TrustLayerError(f"the feedback's details are not JSON: {error}") from error


def fetch_file(uri: str, feedback_hash: HashLike, fetcher: Fetcher) -> bytes:
    """Returns a feedback's file, checked against its hash. A hash of zeros promises nothing, as the standard allows.

    agent0-sdk publishes indented JSON, but hashes the same JSON on one line with sorted keys. That counts as a match.
    """
    promised = to_hash(feedback_hash, "the feedback's hash")
    try:
        return fetcher.fetch(uri, promised if any(promised) else None)
    except WrongHash as error:
        with suppress(Unreadable):
            if keccak(json.dumps(read_json(error.content, []), sort_keys=True).encode()) == promised:
                return error.content
        raise


def claimed_payment(file: bytes) -> Payment | None:
    """Returns the proof of payment in anyone's file, or None if it has none or a malformed one."""
    try:
        found = read_json(file, [])
    except Unreadable:
        return None
    if not isinstance(found, dict):
        return None
    proof = by_plain_key(found).get("proofofpayment")  # the standard's drafts wrote `proof_of_payment`
    if not isinstance(proof, dict):
        return None
    payer, payee, chain_id, transaction = (by_plain_key(proof).get(key.lower()) for key in _PROOF_KEYS)
    if not (isinstance(payer, str) and isinstance(payee, str) and isinstance(transaction, str)):
        return None
    try:
        # In lower case, a wrong checksum is forgiven: the addresses must still be those of a real transfer.
        return Payment(payer.lower(), payee.lower(), str(chain_id), transaction)
    except TrustLayerError:
        return None


def _read_chain_id(chain_id: int | str) -> int:
    text = str(chain_id).strip().lower().removeprefix("eip155:")
    if not re.fullmatch("[0-9]{1,20}|0x[0-9a-f]{1,16}", text):
        raise TrustLayerError(f"a chain's id is a whole number, such as 8453, not {describe(chain_id)}")
    return int(text, 16 if text.startswith("0x") else 10)
