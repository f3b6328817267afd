"""The interfaces that users implement: Model, Agent, Forecaster, Sceptic and Population."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike

from ..theory.layout import Floats, Integers, Layout, inside, is_measure, numbers

if TYPE_CHECKING:
    from .crowd import CrowdView
    from .outlook import Outlook
    from .situation import Situation
    from .view import View

Probability = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e18)]
Count = Annotated[int, Meta(ge=1)]


class Reality(ABC):
    """A source of outcomes. Outcomes are numbered from 0 in the market's order."""

    steps: int | None = None  # how many it has, if they run out
    flaw: Exception | None = None  # what is wrong with the outcome after those, if it could not be read

    @abstractmethod
    def draw(self, history: Integers, arity: int, rng: np.random.Generator) -> int:
        """The next outcome, below `arity`."""


class Model(Reality):
    """Probabilities for what comes next. A model can be Reality, a forecaster's model or a sceptic's belief."""

    @abstractmethod
    def forecast(self, history: Integers, horizon: int) -> ArrayLike:
        """A probability for each sequence of the next `horizon` outcomes, the last varying fastest."""

    def probabilities(self, history: Integers, arity: int, horizon: int) -> Floats:
        """The forecast, checked."""
        what = f"{type(self).__name__}'s forecast for horizon {horizon}"
        forecast = numbers(self.forecast(history, horizon), arity**horizon, what)
        if not is_measure(forecast):
            raise ValueError(f"{what} must be probabilities that sum to 1; got {forecast}")
        return forecast

    def ready(self, history: Integers) -> bool:
        """Whether the model has seen enough to be worth betting on."""
        return True

    def draw(self, history: Integers, arity: int, rng: np.random.Generator) -> int:
        cumulative = self.probabilities(history, arity, 1).cumsum()
        return int(cumulative.searchsorted(rng.random() * cumulative[-1], side="right"))


class Agent(ABC):
    """A trader."""

    wake_on: ClassVar[tuple[str, ...]] = ()  # events that wake it, unless the scenario says otherwise
    sceptic: ClassVar[bool] = False  # whether evidence is kept for it, likewise

    @abstractmethod
    def act(self, view: View) -> None:
        """Look at the market, and place or cancel orders."""

    def on_margin_call(self, view: View) -> None:
        """By default, meet the call from the reserve if that is enough."""
        if (call := view.margin_call) is not None and call.amount <= view.reserve:
            view.deposit(call.amount)


class Vacant(Agent):
    """Holds a remote seat that names no kind."""

    def act(self, view: View) -> None:
        """It does nothing."""


class NoForecast(Exception):
    """A forecaster that is elsewhere did not answer."""


def checked_forecast(given: object, tree: Layout) -> Floats:
    return numbers(given, tree.leaves, "a forecast (a probability for each path)")


@dataclass(kw_only=True, eq=False)
class Forecaster(Agent):
    """Announces a forecast, and quotes every contract around it."""

    wake_on: ClassVar[tuple[str, ...]] = ("news",)

    spread: Probability = 0.0  # ask minus bid
    size: Positive | None = None  # contracts in each quote; by default, more than any sceptic can use

    @abstractmethod
    def forecast(self, view: Outlook) -> ArrayLike:
        """A probability for each sequence of the next `view.horizon` outcomes, the last varying fastest."""

    def act(self, view: View) -> None:
        prices = view.prices()
        view.quote(prices - self.spread / 2, prices + self.spread / 2, self.size)


class Replay(Forecaster):
    """Quotes a history of bids and asks on one event, a row after another, all within the run's one step."""

    def __init__(self, times: ArrayLike, bids: Floats, asks: Floats, closes: Floats | None, rest: int | None) -> None:
        """A row for each time and a column for each outcome. No bid is 0, and no ask is 1.

        `closes` are the past trades that the quotes were made from, if any. `rest` is the outcome with no record.
        """
        super().__init__()
        self.times, self.bids, self.asks = np.asarray(times), bids, asks
        self.closes, self.rest = closes, rest
        self.row = 0  # the simulator moves it on
        self.orders = bids, asks  # what it sends, which the simulator fits to the market

    def recorded(self, rows: int | slice) -> tuple[Floats, Floats]:
        """The quotes at one row or at several, with the spread."""
        return (self.bids[rows] - self.spread / 2).clip(min=0), (self.asks[rows] + self.spread / 2).clip(max=1)

    def forecast(self, view: Outlook) -> Floats:
        """A point inside the quotes, at which agents' accounts are valued. No evidence rests on it."""
        return inside(self.bids[self.row], self.asks[self.row])

    def act(self, view: View) -> None:
        bids, asks = self.orders
        view.quote(bids[self.row], asks[self.row], self.size)


@dataclass(kw_only=True, eq=False)
class Sceptic(Agent):
    """Bets against a forecaster. The same rule runs on the exchange and in the ideal market."""

    wake_on: ClassVar[tuple[str, ...]] = ("news",)
    sceptic: ClassVar[bool] = True

    lookahead: Count = 1  # it trades the contracts on the next 1 to `lookahead` outcomes

    @abstractmethod
    def targets(self, situation: Situation) -> ArrayLike:
        """The positions to hold, in tree order, in contracts per unit of capital."""

    def act(self, view: View) -> None:
        view.rebalance(self.targets, self.lookahead)


class Population(ABC):
    """Many traders with an account each, who act together through numpy. The scenario's `count` is its size."""

    wake_on: ClassVar[tuple[str, ...]] = ()
    sceptic: ClassVar[bool] = False

    @abstractmethod
    def act(self, view: CrowdView) -> None:
        """Look at the market, and place or cancel arrays of orders."""
