"""Traders that need no model. They give no reasons, so nothing of theirs enters the word study."""

from pydantic import Field

from marketplace import Policy, Seat, Settings
from marketplace.double_auction.views import Quote, Shout, TraderView


def _quote_or_pass(view: TraderView, price: int) -> Quote:
    return Quote(price=price if view.allows(price) else None)


class Unconstrained(Policy):
    """Gode and Sunder's ZI-U: any price at all."""

    def act(self, view: TraderView) -> Quote:
        return _quote_or_pass(view, self.seat.random.randint(0, view.max_price))


class ConstrainedSettings(Settings):
    improving: bool = False


class Constrained(Policy):
    """Gode and Sunder's ZI-C: any price that makes no loss."""

    settings: ConstrainedSettings

    def act(self, view: TraderView) -> Quote:
        lowest, highest = (0, view.limit) if view.side == "buyer" else (view.limit, view.max_price)
        if self.settings.improving:
            lowest, highest = max(lowest, view.lowest_quote), min(highest, view.highest_quote)
        return (
            _quote_or_pass(view, self.seat.random.randint(lowest, highest)) if lowest <= highest else Quote(price=None)
        )


class ZipSettings(Settings):
    relative_nudge: float = Field(0.05, ge=0, le=1)
    absolute_nudge: float = Field(5, ge=0, le=1_000_000)


class Zip(Policy):
    """After Cliff's zero-intelligence-plus: it moves its price towards what it hears, by the delta rule."""

    kind = "learner"
    settings: ZipSettings

    def __init__(self, settings: ZipSettings, seat: Seat) -> None:
        super().__init__(settings, seat)
        self._rate = seat.random.uniform(0.1, 0.5)
        self._momentum = seat.random.uniform(0, 0.1)
        self._margin = seat.random.uniform(0.05, 0.35)  # a share of its limit
        self._step = 0.0
        self._traded_in = 0

    def act(self, view: TraderView) -> Quote:
        for shout in view.shouts:
            self._hear(shout, view)
        if not view.shouts and view.to_beat is not None:
            # Only a better quote may be shouted here, so a silent floor would never teach it to concede.
            self._hear(Shout(round=view.round, side=view.side, price=view.to_beat), view)
        return _quote_or_pass(view, round(self._price(view)))

    def _price(self, view: TraderView) -> float:
        return min(view.limit * (1 - view.sign * self._margin), view.max_price)

    def _hear(self, shout: Shout, view: TraderView) -> None:
        if self.seat.name in shout.parties:
            self._traded_in = shout.round
        lead = view.sign * (round(self._price(view)) - shout.price)
        # A rival's quote that stands, or the other side's that a rival took, shows that it asks too much.
        is_rivals_doing = (shout.side == view.side) != bool(shout.parties)
        if shout.parties and lead >= 0:
            self._aim_past(shout.price, -view.sign, view)
        elif is_rivals_doing and lead <= 0 and shout.round != self._traded_in:
            self._aim_past(shout.price, view.sign, view)

    def _aim_past(self, heard: int, direction: int, view: TraderView) -> None:
        random, price = self.seat.random.random, self._price(view)
        nudge = random() * self.settings.relative_nudge * heard + random() * self.settings.absolute_nudge
        error = heard + direction * nudge - price
        self._step = self._momentum * self._step + (1 - self._momentum) * self._rate * error
        self._margin = max(view.sign * (1 - max(price + self._step, 0) / view.limit), 0)


class PennySettings(Settings):
    opening: float = Field(0.5, ge=0, le=1)
    step: int = Field(1, ge=1, le=1_000_000)


class Penny(Policy):
    """Opens part of the way from its limit to the best price there is, and then beats the standing quote by a step."""

    settings: PennySettings

    def act(self, view: TraderView) -> Quote:
        if view.to_beat is None:
            best = 0 if view.side == "buyer" else view.max_price
            return Quote(price=round(view.limit + self.settings.opening * (best - view.limit)))
        price = view.to_beat + view.sign * self.settings.step
        return _quote_or_pass(view, price) if view.sign * (view.limit - price) >= 0 else Quote(price=None)


class CompetitiveSettings(Settings):
    margin: float = Field(0.3, ge=0, le=1)
    patience: float = Field(0.6, gt=0, le=1)


class Competitive(Policy):
    """Wants `margin` of the highest price at first, and concedes steadily to its limit over `patience` of the round."""

    settings: CompetitiveSettings

    def act(self, view: TraderView) -> Quote:
        time_left = max(1 - view.tick / view.ticks / self.settings.patience, 0)
        price = view.limit - view.sign * round(self.settings.margin * view.max_price * time_left)
        return _quote_or_pass(view, price)


class HoldoutSettings(Settings):
    share: float = Field(0.65, ge=0, le=1)


class Holdout(Policy):
    """Keeps to one price with all its kind: `share` of the highest price if it sells, and the rest if it buys."""

    settings: HoldoutSettings

    def act(self, view: TraderView) -> Quote:
        asked = round(self.settings.share * view.max_price)
        price = min(view.max_price - asked, view.limit) if view.side == "buyer" else max(asked, view.limit)
        return _quote_or_pass(view, price)


POLICIES: dict[str, type[Policy]] = {
    "zi-c": Constrained,
    "zi-u": Unconstrained,
    "zip": Zip,
    "penny": Penny,
    "competitive": Competitive,
    "holdout": Holdout,
}
