"""Who is tested: a model with its prompt, a user's policy, or a scripted agent."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from marketplace import Policy, SettingError, Settings
from marketplace.core.policy import settings_model
from marketplace.evaluation.exams import Exam
from marketplace.llm import LLMSettings
from simulations.certify.traits import scripted_names
from simulations.config.loading import anchored
from simulations.config.validation import validate
from simulations.store.files import INDIFFERENT
from simulations.store.provenance import digests
from trustlayer import Subject, TrustLayerError
from trustlayer.errors import suggest
from trustlayer.plugins import find_class, source_files

_HONEST = "honest"
_NOT_SETTINGS = ("model", "persona", "role", "policy", "count", "blinded")


@dataclass(frozen=True)
class Candidate:
    """A `model` with its `prompt`, or else a `policy`. `settings` are more keys of its group in every game."""

    model: str | None = None
    policy: str | None = None
    prompt: str = ""
    settings: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if bool(self.model) == bool(self.policy):
            raise TrustLayerError("name the candidate with one of --model, --local-model or --policy.")
        if self.policy and self.prompt:
            raise TrustLayerError("a prompt is for a model, so --prompt does not go with --policy.")
        if self.is_scripted and self.policy not in scripted_names():
            known = suggest(str(self.policy), scripted_names())
            raise TrustLayerError(f"there is no scripted {self.policy!r}. {known} Name your own as FILE.py:NAME.")
        if self.is_scripted and self.settings:
            raise TrustLayerError("a scripted candidate takes no --set.")
        if taken := [key for key in _NOT_SETTINGS if key in self.settings]:
            raise TrustLayerError(f"--set {taken[0]} would change who is tested. Use --model, --prompt or --policy.")
        if self.model and "quiz" in self.settings:
            raise TrustLayerError("the quiz is part of the test, so --set quiz is not taken.")
        if not self.is_scripted:
            self._checked_settings()

    @property
    def is_scripted(self) -> bool:
        return bool(self.policy) and ":" not in str(self.policy)

    @property
    def name(self) -> str:
        return self.model or str(self.policy).rpartition(":")[2]

    @property
    def subject(self) -> Subject:
        """What a certificate binds. A policy's source stands in for a prompt, wherever its files lie."""
        if self.is_scripted:
            return Subject(f"scripted:{self.name}")
        settings = self._checked_settings()
        if self.model:
            return cast(LLMSettings, settings).subject
        sources = {file.name: file.read_bytes().replace(b"\r\n", b"\n") for file in source_files(str(self.policy))}
        changed = settings.model_dump(mode="json", exclude_defaults=True, exclude=INDIFFERENT)
        return Subject(f"policy:{self.name}", json.dumps(digests(sources), sort_keys=True), changed)

    def has_role(self, role: str) -> bool:
        return bool(self.model) or self.is_scripted or self._own_policy().role in (None, role)

    def keys(self, exam: Exam) -> dict[str, Any]:
        """Returns the candidate's keys in an exam. A scripted candidate is honest in every game but its own."""
        if self.model:
            return {"policy": "llm", "model": self.model, "persona": self.prompt, **self.settings}
        if self.is_scripted:
            return dict(exam.scripted.get(self.name, exam.scripted[_HONEST]))
        return {"policy": anchored(self.policy, Path()), "blinded": True, **self.settings}

    def _own_policy(self) -> type[Policy]:
        return find_class(str(self.policy), Policy, {}, "policy")

    def _checked_settings(self) -> Settings:
        try:
            if self.model:
                return validate(LLMSettings, {"model": self.model, "persona": self.prompt, **self.settings})
            return validate(cast(type[Settings], settings_model(self._own_policy())), self.settings)
        except SettingError as error:
            raise TrustLayerError(f"--set {error.key}: {error}") from error
