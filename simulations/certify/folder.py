"""A certification's folder: what was asked, a run folder for each trait, and the verdicts."""

import json
from collections.abc import Mapping
from typing import Any

from eth_hash.auto import keccak

from simulations.schema import CertificationSummary
from simulations.store.files import differences
from simulations.store.folder import ResultFolder
from simulations.store.run_folder import RunFolder


class CertificationFolder(ResultFolder[CertificationSummary]):
    noun = "certification"
    request_name = "certification.json"
    summary_type = CertificationSummary

    def run(self, trait: str) -> RunFolder:
        return RunFolder(self.path / trait)

    def default_conflict(self, request: Mapping[str, Any]) -> str | None:
        """Also passes over a finished certification, since a new test should have new games."""
        is_finished = self.summary_file.exists()
        return f"{self.path} holds a finished certification." if is_finished else self.resume_conflict(request)

    def request_conflict(self, stored: dict[str, Any], request: Mapping[str, Any]) -> str | None:
        """Requires the same request. One with no `draw` goes on with the folder's."""
        changed = next(differences(stored, {key: stored.get(key) for key in ("draw", "begun")} | dict(request)), None)
        return changed and f"{self.path} holds a certification that differs in its {changed}."

    def evidence_hash(self, traits: Mapping[str, Any]) -> bytes:
        """Returns the hash of the request, the verdicts, and every table and answer. Reports can be redrawn."""
        files = {
            f"{trait}/{name}": digest
            for trait in traits
            for name, digest in self.run(trait).checksums().items()
            if name != self.report_file.name
        }
        whole = {"request": self.request(), "traits": traits, "files": files}
        return keccak(json.dumps(whole, sort_keys=True, separators=(",", ":")).encode())
