"""Section 6 of D: Decision Maker, the Bayes strategy, and a sceptic who profits when it is beaten."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats, Integers
from ..moves import IllegalMove, choice, count
from .protocols import Forecaster, Play, Reality, Turn, no_bets, play_tickets

TIE = 1e-12

Loss = Callable[[Integers, int], ArrayLike]  # from the history and depth: a row a decision, a column a sequence
DecisionMaker = Callable[[Turn, Floats], int]  # sees the losses
Sceptic = Callable[[Turn, Floats, int], ArrayLike]  # sees the losses and the decision


@dataclass(frozen=True)
class Decisions:
    play: Play
    decisions: Integers
    losses: Floats  # at each step
    bayes_losses: Floats
    counted: int  # the steps in Loss_N: all (equation 14), or those that saw a whole horizon (equation 17)

    @property
    def regret(self) -> float:
        """Loss_N(B) - Loss_N: by how much Decision Maker beat the Bayes strategy."""
        return float((self.bayes_losses - self.losses)[: self.counted].sum())


def bayes(turn: Turn, losses: Floats) -> int:
    """The first decision with the least expected loss (equations 15 and 18)."""
    expected = losses @ turn.forecast
    return int((expected <= expected.min() + TIE).argmax())


def play_decisions(
    arity: int,
    steps: int,
    loss: Loss,
    forecaster: Forecaster,
    decision_maker: DecisionMaker,
    reality: Reality,
    sceptic: Sceptic | None = None,
    horizon: int | None = None,
) -> Decisions:
    """Protocol 6.3; with a `horizon`, 6.4; with no sceptic, 6.2. Nothing looks past the last step."""
    if horizon is not None and horizon > steps:
        raise ValueError(f"the horizon ({horizon}) must not exceed the steps ({steps})")
    tables: list[Floats] = []
    decisions: list[int] = []
    pairs: list[Floats] = []  # the rows of her decision and of the Bayes decision

    def forecast(history: Integers, depth: int) -> ArrayLike:
        table = np.array(loss(history, depth), np.float64)
        if table.shape[1:] != (arity**depth,) or not table.size or not ((table >= 0) & (table <= 1)).all():
            raise IllegalMove(f"the losses at step {len(history) + 1} must be rows of {arity**depth} numbers in [0, 1]")
        table.flags.writeable = False
        tables.append(table)
        return forecaster(history, depth)

    def bet(turn: Turn) -> ArrayLike:
        table = tables.pop()
        decisions.append(choice(decision_maker(turn, table), len(table), "Decision Maker's move"))
        pairs.append(table[[decisions[-1], bayes(turn, table)]])
        return no_bets(turn) if sceptic is None else sceptic(turn, table, decisions[-1])

    play = play_tickets(arity, steps, forecast, bet, reality, horizon)
    suffered = np.empty((2, steps))
    for step, pair in enumerate(pairs):
        window = play.outcomes[step : step + (horizon or steps)]
        suffered[:, step] = pair[:, np.ravel_multi_index(tuple(window), (arity,) * len(window))]
    return Decisions(play, np.array(decisions), suffered[0], suffered[1], steps - (horizon or 1) + 1)


class RegretSceptic:
    """Attains Theorem 6.5: his capital reaches 1 / epsilon if the regret reaches sqrt(2 K N ln(1 / epsilon)).

    He keeps K accounts, whose bets do not overlap. One falls due at each step, and is staked on the next K outcomes
    as 1 + tanh(rate) (d - E d), where d is the step's regret. As E d <= 0, that is at least exp(rate d - rate^2 / 2).
    """

    def __init__(self, steps: int, horizon: int, epsilon: float) -> None:
        if not 0 < epsilon < 1:
            raise ValueError(f"epsilon must be between 0 and 1; got {epsilon}")
        self.horizon = count(horizon, "horizon")
        self.rate = math.sqrt(-2 * math.log(epsilon) / (count(steps, "steps", horizon) // horizon))
        self.accounts: list[Floats] = []  # each one's worth, after every sequence that it still waits for

    def __call__(self, turn: Turn, losses: Floats, decision: int) -> Floats:
        if turn.depth > self.horizon:
            raise ValueError(f"this sceptic was made for horizon {self.horizon}, and the play's is longer")
        if len(turn.history):
            last = turn.history[-1]
            self.accounts = [each.reshape(turn.arity, -1)[last] if len(each) > 1 else each for each in self.accounts]
        else:
            self.accounts = [np.full(1, 1 / self.horizon)] * self.horizon
        if turn.depth == self.horizon:
            regret = losses[bayes(turn, losses)] - losses[decision]
            self.accounts.append(self.accounts.pop(0) * (1 + math.tanh(self.rate) * (regret - regret @ turn.forecast)))
        tickets: Floats = np.sum([each.repeat(len(turn.forecast) // len(each)) for each in self.accounts], axis=0)
        return tickets


def guessing_loss(block: int) -> Loss:
    """A loss of 1 for a wrong guess at the binary outcome that ends the present block of steps (equation 54).

    With one block for the whole play, this is equation 24. A block that the play cuts short has no losses.
    """
    count(block, "block")

    def loss(history: Integers, depth: int) -> Floats:
        ahead = block - len(history) % block
        if ahead > depth:
            return np.zeros((2, 2**depth))
        target = np.arange(2**depth) >> (depth - ahead) & 1
        return np.array([target, 1 - target], np.float64)

    return loss
