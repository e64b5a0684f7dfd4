"""Student's t distribution. SciPy would double the base install for these two functions."""

import math
from functools import lru_cache
from statistics import NormalDist

_PRECISION = 1e-12
_MOST_STEPS = 500
_AS_GOOD_AS_NORMAL = 1e5


def two_sided_p(t: float, degrees: float) -> float:
    degrees = min(degrees, _AS_GOOD_AS_NORMAL)
    return incomplete_beta(degrees / 2, 0.5, degrees / (degrees + t * t))


@lru_cache(maxsize=4096)
def critical(level: float, degrees: float) -> float:
    """The t whose two-sided p-value is `level`."""
    low = high = -NormalDist().inv_cdf(level / 2)
    while two_sided_p(high, degrees) > level:
        low, high = high, 2 * high
    while high - low > 1e-7 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if two_sided_p(middle, degrees) > level else (low, middle)
    return high


def incomplete_beta(a: float, b: float, x: float) -> float:
    """Regularised, by its continued fraction (DLMF 8.17.22)."""
    if not 0 < x < 1:
        return x
    if x > (a + 1) / (a + b + 2):
        return 1 - incomplete_beta(b, a, 1 - x)
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    front = math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / a
    fraction, numerator, denominator = 1.0, 1.0, 0.0
    for step in range(1, _MOST_STEPS):
        m = step // 2
        top = -(a + m) * (a + b + m) if step % 2 else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        numerator, denominator = 1 + term / numerator, 1 / (1 + term * denominator)
        fraction *= numerator * denominator
        if abs(numerator * denominator - 1) < _PRECISION:
            break
    return front / fraction
