"""Appendix E of D: prices that need not be probabilities. Prices and positions are in tree order."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Floats, Integers
from ..layout import layout
from ..moves import OVERSPEND, IllegalMove, choice, count, vector
from .protocols import Forecaster, Turn

COHERENT = 1e-9  # a smaller discrepancy is taken for rounding

Sceptic = Callable[[Integers, int, Floats], ArrayLike]  # from the history, the depth and the prices
Reality = Callable[[Integers, Floats], int]  # from the history and Sceptic's positions


def spoiling_outcome(turn: Turn, wealth: Floats) -> int:
    """Reality's move in Proposition E.1: Sceptic gains nothing from it, if Forecaster then just conditions.

    The printed proof asks for an outcome whose gain is at least 0. It must be at most 0.
    """
    return int(turn.given_next(wealth).argmin())


def arbitrage(arity: int, depth: int, prices: ArrayLike, gain: float = 1.0) -> Floats | None:
    """Positions that gain at least `gain` on every path if held to the end (Proposition E.4). None if coherent."""
    tree = layout(arity, depth)
    quoted = vector(prices, tree.size, "prices")
    children = quoted.reshape(-1, arity)  # row i has the children of node i, where node 0 is the root
    excess = children.sum(axis=1) - np.append(1, quoted)[: len(children)]
    node = int(np.abs(excess).argmax())
    positions = np.zeros(tree.size + 1)
    if abs(excess[node]) > COHERENT:
        positions[node] = gain / excess[node]
        positions[1:].reshape(-1, arity)[node] = -gain / excess[node]
    elif quoted.min() < -COHERENT:
        positions[1 + quoted.argmin()] = -gain / quoted.min()
    else:
        return None
    return positions[1:]


def degree_of_incoherence(arity: int, depth: int, prices: ArrayLike, always_solvent: bool = True) -> float:
    """What Sceptic can be sure to make of 1: D of Proposition E.5, or D_fin if he may pass through debt."""
    quoted = vector(prices, layout(arity, depth).size, "prices")
    found = arbitrage(arity, 1, quoted[:arity]) if always_solvent else arbitrage(arity, depth, quoted)
    return 1.0 if found is None else math.inf


def hidden_incoherence(parts: int, spread: float, parent_is_quoted: bool = True) -> float:
    """The widest gap between a contract's price and the sum of its parts' that a spread leaves no profit in.

    The arbitrage pays half the spread on each leg. The root is not quoted, because a bundle costs exactly 1.
    """
    return (count(parts, "parts") + parent_is_quoted) * spread / 2


class Arbitrageur:
    """Proposition E.4's sceptic: he waits for incoherent prices, takes their arbitrage, and holds it to the end."""

    def __init__(self, arity: int, gain: float) -> None:
        self.arity = arity
        self.gain = gain
        self.held: Floats | None = None

    def __call__(self, history: Integers, depth: int, prices: Floats) -> Floats:
        if self.held is None or not len(history):
            self.held = arbitrage(self.arity, depth, prices, self.gain)
        else:
            self.held = layout(self.arity, depth + 1).roll(self.held, int(history[-1]))[: len(prices)]
        return np.zeros(len(prices)) if self.held is None else self.held


def play_incoherent(
    arity: int, steps: int, forecaster: Forecaster, sceptic: Sceptic, reality: Reality, always_solvent: bool = False
) -> Floats:
    """Protocol E.3, from a capital of 0. Returns K_0 to K_N, which may be negative and are not evidence.

    With `always_solvent` it is section E.3's intermediate protocol, from 1. That rules out any position beyond the
    next outcome, since Forecaster could mark it at whatever price he liked.
    """
    count(arity, "arity", 2)
    outcomes: list[int] = []
    capital = []
    cash, held = float(always_solvent), np.zeros(0)
    for depth in range(count(steps, "steps"), 0, -1):
        tree, history = layout(arity, depth), np.array(outcomes, np.int64)
        prices = vector(forecaster(history, depth), tree.size, "Forecaster's prices")
        capital.append(cash + float(held[: tree.size] @ prices[: len(held)]))
        positions = vector(sceptic(history, depth, prices.copy()), tree.size, "Sceptic's positions")
        cash = capital[-1] - float(positions @ prices)
        if always_solvent and (positions[arity:].any() or cash + positions[:arity].min() < -OVERSPEND * capital[-1]):
            raise IllegalMove(f"Sceptic's positions at step {len(outcomes) + 1} could take his capital below 0")
        outcomes.append(choice(reality(history, positions.copy()), arity, "Reality's move"))
        cash += float(positions[outcomes[-1]])
        held = tree.roll(positions, outcomes[-1])
    return np.array([*capital, cash])
