"""The read-only half of the Exchange class."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Final, NamedTuple, SupportsIndex

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i64
from numpy.typing import NDArray

from . import auction_volume, frames, funding, implied
from .account import Account, Holding, Portfolio
from .book import Book, Ladder, Level, Order
from .codes import BAD_SIDE, BUY, MARGINS, NEVER, SELL, UNKNOWN_CONTRACT
from .fees import Tariff
from .grid import Grid
from .inputs import flag, whole
from .log import Archive, Columns, Fill
from .matching import sweep
from .question import Question
from .state import State
from .tree import Label, Tree
from .valuation import Valuation, least_below

if TYPE_CHECKING:
    import pandas as pd


class OpenOrder(NamedTuple):
    id: int
    account: int
    contract: int
    side: int
    price: int
    quantity: int


class Standing(NamedTuple):
    """An account's margin, in money units."""

    margin: str
    equity: int  # at the marks
    at_risk: int  # equity less the worst case
    free: int


class ExchangeQueries:
    def __init__(self, state: State) -> None:
        self._state: Final = state
        self.grid: Final[Grid] = state.grid

    @property
    def tree(self) -> Tree:
        return self.question().tree

    @property
    def step(self) -> int:
        """The step whose outcome is revealed next, from 1."""
        return self.question().step

    @property
    def questions(self) -> list[str]:
        """The names of the open questions, oldest first."""
        return self._state.directory.open_names()

    def question(self, name: object = None) -> Question:
        """A question, open or closed. By default, the one that the exchange was made with."""
        return self._state.directory.named(name)

    def question_of(self, contract: SupportsIndex) -> Question:
        """The question of a contract, even of one that has settled."""
        found = self._state.directory.find(whole(contract, "a contract id"))
        if found is None:
            raise self._state.refusal(UNKNOWN_CONTRACT)
        return found

    def all_questions(self) -> list[Question]:
        """Oldest first, the closed ones too."""
        return list(self._state.directory.questions)

    @property
    def time(self) -> int:
        return self._state.time

    @property
    def account_count(self) -> int:
        return len(self._state.accounts)

    @property
    def halted(self) -> bool:
        """Whether no question is trading."""
        return all(listing.question.halted for listing in self._state.directory.listings.values())

    @property
    def path(self) -> list[Label]:
        """The outcomes revealed so far."""
        return self.question().path

    def contract(self, *prefix: object, question: object = None) -> int:
        """The id of the contract that pays 1 if these are the next outcomes. It holds across reveals."""
        return self._listed(question).tree.contract(prefix)

    def contracts(self, length: SupportsIndex = 1, question: object = None) -> range:
        """The ids of all contracts on the next `length` outcomes, the last outcome varying fastest."""
        return self._listed(question).tree.contracts(whole(length, "a length"))

    def prefix(self, contract: SupportsIndex) -> tuple[Label, ...]:
        """The outcomes that a listed contract still needs."""
        number = whole(contract, "a contract id")
        tree = self._state.directory.to_read(number).tree
        return tree.prefix(number, tree.depth(number))

    def best(self, contract: SupportsIndex, side: SupportsIndex) -> int | None:
        """The best price on a side, implied or direct, in ticks: the bid for BUY and the ask for SELL."""
        book = self._book(contract)
        price = implied.best(self._state, book, self._side(side))
        return price if 0 < price < book.question.ticks else None

    def depth(
        self, contract: SupportsIndex, side: SupportsIndex, levels: SupportsIndex = NEVER, direct: object = False
    ) -> list[tuple[int, int]]:
        """(price, quantity) at each level of one side, best first. `direct` leaves implied quantity out."""
        count, book = whole(levels, "a number of levels"), self._book(contract)
        merged = not flag(direct, "direct") and self._state.implied and not book.question.halted
        if merged and 0 < implied.indirect(self._state, book, self._side(side)) < book.question.ticks:
            return sweep(self._state, book, self._side(side), count)
        ladder = book.ladder(self._side(side))
        return _levels(ladder, ladder.best, 0, count)

    def crossed_lots(self, contract: SupportsIndex) -> int:
        """In an auction, the most that could trade now."""
        return auction_volume.volume(self._book(contract))

    def depth_beyond(
        self, contract: SupportsIndex, side: SupportsIndex, lots: int, levels: int
    ) -> list[tuple[int, int]]:
        """In an auction, the depth that would be left if the best `lots` traded."""
        ladder = self._book(contract).ladder(self._side(side))
        level, before = auction_volume.reach(ladder, lots)
        return _levels(ladder, level, lots - before, levels)

    def mark(self, contract: SupportsIndex) -> int | None:
        return int(self._book(contract).mark) or None

    def taker_fee(self, price: SupportsIndex, question: object = None) -> float:
        """The unrounded fee, as a probability, for taking one contract at a price in ticks."""
        return self._tariff(question).on_one_contract(whole(price, "a price in ticks"))

    def cost_to_take(self, price: SupportsIndex, quantity: SupportsIndex, question: object = None) -> int:
        """The money units, with the rounded fee, that one purchase at a price in ticks takes."""
        ticks, lots = int(whole(price, "a price in ticks")), int(whole(quantity, "a quantity in lots"))
        tariff = self._tariff(question)
        return ticks * int(tariff.grid.tick_value) * lots + tariff.rounded(tariff.unrounded(ticks, False) * lots)

    def after_fees(self, side: SupportsIndex, price: SupportsIndex, question: object = None) -> tuple[float, float]:
        """The price and quantity with no fees that win and lose the same as taking one contract at a price in ticks."""
        return self._tariff(question).in_price(self._side(side), whole(price, "a price in ticks"))

    def quotes(self, question: object = None) -> NDArray[np.int64]:
        """Rows of (contract, bid, its quantity, ask, its quantity) for direct orders; 0 for an empty side."""
        rows, directory = vec[i64](), self._state.directory
        contracts: list[int] = [book.contract for each in directory.chosen(question) for book in each.books()]
        contracts.sort()
        for contract in contracts:
            book = directory.books[contract]
            if book.bids.best is not None or book.asks.best is not None:
                rows = append(rows, contract)
                for ladder in (book.bids, book.asks):
                    best = ladder.best
                    rows = append(rows, i64(0) if best is None else ladder.rank(best.rank))
                    rows = append(rows, i64(0) if best is None else best.quantity)
        return np.array(rows, np.int64).reshape(-1, 5)

    def order(self, order: SupportsIndex) -> OpenOrder | None:
        """A resting order, or None if it is gone."""
        found = self._state.orders.find(whole(order, "an order id"))
        return None if found is None else _describe(found)

    def owners(self, orders: NDArray[np.int64]) -> NDArray[np.int64]:
        """The account behind each resting order; -1 for one that is gone."""
        found = vec[i64](np.ascontiguousarray(orders, np.int64))
        for row in range(len(found)):
            order = self._state.orders.find(found[row])
            found[row] = i64(-1) if order is None else order.holding.account.number
        return np.array(found, np.int64)

    def open_orders(self, account: SupportsIndex, question: object = None) -> list[OpenOrder]:
        return [_describe(order) for order in self._state.orders.of_portfolios(self._portfolios(account, question))]

    def cash(self, account: SupportsIndex) -> float:
        """In currency, with short-sale proceeds and without reserves: it can be negative under full margin."""
        return self.grid.currency(self._account(account).cash)

    def cash_units(self, account: SupportsIndex) -> int:
        """Cash as an exact integer: `grid.scale` units make 1 of currency."""
        return self._account(account).cash

    def deposited(self, account: SupportsIndex) -> float:
        """Deposits less withdrawals."""
        return self.grid.currency(self._account(account).deposited)

    def deposited_units(self, account: SupportsIndex) -> int:
        return self._account(account).deposited

    def position(self, account: SupportsIndex, contract: SupportsIndex) -> int:
        """In lots, negative if short, and 0 once the contract has settled."""
        found = self._account(account).holdings.get(whole(contract, "a contract id"))
        return found.position if isinstance(found, Holding) else i64(0)

    def positions(self, account: SupportsIndex, question: object = None) -> dict[int, int]:
        """Lots by contract, for the positions that are not 0."""
        holdings = [each for portfolio in self._portfolios(account, question) for each in portfolio.holdings()]
        return dict(sorted([(int(each.key), int(each.position)) for each in holdings if each.position != 0]))

    def free_collateral(self, account: SupportsIndex) -> float:
        """The currency that the account could withdraw, or risk in new orders."""
        return self.grid.currency(self._state.collateral.free(self._account(account)))

    def free_units(self, account: SupportsIndex) -> int:
        return self._state.collateral.free(self._account(account))

    def bearable_units(self, account: SupportsIndex) -> int:
        """What the account could lose and still be solvent on every path."""
        return funding.bearable(self._state, self._account(account))

    def worst_case(self, account: SupportsIndex, netting: object = True) -> float:
        """The least that the account can end with, over every path and every set of fills.

        Without `netting`, as if every contract could go wrong at once.
        """
        collateral, found = self._state.collateral, self._account(account)
        return self.grid.currency(collateral.worst(found) if flag(netting, "netting") else collateral.unnetted(found))

    def standing(self, account: SupportsIndex) -> Standing:
        found, collateral = self._account(account), self._state.collateral
        equity = collateral.equity(found)
        at_risk = equity - collateral.secured(found)
        return Standing(MARGINS[found.margin], equity, at_risk, collateral.free(found))

    def exposed(self, account: SupportsIndex) -> bool:
        """Whether the account has ever been able to end below 0."""
        return self._account(account).exposed

    def settlement_totals(self, account: SupportsIndex) -> tuple[int, int]:
        """The interest that the account has been paid, and the fees that it has paid at settlement, in money units."""
        found = self._account(account)
        return found.interest, found.settlement_fees

    def least_payout_units(self, account: SupportsIndex, question: object = None) -> int:
        """The least that the account's positions can pay, in all questions or in one."""
        return sum(int(least_below(each)) for each in self._portfolios(account, question))

    def value(self, account: SupportsIndex, forecast: object) -> float:
        """Cash and positions at a forecast, which has a probability for each of `contracts(horizon)`.

        For many questions, give a dict of forecasts by name. Positions in any that it lacks count at their worst.
        """
        return self._valuation(forecast).of(self._account(account), 0) / self.grid.scale

    def gain(self, account: SupportsIndex, forecast: object = None) -> float:
        """The `value` or, with no forecast, the worst case, less what was deposited.

        The subtraction is in money units, so a small gain on a huge deposit loses no digits.
        """
        found = self._account(account)
        if forecast is None:
            return self.grid.currency(int(self._state.collateral.worst(found)) - found.deposited)
        return self._valuation(forecast).of(found, found.deposited) / self.grid.scale

    def balance_sheet(self) -> dict[str, int]:
        """Exact totals in money units. `deposited` always equals the sum of the others."""
        return self._state.ledger.totals(sum([int(account.cash) for account in self._state.accounts]))

    def account_names(self) -> list[str]:
        """By account id."""
        return [account.name for account in self._state.accounts]

    def digest(self) -> str:
        """SHA-256 of the event log."""
        return self._state.log.digest()

    def checksum(self, event: int) -> int:
        """CRC-32 of the event log, from an event's index on."""
        return self._state.log.checksum(event)

    def log(self) -> Columns:
        """The event log as numpy columns of integer codes."""
        return next(self.tables().chunks())

    @property
    def event_count(self) -> int:
        return self._state.log.count()

    def fills_since(self, event: int, most: int = NEVER) -> list[Fill]:
        """(kind, account, order, contract, side, price, lots, amount) for fills and advances, from an event's index.

        It reads `most` events at most.
        """
        return self._state.log.fills(event, min(event + most, self.event_count))

    def questions_since(self, event: int) -> list[Question]:
        """The questions whose contracts the events from an index on are about, oldest first."""
        return list(dict.fromkeys([self.question_of(contract) for contract in self.contracts_since(event)]))

    def contracts_since(self, event: int) -> list[int]:
        """Those contracts, in order."""
        return sorted(self._state.log.contracts(event) - {0})

    def keep_log_in(self, archive: Archive) -> None:
        """Hand full blocks of the log to something that can store them outside memory."""
        self._state.log.move_to(archive)

    def tables(self, whole: bool = True) -> frames.Tables:
        return frames.Tables(
            self._state.log, self.all_questions(), self.account_names(), self._state.orders.last_id, whole
        )

    def events(self) -> pd.DataFrame:
        """The event log, a row for each event."""
        return next(self.tables().events())

    def orders(self) -> pd.DataFrame:
        """Every accepted order and what became of it, in ticks and lots."""
        return next(self.tables().orders())

    def trades(self) -> pd.DataFrame:
        """Every fill of a resting order, in ticks and lots. `side` is the taker's."""
        return next(self.tables().trades())

    def charges(self) -> pd.DataFrame:
        """Every fee, rebate, payment of interest and share of a default, in money units."""
        return next(self.tables().charges())

    def _valuation(self, forecast: Any) -> Valuation:
        if isinstance(forecast, Valuation):
            return forecast
        valuation = Valuation()
        for name, leaves in (forecast if isinstance(forecast, Mapping) else {None: forecast}).items():
            valuation.set(self.question(name), leaves)
        return valuation

    def _listed(self, name: object) -> Question:
        return self._state.directory.listing(self.question(name)).question

    def _tariff(self, question: object) -> Tariff:
        return self._state.tariff if question is None else self.question(question).tariff

    def _portfolios(self, account: object, question: object) -> list[Portfolio]:
        found = self._account(account)
        if question is None:
            return found.portfolios
        only = self.question(question)
        portfolio = None if only.closed else self._state.directory.listing(only).find_portfolio(found)
        return [] if portfolio is None else [portfolio]

    def _account(self, account: object) -> Account:
        return self._state.account(whole(account, "an account id"))

    def _book(self, contract: object) -> Book:
        return self._state.directory.book(whole(contract, "a contract id"))

    def _side(self, side: object) -> i64:
        which = whole(side, "a side")
        if which != BUY and which != SELL:
            raise self._state.refusal(BAD_SIDE)
        return which


def _levels(ladder: Ladder, level: Level | None, gone: i64, count: int) -> list[tuple[int, int]]:
    """From a level on, with `gone` of its lots left out."""
    found: list[tuple[int, int]] = []
    while level is not None and len(found) < count:
        found.append((ladder.rank(level.rank), level.quantity - gone))
        level, gone = ladder.after(level), 0
    return found


def _describe(order: Order) -> OpenOrder:
    holding = order.holding
    return OpenOrder(order.id, holding.account.number, holding.key, order.side, order.price, order.quantity)
