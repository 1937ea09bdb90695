"""An id written as CHAIN:ID does what its number does, and one of another chain does nothing."""

import inspect

import pytest

from tests.support import Shop
from trustlayer import Fetcher, Registration, Subject, TrustLayer, TrustLayerError
from trustlayer.chain import mnemonic_account
from trustlayer.tools import Toolbox

SUBJECT, OFFLINE = Subject("model"), Fetcher(offline=True)


def calls(layer):
    """Each call that takes an agent, with its other arguments, in an order in which all succeed."""
    owner, client, judge, heir = layer.accounts[:4]
    mine, theirs, judged = ({"sender": sender} for sender in (owner, client, judge))
    return {
        layer.identity: {
            "agent_id": {},
            "update": {"registration": Registration(name="A"), **mine},
            **{name: {} for name in ("uri", "registration", "owner", "wallet", "domain_proof")},
            "check_domains": {"fetcher": OFFLINE},
            "is_controller": {"account": owner},
            "set_metadata": {"key": "k", "value": b"v", **mine},
            "metadata": {"key": "k"},
            "consent": {"wallet": heir, "deadline": 1},
            "set_wallet": {"wallet": mnemonic_account(3), **mine},
            "unset_wallet": mine,
            "approve": {"account": heir, **mine},
            "transfer": {"to": owner, **mine},
        },
        layer.reputation: {
            "give": {"value": 80, "order": 1, **theirs},
            "respond": {"client": client, "index": 1, "file": "Thanks", **mine},
            "get": {"client": client, "index": 1},
            "file": {"client": client, "index": 1},
            **{name: {} for name in ("agent_id", "feedback", "summary", "clients", "response_count")},
            "last_index": {"client": client},
        },
        layer.validation: {
            "request": {"validator": judge, "work": "w", **mine},
            **{name: {} for name in ("agent_id", "summary", "requests_of")},
        },
        layer.certificates: {
            "declare": {"subject": SUBJECT, **mine},
            "request": {"certifier": judge, "subject": SUBJECT, **mine},
            "pending": {"certifier": judge, "subject": SUBJECT},
            "issue": {"subject": SUBJECT, "traits": {"lying": "pass"}, "evidence_hash": bytes(32), **judged},
            "of": {"certifiers": judge},
            "check": {"certifiers": judge},
            "revoke": judged,
        },
        layer.warrants: {"list": {"claim": 1, "price": 1, **mine}, "on_sale": {}, "agent_id": {}},
        layer.index: {"agent": {}, "orders": {}, "track_record": {}},
        layer: {"score": {}},
    }


def outcomes(written, foreign=None):
    layer, found = TrustLayer.local(), []
    Shop(layer).challenged()
    agent = written.format(layer.identity.address) if isinstance(written, str) else written
    last = {"revoke": {"index": 1, "sender": layer.accounts[1]}}
    for client, methods in [*calls(layer).items(), (layer.reputation, last)]:
        for name, arguments in methods.items():
            if foreign:
                with pytest.raises(TrustLayerError, match=foreign[1]):
                    getattr(client, name)(agent=foreign[0], **arguments)
            found.append(getattr(client, name)(agent=agent, **arguments))
    return [*found, layer.index.feedback(agent), layer.index.rank(agents=[agent]), layer.events()]


@pytest.mark.parametrize("written", ["0", " 31337:0\n", "eip155:31337:0", "eip155:31337:{}:0"])
def test_every_call_does_the_same_for_a_written_id_and_nothing_for_another_chains(written):
    assert outcomes(written, ("8453:0", "8453:0 is an agent on chain 8453, and this is chain 31337")) == outcomes(0)


def test_no_call_that_takes_an_agent_is_left_out_above(layer):
    for client, methods in calls(layer).items():
        public = {name: one for name, one in inspect.getmembers(type(client), inspect.isfunction) if name[0] != "_"}
        taking = {name for name, one in public.items() if "agent" in inspect.signature(one).parameters}
        assert taking - methods.keys() == ({"revoke"} if client is layer.reputation else set())


@pytest.mark.parametrize("written", ["", "31337:", ":0", "31337:-1", "base:0", "31337:0:1", "1.0", "9" * 5000])
def test_text_that_is_no_id_is_refused_with_the_forms_that_are(layer, written):
    with pytest.raises(TrustLayerError, match=r"is not an agent's id: .* such as 31337:7"):
        layer.identity.owner(written)


def test_an_id_of_another_registry_is_refused_by_every_contract(layer):
    other = layer.accounts[0]
    for client in (layer.identity, layer.reputation, layer.validation, layer.warrants):
        with pytest.raises(TrustLayerError, match=f"registry {other}, and this registry is {layer.identity.address}"):
            client.agent_id(f"eip155:31337:{other.lower()}:0")


def test_tools_take_written_ids_for_agents_and_validators_and_answer_with_numbers(layer):
    box = Toolbox(layer, Shop(layer).seller, spending_limit=1)
    terms = {"agent_id": "31337:0", "claim": 1, "price": 1, "warrant": 1}
    listing = box.call("sell", terms | {"validator_id": "31337:1"})["listing_id"]
    assert layer.warrants.listing(listing).validator == 1
    assert box.call("get_agent", {"agent_id": "31337:1"})["agent_id"] == 1
    assert [len(box.call("list_offers", {"agent_id": agent})) for agent in ("31337:0", 1)] == [2, 0]


def test_a_listing_refused_for_its_validators_chain_costs_none_of_the_spending_limit(layer):
    box = Toolbox(layer, Shop(layer).seller, spending_limit=1)
    refused = box.call("sell", {"agent_id": 0, "claim": 1, "price": 1, "warrant": 1, "validator_id": "1:1"})
    assert (refused, box.may_spend) == ({"error": "1:1 is an agent on chain 1, and this is chain 31337"}, 1)
