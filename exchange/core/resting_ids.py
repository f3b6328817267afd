"""Finds resting orders by id. Ids are consecutive, so a table of pages does that with no hashing."""

from typing import Final, final

from librt.vecs import append, extend, vec
from mypy_extensions import i32, i64

from .free_places import FreePlaces

PAGE_BITS: Final = 5
PAGE: Final = 32  # consecutive ids
FULL_PAGE: Final = 2**32 - 1


@final
class RestingIds:
    """The ids that rest, each with its order's place in the store.

    A page has a run of slots for those places only while one of its ids rests. Otherwise it takes one word.
    """

    def __init__(self) -> None:
        self.pages = vec[i64]()  # for each, the number of its run, and below that a bit for each id that rests
        self.slots = vec[i32]()
        self.free_runs: Final = FreePlaces()
        self.size: i64 = 0

    def has(self, number: i64) -> bool:
        page = number >> PAGE_BITS
        return 0 <= page < len(self.pages) and self.pages[page] & _bit(number) != 0

    def place(self, number: i64) -> i64:
        page = number >> PAGE_BITS
        slot = _slot(self.pages[page], number)
        return i64(self.slots[slot])

    def add(self, number: i64, place: i32) -> None:
        page = number >> PAGE_BITS
        while page >= len(self.pages):
            self.pages = append(self.pages, 0)
        word = self.pages[page]
        if word & FULL_PAGE == 0:
            if self.free_runs.count == 0:
                self.slots = extend(self.slots, vec[i32]([0] * PAGE))
                self.free_runs.widen(1)
            word = self.free_runs.take() << PAGE
        self.pages[page] = word | _bit(number)
        self.slots[_slot(word, number)] = place
        self.size += 1

    def remove(self, number: i64) -> None:
        page = number >> PAGE_BITS
        word = self.pages[page] ^ _bit(number)
        self.pages[page] = word
        if word & FULL_PAGE == 0:
            self.free_runs.give(word >> PAGE)
        self.size -= 1

    def after(self, number: i64) -> i64:
        """The next higher id that rests, or 0."""
        page, wanted = number >> PAGE_BITS, FULL_PAGE & -2 * _bit(number)
        while page < len(self.pages):
            bits = self.pages[page] & wanted
            if bits != 0:
                return (page << PAGE_BITS) + i64(int(bits & -bits).bit_length()) - 1
            page, wanted = page + 1, FULL_PAGE
        return 0


def _bit(number: i64) -> i64:
    return 1 << (number & (PAGE - 1))


def _slot(word: i64, number: i64) -> i64:
    return (word >> PAGE << PAGE_BITS) + (number & (PAGE - 1))
