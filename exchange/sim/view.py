"""What an agent can do, in probabilities, contracts and currency."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..core.codes import BUY, SELL
from ..core.refusals import Rejected
from ..venue.orderbook import Leg
from . import execution
from .outlook import Outlook
from .rounding import to_amount, to_lots, to_ticks, to_time
from .situation import Rule

T = TypeVar("T")
Trade = tuple[int, int, float, float | None]  # contract, side, quantity, and a limit price or None


class View(Outlook):
    """One agent's window on the market. A refused command returns None or False, and sets `last_refusal`."""

    __slots__ = ()

    def buy(
        self,
        contract: int,
        quantity: float,
        price: float | None = None,
        kind: str | None = None,
        expires: float | None = None,
        persist: int | None = None,
    ) -> int | None:
        """A limit order or, with no price, a market order. Returns its id."""
        return self._order(contract, BUY, quantity, price, kind, expires, persist)

    def sell(
        self,
        contract: int,
        quantity: float,
        price: float | None = None,
        kind: str | None = None,
        expires: float | None = None,
        persist: int | None = None,
    ) -> int | None:
        return self._order(contract, SELL, quantity, price, kind, expires, persist)

    def spend(self, contract: int, cash: float) -> int | None:
        """A market purchase of what this much cash buys, fees included."""
        return self._get(lambda: self._mechanism.spend(self._account, contract, to_amount(self._grid, cash)))

    def cancel(self, order: int | None) -> bool:
        """False unless it is one of the agent's resting orders."""
        found = None if order is None else self._exchange.order(order)
        return found is not None and found.account == self._account and self._exchange.cancel(found.id)

    def amend(self, order: int | None, quantity: float | None = None, price: float | None = None) -> int | None:
        """Returns the order's id, which is new unless only the quantity fell."""

        def command() -> int:
            found = None if order is None else self._exchange.order(order)
            if found is None or found.account != self._account:
                raise Rejected("unknown_order", "that is not one of the agent's resting orders")
            ticks = None if price is None else to_ticks(self._grid, found.side, price)
            return self._exchange.amend(found.id, ticks, None if quantity is None else self._lots(quantity))

        return self._get(command)

    def basket(self, trades: Iterable[Trade]) -> bool:
        """Fill every (contract, side, quantity, price) in full, or none. A price of None takes any price."""
        return self._try(lambda: self._mechanism.basket(self._account, [self._leg(*trade) for trade in trades]))

    def replace(self, trades: Iterable[Trade]) -> bool:
        """Cancel all the agent's orders and place these limit orders, or do neither."""
        return self._try(lambda: self._mechanism.requote(self._account, [self._leg(*trade) for trade in trades]))

    def market_bundle(self, side: int, quantity: float, length: int = 1) -> bool:
        """Buy or sell one of each sequence at the resting prices: all of them, or none."""
        return self.basket((contract, side, quantity, None) for contract in self.contracts(length))

    def buy_bundle(self, quantity: float, length: int = 1) -> bool:
        return self._try(lambda: self._exchange.buy_bundle(self._account, self._lots(quantity), length))

    def sell_bundle(self, quantity: float, length: int = 1) -> bool:
        return self._try(lambda: self._exchange.sell_bundle(self._account, self._lots(quantity), length))

    def split(self, contract: int, quantity: float) -> bool:
        return self._try(lambda: self._exchange.split(self._account, contract, self._lots(quantity)))

    def merge(self, contract: int, quantity: float) -> bool:
        return self._try(lambda: self._exchange.merge(self._account, contract, self._lots(quantity)))

    def deposit(self, amount: float) -> bool:
        """Move money from the agent's reserve to its account."""
        return self._try(lambda: self._seat.deposit(to_amount(self._grid, amount)))

    def withdraw(self, amount: float) -> bool:
        """Move free collateral to the agent's reserve, less any withdrawal fee."""
        return self._try(lambda: self._seat.withdraw(to_amount(self._grid, amount)))

    def quote(self, bids: ArrayLike, asks: ArrayLike, size: float | None = None) -> bool:
        """Replace the agent's orders with a bid and an ask for every contract, in tree order."""
        bid, ask = np.asarray(bids, np.float64), np.asarray(asks, np.float64)
        if not bid.shape == ask.shape == (self._seat.world.layout.size,):
            raise ValueError(f"bids and asks need {self._seat.world.layout.size} prices each, one a contract")
        return self._try(lambda: execution.quote(self._seat, bid, ask, size))

    def rebalance(self, rule: Rule, lookahead: int) -> None:
        """Trade to a sceptic's targets, or as far toward them as the books and the margin rule allow."""
        execution.rebalance(self._seat, rule, lookahead)

    def _order(
        self,
        contract: int,
        side: int,
        quantity: float,
        price: float | None,
        kind: str | None,
        expires: float | None,
        persist: int | None,
    ) -> int | None:
        try:
            lots = to_lots(self._grid, quantity)
            if price is None:
                return self._mechanism.market(self._account, contract, side, lots, kind)
            ticks = to_ticks(self._grid, side, price)
            time = None if expires is None else to_time(expires)
            return self._mechanism.limit(self._account, contract, side, ticks, lots, kind, time, persist)
        except Rejected as refusal:
            self._seat.refuse(refusal)
            return None

    def _leg(self, contract: int, side: int, quantity: float, price: float | None) -> Leg:
        if side not in (BUY, SELL):
            raise Rejected("bad_side", "the side must be BUY (1) or SELL (-1)")
        furthest = self._grid.ticks - 1 if side == BUY else 1
        return contract, side, furthest if price is None else to_ticks(self._grid, side, price), self._lots(quantity)

    def _lots(self, quantity: float) -> int:
        return to_lots(self._grid, quantity)

    def _get(self, command: Callable[[], T]) -> T | None:
        try:
            return command()
        except Rejected as refusal:
            self._seat.refuse(refusal)
            return None

    def _try(self, command: Callable[[], object]) -> bool:
        return self._get(lambda: [command()]) is not None
