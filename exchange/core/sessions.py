"""The states of trading: the time, halts, reopening, and the end of an auction."""

from mypy_extensions import i64

from .account import Portfolio
from .codes import ADVANCED, BAD_PRICE, HALTED, IMMEDIATE, RESUMED, UNFILLED
from .matching import enter
from .question import Question
from .rationing import cross, end_batch
from .refusals import Rejected
from .state import State


def halt(state: State, question: Question) -> None:
    if not question.halted:
        question.halted = True
        state.log.add(HALTED, contract=question.tree.base)


def resume(state: State, question: Question) -> None:
    question.check_open()
    if question.halted:
        question.halted = False
        state.log.add(RESUMED, contract=question.tree.base)
        rematch(state, question)


def rematch(state: State, question: Question) -> None:
    """After a reveal, orders that persist can cross through implied prices. They enter again, oldest first."""
    if state.implied and not question.halted:
        for order in state.orders.lift_all(_portfolios(state, question)):
            enter(state, order)


def clear(state: State, questions: list[Question], prices: dict[int, int]) -> None:
    """Ends the batch of each of these questions, and of any other that has a price."""
    if not state.auction:
        raise Rejected("unsupported", "only an auction is cleared; this market matches continuously")
    cleared = dict.fromkeys(questions)
    for contract, price in prices.items():
        question = state.directory.question(contract)
        cleared[question] = None
        if not 0 < price < question.ticks:
            raise state.refusal(BAD_PRICE, contract)
    for question in cleared:
        question.check_trading()
    for contract in sorted(prices):
        cross(state, state.directory.book(contract), prices[contract])
    for question in cleared:
        for order in state.orders.of_portfolios(_portfolios(state, question)):
            if order.flags & IMMEDIATE:
                state.orders.cancel(order, UNFILLED)
        end_batch(state, question)


def _portfolios(state: State, question: Question) -> list[Portfolio]:
    return state.directory.listing(question).portfolios()


def advance(state: State, time: i64) -> None:
    if time < state.time:
        raise Rejected("bad_time", f"time cannot go back from {state.time} to {time}")
    if time == state.time:
        return
    state.time = time
    state.log.add(ADVANCED, amount=time)
    state.orders.expire(time)
