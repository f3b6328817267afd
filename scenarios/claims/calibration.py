"""Calibration and finite tests: section 5.2 and the appendices of R."""

import math
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from exchange.arrays import Floats
from exchange.theory.claims import Claim, Finding
from exchange.theory.moves import IllegalMove
from exchange.theory.randomised import games
from exchange.theory.randomised.forecasters import Defensive, Randomised, on_grid, one_tick_quote
from exchange.theory.randomised.games import BinarySceptic, Mixture, forecasting_subgame, game_one, game_two, honest
from exchange.theory.randomised.sceptics import (
    RATES,
    FromTest,
    Past,
    Rounds,
    Rule,
    bins,
    blind_contrarian,
    calibration,
    contrarian,
    tents,
)

from .common import EXACT, RISK, Rng, game_value
from .forecasting import EPSILON, Maker

RULES: list[Rule] = [
    lambda past, forecast: 1,
    lambda past, forecast: len(past.outcomes) % 3 == 0,
    lambda past, forecast: past.outcomes[-1:] == [1],
    lambda past, forecast: forecast >= 0.5,
    lambda past, forecast: bool(past.forecasts) and forecast > past.forecasts[-1],
]


def bins_beat_determinism(rng: Rng, reality: games.Reality = contrarian) -> Finding:
    """Some bin has 250 of the rounds, with errors of 0.5 or more and of one sign. One account stakes 1/2 on that."""

    def frequency(record: games.Record[float]) -> float:
        return (sum(record.outcomes) + 1) / (len(record.outcomes) + 2)

    forecasters: list[Callable[[games.Record[float]], float]] = [frequency, lambda _: 0.5, lambda _: rng.random()]
    least = min(game_one(each, calibration(bins(4)), reality, 1000).log_sceptic[-1] for each in forecasters)
    floor = 250 * math.log(1.25) - math.log(4 * len(RATES))
    return Finding(
        f"ln K >= {floor:.1f} after 1,000 rounds", f"least of three forecasters: {least:.1f}", least >= floor
    )


def defensive(
    rng: Rng, forecaster: Callable[[float], Callable[[BinarySceptic, int], float]] = Defensive, rounds: int = 100_000
) -> Finding:
    def greedy(forecast: float, stake: float) -> int:
        return int(stake > 0) if abs(stake) > EXACT else contrarian(forecast)

    peak = max(forecasting_subgame(calibration(tents(4)), forecaster(EPSILON), greedy, rounds).log_sceptic)
    return Finding(
        f"ln K <= ln 1.1 in all {rounds:,} rounds, against a Reality who sees the forecast",
        f"greatest ln K {peak:.1e}",
        peak <= math.log1p(EPSILON),
    )


def mean_errors(record: games.Record[float]) -> tuple[Floats, Floats]:
    """The mean error under each rule, and the bound on it that LargeNumbers states, but for a chance of RISK / 2."""
    past, selected = Past([], []), []
    for forecast, outcome in zip(record.forecasts, record.outcomes, strict=True):
        selected.append([rule(past, forecast) for rule in RULES])
        past.forecasts.append(forecast)
        past.outcomes.append(outcome)
    counts = np.maximum(np.sum(selected, axis=0), 1)
    errors = np.abs(np.subtract(record.outcomes, record.forecasts) @ np.array(selected, np.float64))
    budget, sizes = math.log((1 + EPSILON) / (RISK / 2) * len(RATES) * len(RULES)), np.abs(RATES)[:, None]
    return errors / counts, (budget / sizes + sizes * counts).min(axis=0) / counts


def selection_rules(rng: Rng, forecaster: Maker = Randomised) -> Finding:
    """One Reality has a pattern that two of the rules can see. The other defeats any forecaster who does not draw."""
    pattern = iter(rng.random(10_000) < np.where(np.arange(10_000) % 3, 0.1, 0.95))
    plays = [
        mean_errors(game_two(calibration(RULES), forecaster(EPSILON), reality, honest(rng), rounds))
        for reality, rounds in ((lambda _: next(pattern), 10_000), (blind_contrarian, 2000))
    ]
    errors, bounds = np.array(plays).swapaxes(0, 1)

    def listed(means: Floats) -> str:
        return " on a pattern; ".join(", ".join(f"{each:.3f}" for each in row) for row in means) + " for an adversary"

    return Finding(
        f"mean errors within {listed(bounds)}, but for a chance of 1e-6", listed(errors), (errors <= bounds).all()
    )


def far_off(rounds: Rounds) -> bool:
    return abs(sum(outcome - forecast for forecast, outcome in rounds)) > 1.42


def backward_induction(rng: Rng, sceptic: Callable[..., FromTest] = FromTest) -> Finding:
    grid = (0.25, 0.5, 0.75)

    def final_capital(rounds: Rounds) -> float:
        script = iter(rounds)
        record = game_one(
            lambda past: rounds[len(past.outcomes)][0], sceptic(far_off, grid, 3), lambda *_: next(script)[1], 3
        )
        return math.exp(record.log_sceptic[-1])

    # A truth is a forecast for each of the seven histories.
    size = max(
        sum(math.prod(p if x else 1 - p for p, x in rounds) for rounds in plays if far_off(rounds))
        for truth in product(grid, repeat=7)
        for plays in [
            [((truth[0], a), (truth[1 + a], b), (truth[3 + 2 * a + b], c)) for a, b, c in product((0, 1), repeat=3)]
        ]
    )
    least = min(final_capital(rounds) for rounds in product(product(grid, (0, 1)), repeat=3) if far_off(rounds))
    return Finding(
        f"K >= 1 / size = {1 / size:.4f} whenever the test rejects; the size is the worst of 2,187 truths",
        f"least K {least:.4f}",
        least >= 1 / size - EXACT,
    )


def always_surprised(rounds: Rounds) -> bool:
    return all(outcome == contrarian(forecast) for forecast, outcome in rounds)


def lopsided(rounds: Rounds) -> bool:
    """Rejects if 1 comes at a forecast below 1/3, or if 0 comes at a higher one and the next round is a surprise."""
    forecast, outcome = rounds[0]
    return outcome == 1 if forecast < 1 / 3 else outcome == 0 and always_surprised(rounds[1:])


def corollary_1(
    rng: Rng, mix: Callable[[BinarySceptic, Sequence[float]], Mixture[float]] = on_grid, gaps: float = 0.5
) -> Finding:
    """Each test rejects any forecaster who does not draw, on some path.

    The one-round test needs all of the slack, and the lopsided one needs uneven chances.
    """
    coarse, fine = (0, 0.4, 0.6, 1), tuple(place / 15 for place in range(16))
    size = FromTest(always_surprised, coarse, 1).size
    best = game_value(np.array([[always_surprised(((p, x),)) for p in coarse] for x in (0, 1)], np.float64))

    def worst_and_bound(rejects: Callable[[Rounds], bool], rounds: int) -> tuple[float, float]:
        sceptic = FromTest(rejects, fine, rounds)

        def rejection(past: Rounds, path: tuple[int, ...]) -> float:
            if not path:
                return rejects(past)
            sceptic.past = past  # his funds only scale his stakes, which leaves the mixture as it is
            mixture = zip(*mix(sceptic, fine), strict=True)
            return sum(chance * rejection((*past, (p, path[0])), path[1:]) for p, chance in mixture)

        return max(rejection((), path) for path in product((0, 1), repeat=rounds)), sceptic.size + rounds * gaps / 15

    tests = [(always_surprised, 1), (lopsided, 2), (always_surprised, 3)]
    worst, bounds = np.array([worst_and_bound(*test) for test in tests]).T
    return Finding(
        f"on (0, 0.4, 0.6, 1), a test of size 0.4 rejects the best mixture with probability 0.5. "
        f"Corrected: at most size + N gap / 2, which for three tests is {', '.join(f'{each:.4f}' for each in bounds)}",
        f"size {size:.4f}, best {best:.4f}. Corrected: {', '.join(f'{each:.4f}' for each in worst)} on the worst paths",
        abs(size - 0.4) + abs(best - 0.5) <= 1e-6 and (worst <= bounds + EXACT).all(),
    )


def spread_repairs_grid(rng: Rng, quote: Callable[..., Mixture[tuple[float, float]]] = one_tick_quote) -> Finding:
    cents = np.arange(101) / 100
    value = game_value(np.where(cents <= 0.5, 1, -1) * (np.array([[0], [1]]) - cents))

    def expected_gain(positions: Floats) -> float:
        gains = np.zeros(2)
        for (bid, ask), chance in zip(*quote(lambda bid, ask: positions[round(100 * bid)], 100), strict=True):
            if abs(ask - bid - 0.01) > EXACT:
                raise IllegalMove(f"Forecaster's quote must be one tick wide; got {bid} to {ask}")
            position = positions[round(100 * bid)]
            gains += chance * position * (np.arange(2) - (ask if position > 0 else bid))
        return float(gains.max())

    sceptics = [np.where(cents <= 0.5, 1.0, -1.0), *rng.uniform(-1, 1, (300, 100))]
    worst = max(map(expected_gain, sceptics))
    return Finding(
        "0.005 to a sceptic who buys up to 0.50 and sells above; with the spread, at most 0 to any",
        f"{value:.6f}; at most {worst:.1e} to him and 300 random ones",
        abs(value - 0.005) <= 1e-7 and worst <= EXACT,
    )


CLAIMS = [
    Claim("R 5.2", "The binned sceptic and an adversary defeat any forecast that she can see", bins_beat_determinism),
    Claim("R 5.2, continuity", "In the forecasting subgame, a continuous sceptic is defeated without draws", defensive),
    Claim(
        "R A, Theorem 5", "Randomised forecasts are calibrated under several selection rules at once", selection_rules
    ),
    Claim("R B", "Backward induction turns a finite test into a sceptic", backward_induction),
    Claim("R B, Corollary 1", "Wrong as printed: on a grid, passing a test needs slack", corollary_1),
    Claim(
        "R B, epsilon = 0",
        "Wrong as printed: Theorem 4 fails on a cent grid. A one-tick spread repairs it",
        spread_repairs_grid,
    ),
]
