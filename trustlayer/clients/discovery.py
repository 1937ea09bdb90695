"""Finds the contracts on a chain and checks that they belong together, or deploys them."""

from typing import TYPE_CHECKING, Any

from trustlayer.chain import Address, Chain
from trustlayer.chain.accounts import checksummed
from trustlayer.chain.failures import TIMED_OUT
from trustlayer.clients.base import Contract
from trustlayer.clients.deployments import Deployment, candidates
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.orders import Terms
from trustlayer.clients.reputation import ReputationRegistry
from trustlayer.clients.token import TEST_DOLLAR_DECIMALS, Dollar
from trustlayer.clients.validation import ValidationRegistry
from trustlayer.clients.warrants import WarrantMarket
from trustlayer.errors import NodeError, Reverted, TooHeavy, TrustLayerError

if TYPE_CHECKING:
    from trustlayer.chain.remote.chain import Web3Chain

_NOBODY = "0x" + "00" * 19 + "01"

# For each contract: a view that names its Identity Registry, and one that its look-alikes lack.
_MARKS: dict[str, tuple[type[Contract], str | None, tuple[Any, ...]]] = {
    "identity": (IdentityRegistry, None, ("getAgentWallet", 0)),
    "reputation": (ReputationRegistry, "getIdentityRegistry", ("getLastIndex", 0, _NOBODY)),
    "validation": (ValidationRegistry, "getIdentityRegistry", ("getValidatorRequests", _NOBODY)),
    "warrants": (WarrantMarket, "IDENTITY", ("getTerms",)),
}


def discover(
    chain: "Web3Chain",
    identity: Address | None,
    reputation: Address | None,
    validation: Address | None,
    warrants: Address | None,
    first_block: int | None,
) -> Deployment:
    """Finds the contracts on a chain.

    What is named must be right. The rest is what those name, or else the standard's deployment on this chain.
    """
    given = zip(_MARKS, (identity, reputation, validation, warrants), strict=True)
    named = {part: checksummed(address, chain.chain_id) for part, address in given if address is not None}
    ties = {part: _identity_of(chain, part, address) for part, address in named.items()}
    if len(set(ties.values())) > 1:
        listed = ", ".join(f"{part} uses {tie}" for part, tie in ties.items() if part != "identity")
        raise TrustLayerError(f"these contracts do not share one Identity Registry: {listed}")
    if "warrants" in named:
        judged_in = WarrantMarket(chain, named["warrants"]).validation.address
        if named.setdefault("validation", judged_in) != judged_in:
            raise TrustLayerError(f"the market takes its verdicts from {judged_in}, not {named['validation']}")

    own = next(iter(ties.values()), None)
    known = (one for one in candidates(chain.chain_id) if own in (None, one.identity) and chain.code(one.identity))
    standard = next(known, None) or (own and Deployment(own))
    if not standard:
        raise TrustLayerError(
            f"chain {chain.chain_id}, behind {chain.rpc.name}, has no ERC-8004 registries at the standard's addresses. "
            "Give theirs (--identity, --reputation, --validation), or deploy some with `trustlayer deploy`."
        )
    present = {
        part: named.get(part) or (address if address and chain.code(address) else None)
        for part, address in zip(("reputation", "validation", "warrants"), standard[1:4], strict=True)
    }
    start = standard.first_block if first_block is None else first_block
    return Deployment(standard.identity, present["reputation"], present["validation"], present["warrants"], start)


def deploy(
    chain: Chain, terms: Terms, token: Address | None, reuse: Deployment | None, market: bytes | None, sender: Address
) -> Deployment:
    """Deploys the contracts. If it breaks off, the error lists what is in place, so that a second try can reuse it."""
    placed = {part: getattr(reuse, part) for part in _MARKS if getattr(reuse, part, None)}
    placed |= {"token": token} if token else {}
    before, first_block = len(placed), reuse.first_block if reuse else chain.height()
    encoded_terms = terms.encoded(Dollar(chain, token).decimals if token else TEST_DOLLAR_DECIMALS)

    def place(part: str, kind: type[Contract], *arguments: Any, bytecode: bytes | None = None) -> Address:
        if part not in placed:
            placed[part] = kind.deploy(chain, *arguments, bytecode=bytecode, sender=sender).address
        return checksummed(placed[part], chain.chain_id)

    try:
        identity = place("identity", IdentityRegistry)
        reputation = place("reputation", ReputationRegistry, identity)
        validation = place("validation", ValidationRegistry, identity)
        dollar = place("token", Dollar)
        warrants = place("warrants", WarrantMarket, dollar, identity, validation, encoded_terms, bytecode=market)
    except TrustLayerError as error:
        if len(placed) > before:
            flags = " ".join(f"--{part} {address}" for part, address in placed.items())
            error.hint = f"some contracts are deployed; to go on from them, add {flags}"
        raise
    return Deployment(identity, reputation, validation, warrants, first_block)


def _identity_of(chain: "Web3Chain", part: str, address: Address) -> Address:
    kind, tie, (mark, *arguments) = _MARKS[part]
    if not chain.code(address):
        raise TrustLayerError(
            f"there is no {kind.name} at {address} on chain {chain.chain_id}: the address has no code. "
            "Is that the right address and chain?"
        )
    contract = kind(chain, address)
    try:
        contract.read(mark, *arguments)
        return Address(contract.read(tie)) if tie else address
    except (Reverted, TooHeavy) as error:
        if isinstance(error, TooHeavy) and TIMED_OUT.search(str(error)):  # which says nothing of the contract
            raise NodeError(str(error)) from error
        raise TrustLayerError(f"the contract at {address} on chain {chain.chain_id} is no {kind.name}") from error
