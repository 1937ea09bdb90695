"""Addresses in registration files. They are only read as text: nothing is looked up or fetched."""

import gzip
import json
from pathlib import Path

import pytest

from tests.support import shared
from trustlayer import Registration, Service, TrustLayerError

ACCOUNT = "0x5aAeb6053F3E94C9b9A09f33669435E7Ef1BeAed"  # from EIP-55
CID = "QmT78zSuBmuS4z925WZfrqQ1qHaJ56DQaTfyMUF7F8ff5o"


@pytest.fixture(autouse=True)
def no_lookups(monkeypatch):
    monkeypatch.delattr("socket.getaddrinfo")


def problems(name="web", endpoint="https://a.example", **keys):
    sound = Registration(name="A", services=[Service(name=name, endpoint=endpoint)])
    return Registration.read(sound.to_dict() | keys).problems


def only(found, words):
    return [words in problem for problem in found] == [True]


def test_a_template_a_phrase_and_localhost_are_all_reported():
    template, phrase, local = Registration.read(
        Path(__file__).with_name("template-endpoint.json").read_bytes()
    ).problems
    assert "services[0].endpoint has the unfilled template '{agentId}'" in template
    assert "services[1].endpoint is 'not a url', not a URL" in phrase
    assert "services[2].endpoint is 'http://localhost:3000', a local" in local


@pytest.mark.parametrize(
    "endpoint",
    [
        *(
            f"https://a.example/agents/{blank}/card"
            for blank in (
                *("{id}", "{{ agent.id }}", "{}", "${ID}", "${ID:-1}", "$AGENT_ID", "$agentId", "<agent id>", ":id"),
                *(
                    "[id]",
                    "%7BagentId%7D",
                    "%s",
                    "%d",
                    "%(id)s",
                    "%AGENT_ID%",
                    "__ID__",
                    "YOUR_ID",
                    "TODO",
                    "undefined",
                ),
            )
        ),
        *("https://$HOST/a", "https://a.example:$PORT", "$base/a", "https://your-domain.com", "https://...", "<URL>"),
    ],
)
def test_an_unfilled_template_is_reported_in_any_usual_syntax(endpoint):
    assert only(problems("custom", endpoint), "unfilled template")


@pytest.mark.parametrize(
    ("name", "endpoint", "words"),
    [
        ("A2A", "agent.example/card", "not a URL"),
        ("mcp", "htps://a.example", "not a URL"),
        ("web", "me@a.example", "not a URL"),
        ("web", "javascript:alert(1)", "not a URL"),
        ("web", "https://a .example", "well-formed"),
        ("web", "https://a.example:http/", "well-formed"),
        ("web", "https://https://a.example", "nobody else can reach"),
        ("custom", "https:/a.example", "well-formed"),
        ("custom", "/health", "no host"),
        ("custom", "file:///home/me/agent.json", "its author's machine"),
        ("web", "https://a.example ", "a space"),
        ("OASF", "ipfs://QmPlaceholder", "content id"),
        ("ENS", "vitalik", "not an ENS name"),
        ("ENS", "https://a.eth.limo", "not an ENS name"),
        ("DID", "web:a.example", "not a DID"),
        ("e-mail", "a.example", "not an e-mail address"),
        ("agentWallet", ACCOUNT[:-1], "not an account"),
        ("agentWallet", f"eip155:{ACCOUNT}", "not an account"),
        ("agentWallet", f"eip155:1:{ACCOUNT[:-1]}D", "checksum"),
    ],
)
def test_an_endpoint_must_fit_its_kind(name, endpoint, words):
    assert only(problems(name, endpoint), words)


@pytest.mark.parametrize(
    "host",
    [
        *("localhost", "LOCALHOST.", "app.localhost", "127.0.0.1:80", "127.1", "2130706433", "0.0.0.0", "[::1]"),
        *("10.0.0.7", "192.168.1.2", "172.16.0.1", "100.64.0.1", "[fd00::1]", "laptop.local", "backend:8000"),
        "host.docker.internal",
    ],
)
def test_an_address_that_only_its_author_can_reach_is_reported_wherever_it_is(host):
    url = f"http://{host}/a"
    assert only(problems("custom", url), "nobody else can reach")
    assert only(problems(image=url), "image is")
    assert only(problems(links=[{"docs": url}]), "links[0].docs is")


@pytest.mark.parametrize(
    ("name", "endpoint"),
    [
        ("web", "HTTPS://bücher.example/caf%C3%A9%20%D0%B0%d0%b1?filters[id][$eq]=1&q=$CLAWD#top"),
        ("web", "https://a.example:8443/v1/models/x:predict/@me/build-your-agent"),
        ("web", "http://93.184.216.34"),
        ("web", "https://[2606:2800:220:1::1]/"),
        ("web", "https://localhost.example.com/"),
        ("MCP", "wss://a.example/mcp"),
        ("OASF", f"ipfs://{CID}/record.json"),
        ("ENS", "Vitalik.eth"),
        ("ENS", "🦊.base.eth"),
        ("DID", "did:web:a.example%3A8443:user#key-1"),
        ("DID", f"did:pkh:eip155:1:{ACCOUNT}"),
        ("email", "first.last+tag@mail.a.example"),
        ("email", "mailto:me@a.example"),
        ("agentWallet", f"eip155:8453:{ACCOUNT.lower()}"),
        ("agentWallet", "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp:7S3P4HxJpyyigGzodYwHtCxZyUQe9JiBMHyRWXArAaKv"),
        ("wallet", ACCOUNT),
        ("twitter", "@agent"),
        ("MCP-stdio", "npx agent-server"),
    ],
)
def test_a_sound_endpoint_raises_no_alarm(name, endpoint):
    assert problems(name, endpoint) == []


def test_images_names_and_resources():
    assert problems(image="data:image/svg+xml,<svg><style>a{fill:red}</style></svg>") == []
    assert problems(mcpResources=["https://a.example/{path}"], description="Fills in {name} for you") == []
    assert only(problems(image="logo.png"), "not a URI")
    assert only(problems(description="{{description}}"), "unfilled template")


def test_a_local_address_may_be_published_only_on_a_development_chain(layer, monkeypatch):
    file = Registration(name="A", services=[Service(name="web", endpoint="http://127.0.0.1:8000")])
    assert layer.identity.register(file, sender=layer.accounts[0]) == 0
    monkeypatch.setattr(layer.chain, "chain_id", 8453)
    with pytest.raises(TrustLayerError, match="nobody else can reach"):
        layer.identity.register(file, sender=layer.accounts[0])
    layer.identity.update(0, file.to_uri(), sender=layer.accounts[0])  # how a private network publishes it
    assert layer.identity.registration(0).services == file.services


def test_only_the_faulty_addresses_in_real_files_are_reported():
    """Model-labelled: every endpoint and image that is not a plain https: URL was read."""
    lines = gzip.decompress(shared("data/registration-files.jsonl.gz").read_bytes()).splitlines()
    repaired = [Registration.read(Registration.read(json.loads(line)).to_dict()) for line in lines]
    reported = {
        number
        for number, file in enumerate(repaired)
        if any(not problem.endswith("is empty") and "server's" not in problem for problem in file.problems)
    }
    assert reported == {40, 68, 99, 122, 124, 142, 150, 161, 167, 170, 177}
