"""The one path that every single order takes: check its terms, check the account, execute."""

from mypy_extensions import i64

from . import codes
from .account import Account
from .book import Order
from .matching import execute, match, would_trade
from .question import Question
from .state import State
from .trial import Trial


def place(
    state: State, number: i64, contract: i64, side: i64, price: i64, lots: i64, flags: i64, expires: i64, last_step: i64
) -> i64:
    """Returns the order's id, or a refusal code. A market order's price is ignored."""
    if not 0 <= number < len(state.accounts):
        return codes.UNKNOWN_ACCOUNT
    account = state.accounts[number]
    holding = state.directory.find_holding(account, contract)
    if holding is None:
        found = state.directory.find(contract)
        return i64(codes.CLOSED) if found is not None and found.halted else i64(codes.UNKNOWN_CONTRACT)
    question = holding.question
    if question.halted:
        return codes.CLOSED
    if flags & codes.AT_MARKET:
        price = question.grid.furthest(side)
    code = check_terms(question, side, price, lots)
    if code < 0:
        return code
    if last_step == codes.THIS_STEP:
        last_step = question.step
    if expires <= state.time or last_step < question.step:
        return codes.BAD_TIME
    if flags & codes.REDUCE_ONLY:
        waiting = (holding.buying if side == codes.BUY else holding.selling) if state.auction else i64(0)
        lots = min(lots, -side * holding.position - waiting)
        if lots <= 0:
            return codes.NOT_REDUCING
    collateral = state.collateral
    if not collateral.has_room(account, lots):
        return codes.TOO_LARGE
    order = state.orders.new(holding, side, price, lots, flags, expires, last_step)
    loss = question.cost(side, price, lots)
    unusual = flags & (codes.WHOLE | codes.POST_ONLY) != 0 or (
        account.restricted and collateral.breach(holding, side, lots, loss) < 0
    )
    if question.with_fees:
        loss += lots * question.tariff.most_a_lot + question.tariff.padding
    if unusual or loss > account.slack:
        return _place_with_exact_check(state, account, order)
    account.slack -= loss
    return execute(state, order)


def check_terms(question: Question, side: i64, price: i64, lots: i64) -> i64:
    if side != codes.BUY and side != codes.SELL:
        return codes.BAD_SIDE
    if not 0 < price < question.ticks:
        return codes.BAD_PRICE
    return i64(codes.BAD_QUANTITY) if lots < 1 else i64(0)


def _place_with_exact_check(state: State, account: Account, order: Order) -> i64:
    """A market or fill-or-kill order is checked at the fills that it would get now, and any other as if it rested."""
    flags = order.flags
    code: i64 = 0
    trial = Trial(state, account)
    if state.auction and flags & (codes.WHOLE | codes.POST_ONLY):
        code = codes.NEEDS_MATCHING
    elif flags & codes.POST_ONLY and would_trade(state, order):
        code = codes.CROSSING
    elif state.auction or not flags & (codes.AT_MARKET | codes.WHOLE):
        trial.hold(order, order.quantity)
    elif not try_fills(trial, order) and flags & codes.WHOLE:
        code = codes.NO_LIQUIDITY
    if code == 0:
        code = trial.verdict()
    trial.undo()
    if code < 0 and not flags & codes.FORCED:
        state.orders.recycle(order)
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
    order.extras.accrued = 0
    return filled


def lots_for_cash(state: State, account: Account, contract: i64, units: i64) -> i64:
    """The most lots that a market purchase could get now for this much, fees included."""
    holding = state.directory.trading_holding(account, contract)
    if state.auction:
        raise state.refusal(codes.NEEDS_MATCHING)
    grid, step = holding.question.grid, holding.question.step
    order = state.orders.new(holding, codes.BUY, grid.furthest(codes.BUY), 0, codes.IMMEDIATE, codes.NEVER, step)
    low: i64 = 0
    high = min(units // grid.tick_value, grid.max_lots) + 1
    while high - low > 1:
        order.quantity = (low + high) // 2
        trial = Trial(state, account)
        if try_fills(trial, order) and trial.cash - account.cash <= units:
            low = order.quantity
        else:
            high = order.quantity
        trial.undo()
    state.orders.recycle(order)
    return low


def cancel(state: State, number: i64, owner: i64) -> bool:
    """With an `owner` of -1, anyone's order."""
    order = state.orders.find(number)
    if order is None or (owner >= 0 and order.holding.account.number != owner):
        return False
    state.orders.cancel(order, codes.CANCELLED)
    return True
