"""What an agent knows beyond the outcomes, and how that changes a model's forecast."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Integers
from .model import Model


class Signal(NamedTuple):
    """Names the outcome of `step` with probability `accuracy`, and otherwise one of the others at random."""

    time: float
    step: int
    outcome: Any  # an index into the market's outcomes; an array of them, for a population's private news
    accuracy: float


def posterior(model: Model, history: Integers, arity: int, horizon: int, signals: Sequence[Signal]) -> Floats:
    """The model's forecast for the next `horizon` outcomes, updated by Bayes' rule on the signals."""
    if isinstance(model, dict):
        raise TypeError("a model is needed, not a table: annotate the constructor's parameter as exchange.Model")
    if not signals:
        return model.probabilities(history, arity, horizon)
    reach = max(horizon, *(signal.step - len(history) for signal in signals))
    prior = model.probabilities(history, arity, reach)
    joint = prior.copy()
    for signal in signals:
        if np.ndim(signal.outcome):
            raise ValueError("the members of a population have their own signals, so there is no one posterior")
        likelihood = np.full((arity, 1), (1 - signal.accuracy) / (arity - 1))
        likelihood[signal.outcome] = signal.accuracy
        joint.reshape(arity ** (signal.step - len(history) - 1), arity, -1)[:] *= likelihood
    # News that the model thinks impossible leaves it as it was.
    joint = joint / joint.sum() if joint.any() else prior
    marginal: Floats = joint.reshape(arity**horizon, -1).sum(axis=1)
    return marginal
