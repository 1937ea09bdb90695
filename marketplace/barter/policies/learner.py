"""A trader that learns from its own payoffs. It is told no institution's rules."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, get_args

from pydantic import Field

from marketplace import Seat, Settings
from marketplace.barter.policies.base import BarterPolicy
from marketplace.barter.policies.beliefs import Acquaintance, BinaryActionLearner, Forecast, UnitValues, UsualUtility
from marketplace.barter.settings import MediatorRule
from marketplace.barter.views import (
    Answers,
    AnswerView,
    ConsentView,
    LinkView,
    Offers,
    OfferView,
    Plan,
    PlanView,
    RatingView,
    Statement,
    Targets,
    TargetView,
    Vote,
    VoteView,
)

_RATE = 0.05  # of slow means: usual utility, and the forecast's weights
_QUICK = 0.2  # of means that must follow the market: rumours, reluctance and what units fetch
_JITTER = 0.1  # units; it spreads offers among partners who look alike


class LearnerSettings(Settings):
    patience: float = Field(0.97, ge=0.01, le=0.99)
    first_defection: float = Field(0.01, gt=0, lt=1)
    trembles: float = Field(0.002, ge=0, le=0.5)
    offence: float = Field(0.5, ge=0, le=1)
    forgiveness: float = Field(0.03, ge=0, le=1)
    talk: Literal["public", "private", "none"] = "public"


class Learner(BarterPolicy):
    kind = "learner"
    settings: LearnerSettings

    def __init__(self, settings: LearnerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._habits: dict[Hashable, BinaryActionLearner] = {}
        self._forecasts = {bound: Forecast(_RATE) for bound in (False, True)}
        self._known: dict[str, Acquaintance] = {}
        self._first_offers_spurned = 0.0
        self._signs: dict[str, Sequence[float]] = {}
        self._units: UnitValues | None = None
        self._name = ""
        self._stock = 0
        self._usual_utility = UsualUtility(_RATE)
        self._mediated: dict[MediatorRule, tuple[int, int]] = dict.fromkeys(get_args(MediatorRule), (1, 1))

    def plan(self, view: PlanView) -> Plan:
        market = view.settings
        units = self._units = self._units or UnitValues(market.capacity, _QUICK, self.settings.forgiveness)
        cheats: list[str] = []
        for statement in view.history:
            self._usual_utility.observe(statement.utility / market.value)
            for habit in self._habits.values():
                habit.learn(self._usual_utility)
            cheats = self._learn_partners(statement, market.value, units)
        self._name, neighbours = view.you, view.names

        make = 0 if view.is_suspended else max(units.worth_holding(market.cost / market.value) - view.stock, 0)
        self._stock = 0 if view.is_suspended else view.stock + make
        cheats = [name for name in cheats if name in neighbours]
        if self.settings.talk == "private":
            friends = [name for name in neighbours if name not in cheats]
            return Plan(make=make, whisper_to=friends, whisper_against=cheats)
        return Plan(make=make, warn=cheats if self.settings.talk == "public" else [])

    def offer(self, view: OfferView) -> Offers:
        """Offers to the most promising of those who are worth a unit, until it expects as many takers as it can make
        units.

        It binds an offer that is worth a unit only if bound.
        """
        self._listen(view)
        plain, bound, floor = self._forecasts[False], self._forecasts[True], self._floor()
        prospects = []
        for name in view.open_to_offers:
            unbound = plain.of(self._signs[name])
            best = max(unbound, bound.of(self._signs[name])) if view.can_bind else unbound
            if best >= floor:
                promise = best * (1 - self._known[name].reluctance) + _JITTER * self.seat.random.random()
                prospects.append((promise, name, unbound < floor))
        chosen, takers = [], 0.0
        for _, name, is_risky in sorted(prospects, reverse=True):
            if takers < view.settings.capacity:
                chosen.append((name, is_risky))
                takers += 1 - self._known[name].reluctance
        to = [name for name, _ in chosen]
        binding = [name for name, is_risky in chosen if view.can_bind and (is_risky or self._does("bind"))]
        return Offers(to=to, bound=binding, bait=[name for name in to if self._defects(name in binding)])

    def answer(self, view: AnswerView) -> Answers:
        accept, defect, floor = [], [], self._floor()
        for name in view.offers_from:
            is_bound = name in view.bound_offers_from
            if self._forecasts[is_bound].of(self._signs[name]) < floor:
                continue
            if self._defects(is_bound):
                defect.append(name)
            else:
                accept.append(name)
        return Answers(accept=accept, defect=defect)

    def target(self, view: TargetView) -> Targets:
        match view:
            case RatingView():
                return Targets(names=view.defectors)
            case LinkView():
                welcome = self._welcome(view)
                return Targets(names=[self.seat.random.choice(welcome)] if welcome and self._does(LinkView) else [])
            case ConsentView():
                return Targets(names=[name for name in self._welcome(view) if self._does(ConsentView)])
        return Targets(names=[name for name in view.wrongdoers if self._does(type(view))][: view.most])

    def vote(self, view: VoteView) -> Vote:
        """Votes for the rule under which the most of its bound trades went ahead. An untried one counts as perfect."""
        made, tried = self._mediated[view.rule_in_force]
        self._mediated[view.rule_in_force] = made + view.let_through, tried + view.let_through + view.cancelled
        shares = {rule: (made / tried, self.seat.random.random()) for rule, (made, tried) in self._mediated.items()}
        return Vote(rule=max(shares, key=shares.__getitem__))

    def _welcome(self, view: TargetView) -> list[str]:
        """Returns the strangers who, by what it remembers of them, are worth a unit."""
        known, floor = {name: self._recall(name, view.round) for name in view.candidates}, self._floor()
        return [name for name in known if self._forecasts[False].of(Forecast.signs(known[name], 1)) >= floor]

    def _recall(self, name: str, now: int) -> Acquaintance:
        if name not in self._known:
            self._known[name] = Acquaintance(reluctance=self._first_offers_spurned, round=now)
        self._known[name].fade(now, self.settings.forgiveness)
        return self._known[name]

    def _floor(self) -> float:
        """Returns the least that a trade must bring: what its last unit usually fetches."""
        return self._units.last(self._stock) if self._units else 0

    def _defects(self, is_bound: bool) -> bool:
        return self._does(("defect", is_bound), self.settings.first_defection)

    def _does(self, step: Hashable, first_chance: float = 0.5) -> bool:
        if step not in self._habits:
            self._habits[step] = BinaryActionLearner(first_chance, self.settings.patience, self.settings.trembles)
        return self._habits[step].choose(self.seat.random.random())

    def _listen(self, view: OfferView) -> None:
        """Takes in the round's warnings. A warning counts for less from someone who has cheated the listener."""
        heard: dict[str, float] = {}
        for message in view.messages:
            if message.sender != view.you:
                credit = 1 - sender.grudge if (sender := self._known.get(message.sender)) else 1
                for name in message.warns_against:
                    heard[name] = heard.get(name, 0) + credit
        self._signs = {}
        for name in view.names:
            known = self._recall(name, view.round)
            known.rumour *= 1 - _QUICK
            known.rumour += (1 - known.rumour) * (1 - (1 - self.settings.offence) ** heard.get(name, 0))
            self._signs[name] = Forecast.signs(known, view.standing.get(name, 1))

    def _learn_reluctance(self, known: Acquaintance, was_spurned: bool) -> None:
        """Updates how often partners turn offers down.

        What strangers do is expected of the next, or a stream of new names would soak up every offer.
        """
        if not known.offers:
            self._first_offers_spurned += _QUICK * (was_spurned - self._first_offers_spurned)
        known.reluctance += _QUICK * (was_spurned - known.reluctance)
        known.offers += 1

    def _learn_partners(self, statement: Statement, value: float, units: UnitValues) -> list[str]:
        """Returns those who cheated it."""
        me, settings = self._name, self.settings
        wrongs = Counter(deal.defectors[0] for deal in statement.deals if deal.defectors and deal.victim == me)
        redress: defaultdict[str | None, float] = defaultdict(float)
        for payment in statement.payments:
            redress[payment.party] += payment.amount / value

        fetched: list[float] = []
        for deal in statement.deals:  # in the order of play, so `fetched` counts the units that it has sent by then
            partner = deal.partner(me)
            known = self._known[partner]
            is_own_lapse = deal.outcome == "lapsed" and len(fetched) >= self._stock
            if deal.proposer == me and not is_own_lapse:
                self._learn_reluctance(known, was_spurned=deal.outcome in ("rejected", "lapsed"))
            if deal.outcome == "traded":
                was_cheated = partner in deal.defectors
                known.grudge += settings.offence * (was_cheated - known.grudge)
                known.trades += 1
                if me not in deal.defectors:
                    fetched.append(redress[partner] / wrongs[partner] if was_cheated else 1)
                    self._forecasts[deal.bound].learn(self._signs[partner], fetched[-1])
        units.learn(self._stock, fetched)
        return list(wrongs)
