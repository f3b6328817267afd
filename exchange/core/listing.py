"""What belongs to one tree of contracts: its books, its step and its halt."""

from typing import Final, final

from mypy_extensions import i64

from .account import Account, Holding
from .book import Book, Shelf
from .codes import UNKNOWN_CONTRACT
from .refusals import REFUSALS, Rejected
from .tree import Tree


@final
class Listing:
    def __init__(self, tree: Tree, shelf: Shelf) -> None:
        self.tree: Final = tree
        self.shelf: Final = shelf
        self.root = Book(0, None, shelf)
        self.books: Final[dict[int, Book]] = {}
        self.step: i64 = 1
        self.halted = False
        self.ended = False

    def closed(self) -> Rejected:
        return Rejected("closed", "the market has ended" if self.ended else "trading is halted")

    def check_open(self) -> None:
        if self.halted:
            raise self.closed()

    def check_live(self) -> None:
        if self.ended:
            raise self.closed()

    def depth(self, contract: i64) -> i64:
        depth = self.tree.depth(contract)
        if depth == 0:
            raise Rejected(*REFUSALS[UNKNOWN_CONTRACT])
        return depth

    def splittable(self, contract: i64) -> i64:
        if self.depth(contract) == self.tree.horizon:
            raise Rejected("no_children", "the contract is at the horizon, so it has no children to split into")
        return contract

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
            raise Rejected(*REFUSALS[UNKNOWN_CONTRACT])
        return found

    def _root_holding(self, account: Account) -> Holding:
        root = account.root
        if root is None:
            root = account.new_holding(self.root, None)
            account.root = root
        return root

    def _new_holding(self, account: Account, contract: i64, depth: i64) -> Holding:
        parent = self.holding(account, self.tree.parent(contract, depth)) if depth > 1 else self._root_holding(account)
        holding = account.new_holding(self.book(contract), parent)
        parent.children.append(holding)
        parent.touch()
        account.holdings.add(holding)
        return holding
