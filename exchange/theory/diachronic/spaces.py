"""The measure-theoretic picture of D: Proposition 2.4, section 4 and the linear programme of A.2."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linprog

from ...arrays import Floats, Integers
from ..moves import choice, count, measure, vector
from .protocols import Play, Sceptic, play_tickets, scripted


@dataclass(frozen=True)
class Space:
    """A finite filtered probability space. Each array has a row for each sample point.

    F_0 is trivial, and F_n knows the first n columns of `outcomes` and of `signals`: the news that comes with
    each outcome, which the protocol does not record.
    """

    arity: int
    probabilities: Floats
    outcomes: Integers
    signals: Integers

    def __post_init__(self) -> None:
        if self.outcomes.ndim != 2 or self.outcomes.shape != self.signals.shape:
            raise ValueError("outcomes and signals must each have a row for each point and a column for each step")
        measure(self.probabilities, len(self.outcomes), "the points' probabilities")

    def atom(self, point: int, known: int) -> Integers:
        """The points that F_known cannot tell from this one."""
        same = (self.outcomes == self.outcomes[point]) & (self.signals == self.signals[point])
        return np.flatnonzero(same[:, :known].all(axis=1))

    def forecast(self, point: int, known: int) -> Floats:
        """The probabilities of the remaining outcomes, given F_known (equation 10)."""
        atom, shape = self.atom(point, known), (self.arity,) * (self.outcomes.shape[1] - known)
        paths = np.ravel_multi_index(tuple(self.outcomes[atom, known:].T), shape)
        mass = np.bincount(paths, self.probabilities[atom], self.arity ** len(shape))
        return np.asarray(mass / mass.sum(), np.float64)

    def play(self, point: int, sceptic: Sceptic) -> Play:
        """Protocol 3.1 as it unfolds at one sample point."""
        path = self.outcomes[point]
        return play_tickets(
            self.arity, len(path), lambda history, _: self.forecast(point, len(history)), sceptic, scripted(path)
        )

    def drift(self, process: Floats) -> Floats:
        """E(S_n | F_n-1) - S_n-1 at each point and step, from S_0 to S_N at each point. A martingale's is 0."""
        changes = np.diff(process, axis=1)
        drift = np.empty_like(changes)
        for point, known in np.ndindex(changes.shape):
            atom = self.atom(point, known)
            drift[point, known] = np.average(changes[atom, known], weights=self.probabilities[atom])
        return drift


def as_conditioning(arity: int, forecasts: Sequence[ArrayLike], outcomes: Sequence[int]) -> tuple[Space, int]:
    """Proposition 2.4: a space, and a point of it at which conditioning gives these forecasts and outcomes.

    The signal stays 1 for as long as the play is the given one. At each step it survives with half the greatest
    probability that leaves room, inside the old forecast, for the new one (A.1).
    """
    steps = count(len(outcomes), "the number of outcomes")
    if len(forecasts) != steps:
        raise ValueError(f"there must be a forecast for each of the {steps} outcomes; got {len(forecasts)}")
    path = tuple(choice(outcome, arity, "an outcome") for outcome in outcomes)
    given = [measure(each, arity ** (steps - n), f"forecast {n + 1}") for n, each in enumerate(forecasts)]
    masses, paths, signals = [], [], []
    mass = given[0].copy()
    for step in range(steps):
        staying = np.zeros(0)
        if step + 1 < steps:
            room = mass.reshape(arity, -1)[path[step]]
            staying = given[step + 1] * (room / given[step + 1]).min() / 2
            room -= staying
        masses.append(mass)
        paths += [path[:step] + rest for rest in product(range(arity), repeat=steps - step)]
        signals += [np.arange(steps) < step] * len(mass)
        mass = staying
    space = Space(arity, np.concatenate(masses), np.array(paths), np.array(signals, np.int64))
    return space, len(paths) - arity + path[-1]


def superhedge(
    forecast: ArrayLike, revisions: Sequence[Sequence[ArrayLike]], values: Sequence[Sequence[float]]
) -> tuple[Floats, float]:
    """The cheapest tickets worth `values[y][r]` after outcome y and the forecast `revisions[y][r]`, and their price.

    This is programme 35, with no ticket held short: otherwise a revision that is not listed could put Sceptic in
    debt. The price is at most 1 if the values are the first step of a visible test supermartingale: a function of the
    players' moves that is a test supermartingale in every finite space (Theorem 4.2). Being one in a single space is
    not enough, since Forecaster may revise as he would in any other.
    """
    arity = count(len(revisions), "the number of outcomes with revisions", 2)
    if len(values) != arity or np.size(forecast) % arity or not all(map(len, revisions)):
        raise ValueError("every next outcome needs its share of the forecast, a revision or more, and their values")
    prices = measure(forecast, np.size(forecast), "the forecast")
    tickets = []
    for costs, listed, wanted in zip(prices.reshape(arity, -1), revisions, values, strict=True):
        worth = np.array([measure(each, len(costs), "a revision") for each in listed])
        solved = linprog(costs / costs.sum(), A_ub=-worth, b_ub=-vector(wanted, len(worth), "an outcome's values"))
        if not solved.success:
            raise ValueError(f"the linear programme has no solution: {solved.message}")
        tickets.append(solved.x)
    portfolio: Floats = np.concatenate(tickets)
    return portfolio, float(portfolio @ prices)
