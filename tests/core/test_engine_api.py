"""The Exchange class as a caller meets it."""

import itertools
import pickle

import numpy as np
import pytest

from exchange import BUY, CANCEL, LIMIT, MARKET, SELL, Exchange, Rejected


@pytest.fixture
def ex():
    exchange = Exchange(outcomes=["dry", "rain"], horizon=3, tick=0.001, lot=1, margin="full")
    exchange.open_account("ann", cash=100)
    exchange.open_account("bob", cash=100)
    return exchange


ANN, BOB = 0, 1


def test_a_contract_trades_and_settles_across_reveals(ex):
    wet_dry = ex.contract("rain", "dry")
    order = ex.limit(ANN, wet_dry, BUY, 250, 10)
    taker = ex.market(BOB, wet_dry, SELL, 5)
    assert (ex.cancel(order), ex.cancel(order), ex.cancel(999)) == (True, False, False)
    assert ex.trades().to_csv(index=False).splitlines() == [
        "step,time,question,contract,prefix,side,price,quantity,"
        "taker_order,maker_order,taker,maker,taker_fee,maker_fee,implied",
        f'1,0,market,{wet_dry},"rain, dry",-1,250,5,{taker},{order},bob,ann,0,0,False',
    ]
    assert (ex.cash(ANN), ex.cash(BOB), ex.free_collateral(BOB)) == (98.75, 101.25, 96.25)
    ex.reveal("rain")
    assert (ex.contract("dry"), ex.prefix(wet_dry), ex.position(ANN, wet_dry)) == (wet_dry, ("dry",), 5)
    ex.reveal("dry")
    assert (ex.cash(ANN), ex.cash(BOB), ex.position(ANN, wet_dry), ex.path) == (103.75, 96.25, 0, ["rain", "dry"])


def test_the_orders_table_tells_what_became_of_each(ex):
    rain = ex.contract("rain")
    ex.limit(ANN, rain, BUY, 400, 3)
    ex.market(BOB, rain, SELL, 5)
    ex.limit(ANN, rain, BUY, 300, 1, expires=5)
    ex.advance(5)
    ex.limit(ANN, rain, BUY, 300, 1)
    ex.limit(ANN, rain, SELL, 300, 1)
    ex.limit(BOB, ex.contract("dry", "dry"), BUY, 1, 1, persist=True)
    ex.reveal("dry")
    table = ex.orders()
    assert table["status"].tolist() == ["filled", "unfilled", "expired", "self_trade", "reveal", "open"]
    assert table["filled"].tolist() == [3, 3, 0, 0, 0, 0]
    assert table["time"].tolist() == [0, 0, 0, 5, 5, 5]
    assert table["price"].isna().tolist() == [False, True, False, False, False, False]


def test_tables_of_an_idle_exchange_are_empty(ex):
    assert (len(ex.orders()), len(ex.trades()), len(ex.events())) == (0, 0, 4)


def test_bundles_let_cash_go_negative_under_full_margin_only(ex):
    ex.buy_bundle(ANN, 500)
    assert (ex.cash(ANN), ex.free_collateral(ANN)) == (-400, 100)
    with pytest.raises(Rejected, match=r"400\.0 short") as refusal:
        ex.buy_bundle(ex.open_account("cy", 100, margin="cash"), 500)
    assert pickle.loads(pickle.dumps(refusal.value)).reason == "insufficient_collateral"


def test_numpy_integers_are_accepted(ex):
    order = ex.limit(np.int8(ANN), np.int64(ex.contract("rain")), np.int64(BUY), np.uint16(400), np.int32(2))
    ex.deposit(ANN, np.float64(0.1) + 0.2)
    assert ex.cancel(np.int64(order)) and ex.cash(ANN) == 100.3


@pytest.mark.parametrize(
    ("command", "reason", "words"),
    [
        (lambda ex, c: ex.limit(ANN, c, BUY, 0.25, 1), "not_an_integer", "ticks"),
        (lambda ex, c: ex.limit(ANN, c, BUY, 250.0, 1), "not_an_integer", "ticks"),
        (lambda ex, c: ex.limit(ANN, c, BUY, 1000, 1), "bad_price", "1 to 999"),
        (lambda ex, c: ex.limit(ANN, c, "buy", 1, 1), "not_an_integer", "side"),
        (lambda ex, c: ex.limit(ANN, c, 0, 1, 1), "bad_side", "BUY"),
        (lambda ex, c: ex.limit(-1, c, BUY, 1, 1), "unknown_account", "account"),
        (lambda ex, c: ex.limit(ANN, -c, BUY, 1, 1), "unknown_contract", "not listed"),
        (lambda ex, c: ex.limit(ANN, c, BUY, 1, 2**64), "too_large", "2\\*\\*62"),
        (lambda ex, c: ex.limit(ANN, c, BUY, 512, 2**61), "too_large", "lots"),
        (lambda ex, c: ex.buy_bundle(ANN, 2**61, 3), "too_large", "lots"),
        (lambda ex, c: ex.buy_bundle(ANN, -1), "bad_quantity", "at least 1"),
        (lambda ex, c: ex.buy_bundle(ANN, 1, 4), "unknown_contract", "1 to 3"),
        (lambda ex, c: ex.contract("snow"), "unknown_outcome", "'dry', 'rain'"),
        (lambda ex, c: ex.contract(["rain"]), "unknown_outcome", "'dry', 'rain'"),
        (lambda ex, c: ex.contract(), "unknown_contract", "1 to 3"),
        (lambda ex, c: ex.reveal("snow"), "unknown_outcome", "snow"),
        (lambda ex, c: ex.open_account("ann"), "duplicate_account", "ann"),
        (lambda ex, c: ex.open_account("cy", 1e14), "too_large", "deposits"),
        (lambda ex, c: ex.open_account("cy", float("nan")), "bad_amount", "nan"),
        (lambda ex, c: ex.deposit(ANN, -1), "bad_amount", "0 or more"),
        (lambda ex, c: ex.deposit(ANN, 1 / 3), "bad_amount", "0.0001"),
        (lambda ex, c: ex.batch(account=ANN, contract=c, side=BUY, price=[0.5], quantity=1), "not_an_integer", "ticks"),
        (lambda ex, c: ex.batch(price=[1, 2], quantity=[1, 2, 3]), "bad_batch", "one length"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(ex, command, reason, words):
    before = ex.digest(), ex.balance_sheet()
    with pytest.raises(Rejected, match=words) as refusal:
        command(ex, ex.contract("rain"))
    assert refusal.value.reason == reason
    assert (ex.digest(), ex.balance_sheet()) == before


def test_riskless_positions_stop_at_the_limit_and_never_wrap(ex):
    """Bundles cost no collateral, so only the size limit stands between them and an overflow."""
    lots = ex.grid.max_lots // 10
    for _ in range(5):
        ex.buy_bundle(ANN, lots)
    with pytest.raises(Rejected, match="lots at most"):
        ex.buy_bundle(ANN, 1)
    ex.reveal("dry")
    assert ex.cash(ANN) == 100


def test_a_batch_reports_refusals_by_row(ex):
    result = ex.batch(
        action=[LIMIT, LIMIT, MARKET, CANCEL, CANCEL, 7, LIMIT],
        account=[ANN, ANN, BOB, 0, 0, 0, 5],
        contract=ex.contract("rain"),
        side=[BUY, BUY, SELL, 0, 0, 0, BUY],
        price=500,
        quantity=[10, 1000, 4, 0, 0, 0, 1],
        order=1,
    )
    assert result.orders.tolist() == [1, 0, 2, 1, 0, 0, 0]
    assert result.refused == {1: "insufficient_collateral", 5: "bad_action", 6: "unknown_account"}
    assert len(ex.batch(price=[]).orders) == 0


def test_a_horizon_of_40_stores_only_what_is_used():
    ex = Exchange(["a", "b"], horizon=40)
    ann, bob = ex.open_account("ann", 1), ex.open_account("bob", 1)
    path = ["a", "b"] * 20
    ex.limit(ann, ex.contract(*path), BUY, 1, 1)
    ex.market(bob, ex.contract(*path), SELL, 1)
    with pytest.raises(Rejected, match="131,072"):
        ex.buy_bundle(ann, 1, length=40)
    for outcome in path:
        ex.reveal(outcome)
    assert (ex.cash(ann), ex.cash(bob), ex.trades()["prefix"][0]) == (1.999, 0.001, ", ".join(path))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"outcomes": ["a", "a"]}, "different"),
        ({"outcomes": "ab"}, "list"),
        ({"horizon": 0}, "at least 1"),
        ({"horizon": 10**9}, "paths"),
        ({"tick": 0.03}, "divide 1"),
        ({"tick": 0}, "divide 1"),
        ({"lot": 1 / 3}, "digits"),
        ({"margin": "none"}, "cash, full"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(ValueError, match=words):
        Exchange(**{"outcomes": ["a", "b"], **settings})


def test_a_batch_from_a_crowd_in_random_order_does_what_single_calls_do():
    rng, markets = np.random.default_rng(0), [Exchange(["no", "yes"], tick=0.01) for _ in range(2)]
    for ex, number in itertools.product(markets, range(2100)):
        ex.open_account(str(number), 10)
    for _ in range(2):
        yes = markets[0].contract("yes")
        who, side, price = rng.integers(-50, 2150, 5000), rng.choice([BUY, SELL], 5000), rng.integers(1, 100, 5000)
        refused = markets[0].batch(account=who, contract=yes, side=side, price=price, quantity=1).refused
        assert sorted(refused) == np.flatnonzero((who < 0) | (who >= 2100)).tolist()
        for row in sorted(set(range(5000)) - set(refused)):
            markets[1].limit(who[row], yes, side[row], price[row], 1)
        for ex in markets:
            ex.reveal("yes")
    assert markets[0].digest() == markets[1].digest()
