"""The measure-theoretic picture: Proposition 2.4 and section 4 of D."""

from collections.abc import Callable
from itertools import product

import numpy as np

from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic.protocols import Play, Sceptic, no_bets, play_tickets, scripted
from exchange.theory.diachronic.spaces import Space, as_conditioning, superhedge
from exchange.theory.layout import Floats

from .common import EXACT, Rng, agree, random_measure, wavy


def hidden_conditioning(rng: Rng, embed: Callable[..., tuple[Space, int]] = as_conditioning) -> Finding:
    forecasts, outcomes = [random_measure(rng, 3**depth) for depth in (4, 3, 2, 1)], rng.integers(3, size=4).tolist()
    space, point = embed(3, forecasts, outcomes)
    play = space.play(point, no_bets)
    error = np.abs(np.concatenate(play.forecasts) - np.concatenate(forecasts)).max()
    return Finding(
        "the given play, with a positive probability",
        f"largest error {error:.1e}; probability {space.probabilities[point]:.1e} among {len(space.outcomes)} points",
        error <= EXACT and play.outcomes.tolist() == outcomes and space.probabilities.min() > 0,
    )


def martingale(rng: Rng, play: Callable[[Space, int, Sceptic], Play] = Space.play) -> Finding:
    points = np.array(list(product(range(2), repeat=6)))
    space = Space(2, random_measure(rng, 64), points[:, :3], points[:, 3:])
    capital = np.array([play(space, point, wavy).capital for point in range(64)])
    return agree(space.drift(capital), 0, "E(K_n | F_n-1) = K_n-1 at all 64 points, with outside news")


def portfolio(rng: Rng, hedge: Callable[..., tuple[Floats, float]] = superhedge) -> Finding:
    """The supermartingale is concave in the revision, so its greatest mean is its value under conditioning: 1."""
    forecast, weights = random_measure(rng, 8), rng.uniform(0.5, 2, (2, 4))
    joint = forecast.reshape(2, 4)
    revisions = np.array([[row / row.sum(), *(random_measure(rng, 4) for _ in range(8))] for row in joint])
    values = (np.sqrt(revisions) * weights[:, None]).sum(axis=2) ** 2
    values /= joint.sum(axis=1) @ values[:, 0]
    tickets, price = hedge(forecast, revisions, values)

    def first_value(outcome: int, revision: Floats) -> float:
        moves = [forecast, revision, np.full(2, 0.5)]
        play = play_tickets(
            2,
            3,
            lambda history, depth: moves[len(history)],
            lambda turn: tickets / max(1, price) if turn.depth == 3 else no_bets(turn),
            scripted([outcome, 0, 0]),
        )
        return float(play.capital[1])

    surplus = min(first_value(y, revisions[y, r]) - values[y, r] for y, r in np.ndindex(values.shape))
    return Finding(
        "price 1, and K_1 >= S_1 after all 18 moves",
        f"price {price:.7f}; least K_1 - S_1 is {surplus:.1e}",
        abs(price - 1) <= 1e-6 and surplus >= -1e-6,
    )


CLAIMS = [
    Claim("D 2.2, Proposition 2.4", "Any sequence of forecasts is conditioning in a larger space", hidden_conditioning),
    Claim("D 4.1", "Capital is a martingale", martingale),
    Claim("D 4.2 and A.2", "A linear programme turns a test supermartingale into a portfolio", portfolio),
]
