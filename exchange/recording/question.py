"""An open question of a recording: its books, its halts, and the agents that wake at its updates."""

from __future__ import annotations

from typing import Any, Final, final

from librt.vecs import append, vec
from mypy_extensions import i64

from ..core import corrections, sessions
from ..core.codes import BUY, EXPIRED, SELL
from ..core.question import Question
from ..core.refusals import Rejected
from ..core.rules import parts
from ..core.state import State
from ..feeds import feed
from ..sim.rounding import TIME_A_STEP, to_time
from .book import RecordedBook
from .terms import Terms


@final
class Listener:
    def __init__(self, name: str, act: Any, view: Any) -> None:
        self.name: Final = name
        self.act: Final = act
        self.view: Final = view


@final
class PlayedQuestion:
    def __init__(self, state: State, listed: Question, books: dict[int, RecordedBook], terms: Terms) -> None:
        """`books` are by the index of their outcome."""
        self.state: Final = state
        self.listed: Final = listed
        self.by_outcome: Final = books
        self.books: Final = vec[RecordedBook](list(books.values()))
        self.terms: Final = terms
        self.listeners = vec[Listener]()
        self.slots: Final[list[Any]] = []  # the player's, to be emptied when it closes
        self.payouts: Final[dict[int, float]] = {}  # by outcome, as they are resolved
        self.trades_only = False
        self.half_spread: i64 = -1  # around such trades, in ticks; if negative, the venue's tick
        self.lapses = False  # whether a halt cancels the agents' orders
        self.max_age: i64 = 0  # for how long after a row its prices can be taken
        self.updated: i64 = 0  # the time of the latest row
        self.streamed = False  # whether a level has changed outside a snapshot, so that any row confirms the rest
        self.updating = False
        self.next: PlayedQuestion | None = None  # among those that the present update touches
        self.resolved = False

    def listen(self, name: str, act: Any, view: Any) -> None:
        self.listeners = append(self.listeners, Listener(name, act, view))

    def crossed_updates(self) -> int:
        return sum([int(book.crossed) for book in self.books])

    def check_age(self, contract: i64, side: i64, price: i64) -> None:
        """Refuse an order that would take recorded size at a price that may be long gone.

        Only past rows may decide this. Whether more will come can depend on the result, so it would pick winners.
        """
        for book in self.books:
            known = self.updated if self.streamed else book.priced
            if self.state.time - known <= self.max_age + self.terms.delay:
                continue
            mirror = book.bids.mirror
            if mirror is not None and mirror.key == contract:
                contract, side, price = book.holding.key, -side, self.listed.ticks - price
            if book.holding.key == contract and (price - book.queues(-side).best()) * side >= 0:
                age = f"the prices of {self.listed.name!r} were {int(self.state.time - known) / TIME_A_STEP:,.0f} s old"
                raise Rejected("old_price", f"{age}; if prices stood that long, set a longer max_age (--max-age)")

    def begin(self) -> None:
        """A halt stops the agents, but the recorded book can still change."""
        self.updating, self.updated = True, self.state.time
        if self.listed.halted:
            sessions.resume(self.state, self.listed)
        for book in self.books:
            book.begin()

    def end(self) -> None:
        self.updating = False
        stopped = False
        for book in self.books:
            book.end()
            stopped = stopped or book.void or book.suspended
        if stopped:
            sessions.halt(self.state, self.listed)
        if self.terms.ladder:
            self.terms.latest = self.books[0].bids.best() or self.books[0].asks.best()

    def apply(self, book: RecordedBook, kind: i64, side: i64, price: i64, lots: i64, sized: bool) -> None:
        """A level, a quote or a trade."""
        inside = 0 < price < self.listed.ticks
        if inside:
            self.terms.note(price, lots)
        if kind != feed.TRADE or self.trades_only:
            book.priced = self.state.time
        if kind == feed.QUOTE:
            book.quote(side, price, lots)
        elif inside and kind == feed.LEVEL:
            self.streamed = self.streamed or not book.in_snapshot
            book.level(side, price, lots)
        elif inside and self.trades_only:
            self._quote_around(book, side, price, lots, sized)
        elif inside and sized and lots > 0:
            book.trade(side, price, lots)

    def announce(self, outcome: int, kind: i64, price: float, quantity: float) -> None:
        """A row of any other kind."""
        book = self.by_outcome[outcome]
        if kind == feed.SNAPSHOT:
            book.snapshot()
        elif kind == feed.GAP:
            book.gap()
        elif kind == feed.RESOLVE:
            self.payouts[outcome] = price
            self.resolved = len(self.payouts) == len(self.books)
        elif kind == feed.DELAY:
            self.terms.delay = to_time(quantity)
        elif kind == feed.TICK and not self.terms.ladder:
            self.terms.price_step = max(1, round(price / self.listed.grid.tick))
        elif kind == feed.REDUCE:
            self._cut(book.holding.key, price, quantity == 1)
        elif kind == feed.HALT or kind == feed.RESUME:
            book.suspended = kind == feed.HALT
            if book.suspended and self.lapses:
                self.lapse()

    def _quote_around(self, book: RecordedBook, side: i64, price: i64, lots: i64, sized: bool) -> None:
        """With no quotes on record, each trade is taken as new offers of its size, on either side of its price."""
        if sized and lots > 0:
            book.print_trade(side or SELL, price, lots)
        step = self.terms.price_step
        half = step if self.half_spread < 0 else self.half_spread
        bid, ask = (price - half) // step * step, (price + half + step - 1) // step * step
        for each, quoted in (i64(BUY), bid if bid < ask else bid - step), (i64(SELL), ask):
            book.quote(each, 0, 0)
            book.quote(each, quoted, lots)

    def lapse(self) -> None:
        """Cancel the agents' orders."""
        for portfolio in self.state.directory.listing(self.listed).portfolios():
            if not portfolio.account.outside:
                for order in self.state.orders.of_portfolio(portfolio):
                    self.state.orders.cancel(order, EXPIRED)

    def _cut(self, contract: i64, factor: float, of_winnings: bool) -> None:
        for portfolio in self.state.directory.listing(self.listed).portfolios():
            if not portfolio.account.outside:
                corrections.cut(self.state, portfolio.account, contract, parts(factor), of_winnings)
