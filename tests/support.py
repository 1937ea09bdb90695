"""What several test modules share."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests
from eth_abi import encode
from eth_utils import keccak

from simulations.config.arm import Arm, ArmTable
from trustlayer import Reverted
from trustlayer.chain.abi.artifact import Artifact
from trustlayer.chain.accounts import mnemonic_account
from trustlayer.chain.engines import can_run

TESTS = Path(__file__).parent
TOOLS = TESTS.parent / ".tools"
CLIENTS = TESTS / "clients"
# The command as Python. It sets the handler anew, since a job in a shell's background inherits Ctrl-C as ignored.
HEEDING_CTRL_C = "import signal; signal.signal(2, signal.default_int_handler); import simulations.cli as c; c.main()"


def missing(what):
    """Users may lack a program. CI may not, or a broken install would pass for success."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(*names):
    """On the PATH, or where .ci/install puts it."""
    places = [os.environ["PATH"], TOOLS / "llama/bin", *CLIENTS.glob("node_modules/@foundry-rs/*-*/bin")]
    found = (shutil.which(name, path=os.pathsep.join(map(str, places))) for name in names)
    return next(filter(None, found), None) or missing(f"{names[0]} on the PATH")


def chromium():
    return program("chromium", "chromium-browser", "google-chrome")


def installed(path):
    return path if path.exists() else missing(f"{path.relative_to(TESTS.parent)}, which .ci/install makes")


def shared(name):
    """Public data that the project may read but not copy."""
    path = TESTS.parent.parent / "shared" / name
    return path if path.exists() else pytest.skip(f"needs ../shared/{name}")


def contents(path):
    return {file.relative_to(path): file.read_bytes() for file in path.rglob("*") if file.is_file()}


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def eventually(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


@contextmanager
def running(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def node_process(*arguments):
    """`trustlayer node` in a process of its own, with its URL."""
    command = [sys.executable, "-m", "simulations.cli", "node", "--port", 0, "--json", *arguments]
    with running(*command, stdout=subprocess.PIPE) as process:
        yield process, json.loads(process.stdout.readline())["url"]


def rpc(url, method, *params):
    return requests.post(url, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, timeout=60).json()


def need_engine(engine):
    if not can_run(engine):
        missing(f"the {engine} engine")


def need_revm():
    """Either binding of it will do."""
    if not can_run("pyrevm"):
        need_engine("revm")


def deploy_raw(chain, code):
    """Deploys runtime code, given as hex or bytes, and returns its address."""
    code = bytes.fromhex(code) if isinstance(code, str) else code
    return chain.deploy(chain.accounts[0], bytes.fromhex(f"61{len(code):04x}80600a5f395ff3") + code).created


def reverts(reason):
    return pytest.raises(Reverted, check=lambda error: error.reason.startswith(reason))


class Fixture:
    """A deployed contract of contracts/test/Fixtures.sol."""

    def __init__(self, chain, name, sender=None):
        self.chain = chain
        self.artifact = Artifact(json.loads((TESTS / "contracts" / "artifacts" / f"{name}.json").read_text()))
        self.address = chain.deploy(sender or chain.accounts[0], self.artifact.bytecode).created

    def calldata(self, name, *arguments):
        function = self.artifact.functions[name]
        return function.selector + encode(function.inputs.types, arguments)

    def send(self, name, *arguments, sender):
        return self.chain.send(sender, self.address, self.calldata(name, *arguments))


class Shop:
    """A seller with a warranted listing, a buyer and a validator."""

    def __init__(self, layer):
        self.layer, self.market = layer, layer.warrants
        self.seller, self.buyer, self.judge = layer.accounts[:3]
        agent, validator = (layer.identity.register(sender=owner) for owner in (self.seller, self.judge))
        terms = {"claim": 80, "price": 10, "units": 9, "warrant": 8, "validator": validator}
        self.listing = self.market.list(agent, **terms, sender=self.seller)

    def challenged(self, result=b"good work", publish=False):
        order = self.market.buy(self.listing, keccak(b"task"), sender=self.buyer)
        if publish:
            self.market.publish(order, result, sender=self.seller)
        else:
            self.market.deliver(order, keccak(result), sender=self.seller)
        self.market.challenge(order, sender=self.buyer)
        return order

    def status(self, order):
        return self.market.order(order).status


def wallet_signature(layer, signer, agent, wallet, owner, deadline):
    """Signed by eth-account from the standard's type, not by our client."""
    domain = {"name": "ERC8004IdentityRegistry", "version": "1", "chainId": 31337}
    fields = {"agentId": "uint256", "newWallet": "address", "owner": "address", "deadline": "uint256"}
    signed = mnemonic_account(signer).sign_typed_data(
        domain | {"verifyingContract": layer.identity.address},
        {"AgentWalletSet": [{"name": name, "type": kind} for name, kind in fields.items()]},
        dict(zip(fields, (agent, wallet, owner, deadline), strict=True)),
    )
    return bytes(signed.signature)


def arm(sellers, buyers=("naive",), others=None, **market):
    """Each agent is a policy's name or a table of keys. Its group is named for its place: s0, s1, b0 and so on.

    `others` holds the groups of other roles, by role.
    """
    agents = {
        f"{role[0]}{place}": {"role": role} | ({"policy": keys} if isinstance(keys, str) else keys)
        for role, groups in {"seller": sellers, "buyer": buyers, **(others or {})}.items()
        for place, keys in enumerate(groups)
    }
    return Arm(ArmTable(market={"rounds": 5} | market, agents=agents)).checked()


def metrics(played_arm, seed=0):
    return {metric.name: metric.value for metric in played_arm.market.measure(played_arm.play(seed))}


def trustlayer(*arguments, cwd=None, before=""):
    """The real command in a process of its own. `before` is Python to run first."""
    command = [sys.executable, "-c", f"{before}\nfrom simulations.cli import main\nmain()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
