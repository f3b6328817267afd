"""From probabilities and contracts to ticks and lots, never in the trader's disfavour."""

import math
from fractions import Fraction
from typing import Any, Final

import numpy as np
from mypy_extensions import i64

from ..core.codes import BUY, SELL
from ..core.grid import Grid
from ..core.refusals import Rejected
from ..theory.layout import Floats, Integers

TIME_A_STEP: Final = 10**9
LOT_SLACK: Final = 1e-9


def _slack(grid: Grid) -> float:
    """A price within 1e-9 of a tick is on that tick: in floats, (0.43 - 0.02) / 0.001 is below 410."""
    return min(1e-9 / grid.tick, 1e-3)


def to_ticks(grid: Grid, side: i64, price: float) -> i64:
    """A bid rounds down and an ask rounds up."""
    if 0.0 < price < 1.0:
        scaled = price * float(grid.ticks)
        ticks = (
            i64(scaled + _slack(grid)) if side == BUY else grid.ticks - i64(float(grid.ticks) - scaled + _slack(grid))
        )
        if 0 < ticks < grid.ticks:
            return ticks
    what = "bid" if side == BUY else "ask"
    raise Rejected("bad_price", f"a price must be from {grid.tick:g} to {1 - grid.tick:g}; the {what} was {price}")


def to_lots(grid: Grid, quantity: float) -> i64:
    lots = quantity / grid.lot + LOT_SLACK
    if not 1.0 <= lots < 4e18:
        raise Rejected("bad_quantity", f"a quantity must be at least one lot ({grid.lot:g}); got {quantity}")
    return i64(lots)


def many_to_ticks(grid: Grid, side: Any, prices: Floats) -> Integers:
    """The same for arrays. What is off the grid comes out as 0 or less, or as a price of 1."""
    ticks = np.floor(np.fmin(np.fmax(prices, 0.0), 1.0) * (side * int(grid.ticks)) + _slack(grid)) * side
    return np.asarray(ticks, np.int64)


def many_to_lots(grid: Grid, quantities: Floats) -> Integers:
    return np.asarray(np.fmin(np.fmax(quantities / grid.lot + LOT_SLACK, 0.0), 4e18), np.int64)


def to_amount(grid: Grid, amount: float) -> Fraction:
    """Currency, rounded down to the money unit."""
    if not 0 <= amount < math.inf:
        raise Rejected("bad_amount", f"an amount must be 0 or more; got {amount}")
    return Fraction(int(amount * grid.scale * (1 + 4e-16) + 1e-6), grid.scale)


def to_time(steps: float) -> int:
    """Agents count time in steps: step n runs from time n to just before n + 1."""
    return round(min(steps * TIME_A_STEP, 4e18))


def quote_ticks(grid: Grid, bids: Floats, asks: Floats) -> tuple[Integers, Integers]:
    """Two-sided quotes on the grid. A side with no room comes out as 0."""
    ticks = int(grid.ticks)
    ask = np.maximum(many_to_ticks(grid, SELL, np.fmin(asks, 1.0)), 1)
    return np.minimum(many_to_ticks(grid, BUY, bids), ask - 1), ask % ticks
