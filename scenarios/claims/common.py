"""Random players, and ways to state a finding."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog
from scipy.special import bdtr, bdtrc

from exchange.arrays import Floats
from exchange.theory.claims import Finding
from exchange.theory.diachronic.protocols import Forecaster, Turn

Rng = np.random.Generator

EXACT = 1e-9
RISK = 1e-6  # the chance that a true statistical claim fails


def random_measure(rng: Rng, size: int) -> Floats:
    return rng.dirichlet(np.full(size, 3.0))


def erratic(rng: Rng, arity: int, steps: int) -> Forecaster:
    """A forecaster whose forecasts have nothing to do with one another, and are the same in every play."""
    forecasts = [random_measure(rng, arity ** (steps - step)) for step in range(steps)]
    return lambda history, depth: forecasts[len(history)].reshape(arity**depth, -1).sum(axis=1)


def wavy(turn: Turn) -> Floats:
    """A legal sceptic who bets on every sequence, in a way that depends on all that he has seen."""
    phase = 7 * turn.forecast[0] + turn.history.sum()
    tickets: Floats = 0.45 * turn.capital * np.sin(phase + np.arange(len(turn.forecast)) ** 2)
    return tickets


def game_value(losses: Floats) -> float:
    """The least that a player can expect to lose by mixing columns, when Reality picks the row."""
    rows, columns = losses.shape
    solved = linprog(
        np.eye(columns + 1)[-1],
        np.hstack([losses, -np.ones((rows, 1))]),
        np.zeros(rows),
        [[1] * columns + [0]],
        [1],
        [(0, None)] * columns + [(None, None)],
    )
    return float(solved.fun)


def agree(found: ArrayLike, wanted: ArrayLike, expected: str) -> Finding:
    error = float(np.abs(np.subtract(found, wanted)).max())
    return Finding(expected, f"largest error {error:.1e}", error <= EXACT)


def frequency(hits: int, trials: int) -> str:
    rate = hits / trials
    return f"{rate:.4f} ± {math.sqrt(max(rate, 1 / trials) * (1 - rate) / trials):.4f} (s.e., {trials:,} plays)"


def not_above(hits: int, trials: int, chance: float) -> bool:
    """Whether an exact binomial test allows that the true chance is no more than this."""
    return bool(bdtrc(hits - 1, trials, chance) > RISK / 4)


def not_below(hits: int, trials: int, chance: float) -> bool:
    return bool(bdtr(hits, trials, chance) > RISK / 4)
