"""The live terminal view of a served market."""

import math
import time
from typing import Any

from rich.columns import Columns
from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from ..theory.evidence import e_value
from .host import Host

ROWS = 8
REFRESH_SECONDS = 0.2


class Screen:
    def __init__(self, host: Host, title: str) -> None:
        self.host = host
        self.title = title
        self.simulation = host.recorder.simulation
        self.live = Live(console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
        self._drawn_at = 0.0

    def refresh(self) -> None:
        if time.monotonic() > self._drawn_at + REFRESH_SECONDS:
            self._drawn_at = time.monotonic()
            self.live.update(self.picture(), refresh=True)

    def picture(self) -> Group:
        simulation, world = self.simulation, self.simulation.world
        path = ", ".join(world.exchange.tree.outcomes[outcome] for outcome in world.history[-ROWS:])
        heading = f"{self.title}: step {world.exchange.step:,} of {simulation.setup.steps:,}"
        tables = [self._books(), self._trades(), self._evidence(), self._seats()]
        return Group(Text(heading + f"   lately {path}" * bool(path), "bold"), Columns(tables, padding=(1, 4)))

    def _books(self) -> Table:
        rows = []
        for book in list(self.host.counter.feed.books.values())[:ROWS]:
            (bid, bid_size), (ask, ask_size) = (book[side][0] if book[side] else ("", "") for side in ("bids", "asks"))
            rows.append([", ".join(book["prefix"]), bid_size, bid, ask, ask_size])
        return _table(["book", "size", "bid", "ask", "size"], rows)

    def _trades(self) -> Table:
        tape, tree = self.simulation.world.tape, self.simulation.exchange.tree
        rows = []
        for trade in reversed(list(tape.trades)[-ROWS:]):
            prefix = ", ".join(tree.prefix(trade.contract, trade.contract // tree.leaves - int(trade.time) + 1))
            rows.append([f"{trade.time:.2f}", "buy" if trade.side > 0 else "sell", prefix, trade.quantity, trade.price])
        return _table(["trade at", "taker", "contract", "size", "price"], rows)

    def _evidence(self) -> Table:
        tests = list(self.simulation.examiner.tests.items())[:ROWS]
        logs = {name: test.traded.log_evidence for name, test in tests}
        return _table(["sceptic", "e-value"], [[k, "none" if math.isnan(v) else e_value(v)] for k, v in logs.items()])

    def _seats(self) -> Table:
        counter = self.host.counter
        seats = list(counter.tellers.items())[:ROWS]
        rows = [[k, "here" if k in counter.present else "away", f"{v.seat.profit():,.2f}"] for k, v in seats]
        return _table(["seat", "", "profit"], rows)


def _table(headings: list[str], rows: list[list[Any]]) -> Table:
    table = Table(box=None, header_style="underline")
    for place, heading in enumerate(headings):
        table.add_column(heading, justify="right" if place else "left", no_wrap=True)
    for row in rows:
        table.add_row(*(Text(cell if isinstance(cell, str) else f"{cell:g}") for cell in row))
    return table
