"""The ledgers of four real episodes, replayed on each engine and on two peers: anvil and verbs.

Each takes one ledger in turn, so that a machine whose speed wanders slows all alike. Times are on the wall, as anvil
works in a process of its own.
"""

import http.client
import json
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from benchmarks.measuring import anvil
from marketplace.core.ledger import Entry, in_batches, read_entries, send_again
from simulations.cli.terminal import show, show_table
from simulations.config.scenario import load_scenario
from trustlayer.chain import local_chain
from trustlayer.chain.local.base import GAS_LIMIT, GENESIS_TIME, STARTING_ETHER

TARGET = 3.5
_TURNS = 3
_ON_ANVIL = 1_000  # transactions of each ledger. It slows as its state grows, so the start flatters it.

Replay = Callable[[Sequence[Entry]], tuple[float, list[int | None]]]
"""Returns the seconds that a ledger took, and each transaction's gas, or None where it failed."""


def in_process(engine: str, entries: Sequence[Entry], traced: bool = False) -> tuple[float, list[int | None]]:
    chain, batches, used = local_chain(engine), list(in_batches(entries)), list[int | None]()
    start = time.perf_counter()
    for batch in batches:
        with chain.trace() if traced else nullcontext():
            used += [receipt.gas if receipt.success else None for receipt in send_again(chain, batch)]
        chain.forget_logs()
    return time.perf_counter() - start, used


def one_by_one(entries: Sequence[Entry]) -> tuple[float, list[int | None]]:
    chain, used = local_chain("revm"), list[int | None]()
    start = time.perf_counter()
    for _, _, now, sender, to, _, data, value, *_ in entries:
        if now > chain.now():
            chain.advance(now - chain.now())
            chain.forget_logs()
        receipt = chain.deploy(sender, data, int(value)) if to is None else chain.send(sender, to, data, int(value))
        used.append(receipt.gas if receipt.success else None)
    return time.perf_counter() - start, used


def on_verbs(entries: Sequence[Entry]) -> tuple[float, list[int | None]]:
    """Uses `execute`, since its batches are shuffled. Its clock and chain id are fixed, so some disputes revert."""
    from verbs.envs import EmptyEnvRandom, RevertError

    env, used = EmptyEnvRandom(0), list[int | None]()
    env.create_account(bytes.fromhex(entries[0].sender[2:]), STARTING_ETHER)
    ready = [(bytes.fromhex(one.sender[2:]), bytes.fromhex((one.to or "")[2:]), one) for one in entries]
    start = time.perf_counter()
    for sender, to, entry in ready:
        try:
            if to:
                used.append(env.execute(sender, to, entry.data, int(entry.value))[2])
            else:
                env.deploy_contract(sender, "", entry.data)
                used.append(None)  # it does not tell
        except RevertError:
            used.append(None)
    return time.perf_counter() - start, used


def on_anvil(entries: Sequence[Entry]) -> tuple[float, list[int | None]]:
    """Sends each unsigned and with its gas given, over one bare connection. The answer holds its receipt."""
    flags = ["--hardfork", "cancun", "--timestamp", str(GENESIS_TIME), "--base-fee", "0", "--gas-price", "0"]
    flags += ["--auto-impersonate", "--transaction-block-keeper", "64", "--disable-min-priority-fee"]
    with anvil(*flags) as url, closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:

        def ask(method: str, *params: Any) -> Any:
            request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
            connection.request("POST", "/", request, {"Content-Type": "application/json"})
            return json.loads(connection.getresponse().read())["result"]

        ask("anvil_setBlockTimestampInterval", 0)
        used, start = list[int | None](), time.perf_counter()
        for batch in in_batches(entries):
            ask("evm_setNextBlockTimestamp", batch[0].time)
            for one in batch:
                sent = {"from": one.sender, "to": one.to, "data": f"0x{one.data.hex()}", "value": hex(int(one.value))}
                receipt = ask("eth_sendTransactionSync", sent | {"gas": hex(GAS_LIMIT), "gasPrice": "0x0"})
                used.append(int(receipt["gasUsed"], 16) if int(receipt["status"], 16) else None)
        return time.perf_counter() - start, used


def measure() -> bool:
    scenario = load_scenario("warrants")
    ledgers = [read_entries(scenario.arm(arm).play(0)["ledger"]) for arm in scenario.arms]
    replays: dict[str, Replay] = {
        "revm": partial(in_process, "revm"),
        "revm, one by one": one_by_one,
        "revm, traced": partial(in_process, "revm", traced=True),
        "pyrevm": partial(in_process, "pyrevm"),
        "verbs": on_verbs,
        "anvil": on_anvil,
    }
    seconds, sent, exact = dict.fromkeys(replays, 0.0), Counter[str](), Counter[str]()
    for ledger in ledgers * _TURNS:
        for name, replay in replays.items():
            entries = ledger[:_ON_ANVIL] if name == "anvil" else ledger
            took, used = replay(entries)
            seconds[name] += took
            sent[name] += len(entries)
            exact[name] += sum(gas == entry.gas for gas, entry in zip(used, entries, strict=True))
    each = {name: seconds[name] / sent[name] for name in replays}
    lead = {name: each[name] / each["revm"] for name in replays}
    show_table(
        [f"{sum(map(len, ledgers)):,} transactions", "microseconds each", "against revm", "with the ledger's gas"],
        [[name, f"{1e6 * each[name]:,.1f}", f"{lead[name]:.2f} x", f"{exact[name] / sent[name]:.1%}"] for name in each],
    )
    show(f"Targets: pyrevm takes {TARGET} x as long as revm, and both peers take longer than revm.")
    return exact["revm"] == sent["revm"] and lead["pyrevm"] >= TARGET and min(lead["anvil"], lead["verbs"]) > 1
