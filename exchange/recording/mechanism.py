"""The order book of a recorded venue, which takes agents' orders on that venue's terms."""

from collections.abc import Sequence
from typing import Any, Final, final

from mypy_extensions import i64

from ..core import funding, orders
from ..core.codes import BUY, FULL, MAX_MONEY, SELL
from ..core.exchange import Exchange
from ..core.inputs import whole
from ..venue.mechanism import Leg, Mechanism, Split, Whole
from .question import PlayedQuestion

NAMES: Final = ("(recorded makers)", "(recorded takers)")


@final
class RecordedVenue(Mechanism):
    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange)
        self.questions: Final[dict[int, PlayedQuestion]] = {}  # the open ones, by each of their contracts
        for name in NAMES:
            funding.open_account(exchange._state, name, MAX_MONEY // 4, FULL, True, True)

    def limit(
        self,
        account: Whole,
        contract: Whole,
        side: Whole,
        price: Whole,
        lots: Whole,
        kind: Any = None,
        expires: Whole = None,
        persist: Whole = None,
    ) -> int | None:
        _, _, price, lots = self._fitted((contract, side, price, lots))
        return self.exchange.limit(account, contract, side, price, lots, kind, expires, persist)

    def market(self, account: Whole, contract: Whole, side: Whole, lots: Whole, kind: Any = None) -> int | None:
        played = self.questions.get(contract)
        if played is not None and not played.listed.halted and side in (BUY, SELL):
            played.check_age(contract, side, played.listed.ticks - 1 if side == BUY else i64(1))
        return self.exchange.market(account, contract, side, int(played.terms.size(lots)) if played else lots, kind)

    def spend(self, account: Whole, contract: Whole, cash: object) -> int | None:
        state = self.exchange._state
        lots = orders.lots_for_cash(
            state, state.account(account), whole(contract, "a contract id"), state.grid.units(cash)
        )
        return self.market(account, contract, BUY, int(lots)) if lots else self.exchange.spend(account, contract, cash)

    def amend(self, order: Whole, price: Whole, lots: Whole) -> int:
        old = self.exchange.order(order)
        assert old is not None
        leg = old.contract, old.side, old.price if price is None else price, old.quantity if lots is None else lots
        if price is None and leg[3] <= old.quantity:
            return self.exchange.amend(order, None, lots and int(self.questions[old.contract].terms.size(lots)))
        return self.exchange.amend(order, *self._fitted(leg)[2:])

    def basket(
        self,
        account: Whole,
        legs: Sequence[Leg],
        splits: Sequence[Split] = (),
        dry_run: Any = False,
        question: object = None,
    ) -> None:
        self.exchange.basket(account, [self._fitted(leg) for leg in legs], splits, dry_run, question)

    def requote(
        self, account: Whole, legs: Sequence[Leg], splits: Sequence[Split] = (), question: object = None
    ) -> None:
        self.exchange.replace(account, [self._fitted(leg) for leg in legs], splits, question=question)

    def _fitted(self, leg: tuple[Whole, Whole, Whole, Whole]) -> Leg:
        """What the exchange will refuse anyway is left as it is."""
        contract, side = whole(leg[0], "a contract id"), whole(leg[1], "a side")
        played = self.questions.get(contract)
        if played is None or played.listed.halted or (side != BUY and side != SELL):
            return contract, side, leg[2], leg[3]
        played.check_age(contract, side, leg[2])
        terms, queues, ticks = played.terms, played.books[0].queues(side), played.listed.ticks
        lots, mirror = terms.size(leg[3]), queues.mirror
        if mirror is not None and mirror.key == contract:
            return contract, side, ticks - terms.price(-side, ticks - i64(leg[2])), lots
        price = terms.price(side, leg[2])
        queues.leave_mirror(price)
        return contract, side, price, lots
