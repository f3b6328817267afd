"""The sections of a run's report that are about its agents: who gained and lost, how, and what they held."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from ..arrays import Integers
from ..figures.page import headed
from ..figures.style import MOST_POINTS, colour, figure, line, plain
from ..results.tables import RunTables
from ..results.traders import PARTS, Traders
from .shared import ENDOWED, MOST_LINES, PROFIT_PARTS, Report, profit_parts, step_axis

MOST_AGENTS = 30
DIGITS = 8  # beyond these, a sum has only the errors of rounding
FEWEST_SPREAD = 20  # accounts, for a histogram
BINS = 41


def add_traders(report: Report, run: RunTables, traders: Traders) -> None:
    """The accounts of one table in the scenario count as one agent."""
    accounts = pd.DataFrame({key: run.accounts_by_id()[key] for key in ("account", "profit")}).assign(
        agent=run.groups()
    )
    hidden = accounts["agent"].isin(accounts["agent"][accounts["account"].isin([*run.rescaled, "(sponsor)"])])
    if not run.rescaled and accounts["agent"][~hidden].nunique() == 1:  # they have only each other to trade with
        accounts["agent"] = accounts["account"]
    totals = accounts[~hidden].groupby("agent")["profit"].agg(accounts="size", profit="sum")
    note = " Rescaled sceptics and their forecasters are left out, since their stakes are arbitrary." * bool(
        run.rescaled
    )
    if totals.empty:
        arbitrary = "No profit is shown. These sceptics' stakes are arbitrary, so only their evidence has a meaning."
        report.add("Profit", arbitrary if note else "There are no agents.")
        return
    shown = totals.loc[totals["profit"].abs().nlargest(MOST_AGENTS).index].sort_values("profit", ascending=False)
    note += f" These are the {MOST_AGENTS} that gained or lost the most." * (len(totals) > MOST_AGENTS)
    owners = shown.index.get_indexer(pd.Index(accounts["agent"]))
    table = pd.DataFrame({"agent": shown.index, "accounts": shown["accounts"].to_numpy(), **traders.measures(owners)})
    together = table["accounts"] > 1
    table["agent"] = table["agent"].mask(together, table["agent"] + table["accounts"].map(" ({:,} together)".format))
    profit, held = _over_time(run, traders, owners, table)
    parts, explained = [*PARTS, "profit"], PROFIT_PARTS
    if (endowed := traders.endowed(owners)).any():
        table = table.assign(inventory=table["inventory"] - endowed, **{ENDOWED: endowed})
        parts.insert(-1, ENDOWED)
        note += " It includes what starting holdings gained."
        explained += " Starting holdings is what those would have gained with no trading."
    money = {key: table[key].map("{:z,.2f}".format) for key in parts}
    if traders.at_worst(owners).any():
        note += " The summary and the table below count positions that are still open at their worst."
    text = f"Profit so far, with open positions at the forecast or else at the market's price.{note}"
    report.add("Profit", text, wealth=profit)
    report.add(
        "Where the profit came from",
        explained,
        headed(table[["agent"]].assign(**money)),
        profit_parts=profit_parts(list(table["agent"]), table.round(DIGITS)),
    )
    if (members := _members(accounts.assign(agent=run.groups())[~hidden])).data:
        text = "How many members of each large group ended with each profit. The scale is logarithmic."
        report.add("Profit by member", text, members=members)
    text = (
        "The chart counts contracts held, long or short, at each step's close. Drawdown is the largest fall in profit "
        "from an earlier peak. The fill rate is the share of the quantity ordered that traded."
    )
    if together.any():
        text += " Accounts that are taken together count as one, so their opposite positions and gains cancel."
    report.add("Positions and fills", text, headed(table.drop(columns=["accounts", *parts]).round(4)), inventory=held)


def _members(accounts: pd.DataFrame) -> go.Figure:
    chart = figure("profit", "accounts", showlegend=True, height=300, barmode="overlay", yaxis_type="log")
    groups = accounts["profit"].round(DIGITS).groupby(accounts["agent"])
    large = groups.size().loc[lambda sizes: (sizes >= FEWEST_SPREAD) & (groups.max() > groups.min())]
    for index, name in enumerate(large.nlargest(MOST_LINES).index):
        counts, edges = np.histogram(groups.get_group(name), BINS)
        bars = {"x": (edges[:-1] + edges[1:]) / 2, "y": counts, "width": np.diff(edges)}
        chart.add_bar(name=plain(name), marker_color=colour(index), opacity=0.7, **bars)
    return chart.update_yaxes(dtick=1)


def _over_time(run: RunTables, traders: Traders, owners: Integers, table: pd.DataFrame) -> tuple[go.Figure, go.Figure]:
    every = None if run.steps <= MOST_POINTS else -(-run.steps // (MOST_POINTS - 1))
    blocks, charts = list(traders.wealth(owners, every)), []
    steps = np.append(np.arange(1, sum(len(each.moments) for each in blocks)) * (every or 1), run.steps)
    drawn = np.sort(table["profit"].abs().nlargest(MOST_LINES).index)
    for key, title in ("profit", "profit"), ("held", "contracts held"):
        (x, name), values = step_axis(run, steps), np.concatenate([getattr(each, key) for each in blocks])
        charts.append(chart := figure(name, title, showlegend=True, height=340))
        for index, owner in enumerate(drawn):
            line(chart, x, values[:, owner].round(DIGITS), table["agent"][owner], colour(index))
    return charts[0], charts[1]
