"""The fill rules: how each row of a recording changes one contract's book. docs/backtests.md states them."""

from typing import Final, final

from mypy_extensions import i64

from ..core import orders
from ..core.account import Holding
from ..core.codes import BUY, IMMEDIATE, NEVER, SELL, THIS_STEP, WHOLE
from ..core.implied import best
from ..core.packages import strike
from ..core.state import State
from ..errors import InputError
from .queues import Queues, Size
from .terms import Terms

MAKERS: Final = 0  # the accounts of the recording's resting orders, and of the orders that traded with them
TAKERS: Final = 1


@final
class RecordedBook:
    """An update is `begin`, its rows, and `end`. Size leaves at once and joins at the end, so it never meets itself."""

    def __init__(
        self, state: State, terms: Terms, contract: i64, opposite: i64, with_depth: bool, proportional: bool
    ) -> None:
        """`opposite` is the No of a Yes contract, if the two share their offers, and otherwise 0."""
        makers = state.account(MAKERS)
        holding = state.directory.holding(makers, contract)
        mirror = state.directory.holding(makers, opposite) if opposite else None
        self.state: Final = state
        self.terms: Final = terms
        self.holding: Final = holding
        self.bids: Final = Queues(state, BUY, holding, mirror)
        self.asks: Final = Queues(state, SELL, holding, mirror)
        self.with_depth: Final = with_depth
        self.proportional: Final = proportional
        self.first_waiting: Size | None = None  # those with lots due are chained, oldest first
        self.last_waiting: Size | None = None
        self.priced: i64 = 0  # the time of the latest row that said what is on offer
        self.snapshots: i64 = 0
        self.in_snapshot = False
        self.void = False  # from a gap to the next snapshot
        self.suspended = False
        self.crossed: i64 = 0  # the updates after which some size was kept back, since it would have crossed the book

    def queues(self, side: i64) -> Queues:
        return self.bids if side == BUY else self.asks

    def begin(self) -> None:
        self.bids.note_takes()
        self.asks.note_takes()

    def end(self) -> None:
        if self.in_snapshot:
            for queues in self.bids, self.asks:
                for size in queues.sizes:
                    if size.shown + size.resting + size.due > 0 and size.stated != self.snapshots:
                        self._show(size, 0)
            self.in_snapshot = False
        if self.first_waiting is not None and not self.void:
            self.crossed += self._rest()

    def level(self, side: i64, price: i64, lots: i64) -> None:
        size = self.queues(side).size(price)
        size.stated = self.snapshots
        self._show(size, lots)

    def quote(self, side: i64, price: i64, lots: i64) -> None:
        """A price off the grid empties the side."""
        queues = self.queues(side)
        old, new = queues.quoted, queues.size(price) if 0 < price < queues.ticks else None
        if old is not None and old is not new:
            taken = old.shown - old.resting - old.due
            self._show(old, 0)
            if taken > 0:  # a better price only hides it, so what was taken must still be missing when it shows again
                old.shown = taken
                queues.hidden.append(old)
        while queues.hidden and (new is None or (queues.hidden[-1].key - new.key) * side >= 0):
            shown_again = queues.hidden.pop()
            shown_again.shown *= i64(shown_again is new)
        if new is not None:
            self._show(new, lots)
        queues.quoted, self.void = new, False

    def snapshot(self) -> None:
        self.snapshots += 1
        self.in_snapshot, self.void = True, False

    def gap(self) -> None:
        """Nothing is known of the book, but that no agent's order has moved up its queue."""
        self.void = True
        for queues in self.bids, self.asks:
            for size in queues.sizes:
                if size.resting > 0:
                    self._lift(size, queues.idle_lots(size))

    def trade(self, side: i64, price: i64, lots: i64) -> None:
        """`side` is that of the resting orders, or 0 if it is not known."""
        if self.first_waiting is not None and not self.void and not self.in_snapshot:
            self._rest()
        if side == 0:
            side = BUY if price <= self.bids.best() else SELL if price >= self.asks.best() else 0
        if not self.void and not self.suspended:
            if side != 0 and self.with_depth:
                size = self.queues(side).size(price)
                size.shown = max(0, size.shown - lots)
                lots = self._take(side, price, price, lots)
            else:  # no place in a queue is known, so only an order that it passed is sure to have been filled
                lots = lots if side == SELL else self._take(BUY, price, price + 1, lots)
                lots = lots if side == BUY else self._take(SELL, price, price - 1, lots)
        if lots > 0:
            self.print_trade(side or SELL, price, lots)

    def print_trade(self, side: i64, price: i64, lots: i64) -> None:
        """A trade that no resting order accounts for is struck between the outside accounts, and so is on the tape."""
        state, step = self.state, self.holding.question.step
        for number in MAKERS, TAKERS:
            state.make_room(state.account(number), lots)
        taker = state.orders.new(self._taker(), -side, price, lots, IMMEDIATE | WHOLE, NEVER, step)
        maker = state.orders.new(self.holding, side, price, lots, IMMEDIATE | WHOLE, NEVER, step)
        strike(state, taker, maker)
        state.orders.recycle(taker)
        state.orders.recycle(maker)

    def _show(self, size: Size, lots: i64) -> None:
        """Apply the change in what is shown. So what an agent took stays taken, and only new size is added."""
        held = size.resting + size.due
        change = max(0, min(held + lots - size.shown, lots)) - held
        size.shown = lots
        if change > 0:
            self._wait(size)
            size.due += change
        elif change < 0:
            undone = min(size.due, -change)
            size.due -= undone
            if undone < -change:
                step = self.terms.size_step if self.proportional and not self.in_snapshot else i64(0)
                self.queues(size.side).withdraw(size, -change - undone, step)

    def _lift(self, size: Size, lots: i64) -> None:
        if lots > 0:
            self._wait(size)
            self.queues(size.side).lift(size, lots)

    def _wait(self, size: Size) -> None:
        if not size.waiting:
            size.waiting = True
            if self.last_waiting is None:
                self.first_waiting = size
            else:
                self.last_waiting.next = size
            self.last_waiting = size

    def _rest(self) -> i64:
        """Add the size that is due. Returns 1 if some must go on waiting."""
        size, kept = self.first_waiting, i64(0)
        self.first_waiting = self.last_waiting = None
        while size is not None:
            later = size.next
            size.waiting, size.next = False, None
            if size.due > 0 and self._blocked(size):
                self._wait(size)
                kept = 1
            elif size.due > 0:
                self._check(self.queues(size.side).rest(size))
            size = later
        return kept

    def _blocked(self, size: Size) -> bool:
        """By recorded size on the other side or, while trading is suspended, by any order."""
        side = size.side
        price = best(self.state, self.holding.book, -side) if self.suspended else self.queues(-side).best()
        return (price - size.key) * side <= 0

    def _take(self, side: i64, price: i64, limit: i64, lots: i64) -> i64:
        """Play a trade at `price` against the orders on a side, as far as `limit`. Returns the lots that met none."""
        state, queues = self.state, self.queues(side)
        if lots == 0 or not 0 < limit < queues.ticks:
            return lots
        while (queues.best() - price) * side > 0:  # recorded size that the trade passed by was not there at the time
            passed = queues.size(queues.best())
            self._lift(passed, passed.resting)
        if (best(state, self.holding.book, side) - limit) * side < 0:
            return lots
        taker = self._taker()
        before = taker.position
        self._check(orders.place(state, TAKERS, taker.key, -side, limit, lots, IMMEDIATE, NEVER, THIS_STEP))
        queues.note_change(queues.size(price))
        return lots - (before - taker.position) * side

    def _taker(self) -> Holding:
        return self.state.directory.holding(self.state.account(TAKERS), self.holding.key)

    def _check(self, code: i64) -> None:
        if code < 0:
            name = self.holding.question.name
            raise InputError(
                f"the recording of {name!r} cannot be played: {self.state.refusal(code, self.holding.key)}"
            )
