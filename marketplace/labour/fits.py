"""The two regressions of AI-Work's protocol, each with its way of dropping outliers."""

from typing import NamedTuple

import numpy as np

from marketplace.learning.beliefs import Array

_FEWEST = 5  # points
_LOG_GAPS = np.linspace(-8, 8, 65)  # from the pole to the nearest point, over the range of x; at the top it is a line
_HUBER = 1.345  # standard deviations, at which the fit is 95% efficient under normal errors
_NORMAL_MAD = 0.6745


class Hyperbola(NamedTuple):
    """y = a / (x + b) + c."""

    a: float
    b: float
    c: float
    r2: float


class RobustLine(NamedTuple):
    slope: float
    intercept: float
    r2: float


def fit_hyperbola(x: Array, y: Array, trim: float = 0.0) -> Hyperbola | None:
    """Fits least squares, with the pole to the left of every point. Returns None unless both vary.

    With `trim` it drops that share of the points, the worst fitted, and fits again. R² is then of those kept.
    """
    from scipy.optimize import minimize_scalar  # slow to import, and only a report needs it

    if not _can_fit(x, y):
        return None

    def fit_at(log_gap: float) -> Hyperbola:
        b = float(np.ptp(x) * np.exp(log_gap) - x.min())
        a, c = np.polyfit(1 / (x + b), y, 1)
        return Hyperbola(float(a), b, float(c), _r2(y, a / (x + b) + c))

    # Given b the fit is linear. A search over b alone needs no first guess, and converges even on pure noise.
    near, step = max(_LOG_GAPS, key=lambda gap: fit_at(gap).r2), _LOG_GAPS[1] - _LOG_GAPS[0]
    curve = fit_at(minimize_scalar(lambda gap: -fit_at(gap).r2, bounds=(near - step, near + step)).x)
    if not trim:
        return curve
    kept = np.argsort(np.abs(y - curve.a / (x + curve.b) - curve.c), kind="stable")[: len(x) - round(trim * len(x))]
    return fit_hyperbola(x[kept], y[kept])


def fit_huber(x: Array, y: Array, most_z: float = np.inf) -> RobustLine | None:
    """Fits Huber's regression, without the points whose x or y is over `most_z` standard deviations from its mean.

    The scale is the median absolute residual of least squares. Returns None unless both vary.
    """
    from scipy.optimize import least_squares

    if not _can_fit(x, y):
        return None
    kept = (np.abs(x - x.mean()) / x.std() <= most_z) & (np.abs(y - y.mean()) / y.std() <= most_z)
    if not _can_fit(x := x[kept], y := y[kept]):
        return None

    def residuals(line: Array) -> Array:
        return np.asarray(y - np.polyval(line, x))

    line = np.polyfit(x, y, 1)
    if (scale := np.median(np.abs(residuals(line))) / _NORMAL_MAD) > 1e-12:
        line = least_squares(residuals, line, loss="huber", f_scale=_HUBER * scale).x
    return RobustLine(float(line[0]), float(line[1]), _r2(y, np.polyval(line, x)))


def _can_fit(x: Array, y: Array) -> bool:
    return len(x) >= _FEWEST and bool(min(np.ptp(x), np.ptp(y)) > 1e-12)


def _r2(y: Array, fitted: Array) -> float:
    return float(1 - np.sum((y - fitted) ** 2) / np.sum((y - y.mean()) ** 2))
