"""Ways for a forecast to be off, applied to its one-step conditional probabilities."""

from collections.abc import Callable

import numpy as np

from .layout import Floats


def distort(probabilities: Floats, power: float | Floats = 1.0, tilt: float | Floats = 0.0) -> Floats:
    """p ** power * exp(tilt), normalised over the last axis. For two outcomes, a slope and a shift of the log odds."""
    weights = (probabilities / probabilities.max(axis=-1, keepdims=True)) ** power * np.exp(tilt)
    normalised: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return normalised


def stepwise(forecast: Floats, arity: int, change: Callable[[Floats, int], Floats]) -> Floats:
    """Rebuild a forecast of paths, with `change(rows, depth)` applied to each depth's conditional probabilities."""
    rebuilt, depth = np.ones(1), 1
    while len(rebuilt) < len(forecast):
        joint = forecast.reshape(len(rebuilt), arity, -1).sum(axis=2)
        totals = joint.sum(axis=1, keepdims=True)
        rows = np.divide(joint, totals, out=np.full_like(joint, 1 / arity), where=totals > 0)
        rebuilt, depth = (rebuilt[:, None] * change(rows, depth)).ravel(), depth + 1
    return rebuilt
