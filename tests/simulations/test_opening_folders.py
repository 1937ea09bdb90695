"""A folder is read as it reached the user, and one that holds no run is named for what it is."""

import json
from pathlib import Path

import pytest

import simulations
from simulations.audit.folder import AuditFolder
from simulations.certify.folder import CertificationFolder
from simulations.equilibrium.runner import EquilibriumFolder
from simulations.report import rebuild
from simulations.report.text import Findings
from simulations.sensitivity.runner import SensitivityFolder
from simulations.store.run_folder import RunFolder
from simulations.verify import verify
from tests.simulations.test_verify import forge_checksums
from trustlayer import TrustLayerError

OWN = """
from marketplace import Metric
from marketplace.services import Part, ServiceMarket

class Tally(Part):
    key = "tally"
    highlights = ("takings",)

    @classmethod
    def measure(cls, tables):
        return [Metric("takings", tables["trades"]["price"].sum(), "takings", "money")]

class Own(ServiceMarket):
    parts = [Tally]
"""


@pytest.fixture
def run_own(tmp_path):
    (tmp_path / "own.py").write_text(OWN)

    def run(rounds):
        scenario = {
            "market": {"kind": f"{tmp_path / 'own.py'}:Own", "rounds": rounds, "tally": {}},
            "agents": {
                "sellers": {"role": "seller", "policy": "learner", "count": 2},
                "buyers": {"role": "buyer", "policy": "naive", "count": 2},
            },
        }
        return simulations.run(scenario, tmp_path / str(rounds), seeds=[7, 3], workers=1).path

    return run


def test_a_run_of_ones_own_market_reads_the_same_without_its_code(run_own):
    first, second = run_own(3), run_own(5)
    trusted, plain = RunFolder(first, trust_code=True), RunFolder(first)
    told = [Findings(one.manifest.scenario, one.summary()) for one in (trusted, plain)]
    assert told[0].sentence() == told[1].sentence()
    assert told[0].at_a_glance() == told[1].at_a_glance()
    assert "takings" in told[1].highlights

    trades = simulations.load(first)["trades"]
    for seed in (7, 3):
        values = {one.name: one.value for one in plain.known_metrics("main", seed)}
        assert values["takings"] == trades.filter(seed=seed)["price"].sum()
    with_code, without = (
        simulations.load(first, trust_code=trust).compare(simulations.load(second, trust_code=trust))
        for trust in (True, False)
    )
    assert with_code == without

    plain.checksums_file.unlink()  # as while seeds are being added
    assert not plain.knows_metrics


def test_verify_checks_the_values_kept_of_each_seed_and_passes_a_summary_without_them(run_own):
    file = run_own(2) / "summary.json"
    summary = json.loads(file.read_text())

    def check():
        file.write_text(json.dumps(summary))
        forge_checksums(file.parent)
        return verify(file.parent, workers=1, trust_code=True)

    summary["own_market"]["by_seed"]["main"]["takings"][0] += 1
    with pytest.raises(TrustLayerError, match="own_market/by_seed/main/takings/0"):
        check()
    del summary["own_market"]
    assert check().metrics > 0


def test_the_files_that_macos_adds_to_an_archive_change_nothing(finished_run, run_copy):
    for file in [one for one in Path(run_copy).rglob("*") if one.is_file()]:
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\x16\7")
    assert simulations.load(run_copy).tables == simulations.load(finished_run.path).tables
    assert RunFolder(run_copy).check_files() == finished_run.check_files()


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (AuditFolder, "an audit.*attack.toml"),
        (EquilibriumFolder, "an equilibrium search.*equilibrium.toml"),
        (SensitivityFolder, "a sensitivity analysis.*--out"),
        (CertificationFolder, "a certification"),
    ],
)
def test_another_kind_of_result_is_named_with_what_to_do(tmp_path, kind, words):
    kind(tmp_path).request_file.write_text("{}")
    for command in (verify, simulations.load, lambda path: rebuild(RunFolder(path))):
        with pytest.raises(TrustLayerError, match=words) as raised:
            command(tmp_path)
        assert f"trustlayer view {tmp_path}" in str(raised.value)


def test_a_path_that_is_no_result_is_told_apart(run_copy):
    for path, words in [
        (run_copy / "nothing", "there is no such folder"),
        (run_copy / "report.html", "it is a file"),
        (run_copy.parent, f"such as {run_copy}"),
    ]:
        with pytest.raises(TrustLayerError, match=words):
            verify(path)
