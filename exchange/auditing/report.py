"""An audit's HTML report."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..figures import style
from ..figures.page import Page, Section, headed

if TYPE_CHECKING:
    from .audit import Audit


def audit_page(audit: Audit, summary: list[list[str]]) -> Page:
    (heading,), (finding, *verdict), found, assumed = summary
    bets = audit.flaws[audit.flaws["peak_log_capital"] >= 0.01].round(2)
    sections = [
        Section(
            "Evidence",
            "The log of the sceptic's capital. If the forecasts are right, the chance that it ever reaches the "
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
            "For each kind of flaw, the bettor whose capital rose highest at any time, before costs. The highest peak "
            "comes first. A bold bettor can peak early and then lose it all, so another of its kind may have ended "
            "with more. They were picked afterwards, so these figures are not e-values." + _diagnosis_apart(audit),
            table=headed(
                bets.rename(columns={"best_bet": "bet_with_the_highest_peak", "log_capital": "final_log_capital"})
            ),
        ),
        Section(
            "Costs",
            "The same test with a spread (ask minus bid) added around each forecast"
            + (f", on top of the costs of {audit.options.venue}." if audit.options.venue else "."),
            table=headed(audit.costs.replace({"rejected": {True: "yes", False: "no"}})),
        ),
    ]
    return Page(f"Audit of {heading}", finding, [*verdict, *found, *assumed], sections)


def _diagnosis_apart(audit: Audit) -> str:
    if audit.diagnosis is None or audit.diagnosis.flaw == "rival":
        return ""
    return (
        f" The flaw named at the top of the page ({audit.diagnosis.flaw}) is chosen in another way: it is the simplest "
        "description that fits the outcomes in hindsight. So it need not lead this table."
    )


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
