"""Summaries are typed, described, and the same as their JSON."""

import json
import shutil

import pytest

import simulations
from simulations.audit.folder import AuditFolder
from simulations.certify.folder import CertificationFolder
from simulations.schema import AuditSummary, CertificationSummary, RunSummary, TargetSummary
from simulations.store.run_folder import RunFolder
from tests.support import TESTS
from trustlayer import TrustLayerError


@pytest.mark.parametrize("model", [RunSummary, AuditSummary, TargetSummary, CertificationSummary])
def test_every_field_of_a_summary_is_described(model):
    schema = model.model_json_schema()
    fields = [
        (part["title"], *field) for part in (schema, *schema["$defs"].values()) for field in part["properties"].items()
    ]
    assert len(fields) > 20 and [(owner, name) for owner, name, about in fields if not about.get("description")] == []


@pytest.mark.parametrize(
    ("name", "kind"),
    [("run", RunFolder), ("sweep", RunFolder), ("audit", AuditFolder), ("certification", CertificationFolder)],
)
def test_a_summary_of_the_first_release_is_read_with_no_key_lost_or_added(name, kind, tmp_path):
    shutil.unpack_archive(TESTS / f"formats/1/{name}.zip", tmp_path)
    assert dict(kind(tmp_path).summary()) == json.loads((tmp_path / "summary.json").read_text())


def test_a_summary_is_read_by_attribute_or_by_the_keys_of_its_file(finished_run):
    summary, written = simulations.load(finished_run.path).summary, json.loads(finished_run.summary_file.read_text())
    assert summary == written and "failures" not in summary and summary.get("absent", []) == []
    assert summary.arms["none"]["welfare"].mean == summary["arms"]["none"]["welfare"]["mean"]
    assert summary.comparisons[0].difference == written["comparisons"][0]["difference"]


def test_a_damaged_summary_is_refused_with_its_key(run_copy):
    written = json.loads((run_copy / "summary.json").read_text())
    written["arms"]["none"]["welfare"]["n"] = "two"
    (run_copy / "summary.json").write_text(json.dumps(written))
    with pytest.raises(TrustLayerError, match=r"summary.json is damaged: arms.none.welfare.n"):
        RunFolder(run_copy).summary()
