"""The file that describes an agent. Reading one forgives; making one does not."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr
from pydantic.alias_generators import to_camel

from trustlayer.documents import CID, inline, read_json, write_json
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.fetch import Fetcher
from trustlayer.registration_repair import repair


class _Document(BaseModel):
    """Keys beyond those declared are kept as given."""

    # Not `Field(alias=...)`, from which type checkers would demand the standard's spelling in Python too.
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="allow")

    def to_dict(self) -> dict[str, Any]:
        """With the standard's keys. Those that are optional and unset are left out."""
        return _plain(self)


class Service(_Document):
    """A way to reach the agent, such as `web`, `A2A` or `MCP`."""

    name: str
    endpoint: str
    version: str | None = None


class AgentId(_Document):
    """An agent's id in one registry, which is named as `eip155:CHAIN:ADDRESS`."""

    agent_id: int = Field(ge=0)
    agent_registry: str

    def is_in(self, registry: str) -> bool:
        return self.agent_registry.lower() == registry.lower()


class Registration(_Document):
    """An ERC-8004 registration file. `read` and `load` take one as found, and never raise for what it holds."""

    type: Literal["https://eips.ethereum.org/EIPS/eip-8004#registration-v1"] = (
        "https://eips.ethereum.org/EIPS/eip-8004#registration-v1"
    )
    name: str
    description: str = ""
    image: str = ""
    services: list[Service] = []
    x402_support: bool | None = None
    active: bool | None = None
    registrations: list[AgentId] | None = None
    supported_trust: list[str] | None = None

    _problems: list[str] = PrivateAttr(default_factory=list)

    @property
    def problems(self) -> list[str]:
        """Each way in which the file, as it was read, departed from the standard."""
        return self._problems

    @classmethod
    def read(cls, content: bytes | str | Mapping[str, Any]) -> Self:
        """From JSON, parsed or not. What cannot be read at all has no name, and one problem that says why."""
        problems: list[str] = []
        try:
            found = dict(content) if isinstance(content, Mapping) else read_json(content, problems)
            if isinstance(found, str) and found.lstrip().startswith("{"):
                problems.append("the JSON is encoded twice")
                found = read_json(found, problems)
            if not isinstance(found, dict):
                raise Unreadable("the content is JSON, but not an object")
        except Unreadable as error:
            return cls(name="")._with([str(error)])
        mended, deviations = repair(found)
        return cls.model_validate(mended, by_name=False)._with(problems + deviations)

    @classmethod
    def load(cls, uri: str, fetcher: Fetcher | None = None) -> Self:
        """From an agent's URI, or from what people put in its place."""
        uri = uri.strip()
        if uri.startswith("{"):
            return cls.read(uri)._with(["the URI is bare JSON, not a data: URI"])
        problems = ["the URI is a bare content id, without ipfs://"] if CID.fullmatch(uri) else []
        if uri[:5].lower() == "data:" and not uri.startswith("data:application/json;base64,"):
            problems.append(f"the URI starts {uri.partition(',')[0][:60]!r}, not data:application/json;base64")
        try:
            return cls.read((fetcher or Fetcher()).fetch(uri))._with(problems)
        except Unreadable as error:
            return cls(name="")._with([*problems, str(error)])

    def to_json(self) -> bytes:
        return write_json(self.to_dict())

    def to_uri(self) -> str:
        """The file inline, so that reading it needs no server."""
        return inline(self.to_json())

    def naming(self, agent: int, registry: str) -> Self:
        """A copy that gives this as its id in that registry."""
        others = [entry for entry in self.registrations or () if not entry.is_in(registry)]
        return self.model_copy(update={"registrations": [*others, AgentId(agent_id=agent, agent_registry=registry)]})

    def require_standard(self) -> None:
        """Raises if the file, as it would be written, departs from the standard."""
        try:
            problems = self.read(self.to_json()).problems
        except ValueError as error:
            problems = [str(error)]
        if problems:
            causes = problems if self.name or not self.problems else self.problems
            raise TrustLayerError(f"this registration cannot be published: {'; '.join(causes)}")

    def _with(self, problems: list[str]) -> Self:
        self._problems = [*problems, *self._problems]
        return self


def _plain(document: _Document) -> dict[str, Any]:
    declared = {
        field.alias or name: [_plain(item) if isinstance(item, _Document) else item for item in value]
        if isinstance(value, list)
        else value
        for name, field in type(document).model_fields.items()
        if (value := getattr(document, name)) is not None
    }
    return declared | (document.model_extra or {})
