import gc
import os
import subprocess
import sys

import numpy as np

from exchange import BUY, Exchange


def test_a_dropped_exchange_frees_its_orders_without_the_collector():
    ex = Exchange(["no", "yes"])
    account, orders = ex.open_account("ann", 10**6), 20_000
    ex.batch(account=account, contract=ex.contract("yes"), side=BUY, price=1 + np.arange(orders) % 20, quantity=1)
    gc.disable()
    try:
        before = sys.getallocatedblocks()
        del ex
        assert before - sys.getallocatedblocks() > 0.99 * orders
    finally:
        gc.enable()


NESTED = """
import gc
from exchange import BUY, Exchange

for depth in range(60):
    ex = Exchange(["no", "yes"], fees={"taker_rate": 0.07})
    for number in range(20):
        ex.limit(ex.open_account(str(number), 10), ex.contract("yes"), BUY, 400, 1)
    for _ in range(depth):
        ex = [ex]
    del ex
    gc.collect()
"""


def test_an_exchange_can_be_freed_from_deep_within_other_objects():
    """Python puts off freeing what lies 50 objects deep, by a header that mypyc's `acyclic` classes do not have."""
    subprocess.run([sys.executable, "-c", NESTED], env=os.environ | {"PYTHONMALLOC": "debug"}, check=True)
