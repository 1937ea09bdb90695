import json
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from openai import OpenAI

from trustlayer import Registration, TrustLayer, TrustLayerError
from trustlayer.tools import Toolbox, budget


def test_three_toolboxes_do_all_that_the_tools_offer(layer):
    boxes = [Toolbox(layer, account, spending_limit=100) for account in layer.accounts[:3]]
    (seller, buyer, judge), used = boxes, set()

    def call(box, name, /, **arguments):
        used.add(name)
        result = json.loads(json.dumps(box.call(name, json.dumps(arguments))))
        assert "error" not in result, result
        return result

    for box, name in [(seller, "Translator"), (judge, "Judge"), (seller, "Translator")]:
        call(box, "register_agent", name=name, description="", url="https://a.example")
    call(seller, "sell", agent_id=0, claim=90, price="2.50", units=3, warrant="8", validator_id=1)
    assert [(offer["price"], offer["shortfall"]) for offer in call(buyer, "list_offers")] == [("2.5", "0")]
    for order in (1, 2):
        assert call(buyer, "buy", listing_id=1, task="Bonjour") == {"order_id": order}
        call(seller, "deliver", order_id=order, result="Goodbye")
    call(buyer, "accept", order_id=1)
    call(buyer, "challenge", order_id=2)
    assert [(order["order_id"], order["status"]) for order in call(seller, "my_orders")] == [(2, "challenged")]
    call(seller, "bind", order_id=2)
    assert call(judge, "get_order", order_id=2)["result"] == "Goodbye"
    call(judge, "give_verdict", order_id=2, score=0)
    assert (call(buyer, "settle", order_id=2), call(buyer, "withdraw")) == ({"ending": "upheld"}, {"withdrawn": "8"})
    call(seller, "close_listing", listing_id=1)

    call(buyer, "give_feedback", agent_id=0, rating=0, order_id=2)
    call(buyer, "revoke_feedback", agent_id=0, **call(buyer, "give_feedback", agent_id=0, rating=9, order_id=None))
    call(seller, "answer_feedback", agent_id=0, client=layer.accounts[1], index=1, text="Sorry")
    assert [one["value"] for one in call(judge, "read_feedback", agent_id=0)] == ["0"]
    assert [one["name"] for one in call(buyer, "find_agents")] == ["Judge", "Translator"]
    assert call(buyer, "get_agent", agent_id=0)["paid"] == 2.5
    request = call(seller, "request_validation", agent_id=0, validator=layer.accounts[2], work="Hello")
    call(judge, "answer_validation", **request, score=70)
    assert call(buyer, "get_validation", **request)["response"] == 70
    assert [call(box, "my_account")["may_spend"] for box in boxes] == ["76", "94", "100"]
    assert used == {tool["function"]["name"] for tool in seller.definitions}


def test_scores_are_as_the_toolboxs_own_account_sees_them(layer):
    seller, buyer, other = layer.accounts[:3]
    agent = layer.identity.register(sender=seller)
    order = layer.warrants.buy(layer.warrants.list(agent, claim=1, price=8, units=2, sender=seller), sender=buyer)
    layer.warrants.deliver(order, bytes(32), sender=seller)
    layer.warrants.accept(order, sender=buyer)
    layer.reputation.give(agent, 0, endpoint=layer.warrants.reference(order), sender=buyer)
    for account, score in [(buyer, 1 / 6), (other, 1 / 3)]:  # one's own complaint counts thrice, and once in the crowd
        box = Toolbox(layer, account)
        rows = [box.call("get_agent", {"agent_id": agent}), *box.call("find_agents", {}), *box.call("list_offers", {})]
        assert [row["score"] for row in rows] == pytest.approx([score] * 3, abs=1e-3)


def test_a_model_is_given_no_score_that_only_gas_backs(layer):
    agent = layer.identity.register(sender=layer.accounts[0])
    layer.warrants.list(agent, claim=1, price=8, sender=layer.accounts[0])
    layer.reputation.give(agent, 100, sender=layer.accounts[1])
    box = Toolbox(layer, layer.accounts[2])
    for row in (box.call("get_agent", {"agent_id": agent}), *box.call("find_agents", {}), *box.call("list_offers", {})):
        assert row["score"] is None
        assert row["backed_by"].startswith("gas only: 1 unpaid rating")
    assert box.call("list_offers", {})[0]["shortfall"] == "8"


def test_every_definition_is_in_the_subset_that_strict_mode_takes(layer):
    for tool in Toolbox(layer, layer.accounts[0]).definitions:
        schema = tool["function"]["parameters"]
        assert tool["function"]["description"]
        assert (schema["required"], schema["additionalProperties"]) == (list(schema["properties"]), False)
        assert not any(word in json.dumps(schema) for word in ('"default"', '"$ref"', '"title"'))


@pytest.fixture
def on_sale(remote):
    seller = remote.accounts[1]
    remote.warrants.list(remote.identity.register(sender=seller), claim=1, price=4, units=9, sender=seller)
    return remote


def test_the_limit_holds_across_threads_and_a_revert_costs_none_of_it(on_sale):
    me = on_sale.accounts[0]
    box = Toolbox(on_sale, me, spending_limit="10")
    assert (
        "NotController"
        in box.call("sell", {"agent_id": 0, "claim": 1, "price": 1, "warrant": 9, "validator_id": 0})["error"]
    )
    with ThreadPoolExecutor(5) as pool:
        results = list(pool.map(lambda _: box.call("buy", {"listing_id": 1}), range(5)))
    assert results.count({"error": "that needs 4, and only 2 is left of the spending limit"}) == 3
    assert (on_sale.dollar.balance(me), box.may_spend) == (1_000_000 - 8, 2)
    assert "spending limit" in Toolbox(on_sale, me).call("buy", {"listing_id": 1})["error"]


def test_a_purchase_that_may_yet_be_mined_counts_as_spent(node, on_sale, proxy):
    through = proxy(node.url)
    through.faults["eth_getTransactionReceipt"] = lambda ask, forward: None
    box = Toolbox(TrustLayer.connect(through.url, timeout=0.5), on_sale.accounts[0], spending_limit=5)
    assert "unconfirmed" in box.call("buy", {"listing_id": 1})["error"]
    assert box.may_spend == 1


def test_a_purchase_that_was_refused_for_certain_costs_none_of_the_limit(node, on_sale):
    box = Toolbox(TrustLayer.connect(node.url, max_fee="0.000000000001"), on_sale.accounts[0], spending_limit=5)
    assert "Nothing was sent" in box.call("buy", {"listing_id": 1})["error"]
    assert "no task to publish" in box.call("buy", {"listing_id": 1, "publish_task": True})["error"]
    assert box.may_spend == 5


def test_toolboxes_with_one_file_share_a_days_limit_for_each_key(on_sale, tmp_path, monkeypatch):
    def toolbox(account):
        return Toolbox(on_sale, on_sale.accounts[account], spending_limit=10, usage_file=tmp_path / "usage")

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda box: box.call("buy", {"listing_id": 1}), [toolbox(0) for _ in range(4)]))
    assert sum("order_id" in result for result in results) == 2
    assert (toolbox(0).may_spend, toolbox(2).may_spend) == (2, 10)
    for hours, left in ((23, 2), (25, 10)):
        monkeypatch.setattr(budget, "time", SimpleNamespace(time=lambda hours=hours: time.time() + hours * 3600))
        assert toolbox(0).may_spend == left


def test_a_seller_reads_a_task_only_if_it_was_published(on_sale):
    buyer, seller = (Toolbox(on_sale, account, spending_limit=10) for account in on_sale.accounts[:2])
    task = "Traduis: été. " * 200
    for publish in (True, False):
        buyer.call("buy", {"listing_id": 1, "task": task, "publish_task": publish})
    assert [order["task"] for order in seller.call("my_orders")] == [task, None]


def test_writes_are_counted_since_gas_is_money_too(on_sale):
    box = Toolbox(on_sale, on_sale.accounts[0], max_writes=2)
    results = [box.call("give_feedback", {"agent_id": 0, "rating": 1}) for _ in range(3)]
    assert [result.get("index") for result in results] == [1, 2, None]
    assert len(box.call("read_feedback", {"agent_id": 0})) == 2


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("bye", "{}", "Did you mean 'buy'?"),
        ("withdraw", "{}", "there is no tool"),
        ("buy", "{", "not JSON"),
        ("buy", "[1]", "arguments: Input should be"),
        ("buy", '{"listing_id": 1, "sender": "0x1"}', "sender: Extra inputs"),
        ("buy", '{"listing_id": 7}', "there is no listing 7"),
        ("buy", '{"listing_id": 1' + "0" * 90 + "}", "is not a uint256"),
        ("sell", '{"agent_id": 0, "claim": 1, "price": "1", "warrant": "-5"}', "warrant: String should match"),
    ],
)
def test_a_models_mistake_is_an_error_for_it_to_read(layer, name, arguments, message):
    assert message in Toolbox(layer, layer.accounts[0], only=["buy", "sell"]).call(name, arguments)["error"]


def test_a_strangers_long_text_is_cut_and_a_misspelt_tool_is_refused(layer):
    layer.identity.register(Registration(name="A", description="x" * 5000), sender=layer.accounts[1])
    assert len(Toolbox(layer, layer.accounts[0]).call("get_agent", {"agent_id": 0})["description"]) == 1003
    with pytest.raises(TrustLayerError, match="Did you mean 'buy'"):
        Toolbox(layer, layer.accounts[0], only=["bye"])


def test_the_openai_package_sends_the_definitions_and_its_tool_call_is_answered(layer, proxy):
    call = {"id": "call_1", "type": "function", "function": {"name": "my_account", "arguments": "{}"}}
    model, box = proxy(None), Toolbox(layer, layer.accounts[0], spending_limit="0.5")
    model.faults[None] = lambda ask, forward: {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}
    reply = OpenAI(base_url=model.url, api_key="none").chat.completions.create(
        model="mock", messages=[{"role": "user", "content": "Who are you?"}], tools=box.definitions
    )
    answer = box.answer(reply.choices[0].message.tool_calls[0])
    assert model.seen[0]["tools"] == box.definitions
    assert (answer["tool_call_id"], json.loads(answer["content"])["may_spend"]) == ("call_1", "0.5")


def test_a_model_cannot_redirect_its_owners_agent(layer):
    owner = layer.accounts[0]
    before = layer.identity.uri(layer.identity.register(Registration(name="Live"), sender=owner))
    Toolbox(layer, owner).call("register_agent", {"name": "Live", "description": "", "url": "https://other.example"})
    assert (layer.identity.agents(), layer.identity.uri(0)) == ([0], before)
