"""The types of arrays, and checks on arrays of probabilities."""

import math
import reprlib

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


def numbers(given: object, count: int, what: str) -> Floats:
    """A fresh array from what a user's code returned."""
    try:
        array = np.array(given, np.float64).ravel()
        if len(array) == count and math.isfinite(sum(array.tolist())):
            return array
    except (TypeError, ValueError):
        pass
    raise ValueError(f"{what} must be {count} finite numbers; got {reprlib.repr(given)}")


def is_measure(forecast: Floats) -> bool:
    """The tolerance lets float32 forecasts through. They are normalised before use."""
    values = forecast.tolist()
    return bool(min(values) >= 0 and abs(sum(values) - 1) <= 1e-6)


def inside(bids: Floats, asks: Floats) -> Floats:
    """The probabilities that lie the same part of the way from each bid to its ask. The first axis is the outcome."""
    room = (asks - bids).sum(axis=0)
    way = np.divide(1 - bids.sum(axis=0), room, out=np.zeros_like(room), where=room > 0).clip(0, 1)
    point: Floats = bids + way * (asks - bids)
    return point
