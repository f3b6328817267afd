"""Orders and cancels from numpy arrays."""

from typing import Final, final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64
from numpy.typing import ArrayLike, NDArray

from .codes import AT_MARKET, BAD_ACTION, CANCEL, IMMEDIATE, LIMIT, MARKET, NEVER, THIS_STEP
from .log import as_array
from .orders import cancel, place
from .prefetch import AT_A_TIME, CACHED_CROWD, Prefetcher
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
    columns: list[NDArray[np.int64]] = [np.array(column, copy=None, ndmin=1) for column in given]
    rows = 1
    for index, column in enumerate(columns):
        if column.dtype.kind not in "iu" and column.size > 0:
            raise Rejected("not_an_integer", f"expected {COLUMNS[index]} as integers, and got {column.dtype}")
        if column.ndim > 1 or (len(column) != 1 and rows != 1 and len(column) != rows):
            shapes = [each.shape for each in columns]
            raise Rejected("bad_batch", f"columns must be numbers or flat arrays of one length; got {shapes}")
        rows = rows if len(column) == 1 else len(column)
    codes = np.empty(rows, np.int64)
    for start in range(0, rows, CHUNK):
        codes[start : start + CHUNK] = as_array(_run_chunk(state, columns, start, min(rows - start, CHUNK)))
    return BatchResult(codes)


def _part(column: NDArray[np.int64], start: int, rows: int) -> vec[i64]:
    if len(column) == 1:
        value: i64 = int(column.astype(np.int64).item())
        return vec[i64]([value] * rows)
    return vec[i64](np.ascontiguousarray(column[start : start + rows], np.int64))


def _run_chunk(state: State, columns: list[NDArray[np.int64]], start: int, rows: int) -> vec[i64]:
    actions = _part(columns[0], start, rows)
    accounts = _part(columns[1], start, rows)
    ids = _part(columns[2], start, rows)  # of contracts
    sides = _part(columns[3], start, rows)
    prices = _part(columns[4], start, rows)
    lots = _part(columns[5], start, rows)
    codes = _part(columns[6], start, rows)  # comes in as the orders to cancel
    crowded, prefetcher = len(state.accounts) > CACHED_CROWD, Prefetcher()
    for row in range(len(actions)):
        if crowded and row % AT_A_TIME == 0:
            prefetcher.for_batch(state.accounts, accounts, row)
        action = actions[row]
        if action == CANCEL:
            if not cancel(state, codes[row], -1):
                codes[row] = 0
        elif LIMIT <= action <= MARKET:
            flags = i64(AT_MARKET | IMMEDIATE) if action == MARKET else i64(0)
            codes[row] = place(
                state, accounts[row], ids[row], sides[row], prices[row], lots[row], flags, NEVER, THIS_STEP
            )
        else:
            codes[row] = BAD_ACTION
    return codes
