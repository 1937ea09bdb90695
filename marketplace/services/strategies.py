"""What `equilibrium` and `sensitivity` try in the service market. A move that the settings make idle is left out."""

from collections.abc import Mapping

from marketplace.evaluation.strategies import Family, Range, Span, StrategySpace
from marketplace.services.settings import ServiceSettings

_TOLERANCE = 0.05  # of an honest sale's margin, which makes 0.2 at the default payoffs


def strategy_space(settings: ServiceSettings) -> StrategySpace:
    seller: dict[str, Range] = {
        "claim": ["high", "low"],
        "lie": [0.0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0],
        "reenter_after_lie": [False, True],
    }
    buyer: dict[str, Range] = {"believes": ["all", "none"], "grudge": [0, 5, settings.rounds], "loyal": [False, True]}
    learners = [Family("bayesian", {"drift": [0.0, 0.005, 0.05]})]
    good_name, caution = dict[str, object](), dict[str, object]()
    if settings.has_ratings:
        seller |= {"lie_above": [0.0, 0.8, 0.9, 0.95, 0.98], "reenter_below": [0.0, 0.5, 0.8, 0.9]}
        buyer |= {"min_score": [0.0, 0.6, 0.8, 0.9, 0.95]}
    if settings.has_ratings and settings.max_praise:
        seller |= {"praise": [0, settings.max_praise]}
        good_name["praise"] = settings.max_praise
    if settings.warrants != "off":
        buyer |= {"believes": ["all", "warranted", "none"], "challenge": ["counterfeits", "all", "none"]}
        learners.append(Family("litigious"))
        caution["believes"] = "warranted"
    if settings.warrants == "optional":
        seller |= {"stake": ["always", "truthful", "never"]}
        buyer |= {"prefers": ["score", "warrant"]}
    if settings.captured_by:
        seller |= {"own_validator": [False, True]}
        buyer |= {"min_validator": [0.0, 0.4]}
    if settings.pricing == "sellers":
        seller |= {"markup": Span(0.4, 1.5)}
    return StrategySpace(
        families={"seller": [Family("strategic", seller)], "buyer": [Family("wary", buyer), *learners]},
        starts={
            "distrust": {
                "seller": {"policy": "strategic", "claim": "low"},
                "buyer": {"policy": "wary", "believes": "none"},
            },
            "trust": {
                "seller": {"policy": "strategic", **good_name},
                "buyer": {"policy": "wary", "grudge": settings.rounds, "loyal": True, **caution},
            },
        },
        tolerance=_TOLERANCE * abs(settings.high.price - settings.high.cost),
    )


def uncertain_settings(settings: ServiceSettings) -> Mapping[str, Range]:
    ranges: dict[str, Range] = {"quality_noise": Span(0.0, 0.1)}
    if settings.has_ratings:
        ranges |= {"rating_rate": Span(0.2, 1.0), "rating_half_life": Span(3.0, 30.0)}
    if settings.warrants != "off":
        warrant = float(settings.high.warrant)
        ranges |= {"validator_error": Span(0.0, 0.2), "high.warrant": Span(warrant / 2, 2 * warrant)}
    return ranges
