"""The index taking in 100,000 ratings from a real anvil, beside web3.py merely fetching and decoding them."""

import tempfile
import time
from pathlib import Path
from random import Random
from typing import Any

from benchmarks.measuring import anvil, apart, peak_megabytes
from simulations.cli.terminal import progress_bar, show, show_table
from trustlayer import Deployment, Registration, TrustLayer
from trustlayer.chain.remote.chain import Web3Chain
from trustlayer.chain.remote.dev import DevChain
from trustlayer.index import Index

EVENTS = 100_000
SPEED_TARGET, MEMORY_TARGET = 3, 1.25
_AGENTS, _A_BLOCK = 100, 100
_SAMPLE = EVENTS // 10


def measure() -> bool:
    with anvil() as url, tempfile.TemporaryDirectory() as folder:
        chain = DevChain(url)
        layer = TrustLayer.deploy(chain, sender=chain.accounts[0])
        for number in range(_AGENTS):
            layer.identity.register(Registration(name=f"Agent {number}"), sender=chain.accounts[0])
        _rate(layer, _SAMPLE)
        small = apart(_index, url, layer.deployment, Path(folder, "small"))
        plain = apart(_plain_web3, url, layer.deployment)
        _rate(layer, EVENTS - _SAMPLE)
        large = apart(_index, url, layer.deployment, Path(folder, "large"))

    rows = {"web3.py, with no storing": plain, "the index, a tenth": small, "the index": large}
    show_table(
        ["", "ratings", "seconds", "a second", "peak MB"],
        [[name, f"{n:,}", f"{took:.1f}", f"{n / took:,.0f}", f"{peak:.0f}"] for name, (n, took, peak) in rows.items()],
    )
    speed, memory = (large[0] / large[1]) / (plain[0] / plain[1]), large[2] / small[2]
    show(f"Speed: {speed:.1f} x web3.py (target {SPEED_TARGET} x)")
    show(f"Memory, for ten times the events: {memory:.2f} x (at most {MEMORY_TARGET} x)")
    return bool(large[0] == EVENTS and speed >= SPEED_TARGET and memory <= MEMORY_TARGET)


def _rate(layer: TrustLayer[DevChain], ratings: int) -> None:
    """Unsigned and in batches, since only reading them is measured."""
    rpc, function, random = layer.chain.rpc, layer.reputation.artifact.functions["giveFeedback"], Random(ratings)

    def rating() -> list[dict[str, str]]:
        values = (random.randrange(_AGENTS), random.randrange(101), 0, "starred", "", "https://agent.example/api")
        data = function.selector + function.inputs.encode([*values, "ipfs://" + "b" * 59, random.randbytes(32)])
        sender = random.choice(layer.chain.accounts[1:])
        return [{"from": sender, "to": layer.reputation.address, "data": f"0x{data.hex()}", "gas": hex(290_000)}]

    rpc.once("evm_setAutomine", False)
    with progress_bar(f"giving {ratings:,} ratings") as progress:
        for given in range(_A_BLOCK, ratings + 1, _A_BLOCK):
            rpc.read_each("eth_sendTransaction", [rating() for _ in range(_A_BLOCK)])
            layer.chain.mine()
            progress(given, ratings)


def _index(url: str, deployment: Deployment, path: Path) -> tuple[int, float, float]:
    start, index = time.perf_counter(), Index(Web3Chain(url), deployment, path)
    index.sync()
    took, peak = time.perf_counter() - start, peak_megabytes()
    return index.tags().total(), took, peak


def _plain_web3(url: str, deployment: Deployment) -> tuple[int, float, float]:
    from web3 import HTTPProvider, Web3

    web3: Any = Web3(HTTPProvider(url))
    registry = web3.eth.contract(deployment.reputation, abi=deployment.artifacts()[str(deployment.reputation)].abi)
    start = time.perf_counter()
    events = registry.events.NewFeedback().get_logs(from_block=0)
    return len(events), time.perf_counter() - start, peak_megabytes()
