"""A tournament's HTML report."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd
import plotly.graph_objects as go

from ..figures import style
from ..figures.page import Page, Section, headed

if TYPE_CHECKING:
    from .tournament import Tournament

MOST_DRAWN = 40
MOST_ROWS = 200


def tournament_page(tournament: Tournament, summary: list[list[str]]) -> Page:
    (heading,), (finding, *verdict), _, _, assumed = summary
    verdicts, comparisons = tournament.verdicts, tournament.comparisons
    level = f"{1 - tournament.options.alpha:.0%}"
    sections = [
        Section(
            "Ranking",
            "The mean Brier score of each forecaster's first forecasts, less that of everyone on the same questions. "
            "Low is good. A forecaster can score well and still be rejected, since the test is of calibration. "
            "Each test stops once it is sure to reject. Audit one forecaster alone for its full evidence and its flaw.",
            [_ranking(verdicts.head(MOST_DRAWN))],
            headed(verdicts.replace({"rejected": {True: "yes", False: "no"}}).head(MOST_ROWS)),
        )
    ]
    if len(comparisons):
        text = (
            f"The first forecaster's Brier score less the second's, on the questions that they share. Each {level} "
            "interval holds however often you look, but for its own pair alone. Below 0, the first is better."
        )
        text = " ".join([text, *tournament.why_wide()])
        sections.append(Section("Comparisons", text, [_differences(comparisons)], headed(comparisons.head(MOST_ROWS))))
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
