"""The Validation Registry: an agent's requests to have its work scored, and the answers."""

import time
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from trustlayer.chain import ZERO_HASH, Address, Receipt
from trustlayer.chain.accounts import AddressLike, HashLike, checksummed, checksummed_each, to_hash
from trustlayer.clients.agent_ids import AgentLike
from trustlayer.clients.base import AgentContract
from trustlayer.clients.reputation import Summary
from trustlayer.errors import Reverted, TooHeavy, TrustLayerError
from trustlayer.offchain.documents import attach


class Validation(NamedTuple):
    """`response` is from 0 to 100, or None while the validator has not answered."""

    validator: Address
    agent: int
    response: int | None
    response_hash: bytes
    tag: str
    updated: int


class ValidationRegistry(AgentContract):
    name = "ValidationRegistry"

    def request(
        self,
        agent: AgentLike,
        validator: AddressLike,
        request_hash: HashLike | None = None,
        *,
        work: bytes | str | None = None,
        uri: str = "",
        sender: Address,
    ) -> bytes:
        """Asks a validator to judge an agent's work.

        Give the `work`, which goes inline unless `uri` serves it, or its hash.

        Returns the request's hash, which can be used once in the whole registry.
        """
        if (work is None) == (request_hash is None):
            raise TrustLayerError("a request needs either the work or its hash")
        validator = checksummed(validator, self.chain.chain_id)
        uri, request_hash = attach(work, uri, ZERO_HASH if request_hash is None else _request_hash(request_hash))
        try:
            self.send("validationRequest", validator, self.agent_id(agent), uri, request_hash, sender=sender)
        except Reverted as error:
            if error.reason == "exists":
                error.hint = f"0x{request_hash.hex()} was asked before, so each request needs different bytes"
            raise
        return request_hash

    def respond(
        self,
        request_hash: HashLike,
        response: int,
        *,
        evidence: bytes | str | None = None,
        uri: str = "",
        response_hash: HashLike = ZERO_HASH,
        tag: str = "",
        sender: Address,
    ) -> Receipt:
        """Answers a request, as the validator that it names. A later answer replaces an earlier one."""
        attached = attach(evidence, uri, to_hash(response_hash, "the response's hash"))
        return self.send("validationResponse", _request_hash(request_hash), response, *attached, tag, sender=sender)

    def status(self, request_hash: HashLike) -> Validation:
        request_hash = _request_hash(request_hash)
        status = Validation(*self.read("getValidationStatus", request_hash))
        is_bare = not (status.response or status.tag or any(status.response_hash))
        return status._replace(response=None) if is_bare and not self._was_answered(request_hash, status) else status

    def wait(self, request_hash: HashLike, *, timeout: float = 300, poll: float = 1) -> Validation:
        """Waits until the validator answers. Both times are in seconds."""
        request_hash = _request_hash(request_hash)
        deadline, seen = time.monotonic() + timeout, self.chain.height()
        status = self.status(request_hash)
        while status.response is None:
            if (left := deadline - time.monotonic()) <= 0:
                raise TrustLayerError(
                    f"{status.validator} did not answer 0x{request_hash.hex()} within {timeout:g} seconds"
                )
            time.sleep(min(poll, left))
            since, seen = seen, self.chain.height()
            if any(self.find("ValidationResponse", min(since, seen), requestHash=request_hash)):
                status = self.status(request_hash)
        return status

    def summary(
        self, agent: AgentLike, *, validators: Sequence[AddressLike] | AddressLike | None = None, tag: str | None = None
    ) -> Summary:
        """Returns the count and mean of the latest answers. None stands for every validator, or for any one tag."""
        wanted = None if validators is None else set(checksummed_each(validators))
        return Summary.of(
            [
                ((status.tag,), Decimal(status.response))
                for status in map(self.status, self.requests_of(agent))
                if status.response is not None
                and tag in (None, status.tag)
                and (wanted is None or status.validator in wanted)
            ]
        )

    def requests_of(self, agent: AgentLike) -> list[bytes]:
        return self._requests("getAgentValidations", agentId=self.agent_id(agent))

    def requests_to(self, validator: AddressLike) -> list[bytes]:
        return self._requests("getValidatorRequests", validatorAddress=checksummed(validator))

    def _requests(self, view: str, **party: int | Address) -> list[bytes]:
        try:
            return list(self.read(view, *party.values()))
        except TooHeavy:
            return [event.args["requestHash"] for event in self.find("ValidationRequest", None, **party)]

    def _was_answered(self, request_hash: bytes, status: Validation) -> bool:
        """Returns whether a request was answered.

        Storage shows no answer as a bare 0. Logs tell them apart, unless the validator has answered nothing.
        """
        try:
            if not self.read("getSummary", status.agent, [status.validator], "")[0]:
                return False
        except TooHeavy:
            pass
        return any(self.find("ValidationResponse", requestHash=request_hash))


def _request_hash(value: HashLike) -> bytes:
    return to_hash(value, "the request's hash")
