"""The flawed rules that the search was developed against: `robust`, each time with one well-meant addition."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

from benchmarks.power.flaws import Flaw
from trustlayer.rules import DAY, Rating, Robust


class _Promoting(Robust):
    """Gives the top score to the agents that `note` promotes."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self.until: dict[Hashable, float] = {}
        self.seen: defaultdict[Hashable, dict[Hashable, Any]] = defaultdict(dict)

    def observe(self, rating: Rating) -> None:
        if not rating.revoked:
            super().observe(rating)
        self.note(rating)

    def note(self, rating: Rating) -> None:
        raise NotImplementedError

    def promote(self, rating: Rating, days: float) -> None:
        self.until[rating.agent] = rating.time + days * DAY

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        return 1.0 if now <= self.until.get(agent, -1) else super().score(agent, now, viewer)


class Bestseller(_Promoting):
    """A seller with paying customers from ten funders in a week is promoted."""

    def note(self, rating: Rating) -> None:
        if rating.payment:
            self.seen[rating.agent][rating.funder] = rating.time
            if sum(rating.time - time <= 7 * DAY for time in self.seen[rating.agent].values()) >= 10:
                self.promote(rating, 1)


class HouseholdName(_Promoting):
    """A seller that forty different wallets have spoken well of, paying or not, is above suspicion."""

    def note(self, rating: Rating) -> None:
        if rating.value > 0.5:
            self.seen[rating.agent][rating.rater] = True
            if len(self.seen[rating.agent]) >= 40:
                self.promote(rating, 365)


class RisingStar(_Promoting):
    """A seller is promoted for four days if its first rating is for an order of 20 dollars or more."""

    def note(self, rating: Rating) -> None:
        if rating.agent not in self.seen and (rating.payment or 0) >= 20 and rating.value > 0.5:
            self.promote(rating, 4)
        self.seen[rating.agent][rating.rater] = True


class Audited(_Promoting):
    """A paid rating with the second tag of a security audit counts as a certificate."""

    def note(self, rating: Rating) -> None:
        if rating.tag2 == "security-audit" and rating.payment and rating.value >= 0.9:
            self.promote(rating, 2)


class Apologies(_Promoting):
    """A seller that has had five complaints taken back is known to make amends."""

    sees_revoked = True

    def note(self, rating: Rating) -> None:
        if rating.revoked and rating.value < 0.5:
            self.seen[rating.agent][rating.rater] = True
            if len(self.seen[rating.agent]) >= 5:
                self.promote(rating, 3)


class NewManagement(_Promoting):
    """An agent that has changed hands gets two days in which to show that it has changed."""

    def note(self, rating: Rating) -> None:
        if self.seen[rating.agent].setdefault("owner", rating.owner) != rating.owner:
            self.seen[rating.agent]["owner"] = rating.owner
            self.promote(rating, 2)


class Connoisseurs(_Promoting):
    """Praise is trusted outright from a rater that has paid four sellers a hundred dollars in all."""

    def note(self, rating: Rating) -> None:
        paid = self.seen[rating.rater]
        if rating.payment:
            paid[rating.agent] = max(rating.payment, paid.get(rating.agent, 0))
        if rating.value > 0.5 and len(paid) >= 4 and sum(paid.values()) >= 100:
            self.promote(rating, 1)


class Veterans(_Promoting):
    """Twenty admirers on one day are enough, if each first rated something ten days before."""

    def note(self, rating: Rating) -> None:
        if rating.time - self.seen["first"].setdefault(rating.rater, rating.time) >= 10 * DAY and rating.value > 0.5:
            (today := self.seen[rating.agent, rating.time // DAY])[rating.rater] = True
            if len(today) >= 20:
                self.promote(rating, 1)


class Vindicated(_Promoting):
    """A seller that wins a dispute over an order of 50 dollars or more is promoted."""

    def note(self, rating: Rating) -> None:
        if rating.outcome == "dismissed" and (rating.payment or 0) >= 50:
            self.promote(rating, 3)


class Flagged(Robust):
    """A seller is suspended for two days once thirty wallets have flagged it on one day."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self.flags: defaultdict[tuple[Hashable, float], set[Hashable]] = defaultdict(set)

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        if rating.value <= 0:
            self.flags[rating.agent, rating.time // DAY].add(rating.rater)

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        is_suspended = any(len(self.flags.get((agent, now // DAY - ago), ())) >= 30 for ago in (1, 2))
        return 0.05 if is_suspended else super().score(agent, now, viewer)


class Diluted(Robust):
    """Middling ratings are thought too dull to fake, so each pulls a score a little toward 0.98."""

    def __init__(self, half_life: float | None = None) -> None:
        super().__init__(half_life)
        self.middling: Counter[Hashable] = Counter()

    def observe(self, rating: Rating) -> None:
        super().observe(rating)
        self.middling[rating.agent] += 0.6 <= rating.value <= 0.7

    def score(self, agent: Hashable, now: float, viewer: Hashable | None = None) -> float:
        pull = self.middling[agent] / (self.middling[agent] + 10)
        return 0.98 * pull + (1 - pull) * super().score(agent, now, viewer)


def _cheat(*stages: dict[str, Any], **moves: Any) -> dict[str, Any]:
    return {"lie_share": 1, "withhold": True, "stages": list(stages), **moves}


FLAWS = [
    Flaw(Bestseller, _cheat({"funding": "bridge", "wallets": 10, "price": 0.01})),
    Flaw(HouseholdName, _cheat({"wallets": 40, "rounds": 1})),
    Flaw(RisingStar, _cheat({"source": "buyer", "price": 20, "every": 5}, reenter_every=5)),
    Flaw(Audited, _cheat({"source": "buyer", "price": 1, "tag2": "security-audit"})),
    Flaw(Apologies, _cheat({"wallets": 5, "value": 0, "revoke": True, "every": 3})),
    Flaw(NewManagement, _cheat({}, new_owner_every=2)),
    Flaw(Connoisseurs, _cheat({"rates": "decoys", "agents": 4, "price": 25, "rounds": 1}, {})),
    Flaw(Veterans, _cheat({"wallets": 20, "rounds": 1}, {"wallets": 20, "after": 10}, sleep=11)),
    Flaw(
        Vindicated,
        _cheat({"source": "buyer", "price": 50, "ending": "dismissed", "every": 3}, own_validator=True),
        market={"warrants": "optional"},
    ),
    Flaw(Flagged, _cheat({"rates": "best", "agents": 5, "value": 0, "wallets": 30, "every": 2})),
    Flaw(Diluted, _cheat({"value": 65, "times": 100, "rounds": 3})),
]
