"""Tables that describe an audit. They were drawn up afterwards, so they are not tests."""

import numpy as np
import pandas as pd

from ..theory.learners import tracked
from .betting import Record
from .bettors import Bettors, Flaw
from .forecasts import Forecasts

BINS = 10


def calibration(forecasts: Forecasts) -> pd.DataFrame:
    """How often each outcome happened, by the tenth that its forecast fell in."""
    rows, settled = [], forecasts.settled
    for name, said, happened in zip(
        forecasts.facts.names, tracked(forecasts.middle)[:, settled], forecasts.payoffs[:, settled], strict=False
    ):
        bins = (said * BINS + 1e-9).astype(int).clip(max=BINS - 1)
        counts, total_said, total_happened = (np.bincount(bins, weights) for weights in (None, said, happened))
        rows += [
            (name, int(counts[at]), round(total_said[at] / counts[at], 12), total_happened[at] / counts[at])
            for at in np.flatnonzero(counts)
        ]
    return pd.DataFrame(rows, columns=["outcome", "forecasts", "mean_forecast", "frequency"])


def best_bets(forecasts: Forecasts, bettors: Bettors, record: Record) -> pd.DataFrame:
    """For each kind of flaw, the bettor whose capital rose highest before costs. The highest comes first."""
    best: dict[str, tuple[str, str, float, float]] = {}
    for index in np.argsort(-record.peak, kind="stable").tolist():
        found = _bet(bettors.flaws[index], forecasts.facts.names)
        if found and (kind := " and ".join(found)) not in best:
            best[kind] = kind, "; ".join(found.values()), record.peak[index], record.final[index]
    return pd.DataFrame(best.values(), columns=["flaw", "best_bet", "peak_log_capital", "log_capital"])


def _bet(flaw: Flaw, names: list[str]) -> dict[str, str]:
    if flaw.trust:
        return {"rival": "believes the rival" if flaw.trust == 1 else f"goes {flaw.trust:.0%} of the way to the rival"}
    if flaw.learnt:
        return {flaw.learnt[0]: f"learns {flaw.learnt[1]}"}
    if flaw.floor:
        return {"certainty": f"gives everything at least {flaw.floor:g}"}
    found = {}
    if flaw.shift:
        outcome, shift = (0, -flaw.shift) if len(names) == 2 else (flaw.outcome, flaw.shift)
        found["bias"] = f"{'raises' if shift > 0 else 'lowers'} the log odds of {names[outcome]!r} by {abs(shift):g}"
    if flaw.slope != 1:
        found["overconfidence" if flaw.slope < 1 else "underconfidence"] = f"multiplies the log odds by {flaw.slope:g}"
    if flaw.trend:
        found["revisions"] = f"expects each revision to {'go further' if flaw.trend > 0 else 'be undone'}"
    return found
