"""Plays events that are each settled before the next round, by the same rule of stakes as account.py."""

import math
from collections.abc import Iterator

import numpy as np

from ..arrays import Floats, Integers
from ..data.prices import Quotes
from .account import FADING, NEARLY_ALL
from .bettors import Bettors
from .schedule import Schedule

CELLS_AT_ONCE = 1 << 17  # few enough to stay in the processor's cache


def settle_at_once(schedule: Schedule, quotes: Quotes, bettors: Bettors, always_wins: bool) -> Iterator[Floats]:
    """Log capitals by bettor and round. What is staked on an open event is lost."""
    forecasts, starts = schedule.forecasts, schedule.starts
    size = max(16, CELLS_AT_ONCE // (len(bettors) * len(quotes.bids)))
    capital, budget, settled = np.zeros((len(bettors), 1)), Budget(len(bettors)), forecasts.settled
    for first in range(0, len(forecasts), size):
        rows = slice(first, min(len(forecasts), first + size))
        wealth = kelly_wealth(bettors.beliefs(rows), quotes.bids[:, None, rows], quotes.asks[:, None, rows])
        worst = wealth.min(axis=0)
        factors = wealth.max(axis=0) if always_wins else np.einsum("kbr,kr->br", wealth, forecasts.payoffs[:, rows])
        if not settled[rows].all():
            factors = np.where(settled[rows], factors, worst)
        begun, ended = starts.searchsorted([first, rows.stop], side="right")
        if starts[begun - 1] < first or ended - begun < rows.stop - first or worst.min() < 0 or budget.load.max() > 1:
            cuts = starts[begun - 1 : ended].clip(first) - first
            factors = budget.spend(factors - 1, 1 - worst, cuts[cuts < rows.stop - first], ended - begun)
        if ended > begun:
            capitals = np.log(factors, out=factors).cumsum(axis=1)
            capitals += capital
            capital = capitals[:, -1:]
            yield capitals


class Budget:
    """A bettor's stakes in a round are divided by the load of earlier rounds, and made in row order up to a limit."""

    def __init__(self, bettors: int) -> None:
        self.load = np.ones(bettors)
        self.unfinished: Floats | None = None  # a round's limit, and its wanted risk and its gain so far

    def spend(self, gains: Floats, risks: Floats, cuts: Integers, finished: int) -> Floats:
        """What the first `finished` rounds multiply capital by. Rounds start at `cuts`, and the last may go on."""
        limits, wanted = risks[:, cuts].clip(NEARLY_ALL, 1), np.add.reduceat(risks, cuts, axis=1)
        spent, gained = np.zeros((2, *limits.shape))
        if self.unfinished is not None:
            limits[:, 0], spent[:, 0], gained[:, 0] = self.unfinished
        totals = spent + wanted
        faded = math.log(FADING) * np.arange(len(cuts) + 1)
        loads = np.log(np.hstack([self.load[:, None], totals / limits]).clip(min=1))
        loads = np.exp(np.maximum.accumulate(loads - faded, axis=1) + faded)
        allowed = limits * loads[:, :-1]
        if (over := np.flatnonzero((totals > allowed).any(axis=1))).size:
            room = allowed[over] - totals[over] + wanted[over].cumsum(axis=1)
            room = room.repeat(np.diff(cuts, append=risks.shape[1]), axis=1) - risks[over].cumsum(axis=1)
            gains[over] *= (1 + room / risks[over].clip(1e-300)).clip(0, 1)
        gained += np.add.reduceat(gains, cuts, axis=1) / loads[:, :-1]
        self.load = loads[:, finished]
        self.unfinished = np.array([limits[:, -1], totals[:, -1], gained[:, -1]]) if finished < len(cuts) else None
        factors: Floats = (1 + gained[:, :finished]).clip(min=0)
        return factors


def kelly_wealth(beliefs: Floats, bids: Floats, asks: Floats) -> Floats:
    """What a bankroll of 1 becomes on each outcome, after trading belief / price - 1 of each contract.

    The price is the ask where the belief is above it, and the bid where it is below. This is Kelly's bet with two
    outcomes or with no spread, and near it otherwise.
    """
    prices = np.minimum(np.maximum(beliefs, bids), asks)
    change = prices.sum(axis=0) - 1  # the cash that the trades bring in, since the beliefs sum to 1
    wealth: Floats = np.divide(beliefs, prices, out=prices)
    wealth += change
    return wealth
