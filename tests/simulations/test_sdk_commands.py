"""The SDK's commands against a real node. They run in this process, which saves a second each."""

import json
import logging
import signal
import sys
from pathlib import Path

import pytest
from eth_account import Account

from simulations.cli import main
from tests.faults import refusal
from tests.support import Fixture, Shop, eventually, free_port, node_process, rpc, running
from trustlayer import Registration, Status, TrustLayer
from trustlayer.chain.accounts import mnemonic_account

ALICE, BOB, CAROL = (mnemonic_account(index).address for index in range(3))
KEY = mnemonic_account(0).key.hex()


class Terminal:
    def __init__(self, capsys, monkeypatch):
        self.capsys, self.monkeypatch = capsys, monkeypatch

    def run(self, line, *more):
        self.monkeypatch.setattr(sys, "argv", ["trustlayer", *line.split(), *map(str, more)])
        self.monkeypatch.setattr(logging.getLogger("trustlayer"), "handlers", [])
        with pytest.raises(SystemExit) as exited:
            main()
        self.out, self.err = self.capsys.readouterr()
        assert KEY not in self.out + self.err
        return exited.value.code or 0

    def text(self, line, *more):
        assert self.run(line, *more) == 0, self.err
        return self.out

    def __call__(self, line, *more):
        return json.loads(self.text(line, *more, "--json"))

    def error(self, line, *more):
        assert (self.run(line, *more), self.out) == (1, "")
        return self.err


@pytest.fixture
def cli(node, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("TRUSTLAYER_RPC", node.url)
    monkeypatch.chdir(tmp_path)
    Path("agent.json").write_text('{"name": "Translator", "endpoints": [{"name": "web", "url": "https://a.example"}]}')
    Path("work.txt").write_text("good work")
    return Terminal(capsys, monkeypatch)


def test_an_agents_life(cli, remote, monkeypatch):
    monkeypatch.setenv("TRUSTLAYER_KEY", f" 0x{KEY}\n")
    assert cli("agent register agent.json") == cli("agent ensure agent.json") == {"agent_id": 0}
    assert "Repaired: 'endpoints' should be spelt services" in cli.err
    assert cli("agent register ipfs://elsewhere --account 1") == {"agent_id": 1}
    assert [(one["agent_id"], one["name"], len(one["problems"])) for one in cli("agent list")] == [
        (0, "Translator", 0),
        (1, "", 1),
    ]
    assert "Translator" in cli.text("agent list --service web --owner", ALICE)
    assert "Pass --fetch" in cli.err
    cli("agent update 0", '{"name": "Interpreter"}')
    cli("agent set-metadata 0 region eu")
    assert cli.text("agent metadata 0 region") == "eu\n"
    cli("agent set-wallet 0 --wallet-account 2")
    assert {"name": "Interpreter", "owner": ALICE, "wallet": CAROL}.items() <= cli("agent show 0").items()

    contract = Fixture(remote.chain, "YesWallet", ALICE).address
    deadline = cli("agent consent 0", contract)["deadline"]
    assert contract in cli.text(
        f"agent set-wallet 0 --wallet {contract} --deadline {deadline} --signature", b"yes".hex()
    )
    for scope in ("", "--agent 0"):
        cli(f"agent operator {BOB} {scope}")
        cli("agent unset-wallet 0 --account 1")
        cli(f"agent operator {BOB} {scope} --remove")
        assert "is that the right key?" in cli.error("agent unset-wallet 0 --account 1")
    cli("agent transfer 0", BOB)
    assert f"owner: {BOB}" in cli.text("agent show 0")
    assert cli("agent domain-proof 0")["registrations"] == [
        {"agentId": 0, "agentRegistry": remote.identity.registry_id}
    ]
    assert cli("agent domains 0") == []


def test_feedback_and_scores(cli, node):
    cli("agent register agent.json --account 0")
    assert cli("feedback give 0 87.50 --text Fine --account 1 --payment", "0x" + "11" * 32)["index"] == 1
    assert cli("feedback give 0 -3.2 --tag tradingYield --account 1")["index"] == 2
    cli("feedback give 0 0 --account 2")
    cli("feedback revoke 0 1 --account 2")
    cli(f"feedback respond 0 {BOB} 1 --text Thanks --account 0")
    assert [one["value"] for one in cli("feedback list 0 --revoked")] == ["87.5", "-3.2", "0"]
    assert cli.text("feedback summary 0") == "starred: 87.5, the mean of 1\ntradingYield: -3.2, the mean of 1\n"
    assert f"{ALICE} answered: Thanks" in cli.text(f"feedback show 0 {BOB} 1")
    shown = cli(f"feedback show 0 {BOB} 1")
    assert (json.loads(shown["file"])["proofOfPayment"]["toAddress"], len(shown["responses"])) == (ALICE, 1)

    (ranked,) = cli("score", node.url)
    assert (ranked["name"], ranked["ratings"], ranked["raters"]) == ("Translator", 1, 1)
    assert (ranked["score"], ranked["backing"]) == (pytest.approx(0.5 + 0.01 * 0.75 / 3), "gas only")
    assert "Left out, as their units differ: 'tradingYield' (1)" in cli.err
    assert "-3.200" in cli.text("score --rule mean --tag tradingYield --scale 1", node.url)
    assert "gas only" in (table := cli.text("score", node.url))
    assert "no measure of trust" in table
    assert "speed ratings: 0," in cli.text("agent score 0 --tag speed --scale 5")
    assert "backed by: gas only: 1 unpaid rating" in (about := cli.text("agent score 0"))
    assert "tradingYield: mean -3.2 (entries: 1, raters: 1, scale: percent" in about


def test_a_validation_by_hand_and_by_the_loop(cli):
    cli("agent register agent.json --account 0")
    request = cli.text(f"validation request 0 {CAROL} work.txt --account 0").strip()
    assert cli.text("validation show", request).startswith("pending")
    assert "did not answer" in cli.error("validation wait --timeout 0", request)
    Path("judge.py").write_text("def judge(case):\n    return len(case.work)")
    assert len(cli("validation serve judge.py:judge --once --account 2")) == 1
    assert cli("validation wait", request)["response"] == 9
    cli(f"validation respond {request} 0 --evidence work.txt --account 2")
    assert [one["response"] for one in cli("validation list 0")] == [0]


def test_the_warrant_flow_on_a_deployment_of_ones_own_on_anvil(cli, anvil, monkeypatch):
    monkeypatch.setenv("TRUSTLAYER_RPC", anvil())
    assert "deploy some with `trustlayer deploy`" in cli.error("agent list")
    for line in cli.text("deploy --challenge-fee 0.5 --account 0").splitlines():
        monkeypatch.setenv(*line.removeprefix("export ").split("="))
    for account in (0, 2):
        cli("agent register agent.json --account", account)
    sell = "warrant sell 0 --claim 90 --price 8 --warrant 6 --validator 1 --units 4 --account 0"
    assert "holds too little" in cli.error(sell)
    for account in (0, 1):
        cli("warrant mint 100 --account", account)
    assert cli(sell) == {"listing_id": 1}
    assert "still loses 2.5" in cli.err  # the price of 8 and the fee of 0.5, less the warrant of 6
    assert cli("warrant offers")[0]["shortfall"] == "2.5"
    assert all(words in cli.text("warrant offers") for words in ("shortfall", "2.5", "too small"))
    for order in (1, 2, 3):
        assert cli("warrant buy 1 --task work.txt --account 1") == {"order_id": order}
        assert "still loses 2.5" in cli.err
        cli(f"warrant deliver {order} work.txt --account 0" + " --publish" * (order == 1))
    assert (cli("warrant offers")[0]["units"], cli("warrant show 1")["result"]) == (1, "good work")
    cli("warrant close 1 --account 0")
    cli("warrant accept 1 --account 1")
    for order in (2, 3):
        cli(f"warrant challenge {order} --account 1")
    cli("warrant bind 2 --result work.txt --account 0")
    cli("warrant verdict 2 40 --account 2")
    assert cli("warrant settle 2 --account 1") == {"ending": "upheld"}
    Path("3.txt").write_text("good work")
    Path("3").write_text("a log")
    Path("judge.py").write_text("judge = lambda case: 100 * (case.work == b'good work')")
    cli("warrant watch --results . --once --account 0")
    assert cli("validation serve judge.py:judge --once --account 2") == [
        "order 3: scored 100, and settled as dismissed"
    ]
    assert cli("warrant withdraw --account 1") == {"amount": "6"}
    assert cli("warrant balance", BOB) == {"tokens": str(100 - 3 * 8 - 1 + 6), "credit": "0"}
    cli("feedback give 0 100 --order 3 --account 1")
    assert cli("score --rule paid")[0]["score"] == (8 + 8) / (8 + 16)
    assert "is not a purchase by" in cli.error("feedback give 0 100 --order 3 --account 2")


def test_a_lost_dispute_is_told_step_by_step_and_lowers_the_score(cli, remote):
    order = Shop(remote).challenged()
    assert f": warrant bind {order}\n" in cli.text("warrant show 1")
    assert "the order is challenged: the seller must bind" in cli.error("warrant accept 1 --account 1")
    assert "deadline is 20" in cli.error("warrant settle 1 --account 1")
    assert "--result FILE" in cli.error("warrant bind 1 --account 0")
    assert "not the result that was delivered" in cli.error("warrant bind 1 --result agent.json --account 0")
    assert "warrant verdict 1 SCORE" in cli.text("warrant bind 1 --result work.txt --account 0")
    assert "the verdict 79, against a claim of 80" in cli.text("warrant verdict 1 79 --account 2")
    assert [one["status"] for one in cli("warrant orders --open --account 1")] == ["bound"]
    assert "10 to the seller, 8 to the buyer, 1 to the validator." in cli.text("warrant settle 1 --account 1")
    assert (cli("warrant orders --open"), cli("warrant balance --account 1")["credit"]) == ([], "8")
    assert "disputes: 1 lost, 0 won" in cli.text("agent score 0")
    assert "backed by: 1 failed order" in cli.text("agent score 0")
    assert cli("agent score 0")["score"] == pytest.approx(1 / (2 + 10 / 8))
    cli("feedback give 0 0 --order 1 --account 1")
    assert cli("agent score 0 --rule paid")["score"] == pytest.approx(8 / (16 + 10))
    as_stranger, as_buyer = (cli(f"agent score 0 {who}")["score"] for who in ("", "--account 1"))
    assert as_buyer < as_stranger == pytest.approx(1 / (2 + 10 / 8))
    cli.monkeypatch.setenv("TRUSTLAYER_KEY", mnemonic_account(1).key.hex())
    assert cli("agent score 0")["score"] == cli("score")[-1]["score"] == as_buyer
    assert cli("agent score 0 --viewer none")["score"] == cli("score --viewer none")[-1]["score"] == as_stranger


def test_trading_with_oneself_is_warned_of_and_a_lapsed_order_says_so(cli, node):
    cli("agent register agent.json --account 0")
    assert "tied to the seller" in cli.error(
        "warrant sell 0 --claim 90 --price 8 --warrant 8 --validator 0 --account 0"
    )
    cli("warrant sell 0 --claim 90 --price 8 --account 0")
    cli("warrant buy 1 --account 0")
    assert "that listing is your own" in cli.err
    rpc(node.url, "evm_increaseTime", 4000)
    assert "Next: warrant settle 1" in cli.text("warrant show 1")


def test_a_purchase_succeeds_though_the_node_fails_just_after_it(cli, node, remote, proxy):
    Shop(remote)
    through, height = proxy(node.url), remote.chain.height()
    through.faults["eth_call"] = lambda ask, forward: forward(ask) if remote.chain.height() == height else refusal("no")
    assert "That is done, but order 1" in cli.text("warrant buy 1 --account 1 --rpc", through.url)


def test_a_market_alone_is_deployed_on_the_standards_registries(cli, remote):
    placed = cli("deploy --market-only --account 0 --token", remote.dollar.address)
    assert (placed["identity"], placed["token"], remote.chain.height()) == (
        remote.identity.address,
        remote.dollar.address,
        1,
    )


def test_a_keystore_signs_and_its_faults_are_named(cli, monkeypatch):
    Path("key.json").write_text(json.dumps(Account.encrypt(KEY, "sesame", kdf="pbkdf2", iterations=2)))
    register = "agent register agent.json --keystore"
    assert "set TRUSTLAYER_PASSWORD" in cli.error(register, "key.json")
    monkeypatch.setenv("TRUSTLAYER_PASSWORD", "wrong")
    assert "the password is wrong" in cli.error(register, "key.json")
    monkeypatch.setenv("TRUSTLAYER_PASSWORD", "sesame")
    assert cli(register, "key.json") == {"agent_id": 0}
    Path("bare").write_text(KEY)
    assert "not an encrypted JSON keystore" in cli.error(register, "bare")
    assert "never on a command line" in cli.error(register, KEY)
    monkeypatch.setenv("TRUSTLAYER_KEY", f"{KEY}0")
    assert "must hold a private key" in cli.error("agent register agent.json")


def test_test_accounts_are_refused_on_another_chain(cli, anvil):
    assert "keys are public" in cli.error("deploy --account 0 --rpc", anvil("--chain-id", 8453))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("agent register agent.json", "this command needs a key"),
        ("agent register agnet.json --account 0", "cannot read agnet.json"),
        ("agent register Translator --account 0", "there is no file 'Translator'"),
        ("agent register work.txt --account 0", "cannot be published: the content is not JSON"),
        ("agent register htps:/typo --account 0", "a URI starts with https://"),
        ('agent register [{"name":"x"}] --account 0', "not an object"),
        (f"check {KEY}", "looks like a private key"),
        ("warrant accept 1 --account 0", "no such order"),
        ("agent show 7", "there is no such agent"),
        ("agent list --chain-id 1", "is on chain 31337, not on chain 1"),
        (f"agent list --identity {BOB}", "the address has no code"),
        ("agent list --rpc 127.0.0.1", "starts with http://"),
        (f"agent list --rpc http://127.0.0.1:{free_port()}", "cannot be reached"),
        (f"agent list --owner {KEY}", "looks like a private key"),
        ("feedback give 0 high --account 1", "'high' is not a number"),
        ("validation show 0x12", "must be 0x and 64 hex digits"),
        ("warrant buy 1 --account 1", "there is no listing 1"),
        ("warrant balance", "say whose balance"),
        (f"warrant balance {BOB} --account 1", "not both"),
        ("agent score 7", "there is no such agent"),
        ("score --rule beat", "Did you mean 'beta'?"),
    ],
    ids=range(21),
)
def test_a_mistake_gets_one_message_and_sends_nothing(cli, remote, line, message):
    assert message in cli.error(line).splitlines()[-1]
    assert remote.chain.height() == 0


def test_check_lists_services_and_problems_and_fetches_only_what_it_may(cli, website):
    site = website({"/": Registration(name="Hosted").to_json()})
    found = cli("check agent.json tinybanana", site.url)
    assert [(one["name"], bool(one["problems"])) for one in found] == [("Translator", True), ("", True), ("", True)]
    assert (found[0]["services"][0]["endpoint"], site.asked) == ("https://a.example", [])
    assert "It follows the standard" in cli.text("check --strict --allow-private", site.url)
    assert cli.run("check --strict agent.json") == 1


def test_a_slip_in_a_file_is_refused_and_a_key_of_ones_own_is_noted(cli, remote):
    register = "agent register --account 0"
    assert "'desc' looks like a slip for description" in cli.error(register, '{"name": "A", "desc": "B"}')
    assert "unfilled template" in cli.error(register, '{"name": "A", "image": "https://a.example/{id}.png"}')
    assert cli(register, '{"name": "A", "about": "B", "tags": []}') == {"agent_id": 0}
    assert cli.err.splitlines() == [
        "Note: 'about' is no key of the standard, and is kept as one of your own. Did you mean 'description'?"
    ]
    assert remote.identity.registration(0).to_dict()["about"] == "B"


def test_a_strangers_text_cannot_drive_the_terminal_or_forge_a_line(cli, remote):
    nasty = "\x1b[2J[red]\u202e\x9b\x1b]8;;x\x07\r\nForged"
    shop = Shop(remote)
    shop.market.bind(shop.challenged(nasty.encode(), publish=True), uri=f"https://a.example/{nasty}", sender=ALICE)
    services = [nasty, {"name": nasty, "endpoint": f"https://a.example/{nasty}"}]
    remote.identity.update(0, json.dumps({"name": nasty, "description": nasty, "services": services}), sender=ALICE)
    remote.identity.update(1, f"{nasty}:", sender=CAROL)
    remote.identity.set_metadata(0, "key", nasty.encode(), sender=ALICE)
    remote.reputation.give(0, 1, tag2=nasty, file=nasty.encode(), sender=BOB)
    remote.reputation.give(0, 1, tag=nasty, uri=nasty, sender=BOB)
    remote.reputation.respond(0, BOB, 1, file=nasty.encode(), sender=CAROL)
    request = remote.validation.request(0, CAROL, work=nasty.encode(), sender=ALICE)
    remote.validation.respond(request, 1, tag=nasty, sender=CAROL)
    Path("judge.py").write_text("def judge(case):\n    raise ValueError(case.work.decode())")
    quoting = (
        *("agent list --offline", "agent show 0", "agent show 1 --offline", "score", "warrant show 1"),
        *("feedback list 0", "feedback summary 0", f"feedback show 0 {BOB} 1", f"feedback show 0 {BOB} 2 --offline"),
        *("validation list 0", f"validation show 0x{request.hex()}"),
        "validation serve judge.py:judge --once --offline --account 2",
    )
    for line in (*quoting, "agent metadata 0 key", "agent domains 1 --offline", "warrant show 1 --json"):
        cli.run(line)
        shown = cli.out + cli.err
        assert shown.replace("\n", "").isprintable() and "\nForged" not in shown, line
        assert line not in quoting or "\\x1b[2J[red]" in shown, line


@pytest.mark.slow
def test_the_node_and_the_watcher_run_until_they_are_stopped():
    with node_process() as (node, url):
        shop = Shop(TrustLayer.connect(url))
        with running(sys.executable, "-m", "simulations.cli", "warrant", "watch", "--rpc", url, "--account", 0):
            order = shop.challenged(publish=True)
            eventually(lambda: shop.status(order) == Status.BOUND)
        assert rpc(url, "eth_chainId")["result"] == "0x7a69"
        node.send_signal(signal.SIGTERM)
        assert node.wait(30) == 0


def test_a_command_sends_nothing_that_would_cost_more_than_its_cap(cli, remote):
    assert "--max-fee" in cli.error("agent register ipfs://elsewhere --account 0 --max-fee 0.000000000001")
    assert "max_fee" in cli.error("agent register ipfs://elsewhere --account 0 --max-fee plenty")
    assert remote.identity.agents() == []
    cli("agent register ipfs://elsewhere --account 0 --max-fee 0.01")
    assert remote.identity.agents() == [0]
