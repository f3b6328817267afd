"""What an account can afford: the worst case over every path and every set of fills."""

from typing import Final, final

from mypy_extensions import i64

from .account import Account, Holding, subtree
from .book import Order
from .codes import BUY, CASH, MAX_MONEY, NEVER
from .grid import Grid


@final
class Collateral:
    def __init__(self, grid: Grid, arity: i64) -> None:
        self.grid: Final = grid
        self.arity: Final = arity

    def most_lost(self, side: i64, price: i64, lots: i64) -> i64:
        """The most that an order can lower any account's free collateral."""
        return lots * (price if side == BUY else self.grid.ticks - price) * self.grid.tick_value

    def hold(self, order: Order, lots: i64) -> None:
        """Hold collateral for `lots` of an order, in place of what was held for it.

        On each path the worst case is that the order fills if it loses there, and otherwise does not.
        A buy loses its price off its contract's paths. A sale loses the rest of the payout on them.
        """
        holding = order.holding
        change = lots - order.held
        order.held = lots
        loss = self.most_lost(order.side, order.price, change)
        if order.side == BUY:
            holding.account.reserved += loss
            holding.pending += loss
            holding.buying += change
        else:
            holding.pending -= loss
            holding.selling += change
        holding.touch()

    def worst(self, account: Account) -> i64:
        """The least that the account can end with."""
        root = account.root
        return account.cash - account.reserved + (0 if root is None else self._least(root))

    def free(self, account: Account) -> i64:
        """What the account could withdraw; negative if it breaks its margin rule."""
        return account.cash - account.reserved if account.margin == CASH else self.worst(account)

    def has_room(self, account: Account, lots: i64) -> bool:
        """Count `lots` toward the account's size, unless that would leave the range of exact arithmetic."""
        if lots > self.grid.max_lots - account.turnover:
            account.turnover = gross_lots(account)
            if lots > self.grid.max_lots - account.turnover or abs(int(account.cash)) > 2 * MAX_MONEY:
                return False
        account.turnover += lots
        return True

    def _least(self, holding: Holding) -> i64:
        if holding.stale:
            below: i64 = NEVER if len(holding.children) == self.arity else 0
            for child in holding.children:
                below = min(below, self._least(child))
            holding.least = holding.position * self.grid.payout + holding.pending + below
            holding.stale = False
        return holding.least


def gross_lots(account: Account) -> i64:
    root = account.root
    total: i64 = 0
    if root is not None:
        for holding in subtree(root):
            total += max(holding.position, -holding.position) + holding.buying + holding.selling
    return total


def lacks_stock(holding: Holding) -> bool:
    """Whether the holding breaks the Iowa rule against short positions."""
    return holding.account.margin == CASH and holding.position < holding.selling
