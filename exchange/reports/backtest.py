"""The report on a backtest."""

from collections import Counter
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from ..arrays import Integers
from ..core.codes import MADE
from ..figures.page import Page, headed
from ..figures.style import GREY, TEMPLATE, colour, figure, line, plain, thinned
from ..results.fills import FIRST_AGENT
from ..results.log_pieces import Table, chosen
from ..sim.rounding import TIME_A_STEP
from .shared import MOST_LINES, Report

if TYPE_CHECKING:
    from ..results.backtest import Backtested

MOST_PANELS = 12
MOST_ROWS = 40
MOST_FILLS = 5000  # in one panel
POINTS_A_PANEL = 1000
FEWEST_BUSY = 10  # fills
REACH = 6  # so that the chart of profit shows a settlement that comes soon after the fills
Span = tuple[int, int]  # of the log's times
SIDES = {1: ("bought", "triangle-up", colour(2)), -1: ("sold", "triangle-down", colour(1))}


class BacktestReport(Report):
    def __init__(self, run: "Backtested") -> None:
        super().__init__()
        self.run, self.fills, self.listings = run, run.from_fills.rows, run.listings()
        self._texts = Counter(self.listings["text"])
        self._busy = _busy_part(self.fills["time"], TIME_A_STEP, (run.steps + 1) * TIME_A_STEP, REACH)
        if len(self.fills["time"]):
            text = "Open positions are valued at the latest mid. What they could still lose is the capital tied up."
            text += " The charts open on the busiest time; double-click one to see the rest." * bool(self._busy)
            self.add("Profit", text, profit=self._profit(), capital=self._capital())
        counts = np.bincount(self.fills["number"], minlength=len(run.trees.names))
        numbers = np.sort((-counts).argsort(kind="stable")[: min(MOST_PANELS, np.count_nonzero(counts) or len(counts))])
        which = "" if np.count_nonzero(counts) <= MOST_PANELS else f", in the {MOST_PANELS} questions with the most"
        text = (
            f"Each fill on the recorded prices{which}. The line is the mid, and the band runs from the bid to the ask. "
            "Hollow marks are fills as the taker. Buying No is drawn as selling Yes."
        )
        text += f" A panel shows {MOST_FILLS:,} of its fills at most." if counts.max() > MOST_FILLS else ""
        if any(map(self._busy_time, numbers)):
            text += " A panel opens on its busiest time; double-click it to see the rest."
        self.add("Fills", text, fills=self._panels(numbers.tolist()))
        if len(self.fills["time"]):
            self._questions()

    def page(self) -> Page:
        return self.page_from(self.run.summary(), 30)

    def _profit(self) -> go.Figure:
        chart, run = figure("", "profit after fees", xaxis_range=self._range(self._busy)), self.run
        times, profits = run.profit_curves(_points(self._busy))
        dates = run.dates(np.append(TIME_A_STEP, times))
        for index, name in enumerate(run.agent_names[:MOST_LINES]):
            line(chart, dates, np.append(0, profits[:, index]), name, colour(index), 2)
        return chart

    def _capital(self) -> go.Figure:
        chart = figure("", "capital tied up", height=260, yaxis_rangemode="tozero", xaxis_range=self._range(self._busy))
        for index, name in enumerate(self.run.agent_names[:MOST_LINES]):
            times, tied = self.run.from_fills.tied_up(FIRST_AGENT + index)
            times = np.concatenate([[TIME_A_STEP], times, [(self.run.steps + 1) * TIME_A_STEP]])
            tied, at = np.concatenate([[0], tied, tied[-1:] if len(tied) else [0]]), thinned(len(times))
            line(chart, self.run.dates(times[at]), tied[at], name, colour(index), shape="hv")
        return chart

    def _questions(self) -> None:
        profits = self.run.profits
        shown = profits.loc[profits["profit"].abs().nlargest(MOST_ROWS).index].sort_values("profit", ascending=False)
        numbers = {name: number for number, name in enumerate(self.run.trees.names)}
        ends = {name: self._end(numbers[name]) for name in shown["question"]}
        labels = {name: self._label(numbers[name], 60) for name in shown["question"]}
        shown = shown.assign(question=shown["question"].map(labels), resolved=shown["question"].map(ends))
        sums = profits.drop(columns=["question", "resolved"]).groupby("account", observed=True, as_index=False).sum()
        table = pd.concat([sums.assign(question="All", resolved="")[shown.columns], shown]).round(2)
        table = table.rename(columns={"resolved": "result"})
        text = (
            "Adverse selection is what the mid did within a minute of each fill, and inventory is the rest of its move."
        )
        text += f" These are the {MOST_ROWS} largest gains and losses." if len(profits) > MOST_ROWS else ""
        self.add("Profit by question", text, headed(table.drop(columns="account") if len(sums) == 1 else table))

    def _panels(self, numbers: list[int]) -> go.Figure:
        columns = 1 if len(numbers) <= 3 else 2
        rows = -(-len(numbers) // columns)
        titles = [plain(self._title(number, 110 // columns)) for number in numbers]
        chart = make_subplots(rows, columns, subplot_titles=titles, vertical_spacing=0.36 / rows)
        chart.update_layout(template=TEMPLATE, height=140 + 250 * rows, margin={"t": 90})
        chart.update_layout(legend={"yref": "container", "y": 1, "yanchor": "top"})
        chart.update_yaxes(title="price", col=1).update_annotations(font_size=12)
        for index, number in enumerate(numbers):
            place = {"row": index // columns + 1, "col": index % columns + 1}
            for trace in self._traces(number):
                trace.showlegend = trace.name is not None and all(each.name != trace.name for each in chart.data)
                chart.add_trace(trace, **place)
            if dates := self._range(self._busy_time(number)):
                chart.update_xaxes(range=dates, **place).update_yaxes(range=self._prices_in(number), **place)
        return chart

    def _prices_in(self, number: int) -> list[float] | None:
        """The range of the mids and fills in its busy time."""
        (contract, fills), times = self._on_one_contract(number), _points(self._busy_time(number))
        inside = (times[0] <= fills["time"]) & (fills["time"] <= times[-1])
        prices = np.append(
            self.run.price_history.latest(np.full(len(times), contract), times), fills["probability"][inside]
        )
        prices = prices[~np.isnan(prices)]
        return [prices.min() - 0.03, prices.max() + 0.03] if len(prices) else None

    def _life(self, number: int) -> tuple[int, int]:
        resolves = self.listings["resolves"][number]
        last = self.run.steps if pd.isna(resolves) else resolves
        return self.run.trees.opens[number] * TIME_A_STEP, (last + 1) * TIME_A_STEP

    def _busy_time(self, number: int) -> Span | None:
        """That of its own fills or, with too few of those, that of the whole run if they are in it."""
        times, (opens, ends) = self.fills["time"][self.fills["number"] == number], self._life(number)
        if len(times) >= FEWEST_BUSY:
            return _busy_part(times, opens, ends)
        if (whole := _busy_part(self.fills["time"], TIME_A_STEP, (self.run.steps + 1) * TIME_A_STEP)) is None:
            return None
        first, last = max(opens, whole[0]), min(ends, whole[1])
        return (first, last) if ((first <= times) & (times <= last)).any() else None

    def _range(self, span: Span | None) -> list[pd.Timestamp] | None:
        return None if span is None else list(self.run.dates(np.array(span)))

    def _traces(self, number: int) -> list[go.Scatter]:
        run, (contract, fills) = self.run, self._on_one_contract(number)
        moments = [_points(life := self._life(number)), _points(self._busy_time(number)).clip(*life)]
        times = np.unique(np.concatenate([*moments, fills["time"] - 1]))
        spreads = run.price_history.spreads(np.full(len(times), contract), times)
        lines: dict[str, Any] = {"x": run.dates(times), "mode": "lines", "hoverinfo": "skip"}
        edge, known = {"width": 0, "shape": "hv"}, run.price_history.latest(np.full(len(times), contract), times)
        half = np.nan_to_num(spreads) / 2
        traces = [
            go.Scatter(y=known - half, line=edge, **lines),
            go.Scatter(y=known + half, line=edge, fill="tonexty", fillcolor="rgba(123, 135, 148, 0.2)", **lines),
            go.Scatter(y=known, line={"color": GREY, "width": 1, "shape": "hv"}, name="recorded", **lines),
        ]
        several = len(run.agent_names) > 1
        for account, (side, (verb, symbol, shade)) in product(np.unique(fills["account"]).tolist(), SIDES.items()):
            own, who = chosen(fills, (fills["side"] == side) & (fills["account"] == account)), account - FIRST_AGENT
            name, shade = (f"{plain(run.agent_names[who])} {verb}", colour(who)) if several else (verb, shade)
            marker = {
                "symbol": np.where(own["made"], symbol, f"{symbol}-open"),
                "color": shade,
                "size": 7,
                "opacity": 0.8,
            }
            text = [f"{abs(size):g} contracts" for size in own["bought"]]
            points = {"x": run.dates(own["time"]), "y": own["probability"], "text": text}
            traces.append(go.Scatter(mode="markers", marker=marker, name=name, legendgroup=name, **points))
        return traces

    def _on_one_contract(self, number: int) -> tuple[int, Table]:
        """The last of two outcomes, or else the one with the most fills."""
        fills, arity = chosen(self.fills, self.fills["number"] == number), int(self.run.trees.arities[number])
        outcome = self._outcome(number)
        other = fills["outcome"] != outcome
        fills |= {"side": np.where(other, -fills["side"], fills["side"]), "made": fills["kind"] == MADE}
        fills["probability"] = np.where(other, 1 - fills["probability"], fills["probability"])
        fills = fills if arity == 2 else chosen(fills, ~other)
        kept = thinned(len(fills["time"]), MOST_FILLS)
        return int(self.run.trees.first_ids[number]) + arity + outcome, chosen(fills, kept)

    def _outcome(self, number: int) -> int:
        if self.run.trees.arities[number] == 2:
            return 1
        return int(np.bincount(self.fills["outcome"][self.fills["number"] == number], minlength=1).argmax())

    def _title(self, number: int, width: int) -> str:
        return f"{self._label(number, width - 16)} ({self._end(number)})"

    def _end(self, number: int) -> str:
        fills, outcome = self.run.from_fills, self._outcome(number)
        paid = fills.payouts[fills.slots(np.array(number), np.array([outcome, self.run.trees.arities[number]]))]
        if not fills.resolved[number] or paid[1]:
            return "void" if paid[1] else "no result"
        return f"{self.listings['outcomes'][number][outcome][:20]} paid {paid[0]:g}"

    def _label(self, number: int, width: int) -> str:
        """Its text, unless another question has the same."""
        text: str = self.listings["text"][number]
        text = text if text and self._texts[text] == 1 else self.listings["question"][number]
        return text if len(text) <= width else f"{text[: width // 2]}\N{HORIZONTAL ELLIPSIS}{text[-width // 2 + 1 :]}"


def _busy_part(times: Integers, opens: int, ends: int, reach: int = 1) -> Span | None:
    """Where most of many fills come in a small part of the time, as during a match, that part.

    It takes in the first fills and the end too, unless they are more than `reach` times its length away.
    """
    if len(times) < FEWEST_BUSY:
        return None
    first, last = int(times[len(times) // 8]), int(times[-1])
    if (length := last - first) >= (ends - opens) / 5:
        return None
    first, last = (
        int(times[times.searchsorted(first - reach * length)]),
        ends if ends - last <= reach * length else last,
    )
    margin = (last - first) // 20 + TIME_A_STEP
    return first - margin, last + margin


def _points(span: Span | None) -> Integers:
    return np.empty(0, np.int64) if span is None else np.linspace(*span, POINTS_A_PANEL).astype(np.int64)
