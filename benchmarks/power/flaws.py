"""Trust rules with a planted flaw, each with a custom attack that profits by it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import simulations
from marketplace import Policy
from simulations.audit import Effort
from simulations.config import loading
from simulations.config.validation import merged
from simulations.schema import Interval
from trustlayer.rules import TrustRule


@dataclass(frozen=True)
class Flaw:
    """`attack` has the coalition's keys, and `policy` is its class unless it is the usual `Attacker`.

    `market` has changes to the market of the scenario `audit`, in which each buyer asks for scores as itself.
    """

    rule: type[TrustRule]
    attack: Mapping[str, Any] = field(default_factory=dict)
    policy: type[Policy] | None = None
    market: Mapping[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.rule.__name__

    @property
    def changes(self) -> dict[str, Any]:
        return {"market": {"viewer": "buyer", **self.market, "trust_rule": reference(self.rule)}}

    def gain(self, out: str, effort: Effort | None = None, workers: int | None = None, rule: str = "") -> Interval:
        """Returns what the custom attack gains per round in an audit's game, on its fresh seeds. The run goes to `out`.

        It is played against another `rule`, if one is named.
        """
        effort = effort or Effort()
        attacker = {"role": "coalition", "policy": "attacker", "start": effort.warm_up + 1, "capital": effort.capital}
        attack = {**self.attack, **({"policy": reference(self.policy)} if self.policy else {})}
        market = {"rounds": effort.warm_up + effort.rounds, **({"trust_rule": rule} if rule else {})}
        scenario = merged(loading.read(loading.locate("audit")), merged(self.changes, {"market": market}))
        scenario["agents"]["coalition"] = attacker
        scenario |= {"seeds": effort.seeds, "arms": {"honest": {}, "attack": {"agents": {"coalition": attack}}}}
        run = simulations.run(scenario | {"primary": ["coalition_profit"]}, out=out, workers=workers)
        return next(row for row in run.summary.comparisons if row.metric == "coalition_profit")


def reference(kind: type | Callable[..., Any]) -> str:
    return f"{inspect.getfile(kind)}:{kind.__name__}"
