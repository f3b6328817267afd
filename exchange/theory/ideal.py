"""The ideal futures market: Protocol B.1 of D, with contracts K steps ahead (Protocol 5.1)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, is_measure
from .layout import layout

ROUNDING = 1e-13  # of the largest position
DUST = 1e-10  # what is left of a leaf's wealth below this share is rounding from staking it all


class Insolvent(ValueError):
    """The positions could take Sceptic's capital below 0, which the protocol forbids."""


class IdealMarket:
    """One price for each contract, positions of any real size, and no costs.

    Capital is kept as a logarithm. `positions` and `cash` are per unit of the present capital.
    A forecast has a probability for each sequence of `horizon` outcomes, the last varying fastest.
    """

    def __init__(self, arity: int, horizon: int, forecast: ArrayLike) -> None:
        self.layout = layout(arity, horizon)
        self.log_capital = 0.0
        self.positions: Floats = np.zeros(self.layout.size)
        self.cash = 1.0
        self.wealth: Floats = np.ones(self.layout.leaves)  # what is left at each leaf if nothing more is traded
        self._announce(forecast)

    def trade(self, positions: ArrayLike, scale_down: bool = False) -> None:
        """Move to these positions, in tree order, at the present prices.

        A move that could end below 0 raises Insolvent. With `scale_down` it is made as far as it safely can be.
        """
        change = np.asarray(positions, np.float64) - self.positions
        cost = float(change @ self.prices)
        if not math.isfinite(cost):
            raise ValueError("positions must be finite")
        gain = self.layout.payoffs(change) - cost
        wealth = self.wealth + gain
        share = 1.0
        if wealth.min() < 0:
            if not scale_down and wealth.min() < -ROUNDING * np.abs(change).max():
                raise Insolvent(f"these positions could leave {wealth.min():.6g} times the present capital")
            # Even a shortfall of rounding size is scaled away, because forgiving a loss is invalid.
            short = wealth < 0
            share = float((self.wealth[short] / -gain[short]).min())
            wealth = np.maximum(self.wealth + share * gain, 0)
        wealth[wealth < DUST * self.wealth] = 0
        self.positions = self.positions + share * change
        self.cash -= share * cost
        self.wealth = wealth

    def reveal(self, outcome: int, forecast: ArrayLike) -> None:
        """Settle the outcome and re-mark at the next forecast, in one move (D, equations 59 and 60)."""
        self._announce(forecast)
        self.wealth = self.wealth.reshape(self.layout.arity, -1)[outcome].repeat(self.layout.arity)
        self.cash += float(self.positions[outcome])
        self.positions = self.layout.roll(self.positions, outcome)
        self._mark()

    def revise(self, forecast: ArrayLike) -> None:
        """Re-mark at a new forecast, with no outcome. Settlement at fractional prices is the same move."""
        self._announce(forecast)
        self._mark()

    def _mark(self) -> None:
        capital = float(self.wealth @ self.forecast)
        if capital <= 0:
            self.log_capital = -math.inf
            return
        self.log_capital += math.log(capital)
        self.cash /= capital
        self.positions = self.positions / capital
        self.wealth = self.wealth / capital

    def _announce(self, forecast: ArrayLike) -> None:
        leaves = np.asarray(forecast, np.float64)
        if leaves.shape != (self.layout.leaves,) or not is_measure(leaves):
            raise ValueError(f"a forecast must be {self.layout.leaves} probabilities that sum to 1")
        self.forecast: Floats = leaves / leaves.sum()
        self.prices = self.layout.prices(self.forecast)
