"""The compiled and the interpreted core give one result."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scenes import iid, office, scene

import exchange
from exchange import BUY, Exchange
from exchange.venue.lmsr import LmsrMarket

# Odd balances past 2 ** 53 units, where a float no longer holds them.
SHARED_LOSS = """
from exchange import BUY, SELL, Exchange
from exchange.venue.margin import MarginDesk

ex = Exchange(["no", "yes"], margin="leveraged", initial_margin=0.01)
yes, sizes = ex.contract("yes"), [3_000_000_000_007 + 999_999_937 * n for n in range(7)]
ex.set_mark(yes, 333)
loser = ex.open_account("loser", 10**11)
for number, lots in enumerate(sizes):
    ex.limit(ex.open_account(str(number), 9 * 10**12 + 0.0625 * number), yes, SELL, 333, lots)
ex.market(loser, yes, BUY, sum(sizes))
ex.reveal("no")
MarginDesk(ex, 0.005, 1, 1).cover_defaults()
print(ex.digest(), [ex.cash(n) for n in range(8)])
paid, debt = ex.charges().query("amount > 0")["amount"].tolist(), sum(sizes) * 3330 - 10**15
assert all(abs(units * sum(sizes) - debt * lots) < 7 * sum(sizes) for units, lots in zip(sorted(paid), sizes))
"""


def test_losses_are_shared_alike_near_the_limit_on_money():
    compiled, interpreted = (
        subprocess.check_output([sys.executable, "-c", SHARED_LOSS], env=os.environ | {"EXCHANGE_INTERPRETED": each})
        for each in "01"
    )
    assert compiled == interpreted


@pytest.mark.parametrize("key", ["netting", "implied", "auction", "tick", "lot", "stake_limit", "cost_limit", "margin"])
def test_text_is_no_flag_and_no_number(key):
    with pytest.raises(ValueError, match=f"{key}: must be"):
        Exchange(["no", "yes"], **{key: "false"})


def test_numpy_values_are_taken_as_python_ones():
    ex = Exchange(["no", "yes"], tick=np.float32(0.01), lot=np.float64(0.5), netting=np.False_)
    assert (ex.grid.tick, ex.grid.lot, ex.rules.netting) == (0.01, 0.5, False)
    ex.limit(ex.open_account("ann", 10, sponsored=np.True_), ex.contract("yes"), BUY, 40, 3)
    assert ex.depth(ex.contract("yes"), BUY, np.int64(1), np.True_) == [(40, 3)]
    with pytest.raises(exchange.Rejected, match="kind must be"):
        ex.market(0, ex.contract("yes"), BUY, 1, kind=5)


@pytest.mark.parametrize("mechanism", ["book", "auction", "lmsr"])
@pytest.mark.parametrize("latency", [0, 0.1])
def test_a_view_takes_numpys_integers_as_it_takes_pythons(mechanism, latency):
    def played(whole):
        seen = []

        class Trader(exchange.Agent):
            def act(self, view):
                rain = whole(view.contract("rain"))
                seen.append((view.forecast(rain), view.book(rain, whole(BUY), whole(2))))
                first, second = (whole(view.buy(rain, 2, 0.1) or 1) for _ in range(2))
                seen.append((view.cancel(first), view.amend(second, 1), view.buy(rain, 1)))

        scenario = scene(iid(0.5, 0.5), office(), steps=2, mechanism=mechanism)
        return exchange.run(scenario, agents={"me": {"kind": Trader, "latency": latency}}).digest, seen

    assert played(np.int64) == played(int)


def test_a_dealer_takes_numpys_integers():
    ex = Exchange(["dry", "rain"])
    account, rain = ex.open_account("buyer", 100), ex.contract("rain")
    LmsrMarket(ex, 100).market(account, rain, np.int64(BUY), np.int64(5))
    assert ex.position(account, rain) == 5
