"""Money, against TruthMarketTwin's table and against the chain's own balances."""

import polars as pl
import pytest

from marketplace import Episode
from marketplace.core.ledger import Mismatch
from tests.marketplace.services.policies import fixed, named
from tests.support import arm, metrics

FREE = {"gas_price": 0, "validator_error": 0, "rounds": 1}
EVERYTHING = {
    "warrants": "optional",
    "captured_by": "s1",
    "pricing": "sellers",
    "platform_fee": 0.0333,
    "identity_fee": 0.5,
    "quality_noise": 0.2,
    "validator_error": 0.2,
    "rating_lag": 2,
    "rounds": 40,
}
EVERYONE = ["learner", "cheat", "honest", "exit", "whitewash", "sybil"], ["bayesian", "naive", "naive", named("Absent")]


def profits(tables):
    return dict(tables["accounts"].group_by("owner").agg(pl.col("profit").sum()).rows())


@pytest.mark.parametrize(
    ("claim", "quality", "challenged", "seller", "buyer"),
    [
        ("high", "high", False, 4, 4),
        ("low", "low", False, 1, 1),
        ("high", "low", False, 6, -4),
        ("low", "high", False, -1, 9),
        ("high", "low", True, -2, 4 - 1),  # here the validator keeps the fee whichever way it rules
        ("high", "high", True, 4, 3),
        ("low", "high", True, -1, 9 - 1),
    ],
)
def test_a_trade_pays_what_the_papers_table_says(claim, quality, challenged, seller, buyer):
    sellers = [fixed(claim=claim, quality=quality, warrant=challenged)]
    buyers = [named("Litigious") if challenged else "naive"]
    earned = profits(arm(sellers, buyers, warrants="optional", validators=1, **FREE).play(0))
    assert earned == {"s0-1": seller, "b0-1": buyer, "validator 1": challenged, "platform": 0}


def test_profit_and_surplus_follow_the_papers_identities():
    sellers = [fixed(units=2), fixed(quality="low", claim="low"), fixed(quality="low", units=2)]
    tables = arm(sellers, [{"policy": "naive", "count": 5}], **FREE | {"rounds": 4}).play(0)
    high, low, fake, earned = 8, 4, 8, profits(tables)
    assert sum(value for owner, value in earned.items() if owner[0] == "s") == 4 * high + low + 6 * fake
    assert sum(value for owner, value in earned.items() if owner[0] == "b") == 4 * high + low - 4 * fake


def test_fees_and_gas_count_against_profit_and_only_the_platforms_fee_stays_in_welfare():
    played = arm(["honest"], identity_fee=1.5, platform_fee=0.25, gas_price=2, rounds=1)
    tables = played.play(0)
    wallet = tables["wallets"].filter(owner="s0-1")["address"].item()
    own_gas = tables["ledger"].filter(sender=wallet)["gas"].sum()
    all_gas = tables["ledger"].filter(pl.col("sender") != tables["ledger"]["sender"][0])["gas"].sum()
    assert profits(tables)["s0-1"] == pytest.approx(8 - 4 - 2 - 1.5 - 2 * own_gas / 1e6)
    assert metrics(played)["welfare"] == pytest.approx(12 - 4 - 1.5 - 2 * all_gas / 1e6)


def start(played):
    episode = Episode(played.groups, seed=0, rounds=played.settings.rounds)
    return episode, played.market(played.settings, episode).game


def test_money_is_conserved_each_round_and_the_books_agree_with_every_balance():
    episode, trading = start(arm(*EVERYONE, **EVERYTHING))
    dollar, market, wallets = trading.layer.dollar, trading.market, trading.books.wallets

    def wealth():
        held = dict.fromkeys((wallet.owner for wallet in wallets.values()), 0)
        for address, wallet in wallets.items():
            held[wallet.owner] += dollar.balance(address) + market.credit(address)
        return held

    supply, before, changes = dollar.amount(dollar.read("totalSupply")), wealth(), {}
    for number in episode.rounds():
        trading.play_round()
        after = wealth()
        assert sum(after.values()) == supply
        changes |= {(number, owner): float(after[owner] - before[owner]) for owner in after}
        before = after
    tables = trading.books.tables()
    booked = {(row[0], row[1]): row[2] for row in tables["accounts"].filter(pl.col("round") > 0).rows()}
    assert booked == pytest.approx(changes)
    assert dollar.balance(market.address) == 0
    assert set(tables["trades"]["ending"]) == {"accepted", "unchallenged", "upheld", "dismissed"}


def test_money_that_moves_outside_the_books_is_noticed():
    _, trading = start(arm(["honest"]))
    seller, buyer = trading.population.sellers[0].wallet, trading.population.buyers[0].wallet
    trading.layer.dollar.transfer(buyer, "0.000001", sender=seller)
    with pytest.raises(Mismatch, match="s0-1 does not hold"):
        trading.books.tables()
