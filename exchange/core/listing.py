"""What an open question holds: its books, and the accounts' portfolios in it."""

from typing import Final, final

from .account import Account, Portfolio
from .book import Book, Shelf
from .int_map import IntMap
from .question import Question


@final
class Listing:
    def __init__(self, question: Question, shelf: Shelf) -> None:
        self.question: Final = question
        self.shelf: Final = shelf
        self.root = Book(question.tree.first(0), None, question, shelf)
        self.leveraged: Final[list[Portfolio]] = []  # those whose value depends on the marks
        self._by_account: Final = IntMap(4)
        self._portfolios: list[Portfolio] = []
        self._sorted = True

    def books(self) -> list[Book]:
        """Parents before their children, the root left out."""
        found = list(self.root.children)
        for book in found:
            found.extend(book.children)
        return found

    def portfolios(self) -> list[Portfolio]:
        """By account."""
        if not self._sorted:
            self._portfolios, self._sorted = sorted(self._portfolios, key=_account_number), True
        return self._portfolios

    def find_portfolio(self, account: Account) -> Portfolio | None:
        latest = account.latest_portfolio
        if latest is not None and latest.question is self.question:
            return latest
        found = self._by_account.get(account.number)
        return found if isinstance(found, Portfolio) else None

    def portfolio(self, account: Account) -> Portfolio:
        """Made on first use."""
        found = self.find_portfolio(account)
        if found is None:
            found = account.add_portfolio(self.question)
            self._sorted = self._sorted and (not self._portfolios or self._portfolios[-1].key < found.key)
            self._portfolios.append(found)
            self._by_account.add(found)
            if account.leveraged:
                self.leveraged.append(found)
        return found

    def note_new_marks(self) -> None:
        for portfolio in self.leveraged:
            portfolio.touch()


def _account_number(portfolio: Portfolio) -> int:
    return portfolio.key
