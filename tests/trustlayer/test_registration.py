import base64
import gzip
import json
import re

import pytest

from tests.support import shared
from trustlayer import AgentId, Fetcher, Registration, Service, TrustLayerError

TYPE = "https://eips.ethereum.org/EIPS/eip-8004#registration-v1"
REGISTRY = "eip155:1:0x8004A169FB4a3325136EB29fA0ceB6D2e539a432"
WEB = {"name": "web", "endpoint": "https://a.example"}
CLEAN = {"type": TYPE, "name": "Zoë", "description": "", "image": "", "services": [WEB]}
OFFLINE = Fetcher(offline=True)


def real(name):
    return [json.loads(line) for line in gzip.decompress(shared(f"data/{name}.jsonl.gz").read_bytes()).splitlines()]


def without(*keys):
    return {key: value for key, value in CLEAN.items() if key not in keys}


def leaves(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return {str(value)} if inner is None else set().union(*map(leaves, inner))


def test_a_standard_file_has_no_problem_and_comes_back_as_it_was():
    whole = CLEAN | {"x402Support": True, "registrations": [{"agentId": 0, "agentRegistry": REGISTRY}], "own": None}
    file = Registration.read(json.dumps(whole))
    assert (file.problems, json.loads(file.to_json())) == ([], whole)


@pytest.mark.parametrize(
    ("found", "repaired", "problem"),
    [
        (without("type"), {}, "type is missing"),
        (without("services"), {"services": []}, "services is missing"),
        (CLEAN | {"x402support": True}, {"x402Support": True}, "should be spelt x402Support"),
        (CLEAN | {"supportedTrusts": ["tee"]}, {"supportedTrust": ["tee"]}, "should be spelt supportedTrust"),
        (CLEAN | {"active": "False"}, {"active": False}, "not true or false"),
        (without("name") | {"Name": "Zoë"}, {}, "should be spelt name"),
        (without("services") | {"endpoints": [WEB]}, {}, "should be spelt services"),
        (CLEAN | {"services": {"web": WEB["endpoint"]}}, {}, "an object, not a list"),
        (CLEAN | {"services": WEB}, {}, "not a list"),
        (CLEAN | {"services": [WEB["endpoint"]]}, {}, "bare text"),
        (CLEAN | {"services": [WEB, 7]}, {"unrecognized": {"services[1]": 7}}, "services[1] cannot be 7"),
        (
            CLEAN | {"services": [{"name": "web", "url": WEB["endpoint"]}]},
            {"services": [WEB | {"url": WEB["endpoint"]}]},
            "has url for endpoint",
        ),
        (
            CLEAN | {"registrations": [{"agentId": "7", "agentRegistry": REGISTRY}]},
            {"registrations": [{"agentId": 7, "agentRegistry": REGISTRY}]},
            "agentId is text",
        ),
        (
            CLEAN | {"registrations": [{"agentId": 7.0, "agentRegistry": REGISTRY}]},
            {"registrations": [{"agentId": 7, "agentRegistry": REGISTRY}]},
            "agentId has a decimal point",
        ),
        (
            CLEAN | {"registrations": [{"agentId": None}]},
            {"registrations": [], "unrecognized": {"registrations[0]": {"agentId": None}}},
            "needs a number as agentId",
        ),
    ],
)
def test_each_deviation_is_mended_and_listed_alone(found, repaired, problem):
    file = Registration.read(found)
    assert file.to_dict() == CLEAN | repaired
    assert [problem in listed for listed in file.problems] == [True]


TEXT = json.dumps(CLEAN, ensure_ascii=False)


@pytest.mark.parametrize(
    "content",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        gzip.compress(TEXT.encode()),
        f"{TEXT}\x1a".encode(),
        f"```json\n{TEXT}\n```",
        json.dumps(TEXT),
        f'// a "comment\n{TEXT}',
        f"// a comment\r{TEXT}",
        f"\ufeff{TEXT}",
        f"{TEXT[:-1]},\n}}",
        TEXT.replace(" ", "\xa0"),
    ],
    ids=range(13),
)
def test_a_file_saved_another_way_gives_the_same_agent_and_one_problem(content):
    file = Registration.read(content)
    assert (file.to_dict(), len(file.problems)) == (CLEAN, 1)


def test_another_code_page_is_read_and_named():
    found = Registration.read('{"name": "Переводчик"}'.encode("cp1251"))
    assert (found.name, found.problems[0]) == ("Переводчик", "the file is cp1251, not UTF-8")


@pytest.mark.parametrize(
    ("uri", "problems"),
    [
        ("data:application/json;base64,eyJuYW1lIjoiYSJ9", 0),
        ("data:application/json,%7B%22name%22%3A%22a%22%7D", 1),
        (
            "data:application/json;enc=gzip;level=6;base64,"
            + base64.b64encode(gzip.compress(b'{"name":"a"}', mtime=0)).decode(),
            1,
        ),
        (' {"name": "a"}', 1),
    ],
)
def test_an_inline_uri_is_read_with_no_network(uri, problems, monkeypatch):
    monkeypatch.delattr("socket.getaddrinfo")
    file = Registration.load(uri)
    assert (file.name, sum("URI" in problem for problem in file.problems)) == ("a", problems)


@pytest.mark.parametrize(
    ("uri", "problem"),
    [
        ("", "the URI is empty"),
        ("tinybanana", "is no data:, https: or ipfs: URI"),
        ("file:///etc/passwd", "is no data:, https: or ipfs: URI"),
        ("ipfs://0x0665b232bE50fa99AfAa430F560bE9788E440fF9", "not an IPFS content id"),
        ("data:application/json;base64,%%%", "not valid base64"),
        ("data:,<!doctype html>", "HTML"),
        ("data:,[1]", "not an object"),
        ("data:," + "[" * 100_000, "nested more than 64 deep"),
        ('data:,{"a":' + "9" * 5000 + "}", "thousands of digits"),
        (
            "data:;enc=gzip;base64," + base64.b64encode(gzip.compress(bytes(10**7), mtime=0)).decode(),
            "larger than the limit of 1 MiB",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_read_has_no_name_and_says_why(uri, problem):
    file = Registration.load(uri, OFFLINE)
    assert (file.name, problem in file.problems[-1]) == ("", True)


def test_every_real_file_gives_its_name_and_services_and_loses_nothing():
    files = real("registration-files")
    for found in files:
        file = Registration.read(json.dumps(found))
        listed = found.get("services", found.get("endpoints", []))
        assert (file.name, len(file.services)) == (found.get("name", ""), len(listed))
        for service, entry in zip(file.services, listed, strict=True):
            assert service.name
            if isinstance(entry, dict):
                assert service.endpoint == entry.get("endpoint", entry.get("url", entry.get("serviceEndpoint", "")))
        written = json.loads(file.to_json())
        assert leaves(found) <= leaves(written)
        assert all(written[key] == value for key, value in found.items() if key in file.model_extra)
        again = Registration.read(written)
        assert again.to_dict() == written
        assert all(re.match(r".*is empty|.*server's|image |.*\.endpoint ", problem) for problem in again.problems)
    assert len(files) == 185


def test_every_real_uri_is_read_or_explained_without_the_network():
    uris = real("agent-uris")
    for uri in uris:
        file = Registration.load(uri, OFFLINE)
        if uri.startswith("data:"):
            raw = base64.b64decode(uri.partition(",")[2])
            assert file.name == json.loads(gzip.decompress(raw) if "gzip" in uri[:50] else raw).get("name", "")
        else:
            assert bool(file.name) == uri.startswith("{")
            assert file.problems
    assert len(uris) == 145


@pytest.mark.parametrize(
    ("file", "problem"),
    [
        (Registration(name=" "), "name is empty"),
        (Registration(name="A", services=[Service(name="web", endpoint="")]), r"services\[0\].endpoint is empty"),
        (Registration(name="A").model_copy(update={"x402support": True}), "should be spelt x402Support"),
        (Registration.read({"name": "A", "desc": "B"}), "'desc' looks like a slip for description"),
        (Registration(name="A", services=[Service(name="MCP", endpoint="not a url")]), "not a URL"),
        (Registration(name="A", image="https://a.example/{agentId}.png"), "unfilled template"),
        (Registration.read("<html>"), "HTML"),
    ],
)
def test_only_a_standard_file_is_published(layer, file, problem):
    with pytest.raises(TrustLayerError, match=f"cannot be published: .*{problem}"):
        layer.identity.register(file, sender=layer.accounts[0])
    assert layer.identity.agents() == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Registration(name="A", desc="B"), "Registration has no field 'desc'. Did you mean 'description'"),
        (lambda: Registration(name="A", summary="B"), "Did you mean 'description'"),
        (lambda: Registration(nmae="A"), "Did you mean 'name'"),
        (lambda: Registration(name="A", image_url="B"), "Did you mean 'image'"),
        (lambda: Registration(name="A", endpoints=[]), "Did you mean 'services'"),
        (lambda: Registration(name="A", x402support=True), "Did you mean 'x402_support'"),
        (lambda: Registration(name="A", colour="B"), r"Its fields are type, name, .* use Registration.read\("),
        (lambda: Registration(name="A", services=[WEB | {"verison": "1"}]), "Service has no field 'verison'"),
        (lambda: Service(name="web", url="https://a.example"), "Did you mean 'endpoint'"),
        (lambda: Service(**WEB, mcp_tools=[]), "Did you mean 'mcpTools'"),
        (lambda: AgentId(agent_id=1, agent_registy=REGISTRY), "Did you mean 'agent_registry'"),
        (lambda: setattr(Registration(name="A"), "descripton", "B"), "Did you mean 'description'"),
    ],
)
def test_a_slip_in_code_is_named(make, message):
    with pytest.raises(TrustLayerError, match=message):
        make()


def test_code_may_use_either_spelling_and_the_keys_in_common_use():
    file = Registration(name="Zoë", x402Support=True, tags=["a"], services=[Service(**WEB, mcpTools=["b"])])
    file.active = True
    extra = {"x402Support": True, "active": True, "tags": ["a"], "services": [WEB | {"mcpTools": ["b"]}]}
    assert file.to_dict() == CLEAN | extra


def test_keys_of_ones_own_are_published_through_read(layer):
    own = {"native": 1, "imagery": 2, "summary": 3, "description": "B", "desc": 4, "docs": "https://a.example/{page}"}
    found = CLEAN | own | {"services": [WEB | {"auth": "none"}]}
    agent = layer.identity.register(Registration.read(found), sender=layer.accounts[0])
    assert found.items() <= layer.identity.registration(agent).to_dict().items()


@pytest.mark.parametrize("key", ["desc", "discription", "img", "imgae", "imageUrl", "activ"])
def test_a_slip_in_a_file_is_listed_and_its_key_is_kept(key):
    file = Registration.read(CLEAN | {key: "kept"})
    assert file.to_dict() == CLEAN | {key: "kept"}
    assert [f"'{key}' looks like a slip" in problem for problem in file.problems] == [True]
