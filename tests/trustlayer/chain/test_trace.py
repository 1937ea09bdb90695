from collections import Counter

import pytest
from eth.vm.forks.cancun.computation import CancunComputation
from eth_utils import to_checksum_address

from tests.support import Shop, deploy_raw, need_engine
from trustlayer import TrustLayer, TrustLayerError
from trustlayer.chain import Branch, Comparison, local_chain

OPERATORS = {0x10: "lt", 0x11: "gt", 0x12: "slt", 0x13: "sgt", 0x14: "eq"}
JUMPI = 0x57


@pytest.fixture
def chain():
    need_engine("revm")
    return local_chain("revm")


def test_a_dispute_has_the_branches_and_comparisons_that_py_evm_sees(chain, monkeypatch):
    fast, oracle = Shop(TrustLayer.local("revm")), Shop(TrustLayer.local("py-evm"))
    branches, comparisons = Counter(), []

    def watched(opcode, run):
        def watch(computation):
            top, second = computation.stack_pop_ints(2)
            for word in (second, top):
                computation.stack_push_int(word)
            place = to_checksum_address(computation.msg.code_address), computation.code.program_counter - 1
            if opcode == JUMPI:
                branches[*place, second != 0] += 1
            else:
                comparisons.append((*place, OPERATORS[opcode], top, second))
            run(computation=computation)

        return watch

    for opcode in (*OPERATORS, JUMPI):
        monkeypatch.setitem(CancunComputation.opcodes, opcode, watched(opcode, CancunComputation.opcodes[opcode]))
    monkeypatch.setattr("secrets.token_bytes", bytes)  # so that both sellers choose the same salt
    oracle.challenged()
    with fast.layer.chain.trace() as trace:
        fast.challenged()
    code = fast.layer.chain.code
    assert trace.branches == branches
    assert [one for one in trace.comparisons if code(one.code)[one.pc] in OPERATORS] == list(dict.fromkeys(comparisons))
    assert len({branch.code for branch in trace.branches}) > 1


@pytest.mark.parametrize("test", ["14", "0315", "1815", "03601057", "1861001057"])
def test_a_magic_number_shows_however_the_compiler_tests_for_it(chain, test):
    guard = deploy_raw(chain, "5f35" + "62c0ffee" + test)
    with chain.trace() as trace:
        chain.call(guard, (7).to_bytes(32))
    assert trace.comparisons == [Comparison(guard, 6, "eq", 0xC0FFEE, 7)]


def test_plain_arithmetic_and_constructors_are_not_traced(chain):
    with chain.trace() as trace:
        chain.call(deploy_raw(chain, "600160020350"), b"")
        assert chain.deploy(chain.accounts[0], bytes.fromhex("5f5f145f5f57")).success
    assert (trace.branches, trace.comparisons) == ({}, [])


def test_code_behind_a_proxy_is_traced_under_its_own_address_even_if_it_reverts(chain):
    logic = deploy_raw(chain, "36600557005b5f5ffd")  # reverts if it is given any data
    proxy = deploy_raw(chain, f"5f5f365f73{logic[2:]}5af4")
    with chain.trace() as trace:
        chain.call_each(proxy, [b"", b"x", b"x"])
    assert trace.branches == {Branch(logic, 3, False): 1, Branch(logic, 3, True): 2}


def test_tracing_changes_no_receipt_and_covers_only_its_own_block_and_chain(chain):
    guard, sender = deploy_raw(chain, "5f355f14"), chain.accounts[0]
    with chain.trace() as trace:
        twin = chain.copy()
        assert chain.send(sender, guard, b"\1") == twin.send(sender, guard, b"\1")
        twin.call(guard, b"\2")
        with pytest.raises(TrustLayerError, match="already being traced"), chain.trace():
            pass
    chain.call(guard, b"\3")
    assert [one.right for one in trace.comparisons] == [1 << 248]


def test_another_engine_says_that_it_cannot_trace():
    with pytest.raises(TrustLayerError, match="py-evm engine cannot trace"):
        local_chain("py-evm").trace()
