"""Gathers the readers' rows into a feed."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from .catalogue import Catalogue
from .cleaning import NEVER, Cleaner
from .feed import DELAY, KINDS, LEVEL, QUOTE, SNAPSHOT, TRADE, Chunk, Feed, RecordedQuestion
from .naming import Listed, Names
from .ordering import Sorter
from .rows import IN_TABLE, LATE_TRADE, Rows
from .spool import Spool

FINEST_TICK, FINEST_LOT = 5, 2  # in decimal places


class Assembly:
    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.sorter = catalogue, Sorter()
        self.rows = 0
        self.latest = np.zeros(0, np.int64)  # by a reader's book
        self.earliest = np.zeros(0, np.int64)  # likewise
        self.previous = np.zeros(0, np.int64)  # likewise, in the file that is being read

    def start_file(self) -> None:
        self.previous[:] = -NEVER

    def add(self, rows: Rows) -> None:
        if not rows.size:
            return
        self._grow()
        self.rows += rows.size
        self.catalogue.counts["rows out of order"] += self._out_of_order(rows)
        np.maximum.at(self.previous, rows.book, rows.time)
        if len(new := np.flatnonzero(rows.time < self.earliest[rows.book])):
            np.minimum.at(self.earliest, rows.book[new], rows.time[new])
        np.maximum(self.latest, self.previous, out=self.latest)
        self.sorter.add(rows)

    def _grow(self) -> None:
        if more := len(self.catalogue.books) - len(self.latest):
            self.earliest = np.append(self.earliest, np.full(more, NEVER))
            self.latest, self.previous = (
                np.append(each, np.full(more, -NEVER)) for each in (self.latest, self.previous)
            )

    def _out_of_order(self, rows: Rows) -> int:
        """How many rows are earlier than the one before them of their book. A file that is newest first has none."""
        if (reported_late := (rows.kind == LATE_TRADE) & (rows.message != IN_TABLE)).any():
            rows = rows.take(~reported_late)
        if not rows.size:
            return 0
        steps = np.diff(rows.time)
        if ((steps >= 0).all() and rows.time[0] >= self.previous.max()) or (steps.any() and (steps <= 0).all()):
            return 0
        order = np.argsort(rows.book, kind="stable")
        book, time = rows.book[order], rows.time[order]
        before = np.where(np.diff(book, prepend=-1) == 0, np.roll(time, 1), self.previous[book])
        return int((time < before).sum())

    def chunks(self, names: Names, grace: int) -> Iterator[Chunk]:
        self._grow()
        cleaner = Cleaner(names, self.earliest, self.latest, self.catalogue.counts, grace)
        yield from map(cleaner.clean, self.sorter.merged())
        yield cleaner.rest()


class Survey:
    """Stores clean rows, numbers their books in order of first row, and notes what a feed says of them."""

    def __init__(self, names: Names) -> None:
        self.names, self.spool, self.rows = names, Spool(), 0
        count = len(names.books)
        self.order: list[int] = []
        self.numbers = np.full(count, -1, np.int32)
        self.first, self.last = np.full(count, NEVER), np.full(count, -NEVER)
        self.kinds, self.unsized = np.zeros((count, len(KINDS)), bool), np.zeros((count, len(KINDS)), bool)
        self.tick_places, self.lot_places = 2, 0

    def add(self, chunk: Chunk) -> None:
        if not len(chunk.time):
            return
        book = chunk.book.astype(np.intp)
        if len(new := np.flatnonzero(self.numbers[book] < 0)):
            np.minimum.at(self.first, book[new], chunk.time[new])
            for each in dict.fromkeys(book[new][np.diff(book[new], prepend=-1) != 0].tolist()):
                self.numbers[each] = len(self.order)
                self.order.append(each)
        self.last[book] = chunk.time  # of several assignments to one book, the last stands
        cells = book * len(KINDS) + chunk.kind
        self.kinds.ravel()[cells] = True
        self.unsized.ravel()[cells[np.isnan(chunk.quantity) & ~np.isnan(chunk.price)]] = True
        priced = (chunk.kind <= TRADE) | (chunk.kind == QUOTE)
        self.tick_places = _places(chunk.price[priced], self.tick_places, FINEST_TICK)
        self.lot_places = _places(chunk.quantity[priced], self.lot_places, FINEST_LOT)
        self.spool.append(chunk._replace(book=self.numbers[book]))
        self.rows += len(book)

    def feed(self, files: list[str]) -> Feed:
        catalogue, books = self.names.catalogue, [self.names.books[book] for book in self.order]
        listed = {question.name: question for question, _ in books}
        numbers = {name: number for number, name in enumerate(listed)}
        return Feed(
            questions=[*map(self._question, listed.values())],
            books=[(numbers[question.name], outcome) for question, outcome in books],
            venues=sorted(catalogue.venues),
            tick=1 / 10**self.tick_places,
            lot=1 / 10**self.lot_places,
            has_delays=bool(self.kinds[:, DELAY].any()),
            rows=self.rows,
            files=files,
            counts=dict(+catalogue.counts),
            _spool=self.spool,
        )

    def _question(self, listed: Listed) -> RecordedQuestion:
        books, catalogue = listed.books, self.names.catalogue
        kinds, unsized = self.kinds[books].max(axis=0).tolist(), self.unsized[books].max(axis=0).tolist()
        has_depth = kinds[LEVEL] or kinds[SNAPSHOT]
        trades_only = kinds[TRADE] and not (has_depth or kinds[QUOTE])
        return RecordedQuestion(
            name=listed.name,
            outcomes=listed.outcomes,
            text=catalogue.texts.get(listed.name, ""),
            first=int(self.first[books].min()),
            last=int(self.last[books].max()),
            quotes_only=kinds[QUOTE] and not has_depth,
            trades_only=trades_only,
            sized=not unsized[TRADE if trades_only else QUOTE],
            ladder=catalogue.ladders.get(listed.name),
            commission=catalogue.commissions.get(listed.name),
        )


def _places(values: Floats, least: int, most: int) -> int:
    """How many decimal places the values need."""
    for places in range(least, most):
        scaled = values * 10**places
        if not (abs(scaled - np.rint(scaled)) > 1e-6).any():
            return places
    return most
