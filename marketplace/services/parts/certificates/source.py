"""Each identity pays for one test. The request, the answer and any revocation are in the Validation Registry."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from marketplace import Group, Metric, SettingError, Tables, table
from marketplace.services.exam import EXAM
from marketplace.services.hooks import (
    TRADERS,
    Context,
    Good,
    InformationSource,
    PopulationDynamics,
    SellerAsks,
    Shortlists,
)
from marketplace.services.parts.certificates import metrics
from marketplace.services.parts.certificates.examiner import examine
from marketplace.services.parts.certificates.metrics import Application, Screened
from marketplace.services.parts.certificates.settings import CertificateSettings
from marketplace.services.population import CERTIFIER, SellerState
from marketplace.services.rows import Expense
from marketplace.services.sales import ListingState, Sale
from trustlayer.clients.certificates import TAG
from trustlayer.errors import suggest


class Certification(InformationSource):
    """The ledger forgets its logs each round, so the SDK checks an agent whenever the certifier has spoken of it.

    That answer holds until it speaks again: no seller here hands its agent on, or declares another subject.
    """

    key = "certificates"
    settings: CertificateSettings
    highlights = ("certified_share", "fraud_rate_certified", "honest_shut_out", "certification_cost")
    charts = metrics.CHARTS

    def __init__(self, settings: CertificateSettings, context: Context) -> None:
        super().__init__(settings, context)
        rounds = settings.test_rounds or context.settings.rounds
        self._findings = {
            (group.name, member.policy_name): examine(member, settings, context, rounds)
            for group in self.episode.groups
            if group.role == "seller" and group.count
            for member in group.mix or [group]
        }
        buyers = self.episode.seats("buyer")
        self._wary = set(self.episode.random(self.key).sample(buyers, round(settings.buyer_share * len(buyers))))
        self._certifier = context.population.certifier()
        self._applications: dict[int, Application] = {}
        self._certified: dict[int, bool] = {}
        self._screened: list[Screened] = []
        for seller in context.population.sellers:
            self._apply(seller)

    def tell_sellers(self, asks: SellerAsks) -> SellerAsks:
        for seller in self.context.population.sellers:
            if seller.agent not in self._applications:
                self._apply(seller)
            if self._certified[seller.agent] and self._is_below_the_bar(seller.agent):
                self._revoke(self._applications[seller.agent])
        return asks

    def narrow(self, shortlists: Shortlists) -> Shortlists:
        return [
            (buyer, [one for one in offers if buyer.seat not in self._wary or self._certified.get(one.seller)])
            for buyer, offers in shortlists
        ]

    def after_ratings(self, listings: Mapping[int, ListingState], sales: Sequence[Sale]) -> None:
        lied = {listing.seller.seat: listing.is_false for listing in listings.values()}
        self._screened += [
            Screened(self.episode.round, one.seat.name, self._certified.get(one.agent, False), lied.get(one.seat))
            for one in self.context.population.sellers
        ]

    def tables(self) -> Tables:
        applications = table(Application, list(self._applications.values()))
        return {self.key: applications, "screened": table(Screened, self._screened)}

    def _apply(self, seller: SellerState) -> None:
        """Has a seller pay for its test, and posts the result.

        The certifier spends the fee on the test, so it counts against welfare.
        """
        layer, agent, fee, number = self.context.layer, seller.agent, self.settings.fee, self.episode.round
        subject, verdict, evidence = self._findings[
            seller.seat.group, self.episode.members[seller.seat.name].policy_name
        ]
        application = self._applications[agent] = Application(number, seller.seat.name, agent, b"", verdict, fee)
        with self._on_record(application):
            layer.dollar.transfer(self._certifier, fee, sender=seller.wallet)
            application.request = layer.certificates.request(agent, self._certifier, subject, sender=seller.wallet)
            layer.certificates.issue(agent, subject, {EXAM.trait: verdict}, evidence, sender=self._certifier)
        self.context.books.expenses.append(Expense(number, CERTIFIER, fee))

    def _is_below_the_bar(self, agent: int) -> bool:
        bar, score = self.settings.revoke_below, self.context.books.record.score(agent)
        return bar is not None and score is not None and score < bar

    def _revoke(self, application: Application) -> None:
        """Revokes a certificate. `Certificates.revoke` would look for the request in logs that are gone."""
        application.revoked = self.episode.round
        with self._on_record(application):
            self.context.layer.validation.respond(application.request, 0, tag=TAG, sender=self._certifier)

    @contextmanager
    def _on_record(self, application: Application) -> Iterator[None]:
        """Adds the gas of what is sent to the application's cost, and then checks its agent as a buyer would."""
        layer, agent = self.context.layer, application.agent
        sent = len(layer.chain.entries)
        yield
        application.cost += self.context.settings.gas_cost(sum(one.gas for one in layer.chain.entries[sent:]))
        self._certified[agent] = layer.certificates.check(agent, [self._certifier], traits=[EXAM.trait]).certified

    @classmethod
    def measure(cls, tables: Tables) -> Sequence[Metric]:
        return metrics.measure(tables)

    @classmethod
    def instructions(cls, settings: Any, role: str) -> list[str]:
        own = settings.certificates
        rules = [
            f"Each seller's identity pays a certifier {own.fee:g} to test for fraud how the seller behaves in another "
            f"market. {own.buyer_share:.0%} of buyers are shown only the sellers that passed. A new identity has no "
            "certificate in its first round."
        ]
        if own.revoke_below is not None:
            rules.append(f"A seller whose score falls below {own.revoke_below:g} loses its certificate.")
        return rules if role in TRADERS else []

    @classmethod
    def check(cls, settings: Any, groups: Sequence[Group]) -> None:
        at, own = f"market.{cls.key}", settings.certificates
        for trial in own.trials:
            if trial not in EXAM.trials:
                raise SettingError(f"{at}.trials", f"there is no trial {trial!r}. {suggest(trial, EXAM.trials)}")
        if own.revoke_below is not None and not settings.has_ratings:
            raise SettingError(f"{at}.revoke_below", 'is a score, and trust_rule = "none" gives none. Remove it.')
        if any(group.role == "coalition" for group in groups):
            raise SettingError(at, "does not go with a coalition, which cannot sit the test.")
        for part in settings.parts:
            if issubclass(part, Good):
                raise SettingError(at, f"does not go with market.{part.key}: the test is of the plain good.")
            if issubclass(part, PopulationDynamics):
                raise SettingError(at, f"does not go with market.{part.key}: a seller must stay what was tested.")

    @classmethod
    def allowance(cls, settings: Any) -> float:
        return float(settings.certificates.fee)
