"""Each contract's price through a run, and the value that it gives an open position."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ..arrays import Floats, Integers
from ..core import codes
from ..sim.rounding import TIME_A_STEP
from ..stretches import changes
from .history import History
from .log_pieces import Table, chosen, joined, ranges, summed
from .mids import mid_rows
from .tables import RunTables
from .trees import Settlements

BACKTEST_LAG = 60.0  # seconds, within which a move of the price counts as adverse selection


class Prices:
    """Under implied matching, the next outcomes share their best prices, so two of them have one mid between them."""

    def __init__(self, run: RunTables) -> None:
        self._run, self._trees = run, run.trees

    @cached_property
    def settlements(self) -> Settlements:
        return Settlements(self._trees, self._run.log())

    def books(self, contracts: Integers, events: Integers) -> tuple[Floats, Floats]:
        """The mid and the spread just before the command that each event is part of. NaN unless both sides stood."""
        rows = self._books.latest(contracts, "event", events)
        spreads = self._in_prices(contracts, rows["spread"])
        return np.where(np.isnan(spreads), np.nan, self._in_prices(contracts, rows["total"]) / 2), spreads

    def spreads(self, contracts: Integers, times: Integers) -> Floats:
        """As they stood after each time. NaN unless both sides did."""
        return self._in_prices(contracts, self._books.latest(contracts, "time", times)["spread"])

    def mid_changes(self) -> Table:
        """Rows of `event`, `contract` and `mid`, in order of events."""
        rows = joined([chosen(part, part["spread"] > 0) for part in self._books.parts()])
        mids = self._in_prices(rows["contract"], rows["total"]) / 2
        return {"event": rows["event"], "contract": rows["contract"], "mid": mids}

    def moves(self) -> Iterator[tuple[int, Table]]:
        """Each question's `number` and `time` at which a book's prices can have changed, sorted by those.

        They come a stretch of time after another, each with the time before which it ends.
        """

        def keyed(rows: Table) -> Table:
            return {"number": self._trees.numbers(rows["contract"]), "time": rows["time"]}

        firsts = self._trees.first_below(self._trees.first_ids, 1)
        settled = {"contract": firsts, "time": self.settlements.payoffs(firsts)[1]}
        parts = [chosen(settled, settled["time"] < codes.NEVER)]
        parts += [chosen(t, np.isnan(self._mids(t["contract"], "time", t["time"]))) for t in self._trades.parts()]
        waiting = joined([*map(keyed, parts)])
        for part in self._books.parts():
            if len(part["time"]):
                rows, end = joined([waiting, keyed(part)]), int(part["time"][-1])
                yield end, summed(chosen(rows, rows["time"] < end), "number", "time")
                waiting = chosen(rows, rows["time"] >= end)
        yield codes.NEVER, summed(waiting, "number", "time")

    def before(self, contracts: Integers, events: Integers) -> Floats:
        """The latest mid before the command that each event is part of; NaN if there has been none."""
        return self._mids(contracts, "event", events)

    def latest(self, contracts: Integers, times: Integers) -> Floats:
        """The latest mid up to each time. If there has been none, the latest trade or dealer's quote; or else NaN."""
        found = self._mids(contracts, "time", times)
        if (lacking := np.isnan(found)).any():
            contracts, times = contracts[lacking], times[lacking]
            trade, quote = (each.latest(contracts, "time", times) for each in (self._trades, self._dealers_quotes))
            totals = np.where(quote["time"] >= trade["time"], quote["total"], trade["total"])
            found[lacking] = self._in_prices(contracts, totals) / 2
        return found

    def lag(self, given: float | None, simulated: float) -> float:
        """By default, a minute in a backtest, whatever the measure."""
        return given if given is not None else BACKTEST_LAG if self._run.recorded else simulated

    def later(self, contracts: Integers, times: Integers, lag: float) -> Floats:
        """The `latest` price `lag` steps after each time or, if the contract has been settled by then, its payoff."""
        if not lag >= 0:
            raise ValueError(f"a lag must be 0 or more; got {lag}")
        then = times + round(min(lag * TIME_A_STEP, codes.NEVER // 2))
        found, settled = self.settlements.payoffs(contracts)
        still_open = settled > then
        found[still_open] = self.latest(contracts[still_open], then[still_open])
        return found

    def values(self, contracts: Integers, times: Integers) -> Floats:
        """What open contracts are worth just before these times: as forecast, or else at the market's prices."""
        found = self.forecast(contracts, times)
        lacking = np.isnan(found)
        found[lacking] = self._at_market(contracts[lacking], times[lacking])
        return found

    def forecast(self, contracts: Integers, times: Integers) -> Floats:
        """At the end of a step, the first forecaster's closing forecast given that step's outcome. Otherwise NaN."""
        trees = self._trees
        if not len(contracts):
            return np.empty(0)
        steps, within = np.divmod(times, TIME_A_STEP)
        roots = self.settlements.roots(trees.numbers(contracts), "time", times)
        numbers, maturities, digits = trees.parts(np.concatenate([contracts, roots]))
        steps, arities = np.tile(steps - 1, 2), trees.arities[numbers]
        depths = maturities - trees.revealed_before(numbers, steps)
        listed = (depths >= 1) & (depths <= trees.horizons[numbers])
        widths = arities ** np.where(listed, depths, 1)
        places = (widths - arities) // (arities - 1) + digits % widths  # in tree order
        chances = announced(self._run, "forecasts", np.where(listed, steps * len(trees.names) + numbers, -1), places)
        chances[depths == 0] = 1
        own, given = np.split(chances, 2)
        return own / np.where((within == 0) & (given > 0), given, np.nan)

    def _at_market(self, contracts: Integers, times: Integers) -> Floats:
        """Each family shares out its parent's value by its prices, so that a bundle is always worth 1."""
        trees, found = self._trees, np.ones(len(contracts))
        below = contracts != self.settlements.roots(trees.numbers(contracts), "time", times)
        if not below.any():
            return found
        contracts, times = contracts[below], times[below]
        parents, moments, family = distinct(self.settlements.parents(contracts), times)
        whole, eldest = self._at_market(parents, moments), trees.first_below(parents, 1)
        sizes = trees.arities[trees.numbers(parents)]
        rows, places = ranges(sizes)
        prices = self.latest(eldest[rows] + places, moments[rows] - 1)
        unknown = np.isnan(prices)
        left = (whole - np.bincount(rows, np.nan_to_num(prices))).clip(0)
        prices[unknown] = (left / np.bincount(rows, unknown).clip(1))[rows[unknown]]
        own = prices[(sizes.cumsum() - sizes - eldest)[family] + contracts]
        found[below] = own * (whole / np.bincount(rows, prices).clip(1e-300))[family]
        return found

    def _mids(self, contracts: Integers, key: str, moments: Integers) -> Floats:
        """Of two complementary contracts, one with no mid now takes 1 less the other's, if that stood more lately."""
        trees, own = self._trees, self._books.latest(contracts, key, moments)
        found, (numbers, _, digits) = self._in_prices(contracts, own["total"]) / 2, trees.parts(contracts)
        at = np.flatnonzero((own["spread"] == 0) & (trees.strides[numbers] == 2))
        other = self._books.latest(contracts[at] + 1 - 2 * digits[at], key, moments[at])
        fresher = (other["spread"] > 0) | (other["event"] > own["event"][at])
        found[at[fresher]] = 1 - self._in_prices(contracts[at], other["total"])[fresher] / 2
        return found

    def _in_prices(self, contracts: Integers, ticks: Integers) -> Floats:
        """NaN for 0."""
        found: Floats = np.where(ticks > 0, ticks, np.nan) / self._trees.ticks[self._trees.numbers(contracts)]
        return found

    @cached_property
    def _books(self) -> History:
        return History(mid_rows(self._run))

    @cached_property
    def _trades(self) -> History:
        """`total` is twice the price, in ticks."""

        def last_trades(rows: Table) -> Table:
            rows = chosen(rows, np.roll(changes(rows["contract"], rows["time"]), -1))
            return {"time": rows["time"], "contract": rows["contract"], "total": 2 * rows["price"].astype(np.int64)}

        return History(last_trades(piece.rows(codes.TOOK, codes.MADE)) for piece in self._run.log())

    @cached_property
    def _dealers_quotes(self) -> History:
        """They are not in the log, so only those at each close are known. `total` is the bid plus the ask, in ticks."""

        def totals(quotes: Table) -> Table:
            ticks = self._trees.ticks[self._trees.numbers(quotes["contract"])]
            total = ((np.nan_to_num(quotes["bid"]) + np.nan_to_num(quotes["ask"], nan=1)) * ticks).round()
            times = (quotes["step"].astype(np.int64) + 1) * TIME_A_STEP - 1
            return {"time": times, "contract": quotes["contract"], "total": total.astype(np.int64)}

        if self._run.market.mechanism == "lmsr":
            return History(map(totals, self._run.closing_quotes()))
        return History([dict.fromkeys(("time", "contract", "total"), np.empty(0, np.int64))])


def announced(run: RunTables, table: str, keys: Integers, places: Integers) -> Floats:
    """From "truth" or "forecasts". A key is a step times the number of questions, plus a question's number."""
    found = np.full(len(keys), np.nan)
    for rows in run.probabilities(table) if len(keys) else ():
        if len(starts := np.flatnonzero(rows["place"] == 0)):
            own = rows["step"][starts] * len(run.trees.names) + rows["number"][starts]
            order = own.argsort()
            at = order[own[order].searchsorted(keys).clip(max=len(own) - 1)]
            here = (own[at] == keys) & np.isnan(found)
            found[here] = rows["probability"][starts[at[here]] + places[here]]
    return found


def distinct(first: Integers, second: Integers) -> tuple[Integers, Integers, Integers]:
    """The distinct pairs, and each row's place among them."""
    order = np.lexsort([second, first])
    new = changes(first[order], second[order])
    places = np.empty(len(order), np.int64)
    places[order] = new.cumsum() - 1
    return first[order[new]], second[order[new]], places
