"""The file that describes an agent."""

from base64 import b64encode

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class _Document(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, extra="allow")


class Service(_Document):
    """A way to reach the agent, such as `web`, `A2A` or `MCP`."""

    name: str
    endpoint: str
    version: str | None = None


class Registration(_Document):
    """An ERC-8004 registration file. Keys beyond these are kept as given."""

    type: str = "https://eips.ethereum.org/EIPS/eip-8004#registration-v1"
    name: str
    description: str = ""
    image: str = ""
    services: list[Service] = []
    supported_trust: list[str] | None = None

    def to_uri(self) -> str:
        """The file inline, so that reading it needs no server."""
        text = self.model_dump_json(by_alias=True, exclude_none=True)
        return f"data:application/json;base64,{b64encode(text.encode()).decode()}"
