"""Seeded message streams: 55% limit orders, 35% cancels of resting orders and 10% market orders."""

import random
from dataclasses import dataclass, field

import numpy as np

from exchange import BUY, CANCEL, LIMIT, MARKET, SELL, Exchange

COLUMNS = ("action", "account", "contract", "side", "price", "quantity", "order")


@dataclass(frozen=True)
class Shape:
    name: str
    resting: int = 1000  # at the start
    grows: bool = False  # whether market orders stay too small to hold the book at that size
    reach: int = 20  # limit prices lie within this many ticks of the middle
    accounts: int = 100
    cash: float = 1e7
    market: dict = field(default_factory=dict)

    def open(self, **settings):
        ex = Exchange(**{"outcomes": ["dry", "rain"], **self.market, **settings})
        for number in range(self.accounts):
            ex.open_account(str(number), self.cash)
        return ex


@dataclass
class Stream:
    shape: Shape
    warm_up: list  # fills the book, untimed
    timed: list
    levels: int  # in the books at the end
    resting: int


def columns(rows):
    return dict(zip(COLUMNS, np.array(rows).T.copy(), strict=True))


def generate(shape, messages, seed=1):
    """Plays the stream as it is drawn, so that cancels hit and market orders hold the book at its size.

    Even accounts buy and odd accounts sell: bourse allows self-trades, and this way both engines trade alike.
    """
    rng = random.Random(seed)
    ex = shape.open()
    contracts = [c for depth in range(1, ex.tree.horizon + 1) for c in ex.contracts(depth)]
    if ex.tree.horizon == 1:
        del contracts[1:]  # a flat market is one book, as in the peers
    placed, rows = [], []
    resting = 0

    def send(action):
        side = rng.choice((BUY, SELL))
        account = rng.randrange(shape.accounts // 2) * 2 + (side == SELL)
        contract = rng.choice(contracts)
        price = quantity = order = 0
        if action == LIMIT:
            middle = ex.grid.ticks // 2 ** len(ex.prefix(contract))
            price = max(1, middle - side * rng.randint(0, min(shape.reach, middle // 2)))
            quantity = rng.randint(1, 20)
            placed.append(ex.limit(account, contract, side, price, quantity))
        elif action == MARKET:
            quantity = rng.randint(1, 17 if shape.grows else 60 if resting > shape.resting else 20)
            ex.market(account, contract, side, quantity)
        else:
            while placed and not ex.cancel(order):
                at = rng.randrange(len(placed))
                order, placed[at] = placed[at], placed[-1]
                placed.pop()
        rows.append((action, account, contract, side, price, quantity, order))

    for _ in range(shape.resting):
        send(LIMIT)
    for index, action in enumerate(rng.choices((LIMIT, CANCEL, MARKET), (55, 35, 10), k=messages)):
        if index % shape.resting == 0 and not shape.grows:
            placed[:] = filter(ex.order, placed)
            resting = len(placed)
        send(action)
    levels = sum(len(ex.depth(contract, side)) for contract in contracts for side in (BUY, SELL))
    resting = sum(1 for order in placed if ex.order(order))
    # New integers, in the order in which they are read, as the peers' rows get. A cancel's id would else lie far away.
    rows = list(map(tuple, np.array(rows).tolist()))
    return Stream(shape, rows[: shape.resting], rows[shape.resting :], levels, resting)
