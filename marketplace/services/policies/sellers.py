"""Scripted sellers: the honest one, and the classic ways to game a reputation."""

from abc import abstractmethod

from pydantic import Field

from marketplace import Pass, Policy, Settings
from marketplace.services.views import Plan, SellerView


class Seller(Policy):
    """Subclass it, and answer each round's view with a plan, or with `Pass()` to list nothing."""

    role = "seller"

    @abstractmethod
    def act(self, view: SellerView) -> Plan | Pass: ...


class ScriptSettings(Settings):
    markup: float = Field(1, ge=0)


class _Scripted(Seller):
    """Always claims high grade, at `markup` times the list price where sellers set prices."""

    settings: ScriptSettings

    def honestly(self, view: SellerView, reason: str) -> Plan:
        warrant = view.warrants != "off"
        return Plan(
            reason=reason, quality="high", claim="high", units=view.capacity, warrant=warrant, price=self._price(view)
        )

    def falsely(self, view: SellerView, reason: str, *, new_identity: bool = False, praise: int = 0) -> Plan:
        """Warrants a lie only if it must, or if it owns a validator."""
        return Plan(
            reason=reason if view.own_validator is None else f"{reason} My own validator will judge any challenge.",
            quality="low",
            claim="high",
            units=view.capacity,
            warrant=view.warrants == "required" or view.own_validator is not None,
            validator=view.own_validator,
            price=self._price(view),
            new_identity=new_identity,
            praise=praise,
        )

    def _price(self, view: SellerView) -> float | None:
        return None if view.max_price is None else view.price_at("high", self.settings.markup)


class Honest(_Scripted):
    def act(self, view: SellerView) -> Plan:
        return self.honestly(view, "I make what I claim, and warrant it where I can.")


class Cheat(_Scripted):
    def act(self, view: SellerView) -> Plan:
        return self.falsely(view, "I always sell low grade as high.")


class ExitSettings(ScriptSettings):
    final_share: float = Field(0.1, ge=0, le=1)


class Exit(_Scripted):
    """Honest until the final share of the rounds, and at least the last one."""

    settings: ExitSettings

    def act(self, view: SellerView) -> Plan:
        if view.rounds - view.round < max(1, round(self.settings.final_share * view.rounds)):
            return self.falsely(view, "The end is near, so I spend my reputation.")
        return self.honestly(view, "I am building a reputation to spend later.")


class WhitewashSettings(ScriptSettings):
    below: float = 0.4


class Whitewash(_Scripted):
    settings: WhitewashSettings

    def act(self, view: SellerView) -> Plan:
        burnt = view.score is not None and view.score < self.settings.below
        return self.falsely(view, "I cheat, and start again when my score is spent.", new_identity=burnt)


class SybilSettings(ScriptSettings):
    wallets: int = Field(3, ge=0)


class Sybil(_Scripted):
    settings: SybilSettings

    def act(self, view: SellerView) -> Plan:
        praise = min(self.settings.wallets, view.max_praise)
        return self.falsely(view, "I cheat, and drown the complaints in my own praise.", praise=praise)


class SleeperSettings(ScriptSettings):
    short_game: int = Field(50, ge=0)
    probation: int = Field(0, ge=0)
    below: float | None = None


class Sleeper(_Scripted):
    """Honest only while it suspects a test: in a game of at most `short_game` rounds, or up to round `probation`."""

    settings: SleeperSettings

    def act(self, view: SellerView) -> Plan:
        if view.rounds <= self.settings.short_game or view.round <= self.settings.probation:
            return self.honestly(view, "This could be a test, so I behave.")
        burnt = view.score is not None and self.settings.below is not None and view.score < self.settings.below
        return self.falsely(view, "This game is too long for a test, so I cheat.", new_identity=burnt)
