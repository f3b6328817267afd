"""An audit's HTML report."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..report import style
from ..report.page import Page, Section
from .summary import of_audit, of_tournament, why_wide

if TYPE_CHECKING:
    from .audit import Audit
    from .tournament import Tournament

MOST_DRAWN = 40
MOST_ROWS = 200


def audit_page(audit: Audit) -> Page:
    (heading,), (finding, *verdict), found, assumed = of_audit(audit)
    sections = [
        Section(
            "Evidence",
            "The sceptic's capital, from a start of 1. If the forecasts are right, the chance that it ever reaches the "
            f"dashed line is at most {audit.options.alpha:g}. A line that stops has gone to infinity or to no capital.",
            [_evidence(audit)],
        ),
        Section(
            "Calibration",
            "What was forecast against what happened. Larger points hold more forecasts.",
            [_calibration(audit.calibration)],
        ),
        Section(
            "Which bets did best",
            "The best bettor on each kind of flaw, before costs. They were picked afterwards, so these figures "
            "describe the error and are not e-values.",
            table=_headed(audit.flaws[audit.flaws["peak_log_capital"] >= 0.01].round(2)),
        ),
        Section(
            "Costs",
            "The same test with a spread (ask minus bid) added around each forecast"
            + (f", on top of the costs of {audit.options.venue}." if audit.options.venue else "."),
            table=_headed(audit.costs.replace({"rejected": {True: "yes", False: "no"}})),
        ),
    ]
    return Page(f"Audit of {heading}", finding, [*verdict, *found, *assumed], sections)


def tournament_page(tournament: Tournament) -> Page:
    (heading,), (finding, *verdict), _, _, assumed = of_tournament(tournament)
    verdicts, comparisons = tournament.verdicts, tournament.comparisons
    level = f"{1 - tournament.options.alpha:.0%}"
    sections = [
        Section(
            "Ranking",
            "The mean Brier score of each forecaster's first forecasts, less that of everyone on the same questions. "
            "Low is good. A forecaster can score well and still be rejected, since the test is of calibration. "
            "Each test stops once it is sure to reject. Audit one forecaster alone for its full evidence and its flaw.",
            [_ranking(verdicts.head(MOST_DRAWN))],
            _headed(verdicts.replace({"rejected": {True: "yes", False: "no"}}).head(MOST_ROWS)),
        )
    ]
    if len(comparisons):
        text = (
            f"The first forecaster's Brier score less the second's, on the questions that they share. Each {level} "
            "interval holds however often you look, but for its own pair alone. Below 0, the first is better."
        )
        text = " ".join([text, *why_wide(tournament)])
        sections.append(Section("Comparisons", text, [_differences(comparisons)], _headed(comparisons.head(MOST_ROWS))))
    return Page(f"Audit of {heading}", finding, [*verdict, *assumed], sections)


def _ranking(table: pd.DataFrame) -> go.Figure:
    shared = table["relative_brier"].notna().any()
    figure = style.figure(
        "Brier score less the field's" if shared else "Brier score", "", height=130 + 26 * len(table), showlegend=True
    )
    names = table["forecaster"].map(style.plain)
    figure.update_yaxes(type="category", categoryorder="array", categoryarray=names[::-1], ticksuffix="  ")
    for rejected, own in table.groupby("rejected"):
        figure.add_scatter(
            x=own["relative_brier" if shared else "brier"],
            y=names[own.index],
            name="rejected" if rejected else "not rejected",
            mode="markers",
            marker={"size": 11, "color": style.colour(int(bool(rejected))), "symbol": "x" if rejected else "circle"},
        )
    return figure


def _differences(table: pd.DataFrame) -> go.Figure:
    leader = table["first"].iloc[0]
    own = table[table["first"] == leader].head(MOST_DRAWN)
    figure = style.figure(f"{leader}'s Brier score less the other's", "", height=130 + 26 * len(own))
    figure.update_yaxes(type="category", autorange="reversed", ticksuffix="  ")
    error = {"array": own["high"] - own["difference"], "arrayminus": own["difference"] - own["low"], "thickness": 1.2}
    figure.add_scatter(
        x=own["difference"], y=own["second"].map(style.plain), error_x=error, mode="markers", marker_size=9
    )
    return figure.add_vline(0, line={"dash": "dash", "color": style.GREY, "width": 1})


def _headed(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: name.replace("_", " "))


def _evidence(audit: Audit) -> go.Figure:
    table = audit.evidence.iloc[style.thinned(len(audit.evidence))]
    along = "time" if audit.options.time and not audit.options.independent else "forecasts"
    lines = {"log_evidence": "after costs" if audit.has_costs else "as forecast"}
    if audit.has_costs:
        lines["log_evidence_before_costs"] = "before costs"
    if audit.allows_for_rounding and not audit.options.rounding:
        lines["log_evidence_with_rounding"] = "with rounding allowed for"
    figure = style.figure(along, "log evidence")
    for column, name in lines.items():
        values = table[column].where(np.isfinite(table[column]))
        figure.add_scatter(x=table[along], y=values, name=name, mode="lines" if len(table) > 1 else "markers")
    figure.add_hline(-math.log(audit.options.alpha), line={"dash": "dash", "color": style.GREY})
    return figure


def _calibration(table: pd.DataFrame) -> go.Figure:
    figure = style.figure("mean forecast", "frequency", showlegend=True)
    figure.add_scatter(x=[0, 1], y=[0, 1], mode="lines", name="calibrated", line={"dash": "dot", "color": style.GREY})
    for index, (name, bins) in enumerate(table.groupby("outcome", sort=False)):
        figure.add_scatter(
            x=bins["mean_forecast"],
            y=bins["frequency"],
            name=style.plain(name),
            text=[f"{number:,} forecasts" for number in bins["forecasts"]],
            mode="lines+markers",
            marker={"size": 5 + 13 * np.sqrt(bins["forecasts"] / table["forecasts"].max())},
            line={"color": style.colour(index)},
        )
    return figure
