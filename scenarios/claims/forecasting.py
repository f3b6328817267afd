"""The games of R, and Theorems 1 to 4."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from exchange.arrays import Floats
from exchange.theory.claims import Claim, Finding
from exchange.theory.randomised import games
from exchange.theory.randomised.forecasters import Randomised
from exchange.theory.randomised.games import BinarySceptic, Mixture, Randomiser, Record, game_one, game_two, honest
from exchange.theory.randomised.sceptics import (
    Average,
    Doubler,
    EachOutcome,
    LargeNumbers,
    bins,
    blind_contrarian,
    calibration,
    contrarian,
    spoiler,
)

from .common import EXACT, RISK, Rng, agree, frequency, not_above

EPSILON = 0.1
Maker = Callable[[float], Randomiser[Any]]


def lead(record: Record[Any]) -> float:
    """The greatest K_n / F_n."""
    pairs = zip(record.log_sceptic, record.log_forecaster, strict=True)
    return math.exp(max(sceptic - forecaster for sceptic, forecaster in pairs if sceptic > -math.inf))


def theorem_4(record: Record[Any]) -> Finding:
    peak, bound = max(record.log_sceptic), math.log((1 + EPSILON) / RISK)
    return Finding(
        f"K <= 1.1 F in all {len(record.outcomes):,} rounds, so ln K < {bound:.1f} but for a chance of 1e-6",
        f"greatest K / F {lead(record):.4f}; greatest ln K {peak:.3f}",
        lead(record) <= 1 + EPSILON and peak < bound,
    )


def reality_can_save_forecaster(rng: Rng, reality: games.Reality = spoiler) -> Finding:
    record = game_one(lambda _: rng.random(), Average([Doubler(), calibration(bins(4))]), reality, 1000)
    gain = np.diff(record.log_sceptic).max()
    return Finding("no gain in 1,000 rounds", f"greatest log gain {gain:.1e}", gain <= EXACT)


def reality_can_ruin_forecaster(rng: Rng, reality: games.Reality = contrarian) -> Finding:
    doublings = game_one(lambda _: rng.random(), Doubler(), reality, 2000).log_sceptic[-1] / math.log(2)
    return Finding("K = 2^2000 after 2,000 rounds", f"2^{doublings:.6f}", abs(doublings - 2000) <= 1e-6)


def averaging(rng: Rng, average: Callable[..., BinarySceptic] = Average) -> Finding:
    forecasts, outcomes = rng.uniform(0.3, 0.7, 200), rng.random(200) < 0.7

    def log_capital(sceptic: BinarySceptic) -> Floats:
        script = iter(outcomes)
        record = game_one(lambda past: forecasts[len(past.outcomes)], sceptic, lambda *_: next(script), 200)
        return np.array(record.log_sceptic)

    mean = 0.3 * np.exp(log_capital(LargeNumbers())) + 0.7 * np.exp(log_capital(calibration(bins(3))))
    found = log_capital(average([LargeNumbers(), calibration(bins(3))], [0.3, 0.7]))
    return agree(found, np.log(mean), "K = 0.3 K_1 + 0.7 K_2 in every round")


def generator_is_tested(rng: Rng, generator: Callable[[Rng], games.Generator] = honest) -> Finding:
    def forecaster(draws: Sequence[float]) -> tuple[Mixture[float], list[float]]:
        return Mixture([0.25, 0.75], [0.5, 0.5]), [0.6, 1.4]

    def caught(draw: games.Generator) -> int:
        return sum(max(games.randomisation_subgame(forecaster, draw, 50)[1]) >= math.log(10) for _ in range(400))

    fair, biased = caught(generator(rng)), caught(lambda chances: int(rng.random() < 0.9))
    return Finding(
        "F reaches 10 with probability at most 0.1 if the draws are honest, and more often if they lean",
        f"{frequency(fair, 400)}; leaning, {frequency(biased, 400)}",
        not_above(fair, 400, 0.1) and not not_above(biased, 400, 0.1),
    )


def randomised(rng: Rng, forecaster: Maker = Randomised, rounds: int = 100_000) -> Finding:
    return theorem_4(game_two(calibration(bins(4)), forecaster(EPSILON), blind_contrarian, honest(rng), rounds))


def larger_alphabet(rng: Rng, forecaster: Maker = Randomised, rounds: int = 1000) -> Finding:
    def least_expected(mixture: Mixture[Floats]) -> int:
        return int((np.array(mixture.chances) @ np.array(mixture.forecasts)).argmin())

    sceptic = EachOutcome([calibration(bins(6)) for _ in range(3)])
    return theorem_4(game_two(sceptic, forecaster(EPSILON), least_expected, honest(rng), rounds))


def outcome_after_draw(rng: Rng, neutral: Callable[[float], int] | None = None) -> Finding:
    def play(reality: Callable[[float], int]) -> Record[float]:
        return games.outcome_last(calibration(bins(4)), Randomised(EPSILON), reality, honest(rng), 1000)

    blind, peeking = theorem_4(play(neutral or (lambda _: int(rng.random() < 0.8)))), play(contrarian)
    return Finding(
        f"{blind.expected}. If Reality uses the draw, K <= 1.1 F still, but both grow",
        f"{blind.measured}. Using it, {lead(peeking):.4f} and {peeking.log_sceptic[-1]:.1f}",
        blind.holds and lead(peeking) <= 1 + EPSILON and peeking.log_sceptic[-1] > -math.log(RISK),
    )


CLAIMS = [
    Claim("R 2, Theorem 1", "In Game I, Reality can keep any sceptic from gaining", reality_can_save_forecaster),
    Claim(
        "R 2, Theorem 2", "Sceptic and Reality together can double his capital each round", reality_can_ruin_forecaster
    ),
    Claim("R 3.1, Proposition 1", "Sceptics can be averaged", averaging),
    Claim("R 3.2", "In the randomisation subgame, Forecaster's capital tests the draws", generator_is_tested),
    Claim(
        "R 4, Theorems 3 and 4",
        "In Game II, a randomised forecaster defeats the binned sceptic and an adversary",
        randomised,
    ),
    Claim("R 4, finite alphabets", "It does so with three outcomes too", larger_alphabet),
    Claim("R 5.1", "The outcome may come last, if Reality ignores the draw", outcome_after_draw),
]
