"""Where a forecaster is wrong. These describe the data; only the bettors' average is the test."""

import numpy as np
import pandas as pd

from .betting import Record
from .bettors import Bettors, Flaw
from .forecasts import Forecasts

BINS = 10
SECOND_FLAW = 2.0  # in log capital: unless it adds this much, the simpler account of the error is given


def calibration(forecasts: Forecasts, bettors: Bettors) -> pd.DataFrame:
    """How often each outcome happened, by the tenth that its forecast fell in."""
    settled = ~np.isnan(forecasts.payoffs[0])
    rows = []
    for index, name in enumerate(forecasts.names[: 1 if len(forecasts.names) == 2 else None]):
        said, happened = bettors.middle[index, settled], forecasts.payoffs[index, settled]
        bins = (said * BINS + 1e-9).astype(int).clip(max=BINS - 1)
        counts, total_said, total_happened = (np.bincount(bins, weights) for weights in (None, said, happened))
        rows += [
            (name, int(counts[at]), round(total_said[at] / counts[at], 12), total_happened[at] / counts[at])
            for at in np.flatnonzero(counts)
        ]
    return pd.DataFrame(rows, columns=["outcome", "forecasts", "mean_forecast", "frequency"])


def flaws(forecasts: Forecasts, bettors: Bettors, record: Record) -> pd.DataFrame:
    """For each kind of flaw, the bettor whose capital rose highest before costs. The highest comes first."""
    best: dict[str, tuple[str, str, float, float]] = {}
    for index in np.argsort(-record.peak, kind="stable").tolist():
        found = _describe(bettors.flaws[index], forecasts)
        if found and (kind := " and ".join(found)) not in best:
            best[kind] = kind, "; ".join(found.values()), record.peak[index], record.final[index]
    return pd.DataFrame(best.values(), columns=["flaw", "best_bet", "peak_log_capital", "log_capital"])


def main_flaw(forecasts: Forecasts, bettors: Bettors, record: Record) -> dict[str, str]:
    """What the bettors who held most at the height of the evidence were betting on, by kind of flaw."""
    holdings = record.at_highest
    near = [index for index in np.argsort(-holdings).tolist() if holdings[index] >= holdings.max() - SECOND_FLAW]
    return min(filter(None, (_describe(bettors.flaws[index], forecasts) for index in near)), key=len, default={})


def _describe(flaw: Flaw, forecasts: Forecasts) -> dict[str, str]:
    if forecasts.belief is not None:
        return {"rival": "the rival's forecasts did better"}
    found, names = {}, forecasts.names
    if flaw.shift:
        outcome, shift = (0, -flaw.shift) if len(names) == 2 else (flaw.outcome, flaw.shift)
        way = "low" if shift > 0 else "high"
        found["bias"] = f"forecasts of {names[outcome]!r} are too {way}, by about {abs(shift):g} in log odds"
    if flaw.slope != 1:
        kind, way = ("overconfidence", "extreme") if flaw.slope < 1 else ("underconfidence", "timid")
        found[kind] = f"forecasts are too {way}, and their log odds should be about {flaw.slope:g} times as large"
    if flaw.trend:
        way = (
            "fall short, and the next tends to go the same way"
            if flaw.trend > 0
            else "overshoot, and tend to be undone"
        )
        found["revisions"] = f"revisions {way}"
    return found
