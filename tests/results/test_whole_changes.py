"""A position is never valued at a mid that stood only halfway through a change to the book."""

import pytest
from feeds_by_hand import feed, scripted
from scenes import iid, scene

import exchange
from exchange import BUY, SELL
from exchange.results.log_pieces import chosen, in_pieces

BOOK = "0 level bid .49 100; 0 level bid .01 100; 0 level ask .51 100; 0 level ask .99 100;"
EMPTIED = "30 level bid .49 0; 30 level bid .01 0; 30 level ask .51 0; 30 level ask .99 0"


@pytest.mark.parametrize("latency", [0, 0.1])
def test_an_update_that_empties_the_book_leaves_the_last_mid(latency):
    """50 bought at 0.51, and the only mid was 0.50."""
    result = exchange.backtest(
        feed(BOOK + EMPTIED), scripted({0: lambda view, yes: view.buy(yes, 50)}), latency=latency
    )
    own = result.metrics.agents(accounts="agent").iloc[0]
    assert own[["profit", "drawdown", "spread_capture", "adverse_selection"]].tolist() == pytest.approx(
        [-0.5, 0.5, -0.5, 0]
    )


def cut(parts, size):
    for part in parts:
        yield from (chosen(part, slice(at, at + size)) for at in range(0, len(part["kind"]), size))


@pytest.mark.parametrize("size", [2, 3, 4, 5, 7, 1000])
def test_a_makers_fill_is_judged_against_the_mid_before_its_update(size, monkeypatch):
    """10 bought at 0.50, when the book was 0.50 to 0.51. The same update first takes that ask away."""
    monkeypatch.setattr("exchange.results.tables.in_pieces", lambda parts: in_pieces(cut(parts, size)))
    monkeypatch.setattr("exchange.results.log_pieces.PIECE_EVENTS", size)  # so that the update can span pieces
    rows = feed(BOOK + "30 level ask .51 0; 30 level ask .5 10")
    result = exchange.backtest(rows, scripted({0: lambda view, yes: view.buy(yes, 10, 0.5)}))
    assert result.profits["spread_capture"].tolist() == pytest.approx([0.05])


@pytest.mark.parametrize("how", ["cancel", "replace", "expire", "reveal"])
def test_a_maker_that_withdraws_its_orders_leaves_the_last_mid(how):
    """10 bought at 0.51, and the only mid was 0.50."""

    class Maker(exchange.Agent):
        def act(self, view):
            far = view.contract("rain", "rain")
            if view.time == 1:
                for side, price in (BUY, 0.49), (BUY, 0.01), (SELL, 0.51), (SELL, 0.99):
                    (view.buy if side == BUY else view.sell)(far, 100, price, expires=1.5 if how == "expire" else None)
            elif view.time == 1.5 and how == "cancel":
                assert all([view.cancel(each.id) for each in view.orders()])
            elif view.time == 1.5 and how == "replace":
                assert view.replace([])

    class Taker(exchange.Agent):
        def act(self, view):
            if view.time == 1.25:
                view.buy(view.contract("rain", "rain"), 10)

    agents = [{"name": each.__name__, "kind": each, "every": 0.25} for each in (Maker, Taker)]
    result = exchange.run(scene(iid(0, 1), *agents, steps=2, horizon=2, tick=0.01))
    own = result.metrics.pnl(lag=1, accounts="Taker").iloc[0]
    assert own[["spread_capture", "adverse_selection"]].tolist() == pytest.approx([-0.1, 0])
