"""Each contract's best bid and ask through a run, from one replay of its log."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from ..arrays import Integers
from ..core import codes
from ..sim.rounding import step_at
from ..stretches import changes, last_marked
from .fills import FIRST_AGENT
from .log_pieces import Piece, Table, chosen, joined, ranges
from .tables import RunTables
from .trees import Timeline, Trees

MOST_MERGED = 2**18  # rows at once


def mid_rows(run: RunTables) -> Iterator[Table]:
    """Parts with `event`, `time`, `contract`, `total` and `spread`, which are the ask plus and less the bid, in ticks.

    A contract has a row when its two sides change, or it trades. When it loses a side, it has one with the last total
    and a spread of 0.
    """
    direct, best = _Books(), _Books()
    for rows in _after_each_change(run):
        for part in _with_implied(run.trees, rows, direct) if run.market.implied else [rows]:
            yield _two_sided(part, best)


class _Books:
    """Carries the books that are not empty from one part to the next."""

    def __init__(self) -> None:
        self._rows: Table | None = None
        self._last: Table = {}

    def followed_by(self, rows: Table) -> tuple[Table, Integers, int]:
        """The carried rows and then these; the order that sorts them by contract; and how many were carried."""
        carried = 0 if self._rows is None else len(self._rows["contract"])
        rows = rows if self._rows is None else joined([self._rows, dict(rows)])
        order = rows["contract"].argsort(kind="stable")
        self._last = chosen(rows, order[np.roll(changes(rows["contract"][order]), -1)])
        self._rows = chosen(self._last, self._last["bid"] + self._last["ask"] > 0)
        return rows, order, carried

    def note_totals(self, totals: Integers) -> None:
        """Those of the last rows, by contract."""
        self._rows = chosen(self._last | {"total": totals}, self._last["bid"] + self._last["ask"] + totals > 0)


def _after_each_change(run: RunTables) -> Iterator[Table]:
    """The best prices of the books that a change touched, with the piece's `fills` so far and whether they `traded`.

    A change can take many commands, and nobody could see the books between those.
    """
    replay, unfinished = run.replayer(), list[Table]()
    for piece in run.log():
        replay.load(piece.log, piece.last)
        replay.play()
        fills = np.append(0, np.cumsum(piece.log["kind"] == codes.MADE))
        rows = dict(zip(("event", "time", "contract", "bid", "ask"), replay.best_prices().T, strict=True))
        new = changes(rows["event"])
        rows["traded"] = (np.diff(fills[rows["event"][new] - piece.first], prepend=0) > 0)[new.cumsum() - 1]
        rows, end = joined([*unfinished, rows]), piece.first + len(piece.times)
        ends = np.append(piece.first + np.flatnonzero(_between_changes(piece, run.recorded)), end)
        rows = _last_of_each(rows | {"event": ends[ends.searchsorted(rows["event"])]})
        if run.recorded and not piece.last:  # the update may go on in the next piece
            unfinished, rows = [chosen(rows, rows["event"] == end)], chosen(rows, rows["event"] < end)
        yield rows | {"fills": fills[rows["event"] - piece.first]}


def _between_changes(piece: Piece, recorded: bool) -> NDArray[np.bool_]:
    """Whether the books could be seen just before each event, if a command ended there.

    A recording's update lasts until time passes or an agent orders. In a simulation, cancels in a row are one change.
    """
    kinds, found = piece.log["kind"], np.ones(len(piece.times), np.bool_)
    if recorded:
        found &= (kinds == codes.ADVANCED) | ((kinds == codes.ORDERED) & (piece.log["account"] >= FIRST_AGENT))
    else:
        cancels = (kinds == codes.REMOVED) & (piece.log["detail"] == codes.CANCELLED)
        found[1:] = ~(cancels[:-1] & cancels[1:])
    return found


def _last_of_each(rows: Table) -> Table:
    """One row for each event and contract, which has `traded` if any of them had."""
    order = rows["contract"].argsort(kind="stable")
    last = np.roll(changes(rows["contract"][order], rows["event"][order]), -1)
    kept, traded = np.zeros((2, len(order)), np.bool_)
    kept[order[last]] = True
    traded[order[last]] = np.diff(rows["traded"][order].cumsum()[last], prepend=0) > 0
    return chosen(rows | {"traded": traded}, kept)


def _with_implied(trees: Trees, rows: Table, direct: _Books) -> Iterator[Table]:
    """A change to one next outcome's book gives each next outcome a row, with what the others imply, as in implied.py.

    Contracts further ahead keep their direct prices.
    """
    rows, order, carried = direct.followed_by(rows)
    moved = np.empty(len(order), np.bool_)
    moved[order] = changes(*(rows[key][order] for key in ("contract", "bid", "ask")))
    wanted = carried + np.flatnonzero((moved | rows["traded"])[carried:])
    timeline, most = Timeline(rows["contract"]), max(1, MOST_MERGED // trees.arities.max(initial=1))
    bids, asks = (np.append(rows[key][order], 0) for key in ("bid", "ask"))
    for start in range(0, max(1, len(wanted)), most):
        own = chosen(rows, wanted[start : start + most])
        numbers, maturities, digits = trees.parts(own["contract"])
        is_next = maturities - trees.revealed_before(numbers, step_at(own["time"])) <= 1
        sizes = np.where(is_next, trees.arities[numbers], 1)
        before = carried + rows["event"][carried:].searchsorted(own["event"], side="right")
        family, places = ranges(sizes)
        contracts = (own["contract"] - digits % sizes)[family] + places
        found, ticks = timeline.latest(contracts, before[family]), trees.ticks[numbers][family]
        bid, ask = bids[found], np.where(asks[found] > 0, asks[found], ticks)
        other_bids, other_asks = (np.bincount(family, each).astype(np.int64)[family] - each for each in (bid, ask))
        bid = np.where(is_next[family], np.maximum(bid, ticks - other_asks), bid)
        ask = np.minimum(ask, ticks - other_bids)
        yield chosen(own, family) | {"contract": contracts, "bid": bid, "ask": np.where(ask < ticks, ask, 0)}


def _two_sided(rows: Table, best: _Books) -> Table:
    """Between two trades at one instant, only the last row and the last with both sides can matter."""
    both = (rows["bid"] > 0) & (rows["ask"] > rows["bid"])
    rows, order, carried = best.followed_by(rows | {"total": (rows["bid"] + rows["ask"]) * both})
    contract, bid, ask, total = (rows[key][order] for key in ("contract", "bid", "ask", "total"))
    both, starts = (bid > 0) & (ask > bid), changes(contract)
    latest = total[last_marked(both | starts)]
    # A side that stands alone can move past the latest mid, and then takes it along.
    passed = (latest > 0) & np.where(ask == 0, 2 * bid > latest, (bid == 0) & (2 * ask < latest))
    total = np.where(passed, 2 * (bid + ask), total)[last_marked(both | starts | passed)]
    best.note_totals(total[np.roll(starts, -1)])
    spread = (ask - bid) * both
    matters = (total > 0) & (changes(contract, total, spread) | (both & rows["traded"][order]))
    at = np.flatnonzero(matters & (order >= carried))
    stretch = np.cumsum(changes(contract[at], rows["time"][order[at]], rows["fills"][order[at]]))
    last, with_mid = np.roll(changes(stretch), -1), np.flatnonzero(both[at])
    last[with_mid[np.roll(changes(stretch[with_mid]), -1)]] = True
    at = at[last][order[at[last]].argsort()]
    found = {key: rows[key][order[at]] for key in ("event", "time", "contract")}
    return found | {"total": total[at], "spread": spread[at]}
