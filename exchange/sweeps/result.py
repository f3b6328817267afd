"""A finished sweep, in words and pictures."""

import html
import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from ..errors import InputError
from ..results.files import read_parquet, read_record
from ..results.frictions import PARTS
from ..words import printable
from .columns import COLUMNS
from .plan import FOLDER_FORMAT, SweepRecord
from .statistics import summarise, varied_keys

CAUSES = {"other": "from other causes", "tick_and_lot": "the tick and the lot"}


class Sweep:
    """`results` has a row for each run and sceptic, and `cells` the statistics."""

    def __init__(self, results: pd.DataFrame, name: str = "sweep") -> None:
        self.results = results
        self.name = name
        self.keys = varied_keys(results)
        self.failures = results[results["error"].notna()]

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.finding())}</p>{self.overview().to_html(index=False)}"

    @cached_property
    def cells(self) -> pd.DataFrame:
        return summarise(self.results)

    def finding(self) -> str:
        """The best and worst cells of the sceptic that they matter most to, in a sentence."""
        if self.cells.empty:
            return "No run gave a sceptic's result."
        measured = self.cells.dropna(subset="growth")
        if measured.empty:
            return "No sceptic has an e-value in any cell, so only profit can be compared."
        growth = measured["growth"].clip(lower=-1e300).groupby(measured["sceptic"], sort=False)
        own = measured[measured["sceptic"] == (growth.max() - growth.min()).idxmax()]
        best, worst = own.iloc[int(own["growth"].argmax())], own.iloc[int(own["growth"].argmin())]
        text = f"{best['sceptic']}'s log evidence grows by {best['growth']:z.4f} a step{self._where(best)}"
        if abs(best["growth"] - worst["growth"]) < 5e-5:
            text = text.removesuffix(self._where(best)) + (" in every cell" if len(own) > 1 else "")
        else:
            text += f", and by {worst['growth']:z.4f}{self._where(worst)}"
        lost = {part: worst[f"lost_to_{part}"] for part in PARTS if worst[f"lost_to_{part}"] > 0.01}
        if lost:
            largest = max(lost, key=lost.__getitem__)
            text += f"; there, the largest part of the gap to the ideal market is {CAUSES.get(largest, largest)}"
        by_chance = best["growth_low"] <= 0 < best["growth"]
        return f"{text}. That is within chance of no growth at all." if by_chance else f"{text}."

    def overview(self, ideal: bool = False, form: str = "{} ({} to {})") -> pd.DataFrame:
        """The main figures as text, each with its 95% interval."""
        cells = self.cells
        if cells.empty:
            return cells
        columns = {
            "growth a step": ("growth", "z.4f"),
            **({"ideal growth": ("ideal_growth", "z.4f")} if ideal else {}),
            "power": ("power", ".0%"),
            "false alarms": ("false_alarms", ".0%"),
            "median steps to reject": ("median_steps", ",.0f"),
        }
        table = cells[[*self.keys, "sceptic", "runs"]].copy()
        for title, (name, digits) in columns.items():
            triples = cells[[name, f"{name}_low", f"{name}_high"]].itertuples(index=False)
            table[title] = [_interval(form, digits, *triple) for triple in triples]
        return table

    def notes(self) -> list[str]:
        notes = []
        if len(self.failures):
            first = self.failures.iloc[0]
            notes.append(f"{len(self.failures):,} runs failed. The first, in cell {first['cell']}: {first['error']}")
        if (noted := self.results["note"].dropna()).size:
            notes.append(f"Some reruns for the attribution or the false alarms failed. The first: {noted.iloc[0]}")
        if lapsed := self.results["lapsed"].count():
            notes.append(f"{lapsed:,} results have no e-value, and are left out of the growth.")
        return notes + [f"Varying {key} changed no run." for key in self.keys if self._idle(key)]

    def _idle(self, key: str) -> bool:
        """Whether, with all else the same, each of its values gave the same runs."""
        others = [*(each for each in self.keys if each != key), "seed"]
        figures = ["sceptic", "digest", "log_evidence", "ideal_log_evidence", "rejected_at"]
        values = self.results.groupby(others + figures, dropna=False)[key].nunique()
        count = self.results[key].nunique()
        return count > 1 and self.failures.empty and bool((values == count).all())

    def summary(self) -> str:
        table = [self.overview().to_string(index=False)] if not self.cells.empty else []
        return printable("\n\n".join([self.finding(), *table, *self.notes()]))

    def figures(self) -> dict[str, Any]:
        """The report's Plotly figures, by name."""
        from ..reports.sweep import SweepReport

        return SweepReport(self).figures

    def report(self, path: str | os.PathLike[str]) -> Path:
        from ..reports.sweep import SweepReport

        return SweepReport(self).page().save(Path(path))

    def _where(self, cell: Any) -> str:
        return " with " + " and ".join(f"{short(key)} {shown(cell[key])}" for key in self.keys) if self.keys else ""


class StoredSweep(Sweep):
    def __init__(self, folder: Path) -> None:
        record = read_record(folder / "sweep.json", FOLDER_FORMAT, SweepRecord)
        if not (folder / "results.parquet").exists():
            raise InputError(f"the sweep in {folder} has not finished; run its command again to go on")
        results = read_parquet(path := folder / "results.parquet")
        if record["format"] == 1:
            results["bankroll"] = math.nan
        for column, kind in {"cell": "int64", "seed": None, "sceptic": "string", **COLUMNS}.items():
            if column not in results or (kind and results[column].dtype != kind):
                raise InputError(f"{path} is damaged, in its column {column!r}; run the sweep's command to rebuild it")
        super().__init__(results, record["name"])


def short(key: str) -> str:
    """A varied key in words."""
    *owners, last = key.removeprefix("market.").removeprefix("agents.").split(".")
    return " ".join([*(owners if owners != ["fees"] or "_" not in last else []), last.replace("_", " ")])


def shown(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _interval(form: str, digits: str, value: float, low: float, high: float) -> str:
    middle, *ends = ("not yet" if each == math.inf else format(each, digits) for each in (value, low, high))
    if math.isnan(value):
        return "-"
    return middle if math.isnan(low) or low == math.inf else form.format(middle, *ends)
