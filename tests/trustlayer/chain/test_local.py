import pytest

from tests.support import Fixture
from trustlayer import TrustLayerError
from trustlayer.chain import local_chain


@pytest.fixture
def chain(engine):
    return local_chain(engine)


def test_the_accounts_are_the_usual_test_mnemonics(chain):
    assert chain.accounts[0] == "0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92266"
    assert chain.new_account() == "0xBcd4042DE499D14e55001CcbB24a551F3b954096"


def test_storage_is_cold_and_its_original_value_fresh_in_each_transaction(chain):
    probe, sender = Fixture(chain, "Probe"), chain.accounts[0]
    first, changed, same = (probe.send("store", 5, value, sender=sender).gas for value in (1, 2, 2))
    assert (first - same, changed - same) == (20_000 - 100, 2_900 - 100)  # EIP-2929


def test_a_plain_payment_costs_21000_gas_and_no_fee(chain):
    sender, to = chain.accounts[0], chain.new_account()
    before = chain.balance(sender)
    assert chain.send(sender, to.lower(), value=7).gas == 21_000
    assert (chain.balance(sender), chain.balance(to), chain.nonce(sender)) == (before - 7, 7, 1)
    with pytest.raises(TrustLayerError, match="cannot send 8 wei: it has 7"):
        chain.send(to, sender, value=8)


def test_a_call_changes_nothing(chain):
    probe = Fixture(chain, "Probe")
    assert chain.call(probe.address, probe.calldata("store", 0, 9)).success
    assert (chain.height(), chain.call(probe.address, probe.calldata("slots", 0)).output[-1]) == (1, 1)


def test_a_snapshot_restores_state_clock_and_logs_as_often_as_asked(chain):
    probe, sender = Fixture(chain, "Probe"), chain.accounts[0]
    start, snapshot = chain.now(), chain.snapshot()
    for _ in range(2):
        probe.send("store", 0, 9, sender=sender)
        probe.send("observe", sender=sender)
        chain.advance(50)
        later = chain.snapshot()
        chain.restore(snapshot)
        assert chain.call(probe.address, probe.calldata("slots", 0)).output[-1] == 1
        assert (chain.now(), chain.logs(), chain.height(), chain.nonce(sender)) == (start, [], 1, 1)
    with pytest.raises(TrustLayerError, match="no snapshot"):
        chain.restore(later)


def test_logs_are_filtered_by_address_topic_and_block(chain):
    one, other = Fixture(chain, "Probe"), Fixture(chain, "Probe")
    first, second = (probe.send("observe", sender=chain.accounts[0]).logs for probe in (one, other))
    assert chain.logs([one.address.lower()]) == list(first)
    assert chain.logs(from_block=second[0].block) == list(second)
    assert chain.logs(topics=first[0].topics) == [*first, *second]
    assert chain.logs(topics=[None, bytes(32)]) == []


def test_a_contract_cannot_send_a_transaction(chain):
    with pytest.raises(TrustLayerError, match="invalid"):
        chain.send(Fixture(chain, "Probe").address, chain.accounts[0])


@pytest.mark.parametrize("address", ["0x12", "f39Fd6e51aad88F6F4ce6aB8827279cffFb9226", None, 7])
def test_what_is_not_an_address_is_refused(chain, address):
    with pytest.raises(TrustLayerError, match="not an address"):
        chain.send(chain.accounts[0], address)


def test_a_mistyped_address_is_caught_by_its_checksum(chain):
    with pytest.raises(TrustLayerError, match="checksum"):
        chain.balance("0xf39Fd6e51aad88F6F4ce6aB8827279cffFb92267")
