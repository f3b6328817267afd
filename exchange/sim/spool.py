"""Keeps a long event log on disk."""

import tempfile
import weakref
from concurrent.futures import Future, ThreadPoolExecutor
from typing import BinaryIO

import numpy as np

from ..core.log import Words
from ..errors import WriteError

MEMORY_BYTES = 8 * 2**20
WHAT = "the event log to the temporary folder (set TMPDIR to use another)"


class Spool:
    """The first blocks stay in memory, so that a short run touches no file. The rest go to a temporary one."""

    def __init__(self) -> None:
        self._blocks: list[Words | tuple[int, int]] = []  # a block, or its offset and size in the file
        self._in_memory = 0
        self._file: BinaryIO | None = None
        self._size = 0
        self._writer = ThreadPoolExecutor(1)  # starts its thread on first use
        self._writing: Future[Words] | None = None

    def append(self, block: Words) -> Words | None:
        """The block is written while the run goes on. Returns the one before it, to be filled again."""
        if self._in_memory < MEMORY_BYTES:
            self._in_memory += block.nbytes
            self._blocks.append(block)
            return None
        if self._file is None:
            try:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            except OSError as error:
                raise WriteError.of(WHAT, error) from None
            weakref.finalize(self, self._file.close)
        written = None if self._writing is None else self._writing.result()
        self._file.seek(self._size)
        self._writing = self._writer.submit(_write, self._file, block)
        self._blocks.append((self._size, block.nbytes))
        self._size += block.nbytes
        return written

    def __getitem__(self, index: int) -> Words:
        block = self._blocks[index]
        if not isinstance(block, tuple):
            return block
        assert self._file is not None and self._writing is not None
        self._writing.result()
        self._file.seek(block[0])
        return np.frombuffer(self._file.read(block[1]), np.int64)


def _write(file: BinaryIO, block: Words) -> Words:
    """The file has no buffer, so that a full disk shows here and not again when it is closed."""
    rest = block.data.cast("B")
    try:
        while rest:
            rest = rest[file.write(rest) :]
    except OSError as error:
        raise WriteError.of(WHAT, error) from None
    return block
