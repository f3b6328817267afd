"""Costs, against the venues' published examples and closed forms."""

import math

import pytest
from scenes import iid, kelly, office, scene, script

import exchange
from exchange import BUY, SELL, Exchange, Rejected
from exchange.venue.presets import PRESETS

ANN, BOB = 0, 1


def market(cash=1000, **settings):
    ex = Exchange(["no", "yes"], **{"tick": 0.01, **settings})
    ex.open_account("ann", cash)
    ex.open_account("bob", 10**6, sponsored=True)
    return ex


def trade(ex, side, price, lots, *prefix):
    contract = ex.contract(*prefix or ["yes"])
    ex.limit(BOB, contract, -side, price, lots)
    ex.market(ANN, contract, side, lots)


def taken(ex):
    return ex.balance_sheet()["fees"] / ex.grid.scale


@pytest.mark.parametrize(("price", "fee"), [(5, 0.34), (10, 0.63), (20, 1.12), (25, 1.32), (50, 1.75)])
def test_a_fee_on_100_contracts_rounded_up_to_a_cent(price, fee):
    ex = market(fees={"taker_rate": 0.07, "round_to": 0.01})
    trade(ex, BUY, price, 100)
    assert (taken(ex), ex.cash(ANN)) == (fee, round(1000 - price - fee, 2))


@pytest.mark.parametrize(("lots", "price", "fee"), [(552, 17, 0.0546), (116, 16, 0.0110)])
def test_kalshi_rounds_a_direct_members_fee_up_to_a_hundredth_of_a_cent(lots, price, fee):
    ex = market(**PRESETS["kalshi"] | {"fees": {"taker_rate": 0.07, "round_to": 0.0001}})
    trade(ex, BUY, price, lots)
    assert taken(ex) == fee


def test_fees_round_on_the_running_total():
    ex = market(fees={"taker_rate": 0.07, "round_to": 0.01})
    for _ in range(100):
        ex.limit(BOB, ex.contract("yes"), SELL, 5, 1)
    ex.market(ANN, ex.contract("yes"), BUY, 100)
    assert (len(ex.trades()), taken(ex)) == (100, 0.34)


def test_each_term_and_a_rebate():
    ex = market(fees={"taker_per_contract": 0.01, "taker_notional": 0.02, "maker_rate": -0.04})
    trade(ex, SELL, 25, 100)
    assert ex.charges()[["account", "kind", "amount"]].to_numpy().tolist() == [
        ["ann", "taker_fee", 15000],
        ["bob", "maker_fee", -7500],
    ]


def test_an_order_must_cover_its_fee():
    ex = market(cash=51.75, fees={"taker_rate": 0.07})
    ex.cancel(ex.limit(ANN, ex.contract("yes"), BUY, 50, 100))
    ex.withdraw(ANN, 0.0001)
    with pytest.raises(Rejected, match=r"0\.0001 short"):
        ex.limit(ANN, ex.contract("yes"), BUY, 50, 100)


def test_predictit_takes_a_tenth_of_the_profit_and_a_twentieth_of_a_withdrawal():
    ex = market(cash=90, **PRESETS["predictit"])
    trade(ex, BUY, 90, 100)
    ex.reveal("yes")
    assert (taken(ex), ex.cash(ANN), ex.withdraw(ANN, 99)) == (1, 99, 94.05)


def test_a_fee_on_profit_has_no_offset_and_a_commission_has():
    for fees, expected in ({"profit": 0.05}, 1.25), (PRESETS["betfair"]["fees"], 0.75):
        ex = market(fees=fees)
        trade(ex, BUY, 50, 50, "yes")
        trade(ex, BUY, 50, 20, "no")
        ex.reveal("yes")
        assert (taken(ex), ex.cash(ANN)) == (expected, 1015 - expected)


def test_no_commission_on_a_loss_and_a_fee_on_a_profitable_sale():
    ex = market(fees={"commission": 0.05})
    trade(ex, BUY, 50, 50)
    ex.reveal("no")
    assert taken(ex) == 0
    ex = market(fees={"profit": 0.1})
    trade(ex, BUY, 40, 100)
    trade(ex, SELL, 60, 50)
    assert taken(ex) == 1


@pytest.mark.parametrize(("netting", "held"), [(True, 0.3), (False, 1.3)])
def test_an_exclusive_group_holds_only_the_worst_loss(netting, held):
    """NO at 0.60 and NO at 0.70 are sales at 0.40 and 0.30."""
    ex = market(netting=netting)
    trade(ex, SELL, 40, 1, "yes")
    trade(ex, SELL, 30, 1, "no")
    assert ex.free_collateral(ANN) == 1000 - held


def test_predictit_caps_the_cost_of_a_position():
    ex = market(cash=10_000, **PRESETS["predictit"])
    trade(ex, BUY, 50, 6000)
    ex.limit(ANN, ex.contract("yes"), BUY, 25, 2000)
    with pytest.raises(Rejected, match="limit"):
        ex.limit(ANN, ex.contract("yes"), BUY, 1, 1)
    trade(ex, SELL, 50, 6000)


def test_interest_is_paid_only_on_cash_that_is_safe():
    ex = market(fees={"interest": 0.01})
    ex.sell_bundle(ANN, 10**6)
    ex.reveal("yes")
    assert (ex.cash(ANN), taken(ex)) == (1010, -10)


def growth(belief=0.6, spread=0.02, **market):
    run = exchange.run(scene(script(1, 0, 1, 0, 1), office(spread=spread), kelly(iid(1 - belief, belief)), **market))
    assert run.findings[0].ideal_log_evidence > run.findings[0].log_evidence
    return run.findings[0].log_evidence / 5


def divergence(price):
    return 0.6 * math.log(0.6 / price) + 0.4 * math.log(0.4 / (1 - price))


@pytest.mark.parametrize("extra", [{}, {"margin": "cash"}, {"implied": True}, {"mechanism": "auction"}])
def test_growth_under_a_spread_and_a_taker_fee(extra):
    assert growth(fees={"taker_rate": 0.07}, **extra) == pytest.approx(0.0106412, abs=2e-7)


@pytest.mark.parametrize("key", ["profit", "commission"])
def test_growth_under_a_fee_on_winnings(key):
    assert growth(fees={key: 0.1}) == pytest.approx(divergence(0.51 / (1 - 0.1 * 0.49)), abs=2e-7)


def test_a_stake_limit_caps_the_bet():
    expected = 0.6 * math.log(1 + 0.05 * 0.49 / 0.51) + 0.4 * math.log(0.95)
    assert growth(stake_limit=0.05) == pytest.approx(expected, abs=1e-6)


def test_without_netting_a_bet_against_two_outcomes_is_smaller():
    """Selling two exclusive contracts at 0.25 risks 0.50 a pair, and holds 1.50 without netting."""
    sceptic = {"kind": "scenes:Fixed", "positions": [-1.8, -1.8, 0, 0]}
    for netting, pairs in (True, 1.8), (False, 1 / 1.5):
        market = {"outcomes": list("abcd"), "netting": netting, "tick": 1e-6}
        run = exchange.run(scene(script(3), office(iid(*[0.25] * 4)), sceptic, **market))
        assert math.exp(run.findings[0].log_evidence) == pytest.approx(1 + 0.5 * pairs, abs=1e-3)


def test_without_netting_a_finite_forecaster_quotes_less():
    sizes = [
        exchange.run(scene(script(0), office(spread=0.02, cash=1000), horizon=3, netting=netting)).orders["quantity"][0]
        for netting in (True, False)
    ]
    # Netted, a path loses one ask and every other bid at each depth. Apart, each contract loses its worse side.
    netted = sum((1 - p - 0.01) + (1 / p - 1) * (p - 0.01) for p in (0.5, 0.25, 0.125))
    apart = sum((1 - p - 0.01) / p for p in (0.5, 0.25, 0.125))
    assert sizes == [int(1000 / netted), int(1000 / apart)]


def test_a_preset_lies_beneath_the_scenarios_own_settings():
    run = exchange.run(
        "coin",
        set={
            "steps": 5,
            "market": {"outcomes": ["a", "b"], "venue": "kalshi", "lot": 1, "fees": {"maker_rate": 0.0175}},
        },
    )
    market = run.scenario.market
    assert (market.tick, market.lot, market.fees.taker_rate, market.fees.maker_rate) == (0.01, 1, 0.07, 0.0175)
    assert set(run.charges["kind"]) == {"taker_fee", "maker_fee"}


@pytest.mark.parametrize("venue", PRESETS)
def test_every_preset_runs_and_reruns(venue, tmp_path):
    run = exchange.run("iowa", set={"steps": 40, "market.venue": venue, "market.margin": None}, out=tmp_path / "out")
    assert len(run.trades) > 40
    assert exchange.run(tmp_path / "out").digest == run.digest
