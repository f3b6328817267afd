"""Results that would be wrong without a word of warning."""

import itertools
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scenes import iid, kelly, office, scene, script

import exchange
from exchange import BUY, SELL, Exchange, InputError
from exchange.sweeps.columns import COLUMNS
from exchange.venue.presets import PRESETS

COIN = scene(iid(0.3, 0.7), office(spread=0.02), kelly(iid(0.3, 0.7)), steps=5)
QUICK = {"jobs": 1, "explain": 0, "null": 0}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Announcer(exchange.Forecaster):
    """Is right, and learns the outcome halfway through the step."""

    def __init__(self, outcome):
        self.outcome = outcome

    def forecast(self, view):
        return [0.5, 0.5] if view.time % 1 < 0.4 else np.eye(2)[self.outcome] * 0.8 + 0.1

    def act(self, view):
        view.announce()
        super().act(view)


class Quitter(exchange.Agent):
    """Backs rain. If the news goes against it, it borrows, and so loses its e-value."""

    def act(self, view):
        rain = view.contract("rain")
        if view.time == 1:
            view.buy(rain, 100)
        elif view.forecast(rain) < 0.5:
            view.buy(rain, 600)


def test_a_loss_is_not_forgotten_when_the_e_value_lapses_in_the_same_step():
    mean, lapses = 0.0, 0
    for news, outcome in itertools.product(range(2), repeat=2):
        agents = [
            {"name": "office", "kind": Announcer, "outcome": news, "every": 0.5},
            {"name": "quitter", "kind": Quitter, "sceptic": True, "cash": 100, "every": 0.5, "margin": "leveraged"},
            kelly(iid(0.5, 0.5), every=0, wake_on=[]),
        ]
        run = exchange.run(scene(script(outcome), *agents, initial_margin=0.01))
        lapses += run.findings[0].lapsed is not None
        mean += 0.5 * (0.9 if news == outcome else 0.1) * math.exp(run.verdicts[0].log_evidence)
    assert lapses == 2 and mean == pytest.approx(1)


class Forgetful(exchange.Forecaster):
    calls = itertools.count()

    def forecast(self, view):
        rain = 0.3 + next(self.calls) % 17 / 100
        return [1 - rain, rain]


def test_an_agent_that_does_not_repeat_itself_gets_no_attribution():
    settings = {"agents.office.kind": "test_safe_defaults:Forgetful", "agents.office.model": None}
    with pytest.raises(InputError, match="does not repeat itself"):
        exchange.run(COIN, set=settings).attribution()
    (row,) = exchange.sweep(COIN, seeds=1, set=settings, jobs=1, null=0).itertuples()
    assert math.isnan(row.lost_to_spread) and "does not repeat itself" in row.note


@pytest.mark.parametrize(("venue", "lots", "fee"), [("polymarket", 10_000, 0.5644), ("kalshi", 552, 0.06)])
def test_presets_charge_what_the_venues_do(venue, lots, fee):
    ex = Exchange(["no", "yes"], **PRESETS[venue])
    maker, taker = ex.open_account("maker", 100), ex.open_account("taker", 100)
    ex.limit(maker, ex.contract("no"), BUY, 83, lots)
    ex.limit(taker, ex.contract("yes"), BUY, 17, lots)
    assert 100 - ex.cash(taker) == pytest.approx(lots / 100 * 0.17 + fee)


@pytest.mark.parametrize("timing", [{}, {"latency": 0.03}])
@pytest.mark.parametrize(("side", "value"), [("buy", 0.9), ("sell", 0.1)])
def test_a_zip_trader_concedes_only_to_a_better_quote(side, value, timing):
    def prices(*rivals):
        alone = {"name": "zip", "kind": "zip", "side": side, "value": value, "every": 0.02, **timing}
        return exchange.run(scene(script(0), alone, *rivals)).orders.query("account == 'zip'")["price"]

    class Rival(exchange.Agent):
        def act(self, view):
            getattr(view, side)(view.contract("rain"), 1, value - 0.01 if side == "buy" else value + 0.01)

    assert prices().nunique() == 1
    assert prices({"kind": Rival}).iloc[-1] == pytest.approx(value, abs=0.011)


def test_kyles_lambda_sees_a_makers_requote():
    """A purchase from even odds, with 3 in 10 informed, moves the mid to about 0.64; later ones move it less."""

    class Buyer(exchange.Agent):
        def act(self, view):
            view.buy(view.contract("high"), 1)

    settings = {"steps": 3, "agents.insider.count": 0, "agents.public.count": 0}
    run = exchange.run("insiders", set=settings, agents={"buyer": Buyer})
    bid, ask = (0.65 * like / (0.65 * like + 0.35 * (1 - like)) for like in (0.35, 0.65))
    assert run.metrics.kyle_lambda().loc["high"].tolist() == pytest.approx([(bid + ask) / 2 - 0.5, 3], abs=0.001)


@pytest.mark.parametrize(
    "orders", [[("rain", BUY, 0.69), ("rain", SELL, 0.71)], [("rain", BUY, 0.69), ("dry", BUY, 0.29)]]
)
def test_a_market_is_scored_when_one_outcome_implies_the_other(orders):
    class Quoter(exchange.Agent):
        def act(self, view):
            view.replace([(view.contract(outcome), side, 10, price) for outcome, side, price in orders])

    scores = exchange.run(scene(script(1, 0), {"kind": Quoter})).metrics.scores()
    assert scores.loc["(market)"].tolist() == pytest.approx([0.3**2 + 0.7**2, -math.log(0.7 * 0.3) / 2, 2])


def test_a_funded_forecasters_profit_is_exact():
    class Punter(exchange.Agent):
        def act(self, view):
            if view.step == 1:
                view.buy(view.contract("rain", "rain", "rain"), 10)

    run = exchange.run(scene(script(1, 1, 0), office(spread=0.02), {"name": "me", "kind": Punter}, horizon=3))
    assert run.accounts.set_index("account")["profit"][["office", "me"]].tolist() == [1.35, -1.35]


@pytest.mark.parametrize(
    "key",
    ["auctions", "liquidity", "initial_margin", "maintenance_margin", "margin_call_steps", "mark_depth", "insurance"],
)
@pytest.mark.parametrize("version", [{}, {"format": 1}])
def test_a_key_that_would_do_nothing_is_refused(key, version):
    value = 7 if key == "auctions" else 0.1
    for scenario, settings in (COIN, {f"market.{key}": value}), (COIN | {"market": COIN["market"] | {key: value}}, {}):
        with pytest.raises(InputError, match=f"market.{key}: does nothing without"):
            exchange.run(scenario | version, set=settings)
        with pytest.raises(InputError, match=f"market.{key}: does nothing without"):
            exchange.sweep(scenario | version, {"steps": [1, 2]}, 1, set=settings, **QUICK)


def test_an_override_may_switch_a_mode_off():
    exchange.run(COIN, set={"market.mechanism": "auction", "market.auctions": 7}, out="auction")
    assert exchange.run("auction", set={"market.mechanism": "book"}, out="book").digest == exchange.run(COIN).digest
    assert exchange.run("book").digest == exchange.run(COIN).digest


@pytest.mark.parametrize(
    ("vary", "settings"),
    [({"market.mechanism": ["book", "auction"]}, {"market.auctions": 7}), ({"market.venue": ["iem", "kalshi"]}, {})],
)
def test_each_cell_has_its_own_market_and_the_saved_study_repeats_it(vary, settings):
    ((key, (first, second)),) = vary.items()
    expected = [exchange.run(COIN, set=each).digest for each in ({key: first}, {key: second, **settings})]
    assert exchange.sweep(COIN, vary, 1, set=settings, out="sweep", **QUICK)["digest"].tolist() == expected
    assert exchange.sweep("sweep", jobs=1)["digest"].tolist() == expected


def made_up_results(**columns):
    table = pd.DataFrame({"cell": 0, "seed": range(30), "sceptic": "kelly", "steps": 100, **columns})
    return table.reindex(columns=["cell", "seed", "sceptic", *COLUMNS])


@pytest.mark.parametrize(("spread", "least_shown"), [(0.05, 290), (0.25, 0), (0.5, 0), (1, 0), (2, 0)])
def test_a_profit_interval_covers_or_is_left_out(spread, least_shown):
    """Compounding makes wealth lognormal, with the mean exp(spread ** 2 / 2)."""
    rng = np.random.default_rng(1)
    profits = 100 * np.expm1(rng.normal(0, spread, (300, 30)))
    results = pd.concat(made_up_results(profit=each, bankroll=100.0) for each in profits)
    results.insert(1, "sample", np.arange(300).repeat(30))
    cells, truth = exchange.summarise(results), 100 * math.expm1(spread**2 / 2)
    misses = (cells["profit_low"] > truth) | (cells["profit_high"] < truth)
    assert misses.sum() <= 15 + 3 * math.sqrt(15) and cells["profit_low"].count() >= least_shown


def test_a_real_sweep_gives_no_interval_that_it_cannot_back():
    settings = {"steps": 20, "agents.crowd.count": 0, "alpha": 1e-9, "agents.kelly.belief.probabilities": [0.2, 0.8]}
    rescaled, finite = exchange.summarise(
        exchange.sweep("coin", {"agents.kelly.cash": [None, 1000]}, 8, set=settings, **QUICK)
    ).itertuples()
    assert rescaled.profit_low < rescaled.profit and math.isnan(finite.profit_low)
    assert (finite.censored, finite.mean_steps) == (8, 20) and math.isnan(finite.mean_steps_high)


def test_a_sweep_takes_any_seed_that_a_run_does():
    for seeds in 1, 2:
        results = exchange.sweep(COIN, seeds=seeds, set={"seed": 10**22}, out="sweep", **QUICK)
    assert results["digest"].tolist() == [exchange.run(COIN, seed=int(seed)).digest for seed in results["seed"]]
    assert int(exchange.load("sweep").results["seed"][1]) == 10**22 + 1


def test_removing_a_sceptic_counts_as_a_change():
    sweep = exchange.Sweep(exchange.sweep(COIN, {"agents.kelly.count": [0, 1], "description": ["a", "b"]}, 2, **QUICK))
    assert sweep.notes() == ["Varying description changed no run."]


def test_an_environments_result_stays_as_it_was():
    env = exchange.TradingEnv(COIN)
    env.reset(seed=1)
    unplayed = env.result()
    env.step([[0, 0], [1, 1]])
    early = env.result()
    for _ in range(3):
        env.step([[0, 0], [1, 1]])
    assert [(each.steps, len(each.outcomes), len(each.evidence)) for each in (unplayed, early)] == [(0,) * 3, (1,) * 3]
    assert [(each.trades["taker"] == "learner").sum() for each in (unplayed, early, env.result())] == [0, 1, 4]
    assert "0 steps" in unplayed.summary() and early.metrics.activity()["trades"].tolist() == [len(early.trades)]


def test_an_environment_that_could_never_trade_is_refused():
    with pytest.raises(InputError, match="less than one lot"):
        exchange.TradingEnv(COIN, max_quantity=0.5)


def test_a_bad_cell_stops_only_a_run_that_reaches_it():
    Path("rain.csv").write_text("day,sky\n1,rain\n2,dry\n3,NA\n4,\n5,rain\n")
    scenario = scene({"kind": "csv", "path": "rain.csv", "column": "sky"}, office())
    assert exchange.run(scenario, set={"steps": 2}).outcomes["outcome"].tolist() == ["rain", "dry"]
    for steps in 3, None:
        with pytest.raises(InputError, match="line 4"):
            exchange.run(scenario, set={"steps": steps})


def test_names_stay_text_in_a_tex_table():
    names = ["(1 to 2)", "[a] -1"]
    sweep = exchange.Sweep(exchange.sweep(COIN, {"description": names}, 3, **QUICK))
    run = exchange.run(COIN, agents={name: kelly(iid(0.9, 0.1)) for name in names})
    for found in sweep, run:
        table = exchange.export(found, "out", "tex")[0].read_text()
        assert "\n(1 to 2) " in table and "\n{[a] -1} " in table


def test_names_cannot_command_the_terminal():
    Path("s.toml").write_text(
        'steps = 1\nmarket = { outcomes = ["a", "b"] }\nreality = { kind = "iid", probabilities = [0.5, 0.5] }\n'
        'agents = [{ name = "m\\u00e9t\\u00e9o\\u001b[2J", kind = "forecaster", model = { kind = "beta" } }, '
        '{ kind = "mixture" }]'
    )
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for status, settings in (0, []), (2, ["--set", "agents.mixture.against=nobody"]):
        words = [sys.executable, "-m", "exchange", "run", "s.toml", *settings]
        done = subprocess.run(words, capture_output=True, env=ascii_only)
        assert done.returncode == status and rb"m\xe9t\xe9o\x1b[2J" in done.stdout + done.stderr
    assert "\x1b" not in repr(exchange.run("s.toml"))


def test_a_report_has_no_negative_zero():
    run = exchange.run(scene(script(0), office(), kelly(iid(0.4999, 0.5001))))
    assert -0.0005 < run.findings[0].log_evidence < 0
    assert "<td>-0</td>" not in run.report("page.html", explain=False).read_text(encoding="utf-8")
