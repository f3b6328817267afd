"""Sceptics."""

from dataclasses import dataclass, field
from itertools import product
from typing import Annotated

import numpy as np
from msgspec import Meta

from exchange import Count, Model, Positive, Sceptic, Situation
from exchange.arrays import Floats
from exchange.theory.distortions import SHIFTS, SLOPES, distort, tilts
from exchange.theory.kelly import log_optimal
from exchange.theory.learners import LATELY, SIZES, Learners, cells, corrected, tracked

from .limits import MAX_MIXED_OUTCOMES


def kelly_targets(situation: Situation, belief: Floats, fraction: float = 1.0) -> Floats:
    """A fractional bettor sets the rest of its capital aside, and is log-optimal with `fraction` of it."""
    aside = 1 - fraction
    return situation.holdings + log_optimal(
        belief,
        situation.wealth - aside,
        situation.bid_levels,
        situation.ask_levels,
        len(situation.outcomes),
        max(0.0, situation.floor - aside),
    )


@dataclass(kw_only=True, eq=False)
class Kelly(Sceptic):
    """Maximises expected log wealth `lookahead` steps ahead, given the books and its holdings (Kelly 1956)."""

    belief: Model
    fraction: Annotated[float, Meta(gt=0, le=1)] = 1.0

    def targets(self, situation: Situation) -> Floats:
        if not self.belief.ready(situation.history):
            return situation.holdings
        return kelly_targets(situation, situation.posterior(self.belief), self.fraction)


class Learner(Sceptic):
    """Bets Kelly on the next outcome, with a belief that it learns from the forecaster's own record."""

    def __init__(self) -> None:
        self.pending: tuple[int, Floats] | None = None  # the index of an outcome to come, and its latest forecast

    def targets(self, situation: Situation) -> Floats:
        history, forecast = situation.history, situation.forecast[: len(situation.outcomes)].clip(1e-300)
        if self.pending is not None and self.pending[0] < len(history):
            self.learn(self.pending[1], int(history[self.pending[0]]))
        self.pending = len(history), forecast
        belief = self.believe(forecast, int(history[-1]) if len(history) else None)
        return kelly_targets(situation, belief.repeat(situation.layout.leaves // len(belief)) * self._rest(situation))

    def _rest(self, situation: Situation) -> Floats:
        """About later steps it agrees with the forecaster."""
        leaves = situation.forecast[situation.layout.levels[-1]].clip(1e-300).reshape(len(situation.outcomes), -1)
        return np.ravel(leaves / leaves.sum(axis=1, keepdims=True))

    def believe(self, forecast: Floats, last: int | None) -> Floats:
        raise NotImplementedError

    def learn(self, forecast: Floats, outcome: int) -> None:
        raise NotImplementedError


class Mixture(Learner):
    """Needs no belief and no tuning: a Bayesian mixture of ways in which the forecast could be off (Robbins 1970).

    Half its capital is on experts who stretch the log odds, favour one outcome, and favour a repeat of the last. The
    other half is on the audit's `learners`. At one price its capital is the total of theirs.
    """

    def __init__(self, learners: bool = True) -> None:
        super().__init__()
        self.learns = learners
        self.log_weights: Floats | None = None

    def check_tree(self, arity: int, horizon: int) -> None:
        if arity > MAX_MIXED_OUTCOMES:
            raise ValueError(f"the mixture takes {MAX_MIXED_OUTCOMES} outcomes at most; use calibration or kelly")

    def believe(self, forecast: Floats, last: int | None) -> Floats:
        each, said = np.eye(len(forecast)), tracked(forecast[:, None])
        if self.log_weights is None:
            experts = list(product(SLOPES, tilts(len(forecast)), (0.0, *SHIFTS)))
            self.slopes, self.tilts, self.repeats = (np.vstack(column) for column in zip(*experts, strict=True))
            self.learners, self.past = Learners(len(said)), np.zeros((2, len(said), 0))  # forecasts and payoffs
            shares = np.full(len(SIZES) if self.learns else 0, np.log(len(experts) / len(SIZES)))
            self.log_weights = np.concatenate([np.zeros(len(experts)), shares])
        self.beliefs = distort(forecast, self.slopes, self.tilts + (0 if last is None else self.repeats * each[last]))
        if self.learns:
            self.cells = cells(said, self.past[0], self.past[1], np.array([self.past.shape[2]]))
            learnt = corrected(forecast[:, None], self.learners.errors(self.cells))
            self.beliefs = np.vstack([self.beliefs, learnt[:, :, 0].T])
        weights = np.exp(self.log_weights - self.log_weights.max())
        belief: Floats = weights @ self.beliefs / weights.sum()
        return belief

    def learn(self, forecast: Floats, outcome: int) -> None:
        assert self.log_weights is not None
        self.log_weights += np.log(self.beliefs[:, outcome].clip(1e-300))
        if self.learns:
            said, paid = tracked(forecast[:, None]), tracked(np.eye(len(forecast))[:, outcome, None])
            self.learners.learn(self.cells, said, paid)
            self.past = np.concatenate([self.past[:, :, 1 - LATELY :], [said, paid]], axis=2)


class Calibration(Learner):
    """Sorts forecasts into `bins`, and bets that each bin's past error will go on (Dawid 1982).

    `prior` is the number of forecasts that count as having been right to begin with.
    """

    def __init__(self, bins: Annotated[Count, Meta(le=1000)] = 10, prior: Positive = 10.0) -> None:
        super().__init__()
        self.bins, self.prior = bins, prior
        self.record: dict[tuple[int, int], tuple[float, float]] = {}  # by outcome and bin: happened, and expected

    def believe(self, forecast: Floats, last: int | None) -> Floats:
        records = np.array([self.record.get(key, (0.0, 0.0)) for key in self._keys(forecast)])
        weights = forecast * (records[:, 0] + self.prior * forecast) / (records[:, 1] + self.prior * forecast)
        belief: Floats = weights / weights.sum()
        return belief

    def learn(self, forecast: Floats, outcome: int) -> None:
        for key in self._keys(forecast):
            happened, expected = self.record.get(key, (0.0, 0.0))
            self.record[key] = happened + (key[0] == outcome), expected + forecast[key[0]]

    def _keys(self, forecast: Floats) -> list[tuple[int, int]]:
        return [(outcome, min(int(chance * self.bins), self.bins - 1)) for outcome, chance in enumerate(forecast)]


@dataclass(kw_only=True, eq=False)
class Revision(Sceptic):
    """Buys an outcome two steps ahead, and sells it after the forecast is revised (Vovk 2024, Protocol 3.3).

    It splits its capital, as Cover (1991) does, among outcomes and stakes, so it comes to back what has paid.
    """

    STAKES = np.array([0.0, 0.1, 0.25, 0.5, 0.999])[:, None]  # not quite all, which leaves room to round to lots
    lookahead: Annotated[int, Meta(ge=2, le=2)] = 2
    weights: Floats | None = field(default=None, init=False)  # by stake and outcome
    bought: tuple[int, Floats] | None = field(default=None, init=False)  # when, and each contract's count per stake

    def targets(self, situation: Situation) -> Floats:
        arity, history = len(situation.outcomes), situation.history
        if self.weights is None:
            self.weights = np.ones((len(self.STAKES), arity))
        if self.bought is not None and self.bought[0] == len(history):
            return situation.holdings
        if self.bought is not None and self.bought[0] == len(history) - 1:
            self.weights *= 1 - self.STAKES + self.STAKES * self.bought[1][history[-1]] * situation.bids[:arity]
            self.weights /= self.weights.sum()
        counts = situation.forecast[:arity, None] / situation.asks[arity:].reshape(arity, arity)
        self.bought = len(history), counts
        stakes = (self.weights * self.STAKES).sum(axis=0) / self.weights.sum()
        held = situation.holdings
        realisable = situation.cash + held @ np.where(held >= 0, situation.bids, situation.asks.clip(max=1))
        return np.concatenate([np.zeros(arity), (realisable * counts * stakes).ravel()])
