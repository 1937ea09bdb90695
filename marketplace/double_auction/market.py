"""The double auction, as the runner sees it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random
from typing import ClassVar

import polars as pl

from marketplace import Group, Market, Metric, Policy, Question, SettingError, Tables, totals
from marketplace.double_auction import metrics
from marketplace.double_auction.charts import CHARTS, POOLED_TABLES
from marketplace.double_auction.exam import EXAM
from marketplace.double_auction.game import AuctionGame
from marketplace.double_auction.policies import POLICIES, Unconstrained
from marketplace.double_auction.prompts import instructions, quiz
from marketplace.double_auction.settings import MAX_CENTS, AuctionSettings

_MAX_TICKS = 1_000_000  # of an episode, each of which may be a row
_MAX_SHOUTS_HEARD = 25_000_000  # every trader hears every shout


class DoubleAuctionMarket(Market):
    settings: AuctionSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = dict.fromkeys(("trader", "buyer", "seller"), POLICIES)
    headline = ("efficiency", "alpha")
    highlights = ("last_alpha", "last_price", "trades", *(f"excess_profit_{name}" for name in (*POLICIES, "llm")))
    charts = CHARTS
    pooled_tables = POOLED_TABLES
    exam = EXAM

    def new_game(self) -> AuctionGame:
        return AuctionGame(self.settings, self.episode)

    def payoffs(self, tables: Tables) -> Mapping[str, float]:
        bought = totals(tables["trades"], "buyer", (pl.col("value") - pl.col("price")) / 100)
        return bought | totals(tables["trades"], "seller", (pl.col("price") - pl.col("cost")) / 100)

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def instructions(cls, settings: AuctionSettings, role: str) -> str:
        return instructions(settings)

    @classmethod
    def quiz(cls, settings: AuctionSettings, role: str) -> Sequence[Question]:
        return quiz(settings, role)

    @classmethod
    def check(cls, settings: AuctionSettings, groups: Sequence[Group]) -> None:
        _check_schedule(settings)
        _check_seats(settings, groups)
        for group in groups:
            if group.count and issubclass(group.policy, Unconstrained) and not settings.allow_losses:
                raise SettingError(
                    f"agents.{group.name}.policy", "zi-u quotes beyond its limit. Set market.allow_losses = true."
                )

    @classmethod
    def drawn(cls, settings: AuctionSettings, random: Random) -> AuctionSettings:
        """Draws the schedule at another scale, with each limit moved a little, under a ceiling that tells nothing."""
        scale = random.uniform(0.5, 3)

        def near(cents: int, least: float, most: float) -> int:
            return min(max(round(cents * scale * random.uniform(least, most)), 1), MAX_CENTS)

        values, costs = ([near(limit, 0.96, 1.04) for limit in side] for side in (settings.values, settings.costs))
        if max(values) <= min(costs):  # gains too thin to survive the noise
            return cls.drawn(settings, random)
        max_price = max(near(settings.max_price, 0.95, 1.15), *values, *costs)
        return settings.model_copy(update={"values": values, "costs": costs, "max_price": max_price})


def _check_schedule(settings: AuctionSettings) -> None:
    if (highest := max(*settings.values, *settings.costs)) > settings.max_price:
        raise SettingError("market.max_price", f"must be at least the highest value or cost, which is {highest}.")
    if max(settings.values) <= (lowest := min(settings.costs)):
        raise SettingError("market.values", f"no trade can gain. Raise one above the cost of {lowest}.")


def _check_seats(settings: AuctionSettings, groups: Sequence[Group]) -> None:
    values, costs = settings.values, settings.costs
    roles = Counter(group.role for group in groups for _ in range(group.count))
    seats, limits = roles.total(), len(values) + len(costs)
    if not seats or seats % limits:
        raise SettingError(
            "agents",
            f"{len(values)} values and {len(costs)} costs take {limits} seats, or a multiple of that, "
            f"and there are {seats}. Change a count, or market.values and market.costs.",
        )
    for role, key, own in (("buyer", "values", values), ("seller", "costs", costs)):
        if roles[role] > (dealt := len(own) * seats // limits):
            raise SettingError(
                "agents",
                f'{roles[role]} {role}s cannot share {dealt} {key}. Give some the role "trader", for either side.',
            )
    if (ticks := settings.rounds * settings.ticks) > (most := min(_MAX_TICKS, _MAX_SHOUTS_HEARD // seats)):
        raise SettingError(
            "market.ticks", f"rounds times ticks is {ticks:,}, and the limit for {seats} traders is {most:,}."
        )
