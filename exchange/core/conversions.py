"""Exchanges of equal value with the exchange itself: bundles, splits and merges."""

from mypy_extensions import i64

from .account import Account
from .codes import BUNDLED, MAX_BUNDLE, SPLIT
from .refusals import Rejected
from .state import State
from .trial import Trial


def bundle(state: State, account: Account, lots: i64, length: i64) -> None:
    """Buy (or, with negative lots, sell) one of each sequence of a length at the fixed price 1."""
    state.listing.check_live()
    tree = state.listing.tree
    width = tree.widths[tree.check_length(length)]
    if width > MAX_BUNDLE:
        raise Rejected("too_large", f"a bundle may hold {MAX_BUNDLE:,} contracts; this one has {width:,}")
    state.make_room(account, abs(int(lots)) * width)
    trial = Trial(state, account)
    try_bundle(trial, lots, length)
    trial.keep_or_raise()
    record_bundle(state, account, lots, length)


def try_bundle(trial: Trial, lots: i64, length: i64) -> None:
    state = trial.state
    trial.account.cash -= lots * state.grid.payout
    _add_to_each(trial, state.listing.tree.first(length), state.listing.tree.widths[length], lots)


def split(state: State, account: Account, contract: i64, lots: i64) -> None:
    """Exchange a contract for its children, or with negative lots the children for the contract."""
    state.listing.check_live()
    state.listing.splittable(contract)
    state.make_room(account, split_lots(state, lots))
    trial = Trial(state, account)
    try_split(trial, contract, lots)
    trial.keep_or_raise()
    record_split(state, account, contract, lots)


def make_split(state: State, account: Account, contract: i64, lots: i64) -> None:
    """A split that has been checked already, as part of something larger."""
    trial = Trial(state, account)
    try_split(trial, contract, lots)
    trial.charge_fees()
    record_split(state, account, contract, lots)


def split_lots(state: State, lots: i64) -> int:
    """How much a split can add to an account's size."""
    return abs(int(lots)) * int(state.listing.tree.arity + 1)


def try_split(trial: Trial, contract: i64, lots: i64) -> None:
    """Splitting the root, which is cash, buys a bundle."""
    state = trial.state
    depth = state.listing.tree.depth(contract)
    if depth == 0:
        trial.account.cash -= lots * state.grid.payout
    else:
        trial.move(state.listing.holding(trial.account, contract), -lots, nominal(state, contract))
    _add_to_each(trial, state.listing.tree.first_child(contract, depth), state.listing.tree.arity, lots)


def record_split(state: State, account: Account, contract: i64, lots: i64) -> None:
    if contract == state.listing.root.contract:
        record_bundle(state, account, lots, 1)
    else:
        state.log.add(SPLIT, account.number, contract=contract, quantity=lots)


def record_bundle(state: State, account: Account, lots: i64, length: i64) -> None:
    cost = lots * state.grid.payout
    state.ledger.note_escrow(cost)
    state.log.add(BUNDLED, account.number, quantity=lots, amount=-cost, detail=length)


def _add_to_each(trial: Trial, first: i64, count: i64, lots: i64) -> None:
    price = nominal(trial.state, first)
    for contract in range(first, first + count):
        trial.move(trial.state.listing.holding(trial.account, contract), lots, price)


def nominal(state: State, contract: i64) -> i64:
    """What a lot counts as costing when it comes without a trade: every outcome is taken as equally likely."""
    return state.grid.payout // state.listing.tree.widths[state.listing.tree.depth(contract)]
