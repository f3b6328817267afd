"""A tournament's result in plain words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..theory.evidence import e_value
from ..words import count
from .summary import assumed_lines, heading_of, powerless

if TYPE_CHECKING:
    from .tournament import Tournament

MOST_LISTED = 30


def of_tournament(tournament: Tournament) -> list[list[str]]:
    """The heading, the verdict, the ranking, the comparisons, and the assumptions."""
    forecasts, options, table = tournament.forecasts, tournament.options, tournament.verdicts
    rejected = len(tournament.rejected)
    verdict = [
        f"{rejected:,} of {count(len(table), 'forecaster')} {'is' if 1 in (rejected, len(table)) else 'are'} rejected, "
        f"with the false discovery rate held at {options.alpha:g}.",
        "Not being rejected does not show that a forecaster is right."
        if tournament.can_reject
        else powerless(forecasts, options),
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
    heading = f"{heading_of(forecasts, options)}, by {count(len(table), 'forecaster')}"
    return [[heading], verdict, ranking, _comparisons(tournament), assumed_lines(forecasts, options)]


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
    return lines + tournament.why_wide()
