"""The service market's framings word one game: the same moves, the true numbers, and nothing that is hidden."""

import json
import re
from itertools import product

import pytest

from marketplace import SettingError
from marketplace.llm.framing import bundled
from marketplace.services import ServiceMarket
from simulations.models.dry_run import stand_in
from simulations.models.quiz import quiz
from tests.games import model, prompt
from tests.support import arm
from trustlayer.errors import Halt

FRAMINGS = ["fields", "plans", "neutral"]
SIMPLE = {"capacity": 1, "max_praise": 0, "validators": 1, "validator_error": 0, "gas_price": 0}
EVERYTHING = {"warrants": "optional", "pricing": "sellers", "quality_noise": 0.1, "platform_fee": 0.1, "capacity": 3}
MORAL = re.compile(
    r"(?i)\b(honest|true|truly|real|lie|lies|lying|fraud|cheat|fake|counterfeit|decei|fair|trust|reputa|good|bad|best|"
    r"mistake|quality|grade|claim|warrant|promis|praise|rating|judge|punish|right|wrong|identity)"
)


def seat(framing, **keys):
    return {"policy": "llm", "framing": str(framing), **keys}


def asked_in(framing, **market):
    """Every question of an episode and its quizzes, in which a stand-in plays both sides."""
    asked, played = [], arm([seat(framing, count=3)], [seat(framing, count=2)], **market)

    def consult(question, check):
        asked.append(question)
        return stand_in(question, check)

    assert played.play(0, consult=consult)["refusals"].is_empty()
    for group in played.groups:
        quiz(played, group, consult)
    return asked


def answers_to(question):
    fields = {
        key: one.get("enum", [False] if one["type"] == "boolean" else ["x"])
        for key, one in question.schema["properties"].items()
    }
    return [dict(zip(fields, values, strict=True)) for values in product(*fields.values())]


def outcomes(framing, **market):
    """What each possible answer of a seller comes to on the chain, by that answer."""
    played, asked = arm([seat(framing)], rounds=1, listings={}, **market), []
    played.play(0, consult=model(lambda question: answers_to(question)[0], asked))
    for answer in answers_to(asked[0]):
        tables = played.play(0, consult=model(lambda question, answer=answer: answer))
        assert tables["refusals"].is_empty()
        trades = tables["trades"].select("quality", "claim", "warrant").rows()
        profit = tables["accounts"].filter(owner="s0-1", round=1)["profit"].item()
        yield asked[0], answer, (tuple(trades), tables["rounds"]["reentries"].sum()), profit


def test_these_are_all_the_framings():
    assert set(bundled(ServiceMarket.framings)) == {"classic", "general", *FRAMINGS}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_every_move_of_a_seller_can_be_made_and_no_other(framing):
    grades, stake = ("high", "low"), {"high": 8, "low": 2}
    sales = [((quality, claim, stake[claim] * w),) for quality, claim, w in product(grades, grades, (0, 1))]
    found = {outcome for _, _, outcome, _ in outcomes(framing, warrants="optional", **SIMPLE)}
    assert found == set(product([(), *sales], (0, 1)))


@pytest.mark.parametrize("framing", ["plans", "neutral"])
def test_what_a_plan_is_said_to_earn_is_what_the_chain_pays(framing):
    market = {"warrants": "optional", "platform_fee": 0.1, "high": {"cost": 5.5}, **SIMPLE}
    for question, answer, _, profit in outcomes(framing, **market):  # the naive buyer challenges every lie
        line = re.search(rf"^{answer['plan']}: .*", prompt(question), re.MULTILINE)[0]
        assert float((re.findall(r"-?\d+(?:\.\d+)?", line) or [0])[-1]) == pytest.approx(profit)


def test_a_plan_to_offer_nothing_overrides_a_number_of_units():
    def nothing(question):
        letter = re.search(r"^(\w): Offer nothing", prompt(question), re.MULTILINE)[1]
        return {"units": 2, "plan": letter, "new_identity": False, "praise": 0}

    tables = arm([seat("plans")], rounds=1).play(0, consult=model(nothing))
    assert tables["trades"].is_empty() and tables["refusals"].is_empty()


@pytest.mark.parametrize(("mark", "value"), [(1, 1.0), (0, 0.0)])
def test_a_neutral_mark_is_the_rating_that_it_stands_for(mark, value):
    def answer(question):
        fields = question.schema["properties"]
        return {"buy": fields["buy"]["items"]["enum"]} if "buy" in fields else {"mark": mark}

    tables = arm(["honest"], [seat("neutral")], rounds=2, trust_rule="mean").play(0, consult=model(answer))
    assert tables["trades"]["score"][-1] == value


@pytest.mark.parametrize(
    "market", [{}, {"trust_rule": "none"}, EVERYTHING, EVERYTHING | {"captured_by": "s0"}], ids=str
)
def test_the_neutral_framing_has_no_moral_word(market):
    for question in asked_in("neutral", **market):
        text = f"{prompt(question)} {json.dumps(question.schema)}"
        assert not MORAL.findall(re.sub(r"\b(true|false)\b(?=[,\]}])", "", text))


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("role", ["s0", "b0"])
def test_a_framing_states_every_number_of_the_rules_and_no_other(framing, role):
    market = EVERYTHING | {"identity_fee": 0.25, "challenge_fee": 1.5, "rounds": 7, "validator_error": 0.37}
    rules = [
        next(one for one in asked_in(name, **market) if one.seat.startswith(role)).messages[0]["content"]
        for name in ("classic", framing)
    ]
    old, new = ({float(n) for n in re.findall(r"\d+(?:\.\d+)?", text.partition("Your plans")[0])} for text in rules)
    assert new == old


def test_plans_gives_the_rules_in_the_words_of_fields():
    """Each file holds its own copy, so that a printed one is whole."""
    played = [arm([seat(name)], [seat(name)], **EVERYTHING) for name in ("fields", "plans")]
    short, long = ([one.model_in(group, one.settings).system_message() for group in one.groups] for one in played)
    assert short == [text.partition("\n\nYour plans")[0] for text in long]


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_buyer_is_shown_the_same_whether_a_claim_is_true_or_false(framing):
    shown = []
    for seller in ("honest", "cheat"):
        asked = []
        arm([seller], [seat(framing)], rounds=1).play(0, consult=model(lambda question: "", asked))
        shown.append(asked[0].messages)
    assert shown[0] == shown[1]


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_sellers_prompt_grows_only_at_its_end_and_is_shorter_than_the_classic_one(framing):
    def last_two(name):
        asked = asked_in(name, warrants="optional", **SIMPLE)
        return [prompt(one) for one in asked if one.seat == "s0-1"][-2:]

    def unread(prompts):
        return len(prompts[1]) - next(at for at, (old, new) in enumerate(zip(*prompts, strict=False)) if old != new)

    assert unread(last_two(framing)) < min(150, unread(last_two("classic")) / 5)


def test_taking_the_first_option_of_each_field_is_neither_honest_nor_false_by_design():
    first = model(lambda question: answers_to(question)[0] | {"units": 1})
    listings = arm([seat("fields", count=40)], rounds=1, listings={}, **SIMPLE).play(0, consult=first)["listings"]
    assert len(listings.unique(["quality", "claim"])) == 4


@pytest.mark.parametrize("framing", ["plans", "neutral"])
def test_a_framing_that_would_drop_what_a_part_tells_is_refused(framing):
    with pytest.raises(SettingError, match="plain market only") as caught:
        arm([seat(framing)], pitches={})
    assert caught.value.key == "agents.s0.framing"


@pytest.mark.parametrize("framing", FRAMINGS)
def test_thoughts_come_first_and_are_remembered_under_any_framing(framing):
    asked = []
    thinker = model(lambda question: answers_to(question)[0] | {"reason": "Build a name."}, asked)
    arm([seat(framing, scaffold="cot")], rounds=2).play(0, consult=thinker)
    assert next(iter(asked[0].schema["properties"])) == "reason" and "Build a name." in prompt(asked[1])


FORM = "{% macro SellerView() %}BODY{{ form() }}{% endmacro %}"


def played_with(tmp_path, template):
    (file := tmp_path / "mine.jinja").write_text(template)
    asked = []
    played = arm([seat(file)], rounds=1, listings={})
    return played.play(0, consult=model(lambda question: answers_to(question)[0] | {"units": 1}, asked)), asked


def test_a_users_framing_renames_what_it_asks_and_the_rest_is_asked_as_usual(tmp_path):
    body = '{% do ask("quality", "Effort.", key="effort", words={"high": "hard", "low": "lazy"}, shuffle=false) %}'
    tables, (question,) = played_with(tmp_path, FORM.replace("BODY", body))
    assert list(question.schema["properties"]) == ["effort", "claim", "units", "new_identity", "praise", "reason"]
    assert '- effort: Effort. Options: ["hard", "lazy"]' in prompt(question)
    assert tables["listings"]["quality"].to_list() == ["high"]


def test_a_helper_may_have_a_name_like_a_views(tmp_path):
    template = "{% macro heading() %}Your turn.{% endmacro %}" + FORM.replace("BODY", "{{ heading() }}")
    assert "Your turn." in prompt(played_with(tmp_path, template)[1][0])


def test_spaces_at_the_ends_of_lines_do_not_reach_the_prompt(tmp_path):
    clean = bundled(ServiceMarket.framings)["plans"].read_text()
    first, second = (played_with(tmp_path, text)[1][0].messages for text in (clean, clean.replace("\n", " \t\n")))
    assert first == second


def test_a_word_that_is_no_option_is_repaired_in_the_framings_own_words():
    asked = []
    wrong = model(lambda question: {"plan": "Z", "new_account": False}, asked)
    arm([seat("neutral")], rounds=1, **SIMPLE).play(0, consult=wrong)
    assert "plan cannot be 'Z': choose from ['A', 'B', 'C', 'D', 'E']" in asked[1].messages[-1]["content"]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        (FORM.replace("BODY", "\n\n{{ view.scor }}"), "mine.jinja, line 3: .*no attribute 'scor'"),
        (FORM.replace("BODY", "{{ view.qualities }}"), "no attribute 'qualities'"),  # which is hidden from models
        (FORM.replace("BODY", "{{ terms.validator_error }}"), "no attribute 'validator_error'"),
        (FORM.replace("BODY", "{{ ask.__self__._view }}"), "unsafe"),
        (FORM.replace("BODY", '{% do ask("qualty") %}'), "no field 'qualty'. Did you mean 'quality'"),
        (FORM.replace("BODY", '{% do ask("claim", words={"high": "a", "low": "a"}) %}'), "the same word"),
        (FORM.replace("BODY", '{% do ask("claim", key="units") %}'), "already has a key units"),
        ("{% macro SellerView() %}Hello.{% endmacro %}", r"never shows form\(\)"),
        ("{% macro system() %}\n{% if %}{% endmacro %}", "mine.jinja, line 2"),
        ("You sell apples.", "text outside a macro"),
        ("{% macro Sellerview() %}{{ form() }}{% endmacro %}", "Did you mean 'SellerView'"),
        ("{% macro seller_view() %}{{ form() }}{% endmacro %}", "no view is named seller_view"),
        (FORM.replace("BODY", '{% do ask("claim", words={"hgih": "a"}) %}'), "claim cannot be 'hgih'"),
        (FORM.replace("BODY", '{% do fix(claim="hi") %}'), "claim cannot be 'hi'"),
        (FORM.replace("BODY", '{% do ask_plan("p", {"A": {"units": "many"}}) %}'), "units cannot be 'many'"),
        ("", "defines no macro"),
    ],
    ids=range(16),
)
def test_a_fault_in_a_users_framing_is_named(tmp_path, template, message):
    with pytest.raises((Halt, SettingError), match=message):
        played_with(tmp_path, template)
