"""An audit's result in plain words."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..data.times import moment
from ..theory.evidence import e_value, first_rejection
from ..words import NOT_SHOWN_RIGHT, count, verdict
from .betting import Record
from .forecasts import Forecasts
from .options import Options

if TYPE_CHECKING:
    from .audit import Audit


def of_audit(audit: Audit) -> list[list[str]]:
    """The heading, the verdict, the flaw and the costs, and the assumptions."""
    found = [*_where_wrong(audit), *_costs(audit)]
    return [
        [heading_of(audit.forecasts, audit.options)],
        _verdict(audit),
        found,
        assumed_lines(audit.forecasts, audit.options),
    ]


def assumptions(options: Options, forecasts: Forecasts) -> str:
    order = f"Rows are ordered by {options.time!r}" if options.time else "Rows are taken in file order"
    same = " and ".join(map(repr, options.event))
    if options.leads:
        rows = "each row is one event, forecast at each lead before that"
    elif options.runner:
        rows = f"rows with the same {same} are the runners of one event"
    else:
        rows = f"rows with the same {same} are about one event" if options.event else "each is a separate event"
    if options.independent:
        return (
            f"{order}; {rows}. Events are taken to be independent, so each is bet on with the whole bankroll in turn."
        )
    last = "its last forecast" if options.revises else "its forecast"
    if name := options.resolved or (options.known_after is None and options.deadline_column):
        known = f"after {name!r}"
    elif options.known_after not in (None, "next"):
        known = f"from {options.known_after} after {last}"
    elif options.known_after is None and options.has_deadline:
        known = "after its deadline"
    elif np.isinf(forecasts.resolved).all():
        known = "only at the end of the file"
    else:
        known = "after the row's time" if options.leads else f"before the next time after {last}"
    return f"{order}; {rows}. An outcome was known {known}, and events that are open together share one bankroll."


def assumed_lines(forecasts: Forecasts, options: Options) -> list[str]:
    lines, facts = [assumptions(options, forecasts), *forecasts.facts.notes], forecasts.facts
    if options.rounding:
        lines.append(f"Each forecast was taken to be right only to within {options.rounding / 2:g}.")
    if not forecasts.settled.all():
        void = facts.table.origin.assignment("blank", "void")
        lines.append(f"Stakes on open events count as lost. If being blank says nothing of an outcome, give {void}.")
    return lines


def heading_of(forecasts: Forecasts, options: Options) -> str:
    heading = f"{Path(forecasts.facts.table.origin.name).name}: {count(len(forecasts), 'forecast')}"
    if options.event or options.leads:
        heading += f" of {count(len(np.unique(forecasts.questions)), 'event')}"
    still_open = int((~forecasts.settled).sum())
    return f"{heading} ({count(still_open, 'forecast')} still open)" if still_open else heading


def _verdict(audit: Audit) -> list[str]:
    alpha, forecasts, lines = audit.options.alpha, audit.forecasts, []
    after = "After costs, the" if audit.has_costs else "The"
    if len(audit.impossible):
        first, others = audit.impossible[0], len(audit.impossible) - 1
        outcome = ((forecasts.asks[:, first] == 0) & (forecasts.payoffs[:, first] > 0)).argmax()
        more = f", and it did the like in {count(others, 'more forecast')}" if others else ""
        lines.append(
            f"The forecaster is refuted outright: at {forecasts.place(first)} it gave probability 0 to "
            f"{forecasts.facts.names[outcome]!r}, which happened{more}."
        )
    when = None if audit.rejecting_round is None else _when(audit, audit.rejecting_round)
    lines.append(verdict(f"{after} forecaster", alpha, when))
    if when is None and audit.can_reject:
        lines.append(f"{NOT_SHOWN_RIGHT}, only that this sceptic found too little.")
    elif when is None:
        lines.append(f"{NOT_SHOWN_RIGHT}. {powerless(forecasts, audit.options)}")
    lines.append(f"The {_figures(audit.record)}.")
    if audit.allows_for_rounding and not audit.options.rounding:
        record = audit.with_rounding
        rejected = "rejected" if first_rejection(record.log_evidence, alpha) else "not rejected"
        lines.append(
            f"Allowing for rounding to {forecasts.facts.grid:g} everywhere, it is {rejected}: the {_figures(record)}."
        )
    return lines


def powerless(forecasts: Forecasts, options: Options) -> str:
    spell = forecasts.facts.table.origin.spell
    sentence = "This test cannot reject: it would have fallen short even if every bet had won."
    if options.independent or np.unique(forecasts.questions).size < 5:
        return sentence
    timing = (
        ""
        if options.states_timing
        else f"Say when outcomes were known with {spell('resolved')} or {spell('known_after')}. "
    )
    independent = f"If the events do not depend on each other, {spell('independent')} lets their bets compound."
    return f"{sentence}\n{timing}{independent}"


def _figures(record: Record) -> str:
    final, peak = record.log_evidence[-1], max(0.0, record.log_evidence.max())
    if final == math.inf:
        return "e-value is infinite, and the p-value is 0"
    return f"final e-value is {e_value(final)} (log {final:.3f}), and the anytime-valid p-value is {e_value(-peak)}"


def _when(audit: Audit, round_number: int) -> str:
    forecasts, done, at_once = audit.forecasts, int(audit.starts[round_number]), audit.schedule.at_once
    if not at_once and done == audit.rows:
        return "when the last outcomes were settled"
    last = done - at_once  # futures are marked at the next time
    when = moment(forecasts.times[last], forecasts.facts.are_dates)
    where = forecasts.place(last) if not audit.options.time else when if forecasts.facts.are_dates else f"time {when}"
    return f"after {count(done, 'forecast')} ({where})"


def _where_wrong(audit: Audit) -> list[str]:
    if (found := audit.diagnosis) is None:
        return []
    lines = [f"Where it is wrong ({found.flaw}): {found.claim}."]
    then = "the next forecast averaged" if found.flaw == "revisions" else "the frequency"
    for rows in found.rows:
        which = (
            f"the {count(rows.forecasts, 'forecast')} {rows.which}"
            if rows.which
            else f"all {count(rows.forecasts, 'forecast')}"
        )
        lines.append(f"In {which}, the mean forecast was {rows.mean_forecast:.3f} and {then} {rows.frequency:.3f}.")
    return lines


def _costs(audit: Audit) -> list[str]:
    options, lines = audit.options, []
    if audit.has_costs:
        costs = [f"a spread of {options.spread:g}"] if options.spread else []
        if options.venue:
            costs.append(f"the ticks and fees of {options.venue}")
        before = audit.before_costs.log_evidence[-1]
        lines.append(
            f"Log evidence is {before:.3f} before costs, and {audit.log_evidence:.3f} with {' and '.join(costs)}."
        )
    if (spread := audit.break_even_spread) is not None:
        on_top = f", on top of the costs of {options.venue}" if options.venue else ""
        if spread == 0:
            lines.append("The rejection is lost to these costs even with no spread.")
        elif spread < 1:
            lines.append(f"The rejection would be lost at an added spread of about {spread:g}{on_top}.")
        else:
            lines.append("The rejection survives any spread below 1.")
    return lines
