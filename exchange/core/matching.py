"""Matches an incoming order against the resting ones, in earnest or as a trial."""

import heapq

from mypy_extensions import i64

from .book import Order
from .codes import IMMEDIATE, MADE, NEVER, ORDERED, PERSISTED, REMOVED, SELF_TRADE, TOOK, UNFILLED
from .state import State
from .trial import Trial


def execute(state: State, order: Order) -> i64:
    """Number an order that has passed its checks, match it, and rest or drop what is left."""
    number = state.last_order + 1
    state.last_order = number
    order.key = number
    expires = order.expires
    state.record(ORDERED, order, order.price, order.quantity, 0 if expires == NEVER else expires, order.flags)
    if order.last_step != state.step:
        state.record(PERSISTED, order, 0, 0, order.last_step, 0)
    match(state, order, None)
    if order.quantity == 0:
        state.recycle(order)
    elif order.flags & IMMEDIATE:
        state.record(REMOVED, order, order.price, order.quantity, 0, UNFILLED)
        state.recycle(order)
    else:
        state.rest(order)
        if expires != NEVER:
            heapq.heappush(state.expiries, (expires, number))
    return number


def match(state: State, taker: Order, trial: Trial | None) -> None:
    """Fill the incoming order at the resting prices, best and oldest first.

    In a trial only the taker's account and the ladders change, and nothing is logged.
    """
    ladder = taker.holding.book.ladder(-taker.side)
    while taker.quantity > 0:
        maker = ladder.front()
        if maker is None or (maker.price - taker.price) * taker.side > 0:
            return
        if maker.holding is taker.holding:
            _prevent_self_trade(state, maker, trial)
        else:
            lots = min(taker.quantity, maker.quantity)
            _take(state, taker, maker.price, lots, trial)
            _make(state, maker, maker.price, lots, trial)


def _prevent_self_trade(state: State, resting: Order, trial: Trial | None) -> None:
    if trial is None:
        state.cancel(resting, SELF_TRADE)
    else:
        trial.hold(resting, 0)
        trial.consume(resting, resting.quantity)


def _take(state: State, taker: Order, price: i64, lots: i64, trial: Trial | None) -> None:
    taker.quantity -= lots
    bought = taker.side * lots
    cost = bought * price * state.grid.tick_value
    if trial is None:
        state.move(taker.holding, bought, cost)
        state.record(TOOK, taker, price, lots, 0, 0)
    else:
        trial.move(taker.holding, bought, cost)


def _make(state: State, maker: Order, price: i64, lots: i64, trial: Trial | None) -> None:
    if trial is not None:
        trial.consume(maker, lots)
        return
    bought = maker.side * lots
    state.move(maker.holding, bought, bought * price * state.grid.tick_value)
    state.record(MADE, maker, price, lots, 0, 0)
    if lots == maker.quantity:
        state.lift(maker)
        state.recycle(maker)
    else:
        state.shrink(maker, lots)
