"""Bettors who learn where forecasts are off, from the outcomes that are already known.

Each learner sorts forecasts into cells, and believes that a cell's past error in log odds will go on. Arrays end with
an axis over the forecasts. With two outcomes only the first is tracked, since the second mirrors it.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from .distortions import distort

BINS = (2, 4, 7, 10, 20)  # a learner for each number of equal bins of the forecast
ISOTONIC_BINS = 50
LAGS = 3  # a learner for each of the latest outcomes
LATELY = 30  # and one for whether this many came out above or below their forecasts
SIZES = (*BINS, ISOTONIC_BINS, *[3] * LAGS, 3)
PRECISION = 4.0  # of the prior on a cell's error, which is thus about 0.5 either way
MOST_ERROR = 4.0
REFITS = sorted({math.ceil(1.05**power) for power in range(500)})  # after this many outcomes

Cells = NDArray[np.int32]  # by learner, tracked outcome and forecast


def tracked(by_outcome: Floats) -> Floats:
    return by_outcome[:1] if len(by_outcome) == 2 else by_outcome


def cells(forecasts: Floats, past_forecasts: Floats, past_payoffs: Floats, known: Integers) -> Cells:
    """A learner for each of SIZES. Each forecast comes after the first `known` of the past ones were settled."""
    found = np.empty((len(SIZES), *forecasts.shape), np.int32)
    for learner, bins in enumerate((*BINS, ISOTONIC_BINS)):
        found[learner] = np.minimum(forecasts * bins + 1e-9, bins - 1)
    start = np.zeros((len(forecasts), 1))
    happened = np.hstack([start, 1 + (past_payoffs > 0.5)])
    for lag in range(LAGS):
        found[len(BINS) + 1 + lag] = happened[:, np.maximum(known - lag, 0)]
    excess = np.hstack([start, (past_payoffs - past_forecasts).cumsum(axis=1)])
    lately = excess[:, known] - excess[:, np.maximum(known - LATELY, 0)]
    found[-1] = np.where(abs(lately) < 1.5, 0, 1 + (lately > 0))
    return found


def corrected(forecasts: Floats, errors: Floats) -> Floats:
    """Beliefs by outcome, learner and forecast, given errors by learner, tracked outcome and forecast."""
    tilts = errors.swapaxes(0, 1)
    tilts = np.concatenate([tilts, 0 * tilts]) if len(forecasts) == 2 else tilts * (1 - forecasts[:, None])
    return distort(forecasts[:, None], tilt=tilts, axis=0)


class Learners:
    def __init__(self, outcomes: int, sizes: Sequence[int] = SIZES) -> None:
        """`outcomes` are tracked, and `sizes` are SIZES and then the number of cells of any further learners."""
        firsts = np.cumsum([0, *sizes])
        self._offsets = (firsts[:-1, None] + firsts[-1] * np.arange(outcomes))[:, :, None]
        self._sums = np.zeros((4, outcomes * firsts[-1]))  # forecasts, their payoffs, their total and their variance
        self._errors = np.zeros(outcomes * firsts[-1])
        self.seen = 0

    def errors(self, cells: Cells) -> Floats:
        found: Floats = self._errors[cells + self._offsets]
        return found

    def learn(self, cells: Cells, forecasts: Floats, payoffs: Floats, weights: Floats | float = 1.0) -> None:
        places = cells + self._offsets
        terms = np.ones_like(forecasts), payoffs, forecasts, forecasts * (1 - forecasts)
        for sums, term in zip(self._sums, terms, strict=True):
            sums += np.bincount(places.ravel(), np.tile((weights * term).ravel(), len(places)), len(sums))
        refits = bisect_right(REFITS, self.seen)
        self.seen += forecasts.shape[-1]
        if bisect_right(REFITS, self.seen) > refits:
            self._refit()

    def _refit(self) -> None:
        """A cell's frequency is shrunk toward its mean forecast, and the isotonic learner's are then made to rise."""
        from scipy.optimize import isotonic_regression

        used = self._sums[0] > 0
        count, happened, total, variance = self._sums[:, used]
        mean, variance = (total / count).clip(1e-12, 1 - 1e-12), (variance / count).clip(1e-12)
        frequency = mean + (happened - total) / (count + PRECISION / variance)
        for first in self._offsets[len(BINS), :, 0]:
            own = slice(*np.flatnonzero(used).searchsorted([first, first + ISOTONIC_BINS]))
            weights = count[own] + 2
            frequency[own] = isotonic_regression((happened[own] + 2 * mean[own]) / weights, weights=weights).x
        frequency = frequency.clip(1e-12, 1 - 1e-12)
        # Where a cell's forecasts differ, a shift of their log odds moves their mean less than it would a single one.
        errors = np.log(frequency * (1 - mean) / (mean * (1 - frequency))) * mean * (1 - mean) / variance
        self._errors[used] = errors.clip(-MOST_ERROR, MOST_ERROR)
