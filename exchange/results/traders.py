"""How each trader did, from the log: where its profit came from, and its wealth and positions over time.

`owners` has an entry for each account: the number of the row that it counts toward, or -1 to leave it out.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..core import codes
from ..core.frames import about_a_question
from ..core.log import Columns
from ..sim.rounding import TIME_A_STEP, step_at
from ..stretches import changes
from .extremes import Extremes
from .flows import flows
from .log_pieces import Table, chosen, joined, ranges, summed
from .prices import Prices, announced, distinct
from .tables import RunTables

PARTS = "spread_capture", "adverse_selection", "inventory", "fees", "other"
LAG = 1.0
BLOCK_CELLS = 2**18  # the most moments times owners, or times positions, that are worked out at once
MAX_MOMENTS = 10**8


class Wealth(NamedTuple):
    """At some moments, by their numbers. The rest have a row for each of those, and a column for each owner."""

    moments: Integers
    cash: Floats
    value: Floats
    profit: Floats
    held: Floats  # contracts, long or short, with those that were settled since the moment before


class Traders:
    def __init__(self, run: RunTables, prices: Prices) -> None:
        self._run, self._trees, self.prices = run, run.trees, prices
        self._accounts = run.accounts_by_id()
        self._lot, self._scale, self._payout = run.grid.lot, float(run.grid.scale), int(run.grid.payout)

    def profits(self, owners: Integers) -> Floats:
        return _by_owner(owners, self._accounts["profit"])

    def at_worst(self, owners: Integers) -> NDArray[np.bool_]:
        """Whether each has open positions that the table of accounts counts at their worst, for want of a forecast."""
        held, holds = self._totals[1], np.zeros(len(owners))
        holds[held["account"][held["lots"] != 0]] = 1
        forecast = holds.any() and any(len(rows["step"]) for rows in self._run.probabilities("forecasts"))
        return (_by_owner(owners, holds) > 0) & (not forecast and not self._run.recorded)

    def endowed(self, owners: Integers) -> Floats:
        """What each one's starting holdings would have gained with no trading, beyond their value as paid in."""
        gains = np.zeros(len(owners))
        if tables := [each["name"] for each in self._run.settings.get("agents", []) if each.get("starting_holdings")]:
            given = chosen(self._given, np.isin(self._run.groups(), tables)[self._given["account"]])
            paid = self.prices.settlements.payoffs(given["contract"])[0]
            still_open = np.isnan(paid)
            paid[still_open] = self.prices.forecast(given["contract"][still_open], np.full(still_open.sum(), self._end))
            np.add.at(gains, given["account"], np.nan_to_num(given["lots"] * self._lot * paid - given["value"]))
        return _by_owner(owners, gains)

    def fills(self, owners: Integers, lag: float | None = None) -> Table:
        """Sums for each `owner`, question's `number` and `kind` of fill: `lots`, and the gains on them in currency."""
        parts, trees, lag = [], self._trees, self.prices.lag(lag, LAG)
        for piece in self._run.log():
            rows = piece.rows(codes.TOOK, codes.MADE)
            rows = chosen(rows, owners[rows["account"]] >= 0)
            contracts, bought = rows["contract"], rows["side"] * rows["quantity"] * self._lot
            numbers = trees.numbers(contracts)
            price, mid = rows["price"] / trees.ticks[numbers], self.prices.before(contracts, rows["event"])
            mid = np.where(np.isnan(mid), price, mid)
            later = self.prices.later(contracts, rows["time"], lag)
            sums = {"owner": owners[rows["account"]], "number": numbers, "kind": rows["kind"], "volume": abs(bought)}
            sums |= {"spread_capture": bought * (mid - price), "adverse_selection": bought * (later - mid)}
            parts.append(summed(sums, "owner", "number", "kind"))
        return summed(joined(parts), "owner", "number", "kind")

    def split(self, owners: Integers, fills: Table) -> Table:
        """PARTS and `profit` for each `owner` and question's `number`. What belongs to no question has -1."""
        totals, held = self._totals
        worth = held["lots"] * self._lot * self.prices.values(held["contract"], np.full(len(held["lots"]), self._end))
        given, known = self._given, owners >= 0

        def part(accounts: Integers, contracts: Integers, **amounts: Floats) -> Table:
            return {"owner": owners[accounts], "number": self._trees.numbers(contracts), **amounts}

        parts = [
            {key: fills[key] for key in ("owner", "number", *PARTS[:2])}
            | {"inventory": -fills["spread_capture"] - fills["adverse_selection"]},
            {"owner": owners[totals["account"]], "number": totals["number"]}
            | {key: totals[key] / self._scale for key in ("inventory", "fees")},
            part(held["account"], held["contract"], inventory=worth),
            part(given["account"], given["contract"], inventory=-given["value"]),
            {"owner": owners[known], "number": np.full(known.sum(), -1)},
        ]
        rows = joined([dict.fromkeys(PARTS, np.zeros(len(each["owner"]))) | each for each in parts])
        rows = summed(chosen(rows, rows["owner"] >= 0), "owner", "number")
        rows["inventory"][abs(rows["inventory"]) < 1e-13 * sum(abs(rows[key]) for key in PARTS)] = 0  # rounding
        explained, size = (
            np.bincount(rows["owner"], sum(f(rows[key]) for key in PARTS)) for f in (np.positive, np.abs)
        )
        other = self.profits(owners) - explained
        rows["other"][rows["number"] < 0] = np.where(abs(other) > 1e-13 * size + 1e-5 / self._scale, other, 0)
        return rows | {"profit": np.sum([rows[key] for key in PARTS], axis=0)}

    def measures(self, owners: Integers, lag: float | None = None, every: float | None = None) -> Table:
        """A row for each owner. docs/metrics.md defines the columns."""
        count, fills = int(owners.max(initial=-1)) + 1, self.fills(owners, lag)
        split = self.split(owners, fills)
        table: Table = {"profit": self.profits(owners)}
        table |= {key: np.bincount(split["owner"], split[key], count) for key in PARTS}
        drawdown, most = self.extremes(owners, every)
        volume = np.bincount(fills["owner"], fills["volume"], count).astype(np.float64)
        table |= {"drawdown": drawdown, "max_position": most, "volume": volume}
        table["fill_rate"] = _ratio(volume, _by_owner(owners, self._ordered))
        (made, maker), (_, taker) = (markouts(fills, kind, count) for kind in (codes.MADE, codes.TOOK))
        return table | {"maker_share": _ratio(made, volume), "maker_markout": maker, "taker_markout": taker}

    def extremes(self, owners: Integers, every: float | None) -> tuple[Floats, Floats]:
        """By owner: its largest drawdown, and its largest position. By default, a backtest's are over every instant."""
        count = int(owners.max(initial=-1)) + 1
        if self._run.recorded and every is None:
            own = (chosen(rows, owners[rows["account"]] >= 0) for rows in self._flows())
            tables = (
                {key: rows[key] for key in ("contract", "time", "lots")}
                | {"owner": owners[rows["account"]], "gain": _gains(rows) / self._scale}
                for rows in own
            )
            exact = Extremes(tables, self.prices, self._lot)
            return exact.drawdowns(count), exact.max_positions(count)
        peak, drawdown, most = np.zeros((3, count))
        for block in self.wealth(owners, every):
            peaks = np.maximum(np.maximum.accumulate(block.profit), peak)
            drawdown = np.maximum(drawdown, (peaks - block.profit).max(axis=0))
            peak, most = peaks[-1], np.maximum(most, block.held.max(axis=0))
        return drawdown, most

    def moments(self, every: float | None) -> Integers:
        """The ends of the run's steps, or times `every` steps apart. The last is the end of the run.

        A moment comes just before its time.
        """
        if every is None:
            return np.append((self._run.closes[:-1] + 1) * TIME_A_STEP, self._end)
        if not (0 < every < math.inf and self._run.steps / every <= MAX_MOMENTS):
            raise ValueError(f"every must be above 0, and give {MAX_MOMENTS:,} moments at most; got {every}")
        apart = max(1, round(min(every * TIME_A_STEP, self._end)))
        return np.append(np.arange(TIME_A_STEP + apart, (self._run.steps + 1) * TIME_A_STEP, apart), self._end)

    def wealth(self, owners: Integers, every: float | None) -> Iterator[Wealth]:
        return self.wealth_at(owners, self.moments(every))

    def wealth_at(self, owners: Integers, times: Integers) -> Iterator[Wealth]:
        """The times are in order, and the last is that of `moments`."""
        count = int(owners.max(initial=-1)) + 1
        money, positions = self._history(owners, times)
        given = chosen(self._given, owners[self._given["account"]] >= 0)
        given |= {"owner": owners[given["account"]], "moment": _moments(times, given["time"])}
        opened, ended = (np.bincount(positions[key], minlength=len(times) + 1) for key in ("moment", "until"))
        size = max(1, BLOCK_CELLS // max(1, count, int((opened - ended).cumsum().max())))
        so_far: dict[str, Any] = {"cash": 0, "gain": 0, "value": 0.0}
        for start in range(0, len(times), size):
            moments = np.arange(start, min(start + size, len(times)))
            sums = {}
            for key, rows in ("cash", money), ("gain", money), ("value", given):
                rows = chosen(rows, slice(*rows["moment"].searchsorted([start, start + size])))
                sums[key] = so_far[key] + _grid(rows, rows[key], moments, count).cumsum(axis=0)
                so_far[key] = sums[key][-1]
            rows = _spread_over(positions, moments)
            held, rows = _grid(rows, abs(rows["lots"]) * self._lot, moments, count), chosen(rows, rows["open"])
            contracts, when, places = distinct(rows["contract"], times[rows["moment"]])
            worth = _grid(rows, rows["lots"] * self._lot * self.prices.values(contracts, when)[places], moments, count)
            cash = sums["cash"] / self._scale
            value, profit = cash + worth, sums["gain"] / self._scale + worth - sums["value"]
            if moments[-1] == len(times) - 1:
                agreed = ~self.at_worst(owners)
                for key, column in ("value", value), ("profit", profit):
                    column[-1, agreed] = _by_owner(owners, self._accounts[key])[agreed]
            yield Wealth(moments, cash, value, profit, held)

    def positions(self, owners: Integers, every: float | None) -> Table:
        """The `lots` that are not 0, by `moment`, `owner` and `contract`, with those that have just been settled."""
        times = self.moments(every)
        rows = _spread_over(self._history(owners, times)[1], np.arange(len(times)))
        return chosen(rows, rows["moment"].argsort(kind="stable"))

    def _history(self, owners: Integers, times: Integers) -> tuple[Table, Table]:
        """Money by moment and owner; and each position, which stands from its `moment` to just before `until`."""
        money, lots = [], []
        for rows in self._flows():
            rows = chosen(rows, owners[rows["account"]] >= 0)
            keys = {"moment": _moments(times, rows["time"]), "owner": owners[rows["account"]]}
            money.append(summed(keys | {"cash": rows["cash"], "gain": _gains(rows)}, *keys))
            moved = chosen(keys | {key: rows[key] for key in ("contract", "lots")}, rows["lots"] != 0)
            lots.append(summed(moved, "owner", "contract", "moment"))
        rows = summed(joined(lots), "owner", "contract", "moment")
        new, total = changes(rows["owner"], rows["contract"]), rows["lots"].cumsum()
        rows["lots"] = total - (total - rows["lots"])[new][new.cumsum() - 1]
        rows["settled"] = times.searchsorted(self.prices.settlements.payoffs(rows["contract"])[1], side="right")
        last = np.minimum(rows["settled"] + 1, len(times))
        rows["until"] = np.where(np.roll(new, -1), last, np.roll(rows["moment"], -1))
        return joined(money), chosen(rows, rows["lots"] != 0)

    def _flows(self) -> Iterator[Columns]:
        for piece in self._run.log():
            if flows not in piece.worked_out:
                piece.worked_out[flows] = flows(piece, self.prices.settlements, self._payout)
            yield piece.worked_out[flows]

    @cached_property
    def _end(self) -> int:
        return max((self._run.steps + 1) * TIME_A_STEP, self.prices.settlements.last_time + 1)

    @cached_property
    def _ordered(self) -> Floats:
        """By account, in contracts."""
        total = np.zeros(len(self._accounts["profit"]))
        for piece in self._run.log():
            at = np.flatnonzero(piece.log["kind"] == codes.ORDERED)
            np.add.at(total, piece.log["account"][at], piece.log["quantity"][at] * self._lot)
        return total

    @cached_property
    def _totals(self) -> tuple[Table, Table]:
        """By account: the cash from each question's contracts and the fees on it, and the lots that are still open."""
        totals, held = [], []
        for rows in self._flows():
            numbers = np.where(about_a_question(rows), self._trees.numbers(rows["contract"]), -1)
            traded = np.where(_paid_in(rows) | (rows["kind"] == codes.CHARGED), 0, rows["cash"] + rows["fee"])
            sums = {"account": rows["account"], "number": numbers, "inventory": traded, "fees": -rows["fee"]}
            totals.append(summed(sums, "account", "number"))
            moved = chosen({key: rows[key] for key in ("account", "contract", "lots")}, rows["lots"] != 0)
            still_open = np.isnan(self.prices.settlements.payoffs(moved["contract"])[0])
            held.append(summed(chosen(moved, still_open), "account", "contract"))
        return summed(joined(totals), "account", "number"), summed(joined(held), "account", "contract")

    @cached_property
    def _given(self) -> Table:
        """The contracts that were transferred, in order of time, with the `value` at which they count as paid in.

        The log lacks that value, but `accounts` has its total. What the forecasts leave unexplained is spread by lot.
        """
        cash, parts = np.zeros(len(self._accounts["profit"]), np.int64), []
        for rows in self._flows():
            rows = chosen(rows, _paid_in(rows))
            np.add.at(cash, rows["account"], rows["cash"])
            parts.append(chosen({key: rows[key] for key in ("time", "account", "contract", "lots")}, rows["lots"] != 0))
        rows = joined(parts)
        rows = chosen(rows, rows["time"].argsort(kind="stable"))
        accounts, lots = rows["account"], abs(rows["lots"])
        value = rows["lots"] * self._lot * self._forecast_when_given(rows["contract"], rows["time"])
        rest = self._accounts["paid_in"] - cash / self._scale - np.bincount(accounts, value, len(cash))
        return rows | {"value": value + rest[accounts] * lots / np.bincount(accounts, lots)[accounts]}

    def _forecast_when_given(self, contracts: Integers, times: Integers) -> Floats:
        """One on the next outcome that the step before had no forecast for goes by its own step's; any other is 0."""
        trees, steps, found = self._trees, step_at(times), self.prices.forecast(contracts, times)
        numbers, maturities, digits = trees.parts(contracts)
        new = np.isnan(found) & (maturities - trees.revealed_before(numbers, steps) == 1)
        keys, places = steps * len(trees.names) + numbers, digits % trees.arities[numbers]
        found[new] = announced(self._run, "forecasts", keys[new], places[new])
        return np.nan_to_num(found)


def markouts(fills: Table, kind: int, count: int) -> tuple[Floats, Floats]:
    """By owner: the volume of one kind of fill, and the mean gain on a contract."""
    own = chosen(fills, fills["kind"] == kind)
    volume, gain = (
        np.bincount(own["owner"], each, count).astype(np.float64)
        for each in (own["volume"], own["spread_capture"] + own["adverse_selection"])
    )
    return volume, _ratio(gain, volume)


def _paid_in(rows: Columns) -> NDArray[np.bool_]:
    found: NDArray[np.bool_] = (rows["kind"] == codes.DEPOSITED) | (rows["kind"] == codes.TRANSFERRED)
    return found


def _gains(rows: Columns) -> Integers:
    return np.where(_paid_in(rows), 0, rows["cash"])


def _moments(times: Integers, when: Integers) -> Integers:
    """The first moment at which each of these has happened."""
    return times.searchsorted(when, side="right")


def _spread_over(positions: Table, moments: Integers) -> Table:
    """A row for each position and each of these consecutive moments at which it stands."""
    first = np.maximum(positions["moment"], moments[0])
    rows, later = ranges((np.minimum(positions["until"], moments[-1] + 1) - first).clip(0))
    found = {key: positions[key][rows] for key in ("owner", "contract", "lots")} | {"moment": first[rows] + later}
    return found | {"open": found["moment"] < positions["settled"][rows]}


def _grid(rows: Table, amounts: NDArray[Any], moments: Integers, owners: int) -> NDArray[Any]:
    total = np.zeros(len(moments) * owners, amounts.dtype)
    np.add.at(total, (rows["moment"] - moments[0]) * owners + rows["owner"], amounts)
    return total.reshape(len(moments), owners)


def _by_owner(owners: Integers, amounts: Floats) -> Floats:
    return np.bincount(owners + 1, amounts)[1:].astype(np.float64)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return top / np.where(bottom > 0, bottom, np.nan)
