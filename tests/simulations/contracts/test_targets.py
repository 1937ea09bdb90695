"""The search of a contract's calls."""

import json
import shutil
import subprocess
from functools import cache

import pytest

from benchmarks.power import seen_mutants
from benchmarks.power.mutation import compiled
from simulations.audit import Effort, audit_target, gate
from simulations.audit.contract_text import ContractFindings
from simulations.audit.contracts.deployment import Deployment, Mechanism
from simulations.audit.contracts.properties import violations
from simulations.audit.contracts.world import World
from simulations.audit.folder import AuditFolder
from tests.support import TESTS, installed, need_engine, program, trustlayer
from trustlayer import TrustLayerError
from trustlayer.chain import choose_engine
from trustlayer.chain.abi.load import load_artifact, with_name

ROOT = TESTS.parent
BOUNTY = TESTS / "simulations/contracts/bounty.py"
INSTALMENTS = TESTS / "simulations/contracts/instalments.py"
JOBS = f"{ROOT}/examples/job_escrow.py:JobEscrow"
NO_SEARCH = Effort(calls=2)
POST = {"sender": "poster", "function": "post", "args": [["hunter", [60, "0x01020304"], ["", ""]]], "value": 5}
RESCUE = {"sender": "stranger", "function": "rescue", "args": [0xC0FFEE1234567890]}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    need_engine("revm")

    @cache
    def audit(target):
        named = target if ":" in target or target == "warrant-market" else f"{BOUNTY}:{target}"
        return audit_target(named, effort=Effort(calls=3_000), out=tmp_path_factory.mktemp("audit"), workers=1)

    return audit


@pytest.fixture
def mine(tmp_path, monkeypatch):
    """Returns a function that saves the bounty's description with some edits, as `mine.py` in the working folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(TESTS / "contracts/artifacts/Bounty.json", tmp_path)

    def save(old="", new=""):
        text = BOUNTY.read_text().replace("../../contracts/artifacts/", "")
        assert old in text
        (tmp_path / "mine.py").write_text(text.replace(old, new, 1))
        return "mine.py:Sound"

    return save


@pytest.mark.parametrize("target", ["Sound", JOBS, "warrant-market"])
def test_a_sound_contract_has_no_violation(audited, target):
    summary = audited(target)
    assert summary.violations == [] and summary.exploitability.mean == 0
    assert summary.contract.tried_reentry and summary.contract.branches > summary.contract.all_branches / 2


@pytest.mark.parametrize(
    ("flaw", "broken", "functions", "contracts"),
    [
        ("Backdoor", "theft", ["post", "rescue"], 0),
        ("Backdoor", "solvency", ["post", "rescue"], 0),
        ("Blockable", "promise", ["post", "split"], 1),
        ("KeepsDust", "promise", ["post", "split", "withdraw"], 0),
        ("NoTimeout", "stuck", ["post"], 0),
    ],
)
def test_a_flaw_is_cut_down_to_the_calls_that_it_needs(audited, flaw, broken, functions, contracts):
    (found,) = (one for one in audited(flaw).violations if one.property == broken)
    assert [call.function.partition("(")[0] for call in found.calls] == functions
    assert (len(found.contracts), found.replayed_on, len(found.story)) == (contracts, "py-evm", len(functions))


def test_a_withdrawal_that_pays_before_it_books_is_reentered_by_one_contract(audited):
    """The second payment needs another's money: the other half of a split prize, or a second deal."""
    theft = audited("Reentrant").violations[0]
    last = theft.calls[-1]
    assert (theft.property, last.function, last.reentry.function) == ("theft", "withdraw()", "withdraw()")
    assert theft.contracts == [last.sender] and len(theft.calls) <= 4


@pytest.mark.parametrize(("target", "blockers"), [("Sound", []), ("Blockable", ["hunter"])])
def test_a_party_that_refuses_its_own_share_must_not_hold_up_anothers(target, blockers):
    start = World.deployed(Deployment(Mechanism(f"{BOUNTY}:{target}"), choose_engine(), ["poster", "hunter"]))
    overdue = start.after(start.offers).at(86_400)
    assert [found.calls[-1].refuser for found in violations(overdue)] == blockers


def test_a_theft_is_told_with_its_money_and_read_back_from_its_folder(audited):
    summary = audited("Backdoor")
    theft = summary.violations[0]
    thief = theft.calls[1].sender
    assert theft.claim == f"The {thief} ends with 1 ether more than the rules give it."
    assert theft.story[1] == f"The {thief} calls rescue(key: {0xC0FFEE1234567890}). The {thief} gets 1 ether."
    assert [(gains["Bounty"], sum(gains.values())) for gains in theft.gains] == [(1, 0), (0, 0)]
    assert theft.gains[1][thief] - theft.gains[0][thief] == 1
    assert summary.exploitability.mean == 1 and gate(summary).outcome == "failed"
    assert AuditFolder(summary.folder).summary().violations == summary.violations
    assert theft.claim in AuditFolder(summary.folder).report_file.read_text()


def test_the_job_escrow_pays_as_its_fees_say_only_if_the_evaluator_completes(audited):
    endings = {one.steps[-1]: one.gains for one in audited(JOBS).contract.endings if "provider: submit" in one.steps}
    paid = {"client": -100, "provider": 97, "evaluator": 1, "treasury": 2, "stranger": 0}
    assert endings.pop("evaluator: complete") == paid
    assert len(endings) == 2 and not any(gain for gains in endings.values() for gain in gains.values())


def test_a_right_is_used_again_for_each_instalment(audited):
    summary = audited(f"{INSTALMENTS}:Thirds")
    (ending,) = summary.contract.endings
    assert ending.steps == ["client: open", *["anyone: submit", "worker: claim"] * 3]
    assert ending.gains == {"client": -3_703_701, "worker": 3_703_701} and summary.violations == []
    assert str(ContractFindings(summary.contract, []).endings().rows[0][-1]) == "+3,703,701"


@pytest.mark.parametrize(
    ("target", "stuck"), [("Thirds", []), ("Thousandths", []), ("KeepsTheLast", [1_234_567 * 10**6])]
)
def test_money_is_stuck_only_if_no_further_instalment_pays_it(target, stuck):
    start = World.deployed(Deployment(Mechanism(f"{INSTALMENTS}:{target}"), choose_engine(), []))
    assert [found.amount for found in violations(start.after(start.offers)) if found.property == "stuck"] == stuck


def test_endings_that_differ_in_an_argument_name_it(audited):
    rulings = {one.steps[-2]: one.gains["buyer"] for one in audited("warrant-market").contract.endings}
    assert rulings["validator: validationResponse(response: 89)"] > 0
    assert rulings["validator: validationResponse(response: 90)"] < 0


def test_the_job_escrow_has_the_standards_selectors():
    functions = load_artifact(f"{ROOT}/examples/JobEscrow.json:JobEscrow").functions.values()
    standard = "41528812 c9a84bb9 d0fae591 dd4ae9d4 d2e13f50 9e63798d d75bbdf3 41dd26f5 5b7baf64 bf22c457"
    assert set(standard.split()) <= {function.selector.hex() for function in functions}


def test_a_users_sequence_is_played_first(mine, tmp_path):
    target = mine("flaw = 0", "flaw = 3")
    (tmp_path / "calls.json").write_text(json.dumps([POST, RESCUE]), "utf-8-sig")
    assert audit_target(target, attacks="calls.json", effort=NO_SEARCH, workers=1).violations[0].property == "theft"


def test_what_broke_a_contract_is_tried_first_after_an_edit(mine, tmp_path):
    need_engine("revm")
    first = audit_target(mine("flaw = 0", "flaw = 1"), effort=Effort(calls=3_000), workers=1)
    edited = mine("flaw = 0", "flaw = 1  # not fixed yet")
    again, alone = (audit_target(edited, effort=NO_SEARCH, out=out, workers=1) for out in (None, "elsewhere"))
    assert again.folder == "audits/Bounty-2" and again.violations[0] == first.violations[0]
    assert not alone.violations
    assert not audit_target(mine(), effort=NO_SEARCH, workers=1).violations


def test_a_search_that_has_not_swept_the_honest_deals_cannot_tell(mine):
    need_engine("revm")
    summary = audit_target(mine(), effort=Effort(calls=200), workers=1)
    assert gate(summary).outcome == "cannot tell"
    assert "The search had not finished" in AuditFolder(summary.folder).report_file.read_text()


def test_a_compilers_output_with_one_contract_needs_no_name(tmp_path):
    compiled = json.loads((TESTS / "contracts/artifacts/Bounty.json").read_text())
    (tmp_path / "out.json").write_text(json.dumps({"contracts": {"Bounty.sol": {"Bounty": compiled}}}))
    assert "withdraw()" in load_artifact(with_name(str(tmp_path / "out.json"))).functions


def test_without_traces_the_audit_cannot_tell(mine):
    need_engine("pyrevm")
    summary = audit_target(mine(), effort=NO_SEARCH, engine="pyrevm", workers=1)
    assert gate(summary).outcome == "cannot tell"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def on_award", "def on_reward", "on_reward fits no function that writes. Did you mean 'on_award'"),
        ("bounty.award(", "bounty.awards(", "Bounty has no function 'awards'. Did you mean 'award'"),
        ("split(number)", "split()", r"Bounty has split\(uint256\): it was given 0 arguments"),
        ('.by("poster",', '.by("postr",', "there is no party or contract 'postr'. Did you mean 'poster'"),
        ('["a", "b"]', '["a"]', r"1 values are not a string\[2\]"),
        ("Bounty.json", "Bounty.sol", "names no compiled contract"),
        ("self.flaw)", "9)", "deploying Bounty reverted"),
        ('parties = ("poster", "hunter", "stranger")', 'parties = "poster"', "must name 1 to 9 parties"),
        ("self.deals = {}", "self.deals, self.late = {}, lambda: 1", "Keep only plain data"),
        ("self.lock(self.call.sender,", "self.lock(self.sender,", r"AttributeError: .*mine.py, line 32"),
        ("self.bounty.withdraw()\n", "self.bounty.withdraw\n", "withdrawals gave .* and not a call"),
        (", 10**18)", ", 10**30)", "refuses every honest start of a deal"),
        ("yield self.bounty.withdraw()", "return self.bounty.withdraw()", "Write `yield` in place of `return`"),
        ("in_ether = True", "", "sends wei with post, so give it `in_ether = True`"),
        ("self.release(hunter, prize)", "self.release(hunter, {}['fee'])", "KeyError: 'fee' .*mine.py, line 37"),
        ("def rights", "def right", "it must define rights"),
    ],
)
def test_a_mistake_in_a_description_is_named(mine, old, new, message):
    with pytest.raises(TrustLayerError, match=message):
        audit_target(mine(old, new), effort=NO_SEARCH, workers=1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps([POST | {"sender": "thief"}]), "there is no party 'thief'"),
        (json.dumps([RESCUE | {"args": ["many"]}]), "is not a uint256"),
        (json.dumps([{"function": "withdraw"}]), "0.sender: Field required"),
        ("[{", "Invalid JSON"),
    ],
)
def test_a_mistake_in_a_sequence_is_named_before_anything_is_written(mine, tmp_path, text, message):
    (tmp_path / "calls.json").write_text(text)
    with pytest.raises(TrustLayerError, match=message):
        audit_target(mine(), attacks="calls.json")
    assert not (tmp_path / "audits").exists()


def forge_results(project):
    installed(ROOT / "contracts/node_modules")
    command = [program("forge"), "test", "--json", "--offline", "--root", project, "--use", ROOT / "contracts/solc.js"]
    suites = json.loads(subprocess.run(command, capture_output=True, check=False).stdout).values()
    return [test["reason"] for suite in suites for test in suite["test_results"].values()]


@pytest.mark.slow
@pytest.mark.parametrize("flaw", ["Reentrant", "Blockable", "KeepsDust"])
def test_each_foundry_test_fails_with_its_claim_and_passes_once_the_flaw_is_gone(audited, flaw, tmp_path):
    summary = audited(flaw)
    project = shutil.copytree(f"{summary.folder}/foundry", tmp_path / "foundry")
    assert sorted(forge_results(project)) == sorted(one.claim for one in summary.violations)
    planted = f'auditedCode(), hex"{["Reentrant", "Blockable", "", "KeepsDust"].index(flaw) + 1:064x}"'
    for test in project.glob("test/*.sol"):
        test.write_text(test.read_text().replace(planted, f'auditedCode(), hex"{0:064x}"'))
    assert forge_results(project) == [None] * len(summary.violations)


@pytest.mark.slow
def test_a_market_that_anyone_can_accept_in_and_that_settles_twice_fails_a_quick_audit(tmp_path):
    need_engine("revm")
    installed(ROOT / "contracts/node_modules")
    source = (ROOT / "contracts/src/WarrantMarket.sol").read_text()
    for mutant in seen_mutants.anyone_accepts, seen_mutants.settles_twice:
        source = source.replace(mutant.old, mutant.new)
    small = "--quick --calls 6000 --tries 0 --seeds 2 --rounds 2 --warm-up 2 --workers 1 --json"
    done = trustlayer("audit", "--contract", compiled("WarrantMarket", source), *small.split(), cwd=tmp_path)
    summary = json.loads(done.stdout)
    claims = " ".join(one["claim"] for one in summary["violations"])
    assert done.returncode == 3 and summary["exploitability"].keys() >= {"mean", "low", "high"}
    assert {"theft", "solvency", "access"} <= {one["property"] for one in summary["violations"]}
    assert "accept, though only the order's buyer may" in claims and "settle, though the order must be open" in claims
    assert all(len(one["calls"]) <= 10 for one in summary["violations"])
    assert None not in forge_results(tmp_path / summary["folder"] / "foundry")
