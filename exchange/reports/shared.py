"""What the reports on runs and on sweeps have in common."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from ..figures.page import Section
from ..figures.style import GREY, colour, figure, plain
from ..results.frictions import PARTS

MOST_LINES = 8
ATTRIBUTION = (
    "The gap between ideal and traded log evidence, split by running again with the frictions switched off in turn. "
    "A negative part means that the friction helped on these outcomes. Other is what is left with all of them off."
)


class Report:
    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.figures: dict[str, go.Figure] = {}

    def add(self, title: str, text: str, table: pd.DataFrame | None = None, **figures: go.Figure | None) -> None:
        drawn = {name: each for name, each in figures.items() if each is not None and each.data}
        self.figures |= drawn
        if drawn or table is not None or not figures:
            self.sections.append(Section(title, text, list(drawn.values()), table))


def stacked_losses(labels: Sequence[str], parts: pd.DataFrame) -> go.Figure:
    """`parts` has a column for each of PARTS."""
    chart = figure("log evidence lost", "", barmode="relative", height=150 + 34 * len(labels), showlegend=True)
    chart.update_yaxes(autorange="reversed", type="category", ticksuffix="  ")
    for index, part in enumerate(PARTS):
        if (parts[part].abs() > 1e-4).any():
            shade = GREY if part == "other" else colour(index)
            chart.add_bar(
                y=[*map(plain, labels)], x=parts[part], name=part.replace("_", " "), orientation="h", marker_color=shade
            )
    return chart
