"""All that an audit asks of one contract."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias, get_args

from simulations.audit.contracts import foundry, story
from simulations.audit.contracts.corpus import stored
from simulations.audit.contracts.deployment import Deployment, writers
from simulations.audit.contracts.endings import endings, require_honest_use
from simulations.audit.contracts.findings import Findings, has_converged
from simulations.audit.contracts.job import FuzzJob
from simulations.audit.contracts.properties import Property, Violation
from simulations.audit.contracts.shrinking import reproduce, shrink
from simulations.audit.contracts.target import Call
from simulations.audit.contracts.world import World
from simulations.schema.contracts import ContractAudit, ContractViolation, StoredCall
from trustlayer import TrustLayerError
from trustlayer.chain.engines import can_run

RunJobs: TypeAlias = Callable[[Sequence[FuzzJob]], list[Findings]]

_JUMPI, _PUSH1, _PUSH32 = 0x57, 0x60, 0x7F


class ContractResult(NamedTuple):
    """`files` are those of a Foundry project, by their path in the audit's folder."""

    audit: ContractAudit
    violations: list[ContractViolation]
    corpus: list[list[StoredCall]]
    files: dict[str, str]


def audit_contract(plain: Deployment, calls: int, starts: Sequence[Sequence[Call]], run: RunJobs) -> ContractResult:
    """Searches once with parties that are accounts and once with contracts, and shrinks and confirms what it finds."""
    deployments = [plain, *_with_wallets(plain)]
    searches = run([FuzzJob(one.mechanism, one.engine, sorted(one.wallets), calls // 2, starts) for one in deployments])
    shortest: dict[tuple[str, ...], tuple[Deployment, Violation]] = {}
    for deployment, found in zip(deployments, searches, strict=True):
        for kind, violation in found.violations.items():
            if kind not in shortest or len(violation.calls) < len(shortest[kind][1].calls):
                shortest[kind] = deployment, violation
    shrunk = [shrink(*pair) for pair in shortest.values()]
    shrunk.sort(key=lambda pair: (get_args(Property).index(pair[1].property), len(pair[1].calls), pair[1].kind()))

    violations, files = [], dict[str, str]()
    for number, (deployment, violation) in enumerate(shrunk, 1):
        reported, test = _report(deployment, violation, f"{violation.property.title()}{number}")
        violations.append(reported)
        files |= {reported.test: test, "foundry/foundry.toml": foundry.configuration(deployment)}
    allowed = {signature for found in searches for signature in found.allowed}
    is_traced = plain.engine == "revm"
    audit = ContractAudit(
        name=plain.audited,
        money="ether" if plain.description.in_ether else "dollars",
        calls=sum(found.calls for found in searches),
        branches=len({branch for found in searches for branch in found.branches}) if is_traced else None,
        all_branches=_count_branches(plain.chain.code(plain.addresses[plain.audited])),
        never_allowed=[
            one.signature for one in writers(plain.artifacts[plain.audited]) if one.signature not in allowed
        ],
        tried_reentry=len(deployments) > 1,
        has_converged=is_traced and has_converged(*searches),
        endings=endings(plain),
    )
    corpus = [[stored(plain, call) for call in calls] for found in searches for calls in found.corpus]
    return ContractResult(audit, violations, [one.calls for one in violations] + corpus, files)


def _with_wallets(plain: Deployment) -> Iterator[Deployment]:
    """Yields the deployment whose parties are all contracts, unless the mechanism admits none."""
    try:
        deployment = Deployment(plain.mechanism, plain.engine, plain.parties)
        require_honest_use(deployment)
    except TrustLayerError:
        return
    yield deployment


def _report(deployment: Deployment, violation: Violation, name: str) -> tuple[ContractViolation, str]:
    claim, steps = story.claim(deployment, violation), story.steps(deployment, violation.calls)
    reported = ContractViolation(
        property=violation.property,
        claim=claim,
        story=steps,
        calls=[stored(deployment, call) for call in violation.calls],
        **story.balances(deployment, violation.calls),
        contracts=sorted(deployment.wallets),
        amount=float(story.in_whole_units(deployment, abs(violation.amount - violation.due))),
        replayed_on=_confirm(deployment, violation),
        test=f"foundry/test/{name}.t.sol",
    )
    return reported, foundry.as_test(deployment, violation, name, claim, steps)


def _confirm(deployment: Deployment, violation: Violation) -> str:
    """Replays a violation from a new deployment, on py-evm if that has the hardfork. Returns the engine."""
    mechanism = deployment.mechanism
    engine = "py-evm" if can_run("py-evm", mechanism.hardfork) else deployment.engine
    again = reproduce(World.deployed(Deployment(mechanism, engine, deployment.wallets)), violation.calls, violation)
    if again is None:
        raise TrustLayerError(
            f"a violation on {deployment.engine} does not repeat on {engine}: {story.claim(deployment, violation)} "
            "Does the target draw random numbers, or keep state outside its attributes?"
        )
    return engine


def _count_branches(code: bytes) -> int:
    """Returns the number of ways out of the code's conditional jumps. Some are the compiler's, and cannot be taken."""
    count = place = 0
    while place < len(code):
        count += 2 * (code[place] == _JUMPI)
        place += 1 + (code[place] - _PUSH1 + 1) * (_PUSH1 <= code[place] <= _PUSH32)
    return count
