"""The event log: integers appended to a small buffer, and read back as numpy columns."""

import hashlib
from typing import Final, final

import numpy as np
from librt.vecs import vec
from mypy_extensions import i64
from numpy.typing import NDArray

WORDS: Final = 5
BUFFER_WORDS: Final = 1024 * WORDS
LARGEST_BLOCK_WORDS: Final = 256 * BUFFER_WORDS  # 10 MB: large enough for numpy to ask for huge pages

Columns = dict[str, NDArray[np.int64]]


@final
class Log:
    """An event is five words, because writing fresh memory is most of its cost.

    The first packs the small fields: kind (5 bits), side (2), detail (6), account (20) and price (30).
    """

    def __init__(self) -> None:
        self.buffer: Final = vec[i64]([0] * BUFFER_WORDS)
        self.used: i64 = 0
        self.blocks: list[NDArray[np.int64]] = []
        self.block: NDArray[np.int64] = np.empty(BUFFER_WORDS, np.int64)
        self.block_used = 0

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
        buffer[at] = kind | (side + 1) << 5 | detail << 7 | account << 13 | price << 33
        buffer[at + 1] = order
        buffer[at + 2] = contract
        buffer[at + 3] = quantity
        buffer[at + 4] = amount
        self.used = at + WORDS
        if at + WORDS == BUFFER_WORDS:
            self._flush()

    def _flush(self) -> None:
        if self.block_used == len(self.block):
            self.block = self._next_block()
        self.block[self.block_used : self.block_used + BUFFER_WORDS] = self._buffered()
        self.block_used += BUFFER_WORDS
        self.used = 0

    def _next_block(self) -> NDArray[np.int64]:
        self.blocks.append(self.block)
        self.block_used = 0
        return np.empty(min(4 * len(self.block), LARGEST_BLOCK_WORDS), np.int64)

    def _buffered(self) -> NDArray[np.int64]:
        return as_array(self.buffer)[: self.used]

    def _parts(self) -> list[NDArray[np.int64]]:
        return [*self.blocks, self.block[: self.block_used], self._buffered()]

    def digest(self) -> str:
        total = hashlib.sha256()
        for part in self._parts():
            total.update(part.astype("<i8", copy=False).data)
        return total.hexdigest()

    def columns(self) -> Columns:
        packed, order, contract, quantity, amount = np.concatenate(self._parts()).reshape(-1, WORDS).T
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
