"""The audit's sceptic: bettors who each start with an equal share of the capital, and keep accounts of their own."""

from typing import NamedTuple

import numpy as np

from ..theory.distortions import SLOPES, distort, tilts
from ..theory.layout import Floats, Integers, inside
from .forecasts import Forecasts
from .prices import Quotes

TRENDS = (-1.0, -0.5, -0.25, 0.25, 0.5, 1.0)  # how much further the last revision of the log odds should have gone
NEARLY_ALL = 0.95  # of the bankroll: the most that several bets may lose together
LEAST = 1e-30  # keeps beliefs above 0. It is never a price


class Flaw(NamedTuple):
    """What one bettor thinks is wrong with the forecasts."""

    slope: float = 1.0
    outcome: int = 0
    shift: float = 0.0  # in that outcome's log odds
    trend: float = 0.0


class Bettors:
    """With a rival's forecasts there is one bettor, who believes them. Otherwise there is one for each flaw."""

    def __init__(self, forecasts: Forecasts, quotes: Quotes, only: Integers | None = None) -> None:
        """Beliefs are distortions of the middle of `quotes`. `only` picks the bettors who play."""
        arity = len(forecasts.names)
        self.middle = inside(*quotes).clip(LEAST)
        self.rival = forecasts.belief
        self.tilts = tilts(arity)
        self.flaws = [Flaw(s, int(abs(tilt).argmax()), float(tilt.sum())) for s in SLOPES for tilt in self.tilts]
        self.previous: Integers | None = None
        if self.rival is not None:
            self.flaws = [Flaw()]
        elif forecasts.events is not None:
            self.flaws += [Flaw(trend=trend) for trend in TRENDS]
            self.previous = _previous_rows(forecasts.events)
        self.only = only
        self.count = len(self.flaws if only is None else only)

    def beliefs(self, rows: slice) -> Floats:
        """By outcome, bettor and row."""
        middle = self.middle[:, None, rows]
        if self.rival is not None:
            rival = self.rival[:, None, rows]
            return np.where(np.isnan(rival), middle, rival.clip(LEAST))
        moves = None
        if self.previous is not None:
            moves = np.log(middle / self.middle[:, None, self.previous[rows]]).clip(-3, 3)
        if self.only is not None:
            slope, outcome, shift, trend = np.array(self.flaws)[self.only].T[:, :, None]
            tilt = shift * (outcome == np.arange(len(middle))[:, None, None])
            return distort(middle, slope, tilt if moves is None else tilt + trend * moves, axis=0)
        # The whole grid shares its powers, which are the slow part.
        grid = distort(middle[:, None], np.array(SLOPES)[:, None, None], self.tilts.T[:, None, :, None], axis=0)
        grid = grid.reshape(len(middle), -1, middle.shape[-1])
        if moves is None:
            return grid
        return np.hstack([grid, distort(middle, tilt=np.array(TRENDS)[:, None] * moves, axis=0)])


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


def joint_limit(largest_risk: Floats) -> Floats:
    """Bets made together may risk nearly all of the bankroll, or as much as the boldest would alone."""
    return largest_risk.clip(NEARLY_ALL, 1)


def offered(asks: Floats) -> Floats:
    """Nothing is bought at a price of 0, where no stake is the best. The audit reports such forecasts apart."""
    return np.where(asks > 0, asks.clip(1e-100), 1.0)


def _previous_rows(events: Integers) -> Integers:
    """Each forecast's predecessor for the same event, or itself."""
    order = np.argsort(events, kind="stable")
    previous = np.arange(len(events))
    follows = np.diff(events[order]) == 0
    previous[order[1:][follows]] = order[:-1][follows]
    return previous
