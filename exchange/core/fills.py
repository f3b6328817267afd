"""What a fill does to each side's account. With a trial, only the taker's account and the ladders change."""

from mypy_extensions import i64

from .account import Holding
from .book import Order
from .codes import MADE, PROFIT_FEE, TOOK
from .fees import Tariff
from .state import State
from .trial import Trial


def fill(
    state: State, kind: i64, order: Order, price: i64, lots: i64, trial: Trial | None, detail: i64, as_maker: bool
) -> None:
    """The money and the position; the order's own quantity is the caller's to change."""
    bought = order.side * lots
    holding = order.holding
    units = price * holding.question.tick_value
    charged = holding.question.with_fees and not holding.account.outside
    fee = _accrue(holding.question.tariff, order, price, lots, as_maker) if charged else i64(0)
    holding.account.cash -= bought * units + fee
    if trial is None:
        if fee != 0:
            state.ledger.note_fee(fee)
        state.orders.record(kind, order, price, lots, fee, detail)
    receive(state, holding, bought, units, trial)


def _accrue(tariff: Tariff, order: Order, price: i64, lots: i64, as_maker: bool) -> i64:
    """The fee on a fill: what it adds to the order's rounded running total."""
    before = tariff.rounded(order.extras.accrued)
    order.extras.accrued += tariff.unrounded(price, as_maker) * int(lots)
    return tariff.rounded(order.extras.accrued) - before


def receive(state: State, holding: Holding, lots: i64, units: i64, trial: Trial | None) -> None:
    if trial is not None:
        trial.move(holding, lots, units)
        return
    fee = state.move(holding, lots, units)
    if fee > 0:
        state.ledger.charge(holding.account, fee, PROFIT_FEE, holding.key)


def take(state: State, taker: Order, price: i64, lots: i64, trial: Trial | None, detail: i64) -> None:
    taker.quantity -= lots
    fill(state, TOOK, taker, price, lots, trial, detail, False)


def make(state: State, maker: Order, lots: i64, trial: Trial | None, detail: i64) -> None:
    if trial is None:
        fill(state, MADE, maker, maker.price, lots, None, detail, True)
        use_up(state, maker, lots)
    else:
        trial.borrowed.take(maker, lots)


def use_up(state: State, resting: Order, lots: i64) -> None:
    if lots == resting.quantity:
        state.orders.lift(resting)
        state.orders.recycle(resting)
    else:
        state.orders.shrink(resting, lots)
