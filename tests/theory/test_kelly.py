"""The tree solver against closed forms and a general convex solver."""

import itertools
import math

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from exchange.theory.kelly import Arbitrage, log_optimal

INF = math.inf


def incidence(arity, horizon):
    """Leaves by contracts: 1 where the contract pays."""
    contracts = [c for n in range(1, horizon + 1) for c in itertools.product(range(arity), repeat=n)]
    return np.array([[leaf[: len(c)] == c for c in contracts] for leaf in contracts[-(arity**horizon) :]], float)


def cost(trades, bids, asks):
    total = 0
    for trade, bid, ask in zip(trades, bids, asks, strict=True):
        left = abs(trade)
        for price, size in ask if trade > 0 else bid:
            total += math.copysign(min(left, size), trade) * price
            left -= min(left, size)
        assert left < 1e-9, "it trades no more than is offered"
    return total


def random_problem(seed):
    """Books with gaps, several levels and, where sizes are finite, arbitrage."""
    rng = np.random.default_rng(seed)
    arity, horizon = [(2, 1), (2, 2), (2, 3), (2, 4), (3, 1), (3, 2), (5, 1)][seed % 7]
    pays = incidence(arity, horizon)
    belief = rng.dirichlet(np.ones(len(pays)))
    if rng.random() < 0.3:
        belief[rng.integers(len(belief))] = 0
    deep = rng.random() < 0.5
    bids, asks = [], []
    for fair in rng.dirichlet(3 * np.ones(len(pays))) @ pays:
        middle = fair if deep else fair * rng.uniform(0.7, 1.3)
        for side, ladders in (-1, bids), (1, asks):
            prices = middle * (1 + side * np.cumsum(rng.uniform(0, 0.1, rng.integers(0, 4))))
            sizes = rng.exponential(0.5, len(prices))
            if deep and len(prices):
                sizes[-1] = INF
            ladders.append(list(zip(prices.tolist(), sizes.tolist(), strict=True)))
    wealth = rng.uniform(0.3, 2, len(pays)) if rng.random() < 0.8 else np.ones(len(pays))
    return arity, pays, belief / belief.sum(), wealth, bids, asks, rng.choice([0, 0, 0.25])


def convex_optimum(pays, belief, wealth, bids, asks, floor):
    quotes = [
        (node, sign, price, min(size, 1e4))
        for sign, ladders in ((-1, bids), (1, asks))
        for node, ladder in enumerate(ladders)
        for price, size in ladder
    ] or [(0, 0, 0, 1)]
    gains = np.array([sign * (pays[:, node] - price) for node, sign, price, _ in quotes]).T
    taken = cp.Variable(len(quotes), nonneg=True)
    final = wealth + gains @ taken
    objective = cp.Maximize(belief[belief > 0] @ cp.log(final[belief > 0]))
    problem = cp.Problem(objective, [taken <= np.array([quote[3] for quote in quotes]), final >= floor])
    problem.solve(cp.CLARABEL)
    return problem.value


@given(st.integers(0, 2**32))
@example(93204)  # the marginal utility jumps at a leaf that the belief rules out
@pytest.mark.parametrize("family", range(3))
def test_agrees_with_a_convex_solver(family, seed):
    arity, pays, belief, wealth, bids, asks, floor = random_problem(3 * seed + family)
    trades = log_optimal(belief, wealth, bids, asks, arity, floor)
    final = wealth + pays @ trades - cost(trades, bids, asks)
    assert final.min() >= floor - 1e-9
    ours = belief[belief > 0] @ np.log(final[belief > 0])
    assert ours == pytest.approx(convex_optimum(pays, belief, wealth, bids, asks, floor), abs=2e-6)


@given(st.integers(0, 2**32), st.integers(1, 7))
def test_at_one_price_wealth_is_the_likelihood_ratio(seed, horizon):
    rng = np.random.default_rng(seed)
    pays = incidence(2, horizon)
    belief, forecast = rng.dirichlet(np.ones(len(pays)), 2)
    wealth, prices = rng.exponential(1, len(pays)), forecast @ pays
    ladders = [[(price, INF)] for price in prices]
    trades = log_optimal(belief, wealth, ladders, ladders, 2)
    expected = (wealth @ forecast) * belief / forecast
    np.testing.assert_allclose(wealth + pays @ trades - prices @ trades, expected, rtol=1e-7, atol=1e-9)


def test_one_binary_bet_is_one_purchase_of_the_textbook_size():
    trades = log_optimal([0.4, 0.6], [1, 1], [[(0.49, INF)]] * 2, [[(0.51, INF)]] * 2, 2)
    assert trades == pytest.approx([0, (0.6 - 0.51) / (0.51 * 0.49)], abs=1e-10)


def test_a_floor_that_cannot_be_reached_means_no_trade():
    trades = log_optimal([0.4, 0.6], [0, 1], [[(0.4, INF)]] * 2, [[(0.6, INF)]] * 2, 2, floor=0.9)
    assert trades.tolist() == [0, 0]


def test_unlimited_arbitrage_is_reported():
    with pytest.raises(Arbitrage):
        log_optimal([0.5, 0.5], [1, 1], [[], []], [[(0.4, INF)]] * 2, 2)
