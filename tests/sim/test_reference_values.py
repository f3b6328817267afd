"""Closed forms and independently computed figures, from the ideal market and from real orders."""

import itertools
import math

import numpy as np
import pytest
from scenes import counts, iid, kelly, office, scene, script, sticky

import exchange
from exchange.theory.kelly import log_optimal
from exchange_agents.sceptics import Kelly

GROWTH = {0: 0.0201355, 0.02: 0.0163350, 0.04: 0.0129319, 0.10: 0.0050936, 0.20: 0}
TWO_STEP = {0: 0.192745, 0.04: 0.147852, 0.10: 0.091516, 0.30: 0}
SEATTLE = {0: 130.476, 0.02: 118.347, 0.04: 106.807, 0.10: 75.686, 0.20: 35.277}


@pytest.mark.parametrize(("spread", "growth"), GROWTH.items())
@pytest.mark.parametrize("margin", ["full", "cash"])
def test_growth_of_one_step_bets(spread, growth, margin):
    """Three wet days in five are the truth's own frequencies, so the mean is the expected growth."""
    run = exchange.run(scene(script(1, 0, 1, 0, 1), office(spread=spread), kelly(iid(0.4, 0.6)), margin=margin))
    assert run.findings[0].log_evidence / 5 == pytest.approx(growth, abs=1e-7)
    assert run.findings[0].ideal_log_evidence / 5 == pytest.approx(GROWTH[0], abs=1e-7)
    assert (len(run.trades) == 5) == (growth > 0)


def test_rounding_shrinks_as_the_grid_is_refined():
    forecast, spread = 0.4321, 0.02469
    ask = forecast + spread / 2
    expected = 3 * math.log(0.6 / ask) + 2 * math.log(0.4 / (1 - ask))
    errors = []
    for tick, lot in (0.1, 10), (0.01, 1), (1e-3, 0.1), (1e-4, 0.01), (1e-6, 0.001):
        agents = office(iid(1 - forecast, forecast), spread=spread), kelly(iid(0.4, 0.6), cash=100)
        run = exchange.run(scene(script(1, 0, 1, 0, 1), *agents, tick=tick, lot=lot))
        errors.append(abs(run.findings[0].log_evidence - expected))
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > 0.01 and errors[-1] < 1e-5


@pytest.mark.parametrize(("spread", "value"), TWO_STEP.items())
def test_two_step_value_at_real_valued_quotes(spread, value):
    truth, prices = np.array([0.4, 0.1, 0.1, 0.4]), np.array([0.5] * 2 + [0.25] * 4)
    bids, asks = ([[(price + side * spread / 2, math.inf)] for price in prices] for side in (-1, 1))
    trades = log_optimal(truth, np.ones(4), bids, asks, 2)
    wealth = 1 + trades[:2].repeat(2) + trades[2:] - trades @ prices - np.abs(trades).sum() * spread / 2
    assert truth @ np.log(wealth) == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(("spread", "value"), TWO_STEP.items())
@pytest.mark.parametrize("margin", ["full", "cash"])
def test_two_step_value_from_orders_held_to_expiry(spread, value, margin):
    traded = ideal = 0
    for path, chance in zip(itertools.product([0, 1], repeat=2), [0.4, 0.1, 0.1, 0.4], strict=True):
        sceptic = kelly(sticky(0.8), lookahead=2, kind="test_reference_values:BuyAndHold")
        run = exchange.run(scene(script(*path), office(spread=spread), sceptic, horizon=2, tick=1e-6, margin=margin))
        traded += chance * run.findings[0].log_evidence
        ideal += chance * run.findings[0].ideal_log_evidence
    assert traded == pytest.approx(value, abs=2e-6)
    assert ideal == pytest.approx(TWO_STEP[0], abs=1e-6)


class BuyAndHold(Kelly):
    def targets(self, situation):
        return situation.holdings if len(situation.history) else super().targets(situation)


@pytest.mark.parametrize(("spread", "expected"), SEATTLE.items())
def test_seattle_at_each_spread(spread, expected):
    run = exchange.run("seattle", set={"agents.office.spread": spread, "agents.three-day.count": 0})
    assert run.findings[0].log_evidence == pytest.approx(expected, abs=1e-3)
    assert run.findings[0].ideal_log_evidence == pytest.approx(SEATTLE[0], abs=1e-3)


class TodaysChain(exchange.Model):
    """The belief behind the reference figures: the chain as learnt so far, held fixed for the days ahead."""

    def ready(self, history):
        return len(history) > 0

    def forecast(self, history, horizon):
        counts = np.bincount(2 * history[:-1] + history[1:], minlength=4).reshape(2, 2) + 0.5
        rows = counts / counts.sum(axis=1, keepdims=True)
        paths = itertools.product(range(2), repeat=horizon)
        return [math.prod(rows[pair] for pair in itertools.pairwise([history[-1], *path])) for path in paths]


@pytest.mark.parametrize(("lookahead", "expected"), [(2, 106.589), (3, 83.128), (4, 55.011)])
def test_seattle_at_each_lookahead(lookahead, expected):
    settings = {"market.horizon": 4, "agents.three-day.lookahead": lookahead, "agents.one-day.count": 0}
    finding = exchange.run("seattle", set=settings | {"agents.three-day.belief": TodaysChain}).findings[0]
    assert finding.log_evidence == pytest.approx(expected, abs=2e-3)
    assert finding.ideal_log_evidence == pytest.approx(SEATTLE[0], abs=1e-3)


def test_a_long_run_matches_the_closed_form_for_its_own_outcomes():
    run = exchange.run(scene(iid(0.4, 0.6), office(spread=0.02), kelly(iid(0.4, 0.6)), steps=20_000))
    dry, rain = counts(run)["dry"], counts(run)["rain"]
    assert rain == pytest.approx(12_000, abs=4 * math.sqrt(20_000 * 0.24))
    assert run.findings[0].log_evidence == pytest.approx(rain * math.log(0.6 / 0.51) + dry * math.log(0.4 / 0.49), 1e-5)
    assert run.findings[0].ideal_log_evidence == pytest.approx(rain * math.log(1.2) + dry * math.log(0.8), 1e-9)


@pytest.mark.parametrize(("lookahead", "tick", "tolerance"), [(1, 1e-3, 1e-5), (3, 1e-3, 1e-2), (3, 1e-6, 1e-4)])
@pytest.mark.parametrize("margin", ["full", "cash"])
def test_evidence_beyond_1e300(lookahead, tick, tolerance, margin):
    """With no spread the bid is still a tick below the ask, which the sceptic pays when it rebalances."""
    agents = office(), kelly(sticky(0.9), lookahead=lookahead)
    run = exchange.run(scene(sticky(0.9), *agents, steps=2500, horizon=3, tick=tick, margin=margin))
    changes = np.count_nonzero(np.diff(run.outcomes["outcome"].cat.codes))
    expected = changes * math.log(0.2) + (2499 - changes) * math.log(1.8)
    assert expected > math.log(1e308)
    assert run.findings[0].log_evidence == pytest.approx(expected, rel=tolerance)
    assert run.findings[0].ideal_log_evidence == pytest.approx(expected, rel=1e-8)
    assert f"e{int(expected / math.log(10))} in the ideal market" in run.summary()


def test_fixed_cash_is_kept_within_the_integer_range_without_losing_evidence():
    run = exchange.run(scene(script(*[1] * 200), office(), kelly(iid(0.1, 0.9), cash=10_000)))
    assert run.findings[0].log_evidence == pytest.approx(200 * math.log(1.8), abs=1e-3)


def test_half_kelly_stakes_half():
    run = exchange.run(scene(script(1, 0), office(spread=0.02), kelly(iid(0.4, 0.6), fraction=0.5)))
    stake = 0.5 * (0.6 - 0.51) / 0.49
    assert run.findings[0].log_evidence == pytest.approx(math.log((1 + stake * 0.49 / 0.51) * (1 - stake)), abs=1e-6)


def test_a_fixed_quote_size_makes_growth_linear():
    run = exchange.run(scene(script(*[1] * 50), office(size=10), kelly(iid(0.1, 0.9), cash=100)))
    assert math.exp(run.findings[0].log_evidence) == pytest.approx(1 + 50 * 10 * (0.5 + 0.499) / 100)


@pytest.mark.parametrize("margin", ["full", "cash"])
def test_a_forecaster_with_fixed_cash_can_lose_that_and_no_more(margin):
    run = exchange.run(scene(script(*[1] * 40), office(cash=500), kelly(iid(0.1, 0.9), cash=100), margin=margin))
    assert 595 < 100 * math.exp(run.findings[0].log_evidence) <= 600 + 1e-9


def test_futures_catch_a_revision_that_one_step_bets_miss():
    fair, bad = iid(0.5, 0.5), {"name": "office", "kind": "scenes:Reviser"}
    full_stake = {"name": "two", "kind": "scenes:Fixed", "lookahead": 2, "positions": [0, 0, 10 / 3, 0, 10 / 3, 0]}
    run = exchange.run(scene(script(0, 1, 1), bad, kelly(fair), full_stake, horizon=2, tick=1e-6), set={"steps": 1})
    assert [each.log_evidence for each in run.findings] == pytest.approx([0, math.log(5 / 3)], abs=1e-5)
    assert [each.ideal_log_evidence for each in run.findings] == pytest.approx([0, math.log(5 / 3)], abs=1e-9)


def test_the_ideal_twin_is_exact_for_extreme_forecasts():
    path = [1, 1, 0, 1, 1, 1, 1, 0, 0, 1]
    run = exchange.run(scene(script(*path), office(iid(1 - 1e-7, 1e-7)), kelly(iid(0.4, 0.6), lookahead=5), horizon=5))
    assert run.findings[0].ideal_log_evidence == pytest.approx(7 * math.log(0.6e7) + 3 * math.log(0.4), abs=1e-5)
