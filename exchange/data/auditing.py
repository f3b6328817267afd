"""Tests a table of forecasts by betting against it."""

from __future__ import annotations

import json
import math
import os
from contextlib import nullcontext
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from ..folders import new_folder
from ..terminal import printable
from ..theory.evidence import first_rejection, for_json
from ..theory.layout import Integers
from . import diagnosis, verdict
from .betting import Record, play, round_starts
from .bettors import Bettors
from .forecasts import Forecasts, read_forecasts
from .futures import settling_rounds
from .options import Options, checked
from .prices import Quotes
from .table import read_table

FORMAT = 1
TABLES = ("evidence", "calibration", "flaws", "costs")
SPREADS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)
FULL_SEARCH = 2_000_000  # bets; beyond that, the leading bettors do most of the search for the break-even spread
LEADERS = 4
MOST_TO_CONFIRM = 300_000  # rows; beyond that, the leaders' break-even spread stands, and may be a little low


def audit(source: str | os.PathLike[str] | pd.DataFrame, *, out: str | Path | None = None, **options: Any) -> Audit:
    """Test the forecasts in a CSV file, a workbook or a DataFrame. docs/audit.md lists the options."""
    return run_audit(source, options, out, "`{}`")


def run_audit(source: object, given: dict[str, Any], out: str | Path | None, option: str) -> Audit:
    """`option` spells a setting in messages."""
    options = checked(given, option)
    if isinstance(source, str | os.PathLike):
        source = Path(source)
    if not isinstance(source, Path | pd.DataFrame):
        raise InputError(f"an audit needs a path or a DataFrame; got a {type(source).__name__}")
    with nullcontext() if out is None else new_folder(Path(out)) as folder:
        table = read_table(source, options.columns(), options.decimal, options.sheet, option)
        result = Audit(read_forecasts(table, options), options)
        if folder is not None:
            result.write(folder)
    return result


class Audit:
    """Figures are after any costs that were asked for. Each name in TABLES is a DataFrame, made on first use."""

    def __init__(self, forecasts: Forecasts, options: Options) -> None:
        self.forecasts, self.options = forecasts, options
        self.starts = round_starts(forecasts)
        self.bettors = Bettors(forecasts, forecasts.quotes)
        self.rows, self.open_rows = len(forecasts.rows), forecasts.open_rows
        self.has_costs = bool(options.spread or options.venue)
        self.record = self._play(self._with_costs(forecasts.quotes, options.spread), self.bettors)
        self.log_evidence = float(self.record.log_evidence[-1])
        self.p_value = math.exp(-max(0.0, self.record.log_evidence.max()))  # valid at any time, by Ville's inequality
        self.rejecting_round = first_rejection(self.record.log_evidence, options.alpha)
        self.rejected_at = None if self.rejecting_round is None else int(self.starts[self.rejecting_round])

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """The verdict in plain words."""
        return printable("\n\n".join("\n".join(lines) for lines in verdict.paragraphs(self) if lines))

    @cached_property
    def before_costs(self) -> Record:
        return self._play(self.forecasts.quotes, self.bettors) if self.has_costs else self.record

    @cached_property
    def impossible(self) -> Integers:
        """The forecasts of exactly 0 for what then happened."""
        return self._impossible(self.forecasts.quotes)

    @cached_property
    def rounding(self) -> float:
        """As given, or else the decimal place, up to the sixth, that nine in ten of the other forecasts stop at."""
        asks = self.forecasts.quotes.asks
        asks = asks[(asks > 0) & (asks < 1)]
        places = next((n for n in range(1, 6) if (abs(asks - asks.round(n)) < 1e-12).sum() >= 0.9 * len(asks)), 6)
        return self.options.rounding or 10.0**-places

    @cached_property
    def with_rounding(self) -> Record:
        """The test of the claim that each forecast is right to within half of `rounding`."""
        quotes = self.forecasts.quotes.widened(self.rounding)
        return self._play(self._with_costs(quotes, self.options.spread), Bettors(self.forecasts, quotes))

    @cached_property
    def break_even_spread(self) -> float | None:
        """The spread, to 0.001, at which a rejection is lost, on top of any venue's costs. None if there is none."""
        if first_rejection(self.before_costs.log_evidence, self.options.alpha) is None:
            return None
        asked, bar = 1000 * self.options.spread, -math.log(self.options.alpha)
        kept, most = (-1, math.ceil(asked)) if self.rejected_at is None else (math.floor(asked), 1000)

        def at(thousandths: int, bettors: Bettors) -> Record:
            return self._play(self._with_costs(self.forecasts.quotes, thousandths / 1000), bettors, bar)

        # What a few bettors can do, all can. So the leaders search, and all of them play only to confirm a loss.
        record = self.before_costs
        while record.log_evidence.max() >= bar and kept < most:
            leaders, lost = self._leaders(record), most
            while lost - kept > 1:
                middle = min((kept + lost) // 2, 2 * kept + 16)
                kept, lost = (middle, lost) if at(middle, leaders).log_evidence.max() >= bar else (kept, middle)
            kept = lost
            if leaders is self.bettors or self.rows > MOST_TO_CONFIRM:
                break
            record = at(lost, self.bettors)
        return kept / 1000

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """A row for each time, with the evidence once that time's bets have been settled or marked."""
        forecasts, lasts = self.forecasts, self.starts[1:] - 1
        times = forecasts.times.values[lasts]
        columns = {
            "time": times.astype("datetime64[us]") if forecasts.times.are_dates else times,
            "forecasts": self.starts[1:],
            "log_evidence": self.record.log_evidence,
            "log_evidence_before_costs": self.before_costs.log_evidence,
        }
        if self.allows_for_rounding:
            columns["log_evidence_with_rounding"] = self.with_rounding.log_evidence
        return pd.DataFrame(columns)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return diagnosis.calibration(self.forecasts, self.bettors)

    @cached_property
    def flaws(self) -> pd.DataFrame:
        return diagnosis.flaws(self.forecasts, self.bettors, self.before_costs)

    @cached_property
    def costs(self) -> pd.DataFrame:
        rows = []
        for spread in sorted({*SPREADS, self.options.spread}):
            path = self._play(self._with_costs(self.forecasts.quotes, spread), self.bettors).log_evidence
            rows.append((spread, path[-1], path.max(), first_rejection(path, self.options.alpha) is not None))
        return pd.DataFrame(rows, columns=["spread", "log_evidence", "peak_log_evidence", "rejected"])

    @property
    def allows_for_rounding(self) -> bool:
        return bool(len(self.impossible) or self.options.rounding)

    def to_json(self) -> dict[str, Any]:
        """What `exchange audit --json` prints. JSON has no infinity, so that is "inf" or "-inf"."""
        figures = {
            "rows": self.rows,
            "log_evidence": self.log_evidence,
            "rejected_at": self.rejected_at,
            "open_rows": self.open_rows,
            "p_value": self.p_value,
            "log_evidence_before_costs": float(self.before_costs.log_evidence[-1]),
            "log_evidence_with_rounding": float(self.with_rounding.log_evidence[-1])
            if self.allows_for_rounding
            else None,
            "break_even_spread": self.break_even_spread,
        }
        lines = self.forecasts.table.origin.lines[self.forecasts.rows[self.impossible[:1]]]
        return {key: for_json(value) for key, value in figures.items()} | {
            "refuted_at_line": int(lines[0]) if len(lines) else None,
            "assumptions": verdict.assumptions(self.options),
        }

    def write(self, folder: Path) -> None:
        from .figures import audit_page

        for name in TABLES:
            getattr(self, name).to_parquet(folder / f"{name}.parquet", index=False)
        record = {"format": FORMAT, "version": version("prefix-exchange"), "options": vars(self.options)}
        (folder / "audit.json").write_text(json.dumps(record | self.to_json(), indent=2) + "\n", encoding="utf-8")
        audit_page(self).save(folder / "report.html")

    def _leaders(self, record: Record) -> Bettors:
        if self.rows * self.bettors.count <= FULL_SEARCH or self.bettors.count <= LEADERS:
            return self.bettors
        return Bettors(self.forecasts, self.forecasts.quotes, np.argsort(-record.at_highest)[:LEADERS])

    def _with_costs(self, quotes: Quotes, spread: float) -> Quotes:
        widened = quotes.widened(spread)
        return widened if self.options.venue is None else widened.at_venue(self.options.venue)

    def _impossible(self, quotes: Quotes) -> Integers:
        return np.flatnonzero(((quotes.asks == 0) & (self.forecasts.payoffs > 0)).any(axis=0))

    def _play(self, quotes: Quotes, bettors: Bettors, until: float = math.inf) -> Record:
        """A contract that was free and then paid makes the evidence infinite, from when its outcome was known."""
        record = play(self.forecasts, quotes, bettors, until)
        if len(free := self._impossible(quotes)):
            if self.forecasts.events is None:
                known = self.starts.searchsorted(free[0], side="right")
            else:
                known = settling_rounds(self.forecasts, self.starts)[free].min()
            record.log_evidence[known - 1 :] = np.inf
        return record
