"""Public market data: a snapshot at each step and each second, and the changes between them."""

import time
from typing import Any

from ...core.codes import BUY, SELL
from ...sim.rounding import TIME_A_STEP
from ...sim.world import World

LEVELS = 10
MAX_BOOKS = 1000  # the nearest contracts
SNAPSHOT_SECONDS = 1.0

Message = dict[str, Any]


class Feed:
    def __init__(self, world: World, run: str) -> None:
        self.world = world
        self.run = run
        self.seq = 0
        self.books: dict[int, Message] = {}  # as last published
        self.published_at = 0.0
        self._snapshot_at = 0.0
        self._state: tuple[int, int, object] = 0, 0, None  # the step, the events and the forecasts
        self._trades = 0

    def next(self) -> Message | None:
        """The message that brings subscribers up to date, if they need one."""
        world, now = self.world, time.monotonic()
        step, events, forecasts = self._state
        whole = step != world.exchange.step or now > self._snapshot_at + SNAPSHOT_SECONDS
        if not whole and events == world.exchange.event_count and forecasts is world.forecasts:
            return None
        self._state, self.published_at = (world.exchange.step, world.exchange.event_count, world.forecasts), now
        old, self.books = self.books, self._read_books()
        changed = [book for contract, book in self.books.items() if old.get(contract) != book]
        world.tape.catch_up()
        count, self._trades = world.tape.trade_count - self._trades, world.tape.trade_count
        if not (whole or changed or count):
            return None
        self.seq += 1
        self._snapshot_at = now if whole else self._snapshot_at
        trades = [trade._asdict() for trade in list(world.tape.trades)[-count:]] if count else []
        return {**self.snapshot(), "trades": trades, **({} if whole else {"type": "update", "books": changed})}

    def snapshot(self) -> Message:
        """The market as of the latest message."""
        exchange = self.world.exchange
        return {
            "type": "snapshot",
            "run": self.run,
            "seq": self.seq,
            "step": self._state[0],
            "time": exchange.time / TIME_A_STEP,
            "last_outcome": exchange.tree.outcomes[self.world.history[self._state[0] - 2]]
            if self._state[0] > 1
            else None,
            "trade_count": self._trades,
            "books": list(self.books.values()),
        }

    def _read_books(self) -> dict[int, Message]:
        world, exchange = self.world, self.world.exchange
        nearest: list[int] = []
        for length in range(1, exchange.tree.horizon + 1):
            nearest += exchange.contracts(length)[: MAX_BOOKS - len(nearest)]
        forecasts = {name: each.prices[:MAX_BOOKS].tolist() for name, each in world.forecasts.items() if each.coherent}
        return {
            contract: {
                "contract": contract,
                "prefix": exchange.prefix(contract),
                "bids": self._levels(contract, BUY),
                "asks": self._levels(contract, SELL),
                "forecasts": {name: prices[index] for name, prices in forecasts.items()},
            }
            for index, contract in enumerate(nearest)
        }

    def _levels(self, contract: int, side: int) -> list[tuple[float, float]]:
        grid = self.world.exchange.grid
        depth = self.world.mechanism.depth(contract, side, LEVELS)
        return [(price / int(grid.ticks), lots * grid.lot) for price, lots in depth]
