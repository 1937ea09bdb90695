"""The file that describes an agent. Reading one forgives; making one does not."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from trustlayer.chain.accounts import CHAIN_ID
from trustlayer.errors import TrustLayerError, Unreadable
from trustlayer.offchain.documents import CID, inline, read_json, write_json
from trustlayer.offchain.fetch import Fetcher
from trustlayer.offchain.registration_addresses import find_faults, find_faults_in_own_keys
from trustlayer.offchain.registration_repair import guess_key, repair

LABELS = ("tags", "skills", "domains")
"""Keys beyond the standard's fields that are in common use, in a file and in a service."""

_AS_FOUND = "as found"
_LOCAL_CHAINS = (CHAIN_ID, 1337)  # those of development nodes
_MOST_PROBLEMS = 100


class _Document(BaseModel):
    """A file that is read keeps any key. Code may give only the declared ones and those in common use."""

    # Not `Field(alias=...)`, from which type checkers would demand the standard's spelling in Python too.
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="allow")

    _common_keys: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _refuse_slips(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, Mapping) and info.context != _AS_FOUND:
            aliases = {field.alias for field in cls.model_fields.values()}
            for key in given:
                if key not in aliases:
                    cls._require_known(str(key))
        return given

    if not TYPE_CHECKING:  # or type checkers would allow any attribute

        def __setattr__(self, name: str, value: Any) -> None:
            if not (name.startswith("_") or name in self.model_extra):
                self._require_known(name)
            super().__setattr__(name, value)

    @classmethod
    def _require_known(cls, key: str) -> None:
        if key in cls.model_fields or key in cls._common_keys:
            return
        names = {field.alias or name: name for name, field in cls.model_fields.items()}
        names |= {name: name for name in cls._common_keys}
        meant = guess_key(key, names)
        advice = f"Did you mean {names[meant]!r}?" if meant else f"Its fields are {', '.join(cls.model_fields)}."
        raise TrustLayerError(
            f"{cls.__name__} has no field {key!r}. {advice} For keys of your own, use Registration.read({{...}})."
        )

    def to_dict(self) -> dict[str, Any]:
        """Returns the file with the standard's keys. Those that are optional and unset are left out."""
        return _plain(self)


class Service(_Document):
    """A way to reach the agent, such as `web`, `A2A` or `MCP`."""

    _common_keys = (*LABELS, "description", "a2aSkills", "mcpTools", "mcpPrompts", "mcpResources")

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

    _common_keys = LABELS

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
        """Reads a registration from JSON, parsed or not.

        What cannot be read at all has no name, and one problem that says why.
        """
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
        repaired, deviations = repair(found)
        problems += deviations
        problems += (fault.message for fault in (*find_faults(repaired), *find_faults_in_own_keys(repaired)))
        return cls.model_validate(repaired, by_name=False, context=_AS_FOUND)._with(_first_of(problems))

    @classmethod
    def load(cls, uri: str, fetcher: Fetcher | None = None) -> Self:
        """Loads a registration from an agent's URI, or from what people put in its place."""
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
        """Returns the file inline, so that reading it needs no server."""
        return inline(self.to_json())

    def naming(self, agent: int, registry: str) -> Self:
        """Returns a copy that gives this as its id in that registry."""
        others = [entry for entry in self.registrations or () if not entry.is_in(registry)]
        return self.model_copy(update={"registrations": [*others, AgentId(agent_id=agent, agent_registry=registry)]})

    def require_standard(self, chain_id: int | None = None) -> None:
        """Raises if the file, as it would be written, departs from the standard or has an address that cannot work.

        Local and private addresses are refused only for the `chain_id` of a chain that others use.
        """
        problems: list[str] = []
        try:
            repaired, deviations = repair(read_json(self.to_json(), problems))
        except (ValueError, TypeError, Unreadable) as error:
            problems.append(str(error))
        else:
            is_shared = chain_id is not None and chain_id not in _LOCAL_CHAINS
            problems += deviations + [
                fault.message for fault in find_faults(repaired) if is_shared or not fault.is_local
            ]
        if problems:
            causes = _first_of(problems) if self.name or not self.problems else self.problems
            raise TrustLayerError(f"this registration cannot be published: {'; '.join(causes)}")

    def _with(self, problems: list[str]) -> Self:
        self._problems = [*problems, *self._problems]
        return self


def _first_of(problems: list[str]) -> list[str]:
    if len(problems) <= _MOST_PROBLEMS:
        return problems
    return [*problems[:_MOST_PROBLEMS], f"and {len(problems) - _MOST_PROBLEMS:,} more"]


def _plain(document: _Document) -> dict[str, Any]:
    declared = {
        field.alias or name: [_plain(item) if isinstance(item, _Document) else item for item in value]
        if isinstance(value, list)
        else value
        for name, field in type(document).model_fields.items()
        if (value := getattr(document, name)) is not None
    }
    return declared | (document.model_extra or {})
