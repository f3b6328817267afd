"""What a backtest's result has beyond any run's, whether it is in memory or in a folder."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Floats, Integers
from ..core import codes
from ..core.frames import frame
from ..core.labels import labelled
from ..recording.run import closes
from ..sim.rounding import TIME_A_STEP
from .analysis import Analysis
from .fills import FIRST_AGENT, Fills
from .log_pieces import Table, chosen
from .run_folder import StoredRun
from .traders import PARTS

if TYPE_CHECKING:
    import pandas as pd


class Backtested(Analysis):
    recorded = True
    planned_steps: int  # more than `steps` if the run stopped early

    @cached_property
    def closes(self) -> Integers:
        found = closes(self.planned_steps)
        return found[found <= self.steps]

    @cached_property
    def agent_names(self) -> list[str]:
        return self.account_names()[FIRST_AGENT:]

    @cached_property
    def from_fills(self) -> Fills:
        return Fills(self)

    @cached_property
    def fills(self) -> pd.DataFrame:
        """Each fill of an agent's order, at its real time."""
        rows, listings = self.from_fills.rows, self.listings()
        outcomes = [
            listings["outcomes"][number][at] for number, at in zip(rows["number"], rows["outcome"], strict=True)
        ]
        return frame(
            {
                "time": self.dates(rows["time"]),
                "account": labelled(rows["account"] - FIRST_AGENT, self.agent_names),
                "question": labelled(rows["number"], self.trees.names.tolist()),
                "outcome": np.array(outcomes, str),
                "side": rows["side"],
                "price": rows["probability"],
                "quantity": abs(rows["bought"]),
                "fee": rows["fee"],
                "role": labelled((rows["kind"] == codes.MADE).astype(np.int64), ("taker", "maker")),
                "order": rows["order"],
            }
        )

    @cached_property
    def profits(self) -> pd.DataFrame:
        """For each agent and each question that it traded. One that is not resolved is valued at its last price."""
        rows = self.by_question
        keys = {"account": labelled(rows["owner"], self.agent_names), "question": self.trees.names[rows["number"]]}
        amounts = {key: rows[key].round(9) for key in ("volume", *PARTS[:-1], "profit")}
        return frame(keys | {"resolved": rows["resolved"]} | amounts)

    @cached_property
    def by_question(self) -> Table:
        """Rows for each `owner` and question's `number` in which it had a fill, a gain or a loss."""
        owners, count = self._owners, len(self.trees.names)
        fills = self.traders.fills(owners)
        rows = self.traders.split(owners, fills)
        rows = chosen(rows, rows["number"] >= 0)
        places = (rows["owner"] * count + rows["number"]).searchsorted(fills["owner"] * count + fills["number"])
        volume = np.bincount(places, fills["volume"], len(rows["owner"])).round(9)
        rows |= {"resolved": self.from_fills.resolved[rows["number"]], "volume": volume}
        return chosen(rows, np.any([rows[key] != 0 for key in ("volume", *PARTS)], axis=0))

    def profit_curves(self, also: Integers) -> tuple[Integers, Floats]:
        """The times of the closes and these; and a row for each, with each agent's profit at the latest prices."""
        times = self.traders.moments(None)
        times = np.union1d(times, also[(also > TIME_A_STEP) & (also < times[-1])])
        return times, np.concatenate([block.profit for block in self.traders.wealth_at(self._owners, times)]).round(9)

    def dates(self, times: Integers) -> pd.DatetimeIndex:
        """From the log's times."""
        import pandas as pd

        assert self.calendar is not None
        return pd.Timestamp(self.calendar.start) + pd.to_timedelta(times - TIME_A_STEP, unit="ns")

    def figures(self, explain: bool = False) -> dict[str, Any]:
        from ..reports.backtest import BacktestReport

        return BacktestReport(self).figures

    def report(self, path: str | os.PathLike[str], explain: bool | None = None) -> Path:
        """Write the report as one HTML file."""
        from ..reports.backtest import BacktestReport

        return BacktestReport(self).page().save(Path(path))

    @property
    def _owners(self) -> Integers:
        return np.arange(-FIRST_AGENT, len(self.agent_names)).clip(-1)


class StoredBacktest(Backtested, StoredRun):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.planned_steps = self._packed.tables["steps"]
