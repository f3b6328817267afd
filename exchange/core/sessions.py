"""The states of trading: the time, halts, reopening, and the end of an auction."""

from mypy_extensions import i64

from .account import order_id
from .book import Order
from .codes import ADVANCED, BAD_PRICE, HALTED, IMMEDIATE, RESUMED, UNFILLED
from .matching import enter
from .rationing import cross, end_batch
from .refusals import Rejected
from .state import State


def halt(state: State) -> None:
    if not state.listing.halted:
        state.listing.halted = True
        state.log.add(HALTED)


def resume(state: State) -> None:
    state.listing.check_live()
    if state.listing.halted:
        state.listing.halted = False
        state.log.add(RESUMED)
        rematch(state)


def rematch(state: State) -> None:
    """After a reveal, orders that persist can cross through implied prices. They enter again, oldest first."""
    if state.implied and not state.listing.halted:
        orders = _resting(state)
        for order in orders:
            state.orders.lift(order)
        for order in orders:
            enter(state, order)


def clear(state: State, prices: dict[int, int]) -> None:
    state.listing.check_open()
    if not state.auction:
        raise Rejected("unsupported", "only an auction is cleared; this market matches continuously")
    for contract, price in prices.items():
        state.listing.depth(contract)
        if not 0 < price < state.grid.ticks:
            raise state.refusal(BAD_PRICE)
    for contract in sorted(prices):
        cross(state, state.listing.book(contract), prices[contract])
    for order in _resting(state):
        if order.flags & IMMEDIATE:
            state.orders.cancel(order, UNFILLED)
    end_batch(state)


def _resting(state: State) -> list[Order]:
    orders: list[Order] = []
    for account in state.accounts:
        orders.extend(state.orders.of_account(account))
    return sorted(orders, key=order_id)


def advance(state: State, time: i64) -> None:
    if time < state.time:
        raise Rejected("bad_time", f"time cannot go back from {state.time} to {time}")
    if time == state.time:
        return
    state.time = time
    state.log.add(ADVANCED, amount=time)
    state.orders.expire(time)
