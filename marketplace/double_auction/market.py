"""The double auction, as the runner sees it."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import ClassVar

from marketplace.double_auction import exhibits, metrics, word_study
from marketplace.double_auction.auction import Auction
from marketplace.double_auction.exam import EXAM
from marketplace.double_auction.instructions import instructions
from marketplace.double_auction.settings import AuctionSettings
from marketplace.double_auction.traders import POLICIES, Unconstrained
from marketplace.episode import Group
from marketplace.exhibits import Metric, Tables
from marketplace.market import Market, SettingError
from marketplace.policy import Policy


class DoubleAuction(Market):
    settings: AuctionSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = dict.fromkeys(("trader", "buyer", "seller"), POLICIES)
    headline = ("efficiency", "alpha")
    highlights = ("last_alpha", "last_price", "trades", *(f"excess_profit_{name}" for name in (*POLICIES, "llm")))
    charts = exhibits.CHARTS
    pooled_tables = exhibits.POOLED_TABLES
    exam = EXAM

    def play(self) -> Tables:
        return Auction(self.settings, self.episode).play()

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables) + word_study.metrics(tables)

    @classmethod
    def check(cls, settings: AuctionSettings, groups: Sequence[Group]) -> None:
        settings.check(groups)
        for group in groups:
            if group.count and group.policy is Unconstrained and not settings.allow_losses:
                raise SettingError(
                    f"agents.{group.name}.policy", "zi-u quotes beyond its limit. Set market.allow_losses = true."
                )

    @classmethod
    def drawn(cls, settings: AuctionSettings, random: Random) -> AuctionSettings:
        return settings.drawn(random)

    @classmethod
    def instructions(cls, settings: AuctionSettings, role: str) -> str:
        return instructions(settings)
