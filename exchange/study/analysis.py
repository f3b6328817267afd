"""What can be done with a run's tables, whether the run is in memory or in a folder."""

from __future__ import annotations

import html
import os
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..core import codes
from ..core.frames import frame
from ..errors import InputError
from . import frictions
from .builder import Builder, Table
from .bundle import Bundle
from .schema import Market

if TYPE_CHECKING:
    import pandas as pd

    from ..core.replay import Replay
    from .metrics import Metrics

TABLES = (
    *("orders", "trades", "quotes", "accounts", "evidence", "sceptics", "outcomes", "forecasts", "truth"),
    *("charges", "margin", "events"),
)


class Analysis(ABC):
    steps: int
    digest: str
    limits_leftovers = True  # false for a folder of format 1
    served: dict[str, Any] | None = None  # of a run over MQTT: its clock, and the turns that each seat missed

    @abstractmethod
    def table(self, name: str) -> pd.DataFrame: ...

    @abstractmethod
    def summary(self) -> str:
        """The verdict in plain words."""

    @abstractmethod
    def bundle(self) -> Bundle: ...

    @property
    def settings(self) -> Table:
        """The resolved scenario."""
        return self.bundle().tables

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

    @cached_property
    def metrics(self) -> Metrics:
        from .metrics import Metrics

        return Metrics(self)

    def replayer(self) -> Replay:
        """Rebuilds the exchange from the event log, with no agents."""
        return self._replayer(self.table("events"))

    def _replayer(self, events: pd.DataFrame) -> Replay:
        from ..core.replay import Replay

        builder = Builder(self.bundle().name, Path())
        exchange = builder.attempt("market", builder.build(Market, dict(self.settings["market"]), "market").exchange)
        kinds = events["kind"].astype("category").cat.set_categories(codes.EVENTS).cat.codes
        log = {str(name): column.to_numpy() for name, column in events.assign(kind=kinds).items()}
        names = self.table("accounts").sort_values("id")["account"].tolist()
        return Replay(exchange, log, names, self.limits_leftovers)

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
        parts = frictions.attribute(self.bundle(), self.settings["seed"], self.digest, known) if known else {}
        columns = {part: [each[part] for each in parts.values()] for part in frictions.PARTS}
        return frame({"sceptic": list(parts), **columns}).set_index("sceptic")

    def figures(self, explain: bool = False) -> dict[str, Any]:
        """The report's Plotly figures, by name. `explain` adds the attribution."""
        from .reports.run import RunReport

        return RunReport(self, explain).figures

    def report(self, path: str | os.PathLike[str], explain: bool | None = None) -> Path:
        """Write the report as one HTML file. By default it has the attribution unless that would run a user's code."""
        from .reports.run import RunReport

        return RunReport(self, explain).page().save(Path(path))
