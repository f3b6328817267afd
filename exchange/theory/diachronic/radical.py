"""Protocols 3.4, D.1 and D.2 of D, in which Forecaster's prices are all that Sceptic ever sees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats
from ..moves import IllegalMove, count, measure, vector, wealth_after
from .protocols import Play, representable

MOST_CELLS = 2**23


@dataclass(frozen=True)
class Quote:
    step: int  # from 1
    prices: Floats
    capital: float


Sceptic = Callable[[Quote], ArrayLike]
Forecaster = Callable[[int, Floats | None], ArrayLike]  # from the step, and Sceptic's last move if he has made one
Referee = Callable[[int, ArrayLike], Floats]


def play_additive(securities: int, steps: int, forecaster: Forecaster, sceptic: Sceptic) -> Floats:
    """Protocol D.1. Returns K_0 to K_steps, which takes `steps` + 1 forecasts."""
    count(securities, "securities", 2)
    return _play(steps, forecaster, sceptic, lambda n, given: measure(given, securities, f"forecast {n}"))


def play_multiplicative(securities: int, steps: int, forecaster: Forecaster, sceptic: Sceptic) -> Floats:
    """Protocol D.2, by equation 65. Sceptic gives each security's share of his capital, and banks the rest."""

    def tickets(quote: Quote) -> Floats:
        return vector(sceptic(quote), securities, "Sceptic's shares") * quote.capital / quote.prices

    return play_additive(securities, steps, forecaster, tickets)


def play_merged(arity: int, steps: int, forecaster: Forecaster, sceptic: Sceptic) -> Floats:
    """Protocol 3.4. Forecast n is positive on the continuations of n - 1 outcomes, and takes none of them back."""
    paths = count(arity, "arity", 2) ** count(steps, "steps")
    known = 0  # the outcomes so far, as the digits of one number

    def referee(step: int, given: ArrayLike) -> Floats:
        nonlocal known
        prices = measure(given, paths, f"forecast {step}", positive=False)
        rows = prices.reshape(arity ** (step - 1), -1)
        row = int(rows.sum(axis=1).argmax())
        if row // arity != known or rows[row].min() <= 0 or np.count_nonzero(prices) != rows.shape[1]:
            raise IllegalMove(f"forecast {step} must keep the outcomes revealed so far, and be sure of just {step - 1}")
        known = row
        return prices

    return _play(steps, forecaster, sceptic, referee)


def merged_forecasts(arity: int, play: Play) -> list[Floats]:
    """A play of Protocol 3.1 as Forecaster's moves in Protocol 3.4 (equation 9)."""
    merged = []
    for step, forecast in enumerate([*play.forecasts, np.ones(1)]):
        joint = np.zeros((arity,) * len(play.outcomes))
        known = tuple(play.outcomes[:step])
        joint[known] = forecast.reshape(joint[known].shape)
        merged.append(joint.ravel())
    return merged


def announcing(forecasts: Sequence[ArrayLike] | Floats) -> Forecaster:
    """The forecaster whose moves are fixed in advance."""

    def forecaster(step: int, tickets: Floats | None) -> ArrayLike:
        if step > len(forecasts):
            raise IllegalMove(f"Forecaster has only {len(forecasts)} forecasts; a play needs one more than its steps")
        return forecasts[step - 1]

    return forecaster


def _play(steps: int, forecaster: Forecaster, sceptic: Sceptic, referee: Referee) -> Floats:
    capital = [1.0]
    prices = referee(1, forecaster(1, None))
    for step in range(1, count(steps, "steps") + 1):
        tickets = vector(sceptic(Quote(step, prices, capital[-1])), len(prices), f"Sceptic's move at step {step}")
        alive = prices > 0
        wealth = wealth_after(capital[-1], tickets[alive], prices[alive])
        prices = referee(step + 1, forecaster(step + 1, tickets))
        capital.append(representable(float(wealth @ prices[alive]), step))
    return np.array(capital)


class UniversalPortfolio:
    """Cover's (1991) even mixture of all constantly rebalanced portfolios, as a sceptic for one play of Protocol D.2.

    The integral is exact. It equals a sum over the ways of backing one security a step, each weighted by Laplace's
    rule of succession, and that rule needs only how often each was backed: n ** (securities - 1) cells at step n.
    """

    def __init__(self) -> None:
        self.prices: Floats | None = None
        self.parts: list[Floats] = []  # for each security, the share of the capital that each cell puts on it

    def __call__(self, quote: Quote) -> Floats:
        securities = len(quote.prices)
        if quote.step ** (securities - 1) > MOST_CELLS:
            raise ValueError(f"step {quote.step} with {securities} securities needs over {MOST_CELLS:,} cells")
        cells = np.zeros((quote.step,) * (securities - 1))
        if self.prices is None or quote.step == 1:
            cells += 1
        else:
            for security, (part, relative) in enumerate(zip(self.parts, quote.prices / self.prices, strict=True)):
                moved = tuple(slice(1, None) if axis == security else slice(-1) for axis in range(cells.ndim))
                cells[moved] += part * relative
        cells /= cells.sum() * (quote.step - 1 + securities)
        counts = np.indices(cells.shape, sparse=True)
        self.parts = [cells * (times + 1) for times in (*counts, quote.step - 1 - sum(counts))]
        self.prices = quote.prices
        return np.array([part.sum() for part in self.parts])
