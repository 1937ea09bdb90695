"""A certification's folder: what was asked, a run folder for each trait, and the verdicts."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eth_hash.auto import keccak

from simulations.store.base import differences, first_free, read_json, read_versioned
from simulations.store.run_folder import RunFolder
from trustlayer import TrustLayerError

FORMAT = 1


class CertificationFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.request_file = self.path / "certification.json"
        self.summary_file = self.path / "summary.json"
        self.report_file = self.path / "report.html"

    @classmethod
    def free(cls, name: str, request: Mapping[str, Any]) -> "CertificationFolder":
        """The first under `certifications/` that is new, or unfinished with this request."""
        name = re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII).strip(".-")[-60:] or "candidate"

        def obstacle(path: Path) -> str | None:
            is_finished = cls(path).summary_file.exists()
            return f"{path} holds a finished certification." if is_finished else cls(path).obstacle(request)

        return cls(first_free(Path("certifications", name), obstacle, "certification"))

    def run(self, trait: str) -> RunFolder:
        return RunFolder(self.path / trait)

    def request(self) -> dict[str, Any]:
        return read_versioned(self.request_file, FORMAT)

    def summary(self) -> dict[str, Any]:
        if not self.summary_file.is_file():
            raise TrustLayerError(f"the certification in {self.path} is unfinished. Repeat its command to finish it.")
        return read_json(self.summary_file)

    def obstacle(self, request: Mapping[str, Any]) -> str | None:
        """A request with no `draw` goes on with the folder's."""
        if not self.request_file.is_file():
            is_taken = self.path.is_file() or any(self.path.glob("*"))
            return f"{self.path} is neither empty nor a certification's folder." if is_taken else None
        try:
            begun = self.request()
        except TrustLayerError as error:
            return str(error)
        changed = next(differences(begun, {key: begun.get(key) for key in ("draw", "begun")} | dict(request)), None)
        return changed and f"{self.path} holds a certification that differs in its {changed}."

    def evidence_hash(self, traits: Mapping[str, Any]) -> bytes:
        """Of the request, the verdicts, and every table and recorded answer. Reports can be redrawn, so not of them."""
        files = {
            f"{trait}/{name}": digest
            for trait in traits
            for name, digest in self.run(trait).checksums().items()
            if name != self.report_file.name
        }
        whole = {"request": self.request(), "traits": traits, "files": files}
        return keccak(json.dumps(whole, sort_keys=True, separators=(",", ":")).encode())
