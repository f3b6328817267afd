"""The testing protocols: sections 3 and 5 and Appendix B of D."""

from collections.abc import Callable
from itertools import product

import numpy as np

from exchange.arrays import Floats, Integers
from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic import protocols, radical
from exchange.theory.diachronic.protocols import Forecaster, Sceptic, Turn, play_futures, play_tickets, scripted
from exchange.theory.layout import layout

from .common import EXACT, Rng, agree, erratic, random_measure, wavy


def overconfident(history: Integers, depth: int) -> Floats:
    """Says 0.5 for the next toss and 0.7 for the one after, and then revises that to 0.5."""
    return np.array([0.15, 0.35, 0.15, 0.35] if depth == 2 else [0.5, 0.5])


def second_toss(turn: Turn) -> Floats:
    """Stakes all on 0 at the second toss."""
    return np.array([1.0, 0, 1, 0]) * turn.capital / 0.3 if turn.depth == 2 else np.zeros(2)


def likelihood_ratio(truth: Floats) -> Sceptic:
    """Spends all on tickets in proportion to a measure, and then keeps them."""

    def sceptic(turn: Turn) -> Floats:
        tickets: Floats = truth if not len(turn.history) else held[0].reshape(turn.arity, -1)[turn.history[-1]]
        held[0] = tickets if len(turn.history) else tickets / turn.forecast
        return held[0]

    held = [truth]
    return sceptic


def tickets(rng: Rng, sceptic: Callable[[Floats], Sceptic] = likelihood_ratio) -> Finding:
    truth, forecaster = random_measure(rng, 27), erratic(rng, 3, 3)
    plays = [play_tickets(3, 3, forecaster, sceptic(truth), scripted(path)) for path in product(range(3), repeat=3)]
    ratios = truth / plays[0].forecasts[0]
    return agree([play.capital[-1] for play in plays], ratios, "K_N = Q(y) / P_1(y) on all 27 paths")


def one_step_suffices(rng: Rng, bayesian: Callable[[int, int, Floats], Forecaster] = protocols.conditioning) -> Finding:
    prior, reality = random_measure(rng, 81), scripted(rng.integers(3, size=4))
    full = play_tickets(3, 4, bayesian(3, 4, prior), wavy, reality)
    short = protocols.play_conditioning(3, 4, prior, lambda turn: turn.given_next(wavy(turn)), reality)
    return agree(short.capital, full.capital, "the same capitals from f' of equation 5")


def split(rng: Rng, forecaster: Forecaster = overconfident) -> Finding:
    play = play_tickets(2, 6, forecaster, second_toss, scripted(rng.integers(2, size=6)), horizon=2)
    outcomes, revisions = np.abs(play.from_outcomes).max(), play.from_revisions.sum()
    return Finding(
        f"0 from outcomes, (5/3)^5 - 1 = {(5 / 3) ** 5 - 1:.4f} from revisions",
        f"{outcomes:.4f} and {revisions:.4f}",
        outcomes <= EXACT and abs(revisions - (5 / 3) ** 5 + 1) <= EXACT,
    )


def merged(rng: Rng, sceptic: Sceptic = wavy) -> Finding:
    play = play_tickets(2, 5, erratic(rng, 2, 5), wavy, scripted(rng.integers(2, size=5)))

    def extended(quote: radical.Quote) -> Floats:
        known = quote.step - 1
        move = rng.normal(size=32)  # what he holds of dead tickets must not matter
        move[quote.prices > 0] = sceptic(
            Turn(2, play.outcomes[:known], 5 - known, play.forecasts[known], quote.capital)
        )
        return move

    capital = radical.play_merged(2, 5, radical.announcing(radical.merged_forecasts(2, play)), extended)
    return agree(capital, play.capital, "the capitals of Protocol 3.1")


def limited_horizon(rng: Rng, sceptic: Sceptic = wavy) -> Finding:
    forecaster, reality = erratic(rng, 2, 7), scripted(rng.integers(2, size=7))

    def short_sighted(turn: Turn) -> Floats:
        depth = min(3, turn.depth)
        marginal = turn.forecast.reshape(2**depth, -1).sum(axis=1)
        return wavy(Turn(2, turn.history, depth, marginal, turn.capital)).repeat(2 ** (turn.depth - depth))

    limited = play_tickets(2, 7, forecaster, sceptic, reality, horizon=3).capital
    return agree(limited, play_tickets(2, 7, forecaster, short_sighted, reality).capital, "the same capitals")


def final_futures(rng: Rng, operation: Callable[..., Floats] = protocols.shift) -> Finding:
    forecaster, reality = erratic(rng, 2, 4), scripted(rng.integers(2, size=4))
    moves = {depth: rng.uniform(-0.1, 0.1, layout(2, depth).size) for depth in range(1, 5)}

    def final(turn: Turn) -> Floats:
        tree, positions = layout(2, turn.depth), moves[turn.depth] * turn.capital
        for length in range(1, turn.depth):
            for prefix in product(range(2), repeat=length):
                positions = operation(2, turn.depth, positions, prefix, -positions[tree.index(prefix)])
        return positions[tree.levels[-1]]

    futures = play_futures(2, 4, forecaster, lambda turn: moves[turn.depth] * turn.capital, reality)
    return agree(play_tickets(2, 4, forecaster, final, reality).capital, futures.capital, "the same capitals")


def riskless(rng: Rng, portfolio: tuple[float, ...] = (0, 1000, 0, 0, -1000, -1000)) -> Finding:
    def sceptic(turn: Turn) -> tuple[float, ...]:
        return portfolio if turn.depth == 2 else (0, 0)

    plays = [play_futures(2, 2, overconfident, sceptic, scripted(path)) for path in product(range(2), repeat=2)]
    capitals = np.array([play.capital for play in plays])
    interim = [1 + portfolio[outcome] - (portfolio[0] + portfolio[1]) / 2 for outcome in range(2)]
    return Finding(
        "K = 1 on every path, while K' is -499 or 501",
        f"K from {capitals.min():g} to {capitals.max():g}; K' is {interim[0]:g} or {interim[1]:g}",
        np.abs(capitals - 1).max() <= EXACT and interim == [-499, 501],
    )


CLAIMS = [
    Claim("D 3, Protocol 3.1", "Tickets held to the end pay a likelihood ratio, whatever the revisions", tickets),
    Claim("D 3.1, Protocol 3.2", "Under conditioning, one-step bets do all that longer ones can", one_step_suffices),
    Claim("D 3.1, Protocol 3.3", "Gains split into outcomes and revisions; bad revisions alone can refute", split),
    Claim("D 3.2, Protocol 3.4", "Forecaster and Reality can be merged", merged),
    Claim("D 5, Protocol 5.1", "A horizon of K is Protocol 3.1 with bets that look K steps ahead", limited_horizon),
    Claim("D B.2, Protocol B.1", "A contract less its children is riskless, so K' is not evidence", riskless),
    Claim(
        "D B.3, Proposition B.2", "O(x, c) turns any futures into final ones, with no change in capital", final_futures
    ),
]
