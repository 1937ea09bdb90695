"""The Validation Registry: an agent's requests to have its work scored, and the answers."""

from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

from trustlayer.chain import ZERO_HASH, Address, Receipt
from trustlayer.contract import Contract
from trustlayer.reputation import Summary


class Validation(NamedTuple):
    """`response` is from 0 to 100, or None while the validator has not answered."""

    validator: Address
    agent: int
    response: int | None
    response_hash: bytes
    tag: str
    updated: int


class ValidationRegistry(Contract):
    name = "ValidationRegistry"

    def request(
        self, agent: int, validator: Address, request_hash: bytes, *, uri: str = "", sender: Address
    ) -> Receipt:
        """For the agent's controllers. A hash can be used once in the whole registry."""
        return self.send("validationRequest", validator, agent, uri, request_hash, sender=sender)

    def respond(
        self,
        request_hash: bytes,
        response: int,
        *,
        uri: str = "",
        response_hash: bytes = ZERO_HASH,
        tag: str = "",
        sender: Address,
    ) -> Receipt:
        """For the validator named in the request. A later answer replaces an earlier one."""
        return self.send("validationResponse", request_hash, response, uri, response_hash, tag, sender=sender)

    def status(self, request_hash: bytes) -> Validation:
        status = Validation(*self.read("getValidationStatus", request_hash))
        # Storage shows no answer as a bare 0. Only the logs tell them apart: a response is the hash's second log.
        is_bare = not (status.response or status.tag or any(status.response_hash))
        if is_bare and len(self.chain.logs([self.address], [None, None, None, request_hash])) < 2:
            return status._replace(response=None)
        return status

    def summary(self, agent: int, *, validators: Sequence[Address] = (), tag: str = "") -> Summary:
        """Over answered requests; by default of every validator and tag."""
        count, mean = self.read("getSummary", agent, list(validators), tag)
        return Summary(count, Decimal(mean) if count else None)

    def requests_of(self, agent: int) -> list[bytes]:
        return list(self.read("getAgentValidations", agent))

    def requests_to(self, validator: Address) -> list[bytes]:
        return list(self.read("getValidatorRequests", validator))
