"""Search by what agents offer."""

import gzip
import json

import pytest

from tests.support import TESTS, shared
from trustlayer import Fetcher, Registration, TrustLayer
from trustlayer.index import Index
from trustlayer.offchain.documents import inline
from trustlayer.tools import Toolbox

CONVERTER = (TESTS / "cases/agent0-style.json").read_bytes()
OTHERS = [
    {"name": "Silent", "description": "Does the bookkeeping of invoices", "skills": ["audit"]},
    {
        "name": "Listed whole",
        "active": "true",
        "x402support": False,
        "endpoints": [
            {"name": "mcp-stdio", "endpoint": "npx a", "tools": [{"name": "getVaults", "description": "Lists yields"}]},
            {"name": "a2a", "endpoint": "https://b.example", "skills": [{"id": "tax", "tags": ["VAT"]}, None, 7]},
            {"name": "x402", "endpoint": "https://b.example/pay"},
        ],
    },
    {"name": "Card", "skills": [{"id": "fr-en", "name": "French to English"}], "payment": {"x402": True}},
    {"name": "Odd", "services": [{"name": "web", "endpoint": "https://c.example", "tools": ["saw"], "mcpTools": 3}]},
]


def registry_of(files):
    layer = TrustLayer.local()
    for file in files:
        layer.identity.register(inline(file), sender=layer.accounts[0])
    return layer


@pytest.fixture(scope="module")
def registry():
    return registry_of([CONVERTER, *(json.dumps(file).encode() for file in OTHERS)])


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"text": "parse_invoice"}, [0]),
        ({"text": "bookkeeping"}, [0, 1]),
        ({"text": " SPREADSHEET  summarization"}, [0]),
        ({"text": "bookkeeping yields"}, []),
        ({"text": "yields"}, [2]),
        ({"mcp_tool": "parse_invoice"}, [0]),
        ({"mcp_tool": "parse"}, []),
        ({"mcp_tool": "bookkeeping"}, []),
        ({"mcp_tool": "get_vaults"}, [2]),
        ({"mcp_tool": "saw"}, []),
        ({"a2a_skill": "Bookkeeping"}, [0]),
        ({"a2a_skill": "nlp/summarization"}, []),
        ({"a2a_skill": "\uff56\uff41\uff54."}, [2]),  # in full-width letters
        ({"a2a_skill": "vat"}, [2]),
        ({"a2a_skill": "french to english"}, [3]),
        ({"a2a_skill": "audit"}, []),
        ({"x402": True}, [0, 3]),
        ({"x402": False}, [1, 2, 4]),
        ({"active": True}, [1, 2, 3, 4]),
        ({"active": False}, [0]),
        ({"mcp_tool": "parse_invoice", "active": True}, []),
    ],
)
def test_the_index_and_the_tool_find_agents_by_what_they_offer(registry, filters, expected):
    assert [agent.agent_id for agent in registry.index.agents(**filters)] == expected
    assert [row["agent_id"] for row in Toolbox(registry, None).call("find_agents", filters)] == expected


def test_a_tool_is_a_tag_too(registry):
    assert [len(registry.index.agents(tag=tag)) for tag in ("parse_invoice", "bookkeeping", "parse")] == [1, 1, 0]


def test_a_fetched_file_with_keys_of_its_own_is_searched_and_outlives_its_server(layer, website, tmp_path):
    site = website({"/a": json.dumps(json.loads(CONVERTER) | {"updatedAt": 1, "active": "no"}).encode()})
    layer.identity.register(f"{site.url}/a", sender=layer.accounts[0])
    index = Index(layer.chain, layer.deployment, tmp_path / "index", fetcher=Fetcher(allow_private=True))
    assert (index.agents(mcp_tool="parse_invoice"), index.unfetched()) == ([], 1)
    assert index.agents(active=True) == index.agents(active=False) == []
    fetched = index.agent(0)
    site.pages.clear()
    assert index.agents(mcp_tool="parse_invoice", active=False) == [fetched] == [index.agent(0)]
    assert "active is 'no', not true or false" in fetched.registration.problems
    index.close()


class Served(Fetcher):
    """Answers from a list, since no URL in real data may be fetched."""

    files = ()

    def fetch(self, uri, *_, **__):
        return self.files[int(uri.rpartition("/")[2])]


def test_real_files_are_found_by_each_tool_skill_and_flag_that_they_spell_out(layer, monkeypatch):
    files = gzip.decompress(shared("data/registration-files.jsonl.gz").read_bytes()).splitlines()
    monkeypatch.setattr(Served, "files", files)
    for number in range(len(files)):
        layer.identity.register(f"http://127.0.0.1/{number}", sender=layer.accounts[0])
    layer.index.fetch_files(Served())
    agents, checked = layer.index.agents(), 0
    for agent, content in zip(agents, files, strict=True):
        raw, profile = json.loads(content), agent.profile
        assert agent.registration.to_dict() == Registration.read(content).to_dict()
        assert raw.get("x402Support", raw.get("x402support")) in (None, profile.x402)
        assert raw.get("active") == agent.registration.active
        for service in (one for one in raw.get("services") or raw.get("endpoints") or () if isinstance(one, dict)):
            tools, skills = service.get("mcpTools", []) + service.get("tools", []), service.get("a2aSkills", [])
            assert all(map(profile.has_mcp_tool, tools)) and all(map(profile.has_a2a_skill, skills))
            assert all(map(profile.mentions, tools + skills))
            checked += len(tools + skills)
    assert checked > 100
