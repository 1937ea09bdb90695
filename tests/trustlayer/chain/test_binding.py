"""The extension itself, given what the chain above it would never pass on. A panic is no `Exception`, so it fails."""

import gc
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import TESTS, Fixture, need_engine
from trustlayer.chain import local_chain

SENDER, CONTRACT = "0x" + "11" * 20, "0x" + "22" * 20
EDGES = [0, 1, -1, 2**32 - 1, 2**63, 2**64 - 1, 2**64, 2**255, 2**256 - 1, 2**256]

numbers = st.sampled_from(EDGES) | st.integers(0, 300)
addresses = st.sampled_from([SENDER, CONTRACT, *(f"0x{number:040x}" for number in [*range(19), 256])])
words = st.lists(st.sampled_from([*EDGES[:2], *EDGES[3:-1], 32]), max_size=12)
codes = st.one_of(
    st.binary(max_size=300),
    words.map(lambda some: b"".join(word.to_bytes(32) for word in some)),
    st.tuples(words, st.binary(max_size=4)).map(lambda it: b"".join(b"\x7f" + w.to_bytes(32) for w in it[0]) + it[1]),
    st.binary(max_size=24).map(b"\xef\x01".__add__),
    addresses.map(lambda address: bytes.fromhex(f"ef0100{address[2:]}")),
)
transactions = st.tuples(addresses, addresses | st.none(), codes, numbers)
junk = st.one_of(st.none(), st.text(), st.floats(), numbers, codes, addresses, transactions, st.lists(transactions))


@pytest.fixture(scope="module")
def native():
    need_engine("revm")
    from trustlayer.chain.local import _revm

    return _revm


class Origin:
    def __init__(self, answer):
        self.account = self.storage = self.block_hash = lambda *question: answer()


@given(
    hardfork=st.sampled_from(["cancun", "prague", "osaka"]),
    accounts=st.lists(st.tuples(addresses, numbers, numbers, codes), max_size=3),
    steps=st.lists(st.tuples(transactions, numbers, numbers, st.booleans()), max_size=6),
    traced=st.booleans(),
)
def test_any_state_code_and_transaction_give_a_receipt_or_an_exception(native, hardfork, accounts, steps, traced):
    evm = native.Evm(hardfork, 1, 1_000_000)
    if traced:
        evm.start_trace()
    for method, arguments in [*((evm.set_account, one) for one in accounts), *((evm.execute, one) for one in steps)]:
        with suppress(native.InvalidTransaction, OverflowError):
            method(*arguments)
    evm.set_account(SENDER, 0, 0, b"")
    assert evm.execute((SENDER, "0x" + "33" * 20, b"", 0), 1, 1, True).gas == 21_000


@given(
    name=st.sampled_from(["restore", "execute", "execute_each", "account", "set_account", "storage"]), data=st.data()
)
def test_arguments_of_any_kind_leave_the_engine_working(native, name, data):
    evm = native.Evm("osaka", 1, 1_000_000, Origin(lambda: data.draw(junk)))
    count = getattr(evm, name).__text_signature__.count(",")
    with suppress(Exception):
        getattr(evm, name)(*(data.draw(junk) for _ in range(count)))
    with suppress(Exception):
        native.Evm(*(data.draw(junk) for _ in range(3)))
    evm.set_account(SENDER, 5, 0, b"")
    assert evm.account(SENDER) == (5, 0, b"")


@pytest.mark.parametrize("traced", [False, True])
def test_the_deepest_recursion_and_the_largest_data_end_in_good_order(native, traced):
    evm = native.Evm("cancun", 1, 2**32 - 1)
    evm.set_account(CONTRACT, 0, 0, bytes.fromhex("5f5f5f5f5f305af1"))
    if traced:
        evm.start_trace()
    assert evm.execute((SENDER, CONTRACT, b"", 0), 1, 1, True).success
    with pytest.raises(native.InvalidTransaction, match="cost more gas"):
        native.Evm("cancun", 1, 100_000).execute((SENDER, CONTRACT, bytes(100_001), 0), 1, 1, True)


def test_an_origin_that_calls_back_into_its_engine_gets_an_exception(native):
    evm = native.Evm("cancun", 1, 1_000_000, Origin(lambda: evm.account(SENDER)))
    for act in (lambda: evm.execute((SENDER, CONTRACT, b"", 0), 1, 1, True), lambda: evm.restore(evm)):
        with pytest.raises(RuntimeError, match="borrowed"):
            act()


def test_a_chain_can_be_made_used_and_dropped_in_different_threads(native):
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        probe = first.submit(lambda: Fixture(local_chain("revm"), "Probe")).result()
        assert second.submit(probe.send, "store", 0, 9, sender=SENDER).result().success
    assert probe.chain.call(probe.address, probe.calldata("slots", 0)).output[-1] == 9
    del probe
    gc.collect()


@pytest.mark.slow
def test_the_stub_is_what_the_extension_offers(native):
    command = [sys.executable, "-m", "mypy.stubtest", "--mypy-config-file", "pyproject.toml", native.__name__]
    checked = subprocess.run(command, cwd=TESTS.parent, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
