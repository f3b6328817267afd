"""Each metric on a tape small enough to work out by hand."""

import math

import pytest
from scenes import iid, office, scene, script

import exchange
from exchange import BUY, SELL

# (time, agent, prefix, side, quantity, price or None). Rain falls at step 1, and step 2 is dry.
TAPE = [
    (1.0, "maker", "rain", BUY, 10, 0.40),
    (1.0, "maker", "rain", SELL, 4, 0.50),
    (1.0, "maker", "rain", SELL, 10, 0.60),
    (1.0, "maker", "dry", BUY, 2, 0.30),
    (1.0, "maker", "dry", SELL, 2, 0.36),
    (1.2, "taker", "rain", BUY, 6, None),  # 4 at 0.50 and 2 at 0.60; the mid goes from 0.45 to 0.50
    (1.4, "maker", "rain", BUY, 3, 0.44),  # the mid is 0.52
    (1.8, "other", "rain", SELL, 3, None),  # 3 at 0.44; the mid is 0.50 again
    (2.0, "maker", "rain", BUY, 1, 0.10),
    (2.0, "maker", "rain", SELL, 5, 0.20),
    (2.2, "taker", "rain", BUY, 1, None),
]


class Player(exchange.Agent):
    def act(self, view):
        for time, name, prefix, side, quantity, price in TAPE:
            if (time, name) == (round(view.time, 6), view.name):
                (view.buy if side == BUY else view.sell)(view.contract(prefix), quantity, price)


class Quiet(exchange.Forecaster):
    def forecast(self, view):
        return [0.3, 0.7]

    def act(self, view):
        pass


@pytest.fixture(scope="module", params=["memory", "folder"])
def metrics(request, tmp_path_factory):
    agents = [{"name": name, "kind": Player, "every": 0.2} for name in ("maker", "taker", "other")]
    out = tmp_path_factory.mktemp("tape")
    run = exchange.run(scene(script(1, 0), {"kind": Quiet}, *agents, tick=0.01), out=out)
    return (run if request.param == "memory" else exchange.load(out)).metrics


def column(table, name):
    return pytest.approx(table[name].tolist(), nan_ok=True)


def test_quoted_spread_and_depth(metrics):
    quoted = metrics.quoted()
    assert tuple(column(quoted, n) for n in ("spread", "mid", "depth")) == (
        [0.06, 0.2, 0.1],
        [0.33, 0.5, 0.15],
        [2, 9, 2.5],
    )


def test_effective_and_realised_spreads(metrics):
    spreads = metrics.spreads(lag=0.5)
    assert column(spreads, "quoted") == [0.1, 0.1, 0.16, 0.1]
    assert column(spreads, "effective") == [0.1, 0.3, 0.16, 0.1]
    assert column(spreads, "realised") == [-0.04, 0.16, 1.12, 0.1]  # the third trade's contract has paid 1 by then


def test_markouts(metrics):
    markouts = metrics.markouts([0.1, 1])
    assert markouts.loc["taker"].tolist() == pytest.approx([(2 * -0.1 - 0.05) / 7, (4 * 0.5 + 2 * 0.4 - 0.2) / 7])
    assert markouts.loc["other"].tolist() == pytest.approx([-0.06, -0.56])


def test_kyles_lambda(metrics):
    assert metrics.kyle_lambda().loc["rain"].tolist() == pytest.approx([(6 * 0.07 + 3 * 0.02) / (36 + 9 + 1), 3])


def test_volume_and_open_interest(metrics):
    assert metrics.activity().to_numpy().tolist() == [[3, 9, 6], [1, 1, 1]]


def test_profit_by_kind(metrics):
    assert metrics.profit().loc["Player"].tolist() == pytest.approx([3, 0, 0])


def test_collateral(metrics):
    """The maker is short 3. On rain it can lose 3 + 8 * 0.4 + 2 * 0.3; on dry, 4 + 2 * 0.64."""
    held = metrics.collateral().query("step == 1 and kind == 'Player'").iloc[0]
    assert held["used"] == pytest.approx((6.8 - 3 * 0.7) + 6 * 0.7 + 3 * 0.3)
    assert held["saved_by_netting"] == pytest.approx(3 + 8 * 0.4 + 2 * 0.64 - 6.8)


def test_scores_and_calibration(metrics):
    rain = 0.5 / 0.83
    scores = metrics.scores()
    assert scores.loc["(market)"].tolist() == pytest.approx([(1 - rain) ** 2 + 0.15**2, -math.log(rain * 0.85) / 2, 2])
    assert scores.loc["Quiet"].tolist() == pytest.approx([(0.18 + 0.98) / 2, -math.log(0.21) / 2, 2])
    bins = metrics.calibration().query("source == 'Quiet'")
    assert bins["outcome"].tolist() == ["dry", "rain"]
    assert bins[["probability", "frequency", "count"]].to_numpy().ravel() == pytest.approx([0.3, 0.5, 2, 0.7, 0.5, 2])


def test_longshot_bias(metrics):
    assert column(metrics.longshot_bias(bins=2), "return") == [3 / 1.52 - 1, 6 / 3.2 - 1]


def test_resting_arbitrage(metrics):
    assert column(metrics.resting_arbitrage(), "arbitrage") == [1 - 0.36 - 0.6, 0]


def test_arbitrage_between_a_parent_and_its_children_and_payoffs_at_depth():
    class Skewed(exchange.Agent):
        def act(self, view):
            if view.step == 1:
                view.buy(view.contract("rain"), 1, 0.7)
                view.sell(view.contract("rain", "dry"), 1, 0.2)
                view.sell(view.contract("rain", "rain"), 1, 0.2)
                view.buy(view.contract("dry", "dry"), 1)

    run = exchange.run(scene(script(0, 0), office(iid(0.5, 0.5), spread=0.48), {"kind": Skewed}, horizon=2))
    assert column(run.metrics.resting_arbitrage(), "arbitrage") == [0.3, 0]
    assert column(run.metrics.markouts([2]), 2) == [1 - 0.49]


def test_margin_counts():
    run = exchange.run("leverage")
    assert run.metrics.margin().sum().to_dict() == run.margin["event"].value_counts().to_dict()
