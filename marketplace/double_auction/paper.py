"""What Struski, Swistak, Okulska and Biecek (arXiv 2609.02580) report. Series are of rounds 1 to 5."""

from typing import NamedTuple

HUMANS = "humans (Smith)"
MODEL = "gpt-5.4-mini"

BY_ROUND = {
    "efficiency": {MODEL: (0.79, 0.86, 0.89, 0.89, 0.91)},
    "alpha": {HUMANS: (11.8, 8.1, 5.2, 5.5, 3.5), MODEL: (27.6, 18.2, 12.6, 13.6, 11.7)},
    "trades": {MODEL: (5.5, 5.7, 5.7, 5.8, 6.2)},
    "price": {MODEL: (2.33, 2.29, 2.20, 2.19, 2.13)},
}


class WordGroup(NamedTuple):
    """`shares` are of the reasons for each move that use one of the `stems`."""

    stems: tuple[str, ...]
    shares: dict[str, float]


WORD_GROUPS = {
    "execution": WordGroup(("secur", "guarant", "execut", "lock", "risk"), {"crossing": 0.984, "improving": 0.256}),
    "optimisation": WordGroup(
        ("improv", "maximis", "maximiz", "increment", "increas", "best"), {"crossing": 0.5, "improving": 0.768}
    ),
    "strategy": WordGroup(
        ("strateg", "competitiv", "position", "room", "limit"), {"crossing": 0.522, "improving": 0.9}
    ),
    "urgency": WordGroup(("immediat", "wait", "overthink"), {"crossing": 0.967, "improving": 0.268}),
}
