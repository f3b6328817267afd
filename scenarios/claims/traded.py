"""The papers' players, run on the exchange."""

import math
from typing import Any, ClassVar

import numpy as np

import exchange
from exchange import Agent, Model, View
from exchange.arrays import Floats, Integers
from exchange.sim.model import Reality
from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic.protocols import Turn, play_tickets, scripted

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


class Watcher(Agent):
    """Notes the ask for outcome 1 on the class, where `Peeking` finds it. A scenario shows Reality no quotes."""

    ask: ClassVar[float | None] = None

    def act(self, view: View) -> None:
        Watcher.ask = view.ask(view.contract("1"))


class Peeking(Reality):
    """Takes the outcome that the quote makes less likely."""

    def draw(self, history: Integers, arity: int, rng: Rng) -> int:
        return int(Watcher.ask is not None and Watcher.ask <= 0.5)


class Repeating(Reality):
    def __init__(self, series: list[int]) -> None:
        self.series = series

    def draw(self, history: Integers, arity: int, rng: Rng) -> int:
        return self.series[len(history)]


def randomised_agent(rng: Rng, forecaster: dict[str, Any] | None = None, steps: int = 2000) -> Finding:
    """A Reality who sees the quotes defeats him. Then she repeats those outcomes, and he draws afresh.

    A forecaster who does not draw would repeat his quotes too, and be defeated again.
    """

    def play(reality: dict[str, Any]) -> exchange.Result:
        scenario = {
            "steps": steps,
            "market": {"outcomes": ["0", "1"], "tick": 0.1},
            "reality": reality,
            "agents": [forecaster or {"kind": "randomised"}, {"kind": "binned"}, {"kind": f"{__name__}:Watcher"}],
        }
        return exchange.run(scenario, seed=int(rng.integers(2**31)), progress=False)

    first = play({"kind": f"{__name__}:Peeking"})
    second = play({"kind": f"{__name__}:Repeating", "series": [int(each) for each in first.outcomes["outcome"]]})
    seen, unseen = (float(run.evidence["log_evidence"].max()) for run in (first, second))
    bound = -math.log(RISK)
    return Finding(
        f"over {steps:,} steps, log evidence above {bound:.1f} if Reality sees the quotes; "
        "below it on the same outcomes with fresh draws, but for a chance of 1e-6",
        f"greatest {seen:.1f} and {unseen:.2f}",
        unseen < bound < seen,
    )


CLAIMS = [
    Claim("D B and C, on the exchange", "The traded test tends to the ideal one as frictions vanish", convergence),
    Claim(
        "R 4, on the exchange",
        "Quotes one tick wide, drawn at random, pass the declared sceptic's test",
        randomised_agent,
    ),
]
