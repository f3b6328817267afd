"""Owns the orders: it makes and reuses them, finds them by id and by account, and puts them in and out of books."""

import heapq
from typing import Final, final

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i16, i64

from .account import Holding, Portfolio
from .auction_volume import tally
from .book import Book, Level, Order, remove
from .codes import EXPIRED, NEVER, ORDERED, PERSISTED, REDUCED, REMOVED
from .collateral import Collateral
from .free_places import FreePlaces
from .id_queue import IdQueue
from .log import Log, as_array
from .resting_ids import RestingIds

MOST_AT_ONCE: Final = 64  # new order objects


@final
class OrderStore:
    def __init__(self, collateral: Collateral, log: Log, auction: bool) -> None:
        self.collateral: Final = collateral
        self.log: Final = log
        self.auction: Final = auction
        self.resting: Final = RestingIds()
        self.last_id: i64 = 0
        self.indexed: i64 = 0  # resting orders with ids up to this are listed in their portfolios
        self.expiries: list[tuple[int, int]] = []  # a heap of (time, order), some of them gone already
        self.made = vec[Order]()  # in use or spare, in the order of their making
        self.spares: Final = FreePlaces()  # in `made`

    def new(self, holding: Holding, side: i64, price: i64, lots: i64, flags: i64, expires: i64, step: i64) -> Order:
        """An order with no id yet, in no book, with no collateral held."""
        if self.spares.count == 0:
            self._make_spares(holding)
        place = self.spares.take()
        order = self.made[place]
        order.holding = holding
        order.side = side
        order.price = price
        order.quantity = lots
        order.flags = i16(flags)
        special = expires != NEVER or step > holding.question.step or holding.question.with_fees or self.auction
        if special or order.has_extras:
            order.set_extras(expires, step)
        return order

    def announce(self, order: Order) -> i64:
        """Number and log an order that has passed its checks."""
        number = self.last_id + 1
        self.last_id = number
        order.id = number
        expires = order.extras.expires
        logged_expiry = i64(0) if expires == NEVER else expires
        self.record(ORDERED, order, order.price, order.quantity, logged_expiry, i64(order.flags))
        if order.extras.last_step > order.holding.question.step:
            self.record(PERSISTED, order, 0, 0, order.extras.last_step, 0)
        if expires != NEVER:
            heapq.heappush(self.expiries, (expires, number))
        return number

    def recycle(self, order: Order) -> None:
        self.spares.give(i64(order.place))

    def sort_spares(self, just_freed: i64) -> None:
        """After a reveal. It takes time in proportion to all the orders made, so it waits for one that frees many."""
        if 4 * just_freed > len(self.made):
            self.spares.sort()
            self.resting.free_runs.sort()

    def find(self, number: i64) -> Order | None:
        return self.get(number) if self.resting.has(number) else None

    def get(self, number: i64) -> Order:
        """One that is known to rest."""
        place = self.resting.place(number)
        return self.made[place]

    def front(self, level: Level) -> Order:
        """The order that trades next."""
        return self.get(level.first(self.resting))

    def in_queue(self, queue: IdQueue) -> list[Order]:
        """Oldest first."""
        queue.prune(self.resting)
        return [self.get(queue.id_at(index)) for index in range(queue.start, queue.end)]

    def by_account(self, books: list[Book]) -> vec[i64]:
        """The entries of these books' orders, by account and then oldest first. It reads no order."""
        entries = vec[i64]()
        for book in books:
            for ladder in book.bids, book.asks:
                level = ladder.best
                while level is not None:
                    entries = level.added_to(entries, self.resting)
                    level = ladder.after(level)
        return vec[i64](np.sort(as_array(entries))) if len(entries) > 1 else entries

    def index(self) -> None:
        """List the resting orders in their portfolios. Most are gone before anyone asks, so this waits until then."""
        number = self.resting.after(self.indexed)
        while number != 0:
            order = self.get(number)
            order.holding.portfolio.orders.push(order.entry(), self.resting)
            number = self.resting.after(number)
        self.indexed = self.last_id

    def of_portfolio(self, portfolio: Portfolio) -> list[Order]:
        """Oldest first."""
        self.index()
        return self.in_queue(portfolio.orders)

    def of_portfolios(self, portfolios: list[Portfolio]) -> list[Order]:
        """Oldest first."""
        if len(portfolios) == 1:
            return self.of_portfolio(portfolios[0])
        return sorted([order for portfolio in portfolios for order in self.of_portfolio(portfolio)], key=_id)

    def rest(self, order: Order) -> None:
        order.holding.book.ladder(order.side).append(order, self.resting)
        if order.id <= self.indexed:
            order.holding.portfolio.orders.push(order.entry(), self.resting)
        self.resting.add(order.id, order.place)
        if self.auction:
            order.extras.batch = order.holding.question.batch
            tally(order, order.quantity)
        self.collateral.hold(order, order.quantity)

    def lift(self, order: Order) -> None:
        """Undo `rest`."""
        if self.auction:
            tally(order, -order.quantity)
        remove(order)
        self.resting.remove(order.id)
        self.collateral.hold(order, 0)

    def lift_all(self, portfolios: list[Portfolio]) -> list[Order]:
        """All of one question's orders, oldest first. No queue keeps their ids, so they can rest again."""
        orders = self.of_portfolios(portfolios)
        for order in orders:
            self.lift(order)
            order.holding.portfolio.orders.clear()
        return orders

    def shrink(self, order: Order, lots: i64) -> None:
        """Take some of a resting order's lots. It keeps its place."""
        level = order.level
        assert level is not None
        level.quantity -= lots
        if self.auction:
            tally(order, -lots)
        order.quantity -= lots
        self.collateral.hold(order, order.quantity)

    def reduce(self, order: Order, lots: i64) -> None:
        self.record(REDUCED, order, order.price, lots, 0, 0)
        self.shrink(order, lots)

    def cancel(self, order: Order, why: i64) -> None:
        self.record(REMOVED, order, order.price, order.quantity, 0, why)
        self.lift(order)
        self.recycle(order)

    def expire(self, time: i64) -> None:
        while self.expiries and self.expiries[0][0] <= time:
            order = self.find(heapq.heappop(self.expiries)[1])
            if order is not None:
                self.cancel(order, EXPIRED)

    def forget_spent_expiries(self) -> None:
        if len(self.expiries) > 2 * self.resting.size:
            self.expiries = sorted([entry for entry in self.expiries if self.find(entry[1]) is not None])

    def record(self, kind: i64, order: Order, price: i64, lots: i64, amount: i64, detail: i64) -> None:
        account = order.holding.account.number
        self.log.add(kind, account, order.id, order.holding.key, order.side, price, lots, amount, detail)

    def _make_spares(self, holding: Holding) -> None:
        count = min(1 + len(self.made) // 8, MOST_AT_ONCE)
        for _ in range(count):
            self.made = append(self.made, Order(holding, len(self.made)))
        self.spares.widen(count)


def _id(order: Order) -> int:
    return order.id
