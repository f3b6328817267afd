"""An interval for a mean difference in score that holds at all times.

It is the empirical Bernstein confidence sequence of Choe and Ramdas, "Comparing sequential forecasters", Theorem 2,
with the gamma-exponential mixture of Howard, Ramdas, McAuliffe and Sekhon (2021).
"""

import math

import numpy as np
import pandas as pd
from scipy.special import gammainc, gammaln

from ..arrays import Floats, Integers

SCALE = 2.0  # a difference of Brier scores lies between -1 and 1
TIGHTEST_AT = 10.0  # in summed squared deviations


def confidence_sequence(
    totals: Floats, sizes: Integers, streams: Integers, alpha: float, last_only: bool = False
) -> Floats:
    """The running mean difference for each question, and the lower and upper bounds on its expectation.

    A round has `sizes` questions, which may be correlated, and their differences add up to `totals`. Within a stream,
    each round is settled before the next is forecast. The streams share `alpha` equally.
    """
    unit, counts = sizes.max(), sizes.cumsum()
    observed, shares = (pd.Series(each / unit) for each in (totals, sizes))
    earlier, weight = (each.groupby(streams).cumsum() - each for each in (observed, shares))
    guesses = (shares * earlier / weight.where(weight > 1e-9)).fillna(0)
    variances = ((guesses - observed) ** 2).groupby(streams).cumsum()
    level = alpha / (2 * len(np.unique(streams)))
    if last_only:
        totals, counts = totals.sum(keepdims=True), counts[-1:]
        radii = boundary(variances.groupby(streams).last().to_numpy(float), level).sum(keepdims=True)
    else:
        bounds = pd.Series(boundary(variances.to_numpy(float), level))
        radii = (bounds - bounds.groupby(streams).shift(fill_value=0)).cumsum().to_numpy(float)
    return np.asarray((totals.cumsum() + unit * radii * np.array([[0], [-1], [1]])) / counts).clip(-1, 1)


def boundary(variances: Floats, level: float) -> Floats:
    """The sums at which the mixture reaches 1 / `level`, by bisection."""
    bar, tuning = -math.log(level), -2 * math.log(2 * level)
    rho = TIGHTEST_AT / (tuning + math.log1p(tuning))
    low, high = np.zeros_like(variances), np.full_like(variances, 1.0)
    while (short := log_mixture(high, variances, rho) < bar).any():
        high[short] *= 2
    for _ in range(30):
        middle = (low + high) / 2
        short = log_mixture(middle, variances, rho) < bar
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return high


def log_mixture(sums: Floats, variances: Floats, rho: float) -> Floats:
    """Of exp(b * sum - psi(b) * variance) over bets b, where psi(b) = (-log(1 - c * b) - c * b) / c ** 2."""

    def log_integral(shape: Floats | float, rate: Floats | float) -> Floats:
        """Of u ** (shape - 1) * exp(-rate * u), for u = 1 - c * b from 0 to 1."""
        return np.asarray(gammaln(shape) + np.log(gammainc(shape, rate)) - shape * np.log(rate))

    prior, gain = rho / SCALE**2, (SCALE * sums + variances) / SCALE**2
    return np.asarray(gain + log_integral(prior + variances / SCALE**2, prior + gain) - log_integral(prior, prior))
