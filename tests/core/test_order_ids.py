"""The table and the queues of resting ids, against a dict and a list."""

import random

from hypothesis import given
from hypothesis import strategies as st
from librt.vecs import vec
from mypy_extensions import i64

from exchange import BUY, SELL, Exchange
from exchange.core.id_queue import ID_BITS, IdQueue
from exchange.core.resting_ids import PAGE, RestingIds


@given(seed=st.integers(0, 2**32), staying=st.floats(0.3, 0.9))
def test_they_agree_with_a_dict_and_a_list(seed, staying):
    rng, resting, queue = random.Random(seed), RestingIds(), IdQueue()
    places, line, last = {}, [], 0
    for _ in range(300):
        if not line or rng.random() < staying:
            last += rng.choice([1, 1, 1, 2, 31, 32, 100])
            at_front = rng.random() < 0.1
            (queue.push_front if at_front else queue.push)(last % 3 << ID_BITS | last, resting)
            places[last] = rng.randrange(2**31)
            resting.add(last, places[last])
            line.insert(0 if at_front else len(line), last)
        else:
            gone = line.pop(rng.choice([0, -1, rng.randrange(len(line))]))
            resting.remove(gone)
            del places[gone]
        probe = rng.randint(0, last + 40)
        assert resting.has(probe) == (probe in places)
        assert resting.after(probe) == min((each for each in places if each > probe), default=0)
        if line and rng.random() < 0.2:
            queue.trim(resting)
            assert (queue.first(resting), queue.id_at(queue.end - 1)) == (line[0], line[-1])
    assert list(queue.added_to(vec[i64](), resting)) == [each % 3 << ID_BITS | each for each in line]
    queue.prune(resting)
    assert [queue.id_at(index) for index in range(queue.start, queue.end)] == line
    assert {each: resting.place(each) for each in line} == places and resting.size == len(line)


def test_an_id_that_was_never_given_is_not_resting():
    ex = Exchange(["no", "yes"])
    order = ex.limit(ex.open_account("ann", 10), ex.contract("yes"), BUY, 400, 1)
    assert not any(ex.cancel(other) for other in (0, -1, order - PAGE, order + PAGE, order + 2**ID_BITS, 2**61))
    assert ex.cancel(order)


def test_memory_follows_the_orders_that_rest_and_not_those_that_have_gone():
    ex = Exchange(["no", "yes"])
    ann, yes = ex.open_account("ann", 100), ex.contract("yes")
    oldest = ex.limit(ann, yes, BUY, 400, 1)
    for _ in range(10_000):
        order = ex.limit(ann, yes, BUY, 400, 1)
        assert len(ex.open_orders(ann)) == 2
        ex.cancel(order)
    store = ex._state.orders
    queues = store.get(oldest).level, store.get(oldest).holding.portfolio.orders
    assert len(store.made) == 2 and len(store.resting.slots) == 2 * PAGE
    assert max(len(queue.ring) for queue in queues) <= 8
    ex.market(ex.open_account("bob", 100), yes, SELL, 5)
    assert ex.trades()["maker_order"].tolist() == [oldest]
