"""The file that can stand behind a piece of feedback."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from trustlayer.chain import Address
from trustlayer.documents import write_json
from trustlayer.errors import TrustLayerError


class Payment(NamedTuple):
    """The standard's proof of payment. It is the rater's claim: no registry checks it."""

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
