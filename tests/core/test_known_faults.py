"""One test for each kind of fault that users have reported in other simulators."""

import pytest
from scenes import iid, kelly, office, scene

import exchange
from exchange import BUY, SELL, Exchange, Rejected

ANN, BOB, CY = range(3)


def market(**settings):
    ex = Exchange(["no", "yes"], **{"tick": 0.01, **settings})
    for name in "ann", "bob", "cy":
        ex.open_account(name, 100)
    return ex, ex.contract("yes")


def tape(ex):
    return ex.trades()[["maker_order", "price", "quantity"]].to_numpy().tolist()


def refusal(command, *arguments, **keywords):
    with pytest.raises(Rejected) as error:
        command(*arguments, **keywords)
    return error.value.reason


def test_a_partial_fill_reaches_the_position_and_the_balance():
    ex, yes = market()
    ex.limit(ANN, yes, BUY, 40, 10)
    ex.market(BOB, yes, SELL, 4)
    assert [(ex.position(each, yes), ex.cash(each)) for each in (ANN, BOB)] == [(4, 98.4), (-4, 101.6)]
    assert ex.depth(yes, BUY) == [(40, 6)]


def test_an_exact_fill_leaves_nothing_in_the_book():
    ex, yes = market()
    orders = ex.limit(ANN, yes, BUY, 40, 10), ex.limit(BOB, yes, SELL, 40, 10)
    assert (ex.depth(yes, BUY), ex.depth(yes, SELL), *map(ex.order, orders)) == ([], [], None, None)


def test_cancelling_a_filled_or_unknown_order_is_harmless():
    ex, yes = market()
    filled = ex.limit(ANN, yes, BUY, 40, 1)
    ex.market(BOB, yes, SELL, 1)
    resting = ex.limit(ANN, yes, BUY, 40, 1)
    assert [ex.cancel(order) for order in (filled, 0, -1, 10**9, resting)] == [False] * 4 + [True]


def test_each_kind_of_order_keeps_its_promise():
    ex, yes = market()
    ex.limit(ANN, yes, SELL, 50, 5)
    assert refusal(ex.limit, BOB, yes, BUY, 50, 6, kind="fok") == "insufficient_liquidity"
    assert refusal(ex.limit, BOB, yes, BUY, 50, 1, kind="post_only") == "would_trade"
    assert refusal(ex.limit, BOB, yes, BUY, 50, 1, kind="reduce_only") == "not_reducing"
    assert refusal(ex.market_bundle, BOB, BUY, 1) == "insufficient_liquidity"
    assert tape(ex) == []
    ex.limit(BOB, yes, BUY, 50, 8, kind="ioc")
    assert (tape(ex), ex.open_orders(BOB)) == ([[1, 50, 5]], [])
    ex.limit(CY, yes, BUY, 30, 50, kind="post_only")
    ex.market(BOB, yes, SELL, 50, kind="reduce_only")
    assert ex.position(BOB, yes) == 0


@pytest.mark.parametrize("implied", [False, True])
def test_two_orders_cannot_fill_from_the_same_liquidity(implied):
    ex, yes = market(implied=implied)
    ex.limit(ANN, yes, BUY, 60, 5)
    assert refusal(ex.basket, BOB, [(yes, SELL, 60, 3)] * 2) == "insufficient_liquidity"
    ex.market(BOB, *((ex.contract("no"), BUY) if implied else (yes, SELL)), 3)
    ex.market(CY, yes, SELL, 3)
    assert tape(ex) == [[1, 60, 3], [1, 60, 2]]


def test_a_trade_prints_at_the_resting_price():
    ex, yes = market()
    ex.limit(ANN, yes, SELL, 40, 1)
    ex.limit(BOB, yes, BUY, 90, 1)
    assert (tape(ex), ex.cash(BOB)) == ([[1, 40, 1]], 99.6)


def test_queue_places_survive_others_cancels_and_equal_times():
    ex, yes = market()
    orders = [ex.limit(account, yes, BUY, 40, 2) for account in (ANN, BOB, ANN, BOB, ANN)]
    ex.cancel(orders[1])
    assert ex.amend(orders[2], quantity=1) == orders[2]
    grown = ex.amend(orders[0], quantity=3)
    ex.market(CY, yes, SELL, 99)
    assert tape(ex) == [[3, 40, 1], [4, 40, 2], [5, 40, 2], [grown, 40, 3]]


def test_neither_an_amendment_nor_rounding_leaves_a_book_crossed():
    ex, yes = market()
    ex.limit(ANN, yes, SELL, 50, 1)
    ex.amend(ex.limit(BOB, yes, BUY, 40, 2), price=60)
    assert (tape(ex), ex.best(yes, BUY), ex.best(yes, SELL)) == ([[1, 50, 1]], 60, None)
    run = exchange.run(scene(iid(0.5, 0.5), office(iid(0.503, 0.497)), steps=1, tick=0.01, horizon=3, implied=True))
    assert set(run.orders["status"]) == {"reveal"}


def test_a_cash_account_cannot_sell_short_and_collateral_comes_back():
    ex, yes = market(margin="cash")
    assert refusal(ex.limit, ANN, yes, SELL, 50, 1) == "insufficient_position"
    ex, yes = market()
    for side in SELL, BUY:
        ex.limit(BOB, yes, -side, 50, 100)
        ex.market(ANN, yes, side, 100)
    assert ex.free_collateral(ANN) == 100
    ex.limit(BOB, yes, BUY, 50, 150, persist=True)
    ex.market(ANN, yes, SELL, 100)
    ex.reveal("no")
    assert [ex.free_collateral(each) for each in (ANN, BOB)] == [150, 50]


@pytest.mark.parametrize("fees", [{}, {"taker_rate": 0.07, "profit": 0.1, "interest": 0.001}])
def test_profits_agree_with_each_other_and_with_the_fees(fees):
    agents = office(spread=0.02, size=100), kelly(iid(0.3, 0.7), lookahead=2), {"kind": "noise"}
    run = exchange.run(scene(iid(0.3, 0.7), *agents, steps=30, horizon=2, fees=fees))
    profits = run.accounts.set_index("account")["profit"]
    assert profits["kelly"] == pytest.approx(run.findings[0].profit)
    assert -profits.sum() == pytest.approx(run.balance_sheet["fees"], abs=1e-6)
    assert run.charges["amount"].sum() == pytest.approx(run.balance_sheet["fees"])
    assert set(run.charges["kind"]) == ({"taker_fee", "profit_fee", "interest"} if fees else set())


def test_every_contract_trades():
    ex = Exchange(["a", "b", "c"], horizon=3)
    ann, bob = ex.open_account("ann", 100), ex.open_account("bob", 100)
    contracts = [contract for length in (1, 2, 3) for contract in ex.contracts(length)]
    for contract in contracts:
        ex.limit(ann, contract, BUY, 10, 1)
        ex.market(bob, contract, SELL, 1)
    assert ex.positions(ann) == dict.fromkeys(contracts, 1)
    assert ex.trades()["prefix"].nunique() == 39


def test_one_seed_gives_one_result():
    digests = [exchange.run("coin", seed=seed, set={"steps": 20}).digest for seed in (1, 2, 1)]
    assert digests[0] == digests[2] != digests[1]
