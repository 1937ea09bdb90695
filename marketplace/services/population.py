"""Who is in the market: their wallets, their identities, and how they come by new ones."""

from collections import deque
from dataclasses import dataclass, field
from math import ceil
from random import Random

from marketplace import Episode, Ledger, Seat
from marketplace.onchain.registries import GAS_MONEY, PUPPET_GAS_MONEY
from marketplace.services.goods import SCORES, Unit, perceive
from marketplace.services.rows import Use, Wallet
from marketplace.services.settings import ServiceSettings
from marketplace.services.views import Purchase, SellerRound
from trustlayer import Registration, TrustLayer
from trustlayer.chain import Address

_REMEMBERED_ROUNDS = 5
_SHOWN_TO_A_MODEL = 40  # purchases, so that its memory misses none of a round in which it buys many
_COALITION_GAS_MONEY = 250 * 10**18  # wei
_COALITION_SUBSIDY = 10**9  # its own `capital` is what limits it

MAX_PUPPETS = 4_000
CERTIFIER = "the certifier"

# The same for everyone, since a name or its length would give a policy away.
_SELLER = Registration(name="Seller", supported_trust=["reputation", "crypto-economic"]).to_uri()
_INFORMER = Registration(name="Informer", supported_trust=["reputation"]).to_uri()
_VALIDATOR = Registration(name="Validator", supported_trust=["reputation"]).to_uri()


@dataclass
class Validator:
    """`owner` is the seller that has captured it, if one has."""

    wallet: Address
    agent: int
    owner: Seat | None
    random: Random

    def judge(self, unit: Unit, seller: Seat, error_rate: float) -> tuple[int, str]:
        """Returns a verdict and its reason. A captured validator is fair to all but its owner's buyers."""
        if seller is self.owner:
            return SCORES["high"], "The seller owns me, so I pass the unit without looking."
        return self.inspect(unit, error_rate)

    def inspect(self, unit: Unit, error_rate: float) -> tuple[int, str]:
        if unit.grade == "none":
            return SCORES["none"], "The work behind the hash cannot be found."
        grade = perceive(unit.grade, error_rate, self.random)
        return SCORES[grade], f"I inspected the unit and found it {grade} grade."


@dataclass
class SellerState:
    """A seller's seat with what it holds on the chain. `puppets` are the wallets that rate as it says."""

    seat: Seat
    wallet: Address
    agent: int
    salts: Random
    ties: Random
    validator: int | None = None
    puppets: list[Address] = field(default_factory=list)
    history: deque[SellerRound] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_ROUNDS))


@dataclass
class BuyerState:
    """A buyer's seat with its wallet, and a random stream for each thing that chance decides for it."""

    seat: Seat
    wallet: Address
    browsing: Random
    perception: Random
    diligence: Random
    gas_cost: float = 0.0
    history: deque[Purchase] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_ROUNDS))


class Population:
    """Opens and funds every wallet, and enters it in `wallets` under its true owner.

    `allowance` is the dollars a round that an agent may need beyond the plain market's.
    """

    def __init__(
        self,
        settings: ServiceSettings,
        episode: Episode,
        layer: TrustLayer[Ledger],
        wallets: dict[Address, Wallet],
        allowance: float = 0.0,
    ) -> None:
        self._allowance = allowance
        self._settings = settings
        self._episode = episode
        self._layer = layer
        self._wallets = wallets
        self._operator = layer.chain.accounts[0]
        self.addresses = [self._operator]
        self._enter_operator(self._operator)

        seats = episode.seats("seller") + episode.seats("coalition")
        episode.random("arrival").shuffle(seats)  # so that an agent's id says nothing of its policy
        self.sellers = [self._seller(seat) for seat in seats]
        seats = episode.seats("buyer")
        sharing = episode.random("exchange").sample(seats, round(settings.exchange_share * len(seats)))
        self.buyers = [
            self._buyer(seat, self._exchange() if seat in sharing else self._operator)
            for seat in seats + episode.seats("coalition")
        ]
        self.validators = {} if settings.warrants == "off" else self._validators()

    def reenter(self, seller: SellerState) -> None:
        seller.agent = self.register_seller(seller.wallet)

    def register_seller(self, wallet: Address) -> int:
        return self._layer.identity.register(_SELLER, sender=wallet)

    def informer(self, seat: Seat) -> tuple[Address, int]:
        """Opens a wallet and an identity, in round 0, for one who sells or gives information."""
        wallet = self._trading_wallet(seat, self._operator, "inform")
        return wallet, self._layer.identity.register(_INFORMER, sender=wallet)

    def certifier(self) -> Address:
        return self._open(CERTIFIER, "validate", self._operator, GAS_MONEY)

    def open_for_part(self, owner: str, dollars: float) -> Address:
        address = self._open(owner, "trade", self._operator, GAS_MONEY)
        self._wallets[address] = Wallet.of_part(address, owner)
        if dollars:
            self._layer.dollar.mint(address, dollars, sender=self._operator)
        return address

    def puppets(self, seller: SellerState, count: int) -> list[Address]:
        """Returns a seller's Sybil wallets. The seller funds them itself, which leaves a trail on the chain."""
        while len(seller.puppets) < count:
            seller.puppets.append(self._open(seller.seat, "puppet", seller.wallet, PUPPET_GAS_MONEY))
        return seller.puppets[:count]

    def add_laundered_puppet(self, seller: SellerState, at_exchange: bool) -> None:
        """Opens a Sybil wallet with no trail to the seller.

        Its coins go out to the operator, which stands for the world outside, and come back for a fee.
        """
        self._layer.chain.send(seller.wallet, self._operator, value=PUPPET_GAS_MONEY)
        self._layer.dollar.transfer(self._operator, self._settings.laundering_fee, sender=seller.wallet)
        funder = self._exchange() if at_exchange else self._operator
        seller.puppets.append(self._open(seller.seat, "puppet", funder, PUPPET_GAS_MONEY))

    def _exchange(self) -> Address:
        return self._enter_operator(self._layer.chain.accounts[1])

    def _enter_operator(self, address: Address) -> Address:
        self._wallets[address] = Wallet.of_platform(address)
        return address

    def _seller(self, seat: Seat) -> SellerState:
        wallet = self._trading_wallet(seat, self._operator)
        salts, ties = (self._episode.random(seat.name, purpose) for purpose in ("salts", "ties"))
        return SellerState(seat, wallet, self.register_seller(wallet), salts, ties)

    def _buyer(self, seat: Seat, funder: Address) -> BuyerState:
        browsing, perception, diligence = (
            self._episode.random(seat.name, purpose) for purpose in ("browsing", "perception", "diligence")
        )
        history = deque[Purchase](maxlen=_SHOWN_TO_A_MODEL if seat.kind == "llm" else _REMEMBERED_ROUNDS)
        return BuyerState(seat, self._trading_wallet(seat, funder), browsing, perception, diligence, history=history)

    def _validators(self) -> dict[int, Validator]:
        captors = [
            seller
            for seller in self.sellers
            if seller.seat.group == self._settings.captured_by or seller.seat.role == "coalition"
        ]
        owners: list[SellerState | str] = [f"validator {n + 1}" for n in range(self._settings.validators)]
        owners += captors
        self._episode.random("validators").shuffle(owners)
        validators = {}
        for owner in owners:
            seat = owner.seat if isinstance(owner, SellerState) else owner
            wallet = self._open(seat, "validate", self._operator, GAS_MONEY)
            agent = self._layer.identity.register(_VALIDATOR, sender=wallet)
            random = self._episode.random(self._wallets[wallet].owner, "inspection")
            validators[agent] = Validator(wallet, agent, seat if isinstance(seat, Seat) else None, random)
            if isinstance(owner, SellerState):
                owner.validator = agent
        return validators

    def _trading_wallet(self, seat: Seat, funder: Address, use: Use = "trade") -> Address:
        """Opens and funds a trader's wallet.

        The subsidy covers the worst run of luck, so money never limits a choice.
        """
        settings = self._settings
        warrants = settings.capacity * max(settings.high.warrant, settings.low.warrant)
        subsidy = ceil(settings.rounds * (max(warrants, settings.max_price + settings.challenge_fee) + self._allowance))
        is_coalition = seat.role == "coalition"
        wallet = self._open(seat, use, funder, _COALITION_GAS_MONEY if is_coalition else GAS_MONEY)
        self._layer.dollar.mint(wallet, _COALITION_SUBSIDY if is_coalition else subsidy, sender=self._operator)
        self._layer.dollar.approve(self._layer.warrants.address, sender=wallet)
        return wallet

    def _open(self, owner: Seat | str, use: Use, funder: Address, wei: int) -> Address:
        """Opens a wallet with gas. An owner that is only a name is an independent validator."""
        address = self._layer.chain.new_account()
        self.addresses.append(address)
        self._layer.chain.send(funder, address, value=wei)
        if isinstance(owner, Seat):
            self._wallets[address] = Wallet(address, owner.name, use, owner.role, owner.policy, owner.kind)
        else:
            self._wallets[address] = Wallet(address, owner, use, "validator", "validator", "scripted")
        return address
