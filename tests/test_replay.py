import random
import shutil

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pair import Pair, random_rules

import exchange
from exchange.core.replay import Replay
from exchange.study import sources


@given(st.integers(0, 2**32))
def test_any_commands_replay_to_the_same_digest(seed):
    rng = random.Random(seed)
    rules = random_rules(rng)
    pair = Pair(rng, rules)
    for _ in range(60):
        pair.play(rng)
    ex = pair.ex
    replay = Replay(
        exchange.Exchange(ex.tree.outcomes, ex.tree.horizon, ex.grid.tick, ex.grid.lot, **rules),
        ex.log(),
        ex.account_names(),
    )
    while replay.to_next_close():
        pass
    assert (replay.exchange.digest(), replay.exchange.balance_sheet()) == (ex.digest(), ex.balance_sheet())


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in sources.shipped(".")),
        *((name, {"market.mechanism": each}) for name in ("iowa", "leverage") for each in ("auction", "lmsr")),
        (
            "coin",
            {"market.venue": "predictit", "market.stake_limit": 0.1, "settlement": {"prices": [0.3, 0.7]}, "close": 10},
        ),
    ],
)
def test_run_folders_replay(name, settings, tmp_path):
    run = exchange.run(name, set={"steps": 12, **settings}, out=tmp_path)
    assert exchange.load(tmp_path).replay() == len(run.events)


@pytest.mark.parametrize(
    ("kind", "column"), [("make", "price"), ("order", "quantity"), ("payout", "amount"), ("deposit", "amount")]
)
def test_an_altered_log_is_caught(kind, column, tmp_path):
    exchange.run("coin", set={"steps": 5}, out=tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    events = pd.read_parquet(tmp_path / "b/events.parquet")
    events.loc[events.index[events["kind"] == kind][3], column] += 1
    events.to_parquet(tmp_path / "b/events.parquet")
    with pytest.raises(exchange.InputError, match=r"does not follow|digest is not"):
        exchange.load(tmp_path / "b").replay()
