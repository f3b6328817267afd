"""Tries a command on one account, so that a refusal can leave everything as it was."""

from typing import Final, final

from mypy_extensions import i64

from .account import Account, Holding
from .book import Order
from .codes import NO_COLLATERAL, NO_STOCK
from .collateral import lacks_stock
from .state import State


@final
class Trial:
    """Remembers an account's cash, the holdings that change and the resting orders that are consumed."""

    def __init__(self, state: State, account: Account) -> None:
        self.state: Final = state
        self.account: Final = account
        self.cash: Final = account.cash
        self.holdings: Final[list[tuple[Holding, i64]]] = []
        self.consumed: Final[list[tuple[Order, i64]]] = []
        self.holds: Final[list[tuple[Order, i64]]] = []

    def move(self, holding: Holding, lots: i64, cost: i64) -> None:
        self.holdings.append((holding, holding.position))
        self.state.move(holding, lots, cost)

    def hold(self, order: Order, lots: i64) -> None:
        self.holds.append((order, order.held))
        self.state.collateral.hold(order, lots)

    def consume(self, order: Order, lots: i64) -> None:
        """Take lots from the order at the front of a ladder."""
        self.consumed.append((order, order.quantity))
        ladder = order.holding.book.ladder(order.side)
        ladder.remove(order)
        order.quantity -= lots
        if order.quantity > 0:
            ladder.restore(order)

    def verdict(self) -> i64:
        """0 if the account keeps its margin rule as it now stands, or else the refusal."""
        for holding, _ in self.holdings:
            if lacks_stock(holding):
                return NO_STOCK
        for order, _ in self.holds:
            if lacks_stock(order.holding):
                return NO_STOCK
        self.account.slack = 0
        self.state.shortfall = -self.state.collateral.free(self.account)
        return NO_COLLATERAL if self.state.shortfall > 0 else 0

    def undo(self) -> None:
        self.account.cash = self.cash
        for holding, position in reversed(self.holdings):
            holding.position = position
            holding.touch()
        for order, lots in reversed(self.holds):
            self.state.collateral.hold(order, lots)
        for order, lots in reversed(self.consumed):
            ladder = order.holding.book.ladder(order.side)
            if order.level is not None:
                ladder.remove(order)
            order.quantity = lots
            ladder.restore(order)

    def keep_or_raise(self) -> None:
        code = self.verdict()
        if code < 0:
            self.undo()
            raise self.state.refusal(code)
