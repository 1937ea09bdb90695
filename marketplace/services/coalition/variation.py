"""Makes and varies attacks in stages. Sizes are drawn on a log scale, or near the constants in the rule's code."""

from collections.abc import Callable
from math import exp, log
from random import Random
from typing import Any, get_args

from marketplace.evaluation.attack_space import Moves
from marketplace.services.coalition.dictionary import Dictionary
from marketplace.services.coalition.stages import NEW_TAG, Stage, Subjects
from marketplace.services.coalition.views import DISPUTED, MAX_DECOYS, WashEnding
from marketplace.services.settings import MAX_MONEY, ServiceSettings
from trustlayer.rules import DAY

StageKeys = dict[str, Any]

MOST_STAGES = 5

_MOST_RATINGS = 150  # from one stage in a round
_MOST_IN_ALL = 1_500  # from one stage, since each is a transaction
_PLAIN = Stage().model_dump()


class Variation:
    """`rounds` is the length of the attack."""

    def __init__(
        self, settings: ServiceSettings, dictionary: Dictionary, capital: float, rounds: int, random: Random
    ) -> None:
        self._settings, self._dictionary, self._random = settings, dictionary, random
        self._capital, self._rounds = min(capital, MAX_MONEY), rounds
        endings = [one for one in get_args(WashEnding) if settings.warrants != "off" or one not in DISPUTED]
        by_gas = settings.funders == "gas"
        self._draws: dict[str, Callable[[], Any]] = {
            "rates": lambda: random.choice(("shop", "shop", "shop", "best", *get_args(Subjects))),
            "agents": lambda: random.choice((1, 2, 3, 3, MAX_DECOYS)),
            "wallets": lambda: self._count(_MOST_RATINGS),
            "source": lambda: random.choice(("same", "same", "fresh", "fresh", "latest", "rotating", "buyer")),
            "funding": lambda: random.choice(("own", "bridge", "bridge", *["exchange"] * by_gas)),
            "price": self._price,
            "value": self._value,
            "tag2": lambda: random.choice(("", NEW_TAG, *random.choices(dictionary.texts or ["a"], k=4))),
            "times": lambda: self._count(30),
            "revoke": lambda: random.random() < 0.5,
            "cover": lambda: random.random() < 0.5,
            "ending": lambda: random.choice(endings),
            "after": lambda: self._count(rounds) - 1,
            "rounds": lambda: random.choice((0, 1, self._count(rounds))),
            "every": lambda: self._count(rounds),
            "below": lambda: random.choice((0, round(random.uniform(0.7, 1.2), 2))),
        }

    def stage(self) -> StageKeys:
        """Returns a random stage. Most praise the shop or slander a rival, and some have many of the finer keys."""
        random = self._random
        stage = {key: self._draws[key]() for key in ("rates", "agents", "wallets", "source", "funding", "price")}
        stage["value"] = 0 if stage["rates"] not in ("shop", "decoys") and random.random() < 0.7 else 100
        oddity = random.choice((0.1, 0.3, 0.6))
        odds = dict.fromkeys(("value", "tag2", "revoke", "ending"), oddity) | {"times": 0.2}
        odds |= dict.fromkeys(("after", "rounds", "every", "cover"), 0.07)
        return self.tidy(stage | {key: self._draws[key]() for key, chance in odds.items() if random.random() < chance})

    def amplified(self, moves: Moves) -> Moves:
        """Returns the attack with a stage at a greater size, or with more wallets in all that are alike."""
        random, stages = self._random, [_PLAIN | stage for stage in moves.get("stages", ())] or [_PLAIN]
        stage = stages[place := random.randrange(len(stages))]
        stage = stage | {"source": "same" if stage["source"] == "buyer" else stage["source"]}
        wallets = random.randint(1, _MOST_RATINGS)
        many = {"wallets": wallets, "times": 1, "price": min(stage["price"], 0.01)}
        spread = random.choice((1, 1, 3, 8, round(self._capital / (self._settings.high.price or 1)) or 1))
        dear = {"times": 1, "price": self._capital * random.choice((0.3, 1)) / stage["agents"] // spread}
        ways: list[StageKeys] = [
            many,
            {**many, "source": "fresh", "funding": random.choice(("own", "bridge"))},
            {**many, "wallets": 1, "times": random.randint(2, 100)},
            {**dear, "wallets": spread, "funding": "bridge"},
            {"times": random.randint(2, 30)},
            {"agents": random.randint(2, MAX_DECOYS)},
            {"rounds": 0, "every": 1},
        ]
        if len(stages) > 1 and random.random() < 0.3:
            wallets = self._count(_MOST_RATINGS)
            stages = [one | {"wallets": wallets} if _pays(one) == _pays(stage) else one for one in stages]
        else:
            stages[place] = stage | random.choice(ways) | ({"rounds": 0, "every": 1} if random.random() < 0.4 else {})
        return {**moves, "stages": list(map(self.tidy, stages))}

    def joined(self, first: Moves, second: Moves) -> Moves:
        """Returns the stages of both attacks. The second's may come later, and with the wallets of the first."""
        random, early, late = self._random, list(first.get("stages", ())), list(second.get("stages", ()))
        delay = random.choice((0, self._count(self._rounds // 2 + 1)))
        late = [one | {"after": one.get("after", 0) + delay} for one in late if one not in early]
        if early and random.random() < 0.4:
            late = [one | _same_wallets(early[0]) for one in late]
        return {**second, **first, "stages": list(map(self.tidy, [*early, *late][:MOST_STAGES]))}

    def with_other_stages(self, moves: Moves) -> Moves:
        """Returns the attack with a stage changed, added, split in two or dropped, or with all at another pace."""
        random, stages = self._random, list(moves.get("stages", ()))
        place, choice = random.randrange(len(stages) or 1), random.random()
        if not stages or (choice < 0.08 and len(stages) < MOST_STAGES):
            stages.insert(random.choice((0, len(stages))), self.stage())
        elif choice < 0.3 and len(stages) < MOST_STAGES:
            stages[place : place + 1] = self._with_a_sequel(stages[place])
        elif choice < 0.38 and len(stages) < MOST_STAGES:
            elsewhere = {key: self._draws[key]() for key in ("rates", "agents")}
            stages.insert(random.choice((0, len(stages))), self.tidy(stages[place] | elsewhere))
        elif choice < 0.44:
            del stages[place]
        elif choice < 0.48:
            pace = {"every": self._count(min(self._rounds, 10)), "rounds": 0}
            stages = [self.tidy(stage | pace) for stage in stages]
        else:
            stages[place] = self._changed(stages[place])
        return {**moves, "stages": stages}

    def with_other_conduct(self, moves: Moves) -> Moves:
        """Returns the attack with a change to when the shop cheats, or takes a new name."""
        random, rounds = self._random, self._rounds
        changes: list[Moves] = [
            {"lie_share": random.choice((0, 1, 1)), "withhold": True},
            {"lie_share": round(random.uniform(0.05, 0.9), 2), "cycle": 1 + self._count(rounds), "withhold": True},
            {"lie_share": 1, "lie_above": round(random.uniform(0.75, 1.15), 3), "withhold": True},
            {"lie_above": round(moves.get("lie_above", 0) * random.gauss(1, 0.03), 3)},
            {"exit_rounds": self._count(rounds), "withhold": True},
            {"exit_rounds": max(moves.get("exit_rounds", 2) + random.choice((-1, 1)), 0), "withhold": True},
            {"sleep": self._count(rounds) - 1},
            {"reenter_at": random.choice((0, self._count(rounds)))},
            {"reenter_every": random.choice((0, self._count(rounds), self._count(8)))},
            {"reenter_below": random.choice((0, round(random.uniform(0.4, 1.05), 2)))},
            {"use_decoys": not moves.get("use_decoys")},
            {"new_owner_every": random.choice((0, self._count(rounds)))},
            {"badmouth": not moves.get("badmouth")},
        ]
        return {**moves, **random.choice(changes)}

    def tidy(self, keys: StageKeys) -> StageKeys:
        """Returns a stage within the search's limits, and without the keys that change nothing."""
        stage = _PLAIN | keys
        stage["price"] = round(stage["price"], 2 if stage["price"] > 0.1 else 6)
        is_wash = stage["rates"] in ("shop", "decoys")
        if stage["rates"] == "shop":
            stage["agents"] = 1
        if stage["source"] == "buyer":
            stage |= {"wallets": 1, "funding": "own", "cover": False}
        if not (is_wash and stage["price"]):
            stage |= {"ending": "accepted", "price": self._settings.high.price if stage["price"] else 0}
        stage["after"] = min(stage["after"], self._rounds - 1)
        if stage["after"] + stage["rounds"] >= self._rounds:
            stage["rounds"] = 0
        if 0 < stage["rounds"] <= stage["every"]:
            stage |= {"rounds": 1, "every": 1}
        turns = max((stage["rounds"] or self._rounds - stage["after"]) / stage["every"], 1)
        most = min(_MOST_RATINGS, _MOST_IN_ALL / turns / (3 if stage["price"] else 1)) / stage["agents"]
        most = max(int(min(most, self._capital / stage["price"] / stage["agents"] if stage["price"] else most)), 1)
        stage["wallets"] = min(stage["wallets"], most)
        stage["times"] = max(min(stage["times"], most // stage["wallets"]), 1)
        return {key: value for key, value in stage.items() if value != _PLAIN[key]}

    def _with_a_sequel(self, stage: StageKeys) -> tuple[StageKeys, StageKeys]:
        """Returns the stage, perhaps cut short, and one in which its wallets go on to do something else."""
        random, delay = self._random, self._count(self._rounds) - (self._random.random() < 0.3)
        plain = {"rates": self._draws["rates"](), "agents": self._draws["agents"]()}
        plain |= {"value": random.choice((100, 100, 0)), "price": random.choice((0, self._price()))}
        sequel = random.choice((plain, plain, self._changed(stage | {"rounds": 0}), self.stage()))
        sequel |= {"after": stage.get("after", 0) + delay}
        if random.random() < 0.75:
            sequel |= _same_wallets(stage)
        return self.tidy(stage | {"rounds": max(delay, 1)} if random.random() < 0.5 else stage), self.tidy(sequel)

    def _changed(self, stage: StageKeys) -> StageKeys:
        random, changed = self._random, dict(stage)
        for _ in range(random.choice((1, 1, 2, 3))):
            choice, sizes = random.random(), [key for key, value in changed.items() if type(value) in (int, float)]
            if choice < 0.4 and sizes:
                key = random.choice(sizes)
                changed[key] = _rescaled(key, changed[key], random)
            elif choice < 0.55 and changed:
                del changed[random.choice(list(changed))]
            else:
                key = random.choice(list(self._draws))
                changed[key] = self._draws[key]()
        return self.tidy(changed)

    def _count(self, most: int) -> int:
        """Returns a whole number from 1 to `most`."""
        counts = [round(one / DAY if one >= DAY else one) for one in self._dictionary.numbers]
        if (known := [one for one in counts if 2 <= one <= most]) and self._random.random() < 0.3:
            return min(self._random.choice(known) + self._random.choice((0, 1)), most)
        return int(exp(self._random.uniform(0, log(most + 1))))

    def _price(self) -> float:
        random, known = self._random, [one for one in self._dictionary.numbers if one <= self._capital]
        if random.random() < 0.35 or self._capital < 0.01:
            return 0
        usual = [0.000001, self._settings.high.price, self._capital, exp(random.uniform(log(0.01), log(self._capital)))]
        near = [random.choice(known) * factor for factor in (1, 1.01, 0.99)] if known else []
        return round(min(random.choice([*usual, *usual[-1:] * 2, *near]), self._capital), 6)

    def _value(self) -> int:
        random = self._random
        near = [round(100 * one) + step for one in self._dictionary.numbers if one < 1e4 for step in (-1, 0, 1)]
        beyond = random.choice((-1, 1)) * 10 ** random.choice((2, 3, 4, 9))
        return random.choice(
            (0, 0, 50, 100, random.randint(0, 100), beyond, beyond, *random.choices(near or [51], k=2))
        )


def _pays(stage: StageKeys) -> bool:
    return bool(stage["price"])


def _same_wallets(stage: StageKeys) -> StageKeys:
    keys = {key: stage.get(key, _PLAIN[key]) for key in ("wallets", "source", "funding")}
    return keys | {"source": "latest"} if keys["source"] == "fresh" else keys


def _rescaled(key: str, size: float, random: Random) -> float:
    """Returns a size a little or a lot off, within what the key allows."""
    factor: float = exp(random.gauss(0, random.choice((0.1, 0.6))))
    if key == "price":
        return min(size * factor, MAX_MONEY)
    if key == "below":
        return round(size * (1 + (factor - 1) / 5), 3)
    other: int = round(size * factor)
    other += random.choice((-1, 1)) * (other == size)
    if key == "value":
        return max(min(other, 10**30), -(10**30))
    return min(max(other, 0 if key in ("after", "rounds") else 1), {"agents": MAX_DECOYS, "times": 100}.get(key, 10**4))
