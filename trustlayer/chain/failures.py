"""The ways a node fails, and how each is known. Nodes share no codes for them, so mostly it is by their words."""

import re
from typing import Any

from trustlayer.errors import NodeError


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


NO_FUNDS = _any_of("insufficient (funds|balance)", "enough (funds|balance)", "cannot afford", "exceeds allowance")
ALREADY_KNOWN = _any_of(r"already.?(known|imported|exists|in)\b", r"\bknown transaction")
NONCE_MINED = _any_of("nonce (is )?too low", "invalid transaction nonce", "OldNonce", "nonce has already been used")
NONCE_PENDING = _any_of("replacement .*(underpriced|too low)", "ReplacementNotAllowed", "could not replace existing")
OUT_OF_TURN = _any_of("in-?flight transaction limit", "gapped.nonce", "nonce too high", "NonceGap", "account limit")
"""The transaction will be taken once the sender's earlier ones are mined."""
REJECTED = _any_of(
    NO_FUNDS.pattern,
    OUT_OF_TURN.pattern,
    "intrinsic gas|floor data gas|gas.?limit|initcode size|oversized|negative value",
    "base.?fee|fee.?cap|tip cap|underpriced|below (the )?minimum|(price|fee).{0,20}too.?(low|high)|fee per gas",
    "exceeds the configured cap|pool is full|already reserved|future transaction",
    "chain ?id|invalid sender|not an eoa|replay-protected|not (supported|allowed|permitted)|does not exist",
)
"""The node looked at a transaction, and neither kept it nor passed it on."""
TOO_HEAVY = _any_of("gas", "time.?out", "timed out", "too (large|big)", "size", "exceed")
TIMED_OUT = _any_of("time.?out", "timed out", "did not answer within")
NO_BLOCK_ARGUMENT = _any_of("too many (arguments|param)", "invalid (number of )?(param|argument)", "not supported")
TOO_LARGE = _any_of("too (large|big)", "size")

_THROTTLED = _any_of(
    "rate.?limit|rate exceeded|too many requests|request limit|request count|credits limited|throttl",
    "compute units|throughput|per second|over rate|slow down",
)
_SOME_LIMIT = _any_of("limit|exceed|quota|capacity|try again")
_SIZE_LIMIT = _any_of("range|results|blocks|logs|size|gas|time.?out|too (large|big|wide)")
_BEHIND = _any_of(
    r"(header|block)( for hash| #?\w*\d\w*)? not found|unknown block|BlockOutOfRange|block is out of range",
    "(beyond|after|greater than|exceeds|ahead of|newer than) (the )?"
    "((current|last accepted|latest|head) )+(block|head)",
    "indexing is in progress|still (syncing|initializing)|unfinalized data|future block",
)
_PRUNED = _any_of("prun(ed|ing)|missing trie node|(state|history|receipts).{0,80}(not |un)available|archive")
_UNAVAILABLE = _any_of("^internal (server )?error|temporar|service unavailable|no backend|bad gateway|upstream")
_LIMIT_EXCEEDED, _REVERTED, _HISTORY_PRUNED = -32005, 3, 4444


class RpcError(NodeError):
    """The node answered, and said no. `revert_data` is set if the cause was a contract's revert."""

    def __init__(self, message: str, reason: str = "", revert_data: bytes | None = None) -> None:
        super().__init__(message)
        self.reason = reason
        self.revert_data = revert_data


class Pruned(RpcError):
    """The node no longer has the logs or the state of the blocks that were asked for."""


class TransportError(NodeError):
    """No usable answer came, so the node may or may not have acted. `wait` is the seconds that it asked for."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Throttled(TransportError):
    """The request was turned away unread."""


class Behind(TransportError):
    """The node, or the replica that answered for it, has not reached that block yet."""


class ResponseLimitError(TransportError):
    """The answer was too slow or too large. Asking for less may work; asking again will not."""


class Stuck(NodeError):
    """A transaction that this program did not send stays pending, and holds up its key."""


def classify(node: str, method: str, error: dict[str, Any]) -> NodeError:
    """Turns a JSON-RPC error object into the exception for its cause."""
    code, reason, detail = error.get("code"), str(error.get("message"))[:300], error.get("data")
    refused = f"{node} refused {method}: {reason}"
    # A revert's reason is a stranger's text, so it is not searched for the words below.
    if code == _REVERTED or "revert" in reason.lower():
        return RpcError(refused, reason, _revert_data(detail) or b"")
    if method == "eth_sendRawTransaction" and REJECTED.search(reason):
        return RpcError(refused, reason)
    wait = _asked_wait(reason, detail)
    # Infura has this code for too many requests and also for too many logs, which waiting would not fix.
    is_limit = code == _LIMIT_EXCEEDED and not _SIZE_LIMIT.search(reason)
    if code == 429 or wait is not None or _THROTTLED.search(reason) or (is_limit and method != "eth_getLogs"):
        return Throttled(f"{node} is limiting requests: {reason}", wait)
    if _BEHIND.search(reason):
        return Behind(f"{node} is behind the chain: {reason}")
    if code == _HISTORY_PRUNED or _PRUNED.search(reason):
        return Pruned(refused, reason)
    if _UNAVAILABLE.search(reason) and not TOO_HEAVY.search(reason) and _revert_data(detail) is None:
        return TransportError(refused)
    return RpcError(refused, reason, _revert_data(detail))


def pruned(node: str, block: int) -> Pruned:
    return Pruned(
        f"{node} has pruned the logs of block {block:,}. Use a node that keeps all logs, "
        "or give a later first block (--first-block) if the contracts are newer than that."
    )


def may_be_throttle(refusal: RpcError) -> bool:
    """Returns whether it names a limit, but not whether that is on the rate of queries or on their size."""
    return bool(_SOME_LIMIT.search(refusal.reason)) and not _SIZE_LIMIT.search(refusal.reason)


def _asked_wait(reason: str, detail: Any) -> float | None:
    if isinstance(detail, dict):
        rate = detail.get("rate")
        seconds = (rate if isinstance(rate, dict) else detail).get("backoff_seconds")
        if isinstance(seconds, int | float) and 0 <= seconds < 2**32:
            return seconds
    if found := re.search(r"(?:try again|retry) (?:in|after) (\d{1,9}(?:\.\d+)?) ?(ms|s)", reason, re.IGNORECASE):
        return float(found[1]) / (1000 if found[2].lower() == "ms" else 1)
    return None


def _revert_data(detail: Any) -> bytes | None:
    """Returns the revert data in a node's error.

    Nodes put it in `data`, or in `data.data`, with or without words before it.
    """
    if isinstance(detail, dict):
        detail = detail.get("data")
    if isinstance(detail, str) and (found := re.search(r"0x((?:[0-9a-fA-F]{2})*+)$", detail)):
        return bytes.fromhex(found[1])
    return None
