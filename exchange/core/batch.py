"""Orders and cancels from numpy arrays."""

from typing import Final, final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64
from numpy.typing import ArrayLike, NDArray

from .codes import AT_MARKET, BAD_ACTION, CANCEL, IMMEDIATE, LIMIT, MARKET, NEVER
from .log import as_array
from .orders import cancel, place
from .refusals import REFUSALS, Rejected
from .state import State

CHUNK: Final = 4096  # rows copied at a time, so that they stay in the processor's cache
COLUMNS: Final = ("action", "account", "contract", "side", "price in ticks", "quantity in lots", "order")


@final
class BatchResult:
    """`codes` has a number for each row: an order id, 0 for a cancel that came too late, or a refusal (< 0)."""

    def __init__(self, codes: NDArray[np.int64]) -> None:
        self.codes: Final = codes

    def __repr__(self) -> str:
        return f"BatchResult(orders={self.orders}, refused={np.count_nonzero(self.codes < 0)} rows)"

    @property
    def orders(self) -> NDArray[np.int64]:
        """The order that each row placed or cancelled, or 0."""
        return np.maximum(self.codes, 0)

    @property
    def refused(self) -> dict[int, str]:
        """The reason for each refused row, by row number."""
        rows = np.flatnonzero(self.codes < 0)
        return {row: REFUSALS[code][0] for row, code in zip(rows.tolist(), self.codes[rows].tolist())}  # noqa: B905


def run_batch(state: State, given: list[ArrayLike]) -> BatchResult:
    columns = _columns(given)
    codes = np.empty(len(columns[0]), np.int64)
    for start in range(0, len(codes), CHUNK):
        chunk = [np.ascontiguousarray(column[start : start + CHUNK], np.int64) for column in columns]
        codes[start : start + CHUNK] = as_array(_run_chunk(state, chunk))
    return BatchResult(codes)


def _columns(given: list[ArrayLike]) -> list[NDArray[np.int64]]:
    arrays = [np.atleast_1d(column) for column in given]
    for index, array in enumerate(arrays):
        if array.size > 0 and array.dtype.kind not in "iu":
            raise Rejected("not_an_integer", f"expected {COLUMNS[index]} as integers, and got {array.dtype}")
    shapes = {array.shape for array in arrays} - {(1,)}
    if len(shapes) > 1 or any(array.ndim > 1 for array in arrays):
        raise Rejected("bad_batch", f"columns must be numbers or flat arrays of one length; got {sorted(shapes)}")
    rows = shapes.pop()[0] if shapes else 1
    return [array if len(array) == rows else array.repeat(rows) for array in arrays]


def _run_chunk(state: State, chunk: list[NDArray[np.int64]]) -> vec[i64]:
    actions = vec[i64](chunk[0])
    accounts = vec[i64](chunk[1])
    contracts = vec[i64](chunk[2])
    sides = vec[i64](chunk[3])
    prices = vec[i64](chunk[4])
    lots = vec[i64](chunk[5])
    codes = vec[i64](chunk[6])  # comes in as the orders to cancel
    for row in range(len(actions)):
        action = actions[row]
        if action == CANCEL:
            if not cancel(state, codes[row], -1):
                codes[row] = 0
        elif LIMIT <= action <= MARKET:
            flags = action * (AT_MARKET | IMMEDIATE)
            codes[row] = place(
                state, accounts[row], contracts[row], sides[row], prices[row], lots[row], flags, NEVER, state.step
            )
        else:
            codes[row] = BAD_ACTION
    return codes
