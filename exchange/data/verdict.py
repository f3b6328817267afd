"""An audit's result in plain words."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..theory.evidence import e_value, first_rejection, log_average
from .betting import Record
from .diagnosis import main_flaw
from .forecasts import count
from .options import Options

if TYPE_CHECKING:
    from .auditing import Audit


def paragraphs(audit: Audit) -> list[list[str]]:
    """The heading, the verdict, the flaws and costs, and the assumptions."""
    found = [*_where_wrong(audit), *_costs(audit)]
    return [[_heading(audit)], _verdict(audit), found, [assumptions(audit.options), *audit.forecasts.notes]]


def assumptions(options: Options) -> str:
    order = f"Rows are ordered by {options.time!r}" if options.time else "Rows are taken in file order"
    if options.leads:
        known = f"at {options.resolved!r}" if options.resolved else "at the row's time"
        return (
            f"{order}; each row is one event, forecast at each lead before that and known {known}, "
            "and events that are open together share one bankroll."
        )
    if options.event:
        known = f"at {options.resolved!r}" if options.resolved else "at the end of the file"
        return (
            f"{order}; rows with the same {options.event!r} revise one forecast, outcomes are known only {known}, "
            "and events that are open together share one bankroll."
        )
    if options.time:
        return (
            f"{order}; each is a separate event whose outcome was known before the next distinct time, "
            "and rows with the same time are bet at once from one bankroll."
        )
    return f"{order}; each is a separate event whose outcome was known before the next row's forecast was made."


def _heading(audit: Audit) -> str:
    forecasts = audit.forecasts
    heading = f"{Path(forecasts.table.origin.name).name}: {count(audit.rows, 'forecast')}"
    if forecasts.events is None:
        return heading + f", and {audit.open_rows:,} more still open, with no bet" * bool(audit.open_rows)
    events = count(len(np.unique(forecasts.events)), "event")
    return f"{heading} of {events}" + f"; {count(audit.open_rows, 'forecast')} still open" * bool(audit.open_rows)


def _verdict(audit: Audit) -> list[str]:
    alpha, lines = audit.options.alpha, []
    after = "After costs, the" if audit.has_costs else "The"
    if len(audit.impossible):
        forecasts, first, others = audit.forecasts, audit.impossible[0], len(audit.impossible) - 1
        outcome = ((forecasts.quotes.asks[:, first] == 0) & (forecasts.payoffs[:, first] > 0)).argmax()
        lines.append(
            f"The forecaster is refuted outright: at {forecasts.table.origin.place(forecasts.rows[first])} it gave "
            f"probability 0 to {forecasts.names[outcome]!r}, which happened"
            + f", and it did the like in {count(others, 'more forecast')}" * bool(others)
            + "."
        )
    if audit.rejecting_round is None:
        lines.append(
            f"{after} forecaster is not rejected at level {alpha:g}: the evidence never reached {1 / alpha:.4g}."
        )
        lines.append("That does not show that its forecasts are right, only that this sceptic found too little.")
    else:
        lines.append(
            f"{after} forecaster is rejected at level {alpha:g}: "
            f"the evidence reached {1 / alpha:.4g} {_when(audit, audit.rejecting_round)}."
        )
    lines.append(f"The {_figures(audit.record)}.")
    if audit.allows_for_rounding:
        record = audit.with_rounding
        rejected = "rejected" if first_rejection(record.log_evidence, alpha) else "not rejected"
        lines.append(f"Allowing for rounding to {audit.rounding:g}, it is {rejected}: the {_figures(record)}.")
    return lines


def _figures(record: Record) -> str:
    final, peak = record.log_evidence[-1], max(0.0, record.log_evidence.max())
    if final == math.inf:
        return "e-value is infinite, and the p-value is 0"
    return f"final e-value is {e_value(final)} (log {final:.3f}), and the anytime-valid p-value is {e_value(-peak)}"


def _when(audit: Audit, round_number: int) -> str:
    forecasts, done = audit.forecasts, int(audit.starts[round_number])
    if forecasts.events is not None and done == audit.rows:
        return "when the last outcomes were settled"
    last = done - (forecasts.events is None)  # futures are marked at the next time
    time = forecasts.times.values[last]
    if not audit.options.time:
        moment = forecasts.table.origin.place(forecasts.rows[last])
    elif forecasts.times.are_dates:
        moment = str(np.datetime64(int(time), "us").astype("datetime64[s]")).removesuffix("T00:00:00").replace("T", " ")
    else:
        moment = f"time {time:.15g}"
    return f"after {count(done, 'forecast')} ({moment})"


def _where_wrong(audit: Audit) -> list[str]:
    record = audit.before_costs
    found = main_flaw(audit.forecasts, audit.bettors, record)
    if not found or log_average(record.at_highest[:, None])[0] < -math.log(audit.options.alpha):
        return []
    return [f"Where it is wrong ({' and '.join(found)}): {'; '.join(found.values())}."]


def _costs(audit: Audit) -> list[str]:
    options, lines = audit.options, []
    if audit.has_costs:
        costs = [f"a spread of {options.spread:g}"] * bool(options.spread)
        costs += [f"the ticks and fees of {options.venue}"] * bool(options.venue)
        before = audit.before_costs.log_evidence[-1]
        lines.append(
            f"Log evidence is {before:.3f} before costs, and {audit.log_evidence:.3f} with {' and '.join(costs)}."
        )
    if (spread := audit.break_even_spread) is not None:
        on_top = f", on top of the costs of {options.venue}" * bool(options.venue)
        if spread == 0:
            lines.append("The rejection is lost to these costs even with no spread.")
        elif spread < 1:
            lines.append(f"The rejection would be lost at an added spread of about {spread:g}{on_top}.")
        else:
            lines.append("The rejection survives any spread below 1.")
    return lines
