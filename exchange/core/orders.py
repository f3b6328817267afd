"""The one path that every single order takes: check its terms, check the account, execute."""

import heapq

from mypy_extensions import i64

from .account import Account
from .book import Order
from .codes import (
    ADVANCED,
    AT_MARKET,
    BAD_PRICE,
    BAD_QUANTITY,
    BAD_SIDE,
    BAD_TIME,
    BUY,
    CANCELLED,
    CASH,
    EXPIRED,
    NO_COLLATERAL,
    NO_LIQUIDITY,
    NO_STOCK,
    SELL,
    TOO_LARGE,
    UNKNOWN_ACCOUNT,
    UNKNOWN_CONTRACT,
    WHOLE,
)
from .matching import execute, match
from .refusals import Rejected
from .state import State
from .trial import Trial


def place(
    state: State, number: i64, contract: i64, side: i64, price: i64, lots: i64, flags: i64, expires: i64, last_step: i64
) -> i64:
    """Returns the order's id, or a refusal code. A market order's price is ignored."""
    if not 0 <= number < len(state.accounts):
        return UNKNOWN_ACCOUNT
    account = state.accounts[number]
    holding = state.find_holding(account, contract)
    if holding is None:
        return UNKNOWN_CONTRACT
    if flags & AT_MARKET:
        price = state.grid.ticks - 1 if side == BUY else 1
    code = check_terms(state, side, price, lots)
    if code < 0:
        return code
    if expires <= state.time or last_step < state.step:
        return BAD_TIME
    if not state.collateral.has_room(account, lots):
        return TOO_LARGE
    order = state.new_order(holding, side, price, lots, flags, expires)
    order.last_step = last_step
    loss = state.collateral.most_lost(side, price, lots)
    if loss > account.slack or flags & WHOLE or (account.margin == CASH and side == SELL):
        code = _check_fills(state, account, order) if flags & (AT_MARKET | WHOLE) else _check_open(state, order)
        if code < 0:
            state.recycle(order)
            return code
    else:
        account.slack -= loss
    return execute(state, order)


def check_terms(state: State, side: i64, price: i64, lots: i64) -> i64:
    if side * side != 1 or not SELL <= side <= BUY:
        return BAD_SIDE
    if not 0 < price < state.grid.ticks:
        return BAD_PRICE
    return BAD_QUANTITY if lots < 1 else 0


def _check_open(state: State, order: Order) -> i64:
    """The exact check of a limit order: as if it were open at its limit price."""
    holding = order.holding
    account = holding.account
    if account.margin == CASH and order.side == SELL and holding.position - holding.selling < order.quantity:
        return NO_STOCK
    state.collateral.hold(order, order.quantity)
    free = state.collateral.free(account)
    state.collateral.hold(order, 0)
    if free < 0:
        state.shortfall = -free
        return NO_COLLATERAL
    account.slack = free
    return 0


def _check_fills(state: State, account: Account, order: Order) -> i64:
    """The exact check of a market or fill-or-kill order: at the fills that it would get now."""
    trial = Trial(state, account)
    lots = order.quantity
    match(state, order, trial)
    code = NO_LIQUIDITY if order.flags & WHOLE and order.quantity > 0 else trial.verdict()
    trial.undo()
    order.quantity = lots
    if code == 0:
        account.slack = -state.shortfall
    return code


def cancel(state: State, number: i64) -> bool:
    order = state.find_order(number)
    if order is None:
        return False
    state.cancel(order, CANCELLED)
    return True


def advance(state: State, time: i64) -> None:
    if time < state.time:
        raise Rejected("bad_time", f"time cannot go back from {state.time} to {time}")
    if time == state.time:
        return
    state.time = time
    state.log.add(ADVANCED, amount=time)
    while state.expiries and state.expiries[0][0] <= time:
        order = state.find_order(heapq.heappop(state.expiries)[1])
        if order is not None:
            state.cancel(order, EXPIRED)
