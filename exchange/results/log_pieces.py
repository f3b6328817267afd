"""A run's event log in pieces, so that whatever is worked out from it needs little memory."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Integers
from ..core import codes
from ..core.log import Columns, Log, Words, columns
from ..core.log_packing import WORDS
from ..stretches import changes

PIECE_EVENTS = 2**17
Table = dict[str, NDArray[Any]]  # columns of one length


class Piece:
    """Whole commands."""

    def __init__(self, log: Columns, first: int, times: Integers, last: bool) -> None:
        self.log, self.times, self.last = log, times, last
        self.first = first  # the events before it
        self.worked_out: dict[object, Table] = {}  # what has been made from it, for as long as it is kept

    def rows(self, *kinds: int) -> Columns:
        """The events of these kinds, each with its `time` and its place in the log, `event`."""
        if kinds not in self.worked_out:
            wanted = np.zeros(32, np.bool_)
            wanted[list(kinds)] = True
            at = np.flatnonzero(wanted[self.log["kind"]])
            self.worked_out[kinds] = chosen(self.log, at) | {"event": self.first + at, "time": self.times[at]}
        return dict(self.worked_out[kinds])


class LogSoFar:
    """A log as it is now, whatever is added to it later."""

    def __init__(self, log: Log) -> None:
        self._log, self._words = log, log.count() * WORDS

    def parts(self) -> Iterator[Words]:
        left = self._words
        for part in self._log.parts():
            yield part[:left]
            if (left := left - len(part)) <= 0:
                return

    def columns(self) -> Iterator[Columns]:
        """The first blocks are small, and are quicker to unpack together."""
        waiting: list[Words] = []
        for part in self.parts():
            if sum(map(len, waiting)) >= PIECE_EVENTS * WORDS:
                yield columns(np.concatenate(waiting))
                waiting = []
            waiting.append(part)
        yield columns(np.concatenate(waiting))

    def digest(self) -> str:
        total = hashlib.sha256()
        for part in self.parts():
            total.update(part.astype("<i8", copy=False).data)
        return total.hexdigest()


class Nowhere:
    """An archive for a log that nobody will read."""

    def append(self, block: Words, /) -> Words:
        return block

    def __getitem__(self, index: int, /) -> Words:
        raise IndexError("this log was not kept")


def in_pieces(parts: Iterable[Columns]) -> Iterator[Piece]:
    """From one or more parts, which can end anywhere."""
    first = time = 0
    for log, last in _whole_commands(parts):
        times = np.maximum.accumulate(np.where(log["kind"] == codes.ADVANCED, log["amount"], time))
        yield Piece(log, first, times, last)
        first, time = first + len(times), int(times.max(initial=time))


def _whole_commands(parts: Iterable[Columns]) -> Iterator[tuple[Columns, bool]]:
    waiting: list[Columns] = []
    for part in parts:
        kinds = part["kind"]
        if sum(len(each["kind"]) for each in waiting) + len(kinds) >= PIECE_EVENTS:
            in_a_deal = (kinds[:-1] == codes.ORDERED) & (part["detail"][:-1] & codes.WHOLE > 0)
            starts = np.flatnonzero(((kinds[1:] == codes.ORDERED) | (kinds[1:] == codes.ADVANCED)) & ~in_a_deal) + 1
            if len(starts):
                yield joined([*waiting, chosen(part, slice(starts[-1]))]), False
                waiting, part = [], chosen(part, slice(starts[-1], None))
        waiting.append(part)
    yield joined(waiting), True


def chosen(table: Table, rows: Any) -> Table:
    if isinstance(rows, np.ndarray) and rows.dtype == np.bool_:
        rows = slice(None) if rows.all() else np.flatnonzero(rows)
    return {name: column[rows] for name, column in table.items()}


def joined(parts: list[Table]) -> Table:
    """It empties the parts as it goes, so as not to need twice their memory."""
    if len(parts) == 1:
        return parts[0]
    return {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}


def summed(table: Table, *keys: str) -> Table:
    """A row for each combination of the keys, in their order, with the sums of the other columns."""
    cells, size = np.zeros(len(table[keys[0]]), np.int64), 1
    for key in keys:
        low, high = (int(table[key].min()), int(table[key].max())) if len(cells) else (0, 0)
        cells, size = cells * min(high - low + 1, codes.NEVER) + (table[key] - low), size * (high - low + 1)
    if size <= 4 * len(cells):  # few enough to count with no sorting
        used = np.bincount(cells, minlength=size) > 0
        groups, count = (used.cumsum() - 1)[cells], int(used.sum())
    else:
        order = cells.argsort() if size < 2**63 else np.lexsort([table[key] for key in reversed(keys)])
        new = changes(cells[order]) if size < 2**63 else changes(*(table[key][order] for key in keys))
        groups, count = np.empty_like(cells), int(new.sum())
        groups[order] = new.cumsum() - 1
    found = {name: np.zeros(count, column.dtype) for name, column in table.items()}
    for name, column in table.items():
        if name in keys:
            found[name][groups] = column
        else:
            np.add.at(found[name], groups, column)
    return found


def ranges(counts: Integers) -> tuple[Integers, Integers]:
    """Each row's number, repeated by its count; and 0, 1, 2 and so on within each row."""
    rows = np.arange(len(counts)).repeat(counts)
    return rows, np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
