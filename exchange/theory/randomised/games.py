"""The games of R, with a referee who checks each move before it takes effect.

Bets are per unit of the bettor's present capital, and capitals are kept as logarithms, so no play overflows.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats
from ..moves import IllegalMove, choice, count, log, measure, vector, wealth_after

ROUNDING = 1e-15

P = TypeVar("P")  # a forecast: the probability of 1, or an array with one for each outcome


class Sceptic(ABC, Generic[P]):
    """A declared strategy. Anyone may ask what it would do at any forecast, so asking must change nothing."""

    arity: int

    @abstractmethod
    def factors(self, forecast: P) -> Sequence[float]:
        """What each outcome would multiply his capital by. Raises IllegalMove if one is negative."""

    def update(self, forecast: P, outcome: int) -> None:
        """Called at the end of each round."""
        return


class BinarySceptic(Sceptic[float]):
    arity = 2

    @abstractmethod
    def stake(self, forecast: float) -> float:
        """S_n(p) over his capital: the contracts on 1 that he buys or, if negative, sells."""

    def factors(self, forecast: float) -> tuple[float, float]:
        if not 0 <= forecast <= 1:
            raise IllegalMove(f"a forecast must be from 0 to 1; got {forecast}")
        stake = self.stake(forecast)
        zero, one = 1 - stake * forecast, 1 + stake * (1 - forecast)
        if not (zero >= -ROUNDING and one >= -ROUNDING):
            raise IllegalMove(f"a stake of {stake} at the forecast {forecast} could take Sceptic's capital below 0")
        return max(zero, 0.0), max(one, 0.0)


class FiniteSceptic(Sceptic[Floats]):
    """A sceptic for any finite alphabet. A subclass sets `arity`."""

    @abstractmethod
    def tickets(self, forecast: Floats) -> ArrayLike:
        """The contracts on each outcome that he buys, per unit of capital."""

    def factors(self, forecast: Floats) -> list[float]:
        prices = measure(forecast, self.arity, "a forecast", positive=False)
        return list(wealth_after(1.0, vector(self.tickets(prices), self.arity, "Sceptic's tickets"), prices).tolist())


class Mixture(NamedTuple, Generic[P]):
    """P_n: a few forecasts, and the chance of each."""

    forecasts: Sequence[P]
    chances: Sequence[float]


class Randomiser(Protocol[P]):
    """Forecaster in Game II. Rounds count from 1."""

    def mix(self, sceptic: Sceptic[P], n: int) -> Mixture[P]:
        """His first move."""

    def bet(self, factors: Sequence[float], n: int) -> Sequence[float]:
        """His second: 1 + f_n / F_n-1 at each forecast, given what the outcome would do to Sceptic's capital there."""


Generator = Callable[[Sequence[float]], int]  # Random Number Generator: picks a place in a list of chances
Reality = Callable[[float, float], int]  # from the forecast and Sceptic's stake


@dataclass
class Record(Generic[P]):
    """A play so far. Each list of log capitals starts with the 0 before round 1."""

    forecasts: list[P] = field(default_factory=list)
    outcomes: list[int] = field(default_factory=list)
    log_sceptic: list[float] = field(default_factory=lambda: [0.0])
    log_forecaster: list[float] = field(default_factory=lambda: [0.0])

    def add(self, forecast: P, outcome: int, sceptic_factor: float, forecaster_factor: float = 1.0) -> None:
        self.forecasts.append(forecast)
        self.outcomes.append(outcome)
        self.log_sceptic.append(self.log_sceptic[-1] + log(sceptic_factor))
        self.log_forecaster.append(self.log_forecaster[-1] + log(forecaster_factor))


def game_one(
    forecaster: Callable[[Record[float]], float], sceptic: BinarySceptic, reality: Reality, rounds: int
) -> Record[float]:
    """Binary Forecasting Game I (section 2)."""
    record = Record[float]()
    for _ in range(count(rounds, "rounds")):
        forecast = float(forecaster(record))
        factors = sceptic.factors(forecast)
        outcome = choice(reality(forecast, factors[1] - factors[0]), 2, "Reality's move")
        sceptic.update(forecast, outcome)
        record.add(forecast, outcome, factors[outcome])
    return record


def forecasting_subgame(
    sceptic: BinarySceptic, forecaster: Callable[[BinarySceptic, int], float], reality: Reality, rounds: int
) -> Record[float]:
    """Section 3.1: Game I, but Forecaster sees Sceptic's strategy for the round, and the round's number."""
    return game_one(lambda record: forecaster(sceptic, len(record.outcomes) + 1), sceptic, reality, rounds)


def randomisation_subgame(
    forecaster: Callable[[Sequence[P]], tuple[Mixture[P], Sequence[float]]], generator: Generator, rounds: int
) -> tuple[list[P], list[float]]:
    """Section 3.2. From the draws so far, Forecaster gives a mixture, and what each draw multiplies his capital by.

    Returns the draws, and ln F from round 0.
    """
    draws: list[P] = []
    log_capital = [0.0]
    for _ in range(count(rounds, "rounds")):
        mixture, bet = forecaster(draws)
        drawn = _draw(mixture, [bet], generator)
        draws.append(mixture.forecasts[drawn])
        log_capital.append(log_capital[-1] + log(bet[drawn]))
    return draws, log_capital


def game_two(
    sceptic: Sceptic[P],
    forecaster: Randomiser[P],
    reality: Callable[[Mixture[P]], int],
    generator: Generator,
    rounds: int,
) -> Record[P]:
    """Binary Forecasting Game II (section 3.3), for any alphabet. Reality sees the mixture, and not the draw."""
    record = Record[P]()
    for n in range(1, count(rounds, "rounds") + 1):
        mixture, factors = _offer(sceptic, forecaster, n)
        outcome = choice(reality(mixture), sceptic.arity, "Reality's move")
        bet = forecaster.bet(factors[outcome], n)
        drawn = _draw(mixture, [bet], generator)
        sceptic.update(mixture.forecasts[drawn], outcome)
        record.add(mixture.forecasts[drawn], outcome, factors[outcome][drawn], bet[drawn])
    return record


def outcome_last(
    sceptic: Sceptic[P], forecaster: Randomiser[P], reality: Callable[[P], int], generator: Generator, rounds: int
) -> Record[P]:
    """Section 5.1's variant. Reality sees the draw, and if she uses it, both capitals can grow without bound."""
    record = Record[P]()
    for n in range(1, count(rounds, "rounds") + 1):
        mixture, factors = _offer(sceptic, forecaster, n)
        bets = [forecaster.bet(each, n) for each in factors]
        drawn = _draw(mixture, bets, generator)
        outcome = choice(reality(mixture.forecasts[drawn]), sceptic.arity, "Reality's move")
        sceptic.update(mixture.forecasts[drawn], outcome)
        record.add(mixture.forecasts[drawn], outcome, factors[outcome][drawn], bets[outcome][drawn])
    return record


def honest(rng: np.random.Generator) -> Generator:
    """The Random Number Generator who draws as he is asked to."""

    def generator(chances: Sequence[float]) -> int:
        left = rng.random()
        for place, chance in enumerate(chances):
            left -= chance
            if left < 0:
                return place
        return int(np.argmax(chances))  # rounding left the sum a hair below 1

    return generator


def _offer(sceptic: Sceptic[P], forecaster: Randomiser[P], n: int) -> tuple[Mixture[P], list[tuple[float, ...]]]:
    """The mixture, and Sceptic's factors by outcome and then by forecast."""
    mixture = forecaster.mix(sceptic, n)
    if not len(mixture.forecasts):
        raise IllegalMove("Forecaster's mixture is empty")
    return mixture, list(zip(*map(sceptic.factors, mixture.forecasts), strict=True))


def _draw(mixture: Mixture[P], bets: Sequence[Sequence[float]], generator: Generator) -> int:
    chances = mixture.chances
    rounding = ROUNDING * len(chances)
    if len(chances) != len(mixture.forecasts) or not abs(math.fsum(chances) - 1) <= rounding or min(chances) < 0:
        raise IllegalMove(f"Forecaster's mixture needs a chance for each forecast, with a sum of 1; got {chances}")
    for bet in bets:
        if len(bet) != len(chances) or min(bet) < 0:
            raise IllegalMove(f"Forecaster's bet needs a factor of 0 or more for each forecast; got {bet}")
        mean = math.fsum([chance * factor for chance, factor in zip(chances, bet, strict=True)])
        if not mean <= 1 + rounding:
            raise IllegalMove(f"Forecaster's bet on the draw must not favour him; it would gain {mean - 1:.3g}")
    return choice(generator(chances), len(chances), "Random Number Generator's move")
