"""The `exchange backtest` command."""

from pathlib import Path
from typing import Annotated

import typer

from .options import AsJson, Seed, Several, Text, option, overrides, pairs
from .outcome import print_run
from .stopping import stopping, whole_or_nothing

OWN = ("data", "agent", "settings", "out", "as_json", "where")


def backtest(
    data: Annotated[list[str], typer.Argument(help="Recorded files, folders or patterns; or the word sample.")],
    agent: Annotated[list[str], option("FILE:CLASS", "Your agent, or a built-in kind. Repeat it for several.")],
    venue: Annotated[Text, option("NAME", "Whose fees and ticks apply; by default, that of the files' format.")] = None,
    cash: Annotated[float, option("AMOUNT", "The agent's bankroll, for all the questions.")] = 1000,
    latency: Annotated[str, option("TIME", "How long its orders and cancels take to arrive.")] = "100ms",
    every: Annotated[Text, option("TIME", "Wake it this often, as in 1s, and not at each update.")] = None,
    settings: Annotated[
        Several, typer.Option("--set", metavar="KEY=VALUE", help="One of the agent's keys, or a scenario's.")
    ] = None,
    outcomes: Annotated[Text, option("FILE", "A table of results: the question, result, and perhaps the time.")] = None,
    queue: Annotated[Text, option("RULE", "Where withdrawn size leaves from: cautious or proportional.")] = None,
    spread: Annotated[float | None, option("S", "The usual ask less bid, where only trades were recorded.")] = None,
    max_age: Annotated[
        Text, option("TIME", "For how long a quote or a trade can be traded on; by default 1min.")
    ] = None,
    tried: Annotated[int, option("K", "How many settings you have tried, which divides the e-value.")] = 1,
    reruns: Annotated[bool, typer.Option(help="Play it again with more latency, and the other queue rule.")] = True,
    time: Annotated[Text, option("COL", "In a table of your own: the times.")] = None,
    question: Annotated[Text, option("COL", "What names each row's question.")] = None,
    outcome: Annotated[Text, option("COL", "What names the contract, if each outcome has a book.")] = None,
    bid: Annotated[Text, option("COL", "The best bids, or lists of bids.")] = None,
    ask: Annotated[Text, option("COL", "The best asks, or lists of asks.")] = None,
    bid_size: Annotated[Text, option("COL", "The contracts at the bid.")] = None,
    ask_size: Annotated[Text, option("COL", "The contracts at the ask.")] = None,
    price: Annotated[Text, option("COL", "Traded prices.")] = None,
    quantity: Annotated[Text, option("COL", "Contracts traded.")] = None,
    side: Annotated[Text, option("COL", "Trades' sides: bid or ask for the maker, buy or sell for the taker.")] = None,
    scale: Annotated[Text, option("NAME", "The unit of prices: probability, percent, cents or odds.")] = None,
    time_unit: Annotated[Text, option("UNIT", "s, ms, us or ns, where times are numbers.")] = None,
    period: Annotated[Text, option("TIME", "The length of candles that are stamped at their start.")] = None,
    no_levels: Annotated[Text, option("SIDE", "no or yes: whose prices Kalshi's No levels are in.")] = None,
    where: Annotated[Several, option("COL=VALUE", "Use only these rows. Repeatable.")] = None,
    dates: Annotated[Text, option("ORDER", "dmy, mdy or ymd, where dates are ambiguous.")] = None,
    decimal: Annotated[Text, option("MARK", "'.' or ',', where numbers are ambiguous.")] = None,
    sheet: Annotated[Text, option("NAME", "The sheet of a workbook.")] = None,
    seed: Seed = None,
    out: Annotated[Path | None, option("DIR", "Write the tables to this new folder, for exchange report.")] = None,
    as_json: AsJson = False,
) -> None:
    """Trade your agent in a recorded market, and say whether its profit is luck."""
    given = {key: value for key, value in locals().items() if key not in OWN}
    with stopping(whole_or_nothing(out, "run.json")):
        from ..results import backtesting

        given |= {"set": overrides(settings), "where": pairs("--where", where, "ticker=AAA"), "spelling": "--{}"}
        print_run(lambda: backtesting.backtest(data, agent, out=out, **given), as_json)
