"""Registering from an A2A agent card, and from A2A and MCP servers that the official SDKs make."""

import asyncio
import gzip
import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
import trustme
from a2a.types import AgentExtension, AgentInterface, AgentSkill
from google.protobuf.json_format import MessageToDict
from mcp import types
from mcp.server import Server
from starlette.responses import JSONResponse, Response, StreamingResponse

from tests.agent_servers import card_app, converter, forecaster, hosting
from tests.simulations import test_sdk_commands
from tests.support import TESTS, TOOLS, installed
from trustlayer import Fetcher, Registration, TrustLayerError, Unavailable, Unreadable
from trustlayer.offchain.a2a_card import IS_CARD

CARD = TESTS / "cases/a2a-card.json"
SKILLS = ["rain", "Rain forecast", "weather"]
A2A = {"name": "A2A", "endpoint": "https://agent.example/a2a", "version": "0.3.0", "a2aSkills": SKILLS}
OFFERS = {"mcpTools": ["parse_invoice"], "mcpPrompts": ["explain_total"], "mcpResources": ["vat_rates", "invoice"]}
WELL_KNOWN = "/.well-known/agent-card.json"
TOKEN = "s3cret-t0ken"


class Front:
    """Stands before a real server. Its `fault` may answer in that one's place, given the request's headers."""

    def __init__(self, app):
        self.app, self.fault = app, None

    async def __call__(self, scope, receive, send):
        answer = self.fault and scope["type"] == "http" and self.fault(dict(scope["headers"]))
        await (answer or self.app)(scope, receive, send)


@pytest.fixture(scope="module")
def _mcp():
    server = converter()
    front = Front(server.streamable_http_app())
    with hosting(front) as url:
        front.url, front.server = f"{url}/mcp", server
        yield front


@pytest.fixture
def mcp(_mcp):
    _mcp.fault = None
    return _mcp


@pytest.fixture(scope="module")
def a2a():
    with hosting(card_app(forecaster())) as url:
        yield url


cli = test_sdk_commands.cli


def services(file):
    return file.to_dict()["services"]


def test_a_card_of_0_3_becomes_a_standard_file_with_nothing_left_over():
    file = Registration.from_a2a_card(CARD.read_bytes())
    assert file.to_dict() == Registration(name="Forecaster", description="Weather", services=[A2A]).to_dict()
    assert file.problems == []


@pytest.mark.parametrize("snake_case", [False, True])
def test_a_card_of_1_x_gives_its_first_web_interface_its_icon_and_its_x402_support(snake_case):
    card = forecaster()
    card.supported_interfaces.insert(0, AgentInterface(url="agent.example:443", protocol_binding="GRPC"))
    card.capabilities.extensions.append(AgentExtension(uri="https://extensions.example/a2a-x402/v0.1"))
    card.skills.append(AgentSkill(id="wind", name="Wind", tags=["weather", "sailing"]))
    file = Registration.from_a2a_card(MessageToDict(card, preserving_proto_field_name=snake_case))
    assert services(file) == [
        A2A | {"version": "1.0", "a2aSkills": ["rain", "wind", "Rain forecast", "weather", "sailing"]}
    ]
    assert (file.image, file.x402_support, file.model_extra) == ("https://agent.example/a.png", True, {})


@pytest.mark.parametrize("blank", [None, "", [], {}])
def test_a_card_with_blank_services_is_still_a_card(blank):
    assert services(Registration.from_a2a_card(json.loads(CARD.read_text()) | {"services": blank})) == [A2A]


def test_a_card_keeps_the_standards_keys_that_it_has():
    file = Registration.from_a2a_card(json.loads(CARD.read_text()) | {"supportedTrust": ["reputation"], "price": 2})
    assert (file.supported_trust, file.model_extra) == (["reputation"], {"price": 2})


def test_a_card_that_is_read_as_a_registration_says_so_and_has_its_service():
    file = Registration.read(CARD.read_bytes())
    assert (file.problems[0], services(file)) == (IS_CARD, [A2A])
    assert file.model_extra["skills"] == json.loads(CARD.read_text())["skills"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"name": "A", "url": "https://a.example", "skills": ["nlp"]}, "no A2A agent card"),
        ({"name": "A", "services": [A2A], "defaultInputModes": []}, "no A2A agent card"),
        ({"name": "A", "supportedInterfaces": [7, {"url": None}], "skills": 3}, "gives no address"),
        ("<html>", "HTML"),
    ],
)
def test_what_is_no_usable_card_is_refused(content, cause):
    with pytest.raises(TrustLayerError, match=cause):
        Registration.from_a2a_card(content)


@pytest.mark.parametrize("path", ["", "/", WELL_KNOWN, "/a2a"])
def test_an_a2a_server_is_found_by_its_root_its_card_or_its_interface(a2a, path):
    file = Registration.from_servers(a2a=a2a + path)
    assert services(file) == [A2A | {"endpoint": a2a + WELL_KNOWN, "version": "1.0"}]
    assert (file.name, file.description, file.active) == ("Forecaster", "Weather", True)


def test_the_hosts_card_is_not_taken_for_that_of_another_agent_on_it(a2a):
    with pytest.raises(Unreadable, match=r"found no A2A agent card.*another agent's"):
        Registration.from_servers(a2a=f"{a2a}/agents/other")


def test_a_card_is_found_at_its_older_place(website):
    site = website({"/.well-known/agent.json": CARD.read_bytes()})
    assert services(Registration.from_servers(a2a=site.url)) == [A2A | {"endpoint": site.url + site.asked[-1]}]


def test_an_mcp_server_gives_its_name_version_tools_prompts_and_resources(mcp):
    file = Registration.from_servers(mcp=mcp.url)
    assert services(file) == [{"name": "MCP", "endpoint": mcp.url, "version": types.LATEST_PROTOCOL_VERSION} | OFFERS]
    assert (file.name, file.description) == ("Converter", "Turns invoices into spreadsheets")


def test_a_server_that_knows_only_the_older_handshake_is_read_too_even_from_an_event_loop(mcp):
    async def read():
        return Registration.from_servers(mcp=mcp.url)

    mcp.fault = lambda headers: headers.get(b"mcp-protocol-version", b"") > b"2026" and Response(status_code=400)
    assert services(asyncio.run(read())) == [{"name": "MCP", "endpoint": mcp.url, "version": "2025-11-25"} | OFFERS]


def test_every_page_of_tools_is_read_and_pages_in_a_circle_are_refused():
    following = {None: "1", "1": "2", "2": None}

    async def list_tools(context, params):
        cursor = params.cursor if params else None
        tools = [types.Tool(name=f"tool_{cursor or 0}", input_schema={"type": "object"})]
        return types.ListToolsResult(tools=tools, next_cursor=following[cursor])

    with hosting(Server("Pages", on_list_tools=list_tools).streamable_http_app()) as url:
        (service,) = Registration.from_servers(mcp=f"{url}/mcp").services
        assert service.model_extra == {"mcpTools": ["tool_0", "tool_1", "tool_2"]}
        following["2"] = "1"
        with pytest.raises(Unreadable, match="go round in a circle"):
            Registration.from_servers(mcp=f"{url}/mcp")


def test_a_certificate_is_checked_against_the_name_and_not_the_address(tmp_path, monkeypatch):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with hosting(converter().streamable_http_app(), ssl_certfile=pem) as url:
        port = url.rpartition(":")[2]
        assert Registration.from_servers(mcp=f"https://localhost:{port}/mcp").name == "Converter"
        with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
            Registration.from_servers(mcp=f"https://127.0.0.1:{port}/mcp")


async def endless(chunk, pause):
    while True:
        yield chunk
        await asyncio.sleep(pause)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda: StreamingResponse(endless(b" " * 2**18, 0), media_type="application/json"), "limit of 8 MiB"),
        (lambda: StreamingResponse(endless(b":" * 2**18, 0), media_type="text/event-stream"), "limit of 8 MiB"),
        (lambda: Response(gzip.compress(b"{}"), headers={"Content-Encoding": "gzip"}), "compressed"),
        (lambda: Response("<html>", media_type="text/html"), "as an MCP server does.*text/html"),
        (lambda: JSONResponse({"hello": 1}), "as an MCP server does"),
        (lambda: Response(status_code=404), "HTTP 404.*ends in /mcp"),
        (lambda: Response(status_code=503), "HTTP 503"),
    ],
)
def test_a_faulty_mcp_server_is_an_error_that_names_the_cause(mcp, answer, cause):
    mcp.fault = lambda headers: answer()
    with pytest.raises(Unreadable, match=f"cannot read the MCP server at 127.0.0.1:.*{cause}"):
        Registration.from_servers(mcp=mcp.url)


def test_a_redirect_to_another_server_is_not_followed(mcp, website):
    other = website({})
    mcp.fault = lambda headers: Response(status_code=307, headers={"Location": f"{other.url}/mcp"})
    with pytest.raises(Unreadable, match="not followed"):
        Registration.from_servers(mcp=mcp.url, mcp_token=TOKEN)


def test_a_server_that_drips_or_is_down_is_unavailable(mcp):
    mcp.fault = lambda headers: StreamingResponse(endless(b": wait\n\n", 0.05), media_type="text/event-stream")
    with pytest.raises(Unavailable, match=r"within 0\.3 seconds"):
        Registration.from_servers(mcp=mcp.url, fetcher=Fetcher(seconds=0.3))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for kind in ("a2a", "mcp"):
            with pytest.raises(Unavailable, match=f"the {kind.upper()} server at"):
                Registration.from_servers(**{kind: f"http://127.0.0.1:{closed.getsockname()[1]}"})


@pytest.mark.parametrize("url", [f"http://me:{TOKEN}@127.0.0.1:PORT/mcp", f"http://127.0.0.1:PORT/mcp?api_key={TOKEN}"])
def test_an_address_with_a_secret_is_not_published_or_repeated(website, url):
    site = website({})
    with pytest.raises(TrustLayerError, match="for all to read") as raised:
        Registration.from_servers(mcp=url.replace("PORT", str(site.server_port)))
    assert TOKEN not in str(raised.value) and site.asked == []


def test_a_refresh_reaches_no_private_address_unless_allowed(mcp, a2a):
    asked = []
    mcp.fault = asked.append
    for name, url in (("mcp", mcp.url), ("A2A", a2a)):
        file = Registration(name="Theirs", services=[{"name": name, "endpoint": url}])
        with pytest.raises(Unreadable, match="private address"):
            file.refreshed()
    assert asked == []
    assert file.refreshed(Fetcher(allow_private=True)).services[0].a2aSkills == SKILLS


def test_a_server_replaces_its_own_service_and_leaves_the_rest_of_the_file(mcp):
    old = {"name": "mcp", "endpoint": "https://old.example/mcp", "mcpTools": ["gone"], "description": "Ours"}
    file = Registration(name="Mine", active=False, services=[old, A2A]).with_servers(mcp=mcp.url)
    assert (file.name, file.active, file.description) == ("Mine", False, "Turns invoices into spreadsheets")
    first, second = services(file)
    assert (first["endpoint"], first["description"], second) == (mcp.url, "Ours", A2A)
    assert first["mcpTools"] == ["parse_invoice"]
    two = Registration(name="Mine", services=[old, old]).with_servers(mcp=mcp.url)
    assert [one.endpoint for one in two.services] == [old["endpoint"], old["endpoint"], mcp.url]


def test_the_command_takes_a_card_as_its_file(cli, remote):
    assert cli("agent register --account 0", CARD) == cli("agent ensure --account 0", CARD) == {"agent_id": 0}
    assert "skills: rain, Rain forecast, weather" in cli.err
    file = remote.identity.registration(0)
    assert (services(file), file.problems, file.model_extra) == ([A2A], [], {})


def test_a_cards_or_a_servers_address_as_the_argument_is_read_as_with_its_flag(cli, remote, mcp, a2a):
    for url in (a2a + WELL_KNOWN, mcp.url):
        cli("agent register --account 0", url)
    assert cli("agent ensure --account 0", a2a + WELL_KNOWN) == {"agent_id": 0}
    assert [one["agent_id"] for one in cli("agent list --a2a-skill", "rain forecast")] == [0]
    assert [one["agent_id"] for one in cli("agent list --mcp-tool parse_invoice")] == [1]

    stored = remote.identity.register(a2a + WELL_KNOWN, sender=remote.accounts[1])
    assert cli("agent ensure --account 1", a2a + WELL_KNOWN) == {"agent_id": stored}


def test_a_registration_file_under_a_cards_name_is_stored_as_a_uri_even_before_it_is_served(cli, remote, website):
    both = json.loads(CARD.read_bytes()) | Registration(name="Both", services=[A2A]).to_dict()
    site = website({WELL_KNOWN: json.dumps(both).encode()})
    for url in (site.url + WELL_KNOWN, f"{site.url}/later/agent-card.json"):
        assert remote.identity.uri(cli("agent register --account 0", url)["agent_id"]) == url
    assert "stored as a URI" in cli.err


def test_the_command_registers_servers_and_reads_a_changed_one_again(cli, remote, mcp, a2a):
    assert cli("agent register --account 0 --mcp", mcp.url) == {"agent_id": 0}
    cli("agent update 0 --account 0 --a2a", a2a)
    assert "--allow-private" in cli.error("agent update 0 --refresh --account 0")
    refresh = "agent update 0 --refresh --allow-private --account 0"
    assert cli(refresh) == {"transaction": None, "block": None}
    mcp.server.add_tool(lambda: 1, name="total")
    try:
        assert cli(refresh)["transaction"]
    finally:
        mcp.server.remove_tool("total")
    file = remote.identity.registration(0)
    assert (file.name, file.services[0].mcpTools) == ("Converter", ["parse_invoice", "total"])
    assert (file.services[1].a2aSkills, file.registrations[0].agent_id) == (SKILLS, 0)


def test_a_token_opens_the_server_and_is_neither_shown_nor_stored(cli, remote, mcp, monkeypatch):
    mcp.fault = lambda headers: headers.get(b"authorization") != f"Bearer {TOKEN}".encode() and Response(None, 401)
    assert "needs a token" in cli.error("agent register --account 0 --mcp", mcp.url)
    monkeypatch.setenv("TRUSTLAYER_MCP_TOKEN", f"{TOKEN}\n")
    cli("agent register --account 0 --mcp", mcp.url)
    assert TOKEN not in cli.out + cli.err + remote.identity.registration(0).to_json().decode()


def test_the_command_sends_nothing_for_a_slip(cli, remote, mcp):
    Path("broken.json").write_text('{"name": "Mine", ')
    remote.identity.register("ipfs://elsewhere", sender=remote.accounts[0])
    height = remote.chain.height()
    for line, cause in {
        "register": "--a2a or --mcp",
        f"register broken.json --mcp {mcp.url}": "not JSON",
        f"register https://a.example/agent.json --mcp {mcp.url}": "stored as it is",
        "register --mcp agent.example": "needs a web address",
        "update 0": "--refresh",
        "update 0 broken.json --refresh": "the file that the agent has",
        f"update 0 --mcp {mcp.url}": "not inline",
    }.items():
        assert cause in cli.error(f"agent {line} --account 0")
    assert remote.chain.height() == height


def test_agent0_sdk_reads_what_was_filled_in(mcp, a2a):
    script = (
        "import json, sys; from agent0_sdk import Agent, RegistrationFile; "
        "agent = Agent(None, RegistrationFile.from_dict(json.load(sys.stdin))); "
        "print(json.dumps({key: getattr(agent, key) for key in sys.argv[1:]}))"
    )
    wanted = OFFERS | {"a2aSkills": SKILLS, "mcpEndpoint": mcp.url, "a2aEndpoint": a2a + WELL_KNOWN}
    file = Registration.from_servers(a2a=a2a, mcp=mcp.url).to_json()
    command = [installed(TOOLS / "agent0") / "bin/python", "-c", script, *wanted]
    assert json.loads(subprocess.run(command, input=file, capture_output=True, check=True).stdout) == wanted


def test_the_docs_example_prints_what_its_comments_say(node, mcp, capsys, monkeypatch, tmp_path):
    (code,) = re.findall(r"```python\n(.*?)```", (TESTS.parent / "docs/a2a-and-mcp.md").read_text(), re.DOTALL)
    monkeypatch.chdir(tmp_path)
    Path("agent-card.json").write_bytes(CARD.read_bytes())
    exec(code.replace("http://127.0.0.1:8545", node.url).replace("http://127.0.0.1:8000/mcp", mcp.url), {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"\)  # (.+)", code)
