"""Forecasters who defeat a declared sceptic: at random (Theorems 3 and 4 of R), by continuity, or by a spread."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq, nnls

from ...arrays import Floats
from ..moves import IllegalMove, count
from .games import BinarySceptic, Mixture, Sceptic

MOST_FORECASTS = 2000  # tried in one round, for a larger alphabet
MARGIN = 0.1  # by which the magnified strategy for Reality beats the forecasts so far
FINEST = 2**62  # the binary forecaster searches the multiples of 1 / FINEST


class Slack:
    """The share of his capital that Sceptic may expect to gain in each round. It compounds to 1 + epsilon.

    R allows epsilon / 2^n, which is lost to rounding within 50 rounds. This shrinks like 1 / (n ln^2 n).
    """

    def __init__(self, epsilon: float = 0.01) -> None:
        if not 0 < epsilon < math.inf:
            raise ValueError(f"epsilon must be above 0; got {epsilon}")
        self.total = math.log1p(epsilon)

    def slack(self, n: int) -> float:
        return self.total * (1 / math.log2(n + 1) - 1 / math.log2(n + 2))


class Randomised(Slack):
    """Theorem 4's Forecaster, for any alphabet and any bounded sceptic: K_n <= (1 + epsilon) F_n in every round.

    If the draws are honest, F is a test supermartingale, so Sceptic ever reaches (1 + epsilon) / alpha with
    probability at most alpha, whatever Reality does without seeing them.
    """

    def mix(self, sceptic: Sceptic[Any], n: int) -> Mixture[Any]:
        """A mixture that holds Sceptic's expected gain to the slack under every outcome (equation 3)."""
        if not isinstance(sceptic, BinarySceptic):
            return _minimax(sceptic, self.slack(n))
        stake = sceptic.stake
        places, chances = balance(lambda place: stake(place / FINEST), FINEST, self.slack(n) * FINEST / 2)
        return Mixture([place / FINEST for place in places], chances)

    def bet(self, factors: Sequence[float], n: int) -> list[float]:
        """He copies Sceptic's bet, less the slack."""
        discount = 1 + self.slack(n)
        return [factor / discount for factor in factors]


class Defensive(Slack):
    """Section 5.2's Forecaster, who needs no randomness if Sceptic is continuous: K_n <= 1 + epsilon on every path."""

    def __call__(self, sceptic: BinarySceptic, n: int) -> float:
        if sceptic.stake(0.0) <= 0:
            return 0.0
        if sceptic.stake(1.0) >= 0:
            return 1.0
        forecast = float(brentq(sceptic.stake, 0.0, 1.0, xtol=1e-16, maxiter=500, disp=False))
        if max(sceptic.factors(forecast)) > 1 + self.slack(n):
            raise IllegalMove(f"Sceptic's stake jumps at {forecast:.6g}; only a randomised forecaster can defeat that")
        return forecast


def balance(position: Callable[[int], float], last: int, allowance: float = 0.0) -> Mixture[int]:
    """Among the places 0 to `last`: one where Sceptic buys and a later one where he sells, mixed to cancel out.

    They are neighbours, or so close that their distance times his expected purchase is within `allowance`.
    The mixture is a single place if he does not trade there, sells at the first, or buys at the last.
    """
    low, high = 0, last
    if (bought := position(low)) <= 0:
        return Mixture([low], [1.0])
    if (sold := -position(high)) <= 0:
        return Mixture([high], [1.0])
    while high - low > 1 and (high - low) * bought * sold > allowance * (bought + sold):
        middle = (low + high) // 2
        held = position(middle)
        if held > 0:
            low, bought = middle, held
        elif held < 0:
            high, sold = middle, -held
        else:
            return Mixture([middle], [1.0])
    return Mixture([low, high], [sold / (bought + sold), bought / (bought + sold)])


def on_grid(sceptic: BinarySceptic, grid: Sequence[float]) -> Mixture[float]:
    """The mixture for a rising grid from 0 to 1. Sceptic can expect up to half a gap times his largest stake.

    Appendix B says that he can expect nothing, which is wrong. `one_tick_quote` makes it so.
    """
    if len(grid) < 2 or (grid[0], grid[-1]) != (0, 1) or np.diff(grid).min() <= 0:
        raise ValueError(f"the grid must rise from 0 to 1; got {grid}")
    places, chances = balance(lambda place: sceptic.stake(grid[place]), len(grid) - 1)
    return Mixture([grid[place] for place in places], chances)


def one_tick_quote(position: Callable[[float, float], float], ticks: int) -> Mixture[tuple[float, float]]:
    """A mixture of (bid, ask) quotes, one tick wide, from which Sceptic can expect no gain under either outcome.

    `position` is what he buys at a quote or, if negative, sells. Where he buys at one quote and sells at the next,
    both trades are at the same price, so cancelling his position cancels his gain.
    """

    def quote(place: int) -> tuple[float, float]:
        return place / ticks, (place + 1) / ticks

    places, chances = balance(lambda place: position(*quote(place)), count(ticks, "ticks") - 1)
    return Mixture([quote(place) for place in places], chances)


def _minimax(sceptic: Sceptic[Floats], slack: float) -> Mixture[Floats]:
    """Solves the game on one round by cutting planes.

    Least squares finds a mixture of the forecasts so far that holds Sceptic within the slack. If there is none, its
    residual is a strategy for Reality that beats them all. The forecast equal to that strategy gives him nothing
    against it, so it is added. Reality's options shrink to a narrow cone, and `lens` magnifies it for the solver.
    """
    arity = sceptic.arity
    forecast, lens = np.full(arity, 1 / arity), np.eye(arity)
    forecasts, excess = [], np.zeros((arity, 0))
    target = np.eye(arity + 1)[-1]
    for _ in range(MOST_FORECASTS):
        forecasts.append(forecast)
        excess = np.column_stack([excess, np.array(sceptic.factors(forecast)) - 1 - slack / 2])
        columns = lens @ np.hstack([excess, np.eye(arity)])
        lengths = np.linalg.norm(columns, axis=0)
        weights = nnls(np.vstack([columns / lengths, np.ones(len(lengths))]), target)[0] / lengths
        mixed = weights[:-arity]
        if mixed.any() and (excess @ mixed).max() <= mixed.sum() * slack / 4:
            used = np.flatnonzero(mixed)
            return Mixture([forecasts[each] for each in used], (mixed[used] / mixed.sum()).tolist())
        residual = columns @ weights
        reality = np.maximum(residual @ lens, 0)
        margin = np.linalg.norm(residual)
        if margin < 1e-13 or not reality.any():  # a mixture exists, and the lens has blurred it
            lens = np.eye(arity)
            continue
        forecast = reality / reality.sum()
        lens += np.clip(MARGIN / margin - 1, 0, 1) * np.outer(residual, residual @ lens) / margin**2
        _, scales, axes = np.linalg.svd(lens)
        lens = scales[:, None] * axes  # a row for each scale, so that the large ones do not drown the small
    raise ValueError(f"no mixture holds Sceptic's gain to {slack:.3g}; bound his bets, or raise epsilon")
