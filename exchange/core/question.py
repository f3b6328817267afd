"""One thing that is bet on: its tree of contracts, its tick and fees, and whether it trades."""

from typing import Final, final

from mypy_extensions import i64

from .codes import BUY
from .fees import Tariff
from .refusals import Rejected
from .tree import Label, Tree

MAIN: Final = "market"  # the name of the question that an exchange is made with


@final
class Question:
    def __init__(self, name: str, number: i64, tree: Tree, tariff: Tariff, main: bool) -> None:
        # What every order touches comes first, to share as few cache lines as it can.
        self.halted = False
        self.with_fees: Final = tariff.on_fills
        self.step: i64 = 1  # its own: one more than the number of its reveals
        self.ticks: Final = tariff.grid.ticks
        self.tick_value: Final = tariff.grid.tick_value
        self.tariff: Final = tariff
        self.grid: Final = tariff.grid
        self.tree: Final = tree
        self.name: Final = name
        self.number: Final = number  # from 0, in order of listing
        self.main: Final = main  # whether the exchange was made with it, so that its reveals are the exchange's steps
        self.closed = False
        self.batch: i64 = 0  # an auction's present one
        self.batch_has_orders = False

    def __repr__(self) -> str:
        status = "closed" if self.closed else "halted" if self.halted else "open"
        return f"Question({self.name!r}, {list(self.tree.outcomes)}, {status})"

    @property
    def path(self) -> list[Label]:
        """The outcomes revealed so far."""
        return [self.tree.outcomes[number] for number in self.tree.path]

    def cost(self, side: i64, price: i64, lots: i64) -> i64:
        """What an order loses if it fills and is wrong, before fees."""
        return lots * (side * price + self.ticks * i64(side != BUY)) * self.tick_value

    def why_not_trading(self) -> Rejected:
        if self.main:
            return Rejected("closed", "the market has ended" if self.closed else "trading is halted")
        return Rejected("closed", f"the question {self.name!r} {'has closed' if self.closed else 'is halted'}")

    def check_trading(self) -> None:
        if self.halted:
            raise self.why_not_trading()

    def check_open(self) -> None:
        if self.closed:
            raise self.why_not_trading()
