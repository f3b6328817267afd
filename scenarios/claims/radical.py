"""Markets that never settle: Appendix D of D."""

import math
from collections.abc import Callable

import numpy as np

from exchange.arrays import Floats
from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic import radical
from exchange.theory.diachronic.radical import Quote, UniversalPortfolio, announcing, play_additive, play_multiplicative

from .common import EXACT, Rng, agree, random_measure


def by_equation_65(shares: Floats, quote: Quote) -> Floats:
    return shares / quote.prices * quote.capital


def two_pictures(rng: Rng, convert: Callable[[Floats, Quote], Floats] = by_equation_65) -> Finding:
    prices = np.array([random_measure(rng, 4) for _ in range(21)])
    shares = np.array([random_measure(rng, 5)[:4] for _ in range(20)])  # the fifth is in the bank
    product = np.cumprod([1, *(1 - shares.sum(axis=1) + (shares * prices[1:] / prices[:-1]).sum(axis=1))])
    added = play_additive(4, 20, announcing(prices), lambda quote: convert(shares[quote.step - 1], quote))
    multiplied = play_multiplicative(4, 20, announcing(prices), lambda quote: shares[quote.step - 1])
    return agree(np.array([added, multiplied]) / product, 1, "both give the product in equation 64")


def universal(rng: Rng, sceptic: Callable[[], radical.Sceptic] = UniversalPortfolio) -> Finding:
    """Two prices swing for ever, so that neither security gains and rebalancing does."""
    steps = 200
    first = np.where(np.arange(steps + 1) % 2, 0.7, 0.3) + rng.uniform(-0.05, 0.05, steps + 1)
    prices = np.column_stack([first, 1 - first])
    nodes, weights = np.polynomial.legendre.leggauss(steps // 2 + 1)  # exact for a polynomial of this degree
    rebalanced = (prices[1:] / prices[:-1] @ np.array([1 + nodes, 1 - nodes]) / 2).prod(axis=0)
    mean, floor = math.log(rebalanced @ weights / 2), math.log(rebalanced.max() / (steps + 1))
    found = math.log(play_multiplicative(2, steps, announcing(prices), sceptic())[-1])
    return Finding(
        f"ln K = {mean:.4f} by quadrature, and at least {floor:.4f}: the best rebalancing, over n + 1",
        f"{found:.4f}",
        abs(found - mean) <= EXACT and found >= floor,
    )


CLAIMS = [
    Claim("D D.1 and D.2", "The additive and multiplicative protocols are equivalent", two_pictures),
    Claim("D D.2", "Cover's universal portfolio refutes prices that never settle", universal),
]
