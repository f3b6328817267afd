"""From probabilities and contracts to ticks and lots, never in the trader's disfavour."""

import math
from fractions import Fraction

import numpy as np

from ..core.codes import BUY, NEVER
from ..core.grid import Grid
from ..core.refusals import Rejected
from ..theory.layout import Floats, Integers

TIME_A_STEP = 10**9


def _slack(grid: Grid) -> float:
    """A price within 1e-9 of a tick is on that tick: in floats, (0.43 - 0.02) / 0.001 is below 410."""
    return min(1e-9 / grid.tick, 1e-3)


def to_ticks(grid: Grid, side: int, price: float) -> int:
    """A bid rounds down and an ask rounds up."""
    if 0 < price < 1:
        ticks = side * math.floor(side * price * int(grid.ticks) + _slack(grid))
        if 0 < ticks < grid.ticks:
            return ticks
    what = "bid" if side == BUY else "ask"
    raise Rejected("bad_price", f"a price must be from {grid.tick:g} to {1 - grid.tick:g}; the {what} was {price}")


def to_lots(grid: Grid, quantity: float) -> int:
    lots = quantity / grid.lot + 1e-9
    if not 1 <= lots <= NEVER:
        raise Rejected("bad_quantity", f"a quantity must be at least one lot ({grid.lot:g}); got {quantity}")
    return int(lots)


def to_amount(grid: Grid, amount: float) -> Fraction:
    """Currency, rounded down to the money unit."""
    if not 0 <= amount < math.inf:
        raise Rejected("bad_amount", f"an amount must be 0 or more; got {amount}")
    return Fraction(int(amount * grid.scale * (1 + 4e-16) + 1e-6), grid.scale)


def to_time(steps: float) -> int:
    """Agents count time in steps: step n runs from time n to just before n + 1."""
    return round(min(steps * TIME_A_STEP, NEVER))


def quote_ticks(grid: Grid, bids: Floats, asks: Floats) -> tuple[Integers, Integers]:
    """Two-sided quotes on the grid. A side with no room comes out as 0."""
    bid = np.floor(bids * grid.ticks + _slack(grid))
    ask = np.maximum(np.ceil(asks * grid.ticks - _slack(grid)), 1)
    bid = np.minimum(bid, np.minimum(ask, int(grid.ticks)) - 1)
    return np.where(bid > 0, bid, 0).astype(np.int64), np.where(ask < grid.ticks, ask, 0).astype(np.int64)
