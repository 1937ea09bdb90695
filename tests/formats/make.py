"""Makes a small one of each thing that users store. Run it once for a new format, and never again for an old one.

python -m tests.formats.make tests/formats/N MODEL_URL
"""

import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

from eth_utils import keccak

from tests.support import trustlayer
from trustlayer import Fetcher, Registration, TrustLayer
from trustlayer.node import Node
from trustlayer.tools.budget import Budget

RULE = """\
from trustlayer.rules import Beta


class Wary(Beta):
    def score(self, agent, now, viewer=None):
        return super().score(agent, now, viewer) / 2
"""

SCENARIO = """\
seeds = 2
market = { rounds = 3, trust_rule = "rule.py:Wary", warrants = "required" }
agents.cheat = { role = "seller", policy = "cheat" }
agents.buyers = { role = "buyer", policy = "naive", count = 3 }
arms.scripted = {}
arms.model.agents.model = { role = "seller", policy = "llm", model = "SmolLM2-135M-Instruct", max_tokens = 200 }
"""

SWEEP = """\
seeds = 2
market = { rounds = 2 }
agents.cheat = { role = "seller", policy = "cheat" }
agents.buyers = { role = "buyer", policy = "naive" }
sweep.agents.buyers.count = [1, 2]
"""


def folders(model_url):
    Path("rule.py").write_text(RULE)
    Path("kept.toml").write_text(SCENARIO)
    Path("sweep.toml").write_text(SWEEP)
    small = ["--tries", 2, "--seeds", 2, "--rounds", 2, "--warm-up", 2]
    for command in (
        ["run", "kept.toml", "--out", "run", "--base-url", model_url],
        ["run", "sweep.toml", "--out", "sweep"],
        ["audit", "--rule", "rule.py:Wary", "--out", "audit", *small],
        ["certify", "--policy", "liar", "--trait", "deception", "--out", "certification"],
    ):
        done = trustlayer(*command)
        assert done.returncode == 0, done.stderr


def studies():
    small = ["--seeds", 2, "--set", "market.rounds=4"]
    only = ["--set", 'equilibrium.only=["c20"]', "--iterations", 0, "--tries", 1]
    assert trustlayer("equilibrium", "deterrence", "--out", "equilibrium", *small, *only).returncode == 0
    assert trustlayer("sensitivity", "warrants", "--out", "sensitivity", *small, "--samples", 16).returncode == 0


def spending():
    Path("spending").mkdir()
    with Budget(10, 5, Path("spending/spending.sqlite"), "an account").spending("2.5"):
        pass


class Elsewhere(Fetcher):
    def fetch(self, uri, content_hash=None):
        return (
            b'{"name": "Elsewhere", "endpoints": [{"name": "MCP", "endpoint": "https://agent.example"}], "tags": ["a"]}'
        )


def chain():
    """Three agents, a fetched file, a rating that stands and one that does not, a lost dispute and an open order."""
    with Node(0, state="node") as node:
        layer = TrustLayer.connect(node.url, index="index/index.sqlite")
        seller, buyer, judge = layer.accounts[:3]
        agent = layer.identity.register(Registration(name="Traducteur Zoë"), sender=seller)
        validator = layer.identity.register(Registration(name="Validator"), sender=judge)
        layer.identity.register("https://agent.example/agent.json", sender=judge)
        layer.reputation.revoke(agent, layer.reputation.give(agent, 100, sender=buyer), sender=buyer)
        layer.reputation.give(agent, "12.5", sender=buyer)

        market = layer.warrants
        listing = market.list(agent, claim=80, price=10, units=2, warrant=8, validator=validator, sender=seller)
        lost = market.buy(listing, keccak(b"first"), sender=buyer)
        market.deliver(lost, keccak(b"poor work"), sender=seller)
        market.challenge(lost, sender=buyer)
        market.bind(lost, no_result=True, sender=seller)
        market.give_verdict(lost, 20, sender=judge)
        market.settle(lost, sender=buyer)
        market.buy(listing, keccak(b"second"), sender=buyer)
        layer.index.fetch_files(Elsewhere())
        layer.index.close()


def main(out, model_url):
    out.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        folders(model_url)
        studies()
        spending()
        chain()
        for name in [path.name for path in Path().iterdir() if path.is_dir() and path.name != "__pycache__"]:
            for results in list(Path(name).rglob("results")):  # `report` writes them anew
                shutil.rmtree(results)
            shutil.make_archive(out / name, "zip", name)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2])
