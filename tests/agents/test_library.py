"""The built-in agents reproduce the results that they are known for."""

import itertools
import math

import numpy as np
import pytest
from scenes import iid, office, scene, script, sticky
from scipy.stats import binom

import exchange
from exchange.scenario import plugins
from exchange.scenario.builder import signature

HORIZONS = {"revision": [2], "randomised": [1]}
REQUIRED = {"model": sticky(0.7), "belief": sticky(0.6), "outcome": "rain"}


@pytest.mark.parametrize("kind", plugins.registered(plugins.AGENTS))
def test_every_agent_keeps_the_contract_and_cites_its_source(kind):
    factory = plugins.registered(plugins.AGENTS)[kind].load()
    assert any(word.strip("(),.").isdigit() for word in factory.__doc__.split())
    table = {"kind": kind, **{key: value for key, value in REQUIRED.items() if key in signature(factory)[0]}}
    if kind == "recorded":
        pytest.skip("a replay has one step and its own outcomes; tests/data/test_recorded.py covers it")
    if kind == "incoherent":
        with pytest.raises(exchange.AgentError, match="incoherent at step 1"):
            exchange.check_agent(table)
    else:
        assert len(exchange.check_agent(table, horizons=HORIZONS.get(kind, [1, 2]))) >= 8


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda view: view.ask(view.contract("rain")) < 0.5, "(?s)a market with no quotes.*TypeError"),
        (lambda view: view.buy(view.contract("rain"), 1, 40), "malformed: a price must be"),
        (lambda view: view.buy(view.contract("rain"), 1, np.random.default_rng().uniform(0.1, 0.4)), "differed"),
    ],
)
def test_the_contract_catches_ordinary_faults(act, message):
    with pytest.raises(exchange.AgentError, match=message):
        exchange.check_agent(type("Mine", (exchange.Agent,), {"act": staticmethod(act)}))


@pytest.mark.parametrize("kind", ["zero_intelligence", "zip"])
def test_value_traders_reach_high_allocative_efficiency(kind):
    """Gode and Sunder (1993) report 97% and more."""
    values = np.linspace(0.2, 0.8, 11).round(2).tolist()
    agents = [
        {"name": f"{side} {value}", "kind": kind, "side": side, "value": value, "poisson": 40}
        for side in ("buy", "sell")
        for value in values
    ]
    trades = exchange.run(scene(iid(0.5, 0.5), *agents, steps=15, tick=0.01)).trades
    taker, maker = (trades[role].str.split().str[1].astype(float) for role in ("taker", "maker"))
    most = sum(max(0, buyer - seller) for buyer, seller in zip(values[::-1], values, strict=True))
    assert 0.93 < (trades["side"] * (taker - maker)).sum() / (15 * most) <= 1
    assert trades["price"][trades["step"] > 10].mean() == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.6])
def test_the_glosten_milgrom_maker_breaks_even_with_a_spread_equal_to_the_informed_share(share):
    settings = {
        "agents.maker.informed": share,
        "agents.insider.poisson": 5 * share,
        "agents.public.poisson": 5 * (1 - share),
    }
    run = exchange.run("insiders", set={**settings, "steps": 1000})
    first = run.orders.query("step == 1 and account == 'maker' and prefix == 'high'")["price"][:2]
    assert first.diff().iloc[1] == pytest.approx(share)
    trades = run.trades.merge(run.outcomes, on="step")
    trades["gain"] = trades["side"] * (
        trades["price"] - (trades["prefix"].astype(str) == trades["outcome"].astype(str))
    )
    by_step = trades.groupby("step")["gain"].sum()
    error = by_step.std() * math.sqrt(len(by_step))
    assert abs(by_step.sum()) < 3.5 * error < -trades.query("taker == 'insider'")["gain"].sum() * 1.5


def test_the_revision_sceptic_grows_by_five_thirds_while_one_step_sceptics_gain_nothing():
    run = exchange.run("revision", set={"market.tick": 1e-6}, agents={"mix": {"kind": "mixture"}})
    last = run.evidence.query("step >= 50").groupby("sceptic")[["log_evidence", "ideal_log_evidence"]]
    growth = (last.last() - last.first()) / 50
    assert growth.loc["futures"].tolist() == pytest.approx([math.log(5 / 3)] * 2, abs=1e-3)
    assert growth.loc["one-step"].tolist() == pytest.approx([0, 0], abs=1e-9)
    assert run.sceptics.loc["mix", "log_evidence"] < math.log(20)


@pytest.mark.parametrize("margin", ["full", "cash"])
@pytest.mark.parametrize("total", [0.9, 1.1])
def test_the_arbitrageur_profits_on_every_path(total, margin):
    for path in itertools.product([0, 1], repeat=3):
        agents = office(kind="incoherent", total=total, spread=0.02), {"kind": "arbitrageur", "cash": 0.01}
        run = exchange.run(scene(script(*path), *agents, horizon=2, margin=margin))
        assert run.evidence["profit"].tolist() == pytest.approx([8, 16, 24])


def test_a_sniper_gains_money_and_no_evidence():
    runs = 60
    found = [exchange.run("sniper", seed=seed, set={"steps": 100}).findings[0] for seed in range(runs)]
    assert np.mean([each.profit for each in found]) == pytest.approx(100 * 50 * (0.8 - 0.51), rel=0.1)
    assert sum(each.rejected_at is not None for each in found) <= binom.isf(0.001, runs, 0.05)
    assert exchange.run("sniper", set={"steps": 50, "agents.sniper.latency": 0.2}).findings[0].profit == 0


@pytest.mark.parametrize("sceptic", ["mixture", "calibration"])
@pytest.mark.parametrize("flaw", ["biased", "overconfident", "underconfident", "stale", "forecaster"])
def test_sceptics_with_no_belief_find_each_flaw_and_only_a_flaw(sceptic, flaw):
    model = {"kind": "markov", "transitions": [[0.75, 0.25], [0.35, 0.65]]}
    found = exchange.run(scene(model, office(model, kind=flaw), {"kind": sceptic}, steps=1200)).findings[0]
    if flaw == "stale" and sceptic == "calibration":  # a stale forecaster is calibrated
        flaw = "forecaster"
    assert (found.log_evidence > math.log(20)) == (flaw != "forecaster")


def test_the_mixture_is_within_the_log_of_its_size_of_its_best_expert():
    run = exchange.run(scene(iid(0.3, 0.7), office(), {"sceptic": True}, steps=400))
    wet = (run.outcomes["outcome"] == "rain").sum()
    best = wet * math.log(2 / (1 + math.exp(-0.8))) + (400 - wet) * math.log(2 / (1 + math.exp(0.8)))
    assert best - math.log(2 * 7 * 9 * 9) <= run.findings[0].ideal_log_evidence <= best + 3


class Wavering(exchange.Forecaster):
    """Its forecasts are fixed beforehand."""

    SAID = np.random.default_rng(0).uniform(0.05, 0.95, 1501)

    def forecast(self, view):
        return [1 - self.SAID[view.step - 1], self.SAID[view.step - 1]]


@pytest.mark.parametrize(
    "truth", [lambda p, past: p + 0.25 * np.sign(0.5 - p) * (0.4 < p < 0.6), lambda p, past: p ** (1.6 - past[-2])]
)
def test_the_mixture_learns_flaws_that_its_experts_miss(truth):
    rng, past = np.random.default_rng(1), [0, 0]
    for said in Wavering.SAID[:-1]:
        past.append(int(rng.random() < truth(said, past)))
    sceptics = {"kind": "mixture"}, {"name": "fixed", "kind": "mixture", "learners": False}
    learning, fixed = exchange.run(scene(script(*past[2:]), {"kind": Wavering}, *sceptics)).findings
    assert learning.log_evidence > 10 and fixed.log_evidence < 3


def test_an_inventory_skewed_maker_lowers_its_price_when_long():
    seller = {"kind": "manipulator", "target": 0.01, "quantity": 50}
    run = exchange.run(scene(script(1), office(kind="inventory_skewed", skew=0.01, spread=0.02), seller))
    assert run.quotes.query("prefix == 'rain'")["ask"].item() == pytest.approx(1 / (1 + math.exp(0.5)) + 0.01, abs=1e-3)


def test_longshots_and_momentum():
    traders = (
        {"kind": "longshot_lover"},
        {"kind": "noise", "count": 10, "market_share": 1},
        {"kind": "momentum", "window": 2},
    )
    trades = exchange.run(scene(script(*[0] * 20), office(iid(0.9, 0.1), spread=0.02), *traders)).trades
    assert trades.query("taker == 'longshot_lover'")[["prefix", "price"]].to_numpy().tolist() == [["rain", 0.11]] * 20
    chased = 0
    for _, same in trades.groupby("prefix"):
        for at in np.flatnonzero(same["taker"] == "momentum"):
            assert same["side"].iloc[at] == np.sign(same["price"].iloc[at - 1] - same["price"].iloc[at - 2])
            chased += 1
    assert chased > 5
