"""One side of a recorded book: what the recording shows at each price, and the outside orders that stand for it."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from ..core import orders
from ..core.account import Holding
from ..core.book import Ladder, Level, Order
from ..core.codes import BUY, CANCELLED, NEVER, THIS_STEP
from ..core.int_map import Entry, IntMap
from ..core.state import State


@final
class Size(Entry):
    """The lots at one price, which is its key. What is neither resting nor due has been taken by an agent."""

    def __init__(self, price: i64, side: i64) -> None:
        super().__init__(price)
        self.side: Final = side
        self.shown: i64 = 0  # by the recording, less its trades since
        self.resting: i64 = 0
        self.due: i64 = 0  # to join the back of the queue
        self.waiting = False  # whether it is in its book's chain of those with lots due
        self.next: Size | None = None
        self.stated: i64 = 0  # the number of the latest snapshot that had it


@final
class Queues:
    """An offer of Yes is also the opposite offer of No, and at one price the engine serves the Yes book first.

    So size that is added behind an agent's order in No rests in the No book, which is the `mirror`.
    """

    def __init__(self, state: State, side: i64, holding: Holding, mirror: Holding | None) -> None:
        self.state: Final = state
        self.side: Final = side
        self.holding: Final = holding
        self.ladder: Final = holding.book.ladder(side)
        self.mirror: Final = mirror
        self.mirror_ladder: Final = None if mirror is None else mirror.book.ladder(-side)
        self.ticks: Final = holding.question.ticks
        self.by_price: Final = IntMap(16)
        self.sizes: Final[list[Size]] = []
        self.resting: i64 = 0
        self.quoted: Size | None = None  # in a recording of best prices
        self.hidden: Final[list[Size]] = []  # those behind it that an agent has taken from, the nearest last

    def size(self, price: i64) -> Size:
        found = self.by_price.get(price)
        if isinstance(found, Size):
            return found
        size = Size(price, self.side)
        self.by_price.add(size)
        self.sizes.append(size)
        return size

    def open_lots(self) -> i64:
        holding, mirror = self.holding, self.mirror
        lots = holding.buying if self.side == BUY else holding.selling
        return lots if mirror is None else lots + (mirror.selling if self.side == BUY else mirror.buying)

    def note_takes(self) -> None:
        """Count again what rests, if an agent has taken any."""
        if self.open_lots() != self.resting:
            self.resting = self.open_lots()
            for size in self.sizes:
                if size.resting > 0:
                    size.resting = self._outside_lots(self._level(size)) + self._outside_lots(self._mirror_level(size))

    def rest(self, size: Size) -> i64:
        """Put what is due at the back of the queue. It may first meet agents' orders. Returns any refusal code."""
        lots, size.due = size.due, 0
        mirror = self.mirror
        if mirror is not None and self._mirror_level(size) is not None:
            code = self._place(mirror, -self.side, self.ticks - size.key, lots)
        else:
            code = self._place(self.holding, self.side, size.key, lots)
        self.note_change(size)
        return code

    def note_change(self, size: Size) -> None:
        """After a command that can have changed only this price."""
        lots = self.open_lots()
        size.resting += lots - self.resting
        self.resting = lots

    def withdraw(self, size: Size, lots: i64, step: i64) -> None:
        """From the back of the queue. With a `step`, from ahead of the agents too: in proportion, in whole steps."""
        if step > 0:
            ahead = self._ahead(size)
            share: i64 = int(lots) * int(ahead) // int(size.resting * step) * int(step)
            if share > 0 and ahead < size.resting:
                self._withdraw(size, size.resting - ahead, share)
                lots -= share
        self._withdraw(size, 0, lots)

    def lift(self, size: Size, lots: i64) -> None:
        """Take lots from the back of the queue for now."""
        self._withdraw(size, 0, lots)
        size.due += lots

    def idle_lots(self, size: Size) -> i64:
        """Those that are ahead of no agent's order."""
        ahead = self._ahead(size)
        shared = self._all_lots(self._level(size)) + self._all_lots(self._mirror_level(size)) > size.resting
        return size.resting - ahead if shared else size.resting

    def leave_mirror(self, price: i64) -> None:
        """Before an agent's order in Yes arrives, which would otherwise go ahead of the size that is in No."""
        if self.mirror_ladder is None or self.mirror_ladder.best is None:
            return
        self.note_takes()
        size = self.size(price)
        lots = self._outside_lots(self._mirror_level(size))
        if lots > 0:
            self._withdraw(size, 0, lots)
            self._place(self.holding, self.side, price, lots)
            self.note_change(size)

    def best(self) -> i64:
        """The best price at which outside size rests; with none, 0 for bids and 1 for asks."""
        rank = self._best_rank(self.ladder)
        if self.mirror_ladder is not None:
            rank = min(rank, self._best_rank(self.mirror_ladder))  # a price has the same rank in both books
        return self.ladder.rank(rank)

    def _best_rank(self, ladder: Ladder) -> i64:
        level = ladder.best
        while level is not None:
            level.first(self.state.orders.resting)  # drops the ids before it
            for index in range(level.start, level.end):
                order = self.state.orders.find(level.id_at(index))
                if order is not None and order.holding.account.outside:
                    return level.rank
            level = ladder.after(level)
        return self.ticks

    def _place(self, holding: Holding, side: i64, price: i64, lots: i64) -> i64:
        return orders.place(self.state, holding.account.number, holding.key, side, price, lots, 0, NEVER, THIS_STEP)

    def _level(self, size: Size) -> Level | None:
        return self.ladder.find(size.key)

    def _mirror_level(self, size: Size) -> Level | None:
        ladder = self.mirror_ladder
        return None if ladder is None or ladder.best is None else ladder.find(self.ticks - size.key)

    def _withdraw(self, size: Size, spared: i64, lots: i64) -> None:
        """The last lots but for the `spared`, which are whole orders."""
        size.resting -= lots
        self.resting -= lots
        level = self._mirror_level(size)
        if level is not None:
            spared, lots = self._withdraw_from(level, spared, lots)
        level = self._level(size)
        if level is not None:
            self._withdraw_from(level, spared, lots)

    def _withdraw_from(self, level: Level, spared: i64, lots: i64) -> tuple[i64, i64]:
        store = self.state.orders
        level.trim(store.resting)
        index = level.end
        while index > level.start and lots > 0:
            index -= 1
            order = store.find(level.id_at(index))
            if order is not None and order.holding.account.outside:
                if spared > 0:
                    spared -= order.quantity
                elif lots < order.quantity:
                    store.reduce(order, lots)
                    lots = 0
                else:
                    lots -= order.quantity
                    store.cancel(order, CANCELLED)
        return spared, lots

    def _ahead(self, size: Size) -> i64:
        """The outside lots ahead of the last of the agents' orders; 0 if there is none."""
        ahead, passed = i64(0), i64(0)
        for level in self._level(size), self._mirror_level(size):
            for order in self._orders(level):
                if order.holding.account.outside:
                    passed += order.quantity
                else:
                    ahead = passed
        return ahead

    def _all_lots(self, level: Level | None) -> i64:
        return i64(0) if level is None else level.quantity

    def _outside_lots(self, level: Level | None) -> i64:
        lots = i64(0)
        for order in self._orders(level):
            lots += order.quantity if order.holding.account.outside else i64(0)
        return lots

    def _orders(self, level: Level | None) -> list[Order]:
        return [] if level is None else self.state.orders.in_queue(level)
