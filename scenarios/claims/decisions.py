"""Decision making: section 6 of D."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from exchange.arrays import Floats, Integers
from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic import decisions
from exchange.theory.diachronic.decisions import DecisionMaker, RegretSceptic, guessing_loss, play_decisions
from exchange.theory.diachronic.large_numbers import block_tail
from exchange.theory.diachronic.protocols import Turn, conditioning, scripted

from .common import EXACT, Rng, agree, random_measure


def always_one(turn: Turn, losses: Floats) -> int:
    return 1


def fair(history: Integers, depth: int) -> Floats:
    return np.full(2**depth, 0.5**depth)


def mean_losses(rng: Rng, strategy: DecisionMaker) -> tuple[float, float]:
    """For a random prior and losses: the strategy's mean loss, and the least of any strategy."""
    prior, tables = rng.dirichlet(np.ones(8)), {depth: rng.random((3, 2**depth)) for depth in (1, 2, 3)}
    paths = list(product(range(2), repeat=3))
    plays = [
        play_decisions(2, 3, lambda _, depth: tables[depth], conditioning(2, 3, prior), strategy, scripted(path))
        for path in paths
    ]
    # A strategy is a decision for each of the seven histories; these are numbered as a heap.
    visited = np.array([[0, 1 + a, 3 + 2 * a + b] for a, b, _ in paths])
    losses = np.array([[tables[3 - n][:, number % 2 ** (3 - n)] for n in range(3)] for number in range(8)])
    chosen = np.array(list(product(range(3), repeat=7)))[:, visited]
    best = (losses[np.arange(8)[:, None], np.arange(3), chosen].sum(axis=2) @ prior).min()
    return float(prior @ [play.losses.sum() for play in plays]), float(best)


def bayes_is_best(rng: Rng, strategy: DecisionMaker = decisions.bayes) -> Finding:
    found, best = np.array([mean_losses(rng, strategy) for _ in range(10)]).T
    return agree(found, best, "the least mean loss of all 2,187 strategies, in each of 10 problems")


def regret_is_evidence(rng: Rng, sceptic: Callable[[int, int, float], decisions.Sceptic] = RegretSceptic) -> Finding:
    """The forecaster says that the coin is fair, and revises at random. Decision Maker always guesses 1.

    With 51 of the 80 blocks ending in 1 her regret only just reaches the threshold, so Sceptic has little to spare.
    """
    steps, horizon, epsilon = 242, 3, 0.05

    def forecaster(history: Integers, depth: int) -> Floats:
        half = random_measure(rng, 2**depth)
        return (half + half[::-1]) / 2

    def play(ones: int) -> decisions.Decisions:
        outcomes = rng.integers(2, size=steps)
        outcomes[horizon - 1 :: horizon] = rng.permutation(np.arange(80) < ones)
        bets = sceptic(steps, horizon, epsilon)
        return play_decisions(
            2, steps, guessing_loss(horizon), forecaster, always_one, scripted(outcomes), bets, horizon
        )

    plays = [play(ones) for ones in (51, 52, 60, 80)]
    threshold = math.sqrt(2 * horizon * steps * math.log(1 / epsilon))
    regret, capital = min(each.regret for each in plays), min(each.play.capital[-1] for each in plays)
    return Finding(
        f"K_N >= 20 once the regret is {threshold:.2f}; the theorem needs it only from {threshold * 2**0.5:.1f}",
        f"least K_N is {capital:.1f}, in {len(plays)} plays with regrets from {regret:g}",
        regret >= threshold and capital >= 1 / epsilon,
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


def off_blocks(rng: Rng, rival: DecisionMaker) -> float:
    """How far the regret over all steps strays from K for each block that ends in 1, less K for each other one.

    If it does not stray, `block_tail` gives its distribution. There is a play for each count of ones in 16 blocks.
    """
    errors = []
    for ones in range(17):
        outcomes = rng.integers(2, size=32)
        outcomes[1::2] = rng.permutation(np.arange(16) < ones)
        play = play_decisions(2, 32, guessing_loss(2), fair, rival, scripted(outcomes), horizon=2)
        errors.append(abs((play.bayes_losses - play.losses).sum() - 2 * (2 * ones - 16)))
    return float(max(errors))


def regret_in_the_tail(rng: Rng, rival: DecisionMaker = always_one, power: float = 4, divisor: float = 15) -> Finding:
    """The cases are all that the proposition allows up to N / K = 1,600. K scales both sides alike, and is 2."""
    error = off_blocks(rng, rival)
    ratios = [
        block_tail(2 * root**2, 2, 2 * root * depth) * divisor * math.exp(power * depth**2)  # depth^2 is ln(1/epsilon)
        for root in range(4, 41, 2)
        for depth in range(root // 4 + 1)
    ]
    return Finding(
        f"the regret is K times a sum of fair signs, which meets the bound in all {len(ratios)} cases to N/K = 1,600",
        f"largest error {error:.1e}; at least {min(ratios):.2f} times the bound",
        error <= EXACT and min(ratios) >= 1,
    )


def regret_bound_is_tight(rng: Rng, rival: DecisionMaker = always_one, constant: float = 0.5) -> Finding:
    """Epsilon runs from 1/15 down to the least that the corollary allows, where ln(1 / (15 epsilon)) is N / (4 K)."""
    error = off_blocks(rng, rival)
    ratios = [
        block_tail(2 * root**2, 2, constant * 2 * root * math.sqrt(log)) * 15 * math.exp(log)
        for root in range(2, 41, 2)
        for log in np.linspace(0, root**2 / 4, 50)
    ]
    return Finding(
        f"the regret is K times a sum of fair signs, which meets the bound in {len(ratios):,} cases to N/K = 1,600",
        f"largest error {error:.1e}; at least {min(ratios):.2f} times the bound",
        error <= EXACT and min(ratios) >= 1,
    )


CLAIMS = [
    Claim("D 6.1, equation 15", "The Bayes strategy is the best, for random loss functions", bayes_is_best),
    Claim("D 6.1, Theorem 6.5", "Beating the Bayes strategy by much discredits Forecaster", regret_is_evidence),
    Claim("D 6.2", "With no limit on the horizon, Bayes can be beaten at every step", horizon_is_essential),
    Claim("D 6.2, Proposition 6.8", "A regret of sqrt(K N) is not rare", regret_of_order_root),
    Claim(
        "D 6.2, Proposition 6.9", "A regret of sqrt(K N ln(1/e)) has probability e^4 / 15 or more", regret_in_the_tail
    ),
    Claim(
        "D 6.2, Corollary 6.10",
        "A regret of sqrt(K N ln(1/(15 e))) / 2 has probability e or more",
        regret_bound_is_tight,
    ),
]
