"""What each hardfork changes, with the figures of its EIP."""

import pytest

from simulations.config.scenario import load_scenario
from simulations.execution.runner import run
from simulations.verify import verify
from tests.support import TESTS, deploy_raw, need_engine
from trustlayer import TrustLayerError
from trustlayer.chain import choose_engine, local_chain

RETURN_TOP = "5f5260205ff3"


@pytest.fixture(autouse=True)
def native():
    need_engine("revm")


def result(hardfork, code):
    chain = local_chain(hardfork=hardfork)
    receipt = chain.call(deploy_raw(chain, code + RETURN_TOP), b"")
    return int.from_bytes(receipt.output) if receipt.success else None


@pytest.mark.parametrize(("hardfork", "each"), [("cancun", 16), ("prague", 40), ("osaka", 40)])
def test_prague_puts_a_floor_under_the_price_of_data(hardfork, each):  # EIP-7623
    chain = local_chain(hardfork=hardfork)
    assert chain.send(*chain.accounts[:2], b"\1" * 1_000).gas == 21_000 + 1_000 * each


def test_osaka_counts_leading_zeros():  # EIP-7939
    assert [result(hardfork, "60011e") for hardfork in ("prague", "osaka")] == [None, 255]


@pytest.mark.parametrize(("hardfork", "gas"), [("prague", 30_000_000), ("osaka", 2**24)])
def test_osaka_caps_a_transactions_gas_and_not_a_blocks(hardfork, gas):  # EIP-7825
    assert (result(hardfork, "5a"), result(hardfork, "45")) == (gas - 21_000 - 2, 30_000_000)


def test_chains_of_different_hardforks_take_turns_in_one_thread():
    chains = [local_chain(hardfork=hardfork) for hardfork in ("cancun", "osaka")] * 2
    assert [chain.send(*chain.accounts[:2], b"\1").gas for chain in chains] == [21_016, 21_040] * 2


@pytest.mark.parametrize(
    ("engine", "hardfork", "message"),
    [
        ("pyrevm", "prague", "pyrevm engine cannot run the hardfork prague"),
        ("py-evm", "osaka", "py-evm engine cannot run the hardfork osaka"),
        (None, "Osaka", "Did you mean 'osaka'"),
    ],
)
def test_a_hardfork_that_an_engine_lacks_is_refused(engine, hardfork, message):
    with pytest.raises(TrustLayerError, match=message):
        choose_engine(engine, hardfork)


def test_a_run_plays_each_arm_under_its_hardfork_and_verifies_by_it(tmp_path):
    """The researcher's question: what does Prague's price for data do to a market?"""
    arms = {hardfork: {"market": {"hardfork": hardfork}} for hardfork in ("cancun", "prague", "osaka")}
    market = {"kind": f"{TESTS / 'trustlayer/chain/postbox.py'}:Postbox", "rounds": 1}
    folder = run(load_scenario({"seeds": 1, "market": market, "arms": arms}), tmp_path, workers=1)
    assert [folder.tables(arm, 0)["ledger"]["gas"].item() for arm in arms] == [37_000, 61_000, 61_000]
    for trust_code in (False, True):
        assert verify(tmp_path, workers=1, trust_code=trust_code).sample == ["cancun/0", "prague/0"]
    with pytest.raises(TrustLayerError, match="cannot run the hardfork osaka"):
        verify(tmp_path, engine="py-evm")
