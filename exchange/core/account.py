"""Accounts and their holdings."""

from __future__ import annotations

from typing import Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from .book import Book, Order
from .int_map import Entry, IntMap


@final
class Holding(Entry):
    """An account's stake in one contract, keyed by the contract. Holdings form a sparse copy of the tree."""

    def __init__(self, account: Account, book: Book, parent: Holding | None) -> None:
        super().__init__(book.contract)
        # What every order touches comes first, to share as few cache lines as it can.
        self.account: Final = account
        self.book = book
        self.stale = True  # whether the sums below are out of date; if so, they are in every ancestor too
        self.position: i64 = 0
        self.buying: i64 = 0  # lots in open orders
        self.selling: i64 = 0
        self.buying_cost: i64 = 0  # what those orders would cost; a sale costs 1 less its price
        self.selling_cost: i64 = 0
        self.basis: i64 = 0  # what the position cost, in the same sense. Kept only if a fee or limit needs it
        self.flow: i64 = 0  # money received less money paid for this contract. Likewise
        self.order_fees: i64 = 0  # what more those orders can lose to fees on paths through this contract than off them
        self.least: i64 = 0  # the least sum of values on a path from here to a leaf
        self.unnetted: i64 = 0  # the sum of each contract's own worst case, from here down
        self.short_fees: i64 = 0  # the fees on profit due if every short from here down wins
        self.flows_below: i64 = 0
        self.parent = parent
        self.children: list[Holding] = []

    def touch(self) -> None:
        node: Holding | None = self
        while node is not None and not node.stale:
            node.stale = True
            node = node.parent


@final
class Account:
    def __init__(self, number: i64, name: str, margin: i64, sponsored: bool) -> None:
        # What every order touches comes first, to share as few cache lines as it can.
        self.number: Final = number
        self.restricted = False  # whether a rule limits its positions, apart from their collateral
        self.costed = False  # whether its holdings keep `basis` and `flow`
        self.cash: i64 = 0
        self.reserved: i64 = 0  # what open orders can lose on paths that avoid their contracts
        self.slack: i64 = 0  # at most the free collateral: orders that fit in it skip the exact check
        self.turnover: i64 = 0  # at least the lots in positions and open orders, with the same purpose
        self.recent: Holding | None = None  # the one last looked up
        self.orders = vec[Order | None]()  # the first `order_count` are its seated orders, in no particular order
        self.order_count: i64 = 0
        self.margin: Final = margin
        self.sponsored: Final = sponsored
        self.exposed = False  # whether it has ever been able to end below 0
        self.capital: i64 = 0  # what a stake limit is a fraction of
        self.settlement_fees: i64 = 0  # at the latest reveal
        self.winnings: i64 = 0
        self.interest: i64 = 0
        self.holdings: Final = IntMap(4, 2)
        self.root: Holding | None = None
        self.spare: Holding | None = None  # settled holdings, chained through `parent`
        self.name: Final = name
        self.deposited = 0  # less withdrawals

    def new_holding(self, book: Book, parent: Holding | None) -> Holding:
        holding = self.spare
        if holding is None:
            return Holding(self, book, parent)
        self.spare = holding.parent
        holding.key = book.contract
        holding.book = book
        holding.parent = parent
        return holding

    def retire(self, holding: Holding) -> None:
        """Keep a holding that has settled, and so is empty, for a later contract."""
        holding.children.clear()
        holding.stale = True
        holding.parent = self.spare
        self.spare = holding

    def index(self, order: Order) -> None:
        index = self.order_count
        self.order_count = index + 1
        order.index = index
        if index < len(self.orders):
            self.orders[index] = order
        else:
            self.orders = append(self.orders, order)

    def unindex(self, order: Order) -> None:
        self.order_count -= 1
        orders = self.orders
        last = orders[self.order_count]
        assert last is not None
        last.index = order.index
        orders[order.index] = last
        orders[self.order_count] = None  # now, while the order is in the processor's cache

    def indexed_orders(self) -> list[Order]:
        """Oldest first."""
        orders: list[Order] = []
        for index in range(self.order_count):
            order = self.orders[index]
            assert order is not None
            orders.append(order)
        if len(orders) > 32:
            return sorted(orders, key=order_id)
        for end in range(1, len(orders)):  # an insertion sort: for a few orders, far quicker than calling a key
            at = end
            while at > 0 and orders[at - 1].key > orders[at].key:
                orders[at - 1], orders[at] = orders[at], orders[at - 1]
                at -= 1
        return orders

    def all_holdings(self) -> list[Holding]:
        """By contract, the root left out."""
        root = self.root
        return [] if root is None else sorted(subtree(root)[1:], key=_contract_id)


def subtree(top: Holding) -> list[Holding]:
    found = [top]
    for holding in found:
        found.extend(holding.children)
    return found


def order_id(order: Order) -> int:
    return order.key


def _contract_id(holding: Holding) -> int:
    return holding.key
