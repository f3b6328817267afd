"""Everything that an exchange knows, and the primitive changes to it."""

from collections.abc import Sequence
from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64

from .account import Account, Holding
from .book import Book, Order, Shelf
from .codes import NEVER, REMOVED, TOO_LARGE, UNKNOWN_ACCOUNT, UNKNOWN_CONTRACT
from .collateral import Collateral
from .grid import Grid
from .log import Log
from .refusals import Rejected, refusal
from .table import Table
from .tree import Label, Tree


@final
class State:
    def __init__(self, outcomes: Sequence[Label], horizon: int, grid: Grid) -> None:
        tree = Tree(outcomes, horizon)
        shelf = Shelf(grid.ticks)
        self.tree: Final = tree
        self.grid: Final = grid
        self.shelf: Final = shelf
        self.collateral: Final = Collateral(grid, tree.arity)
        self.log: Final = Log()
        self.accounts = vec[Account]()
        self.names: Final[set[str]] = set()
        self.root = Book(0, None, shelf)
        self.books: Final[dict[int, Book]] = {}
        self.resting: Final = Table()
        self.expiries: list[tuple[int, int]] = []  # a heap of (time, order), some of them gone already
        self.spare_orders: Order | None = None  # chained through `behind`
        self.last_order: i64 = 0
        self.time: i64 = 0
        self.step: i64 = 1
        self.shortfall: i64 = 0  # what the latest command refused for collateral lacked
        # Sums over all accounts can pass 64 bits, so these are Python integers.
        self.escrow = 0
        self.deposited = 0

    def refusal(self, code: i64) -> Rejected:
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
            root = Holding(account, self.root, None)
            account.root = root
        return root

    def _new_holding(self, account: Account, contract: i64, depth: i64) -> Holding:
        parent = self.holding(account, self.tree.parent(contract, depth)) if depth > 1 else self.root_holding(account)
        book = self.books.get(contract)
        if book is None:
            book = Book(contract, parent.book, self.shelf)
            parent.book.children.append(book)
            self.books[contract] = book
        holding = Holding(account, book, parent)
        parent.children.append(holding)
        parent.touch()
        account.holdings.add(holding)
        return holding

    def new_order(self, holding: Holding, side: i64, price: i64, lots: i64, flags: i64, expires: i64) -> Order:
        """An order with no id yet, in no book, with no collateral held."""
        order = self.spare_orders
        if order is None:
            order = Order(holding)
        else:
            self.spare_orders = order.behind
            order.holding = holding
        order.side = side
        order.price = price
        order.quantity = lots
        order.flags = flags
        order.expires = expires
        order.last_step = self.step
        return order

    def recycle(self, order: Order) -> None:
        order.behind = self.spare_orders
        self.spare_orders = order

    def find_order(self, number: i64) -> Order | None:
        found = self.resting.get(number)
        return found if isinstance(found, Order) else None

    def rest(self, order: Order) -> None:
        order.holding.book.ladder(order.side).append(order)
        order.holding.account.seat(order)
        self.resting.add(order)
        self.collateral.hold(order, order.quantity)

    def lift(self, order: Order) -> None:
        """Undo `rest`."""
        order.holding.book.ladder(order.side).remove(order)
        order.holding.account.unseat(order)
        self.resting.remove(order)
        self.collateral.hold(order, 0)

    def cancel(self, order: Order, why: i64) -> None:
        self.record(REMOVED, order, order.price, order.quantity, 0, why)
        self.lift(order)
        self.recycle(order)

    def record(self, kind: i64, order: Order, price: i64, lots: i64, amount: i64, detail: i64) -> None:
        account = order.holding.account.number
        self.log.add(kind, account, order.key, order.holding.key, order.side, price, lots, amount, detail)

    def move(self, holding: Holding, lots: i64, cost: i64) -> None:
        """Add lots to a position, and take their cost from its account."""
        holding.position += lots
        holding.account.cash -= cost
        holding.touch()

    def shrink(self, order: Order, lots: i64) -> None:
        """Take some of a resting order's lots. It keeps its place."""
        level = order.level
        assert level is not None
        level.quantity -= lots
        order.quantity -= lots
        self.collateral.hold(order, order.quantity)

    def splittable(self, contract: i64) -> i64:
        if self.depth(contract) == self.tree.horizon:
            raise Rejected("no_children", "the contract is at the horizon, so it has no children to split into")
        return contract

    def make_room(self, account: Account, lots: int) -> None:
        if lots > NEVER or not self.collateral.has_room(account, lots):
            raise self.refusal(TOO_LARGE)
