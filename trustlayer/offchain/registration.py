"""The file that describes an agent. Reading one forgives; making one does not."""

import logging
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, ValidationInfo, model_validator
from pydantic.alias_generators import to_camel

from trustlayer.chain.accounts import DEVELOPMENT_CHAINS
from trustlayer.errors import TrustLayerError, Unavailable, Unreadable, printable
from trustlayer.offchain import a2a_card
from trustlayer.offchain.documents import CID, inline, read_json, write_json
from trustlayer.offchain.fetch import Fetcher
from trustlayer.offchain.registration_addresses import find_faults, find_faults_in_own_keys
from trustlayer.offchain.registration_repair import guess_key, repair
from trustlayer.offchain.servers.reading import OFFERS, kind_of, merge, place_of, read_server

LABELS = ("tags", "skills", "domains")
"""Keys beyond the standard's fields that are in common use, in a file and in a service."""

_log = logging.getLogger("trustlayer")
_AS_FOUND = "as found"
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

    _common_keys = (*LABELS, "description", *OFFERS)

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
    _publish: Callable[[bytes], str] | None = None

    @property
    def problems(self) -> list[str]:
        """Each way in which the file, as it was read, departed from the standard."""
        return self._problems

    @property
    def is_read(self) -> bool:
        """False if this stands for content that could not be had, or that says nothing of an agent."""
        return bool(self.name or self.description or self.services or self.model_extra or self.active is not None)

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

    @classmethod
    def from_a2a_card(cls, content: bytes | str | Mapping[str, Any]) -> Self:
        """Makes a registration from an A2A agent card, of protocol 0.3 or 1.x. Raises if the content is not one.

        The endpoint is the card's preferred interface, since a card does not say where it is served.
        """
        file = cls.read(content)
        file._require_read()
        if a2a_card.IS_CARD not in file.problems:
            raise TrustLayerError("this is no A2A agent card: one has supportedInterfaces, or a url and skills")
        if not file.services[0].endpoint:
            raise TrustLayerError("the A2A agent card gives no address, in either url or supportedInterfaces")
        return cls.read({key: value for key, value in file.to_dict().items() if not a2a_card.is_card_key(key)})

    @classmethod
    def from_servers(
        cls, *, a2a: str | None = None, mcp: str | None = None, mcp_token: str = "", fetcher: Fetcher | None = None
    ) -> Self:
        """Makes a registration from what a running server says of itself. The arguments are those of `with_servers`.

        Example: `Registration.from_servers(mcp="https://agent.example/mcp")`
        """
        return cls(name="").with_servers(a2a=a2a, mcp=mcp, mcp_token=mcp_token, fetcher=fetcher)

    def with_servers(
        self, *, a2a: str | None = None, mcp: str | None = None, mcp_token: str = "", fetcher: Fetcher | None = None
    ) -> Self:
        """Returns a copy with a service for each server, which lists its skills, or its tools, prompts and resources.

        `a2a` is the address of a server or of its card, and `mcp` that of a server with streamable HTTP. Either may be
        private. `mcp_token` is a bearer token, and `fetcher` holds the limits. The file's own name, description and
        image stay, if it has them.
        """
        self._require_read()
        if a2a is None and mcp is None:
            raise TrustLayerError("give the address of an A2A server, of an MCP server, or both")
        file = self.to_dict()
        for kind, url in (("A2A", a2a), ("MCP", mcp)):
            if url is not None:
                said = read_server(kind, url, fetcher or Fetcher(), is_own=True, token=mcp_token)
                file = merge(file, said, place_of(said["services"][0], file["services"]))
        return self._changed_to(file)

    def refreshed(self, fetcher: Fetcher | None = None) -> Self:
        """Returns a copy in which each A2A and MCP service lists what its server offers now.

        The file may be a stranger's, so a private address is refused unless `fetcher` allows it.
        """
        self._require_read()
        file = self.to_dict()
        servers = [(place, kind) for place, service in enumerate(file["services"]) if (kind := kind_of(service))]
        if not servers:
            raise TrustLayerError("the file has no A2A or MCP service to read again")
        for place, kind in servers:
            said = read_server(kind, self.services[place].endpoint, fetcher or Fetcher(), is_own=False)
            file = merge(file, said, place)
        return self._changed_to(file)

    def published_with(self, publish: Callable[[bytes], str]) -> Self:
        """Returns a copy that is not stored inline, but wherever `publish` puts it, such as `Kubo().upload`.

        Nothing is uploaded until the registry has checked the file and named the agent's id in it.
        """
        copy = self.model_copy()
        copy._publish = publish
        return copy

    def is_named_at(self, uri: str, fetcher: Fetcher | None = None) -> bool:
        """Returns whether the file at an agent's URI has this one's name.

        It is fetched only if it is on IPFS. If no gateway gives it, this file may be its new version. That is an error
        if this one is to be published too, and otherwise a warning.
        """
        if not uri.startswith("ipfs://"):
            return self.load(uri, Fetcher(offline=True)).name == self.name
        try:
            return self.read((fetcher or Fetcher()).fetch(uri)).name == self.name
        except Unavailable as error:
            error.hint = f"so there is no telling whether {printable(uri, 100)} is this agent's file"
            if self._publish is not None:
                raise
            _log.warning("%s", error)
            return False
        except Unreadable:
            return False

    def to_json(self) -> bytes:
        return write_json(self.to_dict())

    def to_uri(self) -> str:
        """Returns the file inline, so that reading it needs no server. One from `published_with` is uploaded."""
        return (self._publish or inline)(self.to_json())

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
            is_shared = chain_id is not None and chain_id not in DEVELOPMENT_CHAINS
            problems += deviations + [
                fault.message for fault in find_faults(repaired) if is_shared or not fault.is_local
            ]
        if problems:
            causes = _first_of(problems) if self.name or not self.problems else self.problems
            raise TrustLayerError(f"this registration cannot be published: {'; '.join(causes)}")

    def _require_read(self) -> None:
        """Raises if this stands for content that could not be read, which a server's words must not replace."""
        if self.problems and "services" not in self.model_fields_set:
            raise Unreadable(f"the file cannot be read: {'; '.join(self.problems)}")

    def _changed_to(self, file: dict[str, Any]) -> Self:
        changed = self.read(file)
        changed._publish = self._publish
        return changed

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
