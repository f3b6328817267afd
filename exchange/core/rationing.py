"""The end of an auction's batch: which orders trade, and how much of each."""

import hashlib

from mypy_extensions import i64

from .book import Book, Ladder, Order
from .codes import BATCHED, MADE, TOOK
from .fills import fill, use_up
from .question import Question
from .state import State

Shares = list[tuple[Order, int]]


def cross(state: State, book: Book, price: i64) -> None:
    """Trade at one price all that an auction's book allows. Of two orders, the newer is logged as the taker."""
    lots = min(_willing(book.bids, price), _willing(book.asks, price))
    bids, asks = _shares(state, book.bids, lots)[::-1], _shares(state, book.asks, lots)[::-1]
    while bids:
        bid, ask = bids[-1][0], asks[-1][0]
        traded = min(bids[-1][1], asks[-1][1])
        for kind, order in ((TOOK, bid), (MADE, ask)) if bid.id > ask.id else ((TOOK, ask), (MADE, bid)):
            # Were the maker's fee to go by arrival within a batch, speed would still pay.
            as_maker = order.extras.batch < book.question.batch if state.pro_rata else kind == MADE
            fill(state, kind, order, price, traded, None, 0, as_maker)
            use_up(state, order, traded)
        for shares in bids, asks:
            order, share = shares.pop()
            if share > traded:
                shares.append((order, share - traded))


def end_batch(state: State, question: Question) -> None:
    """From now on, the question's resting orders rank before new ones at their price."""
    if state.pro_rata and question.batch_has_orders:
        question.batch += 1
        question.batch_has_orders = False
        state.log.add(BATCHED, contract=question.tree.base)


def _willing(ladder: Ladder, price: i64) -> int:
    total, level = 0, ladder.best
    while level is not None and level.rank <= ladder.rank(price):
        total += int(level.quantity)
        level = ladder.after(level)
    return total


def _shares(state: State, ladder: Ladder, lots: int) -> Shares:
    """Better prices first, then older batches, and pro rata within one (Budish, Cramton and Shim 2015).

    Under time priority each order is a batch of its own.
    """
    shares: Shares = []
    level = ladder.best
    while level is not None and lots > 0:
        queue = state.orders.in_queue(level)[::-1]
        while queue and lots > 0:
            equals = [queue.pop()]
            while state.pro_rata and queue and queue[-1].extras.batch == equals[0].extras.batch:
                equals.append(queue.pop())
            wanted = sum([int(each.quantity) for each in equals])
            if wanted <= lots:
                shares += [(each, int(each.quantity)) for each in equals]
            else:
                shares += _pro_rata(state, equals, wanted, lots)
            lots -= wanted
        level = ladder.after(level)
    return shares


def _pro_rata(state: State, orders: list[Order], wanted: int, lots: int) -> Shares:
    """Each order gets its exact share on average, and never a whole lot more or less.

    The shares are laid end to end by account, and cut into lots from an offset that no time of arrival affects.
    """
    seed = hashlib.sha256(f"{orders[0].holding.question.batch}/{orders[0].holding.key}".encode()).hexdigest()
    reached = int(seed, 16) % wanted
    shares: Shares = []
    for order in sorted(orders, key=_account_number):
        before = reached // wanted
        reached += int(order.quantity) * lots
        if reached // wanted > before:
            shares.append((order, reached // wanted - before))
    return shares


def _account_number(order: Order) -> int:
    return order.holding.account.number
