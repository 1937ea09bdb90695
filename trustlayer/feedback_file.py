"""The file that can stand behind a piece of feedback."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from trustlayer.chain import Address
from trustlayer.chain.accounts import checksummed
from trustlayer.documents import read_json, write_json
from trustlayer.errors import TrustLayerError, Unreadable

_ADDRESS = "0x[0-9a-f]{40}"
_PROOF = {"fromAddress": _ADDRESS, "toAddress": _ADDRESS, "chainId": "[0-9]{1,20}", "txHash": "0x[0-9a-f]{64}"}


class Payment(NamedTuple):
    """The standard's proof of payment. No registry checks it, but the index does: see `trustlayer.proofs`."""

    payer: Address
    payee: Address
    chain_id: int
    transaction: bytes


def feedback_file(
    standard: Mapping[str, Any], time: int, payment: Payment | None, details: Mapping[str, Any] | None
) -> bytes:
    """`standard` are the keys that repeat the chain's record, which no detail may contradict."""
    file = {key: value for key, value in standard.items() if value != ""}
    file["createdAt"] = datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    if payment is not None:
        file["proofOfPayment"] = {
            "fromAddress": payment.payer,
            "toAddress": payment.payee,
            "chainId": str(payment.chain_id),
            "txHash": f"0x{payment.transaction.hex()}",
        }
    if clash := sorted((details or {}).keys() & {*standard, *file}):
        raise TrustLayerError(f"a feedback file's {', '.join(clash)} comes from the feedback itself: leave it out")
    try:
        return write_json(file | dict(details or {}))
    except (TypeError, ValueError) as error:
        raise TrustLayerError(f"the feedback's details are not JSON: {error}") from error


def claimed_payment(file: bytes) -> Payment | None:
    """The proof in anyone's file. None if it has none, or a malformed one."""
    if not (file.lstrip().startswith(b"{") and b"proofOfPayment" in file):
        return None
    try:
        proof = read_json(file, []).get("proofOfPayment")
    except Unreadable:
        return None
    if not isinstance(proof, dict):
        return None
    payer, payee, chain_id, transaction = fields = [str(proof.get(key)).lower() for key in _PROOF]
    if not all(map(re.fullmatch, _PROOF.values(), fields)):
        return None
    return Payment(checksummed(payer), checksummed(payee), int(chain_id), bytes.fromhex(transaction[2:]))
