"""Appendix F of D, and the fair-coin blocks behind the lower bounds 6.8, 6.9 and F.6."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import bdtrc

from ...arrays import Floats, Integers
from ..moves import count, measure, vector


def deviation_bound(steps: int, horizon: int, epsilon: float) -> float:
    """What K-step forecast errors add up to with probability at most `epsilon` (Proposition F.1)."""
    if not 0 < epsilon < 0.7:
        raise ValueError(f"Proposition F.1 needs an epsilon between 0 and 0.7; got {epsilon}")
    return 4 * math.sqrt(-count(horizon, "horizon") * count(steps, "steps", horizon) * math.log(epsilon))


def deviations(paths: Integers, transitions: ArrayLike, values: ArrayLike, horizon: int) -> Floats:
    """The sum in equation 71, for each row of states 0 to N of a Markov chain. Y_n is the value of state n."""
    rows = np.atleast_2d(transitions)
    chain = np.array([measure(row, len(rows), "a row of transitions", positive=False) for row in rows])
    worth = vector(values, len(chain), "values")
    if np.abs(worth).max() > 1:
        raise ValueError("values must be from -1 to 1")
    expected = np.linalg.matrix_power(chain, count(horizon, "horizon")) @ worth
    sums: Floats = (worth[paths[..., horizon:]] - expected[paths[..., :-horizon]]).sum(axis=-1)
    return sums


def block_tail(terms: int, block: int, threshold: float) -> float:
    """The exact chance that fair signs add up to `threshold` or more, if each is repeated for a block of terms."""
    blocks, rest = divmod(count(terms, "terms"), count(block, "block"))
    chance = 0.0
    for last in (-rest, rest):
        heads = math.ceil(((threshold - last) / block + blocks) / 2 - 1e-12)
        chance += 1.0 if heads <= 0 else 0.0 if heads > blocks else float(bdtrc(heads - 1, blocks, 0.5))
    return chance / 2
