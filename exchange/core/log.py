"""The event log: integers appended to a small buffer, and read back as numpy columns."""

import hashlib
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from typing import Final, Protocol, final

import numpy as np
from librt.vecs import append, vec
from mypy_extensions import i64
from numpy.typing import NDArray

from .codes import ADVANCED, MADE, TOOK
from .log_packing import BUFFER_EVENTS, BUFFER_WORDS, WORDS, pack, unpack

PART_BUFFERS: Final = 128  # 5 MB, unpacked
LARGEST_BLOCK_WORDS: Final = 128 * BUFFER_WORDS  # 5 MB: large enough for numpy to ask for huge pages

Words = NDArray[np.int64]
Columns = dict[str, NDArray[np.int64]]
Fill = tuple[int, int, int, int, int, int, int, int]  # kind, account, order, contract, side, price, lots, amount


class Archive(Protocol):
    """Where full blocks of the log go. A list will do; so will something that writes them to disk."""

    def append(self, block: Words, /) -> Words | None:
        """May return a full-sized block that it has finished with, since fresh memory is slow to write."""

    def __getitem__(self, index: int, /) -> Words: ...


@final
class Log:
    """An event is five words.

    The first has the small fields: kind (5 bits), side (2), detail (6), account (20) and price (30).
    """

    def __init__(self) -> None:
        self.buffer: Final = vec[i64]([0] * BUFFER_WORDS)
        self.array: Final = as_array(self.buffer)
        self.used: i64 = 0
        self.flushed: i64 = 0  # words before the buffer
        self.block: Words = np.empty(BUFFER_WORDS, np.int64)  # of packed buffers
        self.filled: i64 = 0  # its words in use
        self.firsts = [0]  # the number of the first buffer in each archived block, and in the present one
        self.offsets = vec[i64]()  # where each buffer begins in its block
        blocks: list[Words] = []
        self.archive: Archive = blocks

    def add(
        self,
        kind: i64,
        account: i64 = 0,
        order: i64 = 0,
        contract: i64 = 0,
        side: i64 = 0,
        price: i64 = 0,
        quantity: i64 = 0,
        amount: i64 = 0,
        detail: i64 = 0,
    ) -> None:
        at = self.used
        buffer = self.buffer
        assert len(buffer) == BUFFER_WORDS and 0 <= at <= BUFFER_WORDS - WORDS  # spares the compiler five checks
        buffer[at] = kind | (side + 1) << 5 | detail << 7 | account << 13 | price << 33
        buffer[at + 1] = order
        buffer[at + 2] = contract
        buffer[at + 3] = quantity
        buffer[at + 4] = amount
        self.used = at + WORDS
        if at + WORDS == BUFFER_WORDS:
            self._flush()

    def count(self) -> i64:
        return (self.flushed + self.used) // WORDS

    def move_to(self, archive: Archive) -> None:
        for index in range(len(self.firsts) - 1):
            archive.append(self.archive[index])
        self.archive = archive

    def parts(self, start: int = 0, buffers: int = PART_BUFFERS) -> Iterator[Words]:
        """The words from event `start` on, at most so many buffers at a time. The log may grow meanwhile."""
        first, skip = start // BUFFER_EVENTS, start * WORDS
        while first < len(self.offsets):
            index = bisect_right(self.firsts, first)
            archived = index < len(self.firsts)
            block = self.archive[index - 1] if archived else self.block
            count = min(buffers, (self.firsts[index] if archived else len(self.offsets)) - first)
            at = int(self.offsets[first])
            words = unpack(vec[i64](block[at : at + count * BUFFER_WORDS]), count)
            yield as_array(words)[max(0, skip - first * BUFFER_WORDS) :]
            first += count
        yield self.array[max(0, skip - int(self.flushed)) : self.used].copy()

    def digest(self) -> str:
        total = hashlib.sha256()
        for part in self.parts():
            total.update(part.astype("<i8", copy=False).data)
        return total.hexdigest()

    def checksum(self, start: int) -> int:
        total, skip = 0, start * WORDS - int(self.flushed)
        for part in [self.array[skip : self.used]] if skip >= 0 else self.parts(start):
            total = zlib.crc32(part.astype("<i8", copy=False).data, total)
        return total

    def fills(self, start: i64, stop: i64) -> list[Fill]:
        """The fills among some events. The latest advance of the clock comes before each, and at the end."""
        found: list[Fill] = []
        if start * WORDS >= self.flushed:
            _find_fills(self.buffer, start * WORDS - self.flushed, stop * WORDS - self.flushed, found)
            return found
        left = int(stop - start) * WORDS
        for part in self.parts(start, min(PART_BUFFERS, left // BUFFER_WORDS + 2)):
            words = vec[i64](part[:left])
            _find_fills(words, 0, len(words), found)
            left -= len(words)
            if left == 0:
                break
        return found

    def contracts(self, start: int) -> set[int]:
        """Those that the events from `start` on are about."""
        if start * WORDS >= self.flushed:
            return {self.buffer[at + 2] for at in range(i64(start) * WORDS - self.flushed, self.used, WORDS)}
        return {contract for part in self.parts(start) for contract in part[2::WORDS].tolist()}

    def _flush(self) -> None:
        at = self.filled
        if at + BUFFER_WORDS > len(self.block):
            spare = self.archive.append(self.block)
            self.firsts.append(len(self.offsets))
            self.block = np.empty(min(4 * len(self.block), LARGEST_BLOCK_WORDS), np.int64) if spare is None else spare
            at = 0
        size = pack(self.buffer)
        self.block[at : at + size] = self.array[:size]
        self.offsets = append(self.offsets, at)
        self.filled = at + size
        self.flushed += BUFFER_WORDS
        self.used = 0


def _find_fills(words: vec[i64], start: i64, end: i64, found: list[Fill]) -> None:
    advance = i64(-1)
    for at in range(start, end, WORDS):
        kind = words[at] & 31
        if kind == ADVANCED:
            advance = at
        elif TOOK <= kind <= MADE:
            if advance >= 0:
                found.append(_row(words, advance))
            found.append(_row(words, at))
            advance = -1
    if advance >= 0:
        found.append(_row(words, advance))


def _row(words: vec[i64], at: i64) -> Fill:
    packed = words[at]
    account, side, price = packed >> 13 & 2**20 - 1, (packed >> 5 & 3) - 1, packed >> 33
    return packed & 31, account, words[at + 1], words[at + 2], side, price, words[at + 3], words[at + 4]


def columns(words: Words) -> Columns:
    packed, order, contract, quantity, amount = words.reshape(-1, WORDS).T
    return {
        "kind": packed & 31,
        "account": packed >> 13 & 2**20 - 1,
        "order": order,
        "contract": contract,
        "side": (packed >> 5 & 3) - 1,
        "price": packed >> 33,
        "quantity": quantity,
        "amount": amount,
        "detail": packed >> 7 & 63,
    }


def as_array(values: vec[i64]) -> NDArray[np.int64]:
    """A read-only view of a vec."""
    return np.asarray(values, np.int64)
