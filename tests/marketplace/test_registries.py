import pytest

from marketplace import SettingError
from marketplace.core.ledger import Ledger, read_entries
from marketplace.onchain.registries import EVIDENCE, Registries, check_rule, replayed
from trustlayer.chain import local_chain
from trustlayer.rules import Beta, make_rule


def test_a_score_counts_one_topics_ratings_once_their_round_is_closed_and_a_replay_agrees():
    registries = Registries(chain := Ledger(local_chain()), Beta)
    worker, client = registries.register(), registries.wallet()
    registries.close_round()
    chain.round = 1
    for value, topic in ((1, "a"), (1, "a"), (0.25, "b")):
        registries.rate(client, worker.agent, value, topic)
    assert registries.scores.of(worker.agent, "a") == 0.5
    registries.close_round()
    assert [registries.scores.of(worker.agent, topic) for topic in "abc"] == [3 / 4, 1.25 / 3, 1 / 2]

    again = Ledger(local_chain())
    *_, (_, _, scores) = replayed(again, again.replay(read_entries(chain.table()), 1), Beta)
    assert scores.table().equals(registries.scores.table())
    assert scores.table().select("round", "topic", "value").rows() == [(1, "a", 1), (1, "a", 1), (1, "b", 0.25)]


@pytest.mark.parametrize("gas_funders", [False, True])
def test_wallets_that_one_agent_gives_gas_share_a_voice_only_if_the_rule_is_told_so(gas_funders):
    registries = Registries(Ledger(local_chain()), lambda: make_rule("funder", EVIDENCE), gas_funders)
    ringed, once, liked, ringleader = (registries.register() for _ in range(4))
    registries.rate(registries.wallet(), once.agent, 1)
    for _ in range(5):
        registries.rate(registries.wallet(ringleader.wallet), ringed.agent, 1)
        registries.rate(registries.wallet(), liked.agent, 1)
    registries.close_round()
    score = registries.scores.of
    assert score(once.agent) < score(liked.agent)
    assert score(ringed.agent) == score((once if gas_funders else liked).agent)


def test_a_rule_that_needs_payments_is_refused():
    with pytest.raises(SettingError, match="payment"):
        check_rule("paid")
