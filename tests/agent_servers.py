"""A2A and MCP servers made with the official SDKs, a Kubo node, and a stand-in for Pinata, all on loopback."""

import json
import os
import socket
import subprocess
import threading
from base64 import b32encode
from contextlib import contextmanager
from email import message_from_bytes
from hashlib import sha256
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import uvicorn
from a2a.server.routes import create_agent_card_routes
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from mcp.server.mcpserver import MCPServer
from starlette.applications import Starlette

from tests.mock_model import Quiet, Server
from tests.servers import answers, serving
from tests.support import TOOLS, eventually, free_port, installed, running


@contextmanager
def hosting(app, **options):
    """Serves an ASGI app in a thread, and yields its URL."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=1, **options))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        eventually(lambda: server.started)
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def converter():
    server = MCPServer("Converter", description="Turns invoices into spreadsheets", log_level="CRITICAL")
    server.add_tool(lambda text: text, name="parse_invoice")
    server.prompt(name="explain_total")(lambda: "Why?")
    server.resource("rates://vat", name="vat_rates")(lambda: "20")
    server.resource("invoices://{number}", name="invoice")(lambda number: number)
    return server


def forecaster(version="1.0"):
    return AgentCard(
        name="Forecaster",
        description="Weather",
        version="7.0.0",
        icon_url="https://agent.example/a.png",
        supported_interfaces=[
            AgentInterface(url="https://agent.example/a2a", protocol_binding="JSONRPC", protocol_version=version)
        ],
        capabilities=AgentCapabilities(streaming=False),
        default_input_modes=["text"],
        default_output_modes=["text"],
        skills=[AgentSkill(id="rain", name="Rain forecast", description="Says if it will rain", tags=["weather"])],
    )


def card_app(card):
    return Starlette(routes=create_agent_card_routes(card))


@contextmanager
def kubo_node(folder):
    """A node with no peers, which yields the URLs of its `api` and its `gateway`, and can `run` the ipfs command."""
    program, ports = installed(TOOLS / "kubo/bin/ipfs"), {"API": free_port(), "Gateway": free_port()}
    environment = os.environ | {"IPFS_PATH": str(folder), "IPFS_TELEMETRY": "off"}

    def run(*words, content=None):
        command = [program, "--offline", *words]
        return subprocess.run(command, env=environment, input=content, capture_output=True, check=True).stdout.decode()

    run("init", "--empty-repo", "--profile", "test")
    config = json.loads((folder / "config").read_text())
    config["Addresses"] |= {"Swarm": []} | {key: f"/ip4/127.0.0.1/tcp/{port}" for key, port in ports.items()}
    config["AutoConf"] = {"Enabled": False}
    # Settings under which the node, left to itself, would give ids that cannot be computed from a file.
    config["Import"] = {"HashFunction": "blake3", "UnixFSChunker": "size-1000", "UnixFSFileMaxLinks": 2}
    (folder / "config").write_text(json.dumps(config))
    api, gateway = (f"http://127.0.0.1:{port}" for port in ports.values())
    with running(program, "daemon", "--offline", env=environment, stdout=subprocess.DEVNULL):
        eventually(lambda: answers(api) and answers(gateway))
        yield SimpleNamespace(api=api, gateway=gateway, run=run)


def raw_cid(content):
    """A file of one block, by the CID specification: version 1, raw, SHA-256, in base32."""
    return "b" + b32encode(b"\x01\x55\x12\x20" + sha256(content).digest()).decode().lower().rstrip("=")


class _Pinning(Quiet, BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        form = message_from_bytes(f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode() + body)
        fields = {
            part.get_param("name", header="Content-Disposition"): part.get_payload(decode=True)
            for part in form.get_payload()
        }
        self.server.asked.append((self.path, self.headers["Authorization"], fields))
        status, answer = self.server.answer or (200, {"data": {"cid": raw_cid(fields["file"])}})
        self.reply(status, json.dumps(answer).encode())


@contextmanager
def pinning_service():
    """Answers as Pinata's upload API is documented to, unless its `answer` is set to a status and a body."""
    with serving(Server(("127.0.0.1", 0), _Pinning)) as server:
        server.asked, server.answer, server.url = [], None, f"http://127.0.0.1:{server.server_port}"
        yield server
