"""The measure-theoretic picture: Proposition 2.4, section 4 and Lemma A.1 of D."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from exchange.arrays import Floats, Integers
from exchange.theory.claims import Claim, Finding
from exchange.theory.diachronic.protocols import Play, Sceptic, Turn, no_bets, play_tickets, scripted
from exchange.theory.diachronic.spaces import Space, as_conditioning, superhedge

from .common import EXACT, Rng, agree, erratic, random_measure, wavy

SOLVED = 1e-6  # the accuracy of a linear programme

Hedge = Callable[..., tuple[Floats, float]]
Process = Callable[[Sequence[Floats], Sequence[int]], float]  # from P_1 to P_n+1, and y_1 to y_n. P_N+1 is [1]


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


def with_news(rng: Rng) -> Space:
    """Three binary outcomes, each of which comes with a binary signal."""
    points = np.array(list(product(range(2), repeat=6)))
    return Space(2, random_measure(rng, 64), points[:, :3], points[:, 3:])


def martingale(rng: Rng, play: Callable[[Space, int, Sceptic], Play] = Space.play) -> Finding:
    space = with_news(rng)
    capital = np.array([play(space, point, wavy).capital for point in range(64)])
    return agree(space.drift(capital), 0, "E(K_n | F_n-1) = K_n-1 at all 64 points, with outside news")


def surprise(forecasts: Sequence[Floats], outcomes: Sequence[int]) -> float:
    """A visible test martingale: each step multiplies it by the new expectation of a weight over the old one."""
    value = 1.0
    for step, outcome in enumerate(outcomes):
        weights = 1.2 + np.sin(9 * forecasts[step] + 5 * forecasts[0][0] + sum(outcomes[:step]))
        value *= float(weights.reshape(2, -1)[outcome] @ forecasts[step + 1] / (weights @ forecasts[step]))
    return value


def martingale_is_capital(rng: Rng, process: Process = surprise, hedge: Hedge = superhedge) -> Finding:
    """Sceptic learns the process only by asking for its values at a few revisions, and Forecaster makes other ones.

    Those revisions surround the conditional forecast, so the programme has just one solution.
    """

    def values(play: Play) -> list[float]:
        forecasts = [*play.forecasts, np.ones(1)]
        return [process(forecasts[: known + 1], play.outcomes[:known].tolist()) for known in range(4)]

    def replicated(path: tuple[int, ...]) -> Play:
        seen: list[Floats] = []

        def sceptic(turn: Turn) -> Floats:
            seen.append(turn.forecast)
            revisions = [(row / row.sum() + np.eye(len(row))) / 2 for row in turn.forecast.reshape(2, -1)]
            wanted = [[process([*seen, each], [*turn.history, y]) for each in revisions[y]] for y in range(2)]
            return hedge(turn.forecast, revisions, wanted)[0]

        return play_tickets(2, 3, erratic(rng, 2, 3), sceptic, scripted(path))

    space = with_news(rng)
    drift = np.abs(space.drift(np.array([values(space.play(point, no_bets)) for point in range(64)]))).max()
    error = max(np.abs(play.capital - values(play)).max() for play in map(replicated, product(range(2), repeat=3)))
    return Finding(
        "S has no drift in a space with outside news, and K_n = S_n in 8 plays with random revisions",
        f"largest drift {drift:.1e}; largest error {error:.1e}",
        drift <= EXACT and error <= SOLVED,
    )


def portfolio(rng: Rng, hedge: Hedge = superhedge) -> Finding:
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
        abs(price - 1) <= SOLVED and surplus >= -SOLVED,
    )


def one_space_is_not_enough(rng: Rng, hedge: Hedge = superhedge) -> Finding:
    """Half the time, news moves the second toss's forecast from 0.5 to 0.1 or 0.9. S_1 is then 2, and otherwise 0.

    In a space where such news always comes, the same function of the forecast has mean 2.
    """
    revisions, chances, values = np.array([[0.5, 0.5], [0.1, 0.9], [0.9, 0.1]]), [0.5, 0.25, 0.25], [0.0, 2.0, 2.0]
    points: Integers = np.array(list(product(range(2), range(2), range(3), [0])))
    probabilities = np.array([chances[news] * revisions[news, second] / 2 for _, second, news, _ in points])
    space = Space(2, probabilities, points[:, :2], points[:, 2:])
    drift = np.abs(space.drift(np.array([[1, values[news], values[news]] for news in points[:, 2]]))).max()
    price = hedge(space.forecast(0, 0), [revisions] * 2, [values] * 2)[1]
    return Finding(
        "a test martingale of one space, whose portfolio costs 2",
        f"largest drift {drift:.1e}; price {price:.7f}",
        drift <= EXACT and abs(price - 2) <= SOLVED,
    )


def upper_expectation(rng: Rng, hedge: Hedge = superhedge, event: Callable[..., Floats] = np.greater_equal) -> Finding:
    """Two steps, with a given first forecast. X depends on both outcomes and on which of five revisions is made.

    It is 0 after any other revision. Its values are whole numbers, so the integral is a sum.
    """
    forecast = random_measure(rng, 9)
    revisions = np.array(
        [[row / row.sum(), *(random_measure(rng, 3) for _ in range(4))] for row in forecast.reshape(3, 3)]
    )

    def upper(variable: Floats) -> float:
        return hedge(forecast, revisions, (variable * revisions).sum(axis=2))[1]

    def both_sides(variable: Floats) -> tuple[float, float]:
        return upper(variable), sum(upper(event(variable, level)) for level in range(1, 5))

    sides = np.array([both_sides(rng.integers(5, size=(3, 5, 3)).astype(np.float64)) for _ in range(4)])
    plain = rng.permutation(np.arange(9) % 5).astype(np.float64)
    error = np.abs(np.subtract(both_sides(plain.reshape(3, 1, 3)), plain @ forecast)).max()
    surplus = sides[:, 1] - sides[:, 0]
    return Finding(
        "the integral is no less, for 4 random variables; both are the mean for one that ignores the revision",
        f"it is greater by {surplus.min():.3f} to {surplus.max():.3f}; largest error {error:.1e}",
        surplus.min() >= -SOLVED and error <= SOLVED,
    )


CLAIMS = [
    Claim("D 2.2, Proposition 2.4", "Any sequence of forecasts is conditioning in a larger space", hidden_conditioning),
    Claim("D 4.1, Proposition 4.1", "Capital is a martingale", martingale),
    Claim("D 4.2, Proposition 4.1", "Conversely, a visible test martingale is a capital", martingale_is_capital),
    Claim("D 4.2, Theorem 4.2", "A linear programme turns a visible test supermartingale into a portfolio", portfolio),
    Claim("D 4.2", "For that, it must be a supermartingale in every space", one_space_is_not_enough),
    Claim("D A.3, Lemma A.1", "An upper expectation is at most the integral of upper probabilities", upper_expectation),
]
