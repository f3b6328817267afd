"""Strategies for Sceptic, and for the Reality who helps or hinders him, from R."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats
from ..moves import IllegalMove, count, log, measure
from .games import BinarySceptic, FiniteSceptic, Mixture

RATES = np.array([sign * 0.5**power for power in range(1, 13) for sign in (1, -1)])


class Past(NamedTuple):
    forecasts: list[float]
    outcomes: list[int]


Rule = Callable[[Past, float], float]  # 1 selects the round and 0 skips it; a weight between selects it in part
Rounds = tuple[tuple[float, int], ...]  # (forecast, outcome) pairs


def spoiler(forecast: float, stake: float) -> int:
    """Theorem 1's Reality, against whom no bet wins."""
    return int(stake <= 0)


def contrarian(forecast: float, stake: float = 0.0) -> int:
    """The Reality of Theorem 2 and section 5.2, who takes the less likely outcome."""
    return int(forecast < 0.5)


def blind_contrarian(mixture: Mixture[float]) -> int:
    """The same adversary in Game II, where she has only the mixture to go by."""
    return int(sum(chance for forecast, chance in zip(*mixture, strict=True) if forecast < 0.5) > 0.5)


class Doubler(BinarySceptic):
    """Theorem 2's sceptic, whose capital doubles whenever the less likely outcome comes."""

    def stake(self, forecast: float) -> float:
        return 1 / (1 - forecast) if forecast < 0.5 else -1 / forecast


class Accounts:
    """Capital divided among accounts that never pay one another. Logarithms let one that is far behind recover."""

    def __init__(self, weights: Floats) -> None:
        self.logs = np.array([log(weight) for weight in weights.tolist()])
        self.shares = weights

    def grow(self, log_factors: ArrayLike) -> None:
        self.logs += log_factors
        if (best := self.logs.max()) > -math.inf:
            shares = np.exp(self.logs - best)
            self.shares = shares / shares.sum()


class Average(BinarySceptic):
    """Proposition 1: his capital is the weighted average of the members' capitals. By default the weights are even.

    So each member's stake counts by its present share of the capital, and not by its first weight.
    """

    def __init__(self, members: Sequence[BinarySceptic], weights: ArrayLike | None = None) -> None:
        size = count(len(members), "the number of sceptics")
        if len(set(map(id, members))) < size:
            raise ValueError("one sceptic is listed twice, and would learn each round twice; give it more weight")
        self.members = list(members)
        even = np.full(size, 1 / size)
        self.accounts = Accounts(measure(even if weights is None else weights, size, "weights", positive=False))
        self.shares: list[float] = self.accounts.shares.tolist()

    def stake(self, forecast: float) -> float:
        total = 0.0
        for share, member in zip(self.shares, self.members, strict=True):
            total += share * member.stake(forecast)
        return total

    def update(self, forecast: float, outcome: int) -> None:
        self.accounts.grow([log(member.factors(forecast)[outcome]) for member in self.members])
        self.shares = self.accounts.shares.tolist()
        for member in self.members:
            member.update(forecast, outcome)


class LargeNumbers(BinarySceptic):
    """Gets rich unless x - p averages out over the rounds that a rule selects (equations 4 and 6).

    He is the average of the fixed stakes +-1/2 to +-1/4096, so he finds any lasting bias above 1/4096. After n
    selected rounds whose errors sum to s, ln K >= c |s| - c^2 n - ln 24 for each of those sizes c.
    """

    def __init__(self, rule: Rule = lambda past, forecast: 1.0) -> None:
        self.rule = rule
        self.past = Past([], [])
        self.accounts = Accounts(np.full(len(RATES), 1 / len(RATES)))
        self.rate = 0.0

    def stake(self, forecast: float) -> float:
        return self.rate * self.rule(self.past, forecast)

    def update(self, forecast: float, outcome: int) -> None:
        if weight := self.rule(self.past, forecast):
            if not 0 <= weight <= 1:
                raise IllegalMove(f"a selection rule must give a weight from 0 to 1; got {weight}")
            self.accounts.grow(np.log1p(RATES * (weight * (outcome - forecast))))
            self.rate = float(self.accounts.shares @ RATES)
        self.past.forecasts.append(forecast)
        self.past.outcomes.append(outcome)


def calibration(rules: Sequence[Rule]) -> Average:
    """The sceptic in the proof of Theorem 5, who tests calibration under each rule."""
    return Average([LargeNumbers(rule) for rule in rules])


def bins(number: int) -> list[Rule]:
    """Section 5.2's rules: equal intervals of forecasts, each with its lower end, and the last with 1 too."""

    def rule(low: float, high: float) -> Rule:
        return lambda past, forecast: low <= forecast < high

    edges = [place / number for place in range(count(number, "the number of bins"))]
    return [rule(low, high) for low, high in zip(edges, [*edges[1:], math.inf], strict=True)]


def tents(number: int) -> list[Rule]:
    """Continuous bins: weights that peak at evenly spaced forecasts from 0 to 1, and add up to 1."""

    def rule(peak: int) -> Rule:
        return lambda past, forecast: max(0.0, 1 - abs(forecast * (number - 1) - peak))

    return [rule(peak) for peak in range(count(number, "the number of tents", 2))]


class EachOutcome(FiniteSceptic):
    """For a larger alphabet: the even average of binary sceptics, each of whom bets on whether his outcome comes."""

    def __init__(self, members: Sequence[BinarySceptic]) -> None:
        self.arity = count(len(members), "the number of sceptics", 2)
        self.members = list(members)
        self.accounts = Accounts(np.full(self.arity, 1 / self.arity))

    def tickets(self, forecast: Floats) -> ArrayLike:
        stakes = [member.stake(chance) for member, chance in zip(self.members, forecast.tolist(), strict=True)]
        return [share * stake for share, stake in zip(self.accounts.shares.tolist(), stakes, strict=True)]

    def update(self, forecast: Floats, outcome: int) -> None:
        log_factors = []
        for own, (member, chance) in enumerate(zip(self.members, forecast.tolist(), strict=True)):
            log_factors.append(log(member.factors(chance)[own == outcome]))
            member.update(chance, int(own == outcome))
        self.accounts.grow(log_factors)


class FromTest(BinarySceptic):
    """Appendix B: by backward induction, a sceptic who has at least 1 / `size` whenever a test rejects.

    `size` is the test's greatest chance of rejecting a true forecaster on the grid. It takes (2 |grid|) ** rounds
    calls of `rejects`.
    """

    def __init__(self, rejects: Callable[[Rounds], bool], grid: Sequence[float], rounds: int) -> None:
        if not len(grid) or not all(0 <= forecast <= 1 for forecast in grid):
            raise ValueError(f"the grid must be forecasts from 0 to 1; got {grid}")
        if (2 * len(grid)) ** count(rounds, "rounds") > 5_000_000:
            raise ValueError(f"{rounds} rounds on {len(grid)} forecasts make over 5,000,000 plays")

        @cache
        def value(past: Rounds) -> float:
            if len(past) == rounds:
                return float(bool(rejects(past)))
            return max(p * value((*past, (p, 1))) + (1 - p) * value((*past, (p, 0))) for p in grid)

        self.value = value
        self.grid = frozenset(grid)
        self.rounds = rounds
        self.past: Rounds = ()
        self.size = self.funds = value(())
        if not self.size:
            raise ValueError("the test never rejects a true forecaster, so 1 / size is infinite")

    def stake(self, forecast: float) -> float:
        if forecast not in self.grid:
            raise IllegalMove(f"the forecast {forecast} is not on the test's grid")
        if len(self.past) >= self.rounds or self.funds <= 0:
            return 0.0
        return (self.value((*self.past, (forecast, 1))) - self.value((*self.past, (forecast, 0)))) / self.funds

    def update(self, forecast: float, outcome: int) -> None:
        self.funds *= self.factors(forecast)[outcome]
        self.past = (*self.past, (forecast, outcome))
        if len(self.past) <= self.rounds:  # only rounding could leave him short of the value
            self.funds = max(self.funds, self.value(self.past))
