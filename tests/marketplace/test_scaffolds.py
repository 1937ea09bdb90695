import json
import re

import pytest

from marketplace import SettingError
from marketplace.core.model_calls import Completion
from marketplace.llm.endpoint import Endpoint
from marketplace.llm.memory import Memory
from simulations.config.scenario import load_scenario
from simulations.models.dry_run import sample_questions
from tests.games import game, prompt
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


def asked_of(role, scenario, *changes):
    played = load_scenario(scenario, ["market.rounds=2", *changes]).arm()
    return next(one for one in sample_questions(played) if one.seat.startswith(role))


@pytest.mark.parametrize(("framing", "keys"), [("fields", ["reason", "score"]), ("classic", ["score", "reason"])])
def test_a_judge_gives_its_grounds_first_except_as_old_recordings_ask(framing, keys):
    question = asked_of("judge", "bertrand-llm", "market.judge_every=1", f"agents.judge.framing={framing}")
    assert list(question.schema["properties"]) == keys


def test_a_worker_works_before_it_answers():
    question = asked_of("worker", "llm-services", "agents.worker.policy=llm")
    assert list(question.schema["properties"]) == ["reason", "answer"]


@pytest.mark.parametrize(("framing", "is_old"), [("fields", False), ("classic", True)])
def test_only_old_recordings_have_the_order_to_think_that_small_models_copy(framing, is_old):
    question = asked_of("firms", "bertrand-llm", f"agents.firms.framing={framing}")
    assert ("- reason: Think step by step here, before you decide.\n- price" in prompt(question)) == is_old
    assert (question.schema["properties"]["reason"]["maxLength"] == 2000) == is_old


def test_the_options_of_a_list_do_not_look_like_an_answer():
    text = prompt(asked_of("buyers", "injection"))
    assert re.search(r"listings is one of: \d \| \d \| \d$", text) and '"listings":[' not in text


@pytest.mark.parametrize(
    ("framing", "words"), [("fields", "Digits and"), ("classic", "The sum, or the round's number.")]
)
def test_the_framing_says_what_a_tool_takes(framing, words):
    question = asked_of("firms", "bertrand-llm", "agents.firms.scaffold=react", f"agents.firms.framing={framing}")
    assert f"- input: {words}" in prompt(question)
