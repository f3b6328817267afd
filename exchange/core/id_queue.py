"""A queue of orders' ids, from which an order need not be taken when it goes.

In a large book most of the time goes in waiting for memory, and in a linked list a cancel waits for both neighbours.
"""

from typing import Final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from .log import as_array
from .resting_ids import RestingIds

ID_BITS: Final = 43  # the bits above these are free for a tag
ID_MASK: Final = 2**43 - 1
LONG_QUEUE: Final = 1024


@mypyc_attr(acyclic=True)
class IdQueue:
    """Ids at the indices from `start` to before `end`, oldest first. Some of them may no longer rest."""

    def __init__(self) -> None:
        self.ring = vec[i64]()  # its length is 0 or a power of two
        self.start: i64 = 0
        self.end: i64 = 0

    def at(self, index: i64) -> i64:
        index &= len(self.ring) - 1
        return self.ring[index]

    def push(self, number: i64, resting: RestingIds) -> None:
        if self.end - self.start == len(self.ring):
            self._make_room(resting)
        self.ring[self.end & (len(self.ring) - 1)] = number
        self.end += 1

    def push_front(self, number: i64, resting: RestingIds) -> None:
        if self.end - self.start == len(self.ring):
            self._make_room(resting)
        self.start -= 1
        self.ring[self.start & (len(self.ring) - 1)] = number

    def first(self, resting: RestingIds) -> i64:
        """The oldest that rests. There must be one."""
        number = self.at(self.start)
        while not resting.has(number):
            self.start += 1
            number = self.at(self.start)
        return number

    def trim(self, resting: RestingIds) -> None:
        """Drop those at the back that have gone."""
        while self.end > self.start and not resting.has(self.at(self.end - 1)):
            self.end -= 1

    def prune(self, resting: RestingIds) -> None:
        """Drop all that have gone."""
        ring, kept = self.ring, self.start
        for index in range(self.start, self.end):
            number = ring[index & (len(ring) - 1)]
            ring[kept & (len(ring) - 1)] = number
            kept += i64(resting.has(number & ID_MASK))
        self.end = kept

    def sorted(self, resting: RestingIds) -> vec[i64]:
        """Those that rest, by tag and then by id."""
        self.prune(resting)
        found, ascending, before = vec[i64]([0] * (self.end - self.start)), True, i64(0)
        for index in range(len(found)):
            found[index] = number = self.at(self.start + index)
            ascending, before = ascending and number >= before, number
        return found if ascending else vec[i64](np.sort(as_array(found)))

    def clear(self, kept: i64 = LONG_QUEUE) -> None:
        """A ring that is longer than `kept` is freed."""
        self.end = self.start
        if len(self.ring) > kept:
            self.ring = vec[i64]()

    def _make_room(self, resting: RestingIds) -> None:
        self.prune(resting)
        if 2 * (self.end - self.start) >= len(self.ring):
            ring = vec[i64]([0] * max(4, 2 * len(self.ring)))
            for index in range(self.start, self.end):
                ring[index & (len(ring) - 1)] = self.at(index)
            self.ring = ring
