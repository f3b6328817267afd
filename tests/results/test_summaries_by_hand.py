"""What summaries and charts say, against sums done by hand."""

import pandas as pd
import pytest
from feeds_by_hand import START, feed, scripted
from scenes import office, scene, script

import exchange
from exchange import BUY, SELL

BOOK = "0 level bid .4 500; 0 level ask .5 500;"


def buy(view, yes):
    view.buy(yes, 100)


class Pairs(exchange.Population):
    def act(self, view):
        """Of 20 members, the first buys 3 from the second and 7 from the third, at 0.30."""
        members = [0, 1, 2]
        view.order(view.market.contract("rain"), [BUY, SELL, SELL], [10, 3, 7], 0.3, members=members)


@pytest.mark.parametrize("others", [[], [office(spread=0.8)]])
def test_members_that_trade_with_each_other_gain_and_lose(others):
    result = exchange.run(scene(script(1), *others, {"name": "crowd", "kind": Pairs, "count": 20}))
    assert "1 of the 20 members of crowd gained, and 2 lost." in result.summary()
    assert "ran from -4.90 to 7.00, with a median of 0.00 and a total of 0.00." in result.summary()
    figures = result.figures()
    assert [count for count in figures["members"].data[0].y if count] == [1, 1, 17, 1]
    if others:
        assert {value for each in figures["wealth"].data for value in each.y} == {0}
        assert set(figures["profit_parts"].data[-1].x) == {0}


def test_a_question_with_no_fill_was_not_traded():
    class Choosy(exchange.Agent):
        def act(self, view):
            if not view.position(yes := view.contract("yes")) and not view.orders():
                view.buy(yes, 100, 0.5 if view.question.name == "a" else 0.1)

    rows = pd.concat([feed(BOOK + "5 reduce - .2 0; 9 resolve - 0", name) for name in "ab"])
    result = exchange.backtest(rows, Choosy)
    assert "lost 50.00 after fees, on 1 resolved question that it traded." in result.summary()
    assert result.profits["question"].tolist() == ["a"]


def test_capital_is_averaged_over_the_time_in_use_and_resting_orders_are_given_apart():
    """50 for 10 s and 100 for 30 s. The orders cost 30 x 0.2 + 10 x (1 - 0.9), and later ones take their place."""

    def rest(view, yes):
        view.buy(yes, 30, 0.2)
        view.sell(yes, 10, 0.9)

    plan = {0: rest, 1000: buy, 1010: buy, 1020: lambda view, yes: view.replace([(yes, BUY, 20, 0.3)])}
    rows = feed(BOOK + "".join(f"{time} level bid .3 {time};" for time in plan) + "1040 resolve - 1")
    summary = exchange.backtest(rows, scripted(plan), latency=0).summary()
    assert "100.00 at most, and 87.50 on average while it had any." in summary
    assert "came to 7.00 at most." in summary


def test_a_backtest_has_one_default_lag(tmp_path):
    """100 bought with the mid at 0.45, which is 0.35 half a minute later."""
    rows = feed(BOOK + "30 level bid .4 0; 30 level bid .2 9; 99 resolve - 1")
    result = exchange.backtest(rows, scripted({0: buy}), out=tmp_path / "run")
    metrics = exchange.load(tmp_path / "run").metrics
    for table in result.profits, metrics.pnl(accounts="agent"), metrics.agents(accounts="agent"):
        assert table["adverse_selection"].tolist() == pytest.approx([-10])
    assert metrics.markouts(accounts="agent").iloc[0].to_dict() == pytest.approx({6: -0.05, 30: -0.15, 60: -0.15})
    assert [metrics.spreads()["realised"][0], metrics.market()["realised_spread"][0]] == pytest.approx([0.3, 0.3])


def test_charts_open_on_the_minutes_that_had_the_fills():
    """Each of 12 contracts costs 0.05 against the mid, and the closes are over two minutes apart."""
    times = range(72_000, 72_120, 10)
    rows = feed(BOOK + "".join(f"{time} level bid .3 {time};" for time in times) + "72200 resolve - 1")
    figures = exchange.backtest(rows, scripted(dict.fromkeys(times, lambda view, yes: view.buy(yes, 1)))).figures()
    for name in "profit", "capital", "fills":
        first, last = ((each - START).total_seconds() for each in figures[name].layout.xaxis.range)
        assert 71_900 < first < 72_000 and 72_200 < last < 72_300
    assert sorted(set(figures["profit"].data[0].y)) == pytest.approx(
        [-0.05 * count for count in range(12, -1, -1)] + [6]
    )
