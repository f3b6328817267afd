"""The places in a table that are not in use."""

from typing import final

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i64

from .log import as_array


@final
class FreePlaces:
    """The one that was given back last is taken first, since its memory is in the processor's cache."""

    def __init__(self) -> None:
        self.stack = vec[i64]()
        self.count: i64 = 0

    def widen(self, places: i64) -> None:
        """The table has this many more at its end."""
        start = len(self.stack)
        for _ in range(places):
            self.stack = append(self.stack, 0)
        for offset in range(places):
            self.give(start + places - 1 - offset)

    def take(self) -> i64:
        """There must be one."""
        self.count -= 1
        return self.stack[self.count]

    def give(self, place: i64) -> None:
        self.stack[self.count] = place
        self.count += 1

    def sort(self) -> None:
        """Have the lowest taken first, so that the table's memory is read in order."""
        places = as_array(self.stack).copy()
        places[: self.count] = np.sort(places[: self.count])[::-1]
        self.stack = vec[i64](places)
