"""The test of one forecaster, and its tables."""

import json
import math
from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Integers
from ..theory.evidence import e_value, first_rejection, for_json
from ..words import printable
from . import summary, tables
from .betting import Record, impossible, play
from .bettors import Bettors
from .diagnosis import Diagnosis, diagnose
from .forecasts import Forecasts
from .options import Options
from .schedule import in_time, one_by_one, shuffled
from .signs import order_follows_outcome

FORMAT = 1
TABLES = ("evidence", "calibration", "flaws", "costs")
SPREADS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)
FULL_SEARCH = 2_000_000  # bets; beyond that, the leading bettors do most of the search for the break-even spread
LEADERS = 4
MOST_TO_CONFIRM = 300_000  # rows; beyond that, the leaders' break-even spread stands, and may be a little low


class Audit:
    """Figures are after any costs that were asked for. Each name in TABLES is a DataFrame, made on first use."""

    def __init__(self, forecasts: Forecasts, options: Options) -> None:
        self.options = options
        self.schedule = one_by_one(forecasts, bool(options.time)) if options.independent else in_time(forecasts)
        self.forecasts, self.starts = self.schedule.forecasts, self.schedule.starts
        self.bettors = Bettors(self.schedule, options.hedge)
        # Stakes go in row order. That is right if rows came in that order, and wrong if they were sorted by outcome.
        self._games = [(self.schedule, self.bettors)]
        if not options.independent and order_follows_outcome(self.schedule):
            other = shuffled(forecasts)
            self._games.append((other, Bettors(other, options.hedge)))
        self.rows, self.open_rows = len(forecasts), int((~forecasts.settled).sum())
        self.has_costs = bool(options.spread or options.venue)
        self.record = self._play(options.spread)
        self.log_evidence = float(self.record.log_evidence[-1])
        self.p_value = math.exp(-max(0.0, self.record.log_evidence.max()))  # valid at any time, by Ville's inequality
        self.rejecting_round = first_rejection(self.record.log_evidence, options.alpha)
        self.rejected_at = None if self.rejecting_round is None else int(self.starts[self.rejecting_round])
        self.rejected = frozenset([] if self.rejected_at is None else ["the forecaster"])

    def __repr__(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """The verdict in plain words."""
        return printable("\n\n".join("\n".join(lines) for lines in summary.of_audit(self) if lines))

    def finding(self) -> str:
        size = "infinite" if self.log_evidence == math.inf else e_value(self.log_evidence)
        return f"is {'rejected' if self.rejected else 'not rejected'} (final e-value {size})"

    def could_reach(self, log_evidence: float) -> bool:
        """Whether the evidence did, or would have if every bet had won."""
        if self.record.log_evidence.max() >= log_evidence:
            return True
        return bool(
            self._play(self.options.spread, until=log_evidence, always_wins=True).log_evidence.max() >= log_evidence
        )

    @cached_property
    def can_reject(self) -> bool:
        return self.could_reach(-math.log(self.options.alpha))

    @cached_property
    def before_costs(self) -> Record:
        return self._play(0, at_venue=False) if self.has_costs else self.record

    @cached_property
    def impossible(self) -> Integers:
        """The forecasts of exactly 0 for what then happened, if those are taken literally."""
        return impossible(self.schedule, self.forecasts.quotes)

    @property
    def allows_for_rounding(self) -> bool:
        """Whether the wider claim is the verdict, or is worth a test beside it."""
        coarse = self.forecasts.facts.grid >= 0.05 and self.rejected and self.options.rounding is None
        return bool(self.options.rounding or len(self.impossible) or coarse)

    @cached_property
    def with_rounding(self) -> Record:
        """The test of the claim that every forecast is right only to within half a step."""
        return self.record if self.options.rounding else self._play(self.options.spread + self.forecasts.facts.grid)

    @cached_property
    def break_even_spread(self) -> float | None:
        """The spread, to 0.001, at which a rejection is lost, on top of any venue's costs. None if there is none."""
        if first_rejection(self.before_costs.log_evidence, self.options.alpha) is None:
            return None
        asked, bar = 1000 * self.options.spread, -math.log(self.options.alpha)
        kept, most = (-1, math.ceil(asked)) if self.rejected_at is None else (math.floor(asked), 1000)
        # What a few bettors can do, all can. So the leaders search, and all of them play only to confirm a loss.
        record, few = self.before_costs, self.rows * len(self.bettors) > FULL_SEARCH and len(self.bettors) > LEADERS
        while record.log_evidence.max() >= bar and kept < most:
            leaders, lost = np.argsort(-record.at_highest)[:LEADERS] if few else None, most
            while lost - kept > 1:
                middle = min((kept + lost) // 2, 2 * kept + 16)
                survives = self._play(middle / 1000, until=bar, only=leaders).log_evidence.max() >= bar
                kept, lost = (middle, lost) if survives else (kept, middle)
            kept = lost
            if not few or self.rows > MOST_TO_CONFIRM:
                break
            record = self._play(lost / 1000, until=bar)
        return kept / 1000

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """A row for each round, with the evidence once its bets have been settled or marked."""
        times = self.forecasts.times[self.starts[1:] - 1]
        columns = {
            "time": times.astype("datetime64[us]") if self.forecasts.facts.are_dates else times,
            "forecasts": self.starts[1:],
            "log_evidence": self.record.log_evidence,
            "log_evidence_before_costs": self.before_costs.log_evidence,
        }
        if self.allows_for_rounding:
            columns["log_evidence_with_rounding"] = self.with_rounding.log_evidence
        return pd.DataFrame(columns)

    @cached_property
    def calibration(self) -> pd.DataFrame:
        return tables.calibration(self.forecasts)

    @cached_property
    def flaws(self) -> pd.DataFrame:
        return tables.best_bets(self.forecasts, self.bettors, self.before_costs)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """Where the forecaster is wrong, if it is rejected before costs."""
        if first_rejection(self.before_costs.log_evidence, self.options.alpha) is None:
            return None
        return diagnose(self.schedule, self.bettors, self.before_costs, self.options)

    @cached_property
    def costs(self) -> pd.DataFrame:
        rows = []
        for spread in sorted({*SPREADS, self.options.spread}):
            path = self._play(spread).log_evidence
            rows.append((spread, path[-1], path.max(), first_rejection(path, self.options.alpha) is not None))
        return pd.DataFrame(rows, columns=["spread", "log_evidence", "peak_log_evidence", "rejected"])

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
        facts, found = self.forecasts.facts, self.diagnosis
        lines = facts.table.origin.lines[self.forecasts.rows[self.impossible[:1]]]
        return {key: for_json(value) for key, value in figures.items()} | {
            "refuted_at_line": int(lines[0]) if len(lines) else None,
            "can_reject": self.can_reject,
            "diagnosis": found and {**found._asdict(), "rows": [each._asdict() for each in found.rows]},
            "assumptions": summary.assumptions(self.options, self.forecasts),
            "notes": facts.notes,
        }

    def write(self, folder: Path) -> None:
        from .report import audit_page

        write_folder(folder, self.options, self.to_json(), {name: getattr(self, name) for name in TABLES})
        audit_page(self, summary.of_audit(self)).save(folder / "report.html")

    def _play(
        self,
        spread: float,
        at_venue: bool = True,
        until: float = math.inf,
        only: Integers | None = None,
        always_wins: bool = False,
    ) -> Record:
        """With two orders of play, the evidence is the lower of the two, which is valid if either is."""
        records = []
        for schedule, bettors in self._games:
            quotes = schedule.forecasts.quotes.widened(spread)
            if at_venue and self.options.venue is not None:
                quotes = quotes.at_venue(self.options.venue)
            stop = until if len(self._games) == 1 else math.inf
            records.append(play(schedule, quotes, bettors if only is None else bettors.only(only), stop, always_wins))
        return records[0]._replace(log_evidence=np.min([each.log_evidence for each in records], axis=0))


def write_folder(folder: Path, options: Options, figures: dict[str, Any], frames: Mapping[str, pd.DataFrame]) -> None:
    for name, table in frames.items():
        table.to_parquet(folder / f"{name}.parquet", index=False)
    stated = vars(options) | {"event": options.event if len(options.event) > 1 else next(iter(options.event), None)}
    record = {"format": FORMAT, "version": version("prefix-exchange"), "options": stated}
    (folder / "audit.json").write_text(json.dumps(record | figures, indent=2) + "\n", encoding="utf-8")
