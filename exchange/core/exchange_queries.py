"""The read-only half of the Exchange class."""

from __future__ import annotations

from typing import TYPE_CHECKING, Final, NamedTuple, SupportsIndex

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i64
from numpy.typing import ArrayLike, NDArray

from . import auction_volume, frames, funding, implied
from .account import Account, Holding
from .book import Book, Ladder, Level, Order
from .codes import BAD_SIDE, BUY, MARGINS, NEVER, SELL
from .grid import Grid
from .inputs import flag, whole
from .log import Archive, Columns, Fill
from .matching import sweep
from .state import State
from .tree import Label, Tree
from .valuation import Valuation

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
    bearable: int  # what it could lose and still be solvent on every path


class ExchangeQueries:
    def __init__(self, state: State) -> None:
        self._state: Final = state
        self.tree: Final[Tree] = state.listing.tree
        self.grid: Final[Grid] = state.grid

    @property
    def step(self) -> int:
        """The step whose outcome is revealed next, from 1."""
        return self._state.listing.step

    @property
    def time(self) -> int:
        return self._state.time

    @property
    def account_count(self) -> int:
        return len(self._state.accounts)

    @property
    def halted(self) -> bool:
        return self._state.listing.halted

    @property
    def path(self) -> list[Label]:
        """The outcomes revealed so far."""
        return [self.tree.outcomes[number] for number in self.tree.path]

    def contract(self, *prefix: object) -> int:
        """The id of the contract that pays 1 if these are the next outcomes. It holds across reveals."""
        return self.tree.contract(prefix)

    def contracts(self, length: SupportsIndex = 1) -> range:
        """The ids of all contracts on the next `length` outcomes, the last outcome varying fastest."""
        depth = self.tree.check_length(whole(length, "a length"))
        first = int(self.tree.first(depth))
        return range(first, first + self.tree.widths[depth])

    def prefix(self, contract: SupportsIndex) -> tuple[Label, ...]:
        """The outcomes that a listed contract still needs."""
        number = whole(contract, "a contract id")
        return self.tree.prefix(number, self._state.listing.depth(number))

    def best(self, contract: SupportsIndex, side: SupportsIndex) -> int | None:
        """The best price on a side, implied or direct, in ticks: the bid for BUY and the ask for SELL."""
        price = implied.best(self._state, self._book(contract), self._side(side))
        return price if 0 < price < self.grid.ticks else None

    def depth(
        self, contract: SupportsIndex, side: SupportsIndex, levels: SupportsIndex = NEVER, direct: object = False
    ) -> list[tuple[int, int]]:
        """(price, quantity) at each level of one side, best first. `direct` leaves implied quantity out."""
        count = whole(levels, "a number of levels")
        if not flag(direct, "direct") and self._state.implied and not self._state.listing.halted:
            return sweep(self._state, self._book(contract), self._side(side), count)
        ladder = self._book(contract).ladder(self._side(side))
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

    def taker_fee(self, price: SupportsIndex) -> float:
        """The unrounded fee, as a probability, for taking one contract at a price in ticks."""
        return self._state.tariff.on_one_contract(whole(price, "a price in ticks"))

    def cost_to_take(self, price: SupportsIndex, quantity: SupportsIndex) -> int:
        """The money units, with the rounded fee, that one purchase at a price in ticks takes."""
        ticks, lots = int(whole(price, "a price in ticks")), int(whole(quantity, "a quantity in lots"))
        tariff = self._state.tariff
        return ticks * int(self.grid.tick_value) * lots + tariff.rounded(tariff.unrounded(ticks, False) * lots)

    def after_fees(self, side: SupportsIndex, price: SupportsIndex) -> tuple[float, float]:
        """The price and quantity with no fees that win and lose the same as taking one contract at a price in ticks."""
        return self._state.tariff.in_price(self._side(side), whole(price, "a price in ticks"))

    def quotes(self) -> NDArray[np.int64]:
        """Rows of (contract, bid, its quantity, ask, its quantity) for direct orders; 0 for an empty side."""
        rows = vec[i64]()
        for contract in sorted(self._state.listing.books):
            book = self._state.listing.books[contract]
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

    def open_orders(self, account: SupportsIndex) -> list[OpenOrder]:
        return [_describe(order) for order in self._state.orders.of_account(self._account(account))]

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

    def positions(self, account: SupportsIndex) -> dict[int, int]:
        """Lots by contract, for the positions that are not 0."""
        return {each.key: each.position for each in self._account(account).all_holdings() if each.position != 0}

    def free_collateral(self, account: SupportsIndex) -> float:
        """The currency that the account could withdraw, or risk in new orders."""
        return self.grid.currency(self._state.collateral.free(self._account(account)))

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
        return Standing(
            MARGINS[found.margin], equity, at_risk, collateral.free(found), funding.bearable(self._state, found)
        )

    def exposed(self, account: SupportsIndex) -> bool:
        """Whether the account has ever been able to end below 0."""
        return self._account(account).exposed

    def last_settlement(self, account: SupportsIndex) -> tuple[float, float]:
        """The interest that the account got at the latest reveal, and the fees that it paid."""
        found = self._account(account)
        return self.grid.currency(found.interest), self.grid.currency(found.settlement_fees)

    def value(self, account: SupportsIndex, forecast: ArrayLike) -> float:
        """Cash and positions at a forecast, which has a probability for each of `contracts(horizon)`."""
        return self._valuation(forecast).of(self._account(account), 0) / self.grid.scale

    def gain(self, account: SupportsIndex, forecast: ArrayLike | None = None) -> float:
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

    def fills_since(self, event: int) -> list[Fill]:
        """(kind, account, order, contract, side, price, lots, amount) for fills and advances, from an event's index."""
        return self._state.log.fills(event)

    def keep_log_in(self, archive: Archive) -> None:
        """Hand full blocks of the log to something that can store them outside memory."""
        self._state.log.move_to(archive)

    def tables(self, whole: bool = True) -> frames.Tables:
        return frames.Tables(self._state.log, self.tree, self.account_names(), self._state.orders.last_id, whole)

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

    def _valuation(self, forecast: ArrayLike) -> Valuation:
        leaves: NDArray[np.float64] = np.ascontiguousarray(forecast, np.float64)
        if leaves.shape != (self.tree.leaves,):
            raise ValueError(f"a forecast needs {self.tree.leaves} probabilities; got shape {leaves.shape}")
        return Valuation(self._state, vec[float](leaves))

    def _account(self, account: object) -> Account:
        return self._state.account(whole(account, "an account id"))

    def _book(self, contract: object) -> Book:
        return self._state.listing.book(whole(contract, "a contract id"))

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
    return OpenOrder(order.key, holding.account.number, holding.key, order.side, order.price, order.quantity)
