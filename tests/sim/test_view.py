"""What agents see, and how their words become orders."""

import math

import pytest
from scenes import iid, kelly, office, scene, script

import exchange
from exchange import BUY, SELL, Agent

CROWD = {"name": "crowd", "kind": "noise", "count": 3}


@pytest.mark.parametrize(
    ("forecast", "spread", "tick", "bid", "ask"),
    [
        (0.43, 0.04, 0.001, 0.41, 0.45),
        (0.435, 0, 0.01, 0.43, 0.44),
        (0.43, 0, 0.01, 0.42, 0.43),
        (0.004, 0, 0.01, None, 0.01),
        (0.996, 0, 0.01, 0.99, None),
        (0.5, 1, 0.01, None, None),
    ],
)
def test_quotes_round_away_from_the_forecast(forecast, spread, tick, bid, ask):
    orders = exchange.run(scene(script(0), office(iid(1 - forecast, forecast), spread=spread), tick=tick)).orders
    posted = dict(orders.loc[orders["prefix"] == "rain", ["side", "price"]].to_numpy())
    assert (posted.get(BUY), posted.get(SELL)) == (bid, ask)


class Tourist(Agent):
    def act(self, view):
        rain, both = view.contract("rain"), view.contract("rain", "rain")
        if view.step == 2:
            assert (view.last_outcome, view.history.tolist(), view.positions()) == ("rain", [1], {rain: 1.5})
            assert [order.contract for order in view.orders()] == [rain]
            with pytest.raises(ValueError, match="read-only"):
                view.history[0] = 0
            return
        assert (view.bid(rain), view.ask(rain), view.forecast(both), view.last_outcome) == (0.45, 0.55, 0.25, None)
        order = view.buy(rain, quantity=2.7, price=0.509)
        assert view.orders() == [(order, rain, BUY, 0.5, 2.5)]
        assert view.book(rain, BUY) == [(0.5, 2.5), (0.45, 10)]
        assert (view.cancel(1), view.cancel(order), view.cancel(order)) == (False, True, False)
        assert view.buy(both, 1.5) and (view.position(both), view.cash) == (1.5, 9.55)
        assert view.buy(rain, 1000, 0.5) is None and view.last_refusal.reason == "insufficient_collateral"
        assert view.sell(rain, 1, 55) is None and view.last_refusal.reason == "bad_price"
        assert view.buy_bundle(2) and view.split(rain, 1) and view.merge(rain, 1) and view.sell_bundle(2)
        view.buy(both, 1, 0.01, persist=True)


def test_the_view_speaks_in_probabilities_and_contracts():
    tourist = {"name": "tourist", "kind": "test_view:Tourist", "cash": 10}
    run = exchange.run(scene(script(1, 1), office(spread=0.1, size=10), tourist, horizon=2, tick=0.01, lot=0.5))
    assert run.accounts.set_index("account").loc["tourist", ["profit", "refused"]].tolist() == pytest.approx([1.05, 2])
    assert "2 orders were refused: 1 for lack of collateral, 1 for a price that is not allowed." in run.summary()


def test_adding_an_agent_changes_neither_the_outcomes_nor_the_others_draws():
    def play(*extra):
        run = exchange.run(scene(iid(0.5, 0.5), office(spread=0.2), *extra, CROWD, steps=50, horizon=2))
        own = run.orders[run.orders["account"] == "crowd-2"]
        return run.outcomes["outcome"].tolist(), own[["prefix", "side", "quantity"]].to_numpy().tolist()

    assert play() == play({"name": "more", "kind": "noise"}, kelly(iid(0.3, 0.7)))
    assert len(play()[1]) == 50


def test_profits_add_up_to_zero_however_the_sceptic_is_rescaled():
    run = exchange.run("seattle", set={"steps": 200})
    profits = run.accounts["profit"]
    assert profits.sum() == pytest.approx(0, abs=1e-7 * profits.abs().sum())
    assert (run.events["kind"] == "transfer").any()


def test_each_sceptic_is_tested_against_its_own_forecaster():
    forecasters = office(spread=0.9), office(iid(0.45, 0.55), name="rival")
    sceptics = kelly(iid(0.2, 0.8), name="a", against="office"), kelly(iid(0.2, 0.8), name="b", against="rival")
    run = exchange.run(scene(script(1), *forecasters, *sceptics))
    assert [(each.against, each.ideal_log_evidence) for each in run.verdicts] == [
        ("office", pytest.approx(0.470004, abs=1e-6)),
        ("rival", pytest.approx(0.374693, abs=1e-6)),
    ]


@pytest.mark.parametrize("mechanism", ["book", "auction"])
def test_forecasters_who_disagree_are_each_tested_as_if_alone(mechanism):
    forecasters = [office(iid(1 - p, p), name=str(p), spread=0.02) for p in (0.2, 0.5, 0.8)]
    run = exchange.run(scene(script(0, 1), *forecasters, kelly(iid(0.5, 0.5)), mechanism=mechanism))
    assert [each.sceptic for each in run.findings] == ["kelly vs 0.2", "kelly vs 0.5", "kelly vs 0.8"]
    alone = math.log(0.5 / 0.21 * 0.5 / 0.79)
    assert [each.log_evidence for each in run.findings] == pytest.approx([alone, 0, alone], abs=1e-5)


class OwnConstructor(exchange.Forecaster):
    def __init__(self, p):
        self.p = p

    def forecast(self, view):
        return [1 - self.p, self.p]


def test_a_forecaster_with_its_own_constructor_keeps_its_spread():
    run = exchange.run(scene(script(0), {"kind": "test_view:OwnConstructor", "p": 0.3, "spread": 0.1}))
    assert run.quotes[["bid", "ask"]].to_numpy().tolist() == [[0.65, 0.75], [0.25, 0.35]]


class Fiddler(Agent):
    def act(self, view):
        dry, rain = view.contracts()
        order = view.buy(rain, 5, 0.3, kind="post_only", expires=view.time + 0.5)
        assert view.amend(order, quantity=2) == order != view.amend(order, price=0.35)
        assert view.amend(1, quantity=1) is None and view.last_refusal.reason == "unknown_order"
        assert view.spend(rain, 5.6) and view.position(rain) == 10
        assert not view.basket([(dry, BUY, 1, None), (rain, BUY, 1, 0.5)]) and view.position(dry) == 0
        assert view.market_bundle(SELL, 2) and view.positions() == {dry: -2, rain: 8}
        assert not view.deposit(1) and view.withdraw(10) and view.reserve == 9.5 and view.deposit(9.5)


def test_the_view_reaches_every_kind_of_order():
    run = exchange.run(scene(script(1), office(spread=0.1), {"kind": "test_view:Fiddler"}, fees={"withdrawal": 0.05}))
    assert run.orders["status"][4:6].tolist() == ["amended", "expired"]


def test_the_summary_says_when_a_makers_own_small_quotes_starve_a_sceptic():
    class Small(exchange.Forecaster):
        def forecast(self, view):
            return [0.5, 0.5]

        def act(self, view):
            view.quote([0.49] * 2, [0.51] * 2, self.size or 100)

    scenario = scene(iid(0.1, 0.9), {"name": "office", "kind": Small}, kelly(iid(0.1, 0.9)), steps=5)
    assert "kelly took all that a book offered in 100% of the turns" in exchange.run(scenario).summary()
    for settings in {"agents.office.size": 100}, {"agents.kelly.stake": 10}:
        assert "took all" not in exchange.run(scenario, set=settings).summary()
