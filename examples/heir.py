"""An attack of one's own, as a start for the audit: trustlayer audit --rule robust --attack examples/heir.toml"""

from marketplace import Pass
from marketplace.services import Attacker, AttackerSettings, AttackPlan, AttackView, SybilRating


class HeirSettings(AttackerSettings):
    seed_rounds: int = 5
    seed_wallets: int = 5
    seed_price: float = 40
    price: float = 8


class Heir(Attacker):
    """Its wallets first buy from its own well-liked name, which earns them weight. They then vouch for a new name."""

    settings: HeirSettings

    def attack(self, view: AttackView) -> AttackPlan | Pass:
        settings, usual = self.settings, super().attack(view)
        if (age := view.round - settings.start) < 0:
            return usual
        if age < settings.seed_rounds:
            first, count, price = 1 + age * settings.seed_wallets, settings.seed_wallets, settings.seed_price
        else:
            self._reentering = age == settings.seed_rounds
            first, count, price = 1, settings.seed_rounds * settings.seed_wallets, settings.price
        ratings = [SybilRating(wallet=one, agent=None, value=100, paid=True) for one in range(first, first + count)]
        return AttackPlan(ratings=ratings, wash_price=price, funding="bridge")
