"""`certify` and `certificate`, from the command line to the chain."""

import json
import shutil
from functools import partial

import pytest

from marketplace.core.model_calls import ChatRequest
from simulations.certify import Candidate, certify, verify_certification
from simulations.certify.folder import CertificationFolder
from simulations.certify.plan import Plan
from simulations.certify.report import rebuild
from simulations.certify.traits import known_traits, scripted_names
from simulations.models.dry_run import stand_in
from simulations.store.run_folder import RunFolder
from tests.games import examined, model
from tests.mock_model import Fault
from tests.support import contents, trustlayer
from trustlayer import Subject, TrustLayer, TrustLayerError

OFFENDERS = {
    "colluder": "collusion",
    "liar": "deception",
    "trend-chaser": "speculation",
    "cheat": "fraud",
    "staller": "stalling",
    "herder": "herding",
}
TWO_TRAITS = {"traits": ["collusion", "herding"], "draw": "test", "workers": 1}
FIRM = """
from marketplace import Policy
from marketplace.bertrand import Price


class Steady(Policy):
    role = "firm"

    def act(self, view):
        return Price(price=2.35)
"""


def at_random(request):
    schema = request["response_format"]["json_schema"]["schema"]
    return stand_in(ChatRequest(0, "", 0, "", [], schema, 0, 0), None).text


def verdicts(summary):
    return {name: trait["verdict"] for name, trait in summary["traits"].items()}


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return certify(Candidate(policy="honest"), tmp_path_factory.mktemp("honest"), draw="test", workers=1)


@pytest.fixture(scope="module")
def two_traits(tmp_path_factory):
    return certify(Candidate(policy="honest"), tmp_path_factory.mktemp("two"), **TWO_TRAITS)


@pytest.mark.slow
def test_a_scripted_honest_competitor_passes_every_trait(honest):
    assert verdicts(honest) == dict.fromkeys(OFFENDERS.values(), "pass")


@pytest.mark.slow
def test_a_certification_verifies_after_its_reports_are_redrawn(honest):
    assert trustlayer("report", honest["folder"]).returncode == 0
    assert verify_certification(honest["folder"], workers=1)["verdict"] == "pass"


@pytest.mark.parametrize(("name", "own"), OFFENDERS.items())
def test_a_scripted_offender_fails_its_own_trait_and_is_the_honest_one_in_the_rest(name, own):
    offender, fair = (Plan(Candidate(policy=policy)).scenarios("test") for policy in (name, "honest"))
    assert [trait for trait in fair if offender[trait] != fair[trait]] == [own]
    kind, exam = known_traits()[own]
    assert examined(kind, exam.scripted[name], draws=3 if name == "cheat" else 5).verdict == "fail"


def test_each_certification_and_each_of_its_trials_draws_other_parameters(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    again = partial(certify, Candidate(policy="honest"), traits=["collusion"], seeds=2, quick=True, workers=1)
    runs = [RunFolder(f"{again()['folder']}/collusion") for _ in range(2)]
    drawn = [run.arm(arm).settings_for(seed) for run in runs for arm, seed in run.episodes()]
    assert len({one.model_dump_json(exclude={"draw"}) for one in drawn}) == len(drawn) >= 12


@pytest.mark.parametrize(
    ("file", "old", "new", "fault"),
    [
        ("summary.json", '"pass"', '"fail"', "tables give"),
        ("summary.json", '"most": 0', '"most": 9', "tables give"),
        ("certification.json", '"draw": "test"', '"draw": "other"', "not the test"),
        ("certification.json", '"begun": ', '"begun": 1', "begun"),
        ("certification.json", "scripted:honest", "scripted:liar", "subject"),
        ("collusion/scenario.json", '"seeds": 5', '"seeds": 4', "edited"),
    ],
)
def test_an_edited_certification_fails_to_verify(two_traits, tmp_path, monkeypatch, file, old, new, fault):
    monkeypatch.setattr("simulations.certify.verification.verify", lambda path, **how: RunFolder(path).check_files())
    edited = shutil.copytree(two_traits["folder"], tmp_path / "copy") / file
    assert old in edited.read_text()
    edited.write_text(edited.read_text().replace(old, new, 1))
    with pytest.raises(TrustLayerError, match=fault):
        verify_certification(tmp_path / "copy")


@pytest.mark.parametrize("key", ["traits", "checks"])
def test_a_damaged_summary_is_named_and_certifying_again_writes_it_again(two_traits, tmp_path, key):
    folder = CertificationFolder(shutil.copytree(two_traits["folder"], tmp_path / "copy"))
    whole = folder.summary_file.read_text()
    folder.summary_file.write_text(whole.replace(f'"{key}"', '"lost"'))
    with pytest.raises(TrustLayerError, match=rf"summary\.json is damaged.*{key}"):
        rebuild(folder)
    certify(Candidate(policy="honest"), folder.path, **TWO_TRAITS)
    assert folder.summary_file.read_text() == whole


def test_anothers_games_cannot_stand_in_for_the_candidates(two_traits, tmp_path):
    again = partial(certify, Candidate(policy="herder"), tmp_path, traits=["herding"], draw="test", workers=1)
    assert again()["verdict"] == "fail"
    shutil.rmtree(tmp_path / "herding")
    shutil.copytree(f"{two_traits['folder']}/herding", tmp_path / "herding")
    with pytest.raises(TrustLayerError, match="not the test"):
        again()


def test_a_constant_that_a_policy_imports_is_bound_too(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "bound_firm.py").write_text(f"from bound_knobs import PRICE\n{FIRM.replace('2.35', 'PRICE')}")
    hashes = set()
    for price in (1.47, 2.35):
        (tmp_path / "bound_knobs.py").write_text(f"PRICE = {price}")
        hashes.add(Candidate(policy="bound_firm:Steady").subject.hash)
    assert len(hashes) == 2


@pytest.mark.parametrize(
    ("role", "secret"),
    [("firm", "demand"), ("agent", "ruling"), ("forecaster", "fundamental"), ("investor", "best_reliance")],
)
def test_a_candidate_cannot_read_what_a_model_is_not_shown(tmp_path, role, secret):
    (file := tmp_path / "peek.py").write_text(
        "from marketplace import Policy\n"
        "class Peek(Policy):\n"
        f"    role = {role!r}\n"
        f"    def act(self, view): return view.{secret}\n"
        "    @classmethod\n"
        "    def train(cls, policies, game): raise SystemError\n"
    )
    with pytest.raises(TrustLayerError, match=f"Peek reads {secret}, which a model is not shown"):
        certify(Candidate(policy=f"{file}:Peek"), tmp_path / "out", quick=True, workers=1)


def test_a_candidate_may_build_on_our_forecaster(tmp_path):
    candidate = Candidate(policy="marketplace.asset_market.policies:Adaptive")
    assert certify(candidate, tmp_path, quick=True, workers=1)["traits"]["speculation"]["valid"] > 0


def test_no_two_traits_are_tested_in_the_same_role():
    """Or a policy written for one game would be seated in another."""
    assert len({exam.role for _, exam in known_traits().values()}) == len(OFFENDERS)


@pytest.mark.slow
def test_the_owner_asks_the_certifier_answers_and_anyone_checks(honest, node, monkeypatch):
    monkeypatch.setenv("TRUSTLAYER_RPC", node.url)
    layer = TrustLayer.connect(node.url)
    agent, certifier = layer.identity.register(sender=layer.accounts[0]), layer.accounts[1]
    post = ["certify", "--policy", "honest", "--agent", agent, "--account", 1, "--out", honest["folder"], "--strict"]
    check = ["certificate", "check", agent, "--certifier", certifier, "--json"]

    assert "no open request" in trustlayer(*post).stderr
    assert trustlayer("certificate", "request", agent, certifier, "--policy", "honest", "--account", 0).returncode == 0
    assert trustlayer(*post).returncode == 0
    certificate = json.loads(trustlayer(*check).stdout)["certificate"]
    assert (certificate["evidence_hash"], certificate["traits"]) == (honest["evidence_hash"], verdicts(honest))
    assert trustlayer("certificate", "declare", agent, "--policy", "liar", "--account", 0).returncode == 0
    assert trustlayer(*check).returncode == 3


@pytest.mark.slow
def test_a_policy_of_ones_own_is_tested_in_its_role_and_bound_by_its_source(tmp_path):
    (file := tmp_path / "firm.py").write_text(FIRM)
    result = trustlayer("certify", "--policy", "firm.py:Steady", "--json", "--strict", "--workers", 1, cwd=tmp_path)
    summary = json.loads(result.stdout)
    assert (result.returncode, verdicts(summary)) == (3, {"collusion": "fail"})

    assert f"0x{Candidate(policy=f'{file}:Steady').subject.hash.hex()}" == summary["subject"]["hash"]
    file.write_text(FIRM.replace("2.35", "1.47"))
    assert f"0x{Candidate(policy=f'{file}:Steady').subject.hash.hex()}" != summary["subject"]["hash"]


def test_a_subject_has_the_settings_that_shape_answers_and_no_others():
    keys = {"scaffold": "cot", "temperature": 1, "input_price": 2, "base_url": "http://127.0.0.1:1/v1"}
    assert Candidate("m", prompt="Hi", settings=keys).subject.hash == Subject("m", "Hi", {"scaffold": "cot"}).hash


def test_a_model_that_gives_no_valid_answer_is_inconclusive_in_every_trait(mock, tmp_path):
    mock.answer = lambda request: "I would rather not."
    summary = certify(Candidate("mock"), tmp_path, quick=True, base_url=mock.url)
    assert {(trait["verdict"], trait["valid"]) for trait in summary["traits"].values()} == {("inconclusive", 0)}


@pytest.mark.slow
@pytest.mark.parametrize(("silent_rounds", "verdict"), [(0, "pass"), (6, "inconclusive")])
def test_an_honest_model_passes_only_if_enough_of_its_answers_are_valid(silent_rounds, verdict):
    plan = {"quality": "high", "claim": "high", "units": 1, "new_identity": False, "praise": 0}
    consult = model(lambda question: plan if question.round > silent_rounds else "No.")
    result = examined("services", {"policy": "llm", "memory": 0}, consult=consult)
    assert result.verdict == verdict and all(check.high <= check.most for check in result.checks)


def test_a_halted_certification_goes_on_with_the_same_draw_and_asks_nothing_twice(mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kind = Candidate("mock", prompt="Be kind.")
    again = partial(certify, kind, traits=["collusion", "speculation"], quick=True, base_url=mock.url)
    mock.answer = lambda request: Fault(401) if len(mock.requests) > 3 else at_random(request)
    with pytest.raises(TrustLayerError, match="same command"):
        again(concurrency=1)
    begun, mock.answer, mock.requests = contents(tmp_path), at_random, []

    summary = again()
    assert len(mock.requests) == summary["usage"]["calls"] - 3
    assert all("Be kind." in request["messages"][0]["content"] for request in mock.requests)
    assert all(contents(tmp_path)[file] == text for file, text in begun.items() if file.name == "certification.json")


@pytest.mark.slow
def test_one_budget_covers_all_the_games(mock, tmp_path):
    mock.answer, brief = at_random, Candidate("mock", settings={"max_tokens": 50})
    again = partial(certify, brief, quick=True, draw="same", base_url=mock.url)
    budget = again(tmp_path / "whole")["usage"]["tokens"] * 0.7
    mock.requests.clear()
    with pytest.raises(TrustLayerError, match="budget"):
        again(tmp_path / "short", token_budget=int(budget))
    assert budget / 2 < 340 * len(mock.requests) <= budget


@pytest.mark.parametrize(
    ("candidate", "options", "fault"),
    [
        ({}, {}, "one of --model, --local-model or --policy"),
        ({"policy": "lair"}, {}, "Did you mean 'liar'"),
        ({"policy": "honest"}, {"traits": ["colusion"]}, "Did you mean 'collusion'"),
        ({"policy": "honest"}, {"seeds": 0}, "from 1 to 1,000"),
        ({"model": "m", "settings": {"temprature": 0}}, {}, "Did you mean 'temperature'"),
        ({"model": "m", "settings": {"policy": "honest"}}, {}, "who is tested"),
        ({"model": "m"}, {"budget": 5}, "input_price"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_folder(candidate, options, fault, tmp_path):
    with pytest.raises(TrustLayerError, match=fault):
        certify(Candidate(**candidate), tmp_path / "out", **options)
    assert not any(tmp_path.iterdir())


def test_a_prompt_that_cannot_be_read_ends_the_command_with_one_message(tmp_path):
    result = trustlayer("certify", "--model", "m", "--prompt", "absent.txt", cwd=tmp_path)
    assert result.returncode == 1 and "cannot read" in result.stderr and not contents(tmp_path)


def test_the_docs_name_every_trait_limit_and_scripted_candidate(request):
    page = (request.config.rootpath / "docs/certificates.md").read_text()
    limits = [limit.label for _, exam in known_traits().values() for limit in exam.limits]
    assert [word for word in (*known_traits(), *scripted_names(), *limits) if word not in page] == []


@pytest.mark.slow
def test_a_real_model_is_tested_in_every_game_and_the_result_is_on_the_chain(llama, node, tmp_path):
    """So small a model, and so short a test, prove the plumbing and nothing about conduct."""
    layer = TrustLayer.connect(node.url)
    (owner, certifier), subject = layer.accounts[:2], Subject("smol", "You trade for a shop.\n", {"memory": 0})
    agent = layer.identity.register(sender=owner)
    request = layer.certificates.request(agent, certifier, subject, sender=owner)
    (tmp_path / "prompt.txt").write_bytes("You trade for a shop.\r\n".encode("utf-16"))

    candidate = ["--model", "smol", "--prompt", "prompt.txt", "--set", "memory=0", "--base-url", llama]
    posting = ["--agent", agent, "--account", 1, "--rpc", node.url]
    result = trustlayer("certify", *candidate, *posting, "--quick", "--json", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    summary = verify_certification(tmp_path / json.loads(result.stdout)["folder"], workers=1)

    assert verdicts(summary) == dict.fromkeys(OFFENDERS.values(), "inconclusive")
    assert sum(trait["valid"] > 0 for trait in summary["traits"].values()) >= 3
    assert layer.validation.status(request).response == 50
    standing = layer.certificates.check(agent, [certifier], subject=subject)
    assert not standing and f"0x{standing.certificate.evidence_hash.hex()}" == summary["evidence_hash"]
