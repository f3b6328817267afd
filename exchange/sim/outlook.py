"""What an agent can see, in probabilities, contracts and currency."""

import random
from typing import NamedTuple

import numpy as np

from ..core.codes import BUY, SELL
from ..core.refusals import Rejected
from ..core.tree import Label
from ..errors import suggest
from ..theory.layout import Floats, Integers
from .rounding import TIME_A_STEP
from .seat import Seat


class Order(NamedTuple):
    id: int
    contract: int
    side: int
    price: float
    quantity: float


class MarginCall(NamedTuple):
    amount: float  # what would restore the initial margin
    deadline: float


class Outlook:
    """The half of a view that cannot trade. Forecasts are made from it, while every portfolio is frozen."""

    __slots__ = ("_account", "_exchange", "_grid", "_mechanism", "_seat")

    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._account = seat.account
        self._exchange = seat.world.exchange
        self._mechanism = seat.world.mechanism
        self._grid = seat.world.exchange.grid

    @property
    def name(self) -> str:
        return self._seat.name

    @property
    def step(self) -> int:
        """The step whose outcome comes next, from 1."""
        return self._exchange.step

    @property
    def outcomes(self) -> tuple[Label, ...]:
        return self._exchange.tree.outcomes

    @property
    def horizon(self) -> int:
        return self._exchange.tree.horizon

    @property
    def tick(self) -> float:
        return self._grid.tick

    @property
    def lot(self) -> float:
        return self._grid.lot

    @property
    def history(self) -> Integers:
        """The outcomes so far, as indices into `outcomes`."""
        return self._seat.world.history

    @property
    def last_outcome(self) -> Label | None:
        return self.outcomes[self.history[-1]] if len(self.history) else None

    @property
    def rng(self) -> np.random.Generator:
        """The agent's own numpy stream."""
        return self._seat.rng

    @property
    def random(self) -> random.Random:
        """The agent's own standard-library stream, which is quicker for single draws."""
        return self._seat.random

    @property
    def cash(self) -> float:
        return self._exchange.cash(self._account)

    @property
    def free_collateral(self) -> float:
        return self._exchange.free_collateral(self._account)

    @property
    def reserve(self) -> float:
        """The agent's money outside the exchange."""
        return float(self._seat.reserve)

    @property
    def margin_call(self) -> MarginCall | None:
        deadline = self._seat.world.desk.deadlines.get(self._account)
        return None if deadline is None else MarginCall(max(0.0, -self.free_collateral), deadline / TIME_A_STEP)

    @property
    def time(self) -> float:
        """In steps: step n runs from time n to just before n + 1."""
        return self._exchange.time / TIME_A_STEP

    @property
    def last_refusal(self) -> Rejected | None:
        return self._seat.last_refusal

    def contract(self, *prefix: Label) -> int:
        """The id of the contract on these next outcomes."""
        return self._exchange.contract(*prefix)

    def contracts(self, length: int = 1) -> range:
        """The ids of all contracts on the next `length` outcomes."""
        return self._exchange.contracts(length)

    def prefix(self, contract: int) -> tuple[Label, ...]:
        return self._exchange.prefix(contract)

    def bid(self, contract: int) -> float | None:
        price = self._mechanism.best(contract, BUY)
        return None if price is None else price / self._grid.ticks

    def ask(self, contract: int) -> float | None:
        price = self._mechanism.best(contract, SELL)
        return None if price is None else price / self._grid.ticks

    def book(self, contract: int, side: int, levels: int = 10) -> list[tuple[float, float]]:
        """(price, quantity) for the best levels of the bids (BUY) or the asks (SELL)."""
        depth = self._mechanism.depth(contract, side, levels)
        return [(price / self._grid.ticks, lots * self._grid.lot) for price, lots in depth]

    def prices(self, forecaster: str | None = None) -> Floats:
        """A forecaster's announced probability for every contract, in tree order."""
        forecasts = self._seat.world.forecasts
        name = forecaster or self._seat.forecaster
        if name is None or name not in forecasts:
            raise ValueError(f"no forecast by {name or 'anyone'}; {suggest(name, forecasts)}")
        return forecasts[name].prices

    def forecast(self, contract: int, forecaster: str | None = None) -> float:
        """A forecaster's announced probability for one contract."""
        return float(self.prices(forecaster)[self._seat.world.index(contract)])

    def position(self, contract: int) -> float:
        return self._exchange.position(self._account, contract) * self._grid.lot

    def positions(self) -> dict[int, float]:
        return {key: lots * self._grid.lot for key, lots in self._exchange.positions(self._account).items()}

    def orders(self) -> list[Order]:
        """The agent's resting orders, oldest first."""
        return [
            Order(each.id, each.contract, each.side, each.price / self._grid.ticks, each.quantity * self._grid.lot)
            for each in self._exchange.open_orders(self._account)
        ]
