"""From probabilities and contracts to ticks and lots, never in the trader's disfavour."""

import math
from fractions import Fraction
from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

from ..arrays import Floats, Integers, as_vector
from ..core.codes import BUY, LIMIT, MARKET, SELL
from ..core.grid import Grid
from ..core.log import as_array
from ..core.refusals import Rejected

TIME_A_STEP: Final = 10**9
LOT_SLACK: Final = 1e-9


def _ticks(grid: Grid, side: i64, price: float) -> i64:
    """A bid rounds down and an ask rounds up. What is off the grid comes out as 0, or as a price of 1."""
    if not 0.0 < price < 1.0:
        return grid.ticks if price >= 1.0 else i64(0)
    scaled = price * grid.float_ticks
    bid, ask = i64(scaled + grid.slack_ticks), grid.ticks - i64(grid.float_ticks - scaled + grid.slack_ticks)
    return ask + (bid - ask) * i64(side == BUY)  # with no branch, as a crowd's sides cannot be predicted


def _lots(grid: Grid, quantity: float) -> i64:
    lots = quantity / grid.lot + LOT_SLACK
    return i64(min(lots, 4e18)) if lots >= 1.0 else i64(0)


def to_ticks(grid: Grid, side: i64, price: float) -> i64:
    ticks = _ticks(grid, side, price)
    if not 0 < ticks < grid.ticks:
        what = "bid" if side == BUY else "ask"
        raise Rejected("bad_price", f"a price must be from {grid.tick:g} to {1 - grid.tick:g}; the {what} was {price}")
    return ticks


def to_lots(grid: Grid, quantity: float) -> i64:
    lots = _lots(grid, quantity)
    if lots == 0:
        raise Rejected("bad_quantity", f"a quantity must be at least one lot ({grid.lot:g}); got {quantity}")
    return lots


def many_to_ticks(grid: Grid, side: i64, prices: Floats) -> Integers:
    ticks = vec[i64]([_ticks(grid, side, price) for price in vec[float](prices.ravel())])
    return as_array(ticks).reshape(prices.shape)


def to_batch(grid: Grid, sides: Integers, prices: Floats, quantities: Floats) -> dict[str, Integers]:
    """Columns for Exchange.batch, from flat arrays of one length. A price of NaN is a market order."""
    side, price, quantity = vec[i64](sides), vec[float](prices), vec[float](quantities)
    actions, ticks, lots = vec[i64]([0] * len(side)), vec[i64]([0] * len(side)), vec[i64]([0] * len(side))
    for row in range(len(side)):
        actions[row] = i64(MARKET) if math.isnan(price[row]) else i64(LIMIT)
        ticks[row] = _ticks(grid, side[row], price[row])
        lots[row] = _lots(grid, quantity[row])
    return {"action": as_array(actions), "side": as_array(side), "price": as_array(ticks), "quantity": as_array(lots)}


def to_amount(grid: Grid, amount: float) -> Fraction:
    """Currency, rounded down to the money unit."""
    if not 0 <= amount < math.inf:
        raise Rejected("bad_amount", f"an amount must be 0 or more; got {amount}")
    return Fraction(int(amount * grid.scale * (1 + 4e-16) + 1e-6), grid.scale)


def to_time(steps: float) -> int:
    """Agents count time in steps: step n runs from time n to just before n + 1."""
    return nearest(min(steps * float(TIME_A_STEP), 4e18))


def step_at(times: Integers) -> Integers:
    """What comes before the first step counts as part of it."""
    steps: Integers = (times // TIME_A_STEP).clip(1)
    return steps


def quote_ticks(grid: Grid, bids: Floats, asks: Floats) -> tuple[Integers, Integers]:
    bid, ask = quote_vectors(grid, as_vector(bids), as_vector(asks))
    return as_array(bid), as_array(ask)


def quote_vectors(grid: Grid, bids: vec[float], asks: vec[float]) -> tuple[vec[i64], vec[i64]]:
    """Two-sided quotes on the grid. A side with no room comes out as 0."""
    bid, ask = vec[i64]([0] * len(bids)), vec[i64]([0] * len(bids))
    for row in range(len(bids)):
        above = grid.ticks if math.isnan(asks[row]) else max(_ticks(grid, SELL, asks[row]), 1)
        bid[row] = min(_ticks(grid, BUY, bids[row]), above - 1)
        ask[row] = above % grid.ticks
    return bid, ask


def nearest(value: float) -> int:
    """`round`, which compiled code would have to call through the interpreter."""
    below = math.floor(value)
    rest = value - float(below)
    return below + 1 if rest > 0.5 or (rest == 0.5 and below % 2 == 1) else below
