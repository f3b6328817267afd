"""Commands of several orders that stand or fall together, checked only on where they leave the account."""

from collections.abc import Iterable, Sequence
from typing import SupportsIndex

from mypy_extensions import i64

from .account import Account
from .book import Order
from .codes import CANCELLED, IMMEDIATE, NEVER, NO_LIQUIDITY, WHOLE
from .conversions import record_split, split_lots, try_split
from .inputs import whole
from .matching import execute, match
from .orders import check_terms
from .state import State
from .trial import Trial

Legs = Iterable[Sequence[SupportsIndex]]  # (contract, side, price, quantity)
Splits = Iterable[tuple[SupportsIndex | None, SupportsIndex]]  # (contract or None for a bundle, lots)


class Package:
    """Orders and splits whose terms have been checked."""

    def __init__(self, state: State, account: Account, legs: Legs, splits: Splits, flags: i64) -> None:
        self.state = state
        self.account = account
        self.orders = [_order(state, account, leg, flags) for leg in legs]
        self.splits = [_split(state, contract, lots) for contract, lots in splits]
        total = sum([int(order.quantity) for order in self.orders])
        total += sum([split_lots(state, lots) for _, lots in self.splits])
        state.make_room(account, total)

    def trial(self) -> Trial:
        trial = Trial(self.state, self.account)
        for contract, lots in self.splits:
            try_split(trial, contract, lots)
        return trial

    def execute(self) -> list[int]:
        self.trial()  # not undone: this makes the splits
        for contract, lots in self.splits:
            record_split(self.state, self.account, contract, lots)
        return [execute(self.state, order) for order in self.orders]


def _order(state: State, account: Account, leg: Sequence[SupportsIndex], flags: i64) -> Order:
    contract, side, price, quantity = leg
    holding = state.holding(account, whole(contract, "a contract id"))
    order = state.new_order(
        holding,
        whole(side, "a side"),
        whole(price, "a price in ticks"),
        whole(quantity, "a quantity in lots"),
        flags,
        NEVER,
    )
    code = check_terms(state, order.side, order.price, order.quantity)
    if code < 0:
        raise state.refusal(code)
    return order


def _split(state: State, contract: SupportsIndex | None, lots: SupportsIndex) -> tuple[i64, i64]:
    if contract is None:
        return state.root.contract, whole(lots, "a quantity in lots")
    return state.splittable(whole(contract, "a contract id")), whole(lots, "a quantity in lots")


def basket(state: State, account: Account, legs: Legs, splits: Splits, dry_run: bool) -> list[int]:
    package = Package(state, account, legs, splits, IMMEDIATE | WHOLE)
    trial = package.trial()
    filled = True
    for order in package.orders:
        lots = order.quantity
        match(state, order, trial)
        filled = filled and order.quantity == 0
        order.quantity = lots
    code = trial.verdict() if filled else NO_LIQUIDITY
    trial.undo()
    if code < 0:
        raise state.refusal(code)
    return [] if dry_run else package.execute()


def replace(state: State, account: Account, legs: Legs, splits: Splits) -> list[int]:
    package = Package(state, account, legs, splits, 0)
    trial = package.trial()
    old = account.open_orders()
    for order in old:
        trial.hold(order, 0)
    for order in package.orders:
        trial.hold(order, order.quantity)
    code = trial.verdict()
    trial.undo()
    if code < 0:
        raise state.refusal(code)
    for order in old:
        state.cancel(order, CANCELLED)
    return package.execute()
