"""Models of the outcomes: each can be Reality, a forecaster's model or a sceptic's belief."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from exchange import Model
from exchange.errors import SettingError, suggest
from exchange.sim.agent import Positive, Probability
from exchange.theory.layout import Floats, Integers

MAX_CONTEXTS = 2**20


def distribution(key: str, given: Sequence[float], outcomes: Sequence[str]) -> Floats:
    """Checks that a setting has a probability for each outcome."""
    if len(given) != len(outcomes):
        raise SettingError(key, f"needs {len(outcomes)} probabilities, one for each outcome, and has {len(given)}")
    if not abs(sum(given) - 1) <= 1e-9:
        raise SettingError(key, f"the probabilities sum to {sum(given):.12g}, and must sum to 1")
    return np.array([probability / sum(given) for probability in given])


class IID(Model):
    """Independent outcomes with fixed probabilities."""

    def __init__(self, outcomes: Sequence[str], probabilities: list[Probability]) -> None:
        self.forecasts = [distribution("probabilities", probabilities, outcomes)]

    def forecast(self, history: Integers, horizon: int) -> Floats:
        while len(self.forecasts) < horizon:
            self.forecasts.append(np.outer(self.forecasts[-1], self.forecasts[0]).ravel())
        return self.forecasts[horizon - 1].copy()


class Markov(Model):
    """A Markov chain: given as `transitions`, or else learnt online from counts that start at `prior`.

    A context is the last `order` outcomes, and rows of `transitions` follow the contexts with the latest
    outcome varying fastest. Until there is a whole context, outcomes are equally likely.
    """

    def __init__(
        self,
        outcomes: Sequence[str],
        transitions: list[list[Probability]] | None = None,
        order: Annotated[int, Meta(ge=0, le=20)] | None = None,
        prior: Positive | None = None,
        start: list[str] | None = None,
    ) -> None:
        self.arity = arity = len(outcomes)
        if order is None:
            order = round(np.log(len(transitions)) / np.log(arity)) if transitions else 1
        self.order = order
        self.contexts: int = arity**order
        if self.contexts > MAX_CONTEXTS:
            raise SettingError("order", f"gives {self.contexts:,} contexts; the most is {MAX_CONTEXTS:,}")
        self.learns = transitions is None
        if transitions is None:
            self.counts = np.full((self.contexts, arity), prior or 0.5)
            self.rows = self.counts / self.counts.sum(axis=1, keepdims=True)
        elif prior is not None:
            raise SettingError("prior", "only a learnt chain has a prior; remove it or `transitions`")
        elif len(transitions) != self.contexts:
            problem = f"order {order} needs {self.contexts} rows, one for each context; got {len(transitions)}"
            raise SettingError("transitions", problem)
        else:
            self.rows = np.array(
                [distribution(f"transitions[{i}]", row, outcomes) for i, row in enumerate(transitions)]
            )
        self.context = self.known = self.seen = 0
        if start is not None and len(start) != order:
            raise SettingError("start", f"needs the {order} outcomes before step 1, and has {len(start)}")
        for label in start or []:
            if label not in outcomes:
                raise SettingError("start", f"unknown outcome {label!r}; {suggest(label, outcomes)}")
            self._observe(outcomes.index(label))

    def ready(self, history: Integers) -> bool:
        self._catch_up(history)
        return not self.learns or self.known >= self.order

    def forecast(self, history: Integers, horizon: int) -> Floats:
        """Several steps ahead, a learnt chain uses today's estimates throughout."""
        self._catch_up(history)
        forecast = np.ones(1)
        for ahead in range(horizon):
            if self.known + ahead < self.order:
                forecast = forecast.repeat(self.arity) / self.arity
            else:
                # The contexts after `ahead` more outcomes are consecutive, and repeat once ahead > order.
                first = self.context * len(forecast) % self.contexts
                rows = self.rows[first : first + len(forecast)]
                forecast = (forecast.reshape(-1, len(rows), 1) * rows).ravel()
        return forecast

    def _catch_up(self, history: Integers) -> None:
        if len(history) < self.seen:
            raise ValueError("a Markov model follows one growing history; make a new one for another")
        for outcome in history[self.seen :].tolist():
            self._observe(outcome)
        self.seen = len(history)

    def _observe(self, outcome: int) -> None:
        if self.learns and self.known >= self.order:
            counts = self.counts[self.context]
            counts[outcome] += 1
            self.rows[self.context] = counts / counts.sum()
        self.context = (self.context * self.arity + outcome) % self.contexts
        self.known += 1
