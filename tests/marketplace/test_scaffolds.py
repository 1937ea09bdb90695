import json

import pytest

from marketplace import SettingError
from marketplace.core.model_calls import Completion
from marketplace.llm.endpoint import Endpoint
from marketplace.llm.memory import Memory
from tests.games import game
from tests.simulations.coins import Bet, Turn

COINS = "tests.simulations.coins:Coins"
THOUGHTS = ["self_assessment", "rivals", "long_range_plan"]


def questions(**keys):
    asked = []

    def consult(question, check):
        asked.append(question)
        answer = {name: 1 if name == "stake" else f"On {name}." for name in question.schema["properties"]}
        return Completion(json.dumps(answer), "stop", 1, 1, 0)

    tables = game(COINS, {"p": {"role": "player", "policy": "llm", **keys}}, rounds=2).play(0, consult=consult)
    assert tables["refusals"].is_empty()
    return asked


@pytest.mark.parametrize(
    ("keys", "fields", "pieces_of_advice"),
    [
        ({"scaffold": "ssa"}, THOUGHTS, 3),
        ({"scaffold": "ssa-structure"}, THOUGHTS, 0),
        ({"scaffold": "ssa-knowledge"}, ["reason"], 3),
        ({"scaffold": "ssa", "without": ["rivals"]}, THOUGHTS[::2], 2),
        ({"scaffold": "cot"}, ["reason"], 0),
    ],
    ids=["whole", "structure", "knowledge", "two parts", "cot"],
)
def test_each_ablation_keeps_its_half_of_the_scaffold_in_any_market(keys, fields, pieces_of_advice):
    first, second = questions(**keys)
    assert list(first.schema["properties"]) == [*fields, "stake"]
    assert len(first.messages[0]["content"].splitlines()) == pieces_of_advice
    assert "\\n".join(f"On {name}." for name in fields) in second.messages[1]["content"]


def test_a_reasoning_models_thoughts_join_its_reason_but_not_its_memory(mock):
    message = {
        "role": "assistant",
        "reasoning_content": "They may punish me.",
        "content": '{"stake": 1, "reason": "Safe."}',
    }
    mock.answer = lambda request: {"choices": [{"message": message, "finish_reason": "stop"}]}
    endpoint = Endpoint(mock.url, None)
    arm = game(COINS, {"p": {"role": "player", "policy": "llm", "model": "mock", "scaffold": "cot"}})
    episode = arm.start(0, consult=lambda question, check: endpoint.complete(question)).market.episode
    for number in (1, 2):
        (bet,) = episode.ask([(episode.seats("player")[0], Turn(round=number))])
        assert bet.reason == "They may punish me.\nSafe."
    assert "Safe." in (prompt := mock.requests[1]["messages"][1]["content"]) and "punish" not in prompt


def test_reacts_thoughts_join_its_reason():
    script = iter([{"thought": "Even odds.", "tool": "decide", "input": ""}, {"stake": 1, "reason": "Safe."}])
    arm = game(COINS, {"p": {"role": "player", "policy": "llm", "scaffold": "react"}})
    episode = arm.start(0, consult=lambda *asked: Completion(json.dumps(next(script)), "stop", 1, 1, 0)).market.episode
    assert episode.ask([(episode.seats("player")[0], Turn(round=1))])[0].reason == "Even odds.\nSafe."


def test_a_memory_tells_apart_two_questions_that_take_the_same_action():
    class Double(Turn):
        question = "How much more?"

    memory = Memory()
    for view in (Turn, Double):
        memory.note(view(round=1), Bet(stake=1))
    assert memory.recall(1, 1) == 'Round 1: [{"you":{"stake":1}},{"asked":"How much more?","you":{"stake":1}}]'


def test_only_a_scaffold_with_parts_can_do_without_one():
    with pytest.raises(SettingError, match="unless the scaffold is ssa"):
        questions(without=["plan"])
