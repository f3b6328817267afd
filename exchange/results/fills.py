"""The agents' fills in a backtest, from the log, and what follows from the fills alone."""

import operator
from functools import cached_property

import numpy as np

from ..arrays import Floats, Integers
from ..core import codes
from ..core.rules import PARTS
from ..stretches import changes
from ..theory import luck
from .log_pieces import Table, chosen, joined
from .tables import RunTables

FIRST_AGENT = 3  # after the recording's two accounts, and the sponsor


class Fills:
    def __init__(self, run: RunTables) -> None:
        self._run, self._trees = run, run.trees
        kinds, parts = (codes.TOOK, codes.MADE, codes.TRANSFERRED, codes.REVEALED, codes.SETTLED), []
        for piece in run.log():
            found = piece.rows(*kinds)
            parts.append(chosen(found, (found["account"] >= FIRST_AGENT) | np.isin(found["kind"], kinds[3:])))
        rows = joined(parts)
        self._events = rows
        rows["number"], _, rows["outcome"] = self._trees.parts(rows["contract"])
        rows["probability"] = rows["price"] / self._trees.ticks[rows["number"]]
        rows["bought"] = (rows["side"] * rows["quantity"] * run.grid.lot).round(9)
        rows["fee"] = rows["amount"] / run.grid.scale
        self._closes = (rows["kind"] == codes.REVEALED) | ((rows["kind"] == codes.SETTLED) & (rows["outcome"] == 0))
        self._voids: Integers = (self._trees.arities + 1).cumsum() - 1  # each question's last slot
        self.rows: Table = chosen(rows, np.isin(rows["kind"], kinds[:2]))

    @cached_property
    def resolved(self) -> np.ndarray:
        """By question."""
        return np.isin(np.arange(len(self._voids)), self._events["number"][self._closes])

    @cached_property
    def payouts(self) -> Floats:
        """A slot for each outcome of each question, and then one that is 1 if the question was void."""
        rows, found = self._events, np.zeros(len(self._voids) + self._trees.arities.sum())
        for kind in codes.REVEALED, codes.SETTLED:
            own = chosen(rows, rows["kind"] == kind)
            found[self.slots(own["number"], own["outcome"])] = 1 if kind == codes.REVEALED else own["probability"]
            found[self._voids[own["number"][own["detail"] == codes.CORRECTION]]] = 1
        return found

    def slots(self, numbers: Integers, outcomes: Integers | int) -> Integers:
        return self._voids[numbers] - self._trees.arities[numbers] + outcomes

    def e_value(self, account: int, cash: float) -> float:
        rows = self._of(account)
        cuts = rows["kind"] == codes.TRANSFERRED
        kinds = np.select([rows["closes"], cuts & (rows["side"] == 1), cuts], [luck.CLOSE, luck.CUT_WINNINGS, luck.CUT])
        places = self.slots(rows["number"], 0), self._voids[rows["number"]], self.slots(rows["number"], rows["outcome"])
        bought = np.where(cuts, rows["order"] / PARTS, rows["bought"])
        entries = luck.Entries(kinds.astype(np.int64), *places, bought, rows["probability"], rows["fee"])
        fees = self._run.market.fees
        return luck.e_value(entries, self.payouts, cash, fees.profit, fees.commission)

    def tied_up(self, account: int) -> tuple[Integers, Floats]:
        """After each fill and each resolution: its time, and what open positions could lose from their last fills."""
        rows, totals, total, arities = self._of(account), [], 0.0, self._trees.arities.tolist()
        rows = chosen(rows, rows["kind"] != codes.TRANSFERRED)
        at_risk: dict[int, float] = {}
        books: dict[int, tuple[list[float], list[float]]] = {}  # by question and outcome: contracts, and last prices
        columns = (rows[key].tolist() for key in ("number", "outcome", "bought", "probability", "closes"))
        for number, outcome, bought, price, closes in zip(*columns, strict=True):
            total -= at_risk.pop(number, 0.0)
            if not closes:
                held, prices = books.setdefault(number, ([0.0] * arities[number], [0.0] * arities[number]))
                held[outcome] += bought
                prices[outcome] = price
                if len(prices) == 2:
                    prices[1 - outcome] = 1 - price
                at_risk[number] = max(0.0, sum(map(operator.mul, held, prices)) - min(held))
                total += at_risk[number]
            totals.append(total)
        return rows["time"], np.array(totals).round(9).clip(0)

    def most_on_order(self, account: int) -> float:
        """The most that its resting orders could have cost at one time. A sale costs 1 less its price."""
        kinds = codes.ORDERED, codes.TOOK, codes.MADE, codes.REDUCED, codes.REMOVED
        pieces = (piece.rows(*kinds) for piece in self._run.log())
        rows = joined([chosen(each, each["account"] == account) for each in pieces])
        placed = rows["kind"] == codes.ORDERED
        orders = chosen(rows, placed)
        prices = orders["price"] / self._trees.ticks[self._trees.numbers(orders["contract"])]
        costs, by_id = np.where(orders["side"] == codes.BUY, prices, 1 - prices), orders["order"].argsort()
        own = costs[by_id[orders["order"].searchsorted(rows["order"], sorter=by_id)]]
        totals = (np.where(placed, own, -own) * rows["quantity"]).cumsum()[np.roll(changes(rows["time"]), -1)]
        return round(float(totals.max(initial=0) * self._run.grid.lot), 9)

    def _of(self, account: int) -> Table:
        rows = self._events | {"closes": self._closes}
        return chosen(rows, (rows["account"] == account) | self._closes)
