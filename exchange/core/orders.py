"""The one path that every single order takes: check its terms, check the account, execute."""

from mypy_extensions import i64

from .account import Account
from .book import Order
from .codes import (
    AT_MARKET,
    BAD_PRICE,
    BAD_QUANTITY,
    BAD_SIDE,
    BAD_TIME,
    BUY,
    CANCELLED,
    CLOSED,
    CROSSING,
    FORCED,
    IMMEDIATE,
    NEEDS_MATCHING,
    NEVER,
    NO_LIQUIDITY,
    NOT_REDUCING,
    POST_ONLY,
    REDUCE_ONLY,
    SELL,
    TOO_LARGE,
    UNKNOWN_ACCOUNT,
    UNKNOWN_CONTRACT,
    WHOLE,
)
from .matching import execute, match, would_trade
from .state import State
from .trial import Trial


def place(
    state: State, number: i64, contract: i64, side: i64, price: i64, lots: i64, flags: i64, expires: i64, last_step: i64
) -> i64:
    """Returns the order's id, or a refusal code. A market order's price is ignored."""
    if state.halted:
        return CLOSED
    if not 0 <= number < len(state.accounts):
        return UNKNOWN_ACCOUNT
    account = state.accounts[number]
    holding = state.find_holding(account, contract)
    if holding is None:
        return UNKNOWN_CONTRACT
    if flags & AT_MARKET:
        price = state.grid.furthest(side)
    code = check_terms(state, side, price, lots)
    if code < 0:
        return code
    if expires <= state.time or last_step < state.step:
        return BAD_TIME
    if flags & REDUCE_ONLY:
        waiting = (holding.buying if side == BUY else holding.selling) if state.auction else i64(0)
        lots = min(lots, -side * holding.position - waiting)
        if lots <= 0:
            return NOT_REDUCING
    collateral = state.collateral
    if not collateral.has_room(account, lots):
        return TOO_LARGE
    order = state.new_order(holding, side, price, lots, flags, expires)
    order.last_step = last_step
    loss = collateral.cost(side, price, lots)
    unusual = flags & (WHOLE | POST_ONLY) != 0 or (
        account.restricted and collateral.breach(holding, side, lots, loss) < 0
    )
    if collateral.with_fees:
        loss += lots * state.tariff.most_a_lot + state.tariff.padding
    if unusual or loss > account.slack:
        return _place_with_exact_check(state, account, order)
    account.slack -= loss
    return execute(state, order)


def check_terms(state: State, side: i64, price: i64, lots: i64) -> i64:
    if side * side != 1 or not SELL <= side <= BUY:
        return BAD_SIDE
    if not 0 < price < state.grid.ticks:
        return BAD_PRICE
    return i64(BAD_QUANTITY) if lots < 1 else i64(0)


def _place_with_exact_check(state: State, account: Account, order: Order) -> i64:
    """A market or fill-or-kill order is checked at the fills that it would get now, and any other as if it rested."""
    flags = order.flags
    code: i64 = 0
    trial = Trial(state, account)
    if state.auction and flags & (WHOLE | POST_ONLY):
        code = NEEDS_MATCHING
    elif flags & POST_ONLY and would_trade(state, order):
        code = CROSSING
    elif state.auction or not flags & (AT_MARKET | WHOLE):
        trial.hold(order, order.quantity)
    elif not try_fills(trial, order) and flags & WHOLE:
        code = NO_LIQUIDITY
    if code == 0:
        code = trial.verdict()
    trial.undo()
    if code < 0 and not flags & FORCED:
        state.recycle(order)
        return code
    account.slack = trial.slack
    number = execute(state, order)
    state.collateral.note_exposure(account)
    return number


def try_fills(trial: Trial, order: Order) -> bool:
    """Match an order within a trial, and leave it ready to be matched in earnest. Returns whether it all filled."""
    lots = order.quantity
    match(trial.state, order, trial)
    filled = order.quantity == 0
    order.quantity = lots
    order.accrued = 0
    return filled


def lots_for_cash(state: State, account: Account, contract: i64, units: i64) -> i64:
    """The most lots that a market purchase could get now for this much, fees included."""
    state.check_open()
    if state.auction:
        raise state.refusal(NEEDS_MATCHING)
    order = state.new_order(state.holding(account, contract), BUY, state.grid.furthest(BUY), 0, IMMEDIATE, NEVER)
    low: i64 = 0
    high = min(units // state.grid.tick_value, state.grid.max_lots) + 1
    while high - low > 1:
        order.quantity = (low + high) // 2
        trial = Trial(state, account)
        if try_fills(trial, order) and trial.cash - account.cash <= units:
            low = order.quantity
        else:
            high = order.quantity
        trial.undo()
    return low


def cancel(state: State, number: i64, owner: i64) -> bool:
    """With an `owner` of -1, anyone's order."""
    order = state.find_order(number)
    if order is None or (owner >= 0 and order.holding.account.number != owner):
        return False
    state.cancel(order, CANCELLED)
    return True
