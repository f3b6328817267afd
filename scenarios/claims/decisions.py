"""Decision making and the law of large numbers: section 6 and Appendix F of D."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic import decisions
from exchange.theory.diachronic.decisions import DecisionMaker, RegretSceptic, guessing_loss, play_decisions
from exchange.theory.diachronic.large_numbers import block_tail, deviation_bound, deviations
from exchange.theory.diachronic.protocols import Turn, conditioning, scripted
from exchange.theory.layout import Floats, Integers

from .common import EXACT, Rng, frequency, not_above, not_below, random_measure


def always_one(turn: Turn, losses: Floats) -> int:
    return 1


def fair(history: Integers, depth: int) -> Floats:
    return np.full(2**depth, 0.5**depth)


def bayes_is_best(rng: Rng, strategy: DecisionMaker = decisions.bayes) -> Finding:
    prior, tables = random_measure(rng, 8), {depth: rng.random((3, 2**depth)) for depth in (1, 2, 3)}
    paths = list(product(range(2), repeat=3))

    def mean_loss(decide: DecisionMaker) -> float:
        plays = [
            play_decisions(2, 3, lambda _, depth: tables[depth], conditioning(2, 3, prior), decide, scripted(path))
            for path in paths
        ]
        return float(prior @ [play.losses.sum() for play in plays])

    # A strategy is a decision for each of the seven histories; these are numbered as a heap.
    visited = np.array([[0, 1 + a, 3 + 2 * a + b] for a, b, _ in paths])
    losses = np.array([[tables[3 - n][:, number % 2 ** (3 - n)] for n in range(3)] for number in range(8)])
    chosen = np.array(list(product(range(3), repeat=7)))[:, visited]
    best = (losses[np.arange(8)[:, None], np.arange(3), chosen].sum(axis=2) @ prior).min()
    found = mean_loss(strategy)
    return Finding(
        f"{best:.6f}, the least mean loss of all 2,187 strategies", f"{found:.6f}", abs(found - best) <= EXACT
    )


def regret_is_evidence(rng: Rng, sceptic: Callable[[int, int, float], decisions.Sceptic] = RegretSceptic) -> Finding:
    """Decision Maker knows that the coin leans to 1. The forecaster says that it is fair, and revises at random."""
    steps, horizon, epsilon = 240, 3, 0.05

    def forecaster(history: Integers, depth: int) -> Floats:
        half = random_measure(rng, 2**depth)
        return (half + half[::-1]) / 2

    plays = [
        play_decisions(
            2,
            steps,
            guessing_loss(horizon),
            forecaster,
            always_one,
            scripted(rng.random(steps) < lean),
            sceptic(steps, horizon, epsilon),
            horizon,
        )
        for lean in np.linspace(0.5, 1, 16)
    ]
    threshold = math.sqrt(2 * horizon * steps * math.log(1 / epsilon))
    capitals = [each.play.capital[-1] for each in plays if each.regret >= threshold]
    return Finding(
        f"K_N >= 20 once the regret is {threshold:.1f}; the theorem needs it only from {threshold * 2**0.5:.1f}",
        f"least K_N is {min(capitals, default=0):.1f}, in the {len(capitals)} of 16 plays that got there",
        min(capitals, default=0) >= 1 / epsilon,
    )


def horizon_is_essential(rng: Rng, rival: DecisionMaker = always_one) -> Finding:
    prior = np.outer(random_measure(rng, 32), [0.6, 0.4]).ravel()
    regrets = np.array(
        [
            play_decisions(2, 6, guessing_loss(6), conditioning(2, 6, prior), rival, scripted(path)).regret
            for path in product(range(2), repeat=6)
        ]
    )
    up, down = prior[regrets == 6].sum(), prior[regrets == -6].sum()
    holds = abs(up - 0.4) + abs(down - 0.6) <= EXACT
    return Finding("regret N with probability 0.4, and -N with 0.6", f"{up:.4f} and {down:.4f}, over all paths", holds)


def regret_of_order_root(rng: Rng, rival: DecisionMaker = always_one) -> Finding:
    regrets = [
        play_decisions(2, 12, guessing_loss(2), fair, rival, scripted(np.repeat(ends, 2)), horizon=2).regret
        for ends in product(range(2), repeat=6)
    ]
    played, exact = np.mean(np.array(regrets) >= math.sqrt(24)), block_tail(11, 2, math.sqrt(24))
    least = min(block_tail(n - k + 1, k, math.sqrt(k * n)) for n in range(6, 301) for k in range(1, (n + 4) // 5))
    return Finding(
        f"{exact:.4f} at N = 12, K = 2; above a constant (0.01) for all N <= 300, K < N/5",
        f"{played:.4f} over all plays; least {least:.4f}",
        abs(played - exact) <= EXACT and least > 0.01,
    )


def regret_in_the_tail(rng: Rng, rival: DecisionMaker = always_one) -> Finding:
    """With N = 128, K = 2 and ln(1 / epsilon) = 4. One play stands for all that have as many blocks ending in 1."""
    chance = 0.0
    for ones in range(65):
        reality = scripted(rng.permutation(np.arange(64) < ones).repeat(2))
        play = play_decisions(2, 128, guessing_loss(2), fair, rival, reality, horizon=2)
        chance += math.comb(64, ones) / 2**64 * ((play.bayes_losses - play.losses).sum() >= math.sqrt(2 * 128 * 4))
    low, high = math.exp(-16) / 15, math.exp(-2)
    return Finding(f"from {low:.1e} to Hoeffding's {high:.3f}", f"{chance:.5f}, exactly", low <= chance <= high)


def large_numbers(rng: Rng, believed: tuple[float, float] = (0.1, 0.3)) -> Finding:
    """A two-state chain, which leaves its states with probabilities 0.1 and 0.3."""
    plays, steps, horizon = 2000, 2000, 5
    paths = np.zeros((plays, steps + 1), np.int64)
    for step in range(steps):
        paths[:, step + 1] = paths[:, step] ^ (rng.random(plays) < np.where(paths[:, step], 0.3, 0.1))
    sums = deviations(paths, [[1 - believed[0], believed[0]], [believed[1], 1 - believed[1]]], [-1, 1], horizon)
    bound = deviation_bound(steps, horizon, 0.5)
    hits = int((np.abs(sums) >= bound).sum())
    return Finding(
        f"a sum of errors of {bound:.0f} has probability at most 0.5",
        f"{frequency(hits, plays)}; largest {np.abs(sums).max():.0f}",
        not_above(hits, plays, 0.5),
    )


def large_numbers_are_tight(rng: Rng, block: int = 10) -> Finding:
    plays, steps, horizon = 20_000, 200, 10
    signs = rng.choice([-1, 1], (plays, steps // block)).repeat(block, axis=1)
    hits = int((signs[:, horizon - 1 :].sum(axis=1) >= math.sqrt(horizon * steps)).sum())
    exact = block_tail(steps - horizon + 1, horizon, math.sqrt(horizon * steps))
    holds = not_above(hits, plays, exact) and not_below(hits, plays, exact)
    return Finding(f"probability {exact:.4f} at N = 200, K = 10", frequency(hits, plays), holds)


CLAIMS = [
    Claim("D 6.1, equation 15", "The Bayes strategy is the best, for a random loss function", bayes_is_best),
    Claim("D 6.1, Theorem 6.5", "Beating the Bayes strategy by much discredits Forecaster", regret_is_evidence),
    Claim("D 6.2", "With no limit on the horizon, Bayes can be beaten at every step", horizon_is_essential),
    Claim("D 6.2, Proposition 6.8", "A regret of sqrt(K N) is not rare", regret_of_order_root),
    Claim(
        "D 6.2, Proposition 6.9", "A regret of sqrt(K N ln(1/e)) has probability e^4 / 15 or more", regret_in_the_tail
    ),
    Claim("D F, Proposition F.1", "Errors of K-step forecasts obey a law of large numbers", large_numbers),
    Claim("D F, Proposition F.6", "Such errors can add up to sqrt(K N)", large_numbers_are_tight),
]
