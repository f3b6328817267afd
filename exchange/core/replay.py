"""Rebuilds an exchange from its event log.

Only the commands are taken from the log. Fills, fees, expiries and payouts are worked out again, and margin and limits
are checked again, so the new log has the old one's digest only if the old one followed the rules.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Final, final

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i64
from numpy.typing import NDArray

from . import codes, conversions, corrections, funding, orders, packages, sessions, settlement
from .account import Account
from .book import Ladder, Order
from .exchange import Exchange
from .log import Columns
from .matching import execute
from .question import Question
from .rationing import cross, end_batch
from .recheck import Recheck
from .refusals import Rejected
from .trial import Trial


@final
class Replay:
    def __init__(
        self,
        exchange: Exchange,
        log: Columns | None,
        names: list[str],
        questions: Sequence[Mapping[str, Any]] = (),
        limits_leftovers: bool = True,
    ) -> None:
        """`exchange` is new, and has the settings of the one that made the log. With no `log`, call `load`.

        The log holds no text, so it needs the accounts' names, and the keywords of each call of `add_question`.
        """
        self.exchange: Final = exchange
        self.state: Final = exchange._state
        self.names: Final = names
        self.questions: Final = iter(questions)
        self.state.limits_leftovers = limits_leftovers
        self.rechecks = True  # whether margin and limits are checked again, which changes no book
        self.leftovers: Final = set[tuple[int, int]]()
        self.trader: Final = Recheck(self.state, self.leftovers)
        self.dealer: Final = Recheck(self.state, self.leftovers)
        self.first: i64 = 0  # the events before the piece of the log that is in hand
        self.last = True  # whether that piece ends the log
        self.kind = self.account = self.order = self.contract = self.side = vec[i64]()
        self.price = self.quantity = self.amount = self.detail = self.tops = vec[i64]()
        if log is not None:
            self.load(log, True)

    def load(self, log: Columns, last: bool) -> None:
        """Take the next piece of the log, once the one before it has been played. It must end where a command does."""
        self.first, self.last = self.first + len(self.kind), last
        self.kind = _column(log, "kind")
        self.account = _column(log, "account")
        self.order = _column(log, "order")
        self.contract = _column(log, "contract")
        self.side = _column(log, "side")
        self.price = _column(log, "price")
        self.quantity = _column(log, "quantity")
        self.amount = _column(log, "amount")
        self.detail = _column(log, "detail")
        self.tops = vec[i64]()
        given = log["kind"] == codes.GIVEN
        self.leftovers.update(zip(log["account"][given].tolist(), log["contract"][given].tolist(), strict=True))

    def play(self, until: i64 = codes.NEVER) -> None:
        """Play the commands that come before an event of this piece: by default, all that are left in it."""
        while self._played() < len(self.kind):
            start = self._played()
            at = self._command(start)
            if at >= until:
                return
            if self.rechecks:
                self._recheck_before(at)
            self._run(at)
            end = self._played()
            if end <= start or end > len(self.kind):
                raise self._bad(start, "does not follow from those before it")
            self._note_tops(start, end)
        if self.last:
            self.trader.begin(None, False)
            self.dealer.begin(None, False)

    def best_prices(self) -> NDArray[np.int64]:
        """Rows of (events so far, time, contract, bid, ask) after each command of this piece that touched a book.

        A side with no order has 0.
        """
        return np.array(self.tops, np.int64).reshape(-1, 5)

    def _played(self) -> i64:
        return self.state.log.count() - self.first

    def _bad(self, at: i64, problem: str) -> Rejected:
        return Rejected("bad_log", f"event {self.first + at:,} {problem}")

    def _command(self, at: i64) -> i64:
        """Some commands log their effects first and themselves last."""
        while at + 1 < len(self.kind):
            kind, detail = self.kind[at], self.detail[at]
            charge = kind == codes.CHARGED and detail < codes.INSURANCE and not self._is_refund(at)
            if not (charge or kind == codes.PAID or (kind == codes.REMOVED and detail == codes.AT_REVEAL)):
                break
            at += 1
        return at

    def _is_refund(self, at: i64) -> bool:
        return self.kind[at] == codes.CHARGED and self.detail[at] == codes.COMMISSION and self.amount[at] < 0

    def _recheck_before(self, at: i64) -> None:
        state, kind, dealing = self.state, self.kind[at], self._is_deal(at)
        self.dealer.begin(state.account(self.account[at]) if dealing else None, True, self.contract[at])
        own = at + 1 if dealing else at
        if kind == codes.ORDERED and self.detail[own] & codes.FORCED:
            if state.account(self.account[own]).margin != codes.LEVERAGED:
                raise self._bad(own, "liquidates an account that is not leveraged")
            self.trader.begin(None, False)
        elif kind == codes.ORDERED:
            self.trader.begin(state.account(self.account[own]), self.detail[own] & codes.WHOLE != 0, self.contract[at])
        elif kind == codes.SPLIT or kind == codes.BUNDLED or kind == codes.REMOVED:
            self.trader.begin(state.account(self.account[at]), kind != codes.REMOVED, self.contract[at])
        else:
            self.trader.begin(None, False)

    def _is_deal(self, at: i64) -> bool:
        """A deal is logged as the dealer's order and then its client's."""
        return self._is(at, codes.ORDERED) and self.detail[at] & codes.WHOLE != 0 and self._is(at + 1, codes.ORDERED)

    def _place(self, order: Order) -> None:
        holding, side, alone = order.holding, order.side, order.flags & (codes.WHOLE | codes.FORCED) == 0
        position, open_lots = holding.position, holding.buying if side == codes.BUY else holding.selling
        execute(self.state, order)
        if alone and self.rechecks:
            rests = open_lots < (holding.buying if side == codes.BUY else holding.selling)
            self.trader.check_order(holding, side, rests or holding.position != position)

    def _run(self, at: i64) -> None:
        state, kind, amount = self.state, self.kind[at], self.amount[at]
        if kind == codes.ORDERED:
            if self._is_deal(at):
                packages.strike(state, self._order(at + 1), self._order(at))
            else:
                self._place(self._order(at))
        elif kind == codes.REMOVED:
            state.orders.cancel(self._resting(at), self.detail[at])
        elif kind == codes.REDUCED:
            order = self._resting(at)
            packages.amend(state, order, order.price, order.quantity - self.quantity[at])
        elif kind == codes.TOOK:
            cross(state, state.directory.book(self.contract[at]), self.price[at])
        elif kind == codes.BATCHED:
            end_batch(state, self._question(at))
        elif kind == codes.ADVANCED:
            sessions.advance(state, amount)
        elif kind == codes.REVEALED:
            self.exchange.reveal(self._question(at).tree.outcomes[self.quantity[at]], self._question(at))
        elif kind == codes.SETTLED and self.detail[at] == codes.CORRECTION:
            corrections.void(state, self._question(at))
        elif kind == codes.SETTLED:
            settlement.settle(state, self._question(at), self._final_prices(at))
        elif kind == codes.LISTED:
            self._add_question(at)
        elif kind == codes.ACCRUED:
            settlement.pay_interest(state)
        elif kind == codes.MARKED:
            self.exchange.set_mark(self.contract[at], self.price[at])
        elif kind == codes.HALTED:
            sessions.halt(state, self._question(at))
        elif kind == codes.RESUMED:
            sessions.resume(state, self._question(at))
        elif kind == codes.INSURED:
            funding.insure(state, amount)
        elif kind == codes.OPENED:
            mode, name = self.detail[at], self.names[self.account[at]]
            funding.open_account(state, name, self.amount[at + 1], mode & 3, mode & 4 > 0, mode & 8 > 0)
        else:
            self._run_on_account(at, state.account(self.account[at]))

    def _run_on_account(self, at: i64, account: Account) -> None:
        state, kind, amount = self.state, self.kind[at], self.amount[at]
        if kind == codes.DEPOSITED:
            fee = self.amount[at - 1] if at > self._played() else 0
            if amount - fee < 0:
                funding.withdraw(state, account, fee - amount)
            else:
                funding.deposit(state, account, amount)
        elif kind == codes.TRANSFERRED and self.detail[at] == codes.CORRECTION:
            corrections.cut(state, account, self.contract[at], self.order[at], self.side[at] == 1)
        elif kind == codes.TRANSFERRED:
            lots = {int(self.contract[row]): int(self.quantity[row]) for row in range(at + 1, self._end_of_run(at))}
            funding.transfer(state, state.account(self.price[at]), account, amount, lots)
        elif kind == codes.ASSESSED:
            funding.assess(state, account, amount)
        elif self._is_refund(at):
            corrections.refund_commission(state, account, self.contract[at], -amount)
        elif kind == codes.CHARGED:
            if amount > funding.bearable(state, account) or amount < min(0, account.cash):
                raise self._bad(at, "covers more than a debt, or takes more than its payer has")
            state.ledger.pay_toward_default(account, amount, self.detail[at])
        elif kind == codes.SPLIT:
            question = state.directory.splittable(self.contract[at])
            conversions.Split(question, self.contract[at], self.quantity[at]).run_unchecked(state, account)
        elif kind == codes.BUNDLED:
            trial = Trial(state, account)
            conversions.try_bundle(trial, self._question(at), self.quantity[at], self.detail[at])
            trial.charge_fees()
            conversions.record_bundle(state, account, self._question(at), self.quantity[at], self.detail[at])

    def _order(self, at: i64) -> Order:
        state = self.state
        holding = state.directory.trading_holding(state.account(self.account[at]), self.contract[at])
        code = orders.check_terms(holding.question, self.side[at], self.price[at], self.quantity[at])
        if code < 0:
            raise state.refusal(code)
        state.make_room(holding.account, self.quantity[at])
        expires = self.amount[at] or codes.NEVER
        last_step = self.amount[at + 1] if self._is(at + 1, codes.PERSISTED) else holding.question.step
        return state.orders.new(
            holding, self.side[at], self.price[at], self.quantity[at], self.detail[at], expires, last_step
        )

    def _question(self, at: i64) -> Question:
        question = self.state.directory.find(self.contract[at])
        if question is None:
            raise self._bad(at, "is about a question that is not listed")
        return question

    def _add_question(self, at: i64) -> None:
        keywords = next(self.questions, None)
        if keywords is None:
            raise self._bad(at, "lists a question that is not among those given")
        self.exchange.add_question(**keywords)

    def _final_prices(self, at: i64) -> dict[int, int]:
        tree, prices = self._question(at).tree, dict[int, int]()
        while self._is(at, codes.SETTLED) and tree.base <= self.contract[at] < tree.end:
            prices[self.contract[at]] = self.price[at]
            at += 1
        return prices

    def _resting(self, at: i64) -> Order:
        order = self.state.orders.find(self.order[at])
        if order is None:
            raise self._bad(at, "is about an order that is not resting")
        return order

    def _is(self, at: i64, kind: i64) -> bool:
        return at < len(self.kind) and self.kind[at] == kind

    def _end_of_run(self, at: i64) -> i64:
        """Past the following events of the same kind that name a contract."""
        end = at + 1
        while self._is(end, self.kind[at]) and self.contract[end] != 0:
            end += 1
        return end

    def _note_tops(self, start: i64, end: i64) -> None:
        last: i64 = 0
        for at in range(start, end):
            contract = self.contract[at]
            book = self.state.directory.books.get(contract) if self.order[at] != 0 and contract != last else None
            if book is not None:
                last = contract
                tops = append(append(append(self.tops, self.first + end), self.state.time), contract)
                self.tops = append(append(tops, _best_price(book.bids)), _best_price(book.asks))


def _best_price(ladder: Ladder) -> i64:
    best = ladder.best
    return i64(0) if best is None else ladder.rank(best.rank)


def _column(log: Columns, name: str) -> vec[i64]:
    return vec[i64](np.ascontiguousarray(log[name], np.int64))
