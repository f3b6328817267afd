"""An audit's result in plain words."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ..theory.evidence import e_value, first_rejection
from .betting import Record
from .forecasts import Forecasts
from .options import Options
from .words import count, moment

if TYPE_CHECKING:
    from .audit import Audit
    from .tournament import Tournament

MOST_LISTED = 30


def of_audit(audit: Audit) -> list[list[str]]:
    """The heading, the verdict, the flaw and the costs, and the assumptions."""
    found = [*_where_wrong(audit), *_costs(audit)]
    return [
        [_heading(audit.forecasts, audit.options)],
        _verdict(audit),
        found,
        _assumed(audit.forecasts, audit.options),
    ]


def of_tournament(tournament: Tournament) -> list[list[str]]:
    """The heading, the verdict, the ranking, the comparisons, and the assumptions."""
    forecasts, options, table = tournament.forecasts, tournament.options, tournament.verdicts
    rejected = len(tournament.rejected)
    verdict = [
        f"{rejected:,} of {count(len(table), 'forecaster')} {'is' if 1 in (rejected, len(table)) else 'are'} rejected, "
        f"with the false discovery rate held at {options.alpha:g}.",
        "Not being rejected does not show that a forecaster is right."
        if tournament.can_reject
        else _powerless(forecasts, options),
    ]
    shown = table.head(MOST_LISTED).assign(
        log_evidence=table["log_evidence"].map(e_value), rejected=table["rejected"].map({True: "yes", False: "no"})
    )
    shown.columns = ["forecaster", "forecasts", "Brier", "less the field's", "e-value", "rejected"]
    ranking = [
        f"  {line}" for line in shown.to_string(index=False, float_format="{:z.4f}".format, na_rep="-").splitlines()
    ]
    if len(table) > MOST_LISTED:
        ranking.append(f"  and {len(table) - MOST_LISTED:,} more")
    heading = f"{_heading(forecasts, options)}, by {count(len(table), 'forecaster')}"
    return [[heading], verdict, ranking, _comparisons(tournament), _assumed(forecasts, options)]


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
    elif options.known_after is None and options.deadline not in (None, "none"):
        known = "after its deadline"
    elif np.isinf(forecasts.resolved).all():
        known = "only at the end of the file"
    else:
        known = "after the row's time" if options.leads else f"before the next time after {last}"
    return f"{order}; {rows}. An outcome was known {known}, and events that are open together share one bankroll."


def _assumed(forecasts: Forecasts, options: Options) -> list[str]:
    lines, facts = [assumptions(options, forecasts), *forecasts.facts.notes], forecasts.facts
    if options.rounding:
        lines.append(f"Each forecast was taken to be right only to within {options.rounding / 2:g}.")
    if not forecasts.settled.all():
        void = facts.table.origin.assignment("blank", "void")
        lines.append(f"Stakes on open events count as lost. If being blank says nothing of an outcome, give {void}.")
    return lines


def _heading(forecasts: Forecasts, options: Options) -> str:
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
    if audit.rejecting_round is None:
        lines.append(
            f"{after} forecaster is not rejected at level {alpha:g}: the evidence never reached {1 / alpha:.4g}."
        )
        if audit.can_reject:
            lines.append("That does not show that its forecasts are right, only that this sceptic found too little.")
        else:
            lines.append(f"That does not show that its forecasts are right. {_powerless(forecasts, audit.options)}")
    else:
        lines.append(
            f"{after} forecaster is rejected at level {alpha:g}: "
            f"the evidence reached {1 / alpha:.4g} {_when(audit, audit.rejecting_round)}."
        )
    lines.append(f"The {_figures(audit.record)}.")
    if audit.allows_for_rounding and not audit.options.rounding:
        record = audit.with_rounding
        rejected = "rejected" if first_rejection(record.log_evidence, alpha) else "not rejected"
        lines.append(
            f"Allowing for rounding to {forecasts.facts.grid:g} everywhere, it is {rejected}: the {_figures(record)}."
        )
    return lines


def _powerless(forecasts: Forecasts, options: Options) -> str:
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


def _comparisons(tournament: Tournament) -> list[str]:
    table, options = tournament.comparisons, tournament.options
    if table.empty:
        spell = tournament.forecasts.facts.table.origin.spell
        advice = "" if options.event else f"; name the questions with {spell('event')}"
        return [f"No two forecasters share a settled question{advice}."]
    leader, level = table["first"].iloc[0], f"{1 - options.alpha:.0%}"
    leading = table[table["first"] == leader].head(MOST_LISTED)
    lines = [f"{leader}'s Brier score less each other's, with {level} intervals that hold at all times:"]
    telling = leading["high"] - leading["low"] < 2
    for row in leading[telling].to_dict("records"):
        better = ", so it is better" if row["high"] < 0 else ", so it is worse" if row["low"] > 0 else ""
        interval = f"{row['difference']:z.4f} ({row['low']:z.4f} to {row['high']:z.4f})"
        shared = count(row["questions"], "runner" if options.runner else "question")
        lines.append(f"  {row['second']}: {interval} on {shared}{better}")
    if not telling.all():
        lines.append(f"  For {count((~telling).sum(), 'other forecaster')} the interval is still from -1 to 1.")
    return lines + why_wide(tournament)


def why_wide(tournament: Tournament) -> list[str]:
    table, spell = tournament.comparisons, tournament.forecasts.facts.table.origin.spell
    if tournament.options.independent or (table["high"] - table["low"]).min() <= 1:
        return []
    return [f"Questions that are open together may be correlated. If they are not, give {spell('independent')}."]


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
