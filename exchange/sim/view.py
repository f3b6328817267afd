"""What an agent can do, in probabilities, contracts and currency."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ..core.codes import BUY, SELL
from ..core.refusals import Rejected
from . import execution
from .outlook import Outlook
from .rounding import to_lots, to_ticks
from .situation import Rule


class View(Outlook):
    """One agent's window on the market. A refused command returns None or False, and sets `last_refusal`."""

    __slots__ = ()

    def buy(self, contract: int, quantity: float, price: float | None = None, persist: bool = False) -> int | None:
        """A limit order or, with no price, a market order. Returns its id."""
        return self._order(contract, BUY, quantity, price, persist)

    def sell(self, contract: int, quantity: float, price: float | None = None, persist: bool = False) -> int | None:
        return self._order(contract, SELL, quantity, price, persist)

    def cancel(self, order: int | None) -> bool:
        """False unless it is one of the agent's resting orders."""
        found = None if order is None else self._exchange.order(order)
        return found is not None and found.account == self._account and self._exchange.cancel(found.id)

    def buy_bundle(self, quantity: float, length: int = 1) -> bool:
        return self._try(lambda: self._exchange.buy_bundle(self._account, self._lots(quantity), length))

    def sell_bundle(self, quantity: float, length: int = 1) -> bool:
        return self._try(lambda: self._exchange.sell_bundle(self._account, self._lots(quantity), length))

    def split(self, contract: int, quantity: float) -> bool:
        return self._try(lambda: self._exchange.split(self._account, contract, self._lots(quantity)))

    def merge(self, contract: int, quantity: float) -> bool:
        return self._try(lambda: self._exchange.merge(self._account, contract, self._lots(quantity)))

    def quote(self, bids: ArrayLike, asks: ArrayLike, size: float | None = None) -> bool:
        """Replace the agent's orders with a bid and an ask for every contract, in tree order."""
        bid, ask = np.asarray(bids, np.float64), np.asarray(asks, np.float64)
        if not bid.shape == ask.shape == (self._seat.world.layout.size,):
            raise ValueError(f"bids and asks need {self._seat.world.layout.size} prices each, one a contract")
        return self._try(lambda: execution.quote(self._seat, bid, ask, size))

    def rebalance(self, rule: Rule, lookahead: int) -> None:
        """Trade to a sceptic's targets, or as far toward them as the books and the margin rule allow."""
        execution.rebalance(self._seat, rule, lookahead)

    def _order(self, contract: int, side: int, quantity: float, price: float | None, persist: bool) -> int | None:
        try:
            lots = to_lots(self._grid, quantity)
            if price is None:
                return self._exchange.market(self._account, contract, side, lots)
            ticks = to_ticks(self._grid, side, price)
            return self._exchange.limit(self._account, contract, side, ticks, lots, None, persist)
        except Rejected as refusal:
            self._seat.refuse(refusal)
            return None

    def _lots(self, quantity: float) -> int:
        return to_lots(self._grid, quantity)

    def _try(self, command: Callable[[], object]) -> bool:
        try:
            command()
        except Rejected as refusal:
            self._seat.refuse(refusal)
            return False
        return True
