"""Accounts, and money and contracts that move without a trade."""

from collections.abc import Mapping
from typing import SupportsIndex

from librt.vecs import append
from mypy_extensions import i64

from .account import Account
from .codes import DEPOSITED, MAX_ACCOUNTS, MAX_MONEY, OPENED, TOO_LARGE, TRANSFERRED
from .inputs import whole
from .refusals import Rejected
from .state import State
from .trial import Trial


def open_account(state: State, name: str, units: i64, margin: i64) -> i64:
    if name in state.names:
        raise Rejected("duplicate_account", f"there is already an account named {name!r}")
    if len(state.accounts) == MAX_ACCOUNTS:
        raise Rejected("too_large", f"an exchange holds {MAX_ACCOUNTS:,} accounts at most")
    _check_deposits(state, units)
    account = Account(len(state.accounts), name, margin)
    state.accounts = append(state.accounts, account)
    state.names.add(name)
    state.log.add(OPENED, account.number, detail=margin)
    deposit(state, account, units)
    return account.number


def deposit(state: State, account: Account, units: i64) -> None:
    """Negative units are a withdrawal."""
    _check_deposits(state, units)
    trial = Trial(state, account)
    account.cash += units
    if units < 0:
        trial.keep_or_raise()
    account.deposited += int(units)
    state.deposited += int(units)
    state.log.add(DEPOSITED, account.number, amount=units)


def _check_deposits(state: State, units: i64) -> None:
    if state.deposited + int(units) > MAX_MONEY:
        most = state.grid.currency(MAX_MONEY)
        raise Rejected("too_large", f"deposits less withdrawals may total {most:g} at most on this grid")


def transfer(state: State, giver: Account, taker: Account, units: i64, positions: Mapping[int, SupportsIndex]) -> None:
    """Move cash and positions, of either sign. Both accounts must keep their margin rules."""
    if giver is taker:
        raise Rejected("bad_transfer", "a transfer needs two different accounts")
    moves = [(whole(key, "a contract id"), whole(lots, "a quantity in lots")) for key, lots in positions.items()]
    for contract, _ in moves:
        state.depth(contract)
    if not -MAX_MONEY <= units <= MAX_MONEY:
        raise state.refusal(TOO_LARGE)
    size = sum([abs(int(lots)) for _, lots in moves])
    state.make_room(giver, size)
    state.make_room(taker, size)
    giving = _receive(state, giver, -1, units, moves)
    taking = _receive(state, taker, 1, units, moves)
    code = giving.verdict() or taking.verdict()
    if code < 0:
        giving.undo()
        taking.undo()
        raise state.refusal(code)
    state.log.add(TRANSFERRED, taker.number, price=giver.number, amount=units)
    for contract, lots in moves:
        state.log.add(TRANSFERRED, taker.number, contract=contract, price=giver.number, quantity=lots)


def _receive(state: State, account: Account, sign: i64, units: i64, moves: list[tuple[i64, i64]]) -> Trial:
    trial = Trial(state, account)
    account.cash += sign * units
    for contract, lots in moves:
        trial.move(state.holding(account, contract), sign * lots, 0)
    return trial
