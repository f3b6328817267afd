"""A hash table with unboxed integer keys: a dict would allocate an int object for each lookup."""

from __future__ import annotations

from typing import final

from librt.vecs import vec
from mypy_extensions import i64


class Entry:
    """Something that an IntMap can hold."""

    def __init__(self, key: i64) -> None:
        self.key = key
        self.chain: Entry | None = None


@final
class IntMap:
    def __init__(self, slots: int) -> None:
        """`slots` is a power of two. The table grows to keep two slots for each entry."""
        self.slots = vec[Entry | None]([None] * slots)
        self.size: i64 = 0

    def _slot(self, key: i64) -> i64:
        # Consecutive keys stay close in memory, and keys a power of two apart still spread out.
        return (key + (key >> 10) * 37 + (key >> 20) * 1021) & (len(self.slots) - 1)

    def get(self, key: i64) -> Entry | None:
        slot = self._slot(key)
        entry = self.slots[slot]
        while entry is not None and entry.key != key:
            entry = entry.chain
        return entry

    def add(self, entry: Entry) -> None:
        self.size += 1
        if 2 * self.size > len(self.slots):
            self._grow()
        self._link(entry)

    def remove(self, entry: Entry) -> None:
        self.size -= 1
        slot = self._slot(entry.key)
        before = self.slots[slot]
        if before is entry:
            self.slots[slot] = entry.chain
        else:
            while before is not None and before.chain is not entry:
                before = before.chain
            assert before is not None
            before.chain = entry.chain
        entry.chain = None  # now, while the next entry is in the processor's cache

    def _link(self, entry: Entry) -> None:
        slot = self._slot(entry.key)
        entry.chain = self.slots[slot]
        self.slots[slot] = entry

    def _grow(self) -> None:
        old = self.slots
        self.slots = vec[Entry | None]([None] * (2 * len(old)))
        for entry in old:
            while entry is not None:
                rest = entry.chain
                self._link(entry)
                entry = rest
