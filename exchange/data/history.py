"""Venues' exports of their price histories, as bids and asks on a market's outcomes."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from ..errors import SettingError, suggest
from ..theory.layout import Floats, Integers
from .column import Column, plain
from .prices import Quotes, from_closes, from_sides, read_prices
from .table import Table, read_table
from .times import DateOrder, Times, read_times

Format = Literal["iowa", "kalshi", "polymarket", "predictit"]
HEADINGS = {  # the time comes first
    "iowa": ["Date", "Contract", "LastPrice", "Units"],
    "predictit": ["Date", "ContractName", "CloseSharePrice", "TradeVolume"],
    "kalshi": ["timestamp", "bid_close", "ask_close"],
    "polymarket": ["Date (UTC)", "*"],
}


class History(NamedTuple):
    times: Times  # rising
    quotes: Quotes  # by outcome and time


def read_history(
    path: Path,
    format: Format,
    outcomes: Sequence[str],
    rest: str | None,
    dates: DateOrder | None,
    decimal: str | None,
    sheet: str | None,
) -> History:
    """`rest` is the outcome that stands for everything that the others do not."""
    if rest is not None and rest not in outcomes:
        raise SettingError("rest", f"not one of the market's outcomes; {suggest(rest, outcomes)}")
    table = read_table(path, HEADINGS[format], decimal, sheet)
    clock, *columns = (table.columns.get(plain(name)) for name in HEADINGS[format])
    assert clock is not None
    stamps = read_times(clock, dates)
    clock.refuse(np.isnan(stamps.values), "is no time")
    times, moments = np.unique(stamps.values, return_inverse=True)
    if format in ("iowa", "predictit"):
        names, quotes = _one_row_a_contract(moments, *filter(None, columns))
        return History(Times(times, stamps.are_dates), _for_market(quotes, names, outcomes, rest))
    _refuse_repeats(moments, clock)
    if format == "kalshi":
        quotes = _candles(table, outcomes, rest)
    else:
        contracts = [each for key, each in table.columns.items() if not key.endswith("(utc)")]
        closes = np.array([_closes(each) for each in contracts]).reshape(-1, len(moments))
        quotes = _for_market(from_closes(closes), [each.name for each in contracts], outcomes, rest)
    return History(Times(times, stamps.are_dates), Quotes(*(side[:, np.argsort(moments)] for side in quotes)))


def _closes(column: Column) -> Floats:
    """A close of 0 is no offer to give a contract away."""
    closes = read_prices(column, "probability")
    return np.where(closes > 0, closes, np.nan)


def _candles(table: Table, outcomes: Sequence[str], rest: str | None) -> Quotes:
    if len(outcomes) != 2 or rest is None:
        raise SettingError(
            "rest", "a Kalshi file has one contract, so give the market two outcomes and name its No here"
        )
    bids, asks = (read_prices(table[name], "cents")[None] for name in ("bid_close", "ask_close"))
    if 0 < np.nan_to_num(asks).max() < 0.01:
        raise table["ask_close"].error(0, "no price is 1 or more, so these are not cents, as Kalshi's export has")
    quotes = from_sides(bids, np.where(asks > 0, asks, np.nan), table["bid_close"])
    return quotes if rest == outcomes[1] else Quotes(quotes.bids[::-1], quotes.asks[::-1])


def _one_row_a_contract(moments: Integers, contract: Column, close: Column, volume: Column) -> tuple[list[str], Quotes]:
    """A contract that did not trade has no quote that day, though its last price counts in the day's sum."""
    keys, firsts, codes = np.unique(contract.map(plain), return_index=True, return_inverse=True)
    contract.refuse(keys[codes] == "", "names no contract")
    _refuse_repeats(moments * len(keys) + codes, contract)
    closes, traded = np.full((len(keys), moments.max() + 1), np.nan), np.zeros((len(keys), moments.max() + 1), bool)
    closes[codes, moments] = _closes(close)
    traded[codes, moments] = volume.numbers(np.sign) != 0
    bids, asks = from_closes(closes)
    return [contract.text(row) for row in firsts], Quotes(np.where(traded, bids, 0), np.where(traded, asks, 1))


def _refuse_repeats(keys: Integers, column: Column) -> None:
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    column.refuse(repeated, "has an earlier row for the same time")


def _for_market(quotes: Quotes, names: list[str], outcomes: Sequence[str], rest: str | None) -> Quotes:
    places = {plain(name): index for index, name in enumerate(names)}
    for outcome in outcomes:
        if outcome != rest and plain(outcome) not in places:
            raise SettingError("path", f"the file has no contract {outcome!r}; {suggest(outcome, names)}")
    chosen = [-1 if outcome == rest else places[plain(outcome)] for outcome in outcomes]
    if rest is None and (left := [name for index, name in enumerate(names) if index not in chosen]):
        raise SettingError("rest", f"the market lacks the file's {left[0]!r}; add it, or name an outcome for the rest")
    bids, asks = (np.pad(side, ((0, 1), (0, 0)), constant_values=none) for none, side in enumerate(quotes))
    return Quotes(bids[chosen], asks[chosen])
