"""Checks a certification's folder: each run as `verify` does, then the verdicts and the hash that is on the chain."""

from pathlib import Path

from marketplace.core.ledger import Mismatch
from simulations.certify.folder import CertificationFolder
from simulations.certify.scoring import summarise
from simulations.execution.workers import Progress
from simulations.schema import CertificationSummary
from simulations.store.files import read_json
from simulations.verify import departures, verify
from trustlayer import TrustLayerError


def verify_certification(
    path: str | Path, *, engine: str | None = None, workers: int | None = None, progress: Progress | None = None
) -> CertificationSummary:
    """Returns the summary if the evidence bears it out. If not, a `TrustLayerError` names the first difference."""
    folder = CertificationFolder(path)
    request, summary = folder.request(), folder.summary()
    written = read_json(folder.summary_file)
    try:
        for place, trait in enumerate(request["traits"]):
            verify(folder.run(trait).path, engine=engine, workers=workers)
            if progress:
                progress(place + 1, len(request["traits"]))
        # The hash is of the stored verdicts, since another machine's may differ in their last digits.
        expected = dict(summarise(folder)) | {"evidence_hash": f"0x{folder.evidence_hash(written['traits']).hex()}"}
        stored = {key: written[key] for key in expected}
    except (KeyError, TypeError) as error:
        raise TrustLayerError(f"{path} is damaged: its request or summary lacks {error}.") from error
    if difference := next(departures(stored, expected, folder.summary_file.name), None):
        raise Mismatch(difference)
    return summary
