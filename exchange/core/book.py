"""Price-time order books."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, final

from librt.vecs import vec
from mypy_extensions import i16, i32, i64

from .codes import BUY, NEVER, THIS_STEP
from .id_queue import ID_BITS, IdQueue
from .question import Question
from .resting_ids import RestingIds

if TYPE_CHECKING:
    from .account import Holding

BITS: Final = 5
FANOUT: Final = 32


@final
class Extras:
    """What an order needs only if it expires, persists, pays fees or is in an auction."""

    def __init__(self) -> None:
        self.expires: i64 = NEVER
        self.last_step: i64 = THIS_STEP
        self.fees_outside: i64 = 0  # what fees add to the held lots' loss on paths that avoid the contract
        self.fees_inside: i64 = 0  # and on paths through it
        self.batch: i64 = 0  # in an auction, the one in which it arrived
        self.accrued = 0  # its fees so far, unrounded, in the tariff's fractions of a unit


NO_EXTRAS: Final = Extras()  # shared by all other orders, and keeps these values


@final
class Order:
    """The engine reuses these objects, so none leaves the core. They are small, for the processor's cache."""

    def __init__(self, holding: Holding, place: i64) -> None:
        self.id: i64 = 0
        self.level: Level | None = None
        self.holding = holding
        self.side: i64 = 0
        self.price: i64 = 0
        self.quantity: i64 = 0  # lots still open
        self.held: i64 = 0  # lots that the account holds collateral for
        self.flags: i16 = 0
        self.has_extras = False
        self.place: Final = i32(place)  # among all that the store has made
        self.extras = NO_EXTRAS

    def entry(self) -> i64:
        """As a queue has it."""
        return self.holding.account.number << ID_BITS | self.id

    def set_extras(self, expires: i64, last_step: i64) -> None:
        """For a new order."""
        if not self.has_extras:
            self.extras, self.has_extras = Extras(), True
        self.extras.expires = expires
        self.extras.last_step = last_step
        self.extras.accrued = 0


@final
class Level(IdQueue):
    """A node of a ladder: at the bottom the queue at one price, above that a range of FANOUT nodes."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.quantity: i64 = 0  # in a range, kept only in an auction
        self.rank: i64 = 0
        self.parent: Level | None = None
        self.digit: i64 = 0  # its slot in the parent
        self.occupied: i64 = 0  # one bit for each slot in use
        self.slots = vec[Level | None]([None] * width)


@final
class Spares:
    """Emptied nodes of one width, chained through `parent`. Levels come and go too often to allocate."""

    def __init__(self, width: int) -> None:
        self.width: Final = width
        self.top: Level | None = None

    def take(self) -> Level:
        node = self.top
        if node is None:
            return Level(self.width)
        self.top = node.parent
        return node

    def give(self, node: Level) -> None:
        node.parent = self.top
        self.top = node


@final
class Shelf:
    """What an exchange's ladders of one tick share."""

    def __init__(self, ticks: i64) -> None:
        self.ticks: Final = ticks
        self.top_shift: Final[i64] = (int(ticks).bit_length() - 1) // BITS * BITS
        self.queues: Final = Spares(0)
        self.ranges: Final = Spares(FANOUT)


@final
class Ladder:
    """One side of a book: a radix tree of levels, so that no operation slows with the number of prices.

    Levels are keyed by rank, which is lowest for the best price on either side.
    """

    def __init__(self, side: i64, shelf: Shelf) -> None:
        self.side: Final = side
        self.shelf: Final = shelf
        self.origin: Final = shelf.ticks if side == BUY else i64(0)  # the price whose rank is 0
        self.root: Level | None = None
        self.best: Level | None = None

    def rank(self, price: i64) -> i64:
        """Converts a price to a rank, and a rank to a price."""
        return self.origin - self.side * price

    def find(self, price: i64) -> Level | None:
        rank, node, shift = self.rank(price), self.root, self.shelf.top_shift
        while node is not None and shift >= 0:
            node = node.slots[(rank >> shift) & (FANOUT - 1)]
            shift -= BITS
        return node

    def append(self, order: Order, resting: RestingIds) -> None:
        self._level(order).push(order.entry(), resting)

    def restore(self, order: Order, resting: RestingIds) -> None:
        """Put an order back at the front of its queue."""
        self._level(order).push_front(order.entry(), resting)

    def close(self, level: Level, book: Book) -> None:
        """Take out a level that has become empty."""
        if level is self.best:
            self.best = self.after(level)
            book.touch()
        self._drop(level)

    def after(self, level: Level) -> Level | None:
        """The next level away from the best price."""
        node = level
        while True:
            parent = node.parent
            if parent is None:
                return None
            later = parent.occupied & (-2 << node.digit)
            if later != 0:
                break
            node = parent
        while True:
            lowest = parent.slots[int(later & -later).bit_length() - 1]
            assert lowest is not None
            later = lowest.occupied
            if later == 0:
                return lowest
            parent = lowest

    def _level(self, order: Order) -> Level:
        """Find or make the order's level, and count the order in it."""
        rank = self.rank(order.price)
        node = self.root
        if node is None:
            node = self.shelf.ranges.take()
            node.parent = None
            self.root = node
        shift = self.shelf.top_shift
        while shift >= 0:
            digit = (rank >> shift) & (FANOUT - 1)
            child = node.slots[digit]
            if child is None:
                child = self.shelf.ranges.take() if shift > 0 else self._new_queue(order, rank)
                child.parent = node
                child.digit = digit
                node.slots[digit] = child
                node.occupied |= 1 << digit
            node = child
            shift -= BITS
        node.quantity += order.quantity
        order.level = node
        return node

    def _new_queue(self, order: Order, rank: i64) -> Level:
        level = self.shelf.queues.take()
        level.clear()
        level.rank = rank
        best = self.best
        if best is None or rank < best.rank:
            self.best = level
            order.holding.book.touch()
        return level

    def _drop(self, level: Level) -> None:
        node = level
        spares = self.shelf.queues
        while node.occupied == 0:
            parent = node.parent
            spares.give(node)
            if parent is None:
                self.root = None
                return
            parent.slots[node.digit] = None
            parent.occupied ^= 1 << node.digit
            node = parent
            spares = self.shelf.ranges


@final
class Book:
    """The orders in one contract. Books exist only for contracts in use and their ancestors."""

    def __init__(self, contract: i64, parent: Book | None, question: Question, shelf: Shelf) -> None:
        self.contract: Final = contract
        self.question: Final = question
        self.mark: i64 = 0  # in ticks; 0 until there is one
        self.stale = True  # whether the two sums below are out of date; if so, they are in every ancestor too
        self.bids_below: i64 = 0  # what its children fetch together, each by its best route from below
        self.asks_below: i64 = 0
        self.parent = parent
        self.children: list[Book] = []
        self.bids: Final = Ladder(BUY, shelf)
        self.asks: Final = Ladder(-BUY, shelf)

    def ladder(self, side: i64) -> Ladder:
        return self.bids if side == BUY else self.asks

    def touch(self) -> None:
        node: Book | None = self
        while node is not None and not node.stale:
            node.stale = True
            node = node.parent


def remove(order: Order) -> None:
    """From its book. Unless it is at the front, its id stays in the queue, and so it must stop resting."""
    level = order.level
    assert level is not None
    order.level = None
    level.quantity -= order.quantity
    level.start += i64(level.id_at(level.start) == order.id)
    if level.quantity == 0:
        book = order.holding.book
        book.ladder(order.side).close(level, book)
