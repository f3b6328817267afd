"""The Exchange class: checks the types of what callers pass, and hands each command to its module."""

from collections.abc import Mapping, Sequence
from typing import Final, SupportsIndex, final

from mypy_extensions import i64
from numpy.typing import ArrayLike

from . import conversions, funding, orders, packages, settlement
from .batch import BatchResult, run_batch
from .codes import AT_MARKET, BAD_QUANTITY, IMMEDIATE, LIMIT, MARGINS, NEVER
from .grid import Grid
from .inputs import whole
from .packages import Legs, Splits
from .queries import Queries
from .refusals import Rejected
from .state import State
from .tree import Label


@final
class Exchange(Queries):
    """Order books for futures on the next 1 to `horizon` outcomes. A winning contract pays 1.

    Prices are integer ticks and quantities are integer lots of `lot` contracts. A refused command raises
    `Rejected` and changes nothing.
    """

    def __init__(
        self,
        outcomes: Sequence[Label],
        horizon: SupportsIndex = 1,
        tick: float = 0.001,
        lot: float = 1,
        margin: str = "full",
    ) -> None:
        if margin not in MARGINS:
            raise ValueError(f"margin must be one of {', '.join(MARGINS)}; got {margin!r}")
        super().__init__(State(outcomes, horizon.__index__(), Grid(float(tick), float(lot))))
        self.margin: Final = margin

    def open_account(self, name: str, cash: object = 0, margin: str | None = None) -> int:
        """Returns the account's id. `cash` is currency, and `margin` overrides the market's mode."""
        mode = self.margin if margin is None else margin
        if mode not in MARGINS:
            raise Rejected("bad_margin", f"margin must be one of {', '.join(MARGINS)}; got {mode!r}")
        return funding.open_account(self._state, name, self.grid.units(cash), MARGINS.index(mode))

    def deposit(self, account: SupportsIndex, amount: object) -> None:
        funding.deposit(self._state, self._account(account), self.grid.units(amount))

    def withdraw(self, account: SupportsIndex, amount: object) -> None:
        """Take out free collateral."""
        funding.deposit(self._state, self._account(account), -self.grid.units(amount))

    def transfer(
        self,
        giver: SupportsIndex,
        taker: SupportsIndex,
        cash_units: SupportsIndex,
        positions: Mapping[int, SupportsIndex],
    ) -> None:
        """Move cash and lots between accounts in one step. Negative amounts move the other way."""
        units = whole(cash_units, "cash in money units")
        funding.transfer(self._state, self._account(giver), self._account(taker), units, positions)

    def limit(
        self,
        account: SupportsIndex,
        contract: SupportsIndex,
        side: SupportsIndex,
        price: SupportsIndex,
        quantity: SupportsIndex,
        expires: SupportsIndex | None = None,
        persist: bool = False,
    ) -> int:
        """Trade at `price` or better, rest the remainder, and return the order's id.

        The order rests until the time `expires`, and until the next reveal unless it is to `persist`.
        """
        code = orders.place(
            self._state,
            whole(account, "an account id"),
            whole(contract, "a contract id"),
            whole(side, "a side"),
            whole(price, "a price in ticks"),
            whole(quantity, "a quantity in lots"),
            0,
            NEVER if expires is None else whole(expires, "a time"),
            NEVER if persist else self._state.step,
        )
        return self._accepted(code)

    def market(
        self, account: SupportsIndex, contract: SupportsIndex, side: SupportsIndex, quantity: SupportsIndex
    ) -> int:
        """Trade at the resting prices, drop the remainder, and return the order's id."""
        code = orders.place(
            self._state,
            whole(account, "an account id"),
            whole(contract, "a contract id"),
            whole(side, "a side"),
            0,
            whole(quantity, "a quantity in lots"),
            AT_MARKET | IMMEDIATE,
            NEVER,
            self._state.step,
        )
        return self._accepted(code)

    def cancel(self, order: SupportsIndex) -> bool:
        """False if the order is already gone."""
        return orders.cancel(self._state, whole(order, "an order id"))

    def batch(
        self,
        *,
        action: ArrayLike = LIMIT,
        account: ArrayLike = -1,
        contract: ArrayLike = 0,
        side: ArrayLike = 0,
        price: ArrayLike = 0,
        quantity: ArrayLike = 0,
        order: ArrayLike = 0,
    ) -> BatchResult:
        """Run a LIMIT, MARKET or CANCEL for each row, in order. A refused row does not stop the rest."""
        return run_batch(self._state, [action, account, contract, side, price, quantity, order])

    def basket(self, account: SupportsIndex, legs: Legs, splits: Splits = (), dry_run: bool = False) -> list[int]:
        """Fill every leg (contract, side, price, quantity) in full, or none. Returns the order ids.

        `splits` are (contract, lots) pairs made in the same step; None buys a bundle and negative lots merge.
        Margin is checked on the end result alone. A `dry_run` raises as the basket would, and trades nothing.
        """
        return packages.basket(self._state, self._account(account), legs, splits, dry_run)

    def replace(self, account: SupportsIndex, legs: Legs, splits: Splits = ()) -> list[int]:
        """Cancel all the account's orders and place these limit orders, or do neither."""
        return packages.replace(self._state, self._account(account), legs, splits)

    def buy_bundle(self, account: SupportsIndex, quantity: SupportsIndex, length: SupportsIndex = 1) -> None:
        """Buy one of each sequence of `length` outcomes, at the fixed price 1."""
        conversions.bundle(self._state, self._account(account), self._lots(quantity), whole(length, "a length"))

    def sell_bundle(self, account: SupportsIndex, quantity: SupportsIndex, length: SupportsIndex = 1) -> None:
        conversions.bundle(self._state, self._account(account), -self._lots(quantity), whole(length, "a length"))

    def split(self, account: SupportsIndex, contract: SupportsIndex, quantity: SupportsIndex) -> None:
        """Exchange a contract for one of each of its children."""
        conversions.split(self._state, self._account(account), whole(contract, "a contract id"), self._lots(quantity))

    def merge(self, account: SupportsIndex, contract: SupportsIndex, quantity: SupportsIndex) -> None:
        """Exchange one of each of a contract's children for the contract."""
        conversions.split(self._state, self._account(account), whole(contract, "a contract id"), -self._lots(quantity))

    def advance(self, time: SupportsIndex) -> None:
        """Set the clock, an integer that never goes back, and remove the orders that expire by then."""
        orders.advance(self._state, whole(time, "a time"))

    def reveal(self, outcome: object) -> None:
        """Settle the next step and roll the tree forward."""
        settlement.reveal(self._state, self.tree.number(outcome))

    def _accepted(self, code: i64) -> i64:
        if code < 0:
            raise self._state.refusal(code)
        return code

    def _lots(self, quantity: object) -> i64:
        lots = whole(quantity, "a quantity in lots")
        return self._accepted(lots if lots > 0 else BAD_QUANTITY)
