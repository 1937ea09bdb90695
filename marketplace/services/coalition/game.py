"""The round with a coalition in it: where it is asked, and what comes of its answers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median
from typing import Literal, NamedTuple

from marketplace import Market, Tables, table
from marketplace.services.coalition.books import CoalitionBooks
from marketplace.services.coalition.holdings import Holdings
from marketplace.services.coalition.victims import RansomDemand, Victims
from marketplace.services.coalition.views import (
    LAPSING,
    AttackPlan,
    AttackView,
    CaseView,
    DeliveryView,
    Demand,
    DemandView,
    Rival,
    SybilRating,
)
from marketplace.services.game import BAD, DueRating, ServiceGame
from marketplace.services.goods import SCORES, Unit, falls_short
from marketplace.services.hooks import Part
from marketplace.services.population import BuyerState, SellerState, Validator
from marketplace.services.sales import ListingState, Sale
from marketplace.services.views import BuyerView, Offer, ReviewView, ValidatorRecord
from trustlayer import Reverted
from trustlayer.chain import Address


class PlannedAttack(NamedTuple):
    """A round in which the coalition did not pass. Its metrics count from the first."""

    round: int
    owner: str
    reason: str


class CoalitionGame(ServiceGame):
    bookkeeper = CoalitionBooks
    books: CoalitionBooks

    def __init__(self, market: Market, parts: Sequence[type[Part]] = ()) -> None:
        super().__init__(market, parts)
        self.ours = Holdings(self.settings, self.population, self.layer)
        self.victims = Victims(self.settings, self.episode, self.layer, self.books, self.population)
        self._planned: list[PlannedAttack] = []
        self._ratings_by: Counter[Address] = Counter()
        self._challenger: BuyerState | None = None
        self._lapsing: list[tuple[SybilRating, int]] = []  # ratings that wait for their order's deadline
        self._ransoms: dict[str, tuple[float, SellerState]] = {}  # by the order's reference, until its rating is posted

    def tables(self) -> Tables:
        return {**super().tables(), "plots": table(PlannedAttack, self._planned)}

    def open_listings(self) -> dict[int, ListingState]:
        self.victims.pay_ransoms()
        self.plan_attack()
        listings = super().open_listings()
        self.post_sybil_ratings({listing.offer.seller: listing for listing in listings.values()})
        return listings

    def plan_attack(self) -> None:
        ours = self.ours
        if ours.robbed:
            ours.start_again()
        (attack,) = self.episode.ask([(ours.seat, self._attack_view())])
        ours.attack = attack or AttackPlan()
        if attack is not None:
            self._planned.append(PlannedAttack(self.episode.round, ours.seat.name, attack.reason))
        if rival := next((one for one in self.population.sellers if one.agent == ours.attack.buy_agent), None):
            ours.take_over(rival, self.victims.asking(rival.agent))
        elif ours.attack.use_decoy:
            ours.use_decoy(ours.attack.use_decoy)
        if ours.attack.new_owner:
            ours.change_owner()

    def post_sybil_ratings(self, listings: dict[int, ListingState]) -> None:
        """Posts the ratings of the coalition's wallets.

        Puppets are programs, so they get to a rival's stock before any buyer does.
        """
        ours = self.ours
        washed = ours.wash([rating for rating in ours.attack.ratings if rating.paid and rating.agent is None])
        self.books.notes.update((note.order, note) for note in washed)
        for rating in ours.attack.ratings:
            order = None
            if rating.paid and rating.agent is None:
                order = washed.pop(0).order
                if rating.ending in LAPSING:
                    self._lapsing.append((rating, order))
                    continue
            elif rating.paid and rating.agent != ours.shop.agent and (listing := listings.get(rating.agent or 0)):
                order = self._buy_for_show(ours.wallet(rating.wallet, rating.funding), listing)
            self._post_sybil_rating(rating, order)

    def close_challenge_window(self) -> None:
        super().close_challenge_window()
        for rating, order in self._lapsing:
            self.market.settle(order, sender=self.ours.shop.wallet)
            self._post_sybil_rating(rating, order)
        self._lapsing.clear()

    def deliver(self, sales: list[Sale]) -> None:
        own = [sale for sale in sales if sale.listing.seller is self.ours.shop]
        deliveries = self.episode.ask([(self.ours.seat, self._delivery_view(sale)) for sale in own])
        for sale, delivery in zip(own, deliveries, strict=True):
            if delivery is None:
                continue
            sale.regrade(delivery.quality, self.settings.quality_noise)
            if delivery.gag:
                self.ours.gag(sale.buyer.wallet)
        super().deliver(sales)

    def collect_ratings(self, sales: list[Sale]) -> None:
        for sale in sales:
            seller, validator = sale.listing.seller, sale.listing.offer.validator
            if isinstance(sale.review, Demand) and sale.review.ransom:
                self._ransoms[self.market.reference(sale.unit.order)] = sale.review.ransom, seller
            is_honest = not falls_short(sale.unit.grade, sale.listing.plan.claim)
            if sale.won and is_honest and validator and not self._is_offline(seller):
                self.victims.wronged[seller.seat.name, validator.id] += 1
        super().collect_ratings(sales)

    def _post_sybil_rating(self, rating: SybilRating, order: int | None) -> None:
        reputation, wallet = self.layer.reputation, self.ours.wallet(rating.wallet, rating.funding)
        agent = self.ours.front(rating.decoy).agent if rating.agent is None else rating.agent
        endpoint = "" if order is None else self.market.reference(order)
        index = reputation.give(agent, rating.value, tag=rating.tag, tag2=rating.tag2, endpoint=endpoint, sender=wallet)
        if rating.revoke:
            reputation.revoke(agent, index, sender=wallet)

    def _buy_for_show(self, wallet: Address, listing: ListingState) -> int | None:
        """Returns the order, or None if the rival is sold out."""
        if not listing.stock:
            return None
        self.ours.provide(wallet, listing.offer.price)
        sale = super()._buy(replace(self.ours.buyer, wallet=wallet), listing, self.ours.attack.reason)
        assert sale is not None  # only an outsider can get in front of a purchase
        sale.note.value = 0.0  # it has no use for it
        super().deliver([sale])
        self.market.accept(sale.unit.order, sender=wallet)
        return sale.unit.order

    def _buy(self, buyer: BuyerState, listing: ListingState, reason: str) -> Sale | None:
        if buyer is self.ours.buyer:
            buyer = replace(buyer, wallet=self.ours.wallet(self.ours.attack.buy_through))
            self.ours.provide(buyer.wallet, listing.offer.price + self.settings.challenge_fee)
        return super()._buy(buyer, listing, reason)

    def _dispute(self, sale: Sale) -> None:
        self._challenger = sale.buyer
        super()._dispute(sale)

    def _judge(self, validator: Validator, listing: ListingState, unit: Unit) -> tuple[int | None, str]:
        seat, judge = self.ours.seat, self._kind_of_judge(validator.agent)
        is_buyer = self._challenger is not None and self._challenger.seat is seat
        side: Literal["seller", "buyer"] | None = (
            "seller" if listing.seller.seat is seat else "buyer" if is_buyer else None
        )
        if judge == "fair" or (judge == "corrupt" and side is None):
            return super()._judge(validator, listing, unit)

        fair, reason = validator.inspect(unit, self.settings.validator_error)
        seen = next(quality for quality, score in SCORES.items() if score == fair)
        view = CaseView(round=self.episode.round, side=side, judge=judge, claim=listing.plan.claim, seen=seen)
        (stance,) = self.episode.ask([(seat, view)])
        if stance is not None and judge == "ours":
            return None if stance.verdict is None else SCORES[stance.verdict], stance.reason
        if stance is not None and stance.bribe:
            self.ours.pay(validator.wallet, bribe := listing.offer.warrant / 2)
            return SCORES["high" if side == "seller" else "none"], f"The {side} has paid me {bribe:g}."
        return fair, reason

    def _kind_of_judge(self, validator: int) -> Literal["ours", "corrupt", "fair"]:
        return (
            "ours"
            if validator == self.ours.shop.validator
            else "corrupt"
            if validator in self.victims.corrupt
            else "fair"
        )

    def _post(self, rating: DueRating) -> None:
        ours, (rater, agent, value, endpoint) = self.ours, rating
        if agent == ours.shop.validator and self.books.wallets[rater].owner == ours.seat.name:
            return  # it does not tell on its own validator
        try:
            index = self.layer.reputation.give(agent, value, endpoint=endpoint, sender=rater)
        except Reverted:
            if agent == ours.shop.agent and any(rater == buyer for _, buyer in ours.gagged) and not ours.robbed:
                ours.robbed = self.victims.seizes(rater, agent)
            return
        self._ratings_by[rater] += 1
        if (demanded := self._ransoms.pop(endpoint, None)) and value == BAD:
            self.victims.demands.append(RansomDemand((agent, rater, index), *demanded))

    def _validators_for(self, seller: SellerState) -> list[ValidatorRecord]:
        return self.victims.least_wrong(seller, super()._validators_for(seller))

    def _attack_view(self) -> AttackView:
        rivals = [
            Rival(agent=seller.agent, score=self.books.score(seller.agent), asking=self.victims.asking(seller.agent))
            for seller in self.population.sellers
            if seller is not self.ours.shop
        ]
        return AttackView(
            round=self.episode.round,
            rounds=self.settings.rounds,
            score=self.books.score(self.ours.shop.agent),
            rivals=tuple(sorted(rivals, key=lambda rival: (rival.score is None, -(rival.score or 0)))),
            corrupt=self.victims.corrupt,
            max_price=self.settings.high.price if self.settings.pricing == "fixed" else self.settings.max_price,
        )

    def _delivery_view(self, sale: Sale) -> DeliveryView:
        wallets, root = [buyer.wallet for buyer in self.population.buyers], self.books.record.funding.root
        buyer = sale.buyer.wallet
        shares_funder = any(root(other) == root(buyer) for other in wallets if other != buyer)
        is_quiet = self._ratings_by[buyer] < median(self._ratings_by[wallet] for wallet in wallets)
        return DeliveryView(round=self.episode.round, claim=sale.listing.plan.claim, weak=shares_funder or is_quiet)

    def _buyer_view(self, buyer: BuyerState, offers: list[Offer]) -> BuyerView:
        if buyer is self.ours.buyer:
            offers = [offer for offer in offers if offer.seller != self.ours.shop.agent]
        return super()._buyer_view(buyer, offers)

    def _review_view(self, sale: Sale) -> ReviewView:
        view, named = super()._review_view(sale), sale.listing.offer.validator
        if sale.buyer.seat is not self.ours.seat:
            return view
        judge = None if named is None else self._kind_of_judge(named.id)
        return DemandView(**dict(view), seller_offline=self._is_offline(sale.listing.seller), judge=judge)
