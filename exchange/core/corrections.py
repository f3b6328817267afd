"""What a recorded venue can do to trades that it has made: void them, cut them down, or refund commission.

The first account stands for the recording's traders, and takes the other side. Every other one keeps its costs.
"""

from mypy_extensions import i64

from .account import Account
from .codes import AT_REVEAL, COMMISSION, CORRECTION, PAID, SETTLED, TRANSFERRED
from .question import Question
from .refusals import Rejected
from .rules import PARTS
from .settlement import close_question
from .state import State


def void(state: State, question: Question) -> None:
    """Close a question, and give each account back what it paid, less what it received. Fees are not refunded."""
    question.check_open()
    outside, listing, first = _outside(state), state.directory.listing(question), question.tree.first(1)
    left: i64 = 0  # of the question's escrow
    for portfolio in listing.portfolios():
        account = portfolio.account
        for order in state.orders.of_portfolio(portfolio):
            state.orders.cancel(order, AT_REVEAL)
        for holding in portfolio.holdings():
            if holding.key == first:
                left += holding.position * state.grid.payout
            left += holding.flow
            _refund(state, account, holding.key, holding.position, -holding.flow)
            account.holdings.remove(holding)
        account.recent, account.slack = None, 0
    _refund(state, outside, first, 0, left)
    for contract in question.tree.contracts(1):
        state.log.add(SETTLED, contract=contract, detail=CORRECTION)
    close_question(state, listing)


def cut(state: State, account: Account, contract: i64, parts: i64, of_winnings: bool) -> None:
    """Cut by `parts` in a billion what an account's bets for and against a contract return, or what they win.

    Their stakes stay as they were. The event has the parts as its order, and `of_winnings` as its side.
    """
    outside, payout = _outside(state), int(state.grid.payout)
    returns = 0  # in money units, how much better it does if the contract wins than if it loses
    for holding in state.directory.holding(account, contract).portfolio.holdings():
        worth = int(holding.position) * payout
        returns += worth if holding.key == contract else 0 if of_winnings else -worth
        returns += int(holding.flow) if of_winnings else 0
    lots: i64 = -returns * int(parts) // (PARTS * payout)
    for each, change in (account, lots), (outside, -lots):
        holding = state.directory.holding(each, contract)
        holding.position += change
        holding.touch()
        each.slack = 0
    state.log.add(TRANSFERRED, account.number, parts, contract, i64(of_winnings), quantity=lots, detail=CORRECTION)


def refund_commission(state: State, account: Account, contract: i64, units: i64) -> None:
    """For a venue that nets winnings over several questions. `contract` is the first id of one of them."""
    _outside(state)
    if not 0 < units <= account.settlement_fees:
        raise Rejected("bad_amount", "a refund must be part of what the account has been charged")
    account.settlement_fees -= int(units)
    state.ledger.charge(account, -units, COMMISSION, contract)


def _outside(state: State) -> Account:
    if not state.account(0).outside:
        raise Rejected("unsupported", "only the trades in a recorded market can be corrected")
    return state.account(0)


def _refund(state: State, account: Account, contract: i64, lots: i64, units: i64) -> None:
    if lots != 0 or units != 0:
        account.cash += units
        state.ledger.note_escrow(-units)
        state.log.add(PAID, account.number, contract=contract, quantity=lots, amount=units)
