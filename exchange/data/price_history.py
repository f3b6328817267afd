"""Venues' exports of their price histories, as bids and asks on a market's outcomes."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..errors import InputError, SettingError, suggest
from .column import Column, plain
from .prices import Quotes, Scale, from_closes, from_sides, read_prices
from .table import Table, read_table
from .times import DateOrder, Times, read_times

Format = Literal["iowa", "kalshi", "polymarket", "predictit"]
Where = Mapping[str, Sequence[str]]  # by heading, the value or values of the rows to keep
HEADINGS = {  # the time comes first
    "iowa": ["Date", "Contract", "LastPrice", "Units"],
    "predictit": ["Date", "ContractName", "CloseSharePrice", "TradeVolume"],
    "kalshi": ["timestamp", "bid_close", "ask_close"],
    "polymarket": ["Date (UTC)"],
}
OLDER_PREDICTIT = ["Date", "LongName", "Close", "Volume"]
NAMES_A_MARKET = r".*(ticker|symbol|slug|market|contract|question|event|series|token|asset|condition)[ _]?(id|name)?"


class PriceHistory(NamedTuple):
    times: Times  # rising
    quotes: Quotes  # by outcome and time
    closes: Floats | None  # likewise, with NaN for none, if the file has past trades and no offers


def read_history(
    path: Path,
    format: Format,
    outcomes: Sequence[str],
    rest: str | None,
    where: Where,
    scale: Scale | None,
    dates: DateOrder | None,
    decimal: str | None,
    sheet: str | None,
) -> PriceHistory:
    """`rest` is the outcome that stands for everything that the others do not."""
    if rest is not None and rest not in outcomes:
        raise SettingError("rest", f"not one of the market's outcomes; {suggest(rest, outcomes)}")
    table, headings = _read(path, format, decimal, sheet)
    table = _select(table, where)
    clock, *columns = (table[name] for name in headings)
    known = {plain(name) for name in (*headings, *where)}
    others = [each for key, each in table.columns.items() if key not in known and not key.endswith("(utc)")]
    if format != "polymarket":
        _refuse_other_markets(others, None if format == "kalshi" else columns[0])
    stamps = read_times(clock, dates)
    if format == "polymarket" and "Timestamp (UTC)" in table:  # in seconds, where two rows can share a minute
        seconds = table["Timestamp (UTC)"].numbers() * 1e6
        stamps = Times(np.where(abs(seconds - stamps.values) < 60e6, seconds, stamps.values), stamps.are_dates)
    clock.refuse(np.isnan(stamps.values), "is no time")
    values, moments = np.unique(stamps.values, return_inverse=True)
    times, order = Times(values, stamps.are_dates), np.argsort(moments)
    if format in ("kalshi", "polymarket"):
        _refuse_repeats(moments, clock)
    if format == "kalshi":
        return PriceHistory(times, Quotes(*(side[:, order] for side in _candles(columns, outcomes, rest, scale))), None)
    if format == "polymarket":
        names = [each.name for each in others]
        closes = np.array([_closes(each, scale) for each in others]).reshape(-1, len(moments))[:, order]
        traded = ~np.isnan(closes)
    else:
        names, closes, traded = _one_row_a_contract(moments, scale, *columns)
    return PriceHistory(times, *_for_market(closes, traded, _places(names, outcomes, rest)))


def _read(path: Path, format: Format, decimal: str | None, sheet: str | None) -> tuple[Table, list[str]]:
    """Every column, and the headings of those that the format needs."""
    if format == "predictit":
        with suppress(InputError):
            return read_table(path, [*OLDER_PREDICTIT, "*"], decimal, sheet), OLDER_PREDICTIT
    return read_table(path, [*HEADINGS[format], "*"], decimal, sheet), HEADINGS[format]


def _select(table: Table, where: Where) -> Table:
    for heading, wanted in where.items():
        if plain(heading) not in table.columns:
            raise SettingError("where", f"the file has no column {heading!r}; {suggest(heading, table.columns)}")
        column, values = table[heading], [wanted] if isinstance(wanted, str) else wanted
        cells = column.map(plain)
        column.refuse(cells == "", "does not say whose row this is")
        for value in values or [""]:
            if plain(value) not in cells:
                raise SettingError("where", f"no row has {heading} {value!r}; {suggest(value, column.distinct()[1])}")
        table = table.take(np.flatnonzero(np.isin(cells, [plain(value) for value in values])))
    return table


def _refuse_other_markets(columns: list[Column], contract: Column | None) -> None:
    """A column may tell markets apart if its heading says so, or if it holds a few labels that recur."""
    for column in columns:
        heading, cells = plain(column.name), column.map(plain)
        labels = np.unique(cells[cells != ""])
        if len(labels) < 2:
            continue
        if contract and "market" not in heading and np.array_equal(column.distinct()[0], contract.distinct()[0]):
            continue  # another name for each contract
        worded = all(re.search(r"[^\W\d_]{2}|^[^\W\d_]", label) for label in labels) and "" not in cells
        recurring = len(labels) < len(cells) and (worded or heading == "id")
        if recurring or re.fullmatch(NAMES_A_MARKET, heading):
            first = column.text(int((cells != "").argmax()))
            choice = f'where = {{ "{column.name}" = "{first}" }}'
            column.refuse(
                (cells != "") & (cells != plain(first)),
                f"may be another market than {first!r}; set `{choice}` to replay one, or list there the values that "
                "are all one market",
            )


def _closes(column: Column, scale: Scale | None) -> Floats:
    """A close of 0 is no offer to give a contract away."""
    closes = read_prices(column, scale or "probability")
    return np.where(closes > 0, closes, np.nan)


def _candles(sides: list[Column], outcomes: Sequence[str], rest: str | None, scale: Scale | None) -> Quotes:
    if len(outcomes) != 2 or rest is None:
        raise SettingError(
            "rest", "a Kalshi file has one contract, so give the market two outcomes and name its No here"
        )
    scale = scale or _cents_or_dollars(sides)
    bids, asks = (read_prices(side, scale)[None] for side in sides)
    quotes = from_sides(bids, np.where(asks > 0, asks, np.nan), sides[0])
    return quotes if rest == outcomes[1] else Quotes(quotes.bids[::-1], quotes.asks[::-1])


def _cents_or_dollars(sides: list[Column]) -> Scale:
    """Prices above 1 show cents, and those between 0 and 1 show dollars. A cell with a sign speaks for itself."""
    bare = [side.without(r".*[%¢$].*")[0].numbers() for side in sides]
    cents = any((values > 1).any() for values in bare)
    dollars = any(((values > 0) & (values < 1)).any() for values in bare)
    if cents == dollars:
        why = "other prices are above 1" if cents else "no other price shows which"
        advice = 'write all prices in one unit, and set `scale` to "cents", or to "probability" for dollars'
        for side, values in zip(sides, bare, strict=True):
            doubtful = (values > 0) & (values < 1) if cents else values == 1
            side.refuse(doubtful, f"may be cents or dollars, as {why}; {advice}")
    return "cents" if cents else "probability"


def _one_row_a_contract(
    moments: Integers, scale: Scale | None, contract: Column, close: Column, volume: Column
) -> tuple[list[str], Floats, NDArray[np.bool_]]:
    """The contracts' names, their closes, and whether they traded."""
    keys, firsts, codes = np.unique(contract.map(plain), return_index=True, return_inverse=True)
    contract.refuse(keys[codes] == "", "names no contract")
    _refuse_repeats(moments * len(keys) + codes, contract)
    closes, traded = np.full((len(keys), moments.max() + 1), np.nan), np.zeros((len(keys), moments.max() + 1), bool)
    closes[codes, moments] = _closes(close, scale)
    signs = volume.numbers(np.sign)
    volume.refuse(np.isnan(signs) & ~np.isnan(closes[codes, moments]), "is no volume; write 0 for a day with no trade")
    traded[codes, moments] = signs != 0
    return [contract.text(row) for row in firsts], closes, traded


def _refuse_repeats(keys: Integers, column: Column) -> None:
    repeated = np.ones(len(keys), bool)
    repeated[np.unique(keys, return_index=True)[1]] = False
    column.refuse(repeated, "has an earlier row for the same time")


def _places(names: list[str], outcomes: Sequence[str], rest: str | None) -> list[int]:
    """Each outcome's index among the file's contracts, and -1 for the rest."""
    places = {plain(name): index for index, name in enumerate(names)}
    if len(names) == 1 and not places.keys() & {"no", *map(plain, outcomes)}:
        places["yes"] = 0  # a lone contract is named after its question
    for outcome in outcomes:
        if outcome != rest and plain(outcome) not in places:
            raise SettingError("path", f"the file has no contract {outcome!r}; {suggest(outcome, names)}")
    chosen = [-1 if outcome == rest else places[plain(outcome)] for outcome in outcomes]
    if rest is None and (left := [name for index, name in enumerate(names) if index not in chosen]):
        raise SettingError("rest", f"the market lacks the file's {left[0]!r}; add it, or name an outcome for the rest")
    return chosen


def _for_market(closes: Floats, traded: NDArray[np.bool_], chosen: list[int]) -> tuple[Quotes, Floats]:
    """A contract that did not trade has no quote that day, though its last price counts in the day's sum."""
    shortfall = (1 - np.nansum(closes, axis=0)).clip(min=0) * (-1 in chosen)  # it belongs to the rest, if there is one
    bids, asks = from_closes(np.vstack([closes, shortfall]))
    traded = np.pad(traded & ~np.isnan(closes), ((0, 1), (0, 0)))[chosen]
    bids, asks = np.where(traded, bids[chosen], 0), np.where(traded, asks[chosen], 1)
    if len(chosen) == 2 and -1 in chosen:
        no = chosen.index(-1)
        bids[no], asks[no] = 1 - asks[1 - no], 1 - bids[1 - no]
    return Quotes(bids, asks), np.where(traded, closes[chosen], np.nan)
