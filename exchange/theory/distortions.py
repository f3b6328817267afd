"""Ways for a forecast to be off, applied to its one-step conditional probabilities."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats

SLOPES = (0.25, 0.5, 0.75, 1.0, 1.35, 2.0, 4.0)  # the grid of distortions that a sceptic with no belief bets on
SHIFTS = (-1.6, -0.8, -0.4, -0.2, 0.2, 0.4, 0.8, 1.6)


def tilts(arity: int) -> Floats:
    """No tilt, and each shift of each outcome. With two outcomes, favouring one is disfavouring the other."""
    return np.array([np.zeros(arity), *(shift * row for row in np.eye(arity)[arity == 2 :] for shift in SHIFTS)])


def distort(probabilities: Floats, power: float | Floats = 1.0, tilt: float | Floats = 0.0, axis: int = -1) -> Floats:
    """p ** power * exp(tilt), normalised over `axis`. For two outcomes, a slope and a shift of the log odds."""
    weights: Floats = (probabilities / probabilities.max(axis=axis, keepdims=True)) ** power * np.exp(tilt)
    weights /= weights.sum(axis=axis, keepdims=True)
    return weights


def stepwise(forecast: Floats, arity: int, change: Callable[[Floats, int], Floats]) -> Floats:
    """Rebuild a forecast of paths, with `change(rows, depth)` applied to each depth's conditional probabilities."""
    rebuilt, depth = np.ones(1), 1
    while len(rebuilt) < len(forecast):
        joint = forecast.reshape(len(rebuilt), arity, -1).sum(axis=2)
        totals = joint.sum(axis=1, keepdims=True)
        rows = np.divide(joint, totals, out=np.full_like(joint, 1 / arity), where=totals > 0)
        rebuilt, depth = (rebuilt[:, None] * change(rows, depth)).ravel(), depth + 1
    return rebuilt
