"""Tidy tables made from the event log. pandas is imported only when one is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import codes

if TYPE_CHECKING:
    import pandas as pd

    from .log import Columns
    from .tree import Tree

Integers = NDArray[np.int64]
ORDER_TYPES = {  # an order goes by the first of its flags here
    "liquidation": codes.FORCED,
    "market": codes.AT_MARKET,
    "reduce_only": codes.REDUCE_ONLY,
    "post_only": codes.POST_ONLY,
    "fok": codes.WHOLE,
    "ioc": codes.IMMEDIATE,
}


def events(log: Columns) -> pd.DataFrame:
    return frame({**_clock(log), **log, "kind": labelled(log["kind"], codes.EVENTS)})


def orders(log: Columns, tree: Tree, names: list[str]) -> pd.DataFrame:
    log = {**log, **_clock(log)}
    placed = _rows(log, log["kind"] == codes.ORDERED)
    fills = _rows(log, np.isin(log["kind"], (codes.TOOK, codes.MADE)))
    removals = _rows(log, log["kind"] == codes.REMOVED)
    filled = np.zeros_like(placed["quantity"])
    np.add.at(filled, fills["order"] - 1, fills["quantity"])
    reductions = _rows(log, log["kind"] == codes.REDUCED)
    np.subtract.at(placed["quantity"], reductions["order"] - 1, reductions["quantity"])
    status = np.where(filled == placed["quantity"], 1, 0)
    status[removals["order"] - 1] = 2 + removals["detail"]
    at_market = placed["detail"] & codes.AT_MARKET > 0
    table = frame(
        {
            "order": placed["order"],
            "step": placed["step"],
            "time": placed["time"],
            "account": labelled(placed["account"], names),
            "contract": placed["contract"],
            "prefix": prefixes(placed["contract"], placed["step"], tree),
            "side": placed["side"],
            "type": labelled(_order_types(placed["detail"]), ("limit", *ORDER_TYPES)),
            "price": placed["price"],
            "quantity": placed["quantity"],
            "filled": filled,
            "status": labelled(status, ("open", "filled", *codes.REMOVALS)),
        }
    )
    return table.assign(price=table["price"].astype("Int64").mask(at_market))


def trades(log: Columns, tree: Tree, names: list[str]) -> pd.DataFrame:
    log = {**log, **_clock(log)}
    made = np.flatnonzero(log["kind"] == codes.MADE)
    took = np.flatnonzero(log["kind"] == codes.TOOK)
    took = took[took.searchsorted(made) - 1]  # an implied fill has one taker and several makers
    maker, taker = _rows(log, made), _rows(log, took)
    return frame(
        {
            "step": maker["step"],
            "time": maker["time"],
            "contract": maker["contract"],
            "prefix": prefixes(maker["contract"], maker["step"], tree),
            "side": -maker["side"],
            "price": maker["price"],
            "quantity": maker["quantity"],
            "taker_order": taker["order"],
            "maker_order": maker["order"],
            "taker": labelled(taker["account"], names),
            "maker": labelled(maker["account"], names),
            "taker_fee": np.where(np.diff(took, prepend=-1) > 0, taker["amount"], 0),
            "maker_fee": maker["amount"],
            "implied": maker["detail"] > 0,
        }
    )


def charges(log: Columns, names: list[str]) -> pd.DataFrame:
    log = {**log, **_clock(log)}
    rows = _rows(log, np.isin(log["kind"], (codes.TOOK, codes.MADE, codes.CHARGED)) & (log["amount"] != 0))
    why = np.select([rows["kind"] == codes.TOOK, rows["kind"] == codes.MADE], [0, 1], 2 + rows["detail"])
    return frame(
        {
            "step": rows["step"],
            "time": rows["time"],
            "account": labelled(rows["account"], names),
            "kind": labelled(why, ("taker_fee", "maker_fee", *codes.CHARGES)),
            "amount": rows["amount"],
        }
    )


def _order_types(flags: Integers) -> Integers:
    return np.select([flags & flag > 0 for flag in ORDER_TYPES.values()], np.arange(len(ORDER_TYPES)) + 1)


def prefixes(contracts: Integers, steps: Integers, tree: Tree) -> pd.Categorical[str]:
    """The outcomes that each contract still needed at its step, as text."""
    depths = contracts // tree.leaves - steps + 1
    keys = contracts % tree.arity**depths * 64 + depths
    unique, index = np.unique(keys, return_inverse=True)
    texts = [", ".join(map(str, tree.prefix(key // 64, key % 64))) for key in unique.tolist()]
    # Labels that hold a comma can make two prefixes read alike.
    distinct, merged = np.unique(np.array(texts, object), return_inverse=True)
    return labelled(merged[index], distinct.tolist())


def labelled(numbers: NDArray[np.integer[Any]], labels: list[str] | tuple[str, ...]) -> pd.Categorical[str]:
    import pandas as pd

    return pd.Categorical.from_codes(numbers, pd.Index(labels, dtype="str"))


def frame(columns: dict[str, Any]) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(columns)


def _rows(log: Columns, chosen: NDArray[Any]) -> Columns:
    return {name: column[chosen] for name, column in log.items()}


def _clock(log: Columns) -> Columns:
    """The step and time of each event. A reveal is the last event of its step."""
    reveals = log["kind"] == codes.REVEALED
    times = np.where(log["kind"] == codes.ADVANCED, log["amount"], 0)
    return {"step": np.cumsum(reveals) - reveals + 1, "time": np.maximum.accumulate(times)}
