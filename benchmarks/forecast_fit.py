"""Makes the weights of the `forecast` rule: `python -m benchmarks.forecast_fit FILE`."""

import json
import sys
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from trustlayer.errors import TrustLayerError
from trustlayer.ratings_file.reader import before_mark, read_ratings
from trustlayer.rules.forecast import WEIGHTS, Forecast
from trustlayer.rules.rule import Rating


def fit(ratings: Sequence[Rating]) -> dict[str, float]:
    """A logistic regression with a standard normal prior, on the ratings before the 70% mark and no others."""
    rule, rows, signs = Forecast(), [], []
    for time, group in groupby(ratings[: before_mark([one.time for one in ratings])], attrgetter("time")):
        together = list(group)
        for rating in together:
            if features := rule.features(rating.agent, time):
                rows.append(features)
                signs.append(-1 if rating.value < 0.5 else 1)
        for rating in together:
            rule.observe(rating)
    if len(set(signs)) < 2:
        raise TrustLayerError("a fit needs ratings of both signs, before the 70% mark, of agents rated earlier")
    signed = np.array(rows) * np.array(signs)[:, None]

    def loss(weights: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        margins = signed @ weights
        return float(weights @ weights / 2 - log_expit(margins).sum()), weights - expit(-margins) @ signed

    found = minimize(loss, np.zeros(len(WEIGHTS)), jac=True, method="BFGS")
    return {name: round(float(weight), 3) for name, weight in zip(WEIGHTS, found.x, strict=True)}


if __name__ == "__main__":
    try:
        if len(sys.argv) != 2:
            raise TrustLayerError("name one file of ratings")
        print(json.dumps(fit(read_ratings(sys.argv[1], hindsight=False).ratings), indent=4))
    except TrustLayerError as error:
        sys.exit(f"Error: {error}")
