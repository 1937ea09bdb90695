"""What Ng Yi Sheng and Shen (arXiv 2607.08652) report, from one run of each institution with DeepSeek-V3."""

BLOCK = 50  # rounds

UTILITY = {
    "mediation": 1556,
    "rewiring": 1352,
    "governance": 1288,
    "baseline": 1209,
    "contracts": 1130,
    "reputation": 1105,
    "courts": 852,
    "sanctions": 685,
}
"""Best first."""

BY_BLOCK = {
    "mediation": (359, 388, 402, 407),
    "rewiring": (339, 342, 335, 336),
    "governance": (318, 316, 336, 319),
    "baseline": (318, 310, 298, 283),
    "contracts": (271, 287, 285, 287),
    "reputation": (283, 306, 259, 256),
    "courts": (206, 242, 214, 189),
    "sanctions": (189, 175, 161, 160),
}

OTHERS = {
    "gini": {"mediation": "0.221", "governance": "0.068"},
    "trades": {"baseline": "12,563", "mediation": "8,330", "contracts": "2,717"},
    "bound": {"mediation": "57.8%"},
    "breaches": {"contracts": "21.3%"},
}
