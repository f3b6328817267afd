"""The law of large numbers for K-step forecasts: Appendix F of D, and Lemma A.2, on which its proof rests."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from exchange.arrays import Floats
from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic.large_numbers import block_tail, deviation_bound, deviations

from .common import EXACT, Rng, frequency, not_above, not_below

EPSILONS = [0.699, 0.5, 0.2, *(10.0**-power for power in (1, 2, 4, 8, 16, 32, 64))]
SIZES = [(horizon * blocks, horizon) for horizon in (1, 7, 100) for blocks in (5, 40, 1000, 100_000)]  # N and K


def block_errors(steps: int, horizon: int, threshold: float) -> float:
    """The exact chance that the errors add up to `threshold` or more, for Proposition F.6's signs. K must divide N."""
    return block_tail(steps - horizon + 1, horizon, threshold)


def equation_39(values: Floats, terms: int, total: float, alpha: float) -> Floats:
    return np.clip((values - total / terms + alpha) / (terms * alpha), 0, 1)


def aggregation(rng: Rng, ramp: Callable[[Floats, int, float, float], Floats] = equation_39) -> Finding:
    """The points whose sum is just C are the hardest. They range from nearly equal numbers to far-flung ones."""
    at_total, anywhere = [], []
    for terms, _ in product(range(1, 7), range(20)):
        total = rng.uniform(0.1, 10)
        alpha = rng.uniform(0.01, 1) * total / terms
        spreads = rng.normal(size=(200, terms)) * np.geomspace(0.01, 100, 200)[:, None] * alpha
        points = total / terms + spreads - spreads.mean(axis=1, keepdims=True)
        at_total.append(ramp(points, terms, total, alpha).sum(axis=1).min())
        moved = points + rng.normal(size=(200, 1)) * total
        anywhere.append((ramp(moved, terms, total, alpha).sum(axis=1) - (moved.sum(axis=1) >= total)).min())
    return Finding(
        "where the x add up to C, the least sum of g is 1, for 120 choices of K, C and alpha; nowhere is it too small",
        f"from {min(at_total):.6f} to {max(at_total):.6f}; least surplus elsewhere {min(anywhere):.1e}",
        np.abs(np.subtract(at_total, 1)).max() <= EXACT and min(anywhere) >= -EXACT,
    )


def large_numbers(rng: Rng, believed: tuple[float, float] = (0.05, 0.07)) -> Finding:
    """Two processes whose errors vary nearly as much as any can: signs held for K steps, and a chain that is as slow.

    The chain has two states, which it leaves with probabilities 0.05 and 0.07.
    """
    worst = max(
        2 * block_errors(*size, deviation_bound(*size, epsilon)) / epsilon for size, epsilon in product(SIZES, EPSILONS)
    )
    plays, steps, horizon = 1000, 2000, 10
    paths = np.zeros((plays, steps + 1), np.int64)
    for step in range(steps):
        paths[:, step + 1] = paths[:, step] ^ (rng.random(plays) < np.where(paths[:, step], 0.07, 0.05))
    sums = deviations(paths, [[1 - believed[0], believed[0]], [believed[1], 1 - believed[1]]], [-1, 1], horizon)
    bound = deviation_bound(steps, horizon, 0.5)
    hits = int((np.abs(sums) >= bound).sum())
    return Finding(
        f"probability at most e for blocks of signs, in {len(SIZES) * len(EPSILONS)} cases down to e = 1e-64; "
        f"at most 0.5 that a chain's errors reach {bound:.0f}",
        f"at most {worst:.4f} e, exactly; {frequency(hits, plays)}",
        worst <= 1 and not_above(hits, plays, 0.5),
    )


def proof_gives_the_constant(rng: Rng) -> Finding:
    """The constant 4 is not the least that holds (Remark F.2), but the proof needs nearly all of it."""

    def share(steps: int, horizon: int, epsilon: float) -> float:
        square = deviation_bound(steps, horizon, epsilon) ** 2 / (horizon * steps)
        return 4 / square * math.exp(-square / 8) / (epsilon / 2)

    most = max(share(*size, epsilon) for size, epsilon in product(SIZES, EPSILONS))
    wanted = 0.699 / (2 * math.log(1 / 0.699))
    return Finding(
        f"at most e / 2, and {wanted:.4f} of that at e = 0.699",
        f"at most {most:.4f} of it",
        abs(most - wanted) <= EXACT and most <= 1,
    )


def mean_errors_vanish(rng: Rng, horizon: Callable[[int], int] = lambda steps: round(steps**0.75)) -> Finding:
    """K = N^(3/4) is o(N), and too long for the cruder argument of Remark F.7."""

    def chance(steps: int, horizon: int) -> float:
        return 2 * block_errors(steps, horizon, 0.2 * (steps - horizon + 1))

    sizes = [root**4 for root in (10, 30, 100, 300, 1000)]
    short, long = [chance(steps, horizon(steps)) for steps in sizes], [chance(steps, steps // 10) for steps in sizes]
    return Finding(
        "for N = 1e4 to 1e12, the chance of a mean error of 0.2 falls below 1e-6 if K = N^(3/4), and not if K = N/10",
        f"{', '.join(f'{each:.2g}' for each in short)}; at least {min(long):.2f}",
        (np.diff(short) < 0).all() and short[-1] < 1e-6 < min(long),
    )


def large_numbers_are_tight(rng: Rng, block: int = 10, constant: float = 1.0) -> Finding:
    plays, steps, horizon = 20_000, 200, 10
    threshold = constant * math.sqrt(horizon * steps)
    signs = rng.choice([-1, 1], (plays, steps // block)).repeat(block, axis=1)
    hits, exact = int((signs[:, horizon - 1 :].sum(axis=1) >= threshold).sum()), block_errors(steps, horizon, threshold)
    least = min(block_errors(n, k, constant * math.sqrt(k * n)) for k in range(1, 61) for n in range(5 * k, 301, k))
    return Finding(
        f"probability {exact:.4f} at N = 200, K = 10; above a constant (0.01) for all N <= 300 in 5 blocks or more",
        f"{frequency(hits, plays)}; least {least:.4f}",
        not_above(hits, plays, exact) and not_below(hits, plays, exact) and least > 0.01,
    )


CLAIMS = [
    Claim("D A.4, Lemma A.2", "If K numbers add up to C or more, their values of g add up to 1 or more", aggregation),
    Claim("D F, Proposition F.1", "Errors of K-step forecasts obey a law of large numbers", large_numbers),
    Claim("D F, equation 78", "The proof's bound on each tail gives Proposition F.1", proof_gives_the_constant),
    Claim("D F, Corollary F.5", "If K = o(N), the mean error tends to 0 in probability", mean_errors_vanish),
    Claim("D F, Proposition F.6", "Such errors can add up to sqrt(K N)", large_numbers_are_tight),
]
