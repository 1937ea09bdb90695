"""Answers a run's questions to models: from its recording where it can, or else from a server, within the budget."""

import logging
import os
from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast

from marketplace.core.model_calls import AnswerCheck, ChatRequest, Completion, ModelClient
from marketplace.llm import LLMSettings
from marketplace.llm.endpoint import Endpoint
from simulations.config.scenario import Scenario
from simulations.local_model import source_of
from simulations.local_model.served import Served, Stages
from simulations.local_model.start import local_model, unreported
from simulations.models.budget import Budget
from simulations.models.dry_run import try_framings
from simulations.schema.run import LocalModel
from simulations.store.bundled import open_recorded
from simulations.store.files import name_other_release
from simulations.store.provenance import bytecode_hashes, versions
from simulations.store.recording import completion, describe_change
from simulations.store.run_folder import QUIZ, RunFolder
from trustlayer import TrustLayerError
from trustlayer.errors import Halt

_EPISODES_AT_ONCE = 8


@dataclass(frozen=True)
class ModelOptions:
    """The flags for models. `base_url` is for groups that name none; `model` is for all of them.

    A `local` model plays every group that names no endpoint of its own. `budget` is in dollars. Both budgets are for
    the whole experiment, with what earlier attempts spent.
    """

    model: str | None = None
    base_url: str | None = None
    concurrency: int = 32
    budget: float | None = None
    token_budget: int | None = None
    replay: str | Path | None = None
    local: Served | None = None

    @contextmanager
    def serving(
        self, name: str | Path | bool | None, scenarios: Collection[Scenario], stages: Stages = unreported
    ) -> Iterator[Self]:
        """Yields these options with the local model `name` in place of the command's endpoint, if one is named."""
        for scenario in () if self.replay else scenarios:
            try_framings(scenario)
        if name is None or name is False:
            yield self
            return
        for flag, value in {"--model": self.model, "--base-url": self.base_url, "--replay": self.replay}.items():
            if value:
                raise TrustLayerError(f"--local-model does not go with {flag}. Drop one.")
        groups = [group for one in scenarios for arm in one.arms for group in one.arm(arm).llm_groups()]
        if all(cast(LLMSettings, group.settings).base_url for group in groups):
            raise TrustLayerError("no group here would ask a local model. Seat it with --set agents.GROUP.policy=llm.")
        with local_model(source_of(name), stages) as served:
            yield replace(self, local=served, concurrency=1)


class Dispatcher:
    """There is one for a run, in the command's own process, so that no key or budget has to reach a worker."""

    def __init__(self, options: ModelOptions) -> None:
        if options.concurrency < 1:
            raise TrustLayerError("concurrency must be 1 or more")
        self._options = options
        self._source = None if options.replay is None else open_recorded(options.replay)
        self._endpoints: dict[tuple[str | None, str | None], Endpoint] = {}
        self.budget = Budget(options.token_budget, options.budget, options.concurrency)

    @property
    def local_model(self) -> LocalModel | None:
        """The model that is served here, or that was when the replayed run was recorded."""
        if self._source is not None:
            return self._source.manifest.local_model
        return self._options.local and self._options.local.model

    @property
    def episodes_at_once(self) -> int:
        """One with a local model, where more would push each other's prompts out of its cache."""
        return 1 if self._options.local else max(os.cpu_count() or 1, _EPISODES_AT_ONCE)

    def name_models(self, scenario: Scenario, replaced: Container[str] = ()) -> Scenario:
        """Returns the scenario with a model named in each LLM group, but those that the caller has `replaced`.

        It is the flag's if given, else the group's own, else the recording's or the server's only one. This raises,
        before anything is asked, for a group that has no endpoint, key or needed price.
        """
        own: dict[str, str | None] = {}
        arms = dict(scenario.arms)
        for arm in scenario.arms:
            for group in scenario.arm(arm).llm_groups():
                name, keys = group.name, cast(LLMSettings, group.settings)
                flag = "--model" if self._options.model else "--local-model" if self._is_local(keys) else None
                if flag and own.setdefault(name, keys.model) != keys.model:
                    raise TrustLayerError(
                        f"the arms compare models in agents.{name}, which {flag} would undo. Drop it."
                    )
                if name not in replaced:
                    arms[arm] = arms[arm].changed({"agents": {name: {"model": self._model(arm, name, keys)}}})
        return scenario.model_copy(update={"arms": arms})

    def restore_policies(self, scenario: Scenario) -> Scenario:
        """Returns the scenario with its policies set to play as in the replayed run, as their moves reach prompts."""
        if self._source is None:
            return scenario
        arms, stored = dict(scenario.arms), self._source.manifest.scenario.arms
        for arm in arms.keys() & stored.keys():
            for group in scenario.arm(arm).groups:
                was = stored[arm].agents.get(group.name, {})
                if was.get("policy") == group.policy_name:
                    lacking = {key: value for key, value in group.policy.unrecorded.items() if key not in was}
                    arms[arm] = arms[arm].changed({"agents": {group.name: lacking}})
        return scenario.model_copy(update={"arms": arms})

    def read_contracts(self) -> dict[str, bytes]:
        """Returns the replayed run's own code for contracts that have changed since, as their gas reaches prompts."""
        if self._source is None or not (contracts := self._source.read_contracts()):
            return {}
        logging.getLogger("trustlayer").info(
            "The replay deploys the %s that %s used, not this release's.", ", ".join(contracts), self._source.path
        )
        return contracts

    def open(self, folder: RunFolder) -> None:
        """Counts what earlier attempts spent, at today's prices where they had none."""
        scenario = folder.manifest.scenario
        parts: list[tuple[str, int | str]] = [*scenario.episodes(), *((arm, QUIZ) for arm in scenario.arms)]
        for arm, seed in parts:
            for exchange in folder.recording(arm, seed).read().values():
                group = scenario.arms[arm].agents[exchange["seat"].rpartition("-")[0]]
                used = exchange["prompt_tokens"], exchange["completion_tokens"]
                priced = (used[0] * (group["input_price"] or 0) + used[1] * (group["output_price"] or 0)) / 1e6
                self.budget.tokens += sum(used)
                self.budget.dollars += exchange["cost"] or priced

    def close(self) -> None:
        """Asks nothing more. Questions that are out are still answered and recorded."""
        self.budget.halt(Halt("the run has stopped"))
        for endpoint in self._endpoints.values():
            endpoint.close()
        if self.budget.out:
            logging.getLogger("trustlayer").info("Waiting for answers that are on their way. Ctrl-C gives them up.")

    def ask(self, question: ChatRequest, check: AnswerCheck) -> Completion:
        """Asks the server within the budget, and records nothing."""
        endpoint = self._endpoint(question.base_url, question.api_key_env)
        return self.budget.spend(question, lambda: endpoint.complete(question))

    def consult(self, folder: RunFolder, arm: str, seed: int | str) -> ModelClient:
        recording = folder.recording(arm, seed)
        own, replayed = recording.read(), self._source.recording(arm, seed).read() if self._source else {}

        def answer(question: ChatRequest, check: AnswerCheck) -> Completion:
            if (key := recording.key(question)) in own:
                return completion(own[key])
            if self._source is None:
                given = self.ask(question, check)
            elif key in replayed:
                given = completion(replayed[key])
            else:
                raise TrustLayerError(
                    f"{self._options.replay} has no answer to what {question.seat} asks in round {question.round}: "
                    f"{self._explain_gap(question, replayed.values())}"
                )
            try:
                recording.add(question, given, check(given))
            except OSError as error:  # to ask on would be to pay for answers that cannot be kept
                self.budget.halt(halt := Halt(f"cannot write {recording.path}: {error.strerror}"))
                raise halt from error
            return given

        return answer

    def _model(self, arm: str, group: str, keys: LLMSettings) -> str:
        if self._options.local and self._is_local(keys):
            return self._options.local.model.name
        model = self._options.model or keys.model
        if self._source is not None:
            return model or str(self._recorded_model(arm, group))
        if self._options.budget is not None and keys.prices is None:
            raise TrustLayerError(f"a budget in dollars needs agents.{group}.input_price and output_price.")
        endpoint = self._endpoint(keys.base_url, keys.api_key_env)
        return model or endpoint.only_model

    def _is_local(self, keys: LLMSettings) -> bool:
        return bool(self._options.local) and not keys.base_url

    def _explain_gap(self, question: ChatRequest, recorded: Iterable[Mapping[str, Any]]) -> str:
        assert self._source is not None
        if (change := describe_change(question, recorded)) is None:
            return "that run had another scenario, or did not get this far"
        ours = {"versions": versions(), "bytecode": bytecode_hashes()}
        if release := name_other_release(self._source.manifest.model_dump(), ours):
            return f"{change}. Unless the scenario has changed, replay it with what made it: {release}"
        return f"{change}, so that run had another scenario"

    def _endpoint(self, base_url: str | None, variable: str | None) -> Endpoint:
        if (base_url, variable) not in self._endpoints:
            if (local := self._options.local) and not base_url:
                endpoint = Endpoint(local.url, None, local_key=local.key)
            elif variable and not os.environ.get(variable):
                raise TrustLayerError(f"a group's api_key_env names {variable}, which is not set.")
            else:
                url = base_url or self._options.base_url or os.environ.get("OPENAI_BASE_URL") or None
                endpoint = Endpoint(url, variable or (None if base_url else "OPENAI_API_KEY"))
            _ = endpoint.client  # made now, before threads race to
            self._endpoints[base_url, variable] = endpoint
        return self._endpoints[base_url, variable]

    def _recorded_model(self, arm: str, group: str) -> Any:
        assert self._source is not None
        recorded = self._source.manifest.scenario.arms.get(arm)
        if not (model := recorded and recorded.agents.get(group, {}).get("model")):
            raise TrustLayerError(f"{self._options.replay} has no answers for the group {group} in arm {arm}.")
        return model
