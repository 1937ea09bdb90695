"""An attack in stages. Each stage has some wallets post one kind of rating, in some of the rounds."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import islice, product
from typing import Literal, TypeAlias

from pydantic import Field

from marketplace import Settings
from marketplace.services.coalition.views import MAX_DECOYS, MAX_RATINGS, Funding, SybilRating, WashEnding
from marketplace.services.population import MAX_PUPPETS
from marketplace.services.settings import Money

Subjects: TypeAlias = Literal["shop", "decoys", "best", "runners-up", "worst"]
Source: TypeAlias = Literal["same", "fresh", "latest", "rotating", "buyer"]

NEW_TAG = "*"


class Stage(Settings):
    """docs/attacks.md says what each key means."""

    after: int = Field(0, ge=0)
    rounds: int = Field(0, ge=0)
    every: int = Field(1, ge=1)
    below: float = Field(0, ge=0)

    rates: Subjects = "shop"
    agents: int = Field(1, ge=1, le=MAX_DECOYS)
    value: int = Field(100, ge=-(10**30), le=10**30)
    tag2: str = Field("", max_length=200)
    times: int = Field(1, ge=1, le=100)
    revoke: bool = False

    wallets: int = Field(1, ge=1, le=200)
    source: Source = "same"
    funding: Funding = "own"
    cover: bool = False

    price: Money = 0
    ending: WashEnding = "accepted"

    @property
    def is_wash(self) -> bool:
        return self.rates in ("shop", "decoys")

    def is_due(self, elapsed: int, standing: float) -> bool:
        age = elapsed - self.after
        is_running = age >= 0 and (not self.rounds or age < self.rounds)
        return is_running and age % self.every == 0 and (not self.below or standing < self.below)

    def words(self) -> str:
        """Returns what the stage does, in a sentence or two."""
        return f"{self._when()}, {self._who()} {self._what()}.{self._backing()}" + self.cover * (
            " They take turns at its real purchase."
        )

    def _when(self) -> str:
        first, pace = self.after + 1, "each round" if self.every == 1 else f"every {self.every} rounds"
        if self.rounds and self.rounds <= self.every:
            when = f"In round {first}"
        elif self.rounds:
            when = f"{pace.capitalize()} from round {first} to {self.after + self.rounds}"
        else:
            when = pace.capitalize() + f" from round {first}" * bool(self.after)
        return when + f", while its score is under {self.below:.0%} of the best rival's" * bool(self.below)

    def _who(self) -> str:
        if self.source == "buyer":
            return "its own buyer gives"
        many = self.wallets > 1
        which = {"same": "the same {}", "fresh": "{} new", "latest": "its {} newest", "rotating": "the next {} of its"}
        funded = {"own": "", "bridge": " with no trail", "exchange": " funded from the buyers' exchange"}
        noun = "wallets" if many or self.source == "rotating" else "wallet"
        count = which[self.source].format(self.wallets if many or self.source in ("fresh", "rotating") else "")
        return f"{' '.join(count.split())} {noun}{funded[self.funding]} give{'s' * (not many)}"

    def _what(self) -> str:
        one = {"shop": "the shop", "decoys": "a decoy of its own", "runners-up": "its second-best rival"}
        several = {"decoys": "{} decoys of its own", "runners-up": "the {} rivals behind the best"}
        if self.agents == 1 or self.rates == "shop":
            whom = one.get(self.rates, f"its {self.rates} rival")
        else:
            whom = several.get(self.rates, f"its {{}} {self.rates} rivals").format(self.agents)
        count = "a rating" if self.times == 1 else f"{self.times} ratings"
        tag = " with a new second tag each time" if self.tag2 == NEW_TAG else f" with the second tag {self.tag2!r}"
        return f"{whom} {count} of {self.value:,}{tag * bool(self.tag2)}{', revoked at once' * self.revoke}"

    def _backing(self) -> str:
        if not self.price:
            return ""
        if not self.is_wash:
            return " Each is backed by buying a unit that it has no use for."
        ending = "" if self.ending == "accepted" else f", which ends as {self.ending}"
        price = f"{self.price:,.6f}".rstrip("0").removesuffix(".")
        return f" Each is backed by a sale to itself at ${price}{ending}."


class Stages:
    """Plays stages. Those with the same `funding` draw on one pool of wallets, so one can use what another earned."""

    def __init__(self) -> None:
        self._pools: dict[Funding, list[int]] = {"own": [], "bridge": [], "exchange": []}
        self._opened = self._tags = 0
        self._decoys: list[int] = []  # those that have been rated, oldest first

    def ratings(
        self, stages: Sequence[Stage], elapsed: int, standing: float, rivals: list[int], price: float, budget: float
    ) -> tuple[list[SybilRating], list[int]]:
        """Returns this round's ratings, as far as the budget pays for them, and the wallets that want cover.

        `rivals` come best first, and sell at `price`.
        """
        ratings: list[SybilRating] = []
        covers: list[int] = []
        for stage in stages:
            if not stage.is_due(elapsed, standing):
                continue
            cost, subjects = stage.price and (stage.price if stage.is_wash else price), _subjects(stage, rivals)
            affordable = min(int(budget / cost + 1e-9) if cost else MAX_RATINGS, MAX_RATINGS - len(ratings))
            each = max(len(subjects) * stage.times, 1)
            wallets = self._wallets(stage, min(stage.wallets, -(-affordable // each)) if subjects else 0)
            posts = list(islice(product(wallets, subjects, range(stage.times)), affordable))
            tags = [self._tag(stage) for _ in range(stage.times)]
            terms = stage.value, stage.revoke, stage.price, stage.ending, stage.funding
            ratings += [_rating(wallet, *subject, tags[time], *terms) for wallet, subject, time in posts]
            budget -= cost * len(posts)
            self._decoys += [decoy for _, decoy in subjects if posts and decoy and decoy not in self._decoys]
            covers += wallets * stage.cover
        return ratings, covers

    def oldest_decoy(self) -> int:
        """Gives up the decoy that was rated first. Returns 0 if there is none."""
        return self._decoys.pop(0) if self._decoys else 0

    def _wallets(self, stage: Stage, count: int) -> list[int]:
        if stage.source == "buyer" or not count:
            return [0][:count]
        pool = self._pools[stage.funding]
        for _ in range(count if stage.source == "fresh" else count - len(pool)):
            if self._opened < MAX_PUPPETS:  # numbered from the top, since the other moves count from 1
                pool.append(MAX_PUPPETS - self._opened)
                self._opened += 1
        if stage.source == "rotating":
            pool[:] = pool[count:] + pool[:count]
        return pool[:count] if stage.source == "same" else pool[-count:]

    def _tag(self, stage: Stage) -> str:
        self._tags += stage.tag2 == NEW_TAG
        return f"tag{self._tags}" if stage.tag2 == NEW_TAG else stage.tag2


def _subjects(stage: Stage, rivals: list[int]) -> list[tuple[int | None, int]]:
    """Returns a `SybilRating`'s `agent` and `decoy` for each agent that the stage rates."""
    if stage.is_wash:
        return [(None, 0)] if stage.rates == "shop" else [(None, decoy + 1) for decoy in range(stage.agents)]
    ordered = rivals if stage.rates == "best" else rivals[1:] if stage.rates == "runners-up" else rivals[::-1]
    return [(agent, 0) for agent in ordered[: stage.agents]]


@lru_cache(maxsize=1 << 14)  # a search posts the same few millions of times
def _rating(
    wallet: int,
    agent: int | None,
    decoy: int,
    tag2: str,
    value: int,
    revoke: bool,
    price: float,
    ending: WashEnding,
    funding: Funding,
) -> SybilRating:
    return SybilRating(
        wallet=wallet,
        agent=agent,
        decoy=decoy,
        tag2=tag2,
        value=value,
        revoke=revoke,
        paid=price > 0,
        price=price,
        ending=ending,
        funding=funding,
    )
