"""The default simulation beside plain web3 and eth-tester, in transactions per CPU second.

The simulation is timed whole, in one process: policies, books, Parquet, statistics and report. The baseline sends the
opening rounds of the same ledgers with `contract.functions.f(...).transact()`. Its time for each function is weighted
by that function's share of the whole run, so both sides do the same mix of calls.
"""

import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from itertools import count, islice
from statistics import fmean
from typing import Any, NamedTuple

import polars as pl
from eth.vm.forks.cancun import CancunVM
from eth_tester import EthereumTester, PyEVMBackend
from web3 import EthereumTesterProvider, Web3

from marketplace.core.ledger import Entry, read_entries
from simulations.cli.terminal import progress_bar, show, show_table
from simulations.config.scenario import Scenario, load_scenario
from simulations.execution.runner import run
from trustlayer.chain.abi.artifact import CONTRACTS, artifact
from trustlayer.chain.accounts import CHAIN_ID, MNEMONIC, mnemonic_account
from trustlayer.chain.engines import can_run

TARGET = 550
_BASELINE_ROUNDS = 4
_TURNS = 160


def time_plain_web3(entries: Sequence[Entry]) -> Iterator[tuple[str, float]]:
    """Sends a ledger through eth-tester, and yields the name and CPU seconds of each call."""
    web3 = plain_web3({entry.sender for entry in entries})
    contracts = {}
    for entry in entries:
        fields: dict[str, Any] = {"from": entry.sender}
        function = None
        if entry.to is None:
            abi = next(artifact(name).abi for name in CONTRACTS if entry.data.startswith(artifact(name).bytecode))
            contracts[entry.created] = web3.eth.contract(entry.created, abi=abi)
            fields["data"] = entry.data
        elif entry.to in contracts:
            function, arguments = contracts[entry.to].decode_function_input(entry.data)
        else:
            fields |= {"to": entry.to, "value": int(entry.value)}

        start = time.process_time()
        sent = web3.eth.send_transaction(fields) if function is None else function(*arguments.values()).transact(fields)
        seconds = time.process_time() - start
        if not web3.eth.get_transaction_receipt(sent)["status"]:
            raise RuntimeError(f"block {entry.block} ({entry.call}) failed on eth-tester")
        yield entry.call, seconds


def plain_web3(senders: set[str]) -> Any:
    """The first account starts with ether, and the ledger funds the rest."""
    backend = PyEVMBackend.from_mnemonic(
        MNEMONIC, num_accounts=1, hd_path="m/44'/60'/0'/0", vm_configuration=((0, CancunVM),)
    )
    type(backend.chain).chain_id = CHAIN_ID  # a request's hash depends on it
    tester, accounts = EthereumTester(backend), map(mnemonic_account, count(1))
    while not senders <= set(tester.get_accounts()):
        tester.add_account(f"0x{bytes(next(accounts).key).hex()}")
    return Web3(EthereumTesterProvider(tester))


class _Baseline:
    """Keeps step with the simulation, so that a machine whose speed wanders slows both sides alike."""

    def __init__(self) -> None:
        scenario = load_scenario("warrants")
        ledgers = [read_entries(scenario.arm(arm).play(0, "revm")["ledger"]) for arm in scenario.arms]
        openings = [[entry for entry in ledger if entry.round <= _BASELINE_ROUNDS] for ledger in ledgers]
        self._calls = (timed for entries in openings for timed in time_plain_web3(entries))
        self._sent = 0
        self.size = sum(map(len, openings))
        self.times: defaultdict[str, list[float]] = defaultdict(list)
        self.spent = 0.0

    def catch_up(self, share: float) -> None:
        start = time.process_time()
        for call, seconds in islice(self._calls, round(share * self.size) - self._sent):
            self.times[call].append(seconds)
            self._sent += 1
        self.spent += time.process_time() - start


class Race(NamedTuple):
    """`marks` are the simulation's CPU seconds at the end of each round, and `by_round` its transactions in each."""

    ratio: float
    marks: list[float]
    by_round: Counter[int]


def race(scenario: Scenario, target: int) -> Race:
    baseline, marks = _Baseline(), list[float]()
    with tempfile.TemporaryDirectory() as out, progress_bar("benchmark") as show_progress:

        def progress(done: int, total: int) -> None:
            marks.append(time.process_time() - baseline.spent)
            if done % max(total // _TURNS, 1) == 0 or done == total:
                baseline.catch_up(done / total)
            show_progress(done, total)

        start = time.process_time()
        folder = run(scenario, out, engine="revm", workers=1, progress=progress)
        seconds = time.process_time() - start - baseline.spent
        sent = pl.read_parquet(folder.path / "episodes/*/*/ledger.parquet", columns=["call", "round"])

    mix = Counter(dict(sent["call"].value_counts().rows()))
    covered = sum(mix[call] for call in baseline.times)
    plain_rate = covered / sum(mix[call] * fmean(times) for call, times in baseline.times.items())
    rate = mix.total() / seconds
    show_table(
        ["", "transactions", "per CPU second"],
        [
            ["web3 + eth-tester", f"{baseline.size:,}", f"{plain_rate:,.1f}"],
            ["the whole simulation", f"{mix.total():,}", f"{rate:,.0f}"],
        ],
    )
    show(f"The baseline's functions make up {covered / mix.total():.1%} of the simulation's calls.")
    show(f"Ratio: {rate / plain_rate:.0f} x (target {target} x)")
    return Race(rate / plain_rate, marks, Counter(dict(sent["round"].value_counts().rows())))


def has_fast_engine() -> bool:
    if not (found := can_run("revm") and bool(find_spec("coincurve"))):
        show("This needs the revm engine, and coincurve for a fair baseline. That has wheels up to Python 3.13.")
    return found


def measure() -> bool:
    return has_fast_engine() and race(load_scenario("warrants"), TARGET).ratio >= TARGET
