"""Steps per second of each market as an environment, and what the numeric spaces cost beside typed actions."""

import time
import warnings

import simulations
from marketplace import Action
from simulations.cli.terminal import show, show_table

SCENARIOS = ("deterrence", "labour", "barter", "bertrand", "known-lies", "double-auction", "asset-market", "herding")
MOST_OVERHEAD = 2.0
"""Of `deterrence`, where the chain should be most of a step."""


def time_market(scenario: str) -> tuple[float, float, float, float]:
    """Returns steps and transactions per CPU second, the time over that of a bare simulation, and a reset's time."""
    env = simulations.gym_env(scenario)
    env.action_space.seed(0)
    env.reset(seed=0)
    start = time.process_time()
    _, info = env.reset(seed=0)
    resetting, stepping, done = time.process_time() - start, 0.0, False
    actions: list[Action] = []
    bare = env.simulation.copy()
    while not done:
        actions.append(env.decode(numbers := env.action_space.sample(info["action_mask"])))
        start = time.process_time()
        _, _, done, _, info = env.step(numbers)
        stepping += time.process_time() - start

    start, typed = time.process_time(), iter(actions)
    while not bare.done:
        bare.step(next(typed) if bare.decision else None)
    overhead = stepping / (time.process_time() - start)
    return len(actions) / stepping, len(bare.finish()["ledger"]) / stepping, overhead, resetting


def measure() -> bool:
    with warnings.catch_warnings(action="ignore"):
        found = {scenario: time_market(scenario) for scenario in SCENARIOS}
    rows = [
        [name, f"{steps:,.0f}", f"{transactions:,.0f}", f"{overhead:.2f} x", f"{1000 * reset:.1f}"]
        for name, (steps, transactions, overhead, reset) in found.items()
    ]
    show_table(["one seat of", "steps/s", "transactions/s", "time over typed steps", "reset, ms"], rows)
    show(f"A step also plays all the other seats. Target: deterrence within {MOST_OVERHEAD:g} x of typed steps.")
    return found["deterrence"][2] <= MOST_OVERHEAD
