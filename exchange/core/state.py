"""Everything that an exchange knows, and the primitive changes to it."""

from collections.abc import Sequence
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from .account import Account, Holding
from .auction_volume import tally
from .book import Book, Order, Shelf
from .codes import CHARGED, CLOSED, NEVER, OVER_LIMIT, REMOVED, TOO_LARGE, UNKNOWN_ACCOUNT, UNKNOWN_CONTRACT
from .collateral import Collateral
from .cost_basis import realise
from .fees import Tariff, share
from .grid import Grid
from .int_map import IntMap
from .log import Log
from .refusals import Rejected, refusal
from .rules import Rules
from .tree import Label, Tree

CACHED_ACCOUNTS: Final = 500  # with more accounts than about this, they are worth prefetching
PREFETCHED: Final = 32  # accounts at a time


@final
class State:
    def __init__(self, outcomes: Sequence[Label], horizon: int, grid: Grid, rules: Rules) -> None:
        tariff = Tariff(rules.fees, grid)
        tree = Tree(outcomes, horizon)
        shelf = Shelf(grid.ticks)
        self.tree: Final = tree
        self.grid: Final = grid
        self.shelf: Final = shelf
        self.tariff: Final = tariff
        self.collateral: Final = Collateral(grid, tree.arity, rules, tariff)
        self.implied: Final = bool(rules.implied)
        self.auction: Final = bool(rules.auction)
        self.pro_rata: Final = bool(rules.auction and rules.auction_priority == "pro_rata")
        self.batch: i64 = 0  # an auction's present one
        self.batch_start: i64 = 0  # the last order before it
        self.limits_leftovers = True  # false only to replay a log of format 1, in which they were free of the limit
        self.cancels_incoming: Final = rules.self_trade == "cancel_incoming"
        self.halted = False
        self.ended = False
        self.log: Final = Log()
        self.accounts = vec[Account]()
        self.names: Final[set[str]] = set()
        self.root = Book(0, None, shelf)
        self.books: Final[dict[int, Book]] = {}
        self.resting: Final = IntMap(8192, 4)
        self.indexed: i64 = 0  # resting orders with ids up to this are listed in their accounts
        self.expiries: list[tuple[int, int]] = []  # a heap of (time, order), some of them gone already
        self.all_orders: Final[list[Order]] = []  # in use or spare, in the order of their making
        self.spare_orders: Order | None = None  # chained through `behind`
        self.prefetched: i64 = 0  # meaningless; it keeps the compiler from dropping the reads in `prefetch`
        self.last_order: i64 = 0
        self.time: i64 = 0
        self.step: i64 = 1
        self.shortfall: i64 = 0  # what the latest command refused for collateral lacked
        # Sums over all accounts can pass 64 bits, so these are Python integers.
        self.escrow = 0
        self.deposited = 0
        self.fees = 0  # less rebates and interest
        self.insurance = 0
        self.deficit = 0  # negative: defaults that nobody covered

    def refusal(self, code: i64) -> Rejected:
        if code == CLOSED:
            return Rejected("closed", "the market has ended" if self.ended else "trading is halted")
        if code == OVER_LIMIT:
            lots, cost = self.collateral.position_limit, self.collateral.cost_limit
            limits = [f"{int(lots):,} lots"] * (lots < NEVER) + [f"a cost of {self.grid.currency(cost):,}"] * (
                cost < NEVER
            )
            return Rejected("position_limit", f"a position with its open orders is limited to {' and '.join(limits)}")
        return refusal(code, self.grid.ticks, self.grid.max_lots, self.shortfall, self.grid.scale)

    def account(self, number: i64) -> Account:
        if not 0 <= number < len(self.accounts):
            raise self.refusal(UNKNOWN_ACCOUNT)
        return self.accounts[number]

    def depth(self, contract: i64) -> i64:
        depth = self.tree.depth(contract)
        if depth == 0:
            raise self.refusal(UNKNOWN_CONTRACT)
        return depth

    def book(self, contract: i64) -> Book:
        """A listed contract's book, made on first use."""
        book = self.books.get(contract)
        if book is None:
            depth = self.depth(contract)
            parent = self.book(self.tree.parent(contract, depth)) if depth > 1 else self.root
            book = Book(contract, parent, self.shelf)
            parent.children.append(book)
            parent.touch()
            self.books[contract] = book
        return book

    def find_holding(self, account: Account, contract: i64) -> Holding | None:
        """The account's holding in a contract, made on first use; None if the contract is not listed."""
        recent = account.recent
        if recent is not None and recent.key == contract:
            return recent
        found = account.holdings.get(contract)
        if isinstance(found, Holding):
            account.recent = found
            return found
        depth = self.tree.depth(contract)
        return None if depth == 0 else self._new_holding(account, contract, depth)

    def holding(self, account: Account, contract: i64) -> Holding:
        found = self.find_holding(account, contract)
        if found is None:
            raise self.refusal(UNKNOWN_CONTRACT)
        return found

    def root_holding(self, account: Account) -> Holding:
        root = account.root
        if root is None:
            root = account.new_holding(self.root, None)
            account.root = root
        return root

    def _new_holding(self, account: Account, contract: i64, depth: i64) -> Holding:
        parent = self.holding(account, self.tree.parent(contract, depth)) if depth > 1 else self.root_holding(account)
        holding = account.new_holding(self.book(contract), parent)
        parent.children.append(holding)
        parent.touch()
        account.holdings.add(holding)
        return holding

    def new_order(self, holding: Holding, side: i64, price: i64, lots: i64, flags: i64, expires: i64) -> Order:
        """An order with no id yet, in no book, with no collateral held."""
        order = self.spare_orders
        if order is None:
            order = Order(holding)
            self.all_orders.append(order)
        else:
            self.spare_orders = order.behind
            order.holding = holding
        order.side = side
        order.price = price
        order.quantity = lots
        order.flags = flags
        order.expires = expires
        order.last_step = self.step
        if self.collateral.with_fees:
            order.accrued = 0
        return order

    def recycle(self, order: Order) -> None:
        order.behind = self.spare_orders
        self.spare_orders = order

    def sort_spare_orders(self) -> None:
        """With no order in use, chain the spares as they lie in memory, so that the processor can read ahead."""
        self.spare_orders = None
        for order in reversed(self.all_orders):
            self.recycle(order)

    def prefetch(self, number: i64) -> None:
        """Read what an account's next order will need. Done for several accounts in a row, the cache misses overlap."""
        if 0 <= number < len(self.accounts):
            account = self.accounts[number]
            recent = account.recent
            if recent is not None:
                self.prefetched ^= recent.position ^ recent.selling_cost
            else:  # its first order in this step
                self._prefetch_holdings(account, account.spare)

    def prefetch_settlement(self, start: i64) -> None:
        """Likewise, read what settling the next few accounts will change."""
        for number in range(start, min(start + PREFETCHED, len(self.accounts))):
            self._prefetch_holdings(self.accounts[number], self.accounts[number].recent)

    def _prefetch_holdings(self, account: Account, holding: Holding | None) -> None:
        self.prefetched ^= account.order_count ^ i64(account.holdings.slots[0] is None)
        if holding is not None:
            self.prefetched ^= holding.position ^ holding.flow ^ len(holding.children)
        root = account.root
        if root is not None:
            self.prefetched ^= root.position ^ root.flow ^ len(root.children)

    def prefetch_neighbours(self, orders: list[Order]) -> None:
        """Likewise, read what cancelling these orders will change."""
        for order in orders:
            ahead, behind = order.ahead, order.behind
            self.prefetched ^= order.last_step ^ i64(self.resting.get(order.key) is order)
            if ahead is not None and behind is not None:
                self.prefetched ^= ahead.index ^ behind.held

    def open_orders(self, account: Account) -> list[Order]:
        """Oldest first. Most orders are gone before anyone asks, so only now do the rest join their accounts' lists."""
        if self.indexed < self.last_order:
            for order in self._unindexed():
                order.holding.account.index(order)
            self.indexed = self.last_order
        return account.indexed_orders()

    def _unindexed(self) -> list[Order]:
        """Looks through the new ids or through all order objects, whichever are fewer."""
        if self.last_order - self.indexed > len(self.all_orders):
            return [order for order in self.all_orders if order.level is not None and order.key > self.indexed]
        found = [self.find_order(number) for number in range(self.indexed + 1, self.last_order + 1)]
        return [order for order in found if order is not None]

    def find_order(self, number: i64) -> Order | None:
        found = self.resting.get(number)
        return found if isinstance(found, Order) else None

    def rest(self, order: Order) -> None:
        order.holding.book.ladder(order.side).append(order)
        if order.key <= self.indexed:
            order.holding.account.index(order)
        self.resting.add(order)
        if self.auction:
            order.batch = self.batch
            tally(order, order.quantity)
        self.collateral.hold(order, order.quantity)

    def lift(self, order: Order) -> None:
        """Undo `rest`."""
        if self.auction:
            tally(order, -order.quantity)
        order.holding.book.ladder(order.side).remove(order)
        if order.key <= self.indexed:
            order.holding.account.unindex(order)
        self.resting.remove(order)
        self.collateral.hold(order, 0)

    def cancel(self, order: Order, why: i64) -> None:
        self.record(REMOVED, order, order.price, order.quantity, 0, why)
        self.lift(order)
        self.recycle(order)

    def record(self, kind: i64, order: Order, price: i64, lots: i64, amount: i64, detail: i64) -> None:
        account = order.holding.account.number
        self.log.add(kind, account, order.key, order.holding.key, order.side, price, lots, amount, detail)

    def move(self, holding: Holding, lots: i64, price: i64) -> i64:
        """Add lots to a position, as costing `price` units each. Returns the fee due on any profit; moves no cash."""
        profit = realise(holding, lots, price, self.grid.payout) if holding.account.costed else i64(0)
        holding.position += lots
        holding.touch()
        return share(profit, self.tariff.profit, False) if profit > 0 else i64(0)

    def charge(self, account: Account, units: i64, why: i64, contract: i64 = 0) -> None:
        """Move money from an account to the exchange's fees."""
        if units != 0:
            account.cash -= units
            self.fees += int(units)
            self.log.add(CHARGED, account.number, contract=contract, amount=units, detail=why)

    def supply(self) -> int:
        """All the money that accounts can hold between them."""
        return self.deposited - min(0, self.fees) - self.deficit

    def check_open(self) -> None:
        if self.halted:
            raise self.refusal(CLOSED)

    def check_live(self) -> None:
        if self.ended:
            raise self.refusal(CLOSED)

    def shrink(self, order: Order, lots: i64) -> None:
        """Take some of a resting order's lots. It keeps its place."""
        level = order.level
        assert level is not None
        level.quantity -= lots
        if self.auction:
            tally(order, -lots)
        order.quantity -= lots
        self.collateral.hold(order, order.quantity)

    def splittable(self, contract: i64) -> i64:
        if self.depth(contract) == self.tree.horizon:
            raise Rejected("no_children", "the contract is at the horizon, so it has no children to split into")
        return contract

    def make_room(self, account: Account, lots: int) -> None:
        if lots > NEVER or not self.collateral.has_room(account, lots):
            raise self.refusal(TOO_LARGE)
