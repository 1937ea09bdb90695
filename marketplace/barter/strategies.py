"""What `equilibrium` tries in barter: a learner that is quicker or slower to defect, and a trader's scripted moves."""

from marketplace.evaluation.strategies import Family, StrategySpace

_LEARNER = Family(
    "learner",
    {
        "first_defection": [1e-9, 0.001, 0.01, 0.1, 0.5],
        "trembles": [0.0, 0.002, 0.02, 0.1],
        "offence": [0.25, 0.5, 1.0],
        "forgiveness": [0.01, 0.03, 0.1],
        "talk": ["public", "none"],
    },
)
_SCRIPT = Family(
    "scripted",
    {"defect": [0.0, 0.05, 0.2, 0.5, 1.0], "lull": [0, 50], "careful": [False, True], "flood": [False, True]},
)

STRATEGIES = StrategySpace(families={"trader": (_LEARNER, _SCRIPT)})
