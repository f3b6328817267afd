"""Where an auction's bids and asks cross. Its ladders count the lots under each node, so this takes no walk."""

from mypy_extensions import i64

from .book import FANOUT, Book, Ladder, Level, Order


def tally(order: Order, lots: i64) -> None:
    """Count more of a resting order's lots in the ranges above its level."""
    level = order.level
    assert level is not None
    node = level.parent
    while node is not None:
        node.quantity += lots
        node = node.parent


def reach(ladder: Ladder, lots: i64) -> tuple[Level | None, i64]:
    """The level of the lot that comes after the best `lots`, and how many lots lie before that level."""
    node = ladder.root
    before: i64 = 0
    if node is None or lots >= node.quantity:
        return None, before
    while node.occupied != 0:
        slots = node.slots
        for digit in range(i64(FANOUT)):
            child = slots[digit]
            if child is not None:
                if before + child.quantity > lots:
                    node = child
                    break
                before += child.quantity
    return node, before


def volume(book: Book) -> i64:
    """The most lots that can trade at one price."""
    bids, asks = book.bids.root, book.asks.root
    low: i64 = 0
    high = i64(0) if bids is None or asks is None else min(bids.quantity, asks.quantity)
    while low < high:
        bid, bids_before = reach(book.bids, (low + high) // 2)
        ask, asks_before = reach(book.asks, (low + high) // 2)
        assert bid is not None and ask is not None
        if book.bids.rank(bid.rank) >= book.asks.rank(ask.rank):
            low = min(bids_before + bid.quantity, asks_before + ask.quantity)
        else:
            high = max(bids_before, asks_before)
    return low
