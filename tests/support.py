"""What several test modules share."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from eth_abi import encode

from simulations.arm import Arm, ArmTable
from trustlayer import Reverted
from trustlayer.chain.abi import Artifact
from trustlayer.chain.accounts import mnemonic_account

TESTS = Path(__file__).parent


def missing(what):
    """Users may lack a program. CI may not, or a broken install would pass for success."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(f"{names[0]} on the PATH")


def need_revm():
    if not find_spec("pyrevm"):
        missing("pyrevm, which has wheels for Python 3.11 and 3.12")


def reverts(reason):
    return pytest.raises(Reverted, check=lambda error: error.reason.startswith(reason))


class Fixture:
    """A deployed contract of contracts/test/Fixtures.sol."""

    def __init__(self, chain, name):
        self.chain = chain
        self.artifact = Artifact(json.loads((TESTS / "contracts" / "artifacts" / f"{name}.json").read_text()))
        self.address = chain.deploy(chain.accounts[0], self.artifact.bytecode).created

    def calldata(self, name, *arguments):
        function = self.artifact.functions[name]
        return function.selector + encode(function.inputs.types, arguments)

    def send(self, name, *arguments, sender):
        return self.chain.send(sender, self.address, self.calldata(name, *arguments))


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


def arm(sellers, buyers=("naive",), **market):
    """Each agent is a policy's name or a table of keys. Its group is named for its place: s0, s1, b0 and so on."""
    agents = {
        f"{role[0]}{place}": {"role": role} | ({"policy": keys} if isinstance(keys, str) else keys)
        for role, groups in (("seller", sellers), ("buyer", buyers))
        for place, keys in enumerate(groups)
    }
    return Arm(Arm(ArmTable(market={"rounds": 5} | market, agents=agents)).resolved())


def figures(played_arm, seed=0):
    return {figure.name: figure.value for figure in played_arm.market.measure(played_arm.play(seed))}


def trustlayer(*arguments, cwd=None, before=""):
    """The real command in a process of its own. `before` is Python to run first."""
    command = [sys.executable, "-c", f"{before}\nfrom simulations.cli import main\nmain()", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)
