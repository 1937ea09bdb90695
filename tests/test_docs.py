"""The docs' examples, run as they are printed."""

import json
import re
import shlex
import shutil
from functools import cache

import pytest
from typer.main import get_command

import simulations
from benchmarks.results import rewrite
from marketplace.core.policy import settings_model
from marketplace.services.coalition.attacker import AttackerSettings
from marketplace.services.coalition.catalogue import ATTACKS
from marketplace.services.coalition.stages import Stage
from marketplace.services.parts import PARTS
from marketplace.services.settings import ServiceSettings
from simulations.audit import Effort, audit_target
from simulations.cli import app
from simulations.config.loading import BUNDLED
from simulations.config.scenario import load_scenario
from simulations.verify import verify
from tests.support import TESTS, need_engine, trustlayer
from trustlayer.duties import ValidatorLoop

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
DEFAULT_URL = "http://127.0.0.1:8545"


@cache
def root_command():
    return get_command(app)


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def test_the_sdk_starts_in_ten_lines_and_prints_what_its_comments_say(node, capsys):
    start, warrants = examples("docs/sdk.md", "python")
    assert len(start.splitlines()) <= 10
    exec((start + warrants).replace(DEFAULT_URL, node.url), {})
    assert capsys.readouterr().out.split() == re.findall(r"\)  # (\S+)", start + warrants)


def test_the_engines_examples_print_what_their_comments_say(node, capsys):
    need_engine("revm")
    code = "\n".join(examples("docs/engines.md", "python"))
    exec(code.replace(DEFAULT_URL, node.url), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"\)  # (.+)", code)


def test_the_readmes_first_commands_are_known_to_the_command():
    commands = re.findall(r"`trustlayer ([^`]+)`", (ROOT / "README.md").read_text())
    assert len(commands) > 5
    for line in commands:
        command, words = root_command(), shlex.split(line.partition(" > ")[0])
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("trustlayer", words)


def test_the_example_scenario_plays_with_the_example_policy_and_rule(tmp_path):
    (tmp_path / "opportunist.py").write_text(*examples("docs/scenarios.md", "python"))
    (tmp_path / "rule.py").write_text(*examples("docs/rules.md", "python"))
    (tmp_path / "mine.toml").write_text("\n".join(examples("docs/scenarios.md", "toml")))
    changes = ["market.rounds=20", "agents.sellers.count=1", f"market.trust_rule={tmp_path}/rule.py:LatestVote"]
    trades = (
        load_scenario(tmp_path / "mine.toml", changes).arm("warrants-2-2").play(0)["trades"].filter(seller="mine-1")
    )
    assert set(trades["counterfeit"]) == {False, True}


@pytest.mark.slow
def test_the_example_market_runs_as_printed_and_meets_its_closed_form(tmp_path):
    page = "docs/adding-a-market.md"
    (tmp_path / "lake.py").write_text("\n".join(examples(page, "python")))
    (tmp_path / "lake.toml").write_text(*examples(page, "toml"))
    lines, (conformance,) = (block.splitlines() for block in examples(page, "sh"))
    assert "add up to its payoff" in trustlayer(*shlex.split(conformance)[1:], cwd=tmp_path).stdout
    run, estimate = (json.loads(trustlayer(*shlex.split(line)[1:], "--json", cwd=tmp_path).stdout) for line in lines)
    for arm, share in (("modest", 0.25), ("greedy", 0.4)):
        assert run["arms"][arm]["late_catch"]["mean"] == pytest.approx(100 * share * (1 - share / 0.5), rel=0.03)
    assert "The stock" in (tmp_path / "runs/lake/report.html").read_text()
    assert [model["calls"] for model in estimate["models"].values()] == [
        2 * (10 * 5 * 60 + 4)
    ]  # and a quiz in each arm

    watched = {"market.kind": f"{tmp_path}/lake.py:WatchedLake"}
    run = simulations.run(tmp_path / "lake.toml", tmp_path / "watched", seeds=1, changes=watched, workers=1)
    assert run.metrics["reputation"].to_list() == pytest.approx([61 / 62, 1 / 62])
    assert verify(run.path, workers=1, trust_code=True).tables == ["ratings"]


def test_the_example_market_is_an_environment_once_it_pays_and_plays_the_same(tmp_path):
    (tmp_path / "lake.py").write_text("\n".join(examples("docs/adding-a-market.md", "python")))
    (lake := tmp_path / "lake.toml").write_text(*examples("docs/adding-a-market.md", "toml"))
    paid = {"market.kind": f"{tmp_path}/lake.py:PaidLake"}
    assert "Not checked" in simulations.check_market(lake)["rewards"]
    plain, rewarded = (simulations.start(lake, changes=changes).finish()["seasons"] for changes in ({}, paid))
    assert plain["caught"].to_list() == pytest.approx(rewarded["caught"].to_list())
    env = simulations.gym_env(lake, changes=paid)
    env.reset(seed=0)
    assert env.step([25])[1] == 25


def test_the_environments_examples_print_what_their_comments_say(capsys):
    code = "\n".join(examples("docs/environments.md", "python"))
    exec(code, {})
    assert capsys.readouterr().out.split() == re.findall(r"[\d.]+", " ".join(re.findall(r"print.*  # (.*)", code)))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.parent.name != "tutorials"], ids=lambda page: page.name
)
def test_every_command_in_a_page_is_known_to_the_command(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", " ").splitlines()
    lines += re.findall(r"<!-- results: (.*?);", page.read_text())
    for line in (line for line in lines if line.startswith("trustlayer ")):
        command, words = root_command(), shlex.split(line.partition(" > ")[0].removesuffix(" &"), comments=True)[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {flag for parameter in command.params for flag in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_a_result_table_is_made_from_its_commands_summary_and_nothing_else_changes(finished_run):
    block = "Before.\n<!-- results: trustlayer run warrants; columns: trades; rows: none -->\n{}<!-- end -->\nAfter."
    made = rewrite(block.format("| stale |\n"), {"trustlayer run warrants": finished_run.summary()}.get)
    trades = simulations.load(finished_run.path).metrics.filter(arm="none")["trades"].mean()
    assert made.startswith(block.partition("{}")[0] + f"\n| Arm | Trades |\n| --- | --- |\n| `none` | {trades:.1f} (")
    assert made.endswith("2 seeds, with 95% intervals. From `trustlayer run warrants`.\n<!-- end -->\nAfter.")
    assert rewrite(made, None, only=["herding"]) == made


@pytest.mark.slow
def test_the_certificate_examples_run_as_printed(node, tmp_path, monkeypatch, capsys):
    policy, code = examples("docs/certificates.md", "python")
    (tmp_path / "doubler.py").write_text(policy)
    assert "fails on collusion" in trustlayer("certify", "--policy", "doubler.py:Doubler", cwd=tmp_path).stdout
    exec(code, {})
    assert capsys.readouterr().out.split() == re.findall(r"\)  # (\S+)", code)
    monkeypatch.setenv("TRUSTLAYER_RPC", node.url)
    lines = examples("docs/certificates.md", "sh")[1].splitlines()
    results = [trustlayer(*shlex.split(line)[1:], cwd=tmp_path) for line in lines]
    assert "Agent 0 is certified" in results[-1].stdout, results


def test_the_example_judge_judges(layer, tmp_path):
    (tmp_path / "judge.py").write_text(examples("docs/your-own-agents.md", "python")[0])
    owner, validator = layer.accounts[:2]
    agent = layer.identity.register(sender=owner)
    for work in (b"-> Hello\n", b"\xff"):
        layer.validation.request(agent, validator, work=work, sender=owner)
    done = ValidatorLoop(layer, validator, f"{tmp_path}/judge.py:judge").step()
    assert [deed.partition(": ")[2] for deed in done] == ["scored 100", "scored 0"]


def test_every_setting_of_the_market_is_documented():
    page = (ROOT / "docs/scenarios.md").read_text()
    assert [key for key in ServiceSettings.model_fields if not re.search(f"`{key}[`.]", page)] == []


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.key)
def test_every_setting_of_a_part_and_of_its_policies_is_documented(part):
    text = "".join(page.read_text() for page in PAGES if f"market.{part.key}" in page.read_text())
    owners = [part, *(policy for policies in part.roles.values() for policy in policies.values())]
    keys = [key for owner in owners for key in settings_model(owner).model_fields]
    assert text and [key for key in keys if not re.search(f"[`.]{key}[`.]", text)] == []


def test_every_attack_and_move_is_documented_and_the_example_plays(tmp_path):
    page = (ROOT / "docs/attacks.md").read_text()
    assert [
        key for key in [*ATTACKS, *AttackerSettings.model_fields, *Stage.model_fields] if f"`{key}`" not in page
    ] == []
    (tmp_path / "mine.toml").write_text(BUNDLED["audit"].read_text() + examples("docs/attacks.md", "toml")[0])
    trades = load_scenario(tmp_path / "mine.toml", ["market.rounds=42"]).arm("main").play(0)["trades"]
    assert trades.filter(price=100)["round"].to_list() == [41, 41, 42, 42]
    (tmp_path / "staged.toml").write_text((tmp_path / "mine.toml").read_text() + examples("docs/attacks.md", "toml")[1])
    staged = load_scenario(tmp_path / "staged.toml", ["market.rounds=41", "agents.coalition.praise=0"])
    assert len(staged.arm("main").play(0)["trades"].filter(price=40)) == 5


def test_the_example_target_and_sequence_are_audited_as_printed(tmp_path):
    (tmp_path / "deposit.py").write_text(*examples("docs/targets.md", "python"))
    shutil.copy(TESTS / "contracts/artifacts/Deposit.json", tmp_path)
    summary = audit_target(f"{tmp_path}/deposit.py:Deposit", effort=Effort(calls=1_000), out=tmp_path / "a", workers=1)
    assert not summary.violations and [ending.gains["payee"] for ending in summary.contract.endings] == [10, 0]
    (tmp_path / "calls.json").write_text(*examples("docs/targets.md", "json"))
    jobs, quick = f"{ROOT}/examples/job_escrow.py:JobEscrow", Effort(calls=2)
    assert not audit_target(
        jobs, attacks=tmp_path / "calls.json", effort=quick, out=tmp_path / "b", workers=1
    ).violations


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_page_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]


@pytest.mark.slow
def test_the_notebook_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(*examples("docs/runs.md", "python"), {})
    assert "Series: 'p_holm'" in capsys.readouterr().out
