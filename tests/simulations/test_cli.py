import json
import subprocess
import sys
import tomllib

import pytest

from simulations.cli.terminal import show_table
from simulations.config.scenario import load_scenario
from tests.support import TESTS, need_engine, trustlayer

TINY = ["--seeds", 1, "--set", "market.rounds=2", "--workers", 1]
WITHOUT_RUST = "import sys; sys.modules['trustlayer.chain.local._revm'] = None"
WITHOUT_REVM = f"{WITHOUT_RUST}; sys.modules['pyrevm'] = None"


def test_run_shows_progress_and_a_closing_table_and_never_reuses_a_folder(tmp_path):
    first, second = (trustlayer("run", *TINY, cwd=tmp_path) for _ in range(2))
    assert "100%" in first.stderr
    assert first.stdout.split()[:4] == ["none", "ratings", "warrants", "captured"]
    assert "warrants changed fraud from" in first.stdout
    assert first.stdout.rstrip().endswith(str(tmp_path / "runs/warrants/report.html"))
    assert second.stdout.rstrip().endswith(str(tmp_path / "runs/warrants-2/report.html"))


def test_with_json_standard_output_is_the_summary_alone(tmp_path):
    result = trustlayer("run", "double-auction", "--json", "--out", tmp_path, *TINY)
    assert json.loads(result.stdout) == json.loads((tmp_path / "summary.json").read_text())


@pytest.mark.parametrize("flags", [[], ["--engine", "revm"]])
def test_without_rust_a_run_uses_pyrevm_and_says_so(tmp_path, flags):
    need_engine("pyrevm")
    result = trustlayer("run", "deterrence", *TINY, *flags, cwd=tmp_path, before=WITHOUT_RUST)
    assert "Engine: pyrevm" in result.stdout
    assert ("Install Rust" in result.stderr) == (not flags)


def test_without_rust_a_hardfork_that_needs_it_is_refused_before_anything_is_written(tmp_path):
    result = trustlayer("run", *TINY, "--set", "market.hardfork=osaka", cwd=tmp_path, before=WITHOUT_RUST)
    assert "which the hardfork osaka needs, was not built" in " ".join(result.stderr.split())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
def test_without_pyrevm_the_run_shrinks_and_says_so_unless_py_evm_was_asked_for(tmp_path):
    scenario = tmp_path / "s.toml"
    scenario.write_text(trustlayer("scenarios", "warrants").stdout.replace("= 300", "= 2").replace("= 60", "= 1"))
    shrunk = trustlayer("run", scenario, "--seeds", 1, "--workers", 1, "--json", cwd=tmp_path, before=WITHOUT_REVM)
    assert "shrinks to 1 seeds of 1 rounds" in shrunk.stderr
    assert json.loads(shrunk.stdout)["engine"] == "py-evm"
    assert "was shrunk" in (tmp_path / "runs/s/report.html").read_text()
    whole = trustlayer("run", scenario, "--seeds", 1, "--engine", "py-evm", "--json", cwd=tmp_path)
    assert "shrinks" not in whole.stderr
    assert json.loads(whole.stdout)["transactions"] > json.loads(shrunk.stdout)["transactions"]


def test_scenarios_lists_them_and_prints_one_that_loads_the_same(tmp_path):
    listed = json.loads(trustlayer("scenarios", "--json").stdout)
    assert [row["name"] for row in listed] == sorted(path.stem for path in TESTS.parent.glob("simulations/scenarios/*"))
    (tmp_path / "reputation.toml").write_text(trustlayer("scenarios", "reputation").stdout)
    assert load_scenario(tmp_path / "reputation.toml") == load_scenario("reputation")


@pytest.mark.slow
def test_report_rebuilds_the_same_file_and_the_folder_still_verifies(finished_run, run_copy):
    (run_copy / "report.html").unlink()
    assert trustlayer("report", run_copy).returncode == 0
    assert (run_copy / "report.html").read_bytes() == finished_run.report_file.read_bytes()
    assert (
        f"All {finished_run.summary()['transactions']:,} transactions of 8 episodes"
        in trustlayer("verify", run_copy).stdout
    )


def test_report_does_not_bless_an_edited_summary(run_copy):
    (run_copy / "summary.json").write_text("{}")
    assert "summary.json was changed" in trustlayer("report", run_copy).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nothing.toml"], "there is no scenario file nothing.toml"),
        (["run", "--engine", "rvm"], "Did you mean 'revm'?"),
        (["run", "--set", "market.trust_rule=\x1b[2J"], "\\x1b[2J"),
        (["run", "--out", "/dev/null/x"], "/dev/null/x"),
        (["verify", "."], "is not a run folder"),
    ],
)
def test_a_mistake_gets_one_line_and_no_traceback(tmp_path, arguments, message):
    result = trustlayer(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (1, "", [])
    assert message in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def test_every_command_has_an_example_in_its_help_and_imports_nothing_slow():
    script = """
import sys; sys.modules.update(dict.fromkeys(["trustlayer", "polars", "numpy", "requests"]))
import typer
from simulations.cli import app
def walk(command, *path):
    help = command.get_help(typer.Context(command, terminal_width=500, max_content_width=500))
    print(" ".join(("Example: trustlayer", *path)) in help, *path)
    for name, inner in getattr(command, "commands", {}).items():
        walk(inner, *path, name)
walk(typer.main.get_command(app))
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert "True warrant watch" in lines
    assert [line for line in lines if not line.startswith("True")] == []


def test_the_version_is_the_packages():
    project = tomllib.loads((TESTS.parent / "pyproject.toml").read_text())["project"]
    assert trustlayer("--version").stdout.split() == ["trustlayer", project["version"]]


def test_a_file_that_cannot_be_read_does_not_keep_the_others_from_being_checked(tmp_path):
    (tmp_path / "agent.json").write_text('{"name": "Translator"}')
    done = trustlayer("check", "gone.json", "agent.json", cwd=tmp_path)
    assert done.returncode == 1 and "name: Translator" in done.stdout and "cannot read gone.json" in done.stderr


@pytest.mark.parametrize("arms", [2, 8, 20])
def test_a_table_loses_no_letter_and_breaks_no_word_while_there_is_room(capsys, arms):
    rows = [["malicious participation over the rounds", *["66.5% to 81.2%"] * arms]]
    show_table(["", *(f"imitation-{n}" for n in range(arms))], rows)
    shown = capsys.readouterr().out
    assert shown.count("%") == 2 * arms and max(map(len, shown.splitlines())) <= 120
    assert ("participation" in shown and f"imitation-{arms - 1}" in shown) == (arms < 20)
