"""The keys of a group that a model plays."""

import hashlib
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from marketplace.core.policy import Settings
from marketplace.llm import scaffolds
from marketplace.llm.framing import DEFAULT, is_file, name_of, read_source
from trustlayer import Subject


def _holds_no_secret(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
        raise ValueError("must be an http or https URL with no key in it, as it is stored. Name one with api_key_env")
    return url


def _names_a_variable(name: str) -> str:
    if not (name.isidentifier() and name.isupper()):
        raise ValueError("must be the name of an environment variable, in capitals, and never the key itself")
    return name


class LLMSettings(Settings):
    """docs/llm-agents.md says what each key means."""

    model: str | None = None
    base_url: Annotated[str, AfterValidator(_holds_no_secret)] | None = None
    api_key_env: Annotated[str, AfterValidator(_names_a_variable)] | None = None
    persona: str = ""
    framing: str = DEFAULT
    quiz: bool = True
    temperature: float = Field(1.0, ge=0, le=2)
    max_tokens: int = Field(1024, ge=1)
    memory: int = Field(5, ge=0, le=1000)
    scaffold: scaffolds.Name = "plain"
    without: list[scaffolds.Part] = Field(default_factory=list, max_length=2)
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)

    @field_validator("without")
    @classmethod
    def _needs_parts(cls, parts: list[scaffolds.Part], given: ValidationInfo) -> list[scaffolds.Part]:
        if parts and not given.data.get("scaffold", "ssa").startswith("ssa"):
            raise ValueError("must be empty unless the scaffold is ssa or one of its ablations")
        return parts

    @property
    def subject(self) -> Subject:
        """What a certificate binds. Defaults, addresses and prices are left out, so the same agent has one hash."""
        unbound = {"model", "persona", "quiz", "base_url", "api_key_env", "input_price", "output_price"}
        bound = self.model_dump(exclude_defaults=True, exclude=unbound)
        if is_file(self.framing):  # a file is bound by its text, wherever it lies
            bound["framing"] = hashlib.sha256(read_source(Path(self.framing)).encode()).hexdigest()
        return Subject(self.model or "", self.persona, bound)

    @property
    def framing_name(self) -> str:
        return name_of(self.framing)

    @property
    def prices(self) -> tuple[float, float] | None:
        return None if self.input_price is None or self.output_price is None else (self.input_price, self.output_price)
