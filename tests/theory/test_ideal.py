"""The ideal market against a literal transcription of Protocol B.1."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange.theory.evidence import first_rejection, log_average
from exchange.theory.ideal import IdealMarket, Insolvent


@given(st.integers(0, 2**32), st.integers(2, 3), st.integers(1, 3))
def test_capital_follows_equations_59_and_60(seed, arity, horizon):
    rng = np.random.default_rng(seed)
    contracts = [c for n in range(1, horizon + 1) for c in itertools.product(range(arity), repeat=n)]
    leaves = contracts[-(arity**horizon) :]

    def forecast():
        given = rng.dirichlet(np.ones(len(leaves)))
        return given, {
            x: sum(p for leaf, p in zip(leaves, given, strict=True) if leaf[: len(x)] == x) for x in contracts
        }

    announced, old = forecast()
    market, capital = IdealMarket(arity, horizon, announced), 1.0
    for _ in range(20):
        stakes = rng.uniform(-0.15, 0.15, len(contracts))
        f = dict(zip(contracts, capital * stakes, strict=True))
        y = int(rng.integers(arity))
        announced, new = forecast()
        capital += f[y,] - sum(f[x] * old[x] for x in contracts if len(x) == 1)
        capital += sum(f[y, *x] * new[x] for x in contracts if len(x) < horizon)
        capital -= sum(f[x] * old[x] for x in contracts if len(x) > 1)
        old = new
        market.trade(stakes)
        market.reveal(y, announced)
        assert market.log_capital == pytest.approx(math.log(capital), abs=1e-10)
        assert market.cash + market.positions @ market.prices == pytest.approx(1)


@pytest.mark.parametrize("outcome", [0, 1])
def test_a_riskless_portfolio_shows_no_evidence(outcome):
    """Protocol B.1's intermediate K' would show -499 or 501."""
    market = IdealMarket(2, 2, [0.25] * 4)
    market.trade([0, 1000, 0, 0, -1000, -1000])
    market.reveal(outcome, [0.25] * 4)
    assert market.log_capital == 0


def test_a_move_that_risks_debt_is_refused_or_scaled_before_it_is_made():
    market = IdealMarket(2, 1, [0.5, 0.5])
    with pytest.raises(Insolvent):
        market.trade([0, 3])
    market.trade([0, 3], scale_down=True)
    assert market.positions == pytest.approx([0, 2])
    market.reveal(0, [0.5, 0.5])
    market.reveal(1, [0.5, 0.5])
    assert market.log_capital == -math.inf


def test_a_forecast_must_be_a_measure():
    with pytest.raises(ValueError, match="sum to 1"):
        IdealMarket(2, 1, [0.5, 0.6])


def test_sceptics_are_averaged_with_equal_weights():
    values = np.array([[2, 4, 4, 4], [1, 10, 30, 50], [1] * 4])
    average = log_average(np.log(values))
    assert np.exp(average) == pytest.approx([4 / 3, 15 / 3, 35 / 3, 55 / 3])
    assert (first_rejection(average, 0.1), first_rejection(average, 0.05)) == (3, None)
