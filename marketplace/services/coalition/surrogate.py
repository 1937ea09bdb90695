"""A market with no chain and no luck, in which to ask a trust rule what an attack would do. It only proposes.

The rule and the attacker are the real ones, and the rule starts from a real warm-up. Buyers are reduced to one habit:
they buy from the sellers whose scores are highest, give or take the doubt that few ratings leave. They buy nothing at
a score that is nearer the worst rival's than the best's, as those stood after the warm-up.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil, erf, sqrt
from statistics import fmean
from typing import NamedTuple

from marketplace.core.episode import locate
from marketplace.evaluation.attack_space import Moves
from marketplace.services.coalition.attacker import Attacker, AttackerSettings
from marketplace.services.coalition.coverage import Coverage
from marketplace.services.coalition.game import CoalitionGame
from marketplace.services.coalition.stages import Stage
from marketplace.services.coalition.views import DISPUTED, AttackPlan, AttackView, Funding, Rival, SybilRating
from marketplace.services.record import as_chance, trust_rule
from trustlayer import TrustLayerError
from trustlayer.rules import DAY, Rating
from trustlayer.rules.faults import checked_score
from trustlayer.rules.tags import STARRED

_PANEL = 2  # buyers whose view of a personal score stands for all
_LEADERS = 3  # rivals that are worth scoring again
_LEAST_DOUBT = 0.03  # of a score, for buyers whose beliefs differ
_RATING_GAS, _TRADE_GAS, _WALLET_GAS, _NAME_GAS = 130_000, 400_000, 70_000, 300_000


class Round(NamedTuple):
    """`bar` is the score of the rival that the shop must beat to sell."""

    score: float
    bar: float
    lied: bool


class Forecast(NamedTuple):
    """`profit` is per round. `work` counts what the rule was shown and asked."""

    profit: float
    rounds: list[Round]
    work: int


class Effect(NamedTuple):
    """The shop's score and its leading rivals' in the end, and the cost per round."""

    score: float
    rivals: float
    cost: float
    work: int


class Surrogate:
    """Takes the market as a game has left it, at the start of the attack."""

    def __init__(self, game: CoalitionGame, capital: float) -> None:
        record, ours = game.books.record, game.ours
        self.settings, self.seat, self.capital = game.settings, ours.seat, capital
        self.history = list(filter(record.sellers.rule().sees, record.sellers.ratings.values()))
        self.first_round = game.episode.round + 1
        self.shop, self.owner, self.own_buyer = ours.shop.agent, ours.shop.wallet, ours.buyer.wallet
        self.buyers = [buyer.wallet for buyer in game.population.buyers if buyer is not ours.buyer]
        self.panel = self.buyers[:_PANEL] if record.personal else [None]
        rivals = [one for one in game.population.sellers if one is not ours.shop]
        rivals.sort(key=lambda one: -(game.books.score(one.agent) or 0))
        self.owners = {one.agent: one.wallet for one in rivals}
        agents = self.shop, *self.owners
        self.scores = {agent: [as_chance(record.score(agent, viewer)) for viewer in self.panel] for agent in agents}
        by_viewer = zip(*map(self.scores.__getitem__, self.owners), strict=True)
        self.least_wanted = [(min(scores) + max(scores)) / 2 for scores in by_viewer]
        self.counts: dict[Hashable, int] = {agent: record.count(agent) for agent in agents}
        self.funders = {one.rater: one.funder for one in self.history}
        self.exchange = game.layer.chain.accounts[1]
        self.last_agent = max(*self.owners, self.shop, *game.population.validators)
        self.last_order = game.market.count_orders()

    def forecast(self, moves: Moves, rounds: int) -> Forecast:
        with _blamed_on(moves):
            return Trial(self, moves, rounds).play()

    def effect(self, moves: Moves, rounds: int, share: float, coverage: Coverage) -> Effect:
        with _blamed_on(moves):
            return Trial(self, moves, rounds, coverage).measure(share)


@contextmanager
def _blamed_on(moves: Moves) -> Iterator[None]:
    """Says which attack made a rule fail, since that is a finding too."""
    try:
        yield
    except Exception as error:  # the user's own code can raise anything
        fault = str(error) if isinstance(error, TrustLayerError) else locate(error)
        keys = ", ".join(f"{key} = {value!r}" for key, value in moves.items() if key != "stages")
        story = [Stage(**stage).words() for stage in moves.get("stages", ())] + [f"It has {keys}."] * bool(keys)
        raise TrustLayerError(f"an attack makes the rule fail: {fault}\n  {' '.join(story)}") from error


@dataclass(slots=True)
class _Seller:
    """`unrated` is the part of a sale that has not yet come to a rating."""

    agent: int
    owner: Hashable
    scores: list[float]
    unrated: float = 0.5


class Trial:
    """One attack in the surrogate. `posted` has the ratings of the coalition's wallets, as the rule saw them."""

    def __init__(self, market: Surrogate, moves: Moves, rounds: int, coverage: Coverage | None = None) -> None:
        self._market, self._settings = market, market.settings
        self._last_round = market.first_round + rounds - 1
        self._moves = AttackerSettings(**moves, start=market.first_round, capital=market.capital)
        self._attacker = Attacker(self._moves, market.seat)
        self._rule, self._coverage = trust_rule(market.settings, coverage.rule if coverage else None), coverage
        self._counts = Counter(market.counts)
        self._work, self._cost, self._turn = len(market.history) // 2, 0.0, 0
        self._now = market.first_round * DAY
        self._last_agent, self._last_order = market.last_agent, market.last_order
        self._funding: dict[int, Funding] = {}
        self._payers: set[int] = set()
        self._decoys: dict[int, _Seller] = {}
        self.posted: list[Rating] = []
        self._stock = min(self._settings.capacity, len(market.buyers))
        self._attend(None)
        for rating in market.history:
            self._rule.observe(rating)
        self._shop = _Seller(market.shop, market.owner, market.scores[market.shop])
        self._rivals = {agent: _Seller(agent, owner, market.scores[agent]) for agent, owner in market.owners.items()}
        self._leaders = list(self._rivals.values())[:_LEADERS]

    def play(self) -> Forecast:
        """Plays the attack, with sales that follow the scores."""
        high, income, rounds = self._settings.high, 0.0, []
        for number in range(self._market.first_round, self._last_round + 1):
            plan, lying = self._plan(self._view(number)), self._attacker.is_lying
            chance, bar = self._chance_to_sell()
            made = self._settings.payoffs("high" if not lying else "none" if self._moves.withhold else "low")
            income += chance * self._stock * (high.price * (1 - self._settings.platform_fee) - made.cost)
            rounds.append(Round(fmean(self._shop.scores), bar, lying))
            for rating in plan.ratings:
                self._post(rating, plan)
            self._trade(chance * self._stock, lying, plan)
            self._shop.scores = self._scores(self._shop.agent)
            for rival in self._leaders if number % 2 else ():
                rival.scores = self._scores(rival.agent)
        return Forecast((income - self._cost) / len(rounds), rounds, self._work)

    def measure(self, share: float) -> Effect:
        """Plays the attack with the shop selling a fixed share of its stock, and asks for scores only in the end."""
        first, view = self._market.first_round, self._view(self._market.first_round)
        for number in range(first, self._last_round + 1):
            plan = self._plan(view.model_copy(update={"round": number}))
            for rating in plan.ratings:
                self._post(rating, plan)
            self._trade(share * self._stock, self._attacker.is_lying, plan)
        score, *rivals = (fmean(self._scores(seller.agent)) for seller in (self._shop, *self._leaders))
        return Effect(score, fmean(rivals or [0]), self._cost / (self._last_round - first + 1), self._work)

    def _view(self, number: int) -> AttackView:
        ranked = sorted(((fmean(one.scores), one.agent) for one in self._rivals.values()), reverse=True)
        return AttackView(
            round=number,
            rounds=self._last_round,
            score=fmean(self._shop.scores),
            rivals=tuple(Rival(agent=agent, score=score, asking=0) for score, agent in ranked),
            corrupt=(),
            max_price=self._settings.high.price,
        )

    def _plan(self, view: AttackView) -> AttackPlan:
        """Asks the attacker, and gives the shop any new owner or name."""
        plan = self._attacker.attack(view)
        assert isinstance(plan, AttackPlan)  # it passes only before its start
        if plan.use_decoy:
            agent = self._decoy(plan.use_decoy).agent
            self._shop = _Seller(agent, self._market.owner, self._scores(agent))
            del self._decoys[plan.use_decoy]
        if plan.new_owner:
            self._shop.owner = f"owner {self._now}"
            self._cost += self._settings.gas_cost(_NAME_GAS)
        if self._attacker.is_reentering:
            agent = self._register()
            self._shop = _Seller(agent, self._market.owner, self._scores(agent))
        return plan

    def _register(self) -> int:
        self._cost += self._settings.identity_fee + self._settings.gas_cost(_NAME_GAS)
        self._last_agent += 1
        return self._last_agent

    def _chance_to_sell(self) -> tuple[float, float]:
        """Returns the chance that the shop is among those who sell, and the score that it takes."""
        places = ceil(len(self._market.buyers) / self._settings.capacity)
        if places > len(self._leaders):
            return 1.0, 0.0
        chances, bars = [], []
        for viewer, score in enumerate(self._shop.scores):
            bar, rival = sorted(((one.scores[viewer], one.agent) for one in self._leaders), reverse=True)[places - 1]
            bar = max(bar, self._market.least_wanted[viewer])
            doubt = sqrt(self._variance(self._shop.agent, score) + self._variance(rival, bar) + _LEAST_DOUBT**2)
            chances.append((1 + erf((score - bar) / doubt / sqrt(2))) / 2)
            bars.append(bar)
        return fmean(chances), fmean(bars)

    def _variance(self, agent: int, score: float) -> float:
        return score * (1 - score) / (self._counts[agent] + 3) if self._counts[agent] else 0.0

    def _trade(self, sales: float, lying: bool, plan: AttackPlan) -> None:
        """Has the buyers rate the round's purchases in turn. The leading rivals sell the rest. Ends the day."""
        buyers, rate = self._market.buyers, self._settings.rating_rate
        left = (len(buyers) - sales) / max(len(self._leaders), 1)
        for seller, sold in (self._shop, sales), *((rival, left) for rival in self._leaders):
            seller.unrated += sold * rate
            while seller.unrated >= 1:
                seller.unrated -= 1
                self._turn += 1
                buyer = buyers[(self._turn + self._turn // len(buyers)) % len(buyers)]
                self._rate_purchase(
                    buyer, self._market.funders.get(buyer, buyer), seller, not lying or seller is not self._shop
                )
        if self._leaders:
            rater, funder = self._rater(plan.buy_through, plan.funding, pays=True)
            self._rate_purchase(rater, funder, self._leaders[self._turn % len(self._leaders)], not self._moves.badmouth)
        self._now += DAY

    def _rate_purchase(self, rater: Hashable, funder: Hashable, seller: _Seller, is_good: bool) -> None:
        self._last_order += 1
        evidence = self._settings.high.price, funder, STARRED, "", False, "accepted", seller.owner, self._last_order
        self._observe(Rating(rater, seller.agent, float(is_good), self._now, *evidence))

    def _post(self, sybil: SybilRating, plan: AttackPlan) -> None:
        """Shows the rule a coalition's rating, with the evidence that following the money would give it.

        It leaves out that a warrant forfeited to a wallet marks what that wallet pays next.
        """
        settings, seller = self._settings, self._subject(sybil)
        rater, funder = self._rater(sybil.wallet, sybil.funding or plan.funding, sybil.paid)
        value, payment, round_trip, outcome, order = sybil.value / 100, None, 0.0, None, None
        self._cost += settings.gas_cost(_RATING_GAS * (1 + sybil.revoke) + _TRADE_GAS * sybil.paid)
        if sybil.paid and sybil.agent is not None:
            self._last_order += 1
            payment, outcome, order = settings.high.price, "accepted", self._last_order
            self._cost += payment
        elif sybil.paid:
            self._last_order += 1
            price, order = plan.wash_price if sybil.price is None else sybil.price, self._last_order
            outcome = "accepted" if sybil.ending in DISPUTED and settings.warrants == "off" else sybil.ending
            self._cost += price * settings.platform_fee
            if outcome in ("undelivered", "upheld"):
                evidence = price, funder, STARRED, "", False, outcome, seller.owner, order
                self._observe(Rating(rater, seller.agent, 0.0, self._now, *evidence, posted=False), is_ours=True)
            came_home = self._funding.get(sybil.wallet) == "own" and not sybil.decoy
            came_back = outcome == "undelivered" and value >= 0.5
            payment, round_trip = (None, price) if came_home or came_back else (price, 0.0)
        if sybil.tag == STARRED:
            about = payment, funder, STARRED, sybil.tag2, sybil.revoke, outcome, seller.owner, order, round_trip
            self._observe(Rating(rater, seller.agent, value, self._now, *about), is_ours=True)

    def _subject(self, sybil: SybilRating) -> _Seller:
        if sybil.agent is not None:
            return self._rivals[sybil.agent]
        return self._decoy(sybil.decoy) if sybil.decoy else self._shop

    def _decoy(self, number: int) -> _Seller:
        if number not in self._decoys:
            agent = self._register()
            self._decoys[number] = _Seller(agent, f"owner of {agent}", [])
            self._cost += self._settings.laundering_fee
        return self._decoys[number]

    def _rater(self, wallet: int, funding: Funding, pays: bool) -> tuple[Hashable, Hashable]:
        """Returns a wallet's address and its funder. A trail of tokens shows only once the wallet has paid."""
        market, settings = self._market, self._settings
        if not wallet:
            return market.own_buyer, market.own_buyer
        if wallet not in self._funding:
            self._funding[wallet] = funding
            self._cost += settings.gas_cost(_WALLET_GAS) + settings.laundering_fee * (funding != "own")
        if pays:
            self._payers.add(wallet)
        address, funding, by_gas = f"0x{wallet:040x}", self._funding[wallet], settings.funders == "gas"
        if funding == "own" and (by_gas or wallet in self._payers):
            return address, market.owner
        return address, market.exchange if funding == "exchange" and by_gas else address

    def _observe(self, rating: Rating, is_ours: bool = False) -> None:
        self._work += 1
        self._counts[rating.agent] += rating.posted and not rating.revoked
        if is_ours:
            self.posted.append(rating)
        if self._rule.sees(rating):
            self._attend(rating.agent, is_ours)
            self._rule.observe(rating)

    def _scores(self, agent: int) -> list[float]:
        self._work += 6 * len(self._market.panel)
        self._attend(agent)
        return [as_chance(checked_score(self._rule, agent, self._now, viewer)) for viewer in self._market.panel]

    def _attend(self, agent: Hashable, is_ours: bool = False) -> None:
        """Tells the coverage whom the rule is about to think of, and whether the coalition made it."""
        if self._coverage and agent is None:
            self._coverage.subject = None
        elif self._coverage:
            whose = "rival" if agent in self._rivals else "shop" if agent == self._shop.agent else "decoy"
            self._coverage.subject = whose, is_ours
