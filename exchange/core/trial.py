"""Tries a command on one account, so that a refusal can leave everything as it was."""

from typing import Final, final

from mypy_extensions import i64

from .account import Account, Holding
from .book import Order, remove
from .codes import BUY, NO_COLLATERAL, PROFIT_FEE, SELL
from .cost_basis import carry
from .state import State


@final
class Borrowed:
    """Lots taken from the fronts of ladders, to be put back."""

    def __init__(self, state: State) -> None:
        self.resting: Final = state.orders.resting
        self.orders: Final[list[tuple[Order, i64]]] = []

    def take(self, order: Order, lots: i64) -> None:
        self.orders.append((order, order.quantity))
        remove(order)
        order.quantity -= lots
        if order.quantity > 0:
            self._restore(order)

    def put_back(self) -> None:
        for order, lots in reversed(self.orders):
            if order.level is not None:
                remove(order)
            order.quantity = lots
            self._restore(order)

    def _restore(self, order: Order) -> None:
        order.holding.book.ladder(order.side).restore(order, self.resting)


@final
class Trial:
    """Remembers an account's cash and each thing that changes. It ends in `undo` or `keep`."""

    def __init__(self, state: State, account: Account) -> None:
        self.allowed: Final = state.collateral.least_allowed(account)
        self.state: Final = state
        self.account: Final = account
        self.cash: Final = account.cash
        self.capital: Final = account.capital
        self.slack: i64 = 0
        self.holdings: Final[list[tuple[Holding, i64, i64, i64]]] = []
        self.holds: Final[list[tuple[Order, i64]]] = []
        self.fees: Final[list[tuple[i64, i64]]] = []
        self.borrowed: Final = Borrowed(state)

    def move(self, holding: Holding, lots: i64, price: i64) -> None:
        self._remember(holding)
        fee = self.state.move(holding, lots, price)
        if fee > 0:
            self.account.cash -= fee
            self.fees.append((holding.key, fee))

    def carry(self, holding: Holding, lots: i64, price: i64) -> None:
        self._remember(holding)
        if holding.costed and lots != 0:
            carry(holding, lots, price, self.state.grid.payout)
        holding.position += lots
        holding.touch()

    def hold(self, order: Order, lots: i64) -> None:
        self.holds.append((order, order.held))
        self.state.collateral.hold(order, lots)

    def verdict(self) -> i64:
        """0 if the account keeps its rules as it now stands, or else the refusal."""
        account, collateral = self.account, self.state.collateral
        account.slack = 0
        if account.restricted:
            code = self._breach()
            if code < 0:
                return code
        free = collateral.free(account)
        self.slack = max(0, min(free, collateral.secured(account)))
        self.state.shortfall = self.allowed - free
        return NO_COLLATERAL if free < self.allowed else 0

    def undo(self) -> None:
        self.account.cash = self.cash
        self.account.capital = self.capital
        for holding, position, basis, flow in reversed(self.holdings):
            holding.position = position
            holding.basis = basis
            holding.flow = flow
            holding.touch()
        for order, lots in reversed(self.holds):
            self.state.collateral.hold(order, lots)
        self.borrowed.put_back()

    def keep(self) -> None:
        self.charge_fees()
        self.state.collateral.note_exposure(self.account)

    def charge_fees(self) -> None:
        """Log the fees on profit that the trial has taken."""
        for contract, fee in self.fees:
            self.account.cash += fee
            self.state.ledger.charge(self.account, fee, PROFIT_FEE, contract)

    def keep_or_raise(self) -> None:
        code = self.verdict()
        if code < 0:
            self.undo()
            raise self.state.refusal(code)
        self.keep()

    def _remember(self, holding: Holding) -> None:
        self.holdings.append((holding, holding.position, holding.basis, holding.flow))

    def _breach(self) -> i64:
        """Checks each side of each holding that has grown. A shortage of stock is named before a limit."""
        sides = [(order.holding, order.side) for order, held in self.holds if order.held > held]
        for holding, position, _, _ in self.holdings:
            if holding.position != position:
                sides.append((holding, BUY if holding.position > position else SELL))
        codes = [self.state.collateral.breach(holding, side, 0, 0) for holding, side in sides]
        return max([code for code in codes if code < 0], default=0)
