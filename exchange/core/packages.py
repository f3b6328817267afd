"""Commands of several orders that stand or fall together, checked only on where they leave the account."""

from collections.abc import Iterable, Sequence
from typing import SupportsIndex

from mypy_extensions import i64

from . import codes
from .account import Account, Holding
from .book import Order
from .conversions import Split
from .fills import fill
from .inputs import whole
from .matching import execute, would_trade
from .orders import check_terms, try_fills
from .question import Question
from .refusals import Rejected
from .state import State
from .trial import Trial

Legs = Iterable[Sequence[SupportsIndex]]  # (contract, side, price, quantity)
Splits = Iterable[tuple[SupportsIndex | None, SupportsIndex]]  # (contract or None for a bundle, lots)


class Package:
    """Orders and splits whose terms have been checked."""

    def __init__(
        self, state: State, account: Account, legs: Legs, splits: Splits, flags: i64, only: Question | None = None
    ) -> None:
        """A bundle is in the `only` question, or else in that of the first leg."""
        if only is not None:
            only.check_trading()
        self.state = state
        self.account = account
        checked = [_leg(state, account, leg) for leg in legs]
        bundled = checked[0][0].question if only is None and checked else only
        self.splits = [_split(state, bundled, contract, lots) for contract, lots in splits]
        state.make_room(account, sum(int(leg[3]) for leg in checked) + sum(split.size() for split in self.splits))
        self.orders = [
            state.orders.new(holding, side, price, lots, flags, codes.NEVER, holding.question.step)
            for holding, side, price, lots in checked
        ]

    def discard(self) -> None:
        """The store keeps every order that it has made, so it must get back those that are never placed."""
        for order in self.orders:
            self.state.orders.recycle(order)
        self.orders = []

    def trial(self) -> Trial:
        trial = Trial(self.state, self.account)
        for split in self.splits:
            split.try_on(trial)
        return trial

    def execute(self) -> list[int]:
        self.make_splits()
        numbers: list[int] = [execute(self.state, order) for order in self.orders]
        self.state.collateral.note_exposure(self.account)
        return numbers

    def make_splits(self) -> None:
        for split in self.splits:
            split.run_unchecked(self.state, self.account)


def _leg(state: State, account: Account, leg: Sequence[SupportsIndex]) -> tuple[Holding, i64, i64, i64]:
    if len(leg) != 4:
        raise Rejected("bad_leg", f"a leg is (contract, side, price, quantity); got {leg!r}")
    contract, side, price, quantity = tuple(leg)
    holding = state.directory.trading_holding(account, whole(contract, "a contract id"))
    terms = whole(side, "a side"), whole(price, "a price in ticks"), whole(quantity, "a quantity in lots")
    code = check_terms(holding.question, terms[0], terms[1], terms[2])
    if code < 0:
        raise state.refusal(code, holding.key)
    return holding, terms[0], terms[1], terms[2]


def _split(state: State, bundled: Question | None, contract: SupportsIndex | None, lots: SupportsIndex) -> Split:
    if contract is None:
        question = state.directory.named(bundled)
        parent = question.tree.first(0)
    else:
        parent = whole(contract, "a contract id")
        question = state.directory.splittable(parent)
    question.check_trading()
    return Split(question, parent, whole(lots, "a quantity in lots"))


def _conclude(package: Package, trial: Trial, code: i64, dry_run: bool) -> None:
    """Undo the trial, and raise its refusal if there is one."""
    code = code or trial.verdict()
    trial.undo()
    if code < 0 or dry_run:
        package.discard()
    if code < 0:
        raise trial.state.refusal(code)


def basket(package: Package, dry_run: bool) -> list[int]:
    if package.state.auction:
        package.discard()
        raise package.state.refusal(codes.NEEDS_MATCHING)
    trial = package.trial()
    filled = [try_fills(trial, order) for order in package.orders]
    _conclude(package, trial, 0 if all(filled) else codes.NO_LIQUIDITY, dry_run)
    return [] if dry_run else package.execute()


def replace(package: Package, old: list[Order], why: i64, dry_run: bool) -> list[int]:
    trial = package.trial()
    for order in old:
        trial.hold(order, 0)
    for order in package.orders:
        trial.hold(order, order.quantity)
    _conclude(package, trial, 0, dry_run)
    if dry_run:
        return []
    for order in old:
        package.state.orders.cancel(order, why)
    return package.execute()


def amend(state: State, old: Order, price: i64, lots: i64) -> i64:
    """A smaller quantity keeps the order's id and its place. Any other change makes a new order."""
    if lots < 1:
        raise state.refusal(codes.BAD_QUANTITY)
    if price == old.price and lots <= old.quantity:
        if lots < old.quantity:
            state.orders.reduce(old, old.quantity - lots)
        return old.id
    package = Package(state, old.holding.account, [(old.holding.key, old.side, price, lots)], [], i64(old.flags))
    new = package.orders[0]
    new.set_extras(old.extras.expires, old.extras.last_step)
    if new.flags & codes.POST_ONLY and would_trade(state, new):
        package.discard()
        raise state.refusal(codes.CROSSING)
    return replace(package, [old], codes.AMENDED, False)[0]


def deal(package: Package, dealer: Account, dry_run: bool) -> list[int]:
    """Trade every leg with one dealer at the leg's own price, outside the books. A dry run checks only the account."""
    state, account = package.state, package.account
    mirrored = [(order.holding.key, -order.side, order.price, order.quantity) for order in package.orders]
    other: Package | None = None
    try:
        if account is dealer:
            raise Rejected("bad_transfer", "a deal needs two different accounts")
        other = Package(state, dealer, mirrored, [], codes.IMMEDIATE | codes.WHOLE)
        if not any([order.flags & codes.FORCED for order in package.orders]):
            _try_deal(package, codes.TOOK)
        if dry_run:
            return []
        _try_deal(other, codes.MADE)
        package.make_splits()
        for index, order in enumerate(package.orders):
            strike(state, order, other.orders[index])
        state.collateral.note_exposure(account)
        state.collateral.note_exposure(dealer)
        return [order.id for order in package.orders]
    finally:
        package.discard()
        if other is not None:
            other.discard()


def strike(state: State, taker: Order, maker: Order) -> None:
    """Fill two opposite orders against each other, outside the books."""
    state.orders.announce(maker)
    state.orders.announce(taker)
    fill(state, codes.TOOK, taker, taker.price, taker.quantity, None, 0, False)
    fill(state, codes.MADE, maker, taker.price, taker.quantity, None, 0, True)


def _try_deal(package: Package, kind: i64) -> None:
    trial = package.trial()
    for order in package.orders:
        fill(package.state, kind, order, order.price, order.quantity, trial, 0, kind == codes.MADE)
        order.extras.accrued = 0
    _conclude(package, trial, 0, False)
