from benchmarks.simulation import time_plain_web3
from marketplace.core.ledger import read_entries
from tests.support import arm


def test_the_baseline_sends_a_real_ledger_through_eth_tester_disputes_included():
    entries = read_entries(arm(["cheat"], warrants="required", rounds=1).play(0)["ledger"])
    sent = [call for call, _ in time_plain_web3(entries)]
    assert sent == [entry.call for entry in entries]
    assert {"bind", "settle", "giveFeedback"} <= set(sent)
