"""Prices implied across the tree, and the resting orders that make them up.

A contract equals the sum of its children, and the root is worth exactly 1. So it can be had *from below*, through
its children, or *from above*, through its parent less its siblings. Throughout, `side` is that of the resting
orders: SELL asks what a buyer would pay. A missing bid counts as 0 and a missing ask as 1, which is never a quote.
"""

from typing import Final, final

from mypy_extensions import i64

from .book import Book, Order
from .codes import BUY
from .state import State


def direct(state: State, book: Book, side: i64) -> i64:
    ladder = book.ladder(side)
    best = ladder.best
    return ladder.rank(book.question.ticks if best is None else best.rank)


def front_at(state: State, book: Book, side: i64, price: i64) -> Order | None:
    """The order that trades next, if it has this price."""
    ladder = book.ladder(side)
    best = ladder.best
    return state.orders.front(best) if best is not None and ladder.rank(best.rank) == price else None


def indirect(state: State, book: Book, side: i64) -> i64:
    """The better of the two routes."""
    return _better(side, _below(state, book, side), _above(state, book, side))


def best(state: State, book: Book, side: i64) -> i64:
    price = direct(state, book, side)
    return _better(side, price, indirect(state, book, side)) if state.implied else price


def _better(side: i64, one: i64, other: i64) -> i64:
    return max(one, other) if side == BUY else min(one, other)


def _below(state: State, book: Book, side: i64) -> i64:
    if book.stale:
        book.stale = False
        bids: i64 = 0
        asks = (book.question.tree.arity - len(book.children)) * book.question.ticks
        for child in book.children:
            bids += _down(state, child, BUY)
            asks += _down(state, child, -BUY)
        book.bids_below = bids
        book.asks_below = asks
    return book.bids_below if side == BUY else book.asks_below


def _down(state: State, book: Book, side: i64) -> i64:
    return _better(side, direct(state, book, side), _below(state, book, side))


def _above(state: State, book: Book, side: i64) -> i64:
    parent = book.parent
    assert parent is not None
    return _up(state, parent, side) - _below(state, parent, -side) + _down(state, book, -side)


def _up(state: State, book: Book, side: i64) -> i64:
    if book.parent is None:
        return book.question.ticks
    return _better(side, direct(state, book, side), _above(state, book, side))


@final
class Route:
    """The legs of the `indirect` price. At equal prices a direct order goes first, and then the route from below."""

    def __init__(self, state: State, book: Book, side: i64) -> None:
        self.state: Final = state
        self.orders: Final[list[Order]] = []
        self.leftovers: Final[list[int]] = []  # minted contracts that nobody bids for
        if _below(state, book, side) == indirect(state, book, side):
            self._children(book, side, None)
        else:
            self._parent(book, side)

    def size(self) -> i64:
        size = self.orders[0].quantity
        for order in self.orders:
            size = min(size, order.quantity)
        return size

    def _children(self, book: Book, side: i64, but: Book | None) -> None:
        state, tree = self.state, book.question.tree
        first = tree.first_child(book.contract, tree.depth(book.contract))
        for contract in range(first, first + tree.arity):
            child = state.directory.book(contract)
            if child is but:
                continue
            price = _down(state, child, side)
            if price == 0:
                self.leftovers.append(contract)
            elif not self._take_direct(child, side, price):
                self._children(child, side, None)

    def _parent(self, book: Book, side: i64) -> None:
        parent = book.parent
        assert parent is not None
        self._children(parent, -side, book)
        if parent.parent is not None and not self._take_direct(parent, side, _up(self.state, parent, side)):
            self._parent(parent, side)

    def _take_direct(self, book: Book, side: i64, price: i64) -> bool:
        order = front_at(self.state, book, side, price)
        if order is None:
            return False
        self.orders.append(order)
        return True
