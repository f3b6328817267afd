"""Accounts, their portfolios in questions, and their holdings in contracts."""

from __future__ import annotations

from typing import Final, final

from mypy_extensions import i64

from .book import Book
from .codes import LEVERAGED
from .id_queue import IdQueue
from .int_map import Entry, IntMap
from .question import Question


class Node(Entry):
    """A node of an account's sparse copy of a question's tree. The root is its portfolio, and the rest are holdings."""

    def __init__(self, key: i64, account: Account, question: Question, costed: bool, stale: bool) -> None:
        super().__init__(key)
        self.account: Final = account
        self.question = question
        self.stale = stale  # whether the four sums below are out of date; if so, they are in every ancestor too
        self.costed = costed  # whether holdings keep `basis` and `flow`
        self.child: Holding | None = None  # the newest; the rest follow through `sibling`
        self.child_count: i64 = 0
        self.least: i64 = 0  # the least sum of values on a path from here to a leaf
        self.unnetted: i64 = 0  # the sum of each contract's own worst case, from here down
        self.short_fees: i64 = 0  # the fees on profit due if every short from here down wins
        self.flows_below: i64 = 0

    def adopt(self, holding: Holding) -> None:
        holding.sibling = self.child
        self.child = holding
        self.child_count += 1

    def list_children(self, found: list[Holding]) -> None:
        """Append them, oldest first."""
        low, child = len(found), self.child
        while child is not None:
            found.append(child)
            child = child.sibling
        high = len(found) - 1
        while low < high:
            found[low], found[high] = found[high], found[low]
            low, high = low + 1, high - 1


@final
class Holding(Node):
    """An account's stake in one contract, keyed by the contract."""

    def __init__(self, portfolio: Portfolio, book: Book, parent: Holding | None) -> None:
        super().__init__(book.contract, portfolio.account, portfolio.question, portfolio.costed, True)
        # What every order touches comes first, to share as few cache lines as it can.
        self.book = book
        self.position: i64 = 0
        self.buying: i64 = 0  # lots in open orders
        self.selling: i64 = 0
        self.buying_cost: i64 = 0  # what those orders would cost; a sale costs 1 less its price
        self.selling_cost: i64 = 0
        self.portfolio = portfolio
        self.parent = parent  # None for a contract on the next outcome
        self.sibling: Holding | None = None
        self.basis: i64 = 0  # what the position cost, in the same sense. Kept only if a fee or limit needs it
        self.flow: i64 = 0  # money received less money paid for this contract. Likewise
        self.order_fees: i64 = 0  # what more those orders can lose to fees on paths through this contract than off them

    def touch(self) -> None:
        if not self.stale:
            self.stale = True
            parent = self.parent
            if parent is None:
                self.portfolio.touch()
            else:
                parent.touch()


@final
class Portfolio(Node):
    """An account's holdings and orders in one question, keyed by the account."""

    def __init__(self, account: Account, question: Question) -> None:
        costed = account.costed or (question.tariff.on_settlement and not account.sponsored)
        super().__init__(account.number, account, question, costed, False)
        self.in_use = False  # whether it has a holding, or had one in the contract that last came true
        self.next_stale: Portfolio | None = None
        self.orders: Final = IdQueue()  # as far as the store has indexed them
        self.marked: i64 = 0  # these two are its parts of the account's sums of the same names
        self.overpaid: i64 = 0
        self.place: i64 = len(account.portfolios)

    def touch(self) -> None:
        if not self.stale:
            self.stale = True
            self.next_stale = self.account.stale
            self.account.stale = self

    def holdings(self) -> list[Holding]:
        """Parents before their children."""
        found: list[Holding] = []
        self.list_children(found)
        for holding in found:
            holding.list_children(found)
        return found

    def detach_holdings(self) -> Holding | None:
        """Leave it with none. Returns what was its `child`."""
        child = self.child
        self.child, self.child_count, self.in_use = None, 0, False
        self.touch()
        return child


@final
class Account:
    def __init__(self, number: i64, name: str, margin: i64, sponsored: bool, outside: bool) -> None:
        # What every order touches comes first, to share as few cache lines as it can.
        self.number: Final = number
        self.restricted = False  # whether a rule limits its positions, apart from their collateral
        self.costed = False  # whether it keeps what its positions cost, whatever the fees
        self.leveraged: Final = margin == LEVERAGED
        self.sponsored: Final = sponsored
        self.outside: Final = outside  # it stands for the traders of a recording, and pays no fees at all
        self.exposed = False  # whether it has ever been able to end below 0
        self.cash: i64 = 0
        self.reserved: i64 = 0  # what open orders can lose on paths that avoid their contracts
        self.slack: i64 = 0  # at most the free collateral: orders that fit in it skip the exact check
        self.turnover: i64 = 0  # at least the lots in positions and open orders, with the same purpose
        self.recent: Holding | None = None  # the one last looked up
        self.holdings: Final = IntMap(4)
        self.latest_portfolio: Portfolio | None = None  # the one last added
        self.spare: Holding | None = None  # settled holdings, chained through `sibling`
        self.stale: Portfolio | None = None  # those whose parts of the next four sums are out of date, chained
        self.least: i64 = 0  # the least that its holdings can bring, each question going as badly as it can
        self.unnetted: i64 = 0  # the same if every contract could go wrong at once
        self.marked: i64 = 0  # if it is leveraged: its positions at the marks
        self.overpaid: i64 = 0  # and what its open orders would lose against the marks on filling
        self.margin: Final = margin
        self.capital: i64 = 0  # what a stake limit is a fraction of
        self.portfolios: Final[list[Portfolio]] = []  # in no particular order
        self.name: Final = name
        self.deposited = 0  # less withdrawals
        self.interest = 0  # these two are totals since it was opened
        self.settlement_fees = 0

    def add_portfolio(self, question: Question) -> Portfolio:
        portfolio = Portfolio(self, question)
        self.portfolios.append(portfolio)
        self.latest_portfolio = portfolio
        return portfolio

    def remove_portfolio(self, portfolio: Portfolio) -> None:
        last = self.portfolios.pop()
        if last is not portfolio:
            last.place = portfolio.place
            self.portfolios[last.place] = last
        self.latest_portfolio = None

    def new_holding(self, portfolio: Portfolio, book: Book, parent: Holding | None) -> Holding:
        holding = self.spare
        if holding is None:
            return Holding(portfolio, book, parent)
        self.spare = holding.sibling
        holding.key = book.contract
        holding.book = book
        holding.parent = parent
        if holding.portfolio is not portfolio:
            holding.portfolio = portfolio
            holding.question = portfolio.question
            holding.costed = portfolio.costed
            holding.short_fees = 0  # a question with no such fees never works it out
        return holding

    def retire(self, holding: Holding) -> None:
        """Keep a holding that has settled, and has no children left, for a later contract."""
        holding.stale = True
        holding.sibling = self.spare
        self.spare = holding

    def all_holdings(self) -> list[Holding]:
        return [holding for portfolio in self.portfolios for holding in portfolio.holdings()]
