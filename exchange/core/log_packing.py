"""Shortens the events that the log has finished with, because writing fresh memory or disk is most of their cost.

An event's five words become two if it has no amount, its order and quantity are small, and its contract is near that
of the event before. Any other event keeps all five, with the bits of the first inverted, which makes it negative.
"""

from typing import Final

from librt.vecs import vec
from mypy_extensions import i64

WORDS: Final = 5
BUFFER_EVENTS: Final = 1024
BUFFER_WORDS: Final = BUFFER_EVENTS * WORDS
NEAR: Final = 512


def pack(words: vec[i64]) -> i64:
    """A full buffer, in place. Returns how many words it then takes."""
    size, before = i64(0), i64(0)
    for event in range(i64(BUFFER_EVENTS)):
        assert len(words) == BUFFER_WORDS and 0 <= size <= BUFFER_WORDS - WORDS  # spares the compiler its own checks
        at = event * WORDS
        first, order, contract, quantity, amount = words[at], words[at + 1], words[at + 2], words[at + 3], words[at + 4]
        step, before = contract - before + NEAR, contract
        if order >> 28 | quantity >> 25 | step >> 10 | amount == 0:
            words[size], words[size + 1] = first, order << 35 | quantity << 10 | step
            size += 2
        else:
            words[size], words[size + 1], words[size + 2] = ~first, order, contract
            words[size + 3], words[size + 4] = quantity, amount
            size += WORDS
    return size


def unpack(packed: vec[i64], buffers: i64) -> vec[i64]:
    """Whole buffers, packed end to end."""
    words, at, contract = vec[i64]([0] * (buffers * BUFFER_WORDS)), i64(0), i64(0)
    for event in range(buffers * BUFFER_EVENTS):
        first, second, to = packed[at], packed[at + 1], event * WORDS
        if first >= 0:
            contract = (contract if event & (BUFFER_EVENTS - 1) != 0 else i64(0)) + (second & 1023) - NEAR
            words[to], words[to + 1], words[to + 3] = first, second >> 35, second >> 10 & 2**25 - 1
            at += 2
        else:
            contract = packed[at + 2]
            words[to], words[to + 1], words[to + 3], words[to + 4] = ~first, second, packed[at + 3], packed[at + 4]
            at += WORDS
        words[to + 2] = contract
    return words
