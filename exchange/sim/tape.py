"""Recent trades and each account's fills, read from the event log when someone asks."""

from collections import defaultdict, deque
from typing import NamedTuple

from ..core import log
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
        self.readers: set[int] = set()  # the accounts that can ask for their fills, as a population's cannot
        self.unread: dict[int, deque[tuple[float, log.Fill]]] = defaultdict(lambda: deque(maxlen=KEPT))  # with times
        self.filled: set[int] = set()  # those of them with a fill that has not woken them yet
        self._read = 0
        self._time = 0.0

    def take_fills(self, account: int) -> list[Fill]:
        self.catch_up()
        grid, unread = self.exchange.grid, self.unread[account]
        fills = [
            Fill(time, order, contract, side, price / int(grid.ticks), lots * grid.lot, fee / grid.scale)
            for time, (_, _, order, contract, side, price, lots, fee) in unread
        ]
        unread.clear()
        return fills

    def catch_up(self) -> None:
        exchange, grid = self.exchange, self.exchange.grid
        if self._read == exchange.event_count:
            return
        made, time, unread = [], self._time, self.unread
        for row in exchange.fills_since(self._read):
            if row[0] == ADVANCED:
                time = row[7] / TIME_A_STEP
                continue
            if row[1] in self.readers:
                unread[row[1]].append((time, row))
                self.filled.add(row[1])
            if row[0] == MADE:
                made.append((time, row))
        for at, (_, _, _, contract, side, price, lots, _) in made[-KEPT:]:
            self.trades.append(Trade(at, contract, -side, price / int(grid.ticks), lots * grid.lot))
        self.trade_count += len(made)
        self._read, self._time = exchange.event_count, time
