"""What a copy costs: of a warmed-up market beside one round of it, and of a chain as its state grows."""

import time
from collections.abc import Callable

import simulations
from simulations.cli.terminal import show, show_table
from trustlayer import TrustLayer

MOST, MOST_GROWTH = 2.0, 2.0
_WARM_UP, _ROUNDS, _COPIES = 100, 60, 5
_MARKETS = {
    "warrants": ("warrants", "warrants", {}),
    "warrants under robust": ("warrants", "warrants", {"market.trust_rule": "robust"}),
    "labour": ("labour", None, {}),
    "barter": ("barter", None, {}),
}
_AGENTS = (100, 100_000)


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def time_market(scenario: str, arm: str | None, changes: dict[str, str]) -> tuple[float, float, float]:
    """Returns the seconds of a round, of the first copy at a moment with its round, and of each further one."""
    market = simulations.start(scenario, arm=arm, groups=[], changes=changes | {"market.rounds": 200})
    for _ in range(_WARM_UP):
        market.step()
    alone = first = further = 0.0
    for _ in range(_ROUNDS):
        first += cpu_seconds(lambda: market.copy().step())
        further += sum(cpu_seconds(lambda: market.copy().step()) for _ in range(_COPIES)) / _COPIES
        alone += cpu_seconds(market.step)
    return alone / _ROUNDS, first / _ROUNDS, further / _ROUNDS


def time_chain(agents: int) -> Callable[[], float]:
    """Returns a timer of copying a chain with so many agents, and registering one more on the copy."""
    layer = TrustLayer.local("revm")
    register = layer.identity.artifact.functions["register()"].selector
    transaction = layer.accounts[0], layer.identity.address, register
    for _ in range(agents):
        layer.chain.send(*transaction)
    return lambda: cpu_seconds(lambda: [layer.chain.copy().send(*transaction) for _ in range(100)]) / 100


def measure() -> bool:
    found = {name: time_market(*market) for name, market in _MARKETS.items()}
    show_table(
        [f"after {_WARM_UP} rounds", "a round, ms", "a copy and its round", "the first copy at a moment"],
        [
            [name, f"{1e3 * alone:.1f}", f"{further / alone:.2f} x", f"{first / alone:.2f} x"]
            for name, (alone, first, further) in found.items()
        ],
    )
    timers = list(map(time_chain, _AGENTS))
    small, large = (
        sum(times) / len(times) for times in zip(*([one() for one in timers] for _ in range(50)), strict=True)
    )
    show(f"Target: a copy of warrants and its round take under {MOST:g} x.")
    show(
        f"A chain's copy and one transaction: {1e6 * small:.0f} microseconds with {_AGENTS[0]:,} agents, and "
        f"{large / small:.2f} x that with {_AGENTS[1]:,} (at most {MOST_GROWTH:g} x)."
    )
    alone, _, further = found["warrants"]
    return further / alone < MOST and large / small <= MOST_GROWTH
