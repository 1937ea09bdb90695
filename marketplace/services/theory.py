"""Where warrants should work, in closed form. docs/markets/service-market.md derives it."""

from collections.abc import Sequence

from marketplace import Group
from marketplace.services.policies.buyers import Litigious
from marketplace.services.settings import ServiceSettings


def boundaries(settings: ServiceSettings, groups: Sequence[Group]) -> dict[str, float]:
    """Returns the closed forms, or none if there is reputation, or buyers do not challenge whenever it pays."""
    buyers = [group.policy for group in groups if group.role == "buyer" and group.count]
    is_plain = not (settings.has_ratings or settings.quality_noise or settings.captured_by)
    if not (is_plain and settings.warrants == "required" and all(policy is Litigious for policy in buyers)):
        return {}
    warrant, fee, error = settings.high.warrant, settings.challenge_fee, settings.validator_error
    lost_if_false, lost_if_true = (upheld * (upheld * warrant >= fee) for upheld in (1 - error, error))
    return {
        "honesty starts to pay": (lost_if_false - lost_if_true) * warrant - (settings.high.cost - settings.low.cost),
        "false challenges start to pay": error * warrant - fee,
    }
