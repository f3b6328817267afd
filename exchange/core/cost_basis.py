"""What positions cost, for the fees and limits that depend on it. Lots in one contract share an average cost."""

from mypy_extensions import i64

from .account import Holding
from .codes import MAX_MONEY


def realise(holding: Holding, lots: i64, price: i64, payout: i64) -> i64:
    """Record lots about to be added at `price` units each. Returns the profit on those that they close."""
    holding.flow -= lots * price
    held = max(holding.position, -holding.position)
    size = max(lots, -lots)
    each = price if lots > 0 else payout - price  # a short costs the rest of the payout
    closed = min(held, size) if (lots > 0) != (holding.position > 0) else i64(0)
    released: i64 = int(holding.basis) * int(closed) // int(held) if closed > 0 else 0
    holding.basis += (size - closed) * each - released
    return closed * (payout - each) - released


def carry(holding: Holding, lots: i64, price: i64, payout: i64) -> None:
    """Record a transfer. It realises nothing: a position keeps its average cost, and a new one costs `price`."""
    old = int(holding.position)
    new = old + int(lots)
    if old * new > 0:
        holding.basis = int(holding.basis) * new // old
        holding.flow = max(-MAX_MONEY, min(int(holding.flow) * new // old, MAX_MONEY))
    else:
        holding.basis = abs(new) * int(price if new > 0 else payout - price)
        holding.flow = -new * int(price)
