"""A seat played by a model."""

import json
from collections.abc import Callable
from copy import deepcopy
from random import Random
from typing import Any, ClassVar, TypeVar

from marketplace.core.model_calls import Call, ChatRequest, Completion
from marketplace.core.policy import Action, Policy, Refused, Seat, View
from marketplace.core.untrusted_text import CAUTION, MARK
from marketplace.llm import react, scaffolds
from marketplace.llm.forms import forced_fields, is_whole, read_object, spelt_out
from marketplace.llm.framing import Framing
from marketplace.llm.memory import Memory
from marketplace.llm.questionnaire import Questionnaire, shuffled
from marketplace.llm.quiz import QuizView
from marketplace.llm.settings import LLMSettings
from trustlayer.errors import Halt

Reading = TypeVar("Reading")

_FIRST_OFF_RECORD = 10**9  # so that an interview does not renumber the questions of the game


class LLM(Policy):
    """A bad answer gets one attempt at repair, and then is a counted pass."""

    kind = "llm"
    hears = (View,)
    unrecorded: ClassVar = {"framing": "classic", "quiz": False}
    settings: LLMSettings

    def __init__(self, settings: LLMSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._memory = Memory()
        self._framings: dict[str, Framing] = {}
        self._order = Random(repr(seat.random.getstate())).getrandbits(64)  # which leaves the seat's stream as it is
        # Of the last question, by whether it was off the record.
        self._numbers = {False: 0, True: _FIRST_OFF_RECORD - 1}

    def act(self, view: View[Any]) -> Action:
        self._memory.see(view)
        random = Random(f"{self.seat.name}/{view.question}/{view}") if view.off_record else self.seat.random
        asked = Questionnaire(view, random, self._order, self._scaffold)
        if not asked.open:
            return view.action(**forced_fields(view))
        prompt = self._framing.render(type(view).__name__, self._briefed() | self._shown(view, asked))
        if not asked.form_text:
            raise Halt(f"the framing {self.settings.framing} never shows form() for a {type(view).__name__}.")
        messages = [_said("system", self.system_message())]
        if self.settings.scaffold == "react" and not isinstance(view, QuizView):
            situation = prompt.replace(f"\n\n{asked.form_text}", "").replace(f"{asked.form_text}\n\n", "")
            prompt = f"{self._use_tools(view, messages, situation)}\n\n{asked.form_text}"
        messages.append(_said("user", prompt))
        for step in ("answer", "repair"):
            answer = self._ask(view, step, messages, asked.schema, asked.read)
            if isinstance(answer, Action):
                if not view.off_record:
                    self._memory.note(view, answer)
                return _with_thoughts(answer, [one["content"] for one in messages if one["role"] == "assistant"])
            messages.append(_said("user", f"That answer was refused: {answer}. Answer again, with JSON only."))
        raise Refused(f"the model's answer was refused twice: {answer}")

    def system_message(self) -> str:
        rules = self._framing.render("system", self._briefed())
        return "\n\n".join(filter(None, [rules, self._scaffold.advice, self.settings.persona])).strip()

    @property
    def _scaffold(self) -> scaffolds.Scaffold:
        return scaffolds.scaffold(self.settings.scaffold, self.settings.without)

    @property
    def _framing(self) -> Framing:
        if (name := self.settings.framing) not in self._framings:  # a caller may change the settings in play
            self._framings[name] = Framing(name, self.seat.framings)
        return self._framings[name]

    def _briefed(self) -> dict[str, Any]:
        """Returns what every macro of a framing is given."""
        return {
            "role": self.seat.role,
            "rules": self.seat.instructions,
            "terms": deepcopy(dict(self.seat.terms)),
            "scaffold": self.settings.scaffold,
            "shuffled": lambda items: shuffled(self._order, items),
        }

    def _shown(self, view: View[Any], asked: Questionnaire) -> dict[str, Any]:
        """Returns what a view's macro is given besides. It is plain data, with no field that is hidden from models."""
        window = (view.round - self.settings.memory, view.round) if self.settings.memory else (0, 0)
        known, actions = view.model_dump_json(exclude={"history"}), self._memory.events("you", *window)
        thinks_first = bool(self._scaffold.before)
        return {
            "question": view.question,
            "view": json.loads(known),
            "view_json": known,
            "outcomes": self._memory.events("outcome", *window),
            "thoughts": actions[-1].get("reason", "") if actions and thinks_first else "",
            "recall": lambda reasons=thinks_first: self._memory.recall(*window, reasons=reasons),
            "caution": CAUTION if MARK in self._memory.recall(*window) + known else "",
            **{name: getattr(asked, name) for name in ("ask", "ask_plan", "fix", "think_first", "form", "options")},
        }

    def _use_tools(self, view: View[Any], messages: list[dict[str, str]], prompt: str) -> str:
        """Adds the thoughts and observations to `messages`, and returns what to say before the decision."""
        schema = react.step_form(self._framing.render("tool_input", self._briefed()))
        for _ in range(react.MAX_STEPS):
            messages.append(_said("user", f"{prompt}\n\nFirst think, and use a tool. {spelt_out(schema)}"))
            step = self._ask(view, "tool", messages, schema, react.read_step)
            if isinstance(step, str) or step[0] == "decide":
                return f"Now decide. {view.question}"
            prompt = f"Observation: {react.observe(*step, self._memory)}"
        return f"{prompt}\n\nNow decide. {view.question}"

    def _ask(
        self,
        view: View[Any],
        step: str,
        messages: list[dict[str, str]],
        schema: dict[str, Any],
        read: Callable[[str], Reading | str],
    ) -> Reading | str:
        """Returns what `read` makes of the answer, which is text if it is bad. The answer joins `messages`."""
        self._numbers[view.off_record] += 1
        settings, place = self.settings, (view.round, self.seat.name, self._numbers[view.off_record])

        def problem(completion: Completion) -> str | None:
            reading = read(completion.text)
            # Some servers leave out the mark that opens the thoughts, so any text that was cut off may be a draft.
            if completion.finish_reason == "length" and (isinstance(reading, str) or not is_whole(completion.text)):
                return f"it was cut off at {settings.max_tokens} tokens"
            return reading if isinstance(reading, str) else None

        model, where = settings.model or "(the server's)", (settings.base_url, settings.api_key_env, settings.prices)
        question = ChatRequest(*place, model, list(messages), schema, settings.temperature, settings.max_tokens, *where)
        completion = self.seat.consult(question, problem)
        fault, used = problem(completion), (completion.prompt_tokens, completion.completion_tokens)
        cost = question.cost(*used)
        self.seat.note_call(Call(*place, step, model, *used, cost, completion.seconds, completion.dropped, fault))
        messages.append(_said("assistant", completion.text))
        return fault or read(completion.text)


def _with_thoughts(action: Action, answers: list[str]) -> Action:
    """Adds ReAct's steps and a reasoning model's thoughts to the action's reason, for judges and tables."""
    steps = (step.get("thought") for text in answers[:-1] if isinstance(step := read_object(text), dict))
    hidden = answers[-1].rpartition("</think>")[0].replace("<think>", "").strip()
    thoughts = "\n".join(map(str, filter(None, [*steps, hidden])))
    return action.model_copy(update={"reason": f"{thoughts}\n{action.reason}".strip()}) if thoughts else action


def _said(role: str, content: str) -> dict[str, str]:
    return {"role": role, "content": content}
