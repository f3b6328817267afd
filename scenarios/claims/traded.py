"""The papers' players, run on the exchange."""

import math
from typing import Any

import numpy as np

import exchange
from exchange import Model
from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic.protocols import Turn, play_tickets, scripted
from exchange.theory.layout import Floats, Integers

from .common import RISK, Rng

COIN = [0.6, 0.4]
FORECAST: Floats = np.array([1, 2, 1, 2]) / 6  # off every decimal grid


class Revising(Model):
    """Says 1/2 for the next toss and 2/3 for the one after."""

    def forecast(self, history: Integers, horizon: int) -> Floats:
        return FORECAST if horizon == 2 else np.full(2, 0.5)


def kelly(turn: Turn) -> Floats:
    truth: Floats = np.outer(COIN, COIN).reshape(len(turn.forecast), -1).sum(axis=1)
    return turn.capital * truth / turn.forecast


def convergence(rng: Rng, fees: float = 0.0) -> Finding:
    """A two-step Kelly sceptic who knows the coin's bias. Spread, tick and lot are 2 h, h and 10 h."""
    steps, seed, sizes = 50, int(rng.integers(2**31)), [1e-2, 1e-3, 1e-4, 1e-5]
    coin = {"kind": "iid", "probabilities": COIN}
    runs = [
        exchange.run(
            {
                "seed": seed,
                "steps": steps,
                "market": {
                    "outcomes": ["0", "1"],
                    "horizon": 2,
                    "tick": size,
                    "lot": round(10 * size, 9),
                    "fees": {"taker_per_contract": fees},
                },
                "reality": coin,
                "agents": [
                    {"kind": "forecaster", "model": {"kind": f"{__name__}:Revising"}, "spread": 2 * size},
                    {"kind": "kelly", "belief": coin, "lookahead": 2, "stake": 100},
                ],
            },
            progress=False,
        )
        for size in sizes
    ]
    # The exchange marks open positions once more after its last outcome, so the protocol has steps to spare.
    reality = scripted([*map(int, runs[0].outcomes["outcome"]), 0, 0])
    play = play_tickets(2, steps + 2, Revising().forecast, kelly, reality, horizon=2)
    ideal = math.log(play.capital[steps])
    gaps = np.array([ideal - run.sceptics["log_evidence"].iloc[0] for run in runs])
    rate = np.polyfit(np.log(sizes), np.log(np.abs(gaps)), 1)[0]
    return Finding(
        f"ln K tends to {ideal:.4f}, with a shortfall of order h^1 (within 0.05), for h = 1e-2 to 1e-5",
        f"shortfalls {', '.join(f'{gap:.3g}' for gap in gaps)}: order h^{rate:.3f}",
        gaps.min() > 0 and abs(rate - 1) <= 0.05,
    )


def randomised_agent(rng: Rng, forecaster: dict[str, Any] | None = None, steps: int = 2000) -> Finding:
    """The truth is on a tick of a coarse grid, so every announcement is wrong by half a tick or more."""

    def peak(agent: dict[str, Any], seed: int) -> float:
        scenario = {
            "steps": steps,
            "market": {"outcomes": ["0", "1"], "tick": 0.1},
            "reality": {"kind": "iid", "probabilities": [0.2, 0.8]},
            "agents": [agent, {"kind": "binned"}],
        }
        return float(exchange.run(scenario, seed=seed, progress=False).evidence["log_evidence"].max())

    seed, bound = int(rng.integers(2**31)), -math.log(RISK)
    drawn = peak(forecaster or {"kind": "randomised"}, seed)
    fixed = peak({"kind": "forecaster", "model": {"kind": "iid", "probabilities": [0.55, 0.45]}}, seed)
    return Finding(
        f"over {steps:,} steps, log evidence below {bound:.1f} but for a chance of 1e-6; above it for a fixed forecast",
        f"greatest {drawn:.2f} and {fixed:.1f}",
        drawn < bound < fixed,
    )


CLAIMS = [
    Claim("D B and C, on the exchange", "The traded test tends to the ideal one as frictions vanish", convergence),
    Claim(
        "R 4, on the exchange",
        "Quotes one tick wide, drawn at random, pass the declared sceptic's test",
        randomised_agent,
    ),
]
