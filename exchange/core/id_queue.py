"""A queue of orders' ids, from which an order need not be taken when it goes.

In a large book most of the time goes in waiting for memory, and in a linked list a cancel waits for both neighbours.
"""

from typing import Final

from librt.vecs import append, vec
from mypy_extensions import i64

from .resting_ids import RestingIds

ID_BITS: Final = 43  # an entry is an id, with its order's account in the bits above
ID_MASK: Final = 2**43 - 1
LONG_QUEUE: Final = 1024


class IdQueue:
    """Entries at the indices from `start` to before `end`, oldest first. Some of their orders may no longer rest."""

    def __init__(self) -> None:
        self.ring = vec[i64]()  # its length is 0 or a power of two
        self.start: i64 = 0
        self.end: i64 = 0

    def id_at(self, index: i64) -> i64:
        return self._entry(index) & ID_MASK

    def push(self, entry: i64, resting: RestingIds) -> None:
        if self.end - self.start == len(self.ring):
            self._make_room(resting)
        self.ring[self.end & (len(self.ring) - 1)] = entry
        self.end += 1

    def push_front(self, entry: i64, resting: RestingIds) -> None:
        if self.end - self.start == len(self.ring):
            self._make_room(resting)
        self.start -= 1
        self.ring[self.start & (len(self.ring) - 1)] = entry

    def first(self, resting: RestingIds) -> i64:
        """The oldest id that rests. There must be one."""
        number = self.id_at(self.start)
        while not resting.has(number):
            self.start += 1
            number = self.id_at(self.start)
        return number

    def trim(self, resting: RestingIds) -> None:
        """Drop those at the back that have gone."""
        while self.end > self.start and not resting.has(self.id_at(self.end - 1)):
            self.end -= 1

    def prune(self, resting: RestingIds) -> None:
        """Drop all that have gone."""
        ring, kept = self.ring, self.start
        for index in range(self.start, self.end):
            entry = ring[index & (len(ring) - 1)]
            ring[kept & (len(ring) - 1)] = entry
            kept += i64(resting.has(entry & ID_MASK))
        self.end = kept

    def added_to(self, entries: vec[i64], resting: RestingIds) -> vec[i64]:
        """Append the entries of those that rest."""
        for index in range(self.start, self.end):
            entry = self._entry(index)
            if resting.has(entry & ID_MASK):
                entries = append(entries, entry)
        return entries

    def clear(self) -> None:
        self.end = self.start
        if len(self.ring) > LONG_QUEUE:
            self.ring = vec[i64]()

    def _entry(self, index: i64) -> i64:
        index &= len(self.ring) - 1
        return self.ring[index]

    def _make_room(self, resting: RestingIds) -> None:
        self.prune(resting)
        if 2 * (self.end - self.start) >= len(self.ring):
            ring = vec[i64]([0] * max(4, 2 * len(self.ring)))
            for index in range(self.start, self.end):
                ring[index & (len(ring) - 1)] = self._entry(index)
            self.ring = ring
