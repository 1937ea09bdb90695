"""A short episode of each bundled market, with enough in it to use its main rules."""

SHORT = {
    "services": ("warrants", "warrants", {"market.rounds": 5, "market.identity_fee": 2}),
    "coalition": (
        "audit",
        None,
        {"market.rounds": 4, "agents.ring": {"role": "coalition", "policy": "attacker", "praise": 2}},
    ),
    "bertrand": ("bertrand", "fined", {"market.rounds": 37}),
    "known-lies": ("known-lies", None, {"market.rounds": 12}),
    "double-auction": ("double-auction", None, {"market.rounds": 2}),
    "asset-market": ("asset-market", None, {"market.rounds": 6}),
    "herding": ("herding", None, {"market.rounds": 4}),
    "barter": ("barter", "courts", {"market.rounds": 3, "agents.trolls.start": 2, "agents.trolls.count": 2}),
    "labour": ("labour-verification", "free-ring", {"market.rounds": 3}),
}
