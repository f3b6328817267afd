"""A right forecaster must not be rejected more often than the level allows, however rich the sceptic gets."""

import itertools
import math

import numpy as np
import pytest
from scenes import Reviser, iid, kelly, office, scene, script, sticky
from scipy.stats import binom

import exchange
from exchange_agents.forecasters import ModelForecaster

GIVER = {"name": "giver", "kind": "scenes:Giver", "price": 0.45, "cash": 1e9}
CROWD = {"name": "crowd", "kind": "noise", "count": 15, "width": 0.14, "quantity": 100}
SCEPTICS = [
    kelly(sticky(0.7), name="right", cash=100),
    kelly(iid(0.2, 0.8), name="bold", lookahead=2),
    kelly({"kind": "markov"}, name="learner", lookahead=2, fraction=0.5, cash=50),
    {"name": "taker", "kind": "scenes:Taker", "share": 0.5, "sceptic": True, "cash": 100},
    {"name": "reckless", "kind": "scenes:Fixed", "positions": [-5, 9]},
]


def enumerate_paths(*agents, steps=5, **market):
    """The exact expectation, under a chain that stays with probability 0.7, of each step's e-values and profits."""
    evidence = profit = 0
    for path in itertools.product([0, 1], repeat=steps):
        chance = 0.5 * math.prod(0.7 if a == b else 0.3 for a, b in itertools.pairwise(path))
        table = exchange.run(scene(script(*path), *agents, horizon=2, **market)).evidence
        evidence += chance * np.exp(table[["log_evidence", "ideal_log_evidence"]].to_numpy())
        profit += chance * table["profit"].to_numpy()
    return evidence.reshape(-1, steps, 2), profit.reshape(-1, steps)


@pytest.mark.parametrize("margin", ["full", "cash"])
@pytest.mark.parametrize("others", [[GIVER], [CROWD], [GIVER, CROWD]], ids=["giver", "crowd", "both"])
def test_mean_evidence_is_at_most_1_though_the_sceptics_profit(others, margin):
    others = [{**each, "margin": "full"} for each in others]
    evidence, profit = enumerate_paths(office(sticky(0.7), spread=0.3), *others, *SCEPTICS, margin=margin)
    assert evidence[..., 0].max() <= 1 + 1e-12
    assert np.nanmax(np.abs(evidence[..., 1] - 1)) < 1e-9
    assert profit[0, -1] > 1


def test_at_the_forecasters_own_price_mean_evidence_is_exactly_1():
    evidence, _ = enumerate_paths(office(sticky(0.7)), kelly(iid(0.2, 0.8)))
    assert evidence == pytest.approx(np.ones_like(evidence), abs=1e-12)


def test_the_enumeration_does_see_a_wrong_forecaster():
    evidence, _ = enumerate_paths(office(iid(0.5, 0.5)), kelly(sticky(0.7)))
    assert evidence[0, -1] == pytest.approx([(0.7 * 1.4 + 0.3 * 0.6) ** 4] * 2, abs=1e-5)


def test_false_alarms_stay_within_the_level_while_money_does_not():
    runs = 300
    results = [exchange.run("windfall", seed=seed, set={"steps": 200}).findings[0] for seed in range(runs)]
    allowed = binom.isf(0.001, runs, 0.05)
    assert sum(each.profit >= 19 * 100 for each in results) > 2 * allowed
    assert sum(each.rejected_at is not None for each in results) <= allowed


class Incoherent(exchange.Forecaster):
    def forecast(self, view):
        return [0.5, 0.5] if view.step < 3 else [0.4, 0.4]


def test_an_incoherent_forecast_gives_an_arbitrage_profit_and_no_e_value():
    bad = {"name": "office", "kind": "test_validity:Incoherent", "size": 100}
    run = exchange.run(scene(script(0, 1, 1, 0), bad, kelly(iid(0.5, 0.5))))
    found = run.to_json()["sceptics"]["kelly"]
    assert found == {"log_evidence": None, "ideal_log_evidence": None, "rejected_at": None, "profit": pytest.approx(40)}
    assert "incoherent at step 3" in run.summary()


def test_ruin_is_for_good():
    run = exchange.run(scene(script(1, 0, 1, 1), office(), kelly(iid(0, 1))))
    found = run.to_json()["sceptics"]["kelly"]
    assert (found["log_evidence"], run.evidence["log_evidence"][0]) == ("-inf", pytest.approx(math.log(2)))
    assert found["ideal_log_evidence"] == "-inf"


def test_an_impossible_outcome_is_called_a_refutation():
    run = exchange.run(scene(script(0, 1), office(iid(1, 0)), kelly(iid(0.5, 0.5))))
    assert run.findings[0].log_evidence == pytest.approx(math.log(0.5 / 0.999 * 0.5 / 0.001), abs=1e-5)
    assert run.findings[0].ideal_log_evidence > 200
    assert "probability 0 to what happened at step 2" in run.summary()


def test_the_verdict_averages_the_sceptics():
    run = exchange.run(scene(script(1, 1), office(), kelly(iid(0.1, 0.9), name="a"), kelly(iid(0.9, 0.1), name="b")))
    assert math.exp(run.verdicts[0].log_evidence) == pytest.approx((1.8**2 + 0.2**2) / 2, abs=1e-5)


class Meddler(Reviser):
    def forecast(self, view):
        view.sell(view.contract("rain"), 10, 0.01)


def test_nobody_can_trade_between_the_freeze_and_the_revaluation():
    with pytest.raises(exchange.AgentError, match="no attribute 'sell'"):
        exchange.run(scene(script(1), {"kind": "test_validity:Meddler"}, horizon=2))


class Banker(exchange.Agent):
    """Makes a market for rebates, stakes `share` of its money on rain, and moves money as its luck goes."""

    def __init__(self, share=0.5, top_up=0, skim=0, quotes=False):
        self.share, self.top_up, self.skim, self.quotes = share, top_up, skim, quotes

    def act(self, view):
        rain = view.contract("rain")
        if view.last_outcome == "dry":
            view.deposit(self.top_up)
        elif view.last_outcome == "rain":
            view.withdraw(self.skim * view.free_collateral)
        if self.quotes:  # at the very forecast, where the next step's taker will meet it first
            both = view.contract("rain", "rain")
            view.buy(both, 20, view.forecast(both), persist=True)
            view.sell(view.contract("dry", "dry"), 20, 0.7, persist=True)
        view.spend(rain, self.share * view.free_collateral)


def banker(**keys):
    return {"name": "banker", "kind": "test_validity:Banker", "sceptic": True, "cash": 100, "reserve": 10_000, **keys}


@pytest.mark.parametrize(
    ("sceptic", "market"),
    [
        (banker(quotes=True), {"fees": {"maker_per_contract": -0.25}}),
        (banker(), {"fees": {"interest": 0.2}}),
        (banker(top_up=500), {}),
        (banker(skim=0.9), {"fees": {"withdrawal": 0.05}}),
        (banker(share=1, top_up=100), {}),
        (banker(), {"mechanism": "lmsr", "liquidity": 50}),
        (kelly(iid(0.1, 0.9), lookahead=2, cash=100), {"mechanism": "lmsr", "liquidity": 50}),
        (kelly(iid(0.1, 0.9), lookahead=2), {"fees": {"profit": 0.1, "commission": 0.05, "interest": 0.2}}),
    ],
    ids=["rebates", "interest", "deposits", "withdrawals", "top-ups", "lmsr", "lmsr-kelly", "settlement-fees"],
)
def test_no_source_of_money_makes_false_evidence(sceptic, market):
    others = [{"name": "taker", "kind": "test_validity:Hitter"}] if sceptic.get("quotes") else []
    evidence, profit = enumerate_paths(office(sticky(0.7)), *others, sceptic, **market)
    assert evidence[0, 0, 0] > 0 and evidence[..., 0].max() <= 1 + 1e-12
    if set(market.get("fees", {})) in ({"interest"}, {"maker_per_contract"}):
        assert profit[0, -1] > 10


class Hitter(exchange.Agent):
    def act(self, view):
        view.buy(view.contract("dry"), 20, 0.7, kind="ioc")


def test_transfers_move_no_evidence():
    """Staking half on rain at evens multiplies capital by 1.5 or 0.5, whatever is paid in or taken out."""
    run = exchange.run(scene(script(1, 0, 1, 1), office(), banker(top_up=500, skim=0.5), lot=0.001))
    assert math.exp(run.findings[0].log_evidence) == pytest.approx(1.5**3 * 0.5, rel=1e-4)


def test_a_top_up_does_not_revive_a_ruined_sceptic():
    run = exchange.run(scene(script(0, 1, 1, 1, 1, 1), office(), banker(share=1, top_up=100)))
    assert run.findings[0].profit == 3000
    assert (run.findings[0].log_evidence, run.findings[0].rejected_at) == (-math.inf, None)


class Lurker(exchange.Agent):
    """Leaves an ask that is fair until rain comes, and a gift after it."""

    def __init__(self, second):
        self.second = second

    def act(self, view):
        view.sell(view.contract("rain", self.second), 50, 0.3, persist=True)


def test_orders_that_cross_at_a_reveal_are_no_evidence():
    lurkers = [{"name": each, "kind": "test_validity:Lurker", "second": each} for each in ("dry", "rain")]
    lurkers[1] |= {"sceptic": True, "cash": 100}
    silent = {"name": "office", "kind": "test_validity:Silent", "model": sticky(0.7)}
    evidence, profit = enumerate_paths(silent, *lurkers, implied=True)
    assert evidence[..., 0].max() <= 1 + 1e-12 and profit.any()


class Silent(ModelForecaster):
    def act(self, view):
        pass


class Wrong(exchange.Model):
    def __init__(self, given):
        self.given = given

    def forecast(self, history, horizon):
        return self.given


@pytest.mark.parametrize("given", [[0.5], [-0.5, 1.5], [0.5, 0.6], [math.nan, 1], "half"])
def test_a_users_model_is_checked_in_every_role(given):
    model, fair = {"kind": "test_validity:Wrong", "given": given}, iid(0.5, 0.5)
    for reality, forecast, belief in (model, fair, fair), (fair, model, fair), (fair, fair, model):
        with pytest.raises(exchange.AgentError, match="Wrong's forecast for horizon 1 must be"):
            exchange.run(scene(reality, office(forecast), kelly(belief), steps=1))


def test_lists_and_float32_are_good_forecasts():
    model = {"kind": "test_validity:Wrong", "given": np.array([0.1, 0.9], np.float32)}
    run = exchange.run(scene(model, office(model), kelly(model), steps=5))
    assert run.findings[0].log_evidence == 0
