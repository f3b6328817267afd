"""Protocols 3.1 to 3.3, 5.1 and B.1 of D, in which Reality reveals an outcome at each step.

They share one loop, because each of Sceptic's moves amounts to tickets on the longest sequences (Proposition B.2).
Sequences are listed with the last outcome varying fastest. Positions and capital are absolute, as in the paper;
`exchange.theory.ideal` keeps them per unit and in logarithms, for plays long enough to leave the range of floats.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats, Integers
from ..layout import layout
from ..moves import IllegalMove, choice, count, measure, vector, wealth_after

MOST_SEQUENCES = 2**22
LEAST_CAPITAL, MOST_CAPITAL = 1e-300, 1e300


@dataclass(frozen=True)
class Turn:
    """What is known once Forecaster has moved."""

    arity: int
    history: Integers
    depth: int  # how many outcomes the forecast covers
    forecast: Floats
    capital: float

    def given_next(self, tickets: Floats) -> Floats:
        """What the tickets are worth after each next outcome, if Forecaster just conditions: f' of equation 5."""
        joint = self.forecast.reshape(self.arity, -1)
        worth: Floats = (tickets.reshape(joint.shape) * joint).sum(axis=1) / joint.sum(axis=1)
        return worth


Forecaster = Callable[[Integers, int], ArrayLike]  # from the history and the depth, as Model.forecast
Sceptic = Callable[[Turn], ArrayLike]
Reality = Callable[[Turn, Floats], int]  # she also sees what Sceptic would have after each sequence


@dataclass(frozen=True)
class Play:
    outcomes: Integers
    forecasts: list[Floats]
    capital: Floats  # K_0 to K_N
    from_outcomes: Floats  # each step's gain by line 7 of Protocol 3.3
    from_revisions: Floats  # and the rest of it, by line 6


def representable(capital: float, step: int) -> float:
    """The capital after a step. Near the ends of the floats' range, losses would be rounded away and gains overflow."""
    if capital and not LEAST_CAPITAL <= capital <= MOST_CAPITAL:
        raise ValueError(
            f"Sceptic's capital after step {step} is {capital:.3g}, outside {LEAST_CAPITAL:g} to {MOST_CAPITAL:g}; "
            "play fewer steps, or use exchange.theory.ideal, which keeps logarithms"
        )
    return float(capital)


def play_tickets(
    arity: int, steps: int, forecaster: Forecaster, sceptic: Sceptic, reality: Reality, horizon: int | None = None
) -> Play:
    """Protocols 3.1 and 3.3 or, with a `horizon`, Protocol 5.1. Sceptic gives a ticket count for each sequence."""
    count(arity, "arity", 2)
    furthest = min(count(steps, "steps"), steps if horizon is None else count(horizon, "horizon"))
    if arity**furthest > MOST_SEQUENCES:
        raise ValueError(f"a forecast {furthest} steps ahead has over {MOST_SEQUENCES:,} sequences; set a horizon")
    outcomes, capital, from_outcomes = np.zeros(steps, np.int64), np.ones(steps + 1), np.zeros(steps)
    forecasts = []
    held = np.ones(1)  # wealth after each sequence that the last step's tickets still depend on
    for step in range(steps):
        history, depth = outcomes[:step], min(furthest, steps - step)
        history.flags.writeable = False
        forecast = measure(forecaster(history, depth), arity**depth, f"Forecaster's move at step {step + 1}")
        forecasts.append(forecast)
        capital[step] = representable(held @ forecast.reshape(len(held), -1).sum(axis=1), step)
        turn = Turn(arity, history, depth, forecast, float(capital[step]))
        tickets = vector(sceptic(turn), len(forecast), f"Sceptic's move at step {step + 1}")
        wealth = wealth_after(turn.capital, tickets, forecast)
        wealth.flags.writeable = False
        outcome = outcomes[step] = choice(reality(turn, wealth), arity, f"Reality's move at step {step + 1}")
        from_outcomes[step] = turn.given_next(wealth)[outcome] - turn.capital
        held = wealth.reshape(arity, -1)[outcome]
    capital[steps] = held[0]
    return Play(outcomes, forecasts, capital, from_outcomes, np.diff(capital) - from_outcomes)


def play_conditioning(arity: int, steps: int, prior: ArrayLike, sceptic: Sceptic, reality: Reality) -> Play:
    """Protocol 3.2. Forecaster conditions one measure on the outcomes, and Sceptic bets on the next one alone."""

    def tickets(turn: Turn) -> Floats:
        return vector(sceptic(turn), arity, "Sceptic's move").repeat(len(turn.forecast) // arity)

    return play_tickets(arity, steps, conditioning(arity, steps, prior), tickets, reality)


def play_futures(
    arity: int, steps: int, forecaster: Forecaster, sceptic: Sceptic, reality: Reality, horizon: int | None = None
) -> Play:
    """Protocol B.1. Sceptic gives a position in every contract, in tree order.

    The paper's K' is not reported: it settles some contracts before it re-marks the rest, and is no test martingale.
    """

    def tickets(turn: Turn) -> Floats:
        tree = layout(arity, turn.depth)
        return tree.payoffs(vector(sceptic(turn), tree.size, "Sceptic's move"))

    return play_tickets(arity, steps, forecaster, tickets, reality, horizon)


def shift(arity: int, depth: int, positions: ArrayLike, prefix: tuple[int, ...], amount: float) -> Floats:
    """O(x, c) of Proposition B.2: `amount` more of a contract, and as much less of each of its children."""
    if not 0 < len(prefix) < depth or not set(prefix) <= set(range(arity)):
        raise ValueError(f"the prefix must be 1 to {depth - 1} outcomes below {arity}; got {prefix}")
    tree = layout(arity, depth)
    shifted = vector(positions, tree.size, "positions")
    shifted[tree.index(prefix)] += amount
    shifted[[tree.index((*prefix, outcome)) for outcome in range(arity)]] -= amount
    return shifted


def conditioning(arity: int, steps: int, prior: ArrayLike) -> Forecaster:
    """The forecaster who revises a measure on all the outcomes by Bayes's rule alone (equation 2)."""
    joint = measure(prior, arity**steps, "the prior").reshape((arity,) * steps)

    def forecast(history: Integers, depth: int) -> Floats:
        rest: Floats = joint[tuple(history)].reshape(arity**depth, -1).sum(axis=1)
        return rest / float(rest.sum())

    return forecast


def scripted(outcomes: Iterable[int]) -> Reality:
    """The Reality whose outcomes are fixed in advance."""
    script = list(outcomes)

    def reality(turn: Turn, wealth: Floats) -> int:
        if len(turn.history) >= len(script):
            raise IllegalMove(f"Reality's script has only {len(script)} outcomes")
        return script[len(turn.history)]

    return reality


def no_bets(turn: Turn) -> Floats:
    return np.zeros(len(turn.forecast))
