"""Matching against bourse (MIT), an independent engine, trade for trade."""

import random

import numpy as np
import pytest

from exchange import BUY, CANCEL, LIMIT, MARKET, SELL, Exchange

bourse = pytest.importorskip("bourse")


def stream(rng, ticks):
    """Account 0 buys and account 1 sells, because bourse allows self-trades."""
    rows, placed = [], 0
    for action in rng.choices([LIMIT, CANCEL, MARKET], [6, 3, 1], k=20_000):
        side = rng.choice([BUY, SELL])
        price = round(ticks * (0.5 - side * rng.uniform(-0.1, 0.4)))
        if action != CANCEL or placed:
            rows.append(
                (action, int(side == SELL), side, price, rng.randint(1, 30), max(1, placed - rng.randrange(200)))
            )
            placed += action != CANCEL
    return rows


def exchange(ticks):
    ex = Exchange(["no", "yes"], tick=1 / ticks)
    for name in "buyer", "seller":
        ex.open_account(name, 10**6)
    return ex


@pytest.mark.parametrize("ticks", [20, 1000, 10**6, 10**9])
def test_calls_and_batches_trade_as_bourse_does(ticks):
    rows = stream(random.Random(ticks), ticks)
    ex, batched, book = exchange(ticks), exchange(ticks), bourse.core.OrderBook(0, 1)
    yes = ex.contract("yes")
    for time, (action, account, side, price, lots, order) in enumerate(rows):
        book.set_time(time)
        if action == LIMIT:
            ex.limit(account, yes, side, price, lots)
            book.place_order(side == BUY, lots, account, price)
        elif action == MARKET:
            ex.market(account, yes, side, lots)
            book.place_order(side == BUY, lots, account)
        else:
            ex.cancel(order)
            book.cancel_order(order - 1)
    expected = [[price, lots, taker + 1, maker + 1] for _, _, price, lots, taker, maker in book.get_trades()]
    assert len(expected) > 3000
    assert ex.trades()[["price", "quantity", "taker_order", "maker_order"]].to_numpy().tolist() == expected
    assert (ex.best(yes, BUY), ex.best(yes, SELL)) == book.bid_ask()

    names = ("action", "account", "side", "price", "quantity", "order")
    batched.batch(contract=yes, **dict(zip(names, np.array(rows).T, strict=True)))
    assert batched.digest() == ex.digest()
