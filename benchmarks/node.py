"""How soon `trustlayer node` is ready, and how fast it gives the logs of 2,000 blocks beside plain eth-tester."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.simulation import plain_web3
from simulations.cli.terminal import progress_bar, show, show_table
from trustlayer.chain.abi.artifact import artifact
from trustlayer.chain.accounts import CHAIN_ID, mnemonic_account
from trustlayer.chain.remote.rpc import Rpc

BLOCKS = 2_000
TARGET = 300  # times plain eth-tester's speed, which comes to about a second
_STRIDE = 100  # plain eth-tester takes minutes, so it is asked for one block in this many


def measure() -> bool:
    plain, everything = plain_web3(set()), {"fromBlock": "0x0", "toBlock": "latest"}
    with tempfile.TemporaryDirectory() as state:
        with _node(state) as (rpc, first_start), progress_bar("mining") as progress:
            registry = artifact("IdentityRegistry")
            fields: dict[str, Any] = {"data": registry.bytecode}
            for nonce in range(BLOCKS):
                fees = {"gas": 3_000_000, "gasPrice": 10**10, "nonce": nonce, "chainId": CHAIN_ID}
                raw = f"0x{mnemonic_account(0).sign_transaction(fields | fees).raw_transaction.hex()}"
                plain.eth.send_raw_transaction(raw)
                sent = rpc.once("eth_sendRawTransaction", raw)
                if not nonce:
                    address = plain.eth.get_transaction_receipt(sent)["contractAddress"]
                    fields = {"to": address, "data": registry.functions["register()"].selector}
                progress(nonce + 1, BLOCKS)
        with _node(state) as (rpc, restart):
            start = time.perf_counter()
            ours = rpc.once("eth_getLogs", everything)
            between = time.perf_counter()
            sample = range(_STRIDE // 2, BLOCKS, _STRIDE)
            theirs = [log for n in sample for log in plain.eth.get_logs({"fromBlock": n, "toBlock": n})]
            our_time, their_time = between - start, time.perf_counter() - between

    show_table(
        ["", "logs", "seconds"],
        [
            ["first start, until it answers", "", f"{first_start:.2f}"],
            [f"restart after a kill, at {BLOCKS:,} blocks", "", f"{restart:.2f}"],
            ["all logs, over HTTP", f"{len(ours):,}", f"{our_time:.2f}"],
            [f"one block in {_STRIDE}, from plain eth-tester", f"{len(theirs):,}", f"{their_time:.2f}"],
        ],
    )
    ratio = (len(ours) / our_time) / (len(theirs) / their_time)
    show(f"Logs a second: {ratio:,.0f} x (target {TARGET} x)")
    return ratio >= TARGET


@contextmanager
def _node(state: str) -> Iterator[tuple[Rpc, float]]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "simulations.cli", "node", "--port", "0", "--json", "--state", state]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            rpc = Rpc(json.loads(next(process.stdout or iter(())))["url"])
            rpc.once("eth_blockNumber")
            yield rpc, time.perf_counter() - start
        finally:
            process.kill()
