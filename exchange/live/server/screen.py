"""The live terminal view of a served market."""

import math
import time
from itertools import islice

from rich.columns import Columns
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ...theory.evidence import e_value
from ...words import printable
from .pacing import Pacer

MOST_ROWS = 8
REFRESH_SECONDS = 0.2
UNITS = (12, "T"), (9, "G"), (6, "M")


class Screen:
    def __init__(self, pacer: Pacer, title: str) -> None:
        self.pacer = pacer
        self.title = title
        self.simulation = pacer.recorder.simulation
        self.live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
        self.many = not self.simulation.setup.questions[0].group.main
        self._drawn_at = 0.0
        self._decimals = len(f"{self.simulation.exchange.grid.tick:.9f}".rstrip("0")) - 2

    @property
    def rows(self) -> int:
        """For each table, so that three can lie one above another."""
        return max(2, min(MOST_ROWS, (self.live.console.height - 8) // 3))

    def refresh(self) -> None:
        if time.monotonic() > self._drawn_at + REFRESH_SECONDS:
            self._drawn_at = time.monotonic()
            self.live.update(self.picture(), refresh=True)

    def picture(self) -> Group:
        simulation, world = self.simulation, self.simulation.world
        tree = None if self.many else world.first.tree
        path = "" if tree is None else ", ".join(tree.outcomes[outcome] for outcome in tree.path[-4:])
        heading = f"{self.title}: step {world.step:,} of {simulation.setup.steps:,}"
        tables = [self._evidence(), self._seats(), self._books(), self._trades()]
        return Group(
            Text(printable(heading + (f"   lately {path}" if path else "")), "bold"), Columns(tables, padding=(1, 3))
        )

    def _contract(self, question: str, prefix: tuple[str, ...]) -> str:
        return (f"{question[:30]}: " if self.many else "") + ", ".join(prefix)

    def _level(self, price: float, quantity: float) -> tuple[str, str]:
        size = next((f"{quantity / 10**power:.3g}{unit}" for power, unit in UNITS if quantity >= 10**power), None)
        return f"{price:.{self._decimals}f}", size or f"{quantity:g}"

    def _books(self) -> Table:
        rows = []
        for book in self.pacer.dispatcher.snapshot()["books"][: self.rows]:
            (bid, bid_size), (ask, ask_size) = (
                self._level(*book[side][0]) if book[side] else ("", "") for side in ("bids", "asks")
            )
            rows.append([self._contract(book["question"], book["prefix"]), bid_size, bid, ask, ask_size])
        return _table(["book", "size", "bid", "ask", "size"], rows)

    def _trades(self) -> Table:
        questions = self.simulation.world.questions.values()
        latest = [(trade, each) for each in questions for trade in islice(reversed(each.tape.trades), self.rows)]
        rows = []
        for trade, question in sorted(latest, key=lambda each: -each[0].time)[: self.rows]:
            tree, step = question.tree, question.public.outcomes_until(int(trade.time))
            depth = (trade.contract - tree.base) // tree.stride - step + 1
            prefix = self._contract(question.name, tree.prefix(trade.contract, depth))
            rows.append(
                [
                    f"{trade.time:.2f}",
                    "buy" if trade.side > 0 else "sell",
                    prefix,
                    *self._level(trade.price, trade.quantity),
                ]
            )
        return _table(["trade at", "taker", "contract", "price", "size"], rows)

    def _evidence(self) -> Table:
        tests = list(self.simulation.evidence.tests.items())[: self.rows]
        ended = self.pacer.recorder.restarts.ended
        logs = {name: math.nan if test.traded.against in ended else test.traded.log_evidence for name, test in tests}
        return _table(["sceptic", "e-value"], [[k, "none" if math.isnan(v) else e_value(v)] for k, v in logs.items()])

    def _seats(self) -> Table:
        dispatcher = self.pacer.dispatcher
        seats = list(dispatcher.remotes.items())[: self.rows]
        rows = [[k, "here" if k in dispatcher.present else "away", f"{v.seat.profit():,.2f}"] for k, v in seats]
        return _table(["seat", "status", "profit"], rows)


def _table(headings: list[str], rows: list[list[str]]) -> Table:
    table = Table(box=None, header_style="underline")
    for place, heading in enumerate(headings):
        table.add_column(heading, justify="right" if place else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
