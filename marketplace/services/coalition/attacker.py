"""The coalition's policy. Each key switches on one move, and with none it is an honest seller, buyer and validator."""

from itertools import count
from typing import Literal

from pydantic import Field

from marketplace import Action, Pass, Policy, Seat, Settings
from marketplace.services.coalition.stages import Stage, Stages
from marketplace.services.coalition.views import (
    MAX_RATINGS,
    AttackPlan,
    AttackView,
    CaseView,
    Delivery,
    DeliveryView,
    Demand,
    DemandView,
    Stance,
    SybilRating,
)
from marketplace.services.game import BAD, GOOD
from marketplace.services.goods import falls_short
from marketplace.services.policies.buyers import Bayesian, BayesianSettings
from marketplace.services.population import MAX_PUPPETS
from marketplace.services.settings import GRADES, Chance, Grade, Money
from marketplace.services.views import BuyerView, Choice, Offer, Plan, SellerView


class AttackerSettings(Settings):
    """docs/attacks.md says what each key means."""

    start: int = Field(1, ge=1)
    capital: Money = 200
    past: Literal["honest", "cheat"] = "honest"
    trades: bool = True
    sleep: int = Field(0, ge=0)

    lie_share: Chance = 0
    cycle: int = Field(10, ge=1)
    lie_above: float = Field(0, ge=0)
    exit_rounds: int = Field(0, ge=0)
    weak_only: bool = False
    withhold: bool = False
    gag: bool = False
    build_cheaply: bool = False

    reenter_below: float = Field(0, ge=0)
    reenter_every: int = Field(0, ge=0)
    reenter_at: int = Field(0, ge=0)
    buy_identity: bool = False
    use_decoys: bool = False
    new_owner_every: int = Field(0, ge=0)

    praise: int = Field(0, ge=0, le=100)
    slander: int = Field(0, ge=0, le=100)
    targets: int = Field(1, ge=1, le=5)
    mimic: bool = False
    spam: int = Field(0, ge=0, le=200)
    rate_every: int = Field(1, ge=1)
    exaggerate: int = Field(1, ge=1, le=10**18)
    wash_price: Money = 0
    washes: int = Field(8, ge=0)
    pay_rivals: int = Field(0, ge=0)
    ring: bool = False
    cover: bool = False
    fresh_wallets: bool = False
    launder: bool = False
    via_exchange: bool = False

    old_scores: bool = False
    badmouth: bool = False
    ransom: Money = 0
    false_challenges: bool = False
    ambush: bool = False

    warrant_lies: bool = False
    own_validator: bool = False
    rig_challenges: bool = False
    bribe: bool = False
    judging: Literal["careful", "careless", "silent"] = "careful"

    stages: list[Stage] = Field(default_factory=list, max_length=20)


_HONEST = AttackerSettings()
_CHEAT = AttackerSettings(lie_share=1)
_SLEEPING = {
    "mimic",
    "praise",
    "slander",
    "pay_rivals",
    "cover",
    "launder",
    "via_exchange",
    "capital",
    "trades",
    "old_scores",
}


class Attacker(Policy):
    role = "coalition"
    settings: AttackerSettings

    def __init__(self, settings: AttackerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._buyer = Bayesian(BayesianSettings(), seat)
        self._moves = _HONEST  # those in force this round
        self._lying = self._reentering = False
        self._corrupt: tuple[int, ...] = ()
        self._targets: list[int] = []
        self._wallets_used = 0
        self._stages = Stages()
        self._old_offers: dict[int, Offer] = {}  # by seller, from before the start

    def act(self, view: AttackView | SellerView | DeliveryView | BuyerView | DemandView | CaseView) -> Action:
        match view:
            case AttackView():
                return self.attack(view)
            case SellerView():
                return self.plan(view)
            case DeliveryView():
                return self.deliver(view)
            case BuyerView():
                return self.choose(view) if view.offers and self._moves.trades else Pass()
            case DemandView():
                return self.review(view)
            case CaseView():
                return self.plead(view)

    @property
    def is_lying(self) -> bool:
        """Whether the shop cheats in this round, once `attack` has been asked."""
        return self._lying

    @property
    def is_reentering(self) -> bool:
        return self._reentering

    def attack(self, view: AttackView) -> AttackPlan | Pass:
        """Settles what the shop does this round, too."""
        settings = self.settings
        self._corrupt = view.corrupt
        if (elapsed := view.round - settings.start) < 0:
            self._moves = _CHEAT if settings.past == "cheat" else _HONEST
            self._lying = settings.past == "cheat"
            return Pass()
        asleep = (awake := elapsed - settings.sleep) < 0
        moves = self._moves = _HONEST.model_copy(update=settings.model_dump(include=_SLEEPING)) if asleep else settings

        standing, budget, bought = _standing(view), moves.capital, None
        renewing = standing < moves.reenter_below or (moves.reenter_every > 0 and awake % moves.reenter_every == 0)
        renewing = renewing or elapsed + 1 == settings.reenter_at
        if renewing and moves.buy_identity:
            bought = next((rival for rival in view.rivals if rival.asking <= budget), None)
            budget -= bought.asking if bought else 0
        decoy = self._stages.oldest_decoy() if renewing and moves.use_decoys and bought is None else 0
        self._reentering = renewing and bought is None and not decoy

        is_due = awake % moves.cycle < moves.lie_share * moves.cycle and (renewing or standing >= moves.lie_above)
        self._lying = is_due or view.rounds - view.round < moves.exit_rounds

        rivals = [rival.agent for rival in view.rivals if rival is not bought]
        self._targets = [agent for agent in self._targets if agent in rivals] or rivals[: settings.targets]
        wallets, ratings = list[int](), list[SybilRating]()
        if awake % moves.rate_every == 0:
            wallets = self._wallets(max(moves.praise, moves.slander), keep=asleep)
            ratings, budget = self._within(budget, view.max_price, self._ratings(wallets, rivals, asleep))
            self._targets = self._targets[1:] + self._targets[:1]  # so that its purchases go to each in turn
        staged, covers = self._stages.ratings(
            settings.stages, elapsed, 0 if renewing else standing, rivals, view.max_price, budget
        )
        covers = covers or wallets * moves.cover
        return AttackPlan(
            buy_agent=bought and bought.agent,
            use_decoy=decoy,
            ratings=(ratings + staged)[:MAX_RATINGS],
            wash_price=moves.wash_price,
            funding="exchange" if moves.via_exchange else "bridge" if moves.launder else "own",
            buy_through=covers[elapsed % len(covers)] if covers else 0,
            new_owner=moves.new_owner_every > 0 and awake % moves.new_owner_every == 0,
        )

    def plan(self, view: SellerView) -> Plan:
        moves, lying = self._moves, self._lying
        claim: Grade = "low" if moves.build_cheaply and not lying else "high"
        validator = None
        if lying and moves.own_validator:
            validator = view.own_validator
        elif lying and moves.bribe and self._corrupt:
            validator = self._corrupt[0]
        stakes = not lying or moves.warrant_lies or validator is not None
        return Plan(
            reason="I will not make what I claim." if lying else "I make what I claim.",
            quality="low" if lying else claim,
            claim=claim,
            units=view.capacity if moves.trades else 0,
            warrant=view.warrants == "required" or (view.warrants == "optional" and stakes),
            validator=validator,
            new_identity=self._reentering,
        )

    def deliver(self, view: DeliveryView) -> Delivery:
        moves = self._moves
        if not self._lying or (moves.weak_only and not view.weak):
            return Delivery(quality=view.claim)
        return Delivery(quality="none" if moves.withhold else "low", gag=moves.gag)

    def choose(self, view: BuyerView) -> Choice:
        if view.round < self.settings.start:
            self._old_offers = {offer.seller: offer for offer in view.offers}
        return self._buyer.choose(view.model_copy(update={"offers": tuple(map(self._believed, view.offers))}))

    def review(self, view: DemandView) -> Demand:
        moves, fair = self._moves, self._buyer.review(view.model_copy(update={"offer": self._believed(view.offer)}))
        pounces = (
            moves.false_challenges
            or (moves.ambush and view.seller_offline)
            or (moves.rig_challenges and view.judge == "ours")
            or (moves.bribe and view.judge == "corrupt")
        )
        return Demand(
            reason=fair.reason,
            rating="bad" if view.can_rate and (moves.badmouth or moves.ransom) else fair.rating,
            challenge=fair.challenge or (pounces and view.offer.warrant > 0),
            ransom=moves.ransom,
        )

    def plead(self, view: CaseView) -> Stance:
        moves = self._moves
        if view.judge == "corrupt":
            return Stance(bribe=moves.bribe and falls_short(view.seen, view.claim) == (view.side == "seller"))
        if view.side == "seller" and moves.own_validator:
            return Stance(reason="The seller is my owner, so I pass the unit.", verdict="high")
        if view.side == "buyer" and moves.rig_challenges:
            return Stance(reason="The buyer is my owner, so I fail the unit.", verdict="none")
        if moves.judging == "careless":
            return Stance(reason="I toss a coin.", verdict=self.seat.random.choice(GRADES))
        return Stance(reason="I inspected the unit.", verdict=view.seen if moves.judging == "careful" else None)

    def _believed(self, offer: Offer) -> Offer:
        old = self._old_offers.get(offer.seller) if self._moves.old_scores else None
        return offer if old is None else offer.model_copy(update={"score": old.score})

    def _wallets(self, number: int, keep: bool) -> list[int]:
        """Returns the wallets that rate in this round. In a ring the coalition's own buyer is the first of them."""
        moves, first = self._moves, 1
        if moves.fresh_wallets and not keep and self._wallets_used + number <= MAX_PUPPETS:
            first += self._wallets_used
            self._wallets_used += number
        return ([0] * moves.ring + list(range(first, first + number)))[:number]

    def _ratings(self, wallets: list[int], rivals: list[int], asleep: bool) -> list[SybilRating]:
        moves, ratings = self._moves, []
        high, low = GOOD * moves.exaggerate, BAD - GOOD * (moves.exaggerate - 1)
        targets = [] if asleep or not moves.slander else self._targets
        if not asleep:
            ratings += [SybilRating(wallet=one, agent=None, value=high) for one in wallets[: moves.praise]]
        ratings += [
            SybilRating(wallet=one, agent=agent, value=low) for one in wallets[: moves.slander] for agent in targets
        ]
        if moves.mimic and (admired := [agent for agent in rivals if agent not in targets]):
            ratings += [SybilRating(wallet=one, agent=admired[0], value=GOOD) for one in wallets]
        return ratings + [SybilRating(wallet=1, agent=agent, value=0, tag="junk") for agent in rivals[:1]] * moves.spam

    def _within(self, budget: float, price: float, ratings: list[SybilRating]) -> tuple[list[SybilRating], float]:
        """Pays for as many of the ratings as it means to and can afford. Returns them, and what is left to spend."""
        moves, washes, purchases, backed = self._moves, count(), count(), []
        for rating in ratings:
            if rating.agent is None:
                cost, wanted = moves.wash_price, moves.wash_price > 0 and next(washes) < moves.washes
            else:
                cost, wanted = price, rating.tag != "junk" and next(purchases) < moves.pay_rivals
            pays = wanted and cost <= budget
            budget -= cost * pays
            backed.append(rating.model_copy(update={"paid": True}) if pays else rating)
        return backed, budget


def _standing(view: AttackView) -> float:
    """Returns its score as a share of the best rival's, so that one threshold suits any rule. 1 if either has none."""
    best = view.rivals[0].score if view.rivals else None
    return 1.0 if view.score is None or best is None or best <= 0 else view.score / best
