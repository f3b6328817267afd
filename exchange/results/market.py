"""The market's measures: how much traded, at what spread, and how near the price came to the truth."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..core import codes
from ..sim.rounding import TIME_A_STEP
from .log_pieces import Table, chosen, joined
from .prices import Prices, announced
from .tables import RunTables

LAG = 0.5


class MarketMeasures:
    """It does without pandas, which takes longer to import than many a run takes."""

    def __init__(self, run: RunTables, prices: Prices) -> None:
        self._run, self._trees, self._prices = run, run.trees, prices

    def at_closes(self) -> dict[str, float]:
        """With the trades and the volume. docs/metrics.md defines them."""
        quotes, closing, trees, settlements = self._next_quotes, self.closing, self._trees, self._prices.settlements
        trades, volume = 0, 0.0
        for piece in self._run.log():
            made = piece.log["quantity"][piece.log["kind"] == codes.MADE]
            trades, volume = trades + len(made), volume + float(made.sum(dtype=np.float64)) * self._run.grid.lot
        spreads = quotes["ask"] - quotes["bid"]
        times = closing["step"] * TIME_A_STEP
        contracts = trees.first_below(settlements.roots(closing["number"], "time", times), 1) + closing["place"]
        paid, chances = settlements.payoffs(contracts)[0], closing["probability"]
        errors = (chances - paid) ** 2
        scored = np.count_nonzero(~np.isnan(errors) & (closing["place"] == 0))
        last = chances[(closing["number"] == 0) & (closing["place"] == trees.arities[closing["number"]] - 1)]
        return {
            "trades": trades,
            "volume": volume,
            "spread": _mean(spreads[spreads >= 0]),
            "gap": _mean(abs(chances - self.truth())),
            "outcome_price": _mean(chances[paid == 1]),
            "brier": float(np.nansum(errors)) / scored if scored else math.nan,
            "efficiency": self._efficiency(),
            "last_close": _mean(last[~np.isnan(last)][-1:]),
        }

    def at_trades(self, lag: float | None = None) -> dict[str, float]:
        """These need the log to be replayed."""
        trees, prices, sums, last_price = self._trees, self._prices, np.zeros((2, 3)), math.nan
        lag = prices.lag(lag, LAG)
        for piece in self._run.log():
            rows = piece.rows(codes.TOOK, codes.MADE)
            own = chosen(rows, trees.numbers(rows["contract"]) == 0)
            roots = prices.settlements.roots(0 * own["event"], "event", own["event"])
            last = own["price"][own["contract"] == trees.first_below(roots, 1) + trees.arities[0] - 1]
            last_price = float(last[-1] / trees.ticks[0]) if len(last) else last_price
            rows = chosen(rows, rows["kind"] == codes.MADE)
            contracts = rows["contract"]
            price, (mid, quoted) = (
                rows["price"] / trees.ticks[trees.numbers(contracts)],
                prices.books(contracts, rows["event"]),
            )
            later = prices.later(contracts, rows["time"], lag)
            spreads = np.stack([quoted, 2 * rows["side"] * (mid - price), 2 * rows["side"] * (later - price)])
            weights = rows["quantity"].astype(np.float64)
            sums += [(np.nan_to_num(spreads) * weights).sum(axis=1), (~np.isnan(spreads) * weights).sum(axis=1)]
        means = sums[0] / np.where(sums[1] > 0, sums[1], np.nan)
        names = "quoted_spread", "effective_spread", "realised_spread"
        return dict(zip(names, means.tolist(), strict=True)) | {"last_price": last_price}

    def _efficiency(self) -> float:
        if not self._run.has_private_payoffs:
            return math.nan
        from .efficiency import overall

        return overall(self._run)

    def truth(self) -> Floats:
        """For each row of `closing`; NaN where Reality is no model."""
        closing, count = self.closing, len(self._trees.names)
        return announced(self._run, "truth", closing["step"] * count + closing["number"], closing["place"])

    @cached_property
    def closing(self) -> Table:
        """The `probability` of each next outcome (its `place`), by `step` and question's `number`.

        It is the mids, normalised. A missing bid or ask is what the other outcomes' quotes imply.
        """
        every, trees, tables = self._next_quotes, self._trees, []
        for arity in np.unique(trees.arities).tolist() or [2]:
            quotes = chosen(every, trees.arities[every["number"]] == arity)
            keys = quotes["step"] * len(trees.names) + quotes["number"]
            _, row, counts = np.unique(keys, return_inverse=True, return_counts=True)
            enough = counts[row] >= arity - 1
            closes, row = np.unique(keys[enough], return_inverse=True)
            sides = np.full((2, len(closes), arity), np.nan)
            sides[:, row, quotes["place"][enough]] = quotes["bid"][enough], quotes["ask"][enough]
            missing = np.isnan(sides)
            others = np.nansum(sides, axis=2, keepdims=True) - np.nan_to_num(sides)
            others[missing.sum(axis=2, keepdims=True) > missing] = np.nan
            mids = np.where(missing, (1 - others[::-1]).clip(0, 1), sides).mean(axis=0)
            steps, numbers = np.divmod(closes.repeat(arity), len(trees.names))
            columns = {"step": steps, "number": numbers, "place": np.tile(np.arange(arity), len(closes))}
            tables.append({**columns, "probability": np.ravel(mids / mids.sum(axis=1, keepdims=True))})
        return joined(tables)

    @cached_property
    def _next_quotes(self) -> Table:
        """At each close, for the contracts on the next outcome."""
        trees, parts = self._trees, []
        for quotes in self._run.closing_quotes():
            numbers, maturities, digits = trees.parts(quotes["contract"])
            rows = quotes | {"number": numbers, "place": digits % trees.arities[numbers]}
            parts.append(chosen(rows, maturities - trees.revealed_before(numbers, quotes["step"]) == 1))
        return joined(parts)


def _mean(values: Floats) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else math.nan
