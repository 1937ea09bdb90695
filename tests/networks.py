"""Made-up histories of ratings, none of which had a part in the forecast's weights."""

import numpy as np

from trustlayer.rules import Rating

DAY = 86_400


def stars(seed, count=6_000):
    """Shops of fixed quality and very unequal custom, rated from 1 to 5 once a minute."""
    random = np.random.default_rng(seed)
    quality, custom = random.normal(3.7, 0.8, 200), random.lognormal(0, 1, 200)
    shops = random.choice(200, count, p=custom / custom.sum())
    given = np.clip(np.round(random.normal(quality[shops], 1)), 1, 5)
    return [
        Rating(f"r{random.integers(2_000)}", f"s{shop}", float(value - 1) / 4, 60.0 * place)
        for place, (shop, value) in enumerate(zip(shops, given, strict=True))
    ]


def market(seed, rounds=150):
    """Forty buyers rate twenty sellers up or down in a round a day. Now and then a seller changes its ways."""
    random = np.random.default_rng(seed)
    cheating, ratings = random.beta(0.5, 1.5, 20), []
    for day in range(rounds):
        cheating = np.where(random.random(20) < 0.02, random.beta(0.5, 1.5, 20), cheating)
        for buyer, seller in enumerate(random.integers(20, size=40)):
            ratings.append(Rating(f"b{buyer}", f"s{seller}", float(random.random() > cheating[seller]), DAY * day))
    return ratings


def exits(seed, traders=500):
    """Traders come and go over three years, and rate from -10 to 10. One in four ends on a run of frauds."""
    random = np.random.default_rng(seed)
    ratings = []
    for trader in range(traders):
        honest, frauds = random.geometric(0.1), random.geometric(0.25) * (random.random() < 0.25)
        waits = np.concatenate([random.exponential(12, honest), random.exponential(3, frauds)])
        for place, day in enumerate(random.uniform(0, 1_100) + waits.cumsum()):
            sign = -1 if random.random() < (0.04 if place < honest else 0.85) else 1
            value = 0.5 + sign * int(random.integers(1, 11)) / 20
            ratings.append(Rating(f"t{random.integers(traders)}", f"t{trader}", value, float(day * DAY)))
    return sorted((one for one in ratings if one.time < 1_100 * DAY), key=lambda one: one.time)
