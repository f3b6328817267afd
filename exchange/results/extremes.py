"""Each trader's largest drawdown and position over every instant of a run, and not only at its closes."""

from collections.abc import Iterable

import numpy as np

from ..arrays import Floats, Integers
from ..core.codes import NEVER
from ..stretches import changes
from .log_pieces import Table, chosen, joined, ranges, summed
from .prices import Prices


class Extremes:
    def __init__(self, flows: Iterable[Table], prices: Prices, lot: float) -> None:
        """`flows` are one or more tables of `owner`, `contract`, `time`, `lots`, and the `gain` in cash."""
        keys = "owner", "contract", "time"
        self._prices, self._lot = prices, lot
        self._flows = rows = summed(joined([summed(each, *keys) for each in flows]), *keys)
        new, total = changes(rows["owner"], rows["contract"]), rows["lots"].cumsum()
        lots = total - (total - rows["lots"])[new][new.cumsum() - 1]
        positions = {key: rows[key] for key in keys} | {"lots": lots}  # each stands from its `time` to its `until`
        positions["until"] = np.where(np.roll(new, -1), NEVER, np.roll(rows["time"], -1))
        positions["until"] = np.minimum(positions["until"], prices.settlements.payoffs(positions["contract"])[1])
        self._positions = chosen(positions, (lots != 0) & (positions["time"] < positions["until"]))

    def max_positions(self, count: int) -> Floats:
        """By owner. One that is settled counts until just after that instant."""
        rows, most = self._positions, np.zeros(count)
        ends = rows["until"] + (rows["until"] == self._prices.settlements.payoffs(rows["contract"])[1])
        steps = [
            {"owner": rows["owner"], "time": times, "lots": sign * abs(rows["lots"])}
            for times, sign in ((rows["time"], 1), (ends, -1))
        ]
        rows = summed(joined(steps), "owner", "time")
        np.maximum.at(most, rows["owner"], rows["lots"].cumsum() * self._lot)  # each owner's steps add up to 0
        return most

    def drawdowns(self, count: int) -> Floats:
        """By owner. Profit changes only with a flow, or when a price moves under a position."""
        flows = chosen(self._flows, self._flows["time"].argsort(kind="stable"))
        moved = flows["lots"] != 0
        flows["gain"][moved] += flows["lots"][moved] * self._worth(flows["contract"][moved], flows["time"][moved])
        (profit, peak, drawdown), start = np.zeros((3, count)), 0
        for end, moves in self._prices.moves():
            paid = chosen(flows, slice(*flows["time"].searchsorted([start, end])))
            held = chosen(self._positions, (self._positions["time"] < end) & (self._positions["until"] >= start))
            for owner in np.union1d(paid["owner"], held["owner"]).tolist():
                own = chosen({key: paid[key] for key in ("time", "gain")}, paid["owner"] == owner)
                revalued = self._revalued(chosen(held, held["owner"] == owner), moves, start)
                curve = np.append(profit[owner], summed(joined([own, revalued]), "time")["gain"]).cumsum()
                peaks = np.maximum.accumulate(curve).clip(peak[owner])
                profit[owner], peak[owner] = curve[-1], peaks[-1]
                drawdown[owner] = max(drawdown[owner], (peaks - curve).max())
            start = end
        found: Floats = drawdown.round(9)
        return found

    def _revalued(self, held: Table, moves: Table, start: int) -> Table:
        """The `gain` of each position at each `time` from `start` on when its question's prices move."""
        times, ranks = np.unique(moves["time"], return_inverse=True)
        keys = moves["number"] * (len(times) + 1) + ranks
        bases = self._prices.settlements.trees.numbers(held["contract"]) * (len(times) + 1)
        first, last = (keys.searchsorted(bases + times.searchsorted(held[key], "right")) for key in ("time", "until"))
        rows, places = ranges(last - first + 1)  # one more, for its worth before the first move
        before = np.maximum(held["time"], start - 1)[rows]
        when = np.where(places == 0, before, np.append(0, moves["time"])[first[rows] + places])
        gains = held["lots"][rows] * np.diff(self._worth(held["contract"][rows], when), prepend=0)
        return chosen({"time": when, "gain": gains}, places > 0)

    def _worth(self, contracts: Integers, times: Integers) -> Floats:
        """Of a lot, just after each time. One that has been settled is cash by then."""
        found, still_open = np.zeros(len(times)), self._prices.settlements.payoffs(contracts)[1] > times
        found[still_open] = self._lot * self._prices.values(contracts[still_open], times[still_open] + 1)
        return found
