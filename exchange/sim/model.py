"""The interfaces for sources of outcomes and of probabilities."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Floats, Integers, is_measure, numbers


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
