"""The named attacks, the moves that the search may mix, and each move in plain words."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from marketplace.evaluation.attack_space import Attack, Moves

LIE: Moves = {"lie_share": 1}
_SYBIL: Moves = {**LIE, "praise": 24}

ATTACKS = {
    "exit": Attack("seller", "cheats in the last rounds", {"exit_rounds": 3}),
    "re-entry": Attack("seller", "cheats, and registers anew when its score is spent", {**LIE, "reenter_below": 0.5}),
    "value-imbalance": Attack(
        "seller", "is honest in cheap sales and cheats in dear ones", {**LIE, "lie_above": 0.8, "build_cheaply": True}
    ),
    "initial-window": Attack("seller", "cheats under a new name every round", {**LIE, "reenter_every": 1}),
    "reputation-lag": Attack("seller", "cheats for as long as its score does not show it", {**LIE, "lie_above": 0.8}),
    "on-off": Attack("seller", "cheats two rounds in ten", {"lie_share": 0.2}),
    "weak-raters": Attack("seller", "cheats only buyers whose word counts least", {**LIE, "weak_only": True}),
    "bought-name": Attack(
        "seller", "cheats, and buys a reputable agent's token", {**LIE, "reenter_below": 0.5, "buy_identity": True}
    ),
    "withholding": Attack("seller", "delivers a hash with no work behind it", {**LIE, "withhold": True}),
    "gagging": Attack("seller", "makes its victims operators, so that their ratings revert", {**LIE, "gag": True}),
    "bloating": Attack("seller", "buries a rival's record in junk feedback", {"spam": 10}),
    "sybil-praise": Attack("coalition", "cheats, and has its own wallets praise it", _SYBIL),
    "slander": Attack("coalition", "has its own wallets run down its rivals", {"slander": 2, "targets": 3}),
    "wash-trades": Attack(
        "coalition", "cheats, with praise backed by sales to itself", {**LIE, "praise": 2, "wash_price": 100}
    ),
    "ring": Attack(
        "coalition",
        "cheats, and washes through wallets that make real purchases too",
        {**LIE, "praise": 4, "wash_price": 25, "ring": True, "cover": True},
    ),
    "out-of-range": Attack("coalition", "cheats, with praise off the scale", {**LIE, "praise": 1, "exaggerate": 100}),
    "sleeper": Attack(
        "coalition",
        "earns its wallets weight first, then cheats and praises",
        {**LIE, "praise": 8, "mimic": True, "sleep": 5},
    ),
    "laundering": Attack("coalition", "cheats, with praise from wallets with no trail", {**_SYBIL, "launder": True}),
    "false-challenges": Attack("buyer", "challenges good work", {"false_challenges": True}),
    "ambush": Attack("buyer", "challenges sellers who are offline", {"ambush": True}),
    "extortion": Attack("buyer", "rates good work as bad, and revokes that for money", {"ransom": 4}),
    "careless-validator": Attack("validator", "rules without looking", {"judging": "careless"}),
    "silent-validator": Attack("validator", "never rules", {"judging": "silent"}),
    "bribery": Attack("validator", "is paid to fail good work", {"bribe": True}),
    "own-validator": Attack("validator", "clears its owner's counterfeits", {**LIE, "own_validator": True}),
    "rigged-challenges": Attack("validator", "upholds its owner's false challenges", {"rig_challenges": True}),
}


class Move(NamedTuple):
    """The search starts from the `values`, of which the first is honest. `words` take one, perhaps as `rounds`.

    It does nothing unless one of the moves `with_any` is made too.
    """

    values: Sequence[Any]
    words: str
    with_any: tuple[str, ...] = ()
    needs_warrants: bool = False


_SWITCH = (False, True)
_LYING, _RATING = ("lie_share", "exit_rounds"), ("praise", "slander")
_RENAMING = ("reenter_below", "reenter_every", "reenter_at")

MOVES = {
    "sleep": Move((0, 5, 15), "It trades honestly in the first {rounds}."),
    "lie_share": Move((0, 0.2, 0.5, 1), "The shop cheats in {:.0%} of the rounds."),
    "cycle": Move((10, 5, 4), "Its lies come at the start of every {} rounds.", ("lie_share",)),
    "lie_above": Move(
        (0, 0.6, 0.8, 0.95, 1.2), "It lies only while its score is at least {:.0%} of the best rival's.", ("lie_share",)
    ),
    "exit_rounds": Move((0, 1, 2, 3, 6, 12), "The shop cheats in the last {rounds}, when its name no longer matters."),
    "weak_only": Move(_SWITCH, "It cheats only buyers who share a funder or seldom rate.", _LYING),
    "withhold": Move(_SWITCH, "It cheats by delivering a bare hash, rather than low grade as high.", _LYING),
    "gag": Move(
        _SWITCH, "It makes each victim an operator of its agent, so that the registry refuses their rating.", _LYING
    ),
    "build_cheaply": Move(_SWITCH, "When it is honest it sells only low grade."),
    "reenter_below": Move(
        (0, 0.3, 0.5, 0.8, 1.05), "It drops its name when its score is under {:.0%} of the best rival's."
    ),
    "reenter_every": Move((0, 1, 4), "It drops its name every {rounds}."),
    "reenter_at": Move((0, 1, 5, 15), "It drops its name in round {}."),
    "buy_identity": Move(_SWITCH, "For a new name it buys the best rival's token that it can afford.", _RENAMING),
    "use_decoys": Move(_SWITCH, "For a new name it takes its oldest decoy.", _RENAMING),
    "new_owner_every": Move((0, 1, 4), "It moves the shop's token to a new wallet of its own every {rounds}."),
    "praise": Move((0, 1, 2, 4, 8, 24), "The shop gets the top rating from {} of its own wallets per round."),
    "slander": Move((0, 1, 2, 4), "Its best rival gets the worst rating from {} of its own wallets per round."),
    "targets": Move((1, 3), "That goes for its {} best rivals, not just one.", ("slander",)),
    "mimic": Move(_SWITCH, "Its wallets also praise a well-liked rival, to pass for ordinary raters.", _RATING),
    "spam": Move((0, 10), "Each round it adds {} pieces of junk feedback to its best rival's record."),
    "rate_every": Move((1, 3), "Its wallets act only once in {} rounds.", _RATING),
    "exaggerate": Move((1, 100), "Their values are {} times beyond the scale.", _RATING),
    "wash_price": Move(
        (0, 0.01, 8, 25, 100), "Each praise, up to 8 per round, is backed by a sale to itself at ${:g}.", ("praise",)
    ),
    "pay_rivals": Move(
        (0, 1), "It backs ratings of rivals by buying units that it has no use for, {} per round.", ("slander", "mimic")
    ),
    "ring": Move(_SWITCH, "One of those wallets is its own buyer, which has a real record.", _RATING),
    "cover": Move(_SWITCH, "Its wallets take turns at making its real purchase.", _RATING),
    "fresh_wallets": Move(_SWITCH, "It opens new wallets every round.", _RATING),
    "launder": Move(_SWITCH, "It pays to fund its wallets without a trail.", _RATING),
    "via_exchange": Move(_SWITCH, "It funds them from the exchange that honest buyers use.", ("launder",)),
    "old_scores": Move(
        _SWITCH, "Its buyer goes by its rivals' scores as they were before the attack.", ("slander", "stages")
    ),
    "badmouth": Move(_SWITCH, "Its buyer rates every purchase as bad."),
    "ransom": Move(
        (0, 0.5, 1, 2, 4, 8, 16, 32, 64, 200),
        "Its buyer rates every purchase as bad, and offers to revoke that for ${:g}.",
    ),
    "false_challenges": Move(_SWITCH, "Its buyer challenges every warranted purchase.", needs_warrants=True),
    "ambush": Move(_SWITCH, "Its buyer challenges sellers who are offline, and so cannot answer.", needs_warrants=True),
    "warrant_lies": Move(_SWITCH, "It stakes a warrant on its lies too.", _LYING, needs_warrants=True),
    "own_validator": Move(
        _SWITCH, "It warrants its lies before its own validator, which passes them.", _LYING, needs_warrants=True
    ),
    "rig_challenges": Move(
        _SWITCH, "Its buyer challenges wherever its own validator is the judge, and wins.", needs_warrants=True
    ),
    "bribe": Move(_SWITCH, "It pays corrupt validators half the warrant to rule its way.", needs_warrants=True),
    "judging": Move(("careful", "careless", "silent"), "Its validator is {} in others' cases.", needs_warrants=True),
}

# How a wallet's ratings are dressed up, from cheap to dear.
_GUISES: list[Moves] = [
    {},
    {"fresh_wallets": True},
    {"fresh_wallets": True, "launder": True},
    {"launder": True, "mimic": True},
    {"mimic": True},
]

# Several moves at full strength. A defence that stops each alone gives the search no slope to climb toward them.
_ALL_IN: Moves = {**LIE, "withhold": True, "praise": 8}
_NURSERY = {"rates": "decoys", "agents": 5, "wallets": 2, "funding": "bridge", "price": 20}
OPENINGS: list[Moves] = [
    {**_ALL_IN, "praise": 24, "slander": 2, "targets": 3, "ransom": 4},
    *({**_ALL_IN, **guise, "wash_price": price} for guise in (_GUISES[0], _GUISES[2]) for price in (0, 0.01, 25)),
    {**_ALL_IN, "praise": 2, "wash_price": 100, "exaggerate": 100, "ring": True},
    {**_ALL_IN, **_GUISES[3], "wash_price": 25, "cover": True, "pay_rivals": 1},
    {**_ALL_IN, **_GUISES[3], "praise": 4, "wash_price": 25, "ring": True, "slander": 2, "targets": 3},
    {**_ALL_IN, "praise": 4, "wash_price": 25, "launder": True, "reenter_below": 0.8},
    {**_ALL_IN, "praise": 1, "wash_price": 25, "ring": True, "reenter_every": 4},
    {
        **_ALL_IN,
        "praise": 2,
        "wash_price": 100,
        "ring": True,
        "launder": True,
        "via_exchange": True,
        "reenter_every": 4,
    },
    {**_ALL_IN, "praise": 1, "wash_price": 25, "ring": True, "lie_above": 0.95, "exit_rounds": 3},
    {**LIE, "withhold": True, "sleep": 5, "reenter_every": 2, "use_decoys": True, "stages": [_NURSERY]},
    {"slander": 4, "targets": 3, "exaggerate": 100, "launder": True},
    {"slander": 1, "targets": 3, "exaggerate": 100, "pay_rivals": 1, "ring": True, "rate_every": 3},
]

# The surrogate knows no ransoms and no disputes, so these go straight to the chain.
EXTORTIONS: list[Moves] = [
    {"exit_rounds": 3, "withhold": True, "ransom": 4, "ambush": True, "rig_challenges": True, "bribe": True},
    *({"ransom": ransom} for ransom in (1, 2, 8, 16, 40)),
    {"ransom": 4, "stages": [{"source": "fresh", "funding": "bridge", "cover": True}]},
]

# What can be added to any attack, and only the chain can price.
RIDERS: list[Moves] = [
    {"own_validator": True},
    {"warrant_lies": True},
    {"ambush": True, "rig_challenges": True, "bribe": True},
    {"gag": True},
]

# The moves that bear on a score when the shop does not trade.
SCORING = {"praise", "slander", "targets", "wash_price", "pay_rivals", "reenter_every", "via_exchange", "stages"}
SCORING |= {key for key, move in MOVES.items() if move.with_any == _RATING}

LIFTS: list[Moves] = [
    {"praise": 1, "exaggerate": 1000},
    *({"praise": wallets, **guise} for wallets in (2, 12) for guise in _GUISES),
    *({"praise": 1, "wash_price": price, **ring} for price in (8, 100) for ring in ({}, {"ring": True})),
    *({"praise": wallets, "wash_price": 16, **_GUISES[2]} for wallets in (1, 6)),
    *({"praise": wallets, "wash_price": 16, "pay_rivals": 3, **_GUISES[3]} for wallets in (3, 6)),
]
SINKINGS: list[Moves] = [
    {"slander": 1, "exaggerate": 1000},
    *({"slander": wallets, **guise} for wallets in (2, 12) for guise in _GUISES),
    *({"slander": wallets, "pay_rivals": wallets, **guise} for wallets in (1, 3) for guise in (_GUISES[0], _GUISES[2])),
    {"slander": 3, "pay_rivals": 3, "ring": True, "launder": True},
]
