"""What every figure shares."""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

# Okabe and Ito's, mostly
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5195", "#52606d")
GREY = "#7b8794"
MOST_POINTS = 2000

_AXIS = {"gridcolor": "#eef1f4", "zerolinecolor": "#cbd2d9", "automargin": True, "title": {"standoff": 8}}
TEMPLATE = {
    "layout": {
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#1f2933"},
        "colorway": COLOURS,
        "plot_bgcolor": "white",
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0},
        "margin": {"l": 60, "r": 20, "t": 50, "b": 50},
        "height": 380,
    }
}


def figure(x_title: str, y_title: str, **layout: Any) -> go.Figure:
    return go.Figure(
        layout={"template": TEMPLATE, "xaxis_title": plain(x_title), "yaxis_title": plain(y_title), **layout}
    )


def line(chart: go.Figure, x: Any, y: Any, name: object, shade: str, width: float = 1.5, **look: str) -> None:
    chart.add_scatter(x=x, y=y, name=plain(name), mode="lines", line={"color": shade, "width": width, **look})


def plain(text: object) -> str:
    """Plotly reads tags, links and templates in its text, so users' text must go through this."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def thinned(count: int, most: int = MOST_POINTS) -> NDArray[np.int64]:
    """Evenly spaced indices, with the first and the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.int64))
