"""Uploads to a real Kubo node, and to a stand-in for Pinata that can also lie or fail."""

import json
import random
import re
import socket
from pathlib import Path

import pytest

from tests.agent_servers import kubo_node, pinning_service, raw_cid
from tests.simulations import test_sdk_commands
from tests.simulations.test_sdk_commands import ALICE, BOB
from tests.support import TESTS
from trustlayer import Fetcher, Kubo, Pinata, Registration, Service, TrustLayerError, Unavailable
from trustlayer.offchain.credentials import bearer_header

TOKEN = "eyJ.s3cret.t0ken"
FILE = '{"name": "Translator"}'


@pytest.fixture(scope="module")
def kubo(tmp_path_factory):
    with kubo_node(tmp_path_factory.mktemp("ipfs")) as node:
        yield node


@pytest.fixture
def pinata(monkeypatch):
    with pinning_service() as service:
        monkeypatch.setenv("TRUSTLAYER_PINATA_URL", service.url)
        monkeypatch.setenv("PINATA_JWT", f" {TOKEN}\n")
        yield service


cli = test_sdk_commands.cli


@pytest.mark.parametrize("size", [0, 100, 2**18, 2**18 + 1, 2**20])
def test_a_file_of_any_allowed_size_is_pinned_and_comes_back_through_the_gateway(kubo, size):
    content = random.Random(size).randbytes(size)
    uri = Kubo(kubo.api).upload(content)
    assert size > 2**18 or uri == f"ipfs://{raw_cid(content)}"
    assert Fetcher(ipfs_gateway=kubo.gateway).fetch(uri) == content
    assert "recursive" in kubo.run("pin", "ls", uri.removeprefix("ipfs://"))


def test_the_api_may_be_written_with_its_path_and_the_gateway_is_no_api(kubo):
    assert Kubo(f"{kubo.api}/api/v0/").upload("é") == f"ipfs://{raw_cid('é'.encode())}"
    with pytest.raises(TrustLayerError, match=r"HTTP 404.*5001"):
        Kubo(kubo.gateway).upload(b"{}")


def test_the_commands_put_files_on_ipfs_and_read_them_back(cli, remote, kubo, monkeypatch):
    monkeypatch.setenv("TRUSTLAYER_IPFS_GATEWAY", kubo.gateway)
    cli("agent register --account 0", FILE)
    moved = cli(f"agent update 0 --account 0 --ipfs {kubo.api}")
    made = cli(f"agent register --account 0 --ipfs {kubo.api}", FILE)
    for agent, result in enumerate([moved, made]):
        shown = cli(f"agent show {agent}")
        assert shown["uri"] == result["uri"] and result["uri"].startswith("ipfs://bafk")
        assert shown["file"]["registrations"] == [{"agentId": agent, "agentRegistry": remote.identity.registry_id}]
        assert (shown["name"], shown["problems"]) == ("Translator", [])

    Path("own.json").write_text('{"mine": true}')
    for index, more in enumerate(["--text Fast", "", "--file own.json"], 1):
        uri = cli(f"feedback give 1 90 {more} --account 1 --ipfs {kubo.api}")["uri"]
        content = cli(f"feedback show 1 {BOB} {index}")["file"]
        assert uri == f"ipfs://{raw_cid(content.encode())}"
        assert json.loads(content).items() >= [{"text": "Fast"}, {"value": 90}, {"mine": True}][index - 1].items()
    cli(f"feedback respond 1 {BOB} 1 --text Thanks --account 0 --ipfs {kubo.api}")
    assert cli(f"feedback show 1 {BOB} 1")["responses"] == [{"responder": ALICE, "uri": f"ipfs://{raw_cid(b'Thanks')}"}]


def test_a_published_file_is_known_by_its_name_and_an_outage_is_no_answer(kubo, monkeypatch):
    file = Registration(name="Translator").published_with(Kubo(kubo.api).upload)
    same, other = (Kubo(kubo.api).upload(json.dumps({"name": name})) for name in ("Translator", "Other"))
    with pytest.raises(Unavailable, match="no telling"):
        file.is_named_at(same)
    monkeypatch.setenv("TRUSTLAYER_IPFS_GATEWAY", kubo.gateway)
    assert (file.is_named_at(same), file.is_named_at(other)) == (True, False)


def test_ensure_keeps_one_agent_on_ipfs_up_to_date(cli, remote, kubo, monkeypatch):
    monkeypatch.setenv("TRUSTLAYER_IPFS_GATEWAY", kubo.gateway)
    line = f"agent ensure --account 0 --ipfs {kubo.api}"
    first, height = cli(line, FILE), remote.chain.height()
    assert (cli(line, FILE), remote.chain.height()) == (first, height)
    assert cli(line, '{"name": "Translator", "description": "New"}')["agent_id"] == 0
    assert remote.identity.registration(0).description == "New"
    assert cli("agent ensure --account 0", FILE) == {"agent_id": 0}  # not a second agent, although --ipfs is left out


def test_a_file_that_no_gateway_gives_does_not_stop_ensure_from_keeping_an_inline_agent(cli, remote):
    remote.identity.register(f"ipfs://{raw_cid(b'lost')}", sender=ALICE)
    assert cli("agent ensure --account 0", FILE) == {"agent_id": 1}
    assert "no telling" in cli.err
    assert (cli("agent ensure --account 0", FILE), cli.err) == ({"agent_id": 1}, "")


def test_the_docs_example_prints_what_its_comments_say(node, kubo, capsys):
    (code,) = re.findall(r"```python\n(.*?)```", (TESTS.parent / "docs/ipfs.md").read_text(), re.DOTALL)
    for port, url in {8545: node.url, 5001: kubo.api, 8080: kubo.gateway}.items():
        code = code.replace(f'"http://127.0.0.1:{port}"', repr(url))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"\)  # (.+)", code)


def test_pinata_gets_the_very_bytes_for_its_public_network_whatever_netrc_says(pinata, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login me password other")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert Pinata().upload(FILE) == f"ipfs://{raw_cid(FILE.encode())}"
    assert pinata.asked == [("/v3/files", f"Bearer {TOKEN}", {"network": b"public", "file": FILE.encode()})]


def test_an_id_of_version_0_is_checked_too(pinata):
    known = "QmT78zSuBmuS4z925WZfrqQ1qHaJ56DQaTfyMUF7F8ff5o"  # as `ipfs add` gives it
    pinata.answer = 200, {"data": {"cid": known}}
    assert Pinata().upload("hello world\n") == f"ipfs://{known}"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, {"data": {"cid": raw_cid(b"other")}}), "not this file's"),
        ((200, {"data": {"cid": TOKEN}}), "no content id"),
        ((200, {"data": None}), "no content id"),
        ((200, []), "no content id"),
        ((401, {"error": f"bad token {TOKEN}"}), "HTTP 401"),
        ((429, {}), "HTTP 429"),
    ],
)
def test_a_wrong_id_or_a_refusal_sends_nothing_to_the_chain_and_shows_no_token(cli, remote, pinata, answer, cause):
    remote.identity.register(Registration(name="First"), sender=ALICE)
    pinata.answer, height = answer, remote.chain.height()
    for line in (
        ["agent register --account 0", FILE],
        ["agent update 0 --account 0"],
        ["feedback give 0 9 --account 1"],
    ):
        error = cli.error(*line, "--ipfs", "pinata")
        assert cause in error and TOKEN not in error
    assert remote.chain.height() == height


def test_nothing_is_uploaded_for_what_would_be_refused(cli, remote, pinata, monkeypatch):
    remote.identity.register(Registration(name="First"), sender=ALICE)
    for line in (
        "agent update 0 --account 1",
        "agent register https://a.example/agent.json --account 0",
        "feedback give 0 90 --account 0",
        "feedback give 0 90 --uri https://a.example/f.json --account 1",
        f"feedback respond 0 {BOB} 1 --text Thanks --account 0",
    ):
        cli.error(f"{line} --ipfs pinata")
    unfilled = Registration(name="A", services=[Service(name="web", endpoint="https://a.example/{id}")])
    with pytest.raises(TrustLayerError, match="template"):
        remote.identity.register(unfilled.published_with(Pinata().upload), sender=ALICE)
    with pytest.raises(TrustLayerError, match="1 MiB"):
        Pinata().upload(bytes(2**20 + 1))
    assert TOKEN not in cli.error("feedback give 0 90 --account 1 --ipfs", TOKEN)
    monkeypatch.delenv("PINATA_JWT")
    assert "PINATA_JWT" in cli.error("feedback give 0 90 --account 1 --ipfs pinata")
    assert pinata.asked == []


def test_a_node_that_is_down_or_silent_is_named_without_the_key_in_its_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        url = f"http://me:{TOKEN}@127.0.0.1:{held.getsockname()[1]}/{TOKEN}"
        for cause in ("cannot be reached", "did not answer in time"):
            with pytest.raises(Unavailable, match=cause) as raised:
                Kubo(url, seconds=0.2).upload(FILE)
            assert TOKEN not in str(raised.value) and raised.value.__suppress_context__
            held.listen()


@pytest.mark.parametrize(
    ("token", "url", "cause"),
    [(TOKEN, "http://pins.example", "plain HTTP"), (f"{TOKEN}\nmore", "https://pins.example", "line break")],
)
def test_a_token_that_would_leak_is_refused(token, url, cause):
    with pytest.raises(TrustLayerError, match=cause) as raised:
        bearer_header(token, url)
    assert TOKEN not in str(raised.value)
