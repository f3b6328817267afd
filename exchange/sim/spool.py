"""Keeps a long event log on disk."""

import tempfile
import weakref
from typing import BinaryIO

import numpy as np

from ..core.log import Words

MEMORY_BYTES = 32 * 2**20


class Spool:
    """The first blocks stay in memory, so that a short run touches no file. The rest go to a temporary one."""

    def __init__(self) -> None:
        self._blocks: list[Words | tuple[int, int]] = []  # a block, or its offset and size in the file
        self._in_memory = 0
        self._file: BinaryIO | None = None

    def append(self, block: Words) -> None:
        if self._in_memory < MEMORY_BYTES:
            self._in_memory += block.nbytes
            self._blocks.append(block)
            return
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self._blocks.append((self._file.seek(0, 2), block.nbytes))
        self._file.write(block.data)

    def __getitem__(self, index: int) -> Words:
        block = self._blocks[index]
        if not isinstance(block, tuple):
            return block
        assert self._file is not None
        self._file.seek(block[0])
        return np.frombuffer(self._file.read(block[1]), np.int64)
