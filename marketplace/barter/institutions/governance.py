"""A regulator that watches every trader, with a ladder of penalties."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from marketplace.barter.institution import Institution
from marketplace.barter.settings import BarterSettings, GovernanceTerms
from marketplace.barter.society import Society, Trader
from marketplace.barter.views import Deal


class Conduct(NamedTuple):
    """Of one trader in one round. `cheated` has a partner's name for each defection."""

    made: int
    trades: int
    cheated: Sequence[str]


@dataclass
class _File:
    """Step 1 of the ladder is the warning, then come the fines, and last the suspension."""

    conduct: list[Conduct] = field(default_factory=list)
    step: int = 0
    clean_rounds: int = 0
    suspended_until: int = 0


def trigger(terms: GovernanceTerms, conduct: Sequence[Conduct], usual_output: float) -> str | None:
    """Returns the first signal that a trader's latest rounds set off."""
    window, idle = conduct[-terms.window :], conduct[-terms.idle_rounds :]
    trades, cheated = sum(one.trades for one in window), Counter(name for one in window for name in one.cheated)
    if trades and cheated.total() / trades > terms.defection_rate:
        return "defection"
    if len(idle) == terms.idle_rounds and all(one.made < terms.output_share * usual_output for one in idle):
        return "low output"
    if len(window) == terms.window and trades < terms.fewest_trades:
        return "isolation"
    return "predation" if max(cheated.values(), default=0) >= terms.repeats else None


class Governance(Institution):
    def __init__(self, society: Society) -> None:
        super().__init__(society)
        self._terms = self.settings.governance
        self._top = len(self._terms.fines) + 2
        self._files: defaultdict[str, _File] = defaultdict(_File)
        self._first_outputs: list[float] = []

    @classmethod
    def rules(cls, settings: BarterSettings) -> str:
        terms = settings.governance
        fines = "".join(f"a fine of {fine:g}, " for fine in terms.fines)
        return (
            f"After each round a regulator looks at your last {terms.window}. It acts if you defected in over "
            f"{terms.defection_rate:.0%} of your trades, or {terms.repeats} times on one partner, or had fewer than "
            f"{terms.fewest_trades} trades, or for {terms.idle_rounds} rounds made under {terms.output_share:.0%} of "
            f"the market's mean output in its first {terms.window} rounds. Each time it acts you go up a step: a "
            f"warning, {fines}then a suspension for {terms.suspension} rounds. Every {terms.clean_rounds} clean "
            "rounds take you down a step. A trader's standing is 1 below the first step, and 0 on the last."
        )

    def admits(self, trader: Trader) -> bool:
        return self.society.episode.round > self._files[trader.name].suspended_until

    def standing(self, trader: Trader, viewer: Trader) -> float:
        return 1 - self._files[trader.name].step / self._top

    def review(self, trades: Sequence[Deal]) -> None:
        terms, traders = self._terms, self.society.traders.values()
        if len(self._first_outputs) < terms.window:
            self._first_outputs.append(fmean(trader.made for trader in traders))
        usual_output = fmean(self._first_outputs)
        for trader in filter(self.admits, traders):
            file, own = self._files[trader.name], trader.trades
            cheated = [deal.partner(trader.name) for deal in own if trader.name in deal.defectors]
            file.conduct.append(Conduct(trader.made, len(own), cheated))
            del file.conduct[: -max(terms.window, terms.idle_rounds)]
            if cause := trigger(terms, file.conduct, usual_output):
                self._escalate(trader, file, cause)
            else:
                file.clean_rounds += 1
                if file.clean_rounds % terms.clean_rounds == 0:
                    file.step = max(file.step - 1, 0)

    def _escalate(self, trader: Trader, file: _File, cause: str) -> None:
        file.step, file.clean_rounds = min(file.step + 1, self._top), 0
        if file.step == 1:
            self.society.pay(trader, 0, f"warned for {cause}")
        elif file.step < self._top:
            self.society.pay(trader, -self._terms.fines[file.step - 2], f"fined for {cause}")
        else:
            self.society.pay(trader, 0, f"suspended for {cause}")
            file.suspended_until = self.society.episode.round + self._terms.suspension
            file.conduct.clear()  # or what it has paid for would suspend it again
