"""Matches an incoming order against the resting ones, in earnest or as a trial."""

from typing import Final

from mypy_extensions import i64

from . import codes
from .account import Holding
from .book import Book, Order
from .fills import make, receive, take
from .implied import Route, best, direct, front_at, indirect
from .state import State
from .trial import Borrowed, Trial

GOES_ON: Final = -1  # in place of a reason to remove an order


def execute(state: State, order: Order) -> i64:
    number = state.orders.announce(order)
    enter(state, order)
    return number


def enter(state: State, order: Order) -> None:
    """Match an order, and rest or drop what is left."""
    if state.auction:
        order.holding.question.batch_has_orders = True
        why = _clear_own_way(state, order)
    elif order.flags & codes.POST_ONLY != 0 and would_trade(state, order):
        why = codes.WOULD_TRADE
    elif state.implied and _crowded_out(state, order):
        why = codes.AT_LIMIT
    else:
        why = match(state, order, None)
        if why == GOES_ON and order.flags & codes.IMMEDIATE:
            why = codes.UNFILLED
    if order.quantity > 0 and why == GOES_ON:
        state.orders.rest(order)
        return
    if order.quantity > 0:
        state.orders.record(codes.REMOVED, order, order.price, order.quantity, 0, why)
    state.orders.recycle(order)


def would_trade(state: State, order: Order) -> bool:
    return (best(state, order.holding.book, -order.side) - order.price) * order.side <= 0


def match(state: State, taker: Order, trial: Trial | None) -> i64:
    """Fill the incoming order at the best prices, oldest first. Returns why it was stopped, or GOES_ON."""
    side = taker.side
    ladder = taker.holding.book.ladder(-side)
    while taker.quantity > 0:
        if state.implied:
            price = indirect(state, taker.holding.book, -side)
            if (price - taker.price) * side <= 0 and (price - direct(state, taker.holding.book, -side)) * side < 0:
                why = _match_route(state, taker, price, trial)
                if why != GOES_ON:
                    return why
                continue
        level = ladder.best
        if level is None or level.rank > ladder.rank(taker.price):
            break
        maker = state.orders.front(level)
        if maker.holding is not taker.holding:
            lots = min(taker.quantity, maker.quantity)
            take(state, taker, maker.price, lots, trial, 0)
            make(state, maker, lots, trial, 0)
        elif not _prevent_self_trade(state, maker, trial):
            return codes.SELF_TRADE
    return GOES_ON


def _match_route(state: State, taker: Order, price: i64, trial: Trial | None) -> i64:
    account = taker.holding.account
    route = Route(state, taker.holding.book, -taker.side)
    for maker in route.orders:
        if maker.holding.account is account:
            return i64(GOES_ON) if _prevent_self_trade(state, maker, trial) else i64(codes.SELF_TRADE)
    lots = min(taker.quantity, route.size())
    for contract in route.leftovers:
        lots = min(lots, _room(state, state.directory.holding(account, contract)))
    if lots <= 0:
        return codes.AT_LIMIT
    minted = taker.side * price  # what all sides pay together: a whole bundle or nothing, in either direction
    take(state, taker, price, lots, trial, 1)
    for maker in route.orders:
        minted += maker.side * maker.price
        make(state, maker, lots, trial, 1)
    for contract in route.leftovers:
        if trial is None:
            state.log.add(codes.GIVEN, account.number, taker.id, contract, quantity=lots)
        receive(state, state.directory.holding(account, contract), lots, 0, trial)
    if trial is None:
        state.ledger.note_escrow(minted * taker.holding.question.tick_value * lots)
        account.turnover += lots  # leftovers lie on different paths, so together they count once
    return GOES_ON


def _room(state: State, holding: Holding) -> i64:
    """How many more lots the position limit allows, with the open bids counted as filled."""
    limit = state.collateral.position_limit
    if limit == codes.NEVER or holding.account.sponsored or not state.limits_leftovers:
        return codes.NEVER
    return limit - holding.position - holding.buying


def _crowded_out(state: State, order: Order) -> bool:
    """Whether leftovers have taken a bid's room since it was checked, as in a replacement or after a reveal."""
    return (
        order.side == codes.BUY
        and not order.flags & (codes.WHOLE | codes.AT_MARKET)
        and order.quantity > _room(state, order.holding)
    )


def _prevent_self_trade(state: State, resting: Order, trial: Trial | None) -> bool:
    """Returns whether the incoming order goes on."""
    if state.cancels_incoming:
        return False
    if trial is None:
        state.orders.cancel(resting, codes.SELF_TRADE)
    else:
        trial.hold(resting, 0)
        trial.borrowed.take(resting, resting.quantity)
    return True


def _clear_own_way(state: State, order: Order) -> i64:
    """In an auction, self-trades are prevented on arrival. Returns why the order is dropped, or GOES_ON."""
    if would_trade(state, order):
        for own in state.orders.of_portfolio(order.holding.portfolio):
            opposed = own.holding is order.holding and own.side != order.side
            if opposed and (own.price - order.price) * order.side <= 0 and not _prevent_self_trade(state, own, None):
                return codes.SELF_TRADE
    return GOES_ON


def sweep(state: State, book: Book, side: i64, levels: int) -> list[tuple[int, int]]:
    """The (price, quantity) levels that an endless order would meet, implied ones included."""
    found: list[tuple[int, int]] = []
    borrowed = Borrowed(state)
    while True:
        price = best(state, book, side)
        fresh = not found or found[-1][0] != price
        if not 0 < price < book.question.ticks or (fresh and len(found) >= levels):
            break
        front = front_at(state, book, side, price)
        orders = Route(state, book, side).orders if front is None else [front]
        lots = min([int(order.quantity) for order in orders])
        for order in orders:
            borrowed.take(order, lots)
        found.append((price, lots if fresh else found.pop()[1] + lots))
    borrowed.put_back()
    return found
