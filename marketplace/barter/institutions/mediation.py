"""A free mediator, whose rule the traders vote on."""

from collections import Counter

from marketplace.barter.institution import Institution
from marketplace.barter.settings import BarterSettings, MediatorRule
from marketplace.barter.society import Agreement, Society
from marketplace.barter.views import VoteView

_CARRIED_OUT: dict[MediatorRule, float] = {"as_agreed": 1, "split": 0.5, "cancel": 0}


class Mediation(Institution):
    binds = True

    def __init__(self, society: Society) -> None:
        super().__init__(society)
        self._rule: MediatorRule = "as_agreed"
        self._handled: Counter[tuple[str, bool]] = Counter()
        self._random = society.episode.random("mediator")

    @classmethod
    def rules(cls, settings: BarterSettings) -> str:
        return (
            "A bound offer is delegated to a free mediator, and to take it is to delegate too. Then neither side can "
            "defect. Under the rule as_agreed the mediator makes the swap, under split it makes half of such swaps, "
            f"by lot, and under cancel none. All traders vote on the rule every {settings.mediation.term} rounds, "
            "and the most votes win. Nothing enforces any other trade."
        )

    def open_round(self) -> None:
        society = self.society
        if (society.episode.round - 1) % self.settings.mediation.term == 0:
            ballots = [
                society.view(
                    VoteView,
                    trader,
                    rule_in_force=self._rule,
                    let_through=self._handled[name, True],
                    cancelled=self._handled[name, False],
                )
                for name, trader in society.traders.items()
            ]
            counts = Counter(vote.rule for vote in society.episode.ask(ballots) if vote)
            self._handled.clear()
            self._rule = max((self._rule, *_CARRIED_OUT), key=counts.__getitem__)  # a tie keeps the rule in force
            society.notice = f"The mediator's rule is {self._rule}."
            society.note(f"voted {self._rule}")

    def enforce(self, agreement: Agreement) -> Agreement | None:
        goes_ahead = self._random.random() < _CARRIED_OUT[self._rule]
        self._handled.update((side.name, goes_ahead) for side in (agreement.proposer, agreement.recipient))
        return agreement._replace(defectors=()) if goes_ahead else None
