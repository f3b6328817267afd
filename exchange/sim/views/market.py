"""What any agent can see of the market, in probabilities, contracts and currency."""

import random
from itertools import islice
from typing import Any, Final, SupportsFloat, SupportsIndex

import numpy as np

from ...arrays import Floats, Integers
from ...core.codes import BUY, SELL
from ...core.exchange import Exchange
from ...core.grid import Grid
from ...core.refusals import Rejected
from ...core.tree import Label
from ...errors import suggest
from ...theory.layout import Layout
from ...venue.mechanism import Mechanism
from ..model import Model
from ..rounding import TIME_A_STEP, to_ticks
from ..seat import Seat
from ..signals import Signal, posterior
from ..tape import Trade

Id = Any  # of a contract or an order: any integer, numpy's included


class Public:
    """The books, the trades, the forecasts and the agent's news: all but its account."""

    def __init__(self, seat: Seat) -> None:
        exchange = seat.world.exchange
        self._seat: Final = seat
        self._exchange: Final[Exchange] = exchange
        self._grid: Final[Grid] = exchange.grid
        self._mechanism: Final[Mechanism] = seat.world.mechanism
        self._random: random.Random | None = None

    @property
    def name(self) -> str:
        return self._seat.name

    @property
    def step(self) -> int:
        """The step whose outcome comes next, from 1."""
        return self._exchange.step

    @property
    def time(self) -> float:
        """In steps: step n runs from time n to just before n + 1."""
        return self._exchange.time / TIME_A_STEP

    @property
    def woken_by(self) -> tuple[str, ...]:
        return self._seat.woken_by

    @property
    def outcomes(self) -> tuple[Label, ...]:
        return self._exchange.tree.outcomes

    @property
    def horizon(self) -> int:
        return self._exchange.tree.horizon

    @property
    def layout(self) -> Layout:
        """Converts between arrays in tree order and arrays of leaves."""
        return self._seat.world.layout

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
    def path(self) -> list[Label]:
        """The outcomes so far, as labels."""
        return self._exchange.path

    @property
    def last_outcome(self) -> Label | None:
        path = self._exchange.tree.path
        return self.outcomes[path[-1]] if path else None

    @property
    def news(self) -> tuple[Signal, ...]:
        """The signals that the agent has had about outcomes still to come."""
        return self._seat.signals

    @property
    def rng(self) -> np.random.Generator:
        """The agent's own numpy stream."""
        return self._seat.rng

    @property
    def random(self) -> random.Random:
        """The agent's own standard-library stream, which is quicker for single draws."""
        if self._random is None:
            self._random = self._seat.random
        return self._random

    @property
    def last_refusal(self) -> Rejected | None:
        return self._seat.last_refusal

    def contract(self, *prefix: Label) -> int:
        """The id of the contract on these next outcomes."""
        return self._exchange.tree.contract(prefix)

    def contracts(self, length: SupportsIndex = 1) -> range:
        """The ids of all contracts on the next `length` outcomes."""
        return self._exchange.contracts(length)

    def prefix(self, contract: Id) -> tuple[Label, ...]:
        return self._exchange.prefix(contract)

    def bid(self, contract: Id) -> float | None:
        return self._best(contract, BUY)

    def ask(self, contract: Id) -> float | None:
        return self._best(contract, SELL)

    def book(self, contract: Id, side: Id, levels: SupportsIndex = 10) -> list[tuple[float, float]]:
        """(price, quantity) for the best levels of the bids (BUY) or the asks (SELL)."""
        depth = self._seat.books.depth(contract, side, levels.__index__())
        return [(price / int(self._grid.ticks), lots * self._grid.lot) for price, lots in depth]

    def trades(self, count: SupportsIndex = 10, contract: Id = None) -> list[Trade]:
        """The latest trades, oldest first, from among the last thousand in the market."""
        tape, seen = self._seat.world.tape, self._seat.seen
        tape.catch_up()
        found: list[Trade] = []
        wanted = count.__index__()
        for trade in islice(reversed(tape.trades), 0 if seen is None else tape.trade_count - seen.trade_count, None):
            if len(found) >= wanted:
                break
            if contract is None or trade.contract == contract:
                found.append(trade)
        return found[::-1]

    def taker_fee(self, price: SupportsFloat) -> float:
        """For taking one contract at a price, before rounding."""
        return self._exchange.taker_fee(to_ticks(self._grid, BUY, float(price)))

    def prices(self, forecaster: str | None = None) -> Floats:
        """A forecaster's announced probability for every contract, in tree order."""
        forecasts = self._seat.forecasts
        name = forecaster or self._seat.forecaster
        if name is None or name not in forecasts:
            raise ValueError(f"no forecast by {name or 'anyone'}; {suggest(name, forecasts)}")
        return forecasts[name].prices

    def forecast(self, contract: Id, forecaster: str | None = None) -> float | None:
        """A forecaster's announced probability for one contract; None if the market has no forecaster."""
        if forecaster is None and self._seat.forecaster is None:
            return None
        return float(self.prices(forecaster)[self._seat.world.index(contract)])

    def posterior(self, model: Model, horizon: SupportsIndex) -> Floats:
        """A model's forecast, given the outcomes so far and the agent's news."""
        return posterior(model, self.history, len(self.outcomes), horizon.__index__(), self.news)

    def _best(self, contract: Id, side: int) -> float | None:
        seen = self._seat.seen
        price = self._mechanism.best(contract, side) if seen is None else seen.best(contract, side)
        return None if price is None else price / int(self._grid.ticks)
