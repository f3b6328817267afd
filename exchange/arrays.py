"""Arrays of probabilities, and the vecs that compiled loops use in their place.

A numpy call costs as much as a few hundred turns of a compiled loop, and most of a run's arrays have a few entries.
"""

import math
import reprlib
from typing import Any, Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

FLOAT: Final = np.dtype(np.float64)
_contiguous: Final[Any] = np.ascontiguousarray
_copy: Final[Any] = np.array
_from_buffer: Final[Any] = np.frombuffer


def as_vector(given: object) -> vec[float]:
    """A flat copy of anything that numpy reads as numbers."""
    array = _contiguous(given, FLOAT)
    return vec[float](array if array.ndim == 1 else array.ravel())


def read_only(values: vec[float]) -> Floats:
    """An array that shares the vec's memory."""
    array: Floats = _from_buffer(values)
    return array


def writable(values: vec[float]) -> Floats:
    return read_only(values).copy()


def finite_vector(given: object, count: int, what: str) -> vec[float]:
    """What a user's code returned, checked."""
    length = ""
    try:
        values = as_vector(given)
        if len(values) != count:
            length = f"{len(values)}: "
        elif -math.inf < total(values) < math.inf:
            return values
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{what} must be {count} finite numbers; got {length}{reprlib.repr(given)}")


def numbers(given: object, count: Any, what: str) -> Floats:
    """The same, as a fresh array."""
    return writable(finite_vector(given, int(count), what))


def is_measure(forecast: vec[float]) -> bool:
    """The tolerance lets float32 forecasts through. They are normalised before use."""
    return least(forecast) >= 0.0 and abs(total(forecast) - 1.0) <= 1e-6


def as_measure(given: object, count: Any) -> Floats | None:
    """A fresh array, if these are `count` probabilities."""
    try:
        array: Floats = _copy(given, FLOAT)
    except (TypeError, ValueError):
        return None
    array = array if array.ndim == 1 else array.ravel()
    return array if len(array) == count and is_measure(vec[float](array)) else None


def pick(chances: Floats, draw: float) -> int:
    """The index that a draw from 0 to 1 falls on."""
    values, whole, passed = as_vector(chances), 0.0, 0.0
    for value in values:
        whole += value
    for index in range(len(values)):
        passed += values[index]
        if passed > draw * whole:
            return index
    return len(values)


def sum_of(array: Floats) -> float:
    """Its `sum`, which is slow for a small array."""
    return total(as_vector(array))


def total(values: vec[float]) -> float:
    return part_total(values, 0, len(values))


def part_total(values: vec[float], start: i64, count: i64) -> float:
    """Adds in numpy's order, and so rounds as it does: in eight lanes, and by halves above 128 terms."""
    if count > 128:
        half = count // 16 * 8
        return part_total(values, start, half) + part_total(values, start + half, count - half)
    found, end = 0.0, start + count // 8 * 8
    if count >= 8:
        found = _four_lanes(values, start, end) + _four_lanes(values, start + 4, end)
    for index in range(end, start + count):
        found += values[index]
    return found


def _four_lanes(values: vec[float], start: i64, end: i64) -> float:
    a, b, c, d = 0.0, 0.0, 0.0, 0.0
    for at in range(start, end, 8):
        a, b, c, d = a + values[at], b + values[at + 1], c + values[at + 2], d + values[at + 3]
    return (a + b) + (c + d)


def least(values: vec[float]) -> float:
    found = math.inf
    for value in values:
        found = min(found, value)
    return found


def dot(left: vec[float], right: vec[float]) -> float:
    found = 0.0
    for index in range(len(left)):
        found += left[index] * right[index]
    return found


def divided(values: vec[float], divisor: float) -> vec[float]:
    return vec[float]([value / divisor for value in values])


def normalised(values: vec[float]) -> vec[float]:
    return divided(values, total(values))


def inside(bids: Floats, asks: Floats) -> Floats:
    """The probabilities that lie the same part of the way from each bid to its ask. The first axis is the outcome."""
    room = (asks - bids).sum(axis=0)
    way = np.divide(1 - bids.sum(axis=0), room, out=np.zeros_like(room), where=room > 0).clip(0, 1)
    point: Floats = bids + way * (asks - bids)
    return point
