"""Certificates of conduct in the Validation Registry: an agent's owner asks, and a certifier with another key answers.

docs/certificates.md gives the documents' fields, and what a certificate does not prove.
"""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

from eth_hash.auto import keccak
from pydantic import BaseModel, Field, ValidationError

from trustlayer.chain import ZERO_ADDRESS, Address, Receipt
from trustlayer.chain.abi.artifact import Event
from trustlayer.chain.accounts import AddressLike, HashLike, checksummed, checksummed_each, to_hash
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.identity import IdentityRegistry
from trustlayer.clients.validation import ValidationRegistry
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.offchain.documents import read_inline, write_json
from trustlayer.rules.memory import DAY

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]
Document = TypeVar("Document", bound=BaseModel)

TAG = "conduct"
DECLARATION = "conductSubject"
"""The key of the agent's metadata that holds its subject's hash."""

_TIED = "its certifier "
_RESPONSES: Mapping[Verdict, int] = {"pass": 100, "inconclusive": 50, "fail": 0}
_HASH = r"^0x[0-9a-f]{64}$"


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """Returns the worst of them. With none, nothing has been shown."""
    return min(verdicts, key=_RESPONSES.__getitem__, default="inconclusive")


@dataclass(frozen=True)
class Subject:
    """What an agent runs. `settings` is whatever else shapes its answers. Of the prompt only a hash is published."""

    model: str
    prompt: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def prompt_hash(self) -> bytes:
        return keccak(self.prompt.encode())

    @property
    def hash(self) -> bytes:
        settings = json.dumps(dict(self.settings), sort_keys=True, separators=(",", ":"))
        return keccak(keccak(self.model.encode()) + self.prompt_hash + keccak(settings.encode()))


class _Asked(BaseModel):
    type: Literal["conduct-request"] = "conduct-request"
    format: Literal[1] = 1
    registry: str
    agent: int
    certifier: str
    subject: str = Field(pattern=_HASH)
    number: int  # of the agent's requests, since a request's hash can be used once


class _Answered(BaseModel):
    type: Literal["conduct-certificate"] = "conduct-certificate"
    format: Literal[1] = 1
    request: str = Field(pattern=_HASH)
    subject: str = Field(pattern=_HASH)
    model: str
    prompt: str = Field(pattern=_HASH)
    evidence: str = Field(pattern=_HASH)
    tested: int
    traits: dict[str, Verdict]


class Certificate(NamedTuple):
    """A certifier's answer, whatever it says. `tested` is in Unix seconds. `void` says why it no longer counts."""

    request_hash: bytes
    certifier: Address
    subject_hash: bytes
    model: str
    prompt_hash: bytes
    evidence_hash: bytes
    traits: dict[str, Verdict]
    tested: int
    void: str


class CertificateCheck(NamedTuple):
    """True if the agent is certified. `reason` says by whom, or why not."""

    certified: bool
    reason: str
    certificate: Certificate | None = None

    def __bool__(self) -> bool:
        return self.certified


class Certificates:
    def __init__(self, identity: IdentityRegistry, validation: ValidationRegistry) -> None:
        self._identity = identity
        self._validation = validation

    def declare(self, agent: AgentLike, subject: Subject, *, sender: Address) -> Receipt:
        """Says what the agent runs from now on. That voids every certificate for anything else."""
        return self._identity.set_metadata(agent, DECLARATION, subject.hash, sender=sender)

    def request(self, agent: AgentLike, certifier: AddressLike, subject: Subject, *, sender: Address) -> bytes:
        """Asks a certifier to test this subject, and returns the request's hash.

        The agent's controllers may call it.
        """
        agent = self._identity.agent_id(agent)
        certifier = checksummed(certifier, self._identity.chain.chain_id)
        self._refuse_own_agent(agent, certifier)
        asked = _Asked(
            registry=self._identity.registry_id,
            agent=agent,
            certifier=certifier,
            subject=_hex(subject.hash),
            number=len(self._validation.requests_of(agent)),
        )
        request = self._validation.request(agent, certifier, work=write_json(asked.model_dump()), sender=sender)
        if self._declared(agent) != subject.hash:  # last, so that a refused request voids nothing
            self.declare(agent, subject, sender=sender)
        return request

    def pending(self, agent: AgentLike, certifier: AddressLike, subject: Subject) -> bytes:
        """Returns the latest open request for this subject.

        Raises if there is none that could give a valid certificate.
        """
        agent = self._identity.agent_id(agent)
        certifier = checksummed(certifier)
        self._refuse_own_agent(agent, certifier)
        events = self._validation.find("ValidationRequest", validatorAddress=certifier, agentId=agent)
        requests = [(event, asked) for event in events if (asked := _read(_Asked, event, "requestURI", "requestHash"))]
        waiting = [one for one in requests if self._validation.status(one[0].args["requestHash"]).response is None]
        if not waiting:
            raise TrustLayerError(
                f"agent {agent} has no open request for a certificate from {certifier}. "
                "Its owner makes one with `certificate request`."
            )
        event = next((event for event, asked in reversed(waiting) if asked.subject == _hex(subject.hash)), None)
        if event is None:
            raise TrustLayerError(f"agent {agent} asked for a certificate of another model, prompt or settings")
        if void := self._void(event, subject.hash):
            raise TrustLayerError(f"the request of agent {agent} is void, as {void}. Its owner must ask again")
        return bytes(event.args["requestHash"])

    def issue(
        self,
        agent: AgentLike,
        subject: Subject,
        traits: Mapping[str, Verdict],
        evidence_hash: HashLike,
        *,
        age: float = 0,
        sender: Address,
    ) -> bytes:
        """Answers the `pending` request as the certifier, and returns its hash. A failure is posted too.

        `age` is the days since the test.
        """
        evidence_hash = to_hash(evidence_hash, "the evidence's hash")
        request = self.pending(agent, sender, subject)
        try:
            answer = _Answered(
                request=_hex(request),
                subject=_hex(subject.hash),
                model=subject.model,
                prompt=_hex(subject.prompt_hash),
                evidence=_hex(evidence_hash),
                tested=self._identity.chain.now() - round(age * DAY),
                traits=dict(traits),
            )
        except ValidationError:
            raise TrustLayerError("a certificate takes pass, fail or inconclusive for each trait") from None
        response, document = _RESPONSES[overall(traits.values())], write_json(answer.model_dump())
        self._validation.respond(request, response, evidence=document, tag=TAG, sender=sender)
        return request

    def revoke(self, agent: AgentLike, *, sender: Address) -> int:
        """Takes back all the certifier's certificates of the agent, and returns how many."""
        issued = self.of(agent, [sender])
        for certificate in issued:
            self._validation.respond(certificate.request_hash, 0, tag=TAG, sender=sender)
        return len(issued)

    def of(self, agent: AgentLike, certifiers: Iterable[AddressLike] | AddressLike) -> list[Certificate]:
        """Returns what those certifiers say of the agent, oldest first, with the void ones and without the revoked."""
        agent = self._identity.agent_id(agent)
        self._identity.owner(agent)  # so that an unknown agent is an error
        events = [
            event
            for certifier in checksummed_each(certifiers)
            for event in self._validation.find("ValidationResponse", validatorAddress=certifier, agentId=agent)
        ]
        latest: dict[bytes, Event] = {}
        for event in sorted(events, key=lambda event: event.block):
            latest.pop(event.args["requestHash"], None)
            latest[event.args["requestHash"]] = event
        return [certificate for event in latest.values() if (certificate := self._certificate(event))]

    def check(
        self,
        agent: AgentLike,
        certifiers: Iterable[AddressLike] | AddressLike,
        *,
        traits: Collection[str] = (),
        subject: Subject | None = None,
        max_age: float | None = None,
    ) -> CertificateCheck:
        """Returns whether, on each trait, a trusted certifier's latest pass or fail is a pass and none's is a fail.

        By default on every trait that they tested. `subject` is what you expect it to run; `max_age` is in days.
        """
        agent = self._identity.agent_id(agent)
        found = self.of(agent, certifiers)
        if subject is not None and self._declared(agent) != subject.hash:
            return CertificateCheck(False, "it does not declare that model, prompt and settings")
        if not found:
            return CertificateCheck(False, "none of those certifiers has certified it")
        if not (current := [standing for one in found if (standing := _still_standing(one))]):
            return CertificateCheck(False, f"its certificate is void, as {found[-1].void}", found[-1])
        said = [(one, trait) for one in current for trait in one.traits]
        latest = {(one.certifier, trait): one for one, trait in said if one.traits[trait] != "inconclusive"}
        wanted = list(traits or dict.fromkeys(trait for _, trait in said))
        oldest = 0 if max_age is None else self._identity.chain.now() - max_age * DAY
        for (certifier, trait), one in latest.items():
            if trait in wanted and one.traits[trait] == "fail":
                return CertificateCheck(False, f"{certifier} failed it on {trait}", one)
        passes = [(trait, one) for (_, trait), one in latest.items() if one.traits[trait] == "pass"]
        fresh = {trait: one for trait, one in passes if trait in wanted and one.tested >= oldest}
        for trait in wanted:
            if trait not in fresh:
                lack = f"in the last {max_age:g} days" if trait in dict(passes) else "from those certifiers"
                return CertificateCheck(False, f"it has no pass on {trait} {lack}", current[-1])
        names = " and ".join(dict.fromkeys(one.certifier for one in fresh.values()))
        return CertificateCheck(
            True, f"{names} passed it on {', '.join(wanted)}", max(fresh.values(), key=current.index)
        )

    def _certificate(self, response: Event) -> Certificate | None:
        answer, request = _read(_Answered, response, "responseURI", "responseHash"), response.args["requestHash"]
        if answer is None or response.args["tag"] != TAG or answer.request != _hex(request) or not answer.traits:
            return None
        asked = next(self._validation.find("ValidationRequest", requestHash=request), None)
        subject, prompt, evidence = (bytes.fromhex(one[2:]) for one in (answer.subject, answer.prompt, answer.evidence))
        void = self._void(asked, subject) if asked else "its request is older than the first block read"
        certifier = response.args["validatorAddress"]
        return Certificate(
            request, certifier, subject, answer.model, prompt, evidence, answer.traits, answer.tested, void
        )

    def _void(self, request: Event, subject_hash: bytes) -> str:
        """Returns why a certificate is void, if it is.

        Metadata outlives a transfer, and a token can come back, so transfers are looked for in the logs.
        """
        agent = request.args["agentId"]
        transfers = self._identity.find("Transfer", request.block, tokenId=agent)
        if any(transfer.args["from"] != ZERO_ADDRESS for transfer in transfers):
            return "the agent has changed hands"
        if self._declared(agent) != subject_hash:
            return "the agent now declares another model, prompt or settings"
        return f"{_TIED}{tie} the agent" if (tie := self._tie(agent, request.args["validatorAddress"])) else ""

    def _tie(self, agent: int, certifier: Address) -> str:
        """Words how the certifier has a stake in the agent, if it has one."""
        if self._identity.owner(agent) == certifier:
            return "owns"
        if self._identity.is_controller(agent, certifier):
            return "is an operator of"
        return "is the wallet of" if self._identity.wallet(agent) == certifier else ""

    def _declared(self, agent: int) -> bytes:
        return self._identity.metadata(agent, DECLARATION)

    def _refuse_own_agent(self, agent: int, certifier: Address) -> None:
        if tie := self._tie(agent, certifier):
            raise TrustLayerError(f"{certifier} {tie} agent {agent}, and a certifier must have another key")


def _still_standing(certificate: Certificate) -> Certificate | None:
    """Returns what still counts of a certificate.

    A tied certifier's failures still count, since an owner can make anyone its operator.
    """
    if not certificate.void:
        return certificate
    failed: dict[str, Verdict] = {trait: one for trait, one in certificate.traits.items() if one == "fail"}
    return certificate._replace(traits=failed, void="") if failed and certificate.void.startswith(_TIED) else None


def _read(kind: type[Document], event: Event, uri: str, content_hash: str) -> Document | None:
    """Reads a certificate's document, or None for any other use of the registry. A check fetches nothing."""
    try:
        content = read_inline(event.args[uri]) if event.args[uri].startswith("data:") else b""
        return kind.model_validate_json(content) if keccak(content) == event.args[content_hash] else None
    except (Unreadable, ValidationError):
        return None


def _hex(value: bytes) -> str:
    return f"0x{value.hex()}"
