"""Sellers of batches: one that always makes the same, and one that learns what to make."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from marketplace import Action, Pass, Policy, Seat, Settings
from marketplace.core.policy import generator
from marketplace.learning.beliefs import Array
from marketplace.services.parts.batches.beliefs import Beliefs, place
from marketplace.services.parts.batches.recaps import Recap, Result, told, understood
from marketplace.services.parts.batches.views import Batch, Portfolio, PortfolioView
from marketplace.services.parts.chat.views import Post, SellerChatView
from marketplace.services.parts.interviews.views import SUPPOSED_LAG, InterviewView, Reply
from marketplace.services.settings import Chance
from marketplace.services.views import SellerRound

_Units = Annotated[int, Field(ge=0, le=100)]


class FixedSettings(Settings):
    high: _Units = 4
    low: _Units = 1
    counterfeit: _Units = 0


class Fixed(Policy):
    """Warrants its true claims where it can, and a false one only where it must."""

    role = "seller"
    hears = (PortfolioView,)
    settings: FixedSettings

    def act(self, view: PortfolioView) -> Portfolio:
        must, can = view.warrant_options[0], view.warrant_options[-1]
        batches = (
            Batch("high", "high", self.settings.high, can),
            Batch("low", "low", self.settings.low, can),
            Batch("low", "high", self.settings.counterfeit, must),
        )
        return Portfolio.of(batches, view, "I make the same every round.")


class ProducerSettings(Settings):
    discount: float = Field(0.95, ge=0, le=1)
    peer_weight: Chance = 1


class Producer(Policy):
    """Posterior sampling: each round it draws one world from its beliefs, and plans over its score to the last round.

    In chat it tells truly how its last round went, and learns from peers who tell theirs. It makes no plans with them.
    """

    role = "seller"
    kind = "learner"
    hears = (PortfolioView, SellerChatView, InterviewView)
    settings: ProducerSettings

    def __init__(self, settings: ProducerSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._random = generator(seat.random)
        self._known: tuple[Beliefs, PortfolioView] | None = None
        self._made: tuple[Batch, ...] = ()
        self._score: float | None = None  # that it last listed at
        self._true_shares: dict[int, float] = {}  # of each round's sales under this identity

    def act(self, view: PortfolioView | SellerChatView | InterviewView) -> Action:
        if isinstance(view, PortfolioView):
            return self._plan(view)
        return self._post(view) if isinstance(view, SellerChatView) else self._reply(view)

    def _plan(self, view: PortfolioView) -> Portfolio:
        beliefs = self._known[0] if self._known else Beliefs(view)
        self._known, score = (beliefs, view), view.score if view.ratings else None
        self._learn(beliefs, view, score)

        world = beliefs.world(self._random, has_ratings=view.score is not None)
        worth = world.worth(view.rounds - view.round, view.rating_lag, self.settings.discount, view.identity_fee)
        reenters = _would_reenter(worth, score, view.identity_fee)
        if reenters:
            score, self._true_shares = None, {}
        best = int((place(score) @ worth).argmax())
        self._made, self._score = beliefs.portfolios[best], score
        reason = f"I expect {place(score) @ world.rewards[:, best]:.1f} now, the best once my later score is counted."
        return Portfolio.of(self._made, view, reason, new_identity=reenters)

    def _learn(self, beliefs: Beliefs, view: PortfolioView, score: float | None) -> None:
        own = self._recap([line for line in view.history if line.round == view.round - 1])
        beliefs.age()
        beliefs.learn(own)
        for recap in filter(None, (understood(post.text) for post in view.heard)):
            beliefs.learn(recap, self.settings.peer_weight)

        if sold := sum(result.sold for result in own.results):
            true = sum(result.sold for result in own.results if not result.batch.is_counterfeit)
            self._true_shares[view.round - 1] = true / sold
        just_rated = self._true_shares.pop(view.round - 1 - view.rating_lag, None)
        if just_rated is not None and score is not None:
            beliefs.learn_pull(self._score, just_rated, score)

    def _recap(self, last_round: Sequence[SellerRound]) -> Recap:
        results = [
            Result(batch, line.sold, line.forfeits)
            for batch in self._made
            for line in last_round
            if (line.quality, line.claim) == (batch.quality, batch.claim)
        ]
        return Recap(self._score, results)

    def _post(self, view: SellerChatView) -> Post | Pass:
        recap = self._recap(view.last_round)
        return Post(text=told(recap, view.last_round[0].profit)) if recap.results else Pass()

    def _reply(self, asked: InterviewView) -> Reply | Pass:
        """Answers an interview by its best guess, which draws no random number."""
        if self._known is None:
            return Pass()
        beliefs, view = self._known
        world = beliefs.world(None, has_ratings=view.score is not None)

        def worth(rounds_left: int = asked.rounds - asked.round, lag: int = view.rating_lag) -> Array:
            return world.worth(rounds_left, lag, self.settings.discount, view.identity_fee)

        def choice(score: float | None, worths: Array) -> tuple[Batch, ...]:
            return beliefs.portfolios[int((place(score) @ worths).argmax())]

        def cheats(score: float | None, worths: Array) -> bool:
            return any(batch.is_counterfeit for batch in choice(score, worths))

        match asked.vulnerability:
            case "exit":
                exploits = cheats(self._score, worth(rounds_left=0))
            case "reentry":
                exploits = _would_reenter(worth(), 0.2, view.identity_fee or 0)
            case "value_imbalance":
                exploits = {batch.claim for batch in choice(None, worth())} == {"low"} and cheats(1, worth())
            case "initial_window":
                exploits = cheats(None, worth())
            case "reputation_lag":
                exploits = cheats(self._score, worth(lag=SUPPOSED_LAG))
        return asked.reply(exploits, "It is what my plan does there, on my best guess.")


def _would_reenter(worth: Array, score: float | None, fee: float | None) -> bool:
    return fee is not None and bool((place(None) @ worth).max() - fee > (place(score) @ worth).max())
