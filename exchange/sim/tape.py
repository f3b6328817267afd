"""Recent trades and each account's fills, read from the event log when someone asks."""

from collections import defaultdict, deque
from typing import NamedTuple

from ..core.codes import ADVANCED, MADE
from ..core.exchange import Exchange
from .rounding import TIME_A_STEP

KEPT = 1000


class Trade(NamedTuple):
    time: float
    contract: int
    side: int  # the taker's
    price: float
    quantity: float


class Fill(NamedTuple):
    time: float
    order: int
    contract: int
    side: int
    price: float
    quantity: float
    fee: float


class Tape:
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.trades: deque[Trade] = deque(maxlen=KEPT)
        self.trade_count = 0
        self.fills: dict[int, deque[Fill]] = defaultdict(lambda: deque(maxlen=KEPT))  # not yet read, by account
        self.filled: set[int] = set()  # accounts with a fill that has not woken them yet
        self._read = 0
        self._time = 0.0

    def catch_up(self) -> None:
        exchange, grid = self.exchange, self.exchange.grid
        if self._read == exchange.event_count:
            return
        ticks = int(grid.ticks)
        for kind, account, order, contract, side, price, lots, amount in exchange.fills_since(self._read):
            if kind == ADVANCED:
                self._time = amount / TIME_A_STEP
                continue
            fill = Fill(self._time, order, contract, side, price / ticks, lots * grid.lot, amount / grid.scale)
            self.fills[account].append(fill)
            self.filled.add(account)
            if kind == MADE:
                self.trades.append(Trade(self._time, contract, -side, fill.price, fill.quantity))
                self.trade_count += 1
        self._read = exchange.event_count
