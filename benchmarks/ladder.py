"""Times whole orders that open and close a price level, beside the same levels alone in a SortedDict (Apache 2.0).

python benchmarks/ladder.py
"""

import timeit

import numpy as np
from sortedcontainers import SortedDict

from exchange import BUY, CANCEL, LIMIT, Exchange

PAIRS = 200_000
RESTING = range(2, 2002, 2)
PRICES = 1 + 2 * np.random.default_rng(0).integers(1000, size=PAIRS)  # between the resting ones


def ours():
    market = Exchange(["dry", "rain"], tick=1e-4)
    order = {"account": market.open_account("bidder", 1e6), "contract": market.contract("rain"), "side": BUY}
    market.batch(**order, price=np.array(RESTING), quantity=1)
    ids = len(RESTING) + 1 + np.arange(PAIRS).repeat(2)
    rows = {"action": np.tile([LIMIT, CANCEL], PAIRS), "price": PRICES.repeat(2), "order": ids}
    return timeit.timeit(lambda: market.batch(**order, **rows, quantity=1), number=1)


def theirs():
    levels, prices = SortedDict.fromkeys(RESTING), PRICES.tolist()

    def play():
        for price in prices:
            levels[price] = None
            del levels[price]

    return timeit.timeit(play, number=1)


if __name__ == "__main__":
    mine, other = np.min([(ours(), theirs()) for _ in range(7)], axis=0) / PAIRS * 1e9
    print(f"An order and its cancel: {mine:.0f} ns. Adding and removing the level in a SortedDict: {other:.0f} ns")
