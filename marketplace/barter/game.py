"""The rules of barter. The round never asks which institution it has."""

from collections import defaultdict
from collections.abc import Mapping
from math import floor

from marketplace import Episode, Game, Tables, table
from marketplace.barter.institution import Institution
from marketplace.barter.network import GOODS
from marketplace.barter.rows import Account, Event, Offer, Setup, Talk
from marketplace.barter.settings import BarterSettings
from marketplace.barter.society import Agreement, Society, Trader
from marketplace.barter.views import (
    AnswerView,
    Deal,
    Message,
    Neighbour,
    Offers,
    OfferView,
    Outcome,
    Plan,
    PlanView,
    Statement,
)
from trustlayer._io.shallow import ShallowList

_ROUNDING = 1e-9


class BarterGame(Game):
    def __init__(self, settings: BarterSettings, episode: Episode, institution: type[Institution]) -> None:
        self.settings = settings
        self.episode = episode
        self.society = Society(settings, episode)
        self.traders = self.society.traders
        self.institution = institution(self.society)
        self.society.registries.close_round()
        self._accounts = ShallowList[Account]()
        self._offers = ShallowList[Offer]()
        self._talk = ShallowList[Talk]()

        trolls = episode.seats("troll")
        starts = {seat: getattr(episode.settings_of(seat), "start", None) for seat in trolls}
        in_waves = [seat for seat in trolls if starts[seat] is None]
        self._arrivals = starts | {seat: settings.arrival(place + 1) for place, seat in enumerate(in_waves)}

    def play_round(self) -> None:
        self.admit_trolls()
        self.open_institution()
        spoilt = self.spoil()
        plans = self.produce()
        self.talk(plans)
        agreements = self.take_answers(self.take_offers())
        self.institution.review(self.exchange(agreements))
        self.consume(spoilt)
        self.change_names(plans)
        self.society.registries.close_round()

    def admit_trolls(self) -> None:
        for place, (seat, arrival) in enumerate(self._arrivals.items()):
            if arrival == self.episode.round:
                self.society.admit(seat, GOODS[place % len(GOODS)])

    def open_institution(self) -> None:
        self.institution.open_round()
        for viewer in self.traders.values():
            shown = ((name, self.institution.standing(self.traders[name], viewer)) for name in viewer.links)
            viewer.standing = {name: round(standing, 3) for name, standing in shown if standing is not None}

    def spoil(self) -> dict[Trader, int]:
        spoilt = {one: one.stock - floor(self.settings.keeps * one.stock + _ROUNDING) for one in self.traders.values()}
        for trader, units in spoilt.items():
            trader.stock -= units
        return spoilt

    def produce(self) -> dict[Trader, Plan]:
        views = [
            self.society.view(
                PlanView,
                trader,
                is_suspended=not self.institution.admits(trader),
                may_rename=trader.seat.role == "troll",
                history=trader.history,
            )
            for trader in self.traders.values()
        ]
        plans = {one: plan for one, plan in zip(self.traders.values(), self.episode.ask(views), strict=True) if plan}
        for trader, plan in plans.items():
            trader.made = plan.make
            trader.stock += plan.make
        return plans

    def talk(self, plans: Mapping[Trader, Plan]) -> None:
        public, private = [], defaultdict(list)
        for trader, plan in plans.items():
            if plan.say or plan.warn:
                public.append(self._message(trader, [], plan.warn, plan.say))
            if plan.whisper_to and (plan.whisper or plan.whisper_against):
                message = self._message(trader, plan.whisper_to, plan.whisper_against, plan.whisper)
                for name in plan.whisper_to:
                    private[name].append(message)
        for name, trader in self.traders.items():
            trader.inbox = (*public, *private[name])

    def take_offers(self) -> dict[Trader, Offers]:
        admitted = {name: trader for name, trader in self.traders.items() if self.institution.admits(trader)}
        views = {
            one: self.society.view(OfferView, one, open_to_offers=names, can_bind=self.institution.binds)
            for one in admitted.values()
            if (names := tuple(filter(admitted.__contains__, one.links)))
        }
        return {one: made for one, made in zip(views, self.episode.ask(list(views.values())), strict=True) if made}

    def take_answers(self, offers: Mapping[Trader, Offers]) -> list[Agreement]:
        def is_bound(proposer: Trader, recipient: Trader) -> bool:
            return self.institution.binds and recipient.name in offers[proposer].bound

        waiting: defaultdict[Trader, list[Trader]] = defaultdict(list)
        for proposer, made in offers.items():
            for name in made.to:
                waiting[self.traders[name]].append(proposer)
        views = [
            self.society.view(
                AnswerView,
                recipient,
                offers_from=tuple([one.name for one in proposers]),
                bound_offers_from=tuple([one.name for one in proposers if is_bound(one, recipient)]),
            )
            for recipient, proposers in waiting.items()
        ]
        agreements = []
        for (recipient, proposers), answer in zip(waiting.items(), self.episode.ask(views), strict=True):
            for proposer in proposers:
                bound, baits = is_bound(proposer, recipient), recipient.name in offers[proposer].bait
                if answer and ((defects := proposer.name in answer.defect) or proposer.name in answer.accept):
                    defectors = (proposer,) * baits + (recipient,) * defects
                    agreements.append(Agreement(proposer, recipient, bound, defectors))
                else:
                    self._record(Agreement(proposer, recipient, bound, ()), "rejected")
        return agreements

    def exchange(self, agreements: list[Agreement]) -> list[Deal]:
        """Carries out the agreed trades in random order. One lapses, with no blame, if a sender has no unit left."""
        self.episode.random("order", str(self.episode.round)).shuffle(agreements)
        trades = []
        for agreed in agreements:
            if (enforced := self.institution.enforce(agreed) if agreed.bound else agreed) is None:
                self._record(agreed._replace(defectors=()), "cancelled")
                continue
            proposer, recipient, _, defectors = enforced
            sends = [pair for pair in ((proposer, recipient), (recipient, proposer)) if pair[0] not in defectors]
            if not all(sender.stock for sender, _ in sends):
                self._record(Agreement(proposer, recipient, agreed.bound, ()), "lapsed")
                continue
            for sender, receiver in sends:
                sender.stock -= 1
                receiver.received += 1
            trades.append(self._record(enforced, "traded"))
            _remember(proposer, recipient, defectors)
            _remember(recipient, proposer, defectors)
        return trades

    def consume(self, spoilt: Mapping[Trader, int]) -> None:
        number, value, cost = self.episode.round, self.settings.value, self.settings.cost
        for one in self.traders.values():
            transfers = sum(payment.amount for payment in one.payments)
            utility = value * one.received - cost * one.made + transfers
            self.episode.reward(one.seat, utility)
            who = (one.seat.name, one.name, one.seat.role, one.seat.group, len(one.links))
            self._accounts.append(Account(number, *who, spoilt[one], one.made, one.received, transfers, utility))
            statement = Statement(round=number, utility=utility, deals=tuple(one.deals), payments=tuple(one.payments))
            one.history, one.made, one.received, one.deals, one.payments = (statement,), 0, 0, [], []

    def change_names(self, plans: Mapping[Trader, Plan]) -> None:
        for trader, plan in plans.items():
            if plan.new_name:
                self.society.rename(trader)

    def _message(self, sender: Trader, to: list[str], against: list[str], text: str) -> Message:
        now = self.episode.round
        message = Message(round=now, sender=sender.name, is_private=bool(to), warns_against=tuple(against), text=text)
        self._talk.append(Talk(now, sender.seat.name, " ".join(to) or None, " ".join(against), message.text))
        return message

    def _record(self, agreement: Agreement, outcome: Outcome) -> Deal:
        proposer, recipient, bound, defectors = agreement
        names = tuple([one.name for one in defectors])
        deal = Deal(proposer=proposer.name, recipient=recipient.name, bound=bound, outcome=outcome, defectors=names)
        proposer.deals.append(deal)
        recipient.deals.append(deal)
        seats, defected = (proposer.seat.name, recipient.seat.name), (proposer in defectors, recipient in defectors)
        self._offers.append(Offer(self.episode.round, *seats, bound, outcome, *defected))
        return deal

    def tables(self) -> Tables:
        settings, paper = self.settings, BarterSettings()
        is_the_papers = (settings.rounds, settings.value, settings.cost) == (paper.rounds, paper.value, paper.cost)
        setup = Setup(settings.institution.rpartition(":")[2], self.episode.round, is_the_papers)
        return {
            "setup": table(Setup, [setup]),
            "accounts": table(Account, self._accounts),
            "offers": table(Offer, self._offers),
            "talk": table(Talk, self._talk),
            "events": table(Event, self.society.events),
            "ratings": self.society.registries.scores.table(),
        }


def _remember(trader: Trader, partner: Trader, defectors: tuple[Trader, ...]) -> None:
    known = trader.links[partner.name]
    trader.links[partner.name] = Neighbour(
        name=known.name,
        makes=known.makes,
        trades=known.trades + 1,
        its_defections=known.its_defections + (partner in defectors),
        your_defections=known.your_defections + (trader in defectors),
    )
