"""A run's tables, whether the run is in memory or in a folder."""

from __future__ import annotations

import html
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Integers
from ..core.exchange import Exchange
from ..core.frames import frame
from ..core.grid import Grid
from ..core.log import Archive, Columns
from ..errors import InputError
from ..scenario.builder import Builder, TomlTable
from ..scenario.packed import PackedScenario
from ..scenario.schema import Market
from ..sim.world import Calendar
from . import frictions
from .log_pieces import Nowhere, Piece, Table, in_pieces
from .trees import Trees

if TYPE_CHECKING:
    import pandas as pd

    from ..core.replay import Replay

TABLES = (
    *("orders", "trades", "quotes", "accounts", "evidence", "sceptics", "outcomes", "forecasts", "truth"),
    *("charges", "margin", "events", "questions"),
)
SHORT_LOG = 2**19  # events


class RunTables(ABC):
    name: str
    steps: int
    digest: str
    limits_leftovers = True  # false for a folder of format 1
    recorded = False  # true for a backtest, whose closes are only a sample of its steps
    served: dict[str, Any] | None = None  # of a run over MQTT: its clock, and the turns that each seat missed
    calendar: Calendar | None = None
    _short_log: list[Piece] | None = None

    @abstractmethod
    def table(self, name: str) -> pd.DataFrame: ...

    @abstractmethod
    def summary(self) -> str:
        """The verdict in plain words."""

    @abstractmethod
    def packed(self) -> PackedScenario: ...

    @property
    def settings(self) -> TomlTable:
        """The resolved scenario."""
        return self.packed().tables

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

    @cached_property
    def closes(self) -> Integers:
        """The steps that have a close, in order."""
        return np.arange(1, self.steps + 1)

    @cached_property
    def trees(self) -> Trees:
        return Trees(self.listings())

    @cached_property
    def grid(self) -> Grid:
        return self._new_exchange().grid

    @property
    def has_private_payoffs(self) -> bool:
        return any(table.get("private_payoffs") for table in self.settings.get("agents", []))

    @property
    @abstractmethod
    def market(self) -> Market: ...

    @property
    @abstractmethod
    def many(self) -> bool:
        """Whether the exchange began with no question."""

    @property
    @abstractmethod
    def rescaled(self) -> set[str]:
        """The sceptics that the sponsor keeps at a workable size, and their forecasters. Their profits mean little."""

    def groups(self) -> list[str]:
        """For each account in order of id, the name of its table in the scenario; or its own, if it has none."""
        tables = {table["name"] for table in self.settings.get("agents", [])}

        def group(account: str) -> str:
            names = (
                account,
                account.rpartition("-")[0],
                (base := account.rpartition(" vs ")[0]),
                base.rpartition("-")[0],
            )
            return next((name for name in names if name in tables), account)

        return list(map(group, self.account_names()))

    @abstractmethod
    def listings(self) -> Mapping[str, Any]:
        """The columns of the table of questions, with `outcomes` and `fees` decoded."""

    @abstractmethod
    def accounts_by_id(self) -> Table:
        """The columns of the table of accounts, in order of id."""

    def account_names(self) -> list[str]:
        """In order of id."""
        names: list[str] = self.accounts_by_id()["account"].tolist()
        return names

    @abstractmethod
    def closing_quotes(self) -> Iterator[Table]:
        """`step`, `contract`, `bid` and `ask`, in one or more pieces."""

    @abstractmethod
    def probabilities(self, name: str) -> Iterator[Table]:
        """The "truth" or "forecasts" in pieces: `step`, a question's `number`, `place` in tree order, `probability`."""

    @abstractmethod
    def _log_parts(self) -> Iterator[Columns]: ...

    def log(self) -> Iterator[Piece]:
        """A short log is kept, since the measures read it several times."""
        if self._short_log is not None:
            yield from self._short_log
            return
        kept: list[Piece] | None = []
        for piece in in_pieces(self._log_parts()):
            kept = None if kept is None or piece.first > SHORT_LOG else [*kept, piece]
            if piece.last:
                self._short_log = kept
            yield piece

    def replayer(self, archive: Archive | None = None) -> Replay:
        """For rebuilding the exchange with no agents. Give it each piece of the `log`.

        With no `archive` for the new log it is only for reading the books, so margin and limits are not checked again.
        """
        from ..core.replay import Replay

        exchange = self._new_exchange()
        exchange.keep_log_in(archive or Nowhere())
        keys, listings = ("question", "outcomes", "horizon", "rolling", "tick", "fees"), self.listings()
        rows = zip(*(listings[key] for key in keys), strict=True) if self.many else ()
        questions = [dict(zip(("name", *keys[1:]), row, strict=True)) for row in rows]
        replay = Replay(exchange, None, self.account_names(), questions, self.limits_leftovers)
        replay.rechecks = archive is not None
        return replay

    def _new_exchange(self) -> Exchange:
        return Builder(self.name, Path()).attempt("market", lambda: self.market.exchange(self.many))

    def attribution(self) -> pd.DataFrame:
        """What each friction cost each sceptic, in log evidence. This runs the scenario again, several times."""
        if self.steps < self.settings["steps"]:
            raise InputError("the run did not finish")
        if self.served is not None:
            raise InputError("agents took part from other processes, so the run cannot be repeated")
        sceptics = self.table("sceptics")
        known = dict(
            zip(sceptics.index, zip(sceptics["log_evidence"], sceptics["ideal_log_evidence"], strict=True), strict=True)
        )
        parts = frictions.attribute(self.packed(), self.settings["seed"], self.digest, known) if known else {}
        columns = {part: [each[part] for each in parts.values()] for part in frictions.PARTS}
        return frame({"sceptic": list(parts), **columns}).set_index("sceptic")
