"""The log gives back the events that went in, however it has packed and stored them."""

import random

import numpy as np
import pytest

from exchange.core.log import Log, columns
from exchange.sim import spool

FIELDS = "kind", "account", "order", "contract", "side", "price", "quantity", "amount", "detail"
EDGES = [0, 1, -1, 2**25 - 1, 2**25, 2**28 - 1, 2**28, 2**62, -(2**62)]  # of what packs, and of what there can be


def draw(rng, count, unusual):
    def word(usual):
        return rng.choice(EDGES) if rng.random() < unusual else usual

    contract = 0
    for _ in range(count):
        contract = word(contract + rng.choice([0, 0, 0, 1, -1, 511, 512, -512, -513]))
        account, price = rng.choice([0, 7, 2**20 - 1]), rng.choice([0, 450, 2**30 - 1])
        order, lots = word(rng.randrange(10**6)), word(rng.randrange(100))
        yield rng.randrange(32), account, order, contract, rng.randint(-1, 1), price, lots, word(0), rng.randrange(64)


@pytest.mark.parametrize("unusual", [0, 0.1, 1])
@pytest.mark.parametrize("on_disk", [False, True])
def test_events_come_back_from_any_start(unusual, on_disk, monkeypatch):
    rng, log = random.Random(unusual), Log()
    if on_disk:
        monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
        log.move_to(spool.Spool())
    events = list(draw(rng, 12_345, unusual))
    for event in events:
        log.add(*event)
    for start in 0, 1, 1023, 1024, 1025, 12_288, 12_344, 12_345, *rng.sample(range(12_345), 8):
        found = columns(np.concatenate(list(log.parts(start))))
        np.testing.assert_array_equal([found[name] for name in FIELDS], np.reshape(events[start:], (-1, 9)).T)


def test_a_long_log_of_plain_orders_is_small_and_is_read_in_parts():
    log, blocks, count = Log(), [], 600_000
    log.move_to(blocks)
    for order in range(count):
        log.add(1, 2, order, 3, 1, 450, 10)
    assert sum(block.nbytes for block in blocks) + 8 * log.filled < 17 * count
    parts = [columns(part)["order"] for part in log.parts(5)]
    assert max(map(len, parts)) <= 2**17
    np.testing.assert_array_equal(np.concatenate(parts), np.arange(5, count))


def test_it_can_grow_while_it_is_read(monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    log, found = Log(), []
    log.move_to(spool.Spool())
    for order in range(5000):
        log.add(1, 2, order)
    for part in log.parts(0, 1):
        found += columns(part)["order"].tolist()
        for order in range(log.count(), min(log.count() + 3000, 50_000)):
            log.add(1, 2, order)
    assert found == list(range(50_000))
