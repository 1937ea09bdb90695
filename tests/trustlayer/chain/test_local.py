import pytest

from tests.support import Fixture
from trustlayer import TrustLayerError
from trustlayer.chain import Transaction, local_chain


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


def test_a_batch_gives_what_the_same_transactions_give_one_by_one(chain):
    probe, sender = Fixture(chain, "Probe"), chain.accounts[0]
    calls = [probe.calldata(*call) for call in [("store", 1, 2), ("observe",), ("halt",), ("store", 1, 3)]]
    twin = chain.copy()
    assert chain.call_each(probe.address, calls) == [twin.call(probe.address, data) for data in calls]
    batch = [*(Transaction(sender, probe.address, data) for data in calls), Transaction(sender, None, b"\0", 5)]
    singly = [*(twin.send(sender, probe.address, data) for data in calls), twin.deploy(sender, b"\0", 5)]
    assert chain.send_each(iter(batch)) == singly
    assert (chain.height(), chain.logs(), chain.nonce(sender)) == (6, twin.logs(), 6)


def test_an_invalid_transaction_ends_its_batch_and_those_before_it_stand(chain):
    rich, poor = chain.accounts[0], chain.new_account()
    with pytest.raises(TrustLayerError, match=r"cannot send 9 wei: it has 4 \(the batch's first 1 were sent"):
        chain.send_each([Transaction(rich, poor, value=4), Transaction(poor, rich, value=9), Transaction(rich, poor)])
    assert (chain.height(), chain.balance(poor), chain.nonce(rich), chain.nonce(poor)) == (1, 4, 1, 0)


def test_copies_share_their_past_and_nothing_after_it(chain):
    probe, sender = Fixture(chain, "Probe"), chain.accounts[0]
    past = list(probe.send("observe", sender=sender).logs)
    before, twin = chain.snapshot(), chain.copy()
    for one, value in ((chain, 7), (twin, 8)):
        one.send(sender, probe.address, probe.calldata("store", 0, value))
    own = list(probe.send("observe", sender=sender).logs)
    stored = [one.call(probe.address, probe.calldata("slots", 0)).output[-1] for one in (chain, twin)]
    assert (stored, chain.logs(), twin.logs()) == ([7, 8], past + own, past)
    assert chain.copy().logs(from_block=own[0].block) == own
    twin.restore(before)
    assert (twin.height(), chain.height(), chain.logs()) == (2, 4, past + own)


@pytest.mark.parametrize("number", [-1, 2**256, 1.5, "3"])
def test_a_number_that_the_evm_cannot_hold_is_refused(chain, number):
    sender = chain.accounts[0]
    for act in (lambda: chain.send(sender, sender, value=number), lambda: chain.storage(sender, number)):
        with pytest.raises(TrustLayerError, match="must be a whole number from 0"):
            act()
    with pytest.raises(TrustLayerError, match="number of seconds"):
        chain.advance(2**64)
    assert chain.send(sender, sender).block == 1


def test_a_malformed_batch_sends_nothing_and_says_where(chain):
    good = Transaction(*chain.accounts[:2])
    for batch, place in [([good, good._replace(to="0x12")], 2), ([good, good._replace(value=-1)], 2), (good, 1)]:
        with pytest.raises(TrustLayerError, match=f"transaction {place} of the batch, and nothing was sent"):
            chain.send_each(batch)
    assert chain.height() == 0


def test_creation_code_over_the_limit_is_refused_and_changes_nothing(chain):  # EIP-3860
    with pytest.raises(TrustLayerError, match="invalid"):
        chain.deploy(chain.accounts[0], bytes(49_153))
    assert (chain.height(), chain.nonce(chain.accounts[0])) == (0, 0)
