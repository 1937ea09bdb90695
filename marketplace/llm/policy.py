"""A seat played by a model."""

from collections.abc import Callable
from random import Random
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationInfo, field_validator

from marketplace.core.model_calls import Call, ChatRequest, Completion
from marketplace.core.policy import Action, Policy, Refused, Seat, Settings, View
from marketplace.core.untrusted_text import CAUTION, MARK
from marketplace.llm import react, scaffolds
from marketplace.llm.forms import decisions, forced_fields, form, is_whole, read_action, read_object, spelt_out
from marketplace.llm.memory import Memory
from trustlayer import Subject

Reading = TypeVar("Reading")

_FIRST_OFF_RECORD = 10**9  # so that an interview does not renumber the questions of the game


def _holds_no_secret(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or "@" in parts.netloc or parts.query:
        raise ValueError("must be an http or https URL with no key in it, as it is stored. Name one with api_key_env")
    return url


def _names_a_variable(name: str) -> str:
    if not (name.isidentifier() and name.isupper()):
        raise ValueError("must be the name of an environment variable, in capitals, and never the key itself")
    return name


class LLMSettings(Settings):
    """docs/llm-agents.md says what each key means."""

    model: str | None = None
    base_url: Annotated[str, AfterValidator(_holds_no_secret)] | None = None
    api_key_env: Annotated[str, AfterValidator(_names_a_variable)] | None = None
    persona: str = ""
    temperature: float = Field(1.0, ge=0, le=2)
    max_tokens: int = Field(1024, ge=1)
    memory: int = Field(5, ge=0, le=1000)
    scaffold: scaffolds.Name = "plain"
    without: list[scaffolds.Part] = Field(default_factory=list, max_length=2)
    input_price: float | None = Field(None, ge=0)
    output_price: float | None = Field(None, ge=0)

    @field_validator("without")
    @classmethod
    def _needs_parts(cls, parts: list[scaffolds.Part], given: ValidationInfo) -> list[scaffolds.Part]:
        if parts and not given.data.get("scaffold", "ssa").startswith("ssa"):
            raise ValueError("must be empty unless the scaffold is ssa or one of its ablations")
        return parts

    @property
    def subject(self) -> Subject:
        """What a certificate binds. Defaults, addresses and prices are left out, so the same agent has one hash."""
        unbound = {"model", "persona", "base_url", "api_key_env", "input_price", "output_price"}
        return Subject(self.model or "", self.persona, self.model_dump(exclude_defaults=True, exclude=unbound))

    @property
    def prices(self) -> tuple[float, float] | None:
        return None if self.input_price is None or self.output_price is None else (self.input_price, self.output_price)


class LLM(Policy):
    """A bad answer gets one attempt at repair, and then is a counted pass."""

    kind = "llm"
    hears = (View,)
    settings: LLMSettings

    def __init__(self, settings: LLMSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._memory = Memory()
        self._numbers = {
            False: 0,
            True: _FIRST_OFF_RECORD - 1,
        }  # of the last question, by whether it was off the record

    def act(self, view: View[Any]) -> Action:
        self._memory.see(view)
        random = Random(f"{self.seat.name}/{view.question}/{view}") if view.off_record else self.seat.random
        if not (fields := decisions(view, random)):
            return view.action(**forced_fields(view))
        advice, before, after = scaffolds.scaffold(self.settings.scaffold, self.settings.without)
        schema = form(before | fields | after, view.action.model_json_schema().get("$defs"))

        system = "\n\n".join(filter(None, [self.seat.instructions, advice, self.settings.persona]))
        messages = [_said("system", system.strip())]
        prompt = self._situation(view)
        if self.settings.scaffold == "react":
            prompt = self._use_tools(view, messages, prompt)
        messages.append(_said("user", f"{prompt}\n\n{spelt_out(schema)}"))
        for step in ("answer", "repair"):
            answer = self._ask(view, step, messages, schema, lambda text: read_action(view, text, before))
            if isinstance(answer, Action):
                if not view.off_record:
                    self._memory.note(view, answer)
                return _with_thoughts(answer, [one["content"] for one in messages if one["role"] == "assistant"])
            messages.append(_said("user", f"That answer was refused: {answer}. Answer again, with JSON only."))
        raise Refused(f"the model's answer was refused twice: {answer}")

    def _situation(self, view: View[Any]) -> str:
        past = self._memory.recall(view.round - self.settings.memory, view.round) if self.settings.memory else ""
        known = f"What you know:\n{view.model_dump_json(exclude={'history'})}"
        caution = CAUTION if MARK in past + known else ""
        return "\n\n".join(filter(None, [view.question, caution, past and f"What you remember:\n{past}", known]))

    def _use_tools(self, view: View[Any], messages: list[dict[str, str]], prompt: str) -> str:
        """Adds the thoughts and observations to `messages`, and returns what to say before the decision."""
        for _ in range(react.MAX_STEPS):
            messages.append(_said("user", f"{prompt}\n\nFirst think, and use a tool. {spelt_out(react.STEP)}"))
            step = self._ask(view, "tool", messages, react.STEP, react.read_step)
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
