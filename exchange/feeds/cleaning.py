"""Repairs rows that are in order of time, a piece after another, and counts what it repairs."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from ..arrays import Integers
from ..stretches import changes, last_marked
from .catalogue import CROSSED, REPEATS, UNKNOWN_BOOK
from .feed import ASK, BID, GAP, HALT, LEVEL, QUOTE, RESOLVE, SNAPSHOT, TICK, TRADE, UNKNOWN, Chunk
from .naming import Names
from .rows import IN_TABLE, LATE_TRADE, NAN, Rows

Mask = NDArray[np.bool_]
ENDINGS = -1  # as a `message`: the results of one time are one update
HELD_BACK = "results with no time, held back until the questions open beside them had ended"
NEVER = np.iinfo(np.int64).max


class Cleaner:
    def __init__(self, names: Names, earliest: Integers, latest: Integers, counts: Counter[str], grace: int) -> None:
        """`earliest` and `latest` are the times of the first and the last row of each reader's book.

        A question whose result has no time trades for `grace` nanoseconds after its last row.
        """
        self.names, self.counts = names, counts
        self.unknown = np.zeros(len(names.books), bool)
        self.unknown[names.book_of[[*names.catalogue.need_snapshot]]] = True
        self.deep_from = np.full(len(names.books), NEVER)  # from a book's first snapshot, its quotes add nothing
        self.is_wanted = np.array([question.is_wanted for question, _ in names.books], bool)[names.book_of]
        firsts, lasts = np.full(len(names.books), NEVER), np.full(len(names.books), -NEVER)
        np.minimum.at(firsts, names.book_of, earliest)
        np.maximum.at(lasts, names.book_of, latest)
        self.ends, pays = np.full(len(names.books), NEVER), np.zeros(len(names.books))
        closes = np.array([names.catalogue.closes.get(question.name, NEVER) for question, _ in names.books], np.int64)
        order = firsts.argsort()
        firsts, reach = firsts[order], np.maximum.accumulate(lasts[order])
        for question in names.questions.values():
            if question.pays and question.is_wanted and (last := lasts[question.books].max()) > -NEVER:
                end = question.resolved
                if end is None:  # paid any sooner, it could give away the result of a question that is still trading
                    last += grace  # that it is the last can depend on the result, so it must not stop a bet
                    end = reach[firsts.searchsorted(last, "right") - 1] + grace
                    closes[question.books] = closes[question.books].clip(max=last)
                    counts[HELD_BACK] += int(end > last)
                self.ends[question.books] = end
                pays[question.books] = question.pays
        by_name = sorted(range(len(names.books)), key=lambda book: (names.books[book][0].name, book))
        books = np.array([book for book in by_name if self.ends[book] < NEVER], np.int64)
        halted = books[closes[books] < self.ends[books]]
        halts = Rows.of(closes[halted], halted, HALT, UNKNOWN, NAN, NAN, ENDINGS)
        self.endings = Rows.joined(
            [halts, Rows.of(self.ends[books], books, RESOLVE, UNKNOWN, pays[books], NAN, ENDINGS)]
        ).by_time()

    def clean(self, rows: Rows) -> Chunk:
        until = rows.time[-1]
        rows = self._in_yes_prices(rows if self.is_wanted.all() else rows.take(self.is_wanted[rows.book]))
        rows = self._without(rows, rows.time > self.ends[rows.book], "rows dropped after their question's result")
        present = np.bincount(rows.kind, minlength=LATE_TRADE + 1) > 0
        if present[LATE_TRADE]:
            rows = _trades_first(rows)
        if present[SNAPSHOT]:
            rows = _snapshots_together(rows)
            np.minimum.at(self.deep_from, rows.book[rows.kind == SNAPSHOT], rows.time[rows.kind == SNAPSHOT])
        if present[QUOTE]:
            rows = rows.take((rows.kind != QUOTE) | (rows.time < self.deep_from[rows.book]))
            rows = self._without(rows, _crossed_quotes(rows), CROSSED)
            rows = self._without(rows, _repeated_quotes(rows), REPEATS)
        rows = self._without(rows, _repeated_rows(rows), REPEATS)
        if present[GAP] or self.unknown.any():
            self.counts["gaps"] += int((rows.kind == GAP).sum())
            rows = self._without(rows, self._while_unknown(rows), UNKNOWN_BOOK)
        if due := int(np.searchsorted(self.endings.time, until, "right")):
            rows = Rows.joined([rows, self.endings.take(slice(due))]).by_time()
            self.endings = self.endings.take(slice(due, None))
        return _in_updates(rows, present[SNAPSHOT])

    def rest(self) -> Chunk:
        """The results that come after every other row."""
        return _in_updates(self.endings, False)

    def _without(self, rows: Rows, dropped: Mask, why: str) -> Rows:
        if not dropped.any():
            return rows
        self.counts[why] += int((dropped & ~_ends_pair(rows, dropped)).sum())
        return rows.take(~dropped)

    def _in_yes_prices(self, rows: Rows) -> Rows:
        is_no, rows = self.names.is_no[rows.book], rows._replace(book=self.names.book_of[rows.book])
        if not is_no.any():
            return rows
        mirror = is_no & np.isin(rows.kind, (LEVEL, TRADE, LATE_TRADE, QUOTE))
        rows = rows._replace(
            price=np.where(mirror, (1 - rows.price).round(12), rows.price),
            side=np.where(mirror & (rows.side != UNKNOWN), BID + ASK - rows.side, rows.side),
        )
        return rows.take(~_mirror_copies(rows, is_no))

    def _while_unknown(self, rows: Rows) -> Mask:
        """The levels between a gap and that book's next snapshot."""
        affected = self.unknown.copy()
        affected[rows.book[rows.kind == GAP]] = True
        order = np.flatnonzero(affected[rows.book])
        order = order[np.argsort(rows.book[order], kind="stable")]
        book, kind = rows.book[order], rows.kind[order]
        marks = (kind == GAP) | (kind == SNAPSHOT)
        unknown = np.where(marks, kind == GAP, self.unknown[book])[last_marked(marks | changes(book))]
        self.unknown[book] = unknown  # of several assignments to one book, the last stands
        return _mask(rows, order[unknown & (kind == LEVEL)])


def _ends_pair(rows: Rows, chosen: Mask) -> Mask:
    """A bid and an ask that are dropped together count as one row, as they were in the file."""
    quotes = chosen & (rows.kind == QUOTE)
    seconds: Mask = quotes & np.roll(quotes, 1) & (rows.side == ASK) & ~changes(rows.time, rows.book)
    return seconds


def _mask(rows: Rows, chosen: Integers) -> Mask:
    mask = np.zeros(rows.size, bool)
    mask[chosen] = True
    return mask


def _same_as_before(rows: Rows) -> Mask:
    """Floats are compared by their bits, so that NaN equals NaN."""
    return ~changes(rows.time, rows.book, rows.kind, rows.side, rows.price.view(np.int64), rows.quantity.view(np.int64))


def _repeated_rows(rows: Rows) -> Mask:
    """Two trades of one size at one time can both be real."""
    repeated = _same_as_before(rows)
    if repeated.any():
        repeated &= ((rows.kind != TRADE) | np.isnan(rows.quantity)) & ((rows.kind <= TICK) & (rows.kind != SNAPSHOT))
    return repeated


def _mirror_copies(rows: Rows, is_no: Mask) -> Mask:
    """The rows of a table that show, for one of Yes and No, what its rows at that time have shown for the other.

    Where only one of the two has a snapshot, that needs all its levels.
    """
    order = np.flatnonzero(rows.message == IN_TABLE)
    order = order[np.lexsort((rows.book[order], rows.time[order]))]
    part, starts = rows.take(order), changes(rows.time[order], rows.book[order])
    group, is_second = np.cumsum(starts), is_no[order] != is_no[order][last_marked(starts)]
    snapshots = np.zeros((2, part.size + 1), bool)
    snapshots[is_second[part.kind == SNAPSHOT].astype(int), group[part.kind == SNAPSHOT]] = True
    keys = (
        np.nan_to_num(part.quantity, nan=-1),
        np.nan_to_num(part.price, nan=-1),
        group * 64 + part.kind * 4 + part.side,
    )
    alike = np.lexsort((is_second, *keys))
    copies = is_second[alike] & ~is_second[alike][last_marked(changes(*(key[alike] for key in keys)))]
    return _mask(rows, order[alike[copies & (snapshots[0] == snapshots[1])[group[alike]]]])


def _repeated_quotes(rows: Rows) -> Mask:
    order = np.flatnonzero(rows.kind == QUOTE)
    order = order[np.argsort(rows.book[order] * 2 + rows.side[order], kind="stable")]
    return _mask(rows, order[_same_as_before(rows.take(order))])


def _crossed_quotes(rows: Rows) -> Mask:
    """Both rows of a bid and an ask that come together, with the bid above the ask."""
    quote = rows.kind == QUOTE
    starts = changes(rows.time, rows.book, quote)
    second = np.flatnonzero(quote & ((np.arange(rows.size) - last_marked(starts)) % 2 == 1))
    second = second[rows.side[second] != rows.side[second - 1]]
    spread = (rows.price[second] - rows.price[second - 1]) * np.where(rows.side[second] == ASK, 1, -1)
    return _mask(rows, np.concatenate([second[spread < 0], second[spread < 0] - 1]))


def _first_of_book(rows: Rows, marked: Mask) -> tuple[Integers, Integers]:
    """The rows of the times that have a marked row, and for each its book's first row at that time."""
    moment = np.cumsum(changes(rows.time))
    has_mark = np.zeros(rows.size + 1, bool)
    has_mark[moment[marked]] = True
    chosen = np.flatnonzero(has_mark[moment])
    _, firsts, groups = np.unique(moment[chosen] << 32 | rows.book[chosen], return_index=True, return_inverse=True)
    return chosen, chosen[firsts[groups]]


def _trades_first(rows: Rows) -> Rows:
    """A trade goes before its book's other rows at that time, and joins the update of the first."""
    late = rows.kind == LATE_TRADE
    chosen, firsts = _first_of_book(rows, late)
    places = 2 * np.arange(rows.size) + 1
    moved, firsts = chosen[late[chosen]], firsts[late[chosen]]
    places[moved] = 2 * firsts
    rows = rows._replace(kind=np.where(late, np.int8(TRADE), rows.kind))
    order = np.argsort(places, kind="stable")
    rows, late = rows.take(order), late[order]
    following = rows.size - 1 - last_marked((~late | np.roll(changes(rows.time, rows.book), -1))[::-1])[::-1]
    return rows._replace(message=rows.message[following])


def _snapshots_together(rows: Rows) -> Rows:
    """At a time with a snapshot, each book's rows follow one another, so that no other row cuts the snapshot short."""
    chosen, firsts = _first_of_book(rows, rows.kind == SNAPSHOT)
    if (np.diff(firsts) >= 0).all():
        return rows
    order = np.arange(rows.size)
    order[chosen] = chosen[np.argsort(firsts, kind="stable")]
    return rows.take(order)


def _in_updates(rows: Rows, has_snapshots: bool) -> Chunk:
    starts = changes(rows.time, rows.message) | (changes(rows.book) & (rows.message == IN_TABLE))
    if has_snapshots and rows.size:  # in a table, a snapshot's update ends with its levels
        others = rows.kind != LEVEL
        after_snapshot = rows.kind[last_marked(others | starts)][:-1] == SNAPSHOT
        starts[1:] |= after_snapshot & others[1:] & (rows.message[1:] == IN_TABLE)
    return Chunk(rows.time, rows.book, rows.kind, rows.side, rows.price, rows.quantity, np.roll(starts, -1))
