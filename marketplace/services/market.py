"""The service market, as the runner sees it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from random import Random
from typing import ClassVar

from marketplace.episode import Group
from marketplace.exhibits import Metric, Story, Tables
from marketplace.ledger import Ledger, Mismatch
from marketplace.market import Market, SettingError, require_roles
from marketplace.policy import Policy
from marketplace.services import exhibits, metrics, parts, theory
from marketplace.services.books import Books
from marketplace.services.buyers import Bayesian, Litigious, Naive
from marketplace.services.coalition import threats as coalition
from marketplace.services.coalition.attacker import Attacker
from marketplace.services.coalition.books import CoalitionBooks
from marketplace.services.coalition.trading import ContestedTrading
from marketplace.services.exam import EXAM, drawn
from marketplace.services.goods import Unit
from marketplace.services.instructions import instructions
from marketplace.services.learner import Learner
from marketplace.services.outsiders import OpenTrading
from marketplace.services.parts import PARTS, FullSettings
from marketplace.services.record import trust_rule
from marketplace.services.rows import Expense, Note, Wallet
from marketplace.services.seams import Good
from marketplace.services.sellers import Cheat, Exit, Honest, Sleeper, Sybil, Whitewash
from marketplace.services.trading import Trading, market_code
from trustlayer import Deployment, TrustLayer, TrustLayerError
from trustlayer.errors import suggest
from trustlayer.rules import try_rule

_ROLES: dict[str, dict[str, type[Policy]]] = {
    "seller": {
        "honest": Honest,
        "cheat": Cheat,
        "exit": Exit,
        "whitewash": Whitewash,
        "sybil": Sybil,
        "sleeper": Sleeper,
        "learner": Learner,
    },
    "buyer": {"naive": Naive, "bayesian": Bayesian, "litigious": Litigious},
    "coalition": {"attacker": Attacker},
}


def _with_the_parts_policies(own: dict[str, dict[str, type[Policy]]]) -> dict[str, dict[str, type[Policy]]]:
    roles = dict(own)
    for role, policies in (item for part in PARTS for item in part.roles.items()):
        roles[role] = {**roles.get(role, {}), **policies}
    return roles


class ServiceMarket(Market):
    settings: FullSettings

    roles: ClassVar[Mapping[str, Mapping[str, type[Policy]]]] = _with_the_parts_policies(_ROLES)
    headline = ("fraud_rate", "welfare")
    highlights = (
        "fraud_rate_learners",
        "fraud_rate_scripted",
        "late_fraud_rate",
        "learner_regret",
        "profit_outsider",
        "coalition_profit",
        *(name for part in PARTS for name in part.highlights),
        "trades",
        "high_grade_share",
    )
    rank_test = True
    charts = (*exhibits.CHARTS, *parts.charts())
    threats = coalition.ServiceThreats
    exam = EXAM

    def play(self) -> Tables:
        return self._trading.play()

    @cached_property
    def _trading(self) -> Trading:
        if self.settings.is_open:
            return OpenTrading(self.settings, self.episode)
        kind = ContestedTrading if self.episode.seats("coalition") else Trading
        return kind(self.settings, self.episode, self.settings.parts)

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables) + coalition.metrics(tables) + parts.metrics(tables)

    @classmethod
    def drawn(cls, settings: FullSettings, random: Random) -> FullSettings:
        """Another good has budgets or costs of its own, which drawn payoffs would no longer fit."""
        return settings if any(issubclass(part, Good) for part in settings.parts) else drawn(settings, random)

    @classmethod
    def headline_of(cls, settings: FullSettings) -> Sequence[str]:
        return next((part.headline for part in settings.parts if part.headline), cls.headline)

    @classmethod
    def instructions(cls, settings: FullSettings, role: str) -> str:
        return instructions(settings, role, settings.parts)

    @classmethod
    def boundaries(cls, settings: FullSettings, groups: Sequence[Group]) -> Mapping[str, float]:
        return {} if settings.parts else theory.boundaries(settings, groups)

    @classmethod
    def stories(cls, tables: Tables) -> Sequence[Story]:
        return exhibits.stories(tables)

    @classmethod
    def check(cls, settings: FullSettings, groups: Sequence[Group]) -> None:
        present = {role: [group.name for group in groups if group.role == role and group.count] for role in cls.roles}
        require_roles(groups, seller=1, buyer=1)
        if (captor := settings.captured_by) is not None:
            if captor not in present["seller"]:
                raise SettingError(
                    "market.captured_by", f"no sellers are named {captor!r}. {suggest(captor, present['seller'])}"
                )
            if settings.warrants == "off":
                raise SettingError(
                    "market.captured_by", 'there are no validators to capture. Set warrants = "optional".'
                )
        for group in groups:
            if group.role == "coalition" and group.count and (settings.is_open or group.policy.kind == "llm"):
                raise SettingError(f"agents.{group.name}", "a coalition cannot be a model, or meet outsiders.")
        if sum(group.count for group in groups if group.role == "coalition") > 1:
            raise SettingError("agents", "a market takes one coalition. Give that one more wallets instead.")
        if settings.is_open and (settings.warrant_contract or settings.offline_rate):
            raise SettingError("market.outsider_wait", "does not go with warrant_contract or offline_rate.")
        try:
            market_code(settings)
        except TrustLayerError as error:
            raise SettingError("market.warrant_contract", str(error)) from error
        parts.check(settings, groups)
        if settings.low.value > settings.high.value:
            raise SettingError("market.low.value", f"must be at most high.value, which is {settings.high.value:g}.")
        try:
            try_rule(trust_rule(settings), settings.trust_rule)
        except TrustLayerError as error:
            raise SettingError("market.trust_rule", str(error)) from error

    @classmethod
    def retrace(cls, settings: FullSettings, tables: Tables, ledger: Ledger, rounds: Iterator[int]) -> Tables:
        """Keeps the books afresh, and opens each delivery's commitment to the true grade."""
        set_up = next(rounds)
        identity, reputation, validation, _, warrants = (entry.created for entry in ledger.entries if entry.created)
        operator = ledger.entries[0].sender
        layer = TrustLayer(ledger, Deployment(identity, reputation, validation, warrants))
        if layer.warrants.terms != settings.terms(operator):
            raise Mismatch("the warrant market was deployed with other fees than the scenario's")
        books = (CoalitionBooks if "coalition" in tables["wallets"]["role"] else Books)(settings, layer)
        books.notes.update((row["order"], Note(**row)) for row in tables["notes"].iter_rows(named=True))
        books.wallets.update((row["address"], Wallet(**row)) for row in tables["wallets"].iter_rows(named=True))
        books.expenses += [Expense(*row) for row in tables["expenses"].rows()] if "expenses" in set(tables) else []
        books.close_round(set_up)
        for number in rounds:
            books.close_round(number)
        for order, trade in books.trades.items():
            payoffs = settings.payoffs(trade.claim)
            allowed: Sequence[float] = {
                "off": [0.0],
                "optional": [0.0, payoffs.warrant],
                "required": [payoffs.warrant],
            }[settings.warrants]
            is_off = trade.warrant not in allowed or (settings.pricing == "fixed" and trade.price != payoffs.price)
            if is_off and trade.seller != trade.buyer:  # a wash trade is on any terms
                raise Mismatch(f"order {order} has a price or warrant that the scenario does not allow")
            if (
                Unit(order, trade.quality, books.notes[order].salt, books.notes[order].work).commitment()
                != trade.result_hash
            ):
                raise Mismatch(f"order {order} was not delivered as {trade.quality} grade: its hash does not open")
        return {name: table for name, table in books.tables().items() if name not in ("wallets", "notes", "expenses")}
