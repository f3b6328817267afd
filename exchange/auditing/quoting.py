"""Reads the forecasts in a table as bids and asks, and allows for their rounding."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..data.column import Column
from ..data.prices import Quotes, from_closes, from_sides, mirrored, read_prices, with_implied_bids
from ..data.table import Table
from ..words import count
from .options import Options

GRIDS = (0.1, 0.05, 0.01, 1e-3, 1e-4, 1e-5, 1e-6)
LONG_SHOT, NOISE = 0.02, 0.002
MOST_CROSSED = 0.2  # of the rows. With more, the columns are probably swapped


class Stated(NamedTuple):
    quotes: Quotes
    names: list[str]  # of the outcomes. With one column of forecasts, the first is the one that is forecast
    grid: float  # the step that the forecasts seem to be rounded to


def read_quotes(table: Table, options: Options, notes: list[str]) -> Stated:
    headings = options.forecast or options.ask
    columns = table.matching(options.leads) if options.leads else [table[name] for name in headings]
    names = options.labels or [column.name for column in columns]
    if options.width == 1:
        names = [names[0], f"not {names[0]}"] if options.labels else ["yes", "no"]
    prices = _prices(columns, options)
    if options.bid:
        bids = np.array([read_prices(table[name], options.scale) for name in options.bid])
        if 0 < (crossed := (bids > prices).any(axis=0)).mean() <= MOST_CROSSED:
            notes.append(f"{count(crossed.sum(), 'row')} with a bid above its ask counted as empty.")
            bids[:, crossed] = prices[:, crossed] = np.nan
        quotes = with_implied_bids(from_sides(bids, prices, columns[0]))
    elif options.width == 1:
        yes, ask_only = prices.reshape(1, -1), options.scale == "odds" and not options.runner
        if ask_only:
            notes.append("Odds on one outcome are an ask only, so the sceptic could back it and could not lay it.")
        quotes = from_sides(0 * yes if ask_only else yes, yes, columns[0])
    else:
        notes += unequal_sums(prices.sum(axis=0), "row")
        quotes = with_implied_bids(from_closes(prices))
    return Stated(quotes, names, _grid(prices))


def unequal_sums(totals: Floats, noun: str) -> list[str]:
    notes = []
    if over := int((totals > 1 + 1e-6).sum()):
        notes.append(f"In {count(over, noun)} the prices sum to more than 1, and the excess was taken as a spread.")
    if under := int((totals < 1 - 1e-6).sum()):
        notes.append(f"In {count(under, noun)} the prices sum to less than 1, and the gap was taken as a spread.")
    return notes


def with_rounding(quotes: Quotes, grid: float, rounding: float | None, revised: bool, notes: list[str]) -> Quotes:
    """By default a stated 0 or 1 means within half a step of it, and other numbers mean what they say.

    Revised long shots get room as well. A simulation's count of 1 in 40,000 and then 2 would double a trader's money.
    """
    if rounding is not None:
        return quotes.widened(rounding)
    certain, long_shots = quotes.asks == 0, (quotes.asks < LONG_SHOT) & revised
    room = np.maximum(certain * (grid / 2), long_shots * NOISE)
    if number := int((room == grid / 2).any(axis=0).sum()):
        notes.append(f"In {count(number, 'forecast')}, a stated 0 or 1 was taken to mean within {grid / 2:g} of it.")
    if number := int((room == NOISE).any(axis=0).sum()):
        which = f"In {count(number, 'forecast')}, a probability under {LONG_SHOT:g}"
        notes.append(f"{which} was taken to be right only to within {NOISE:g}, as a simulation's is.")
    if not room.any():
        return quotes
    spare = np.minimum(room, quotes.bids)  # what the other outcomes may gain
    asks = quotes.asks + np.where(room > 0, room, spare.sum(axis=0))
    return Quotes((quotes.bids - np.where(room > 0, room, room.sum(axis=0))).clip(min=0), asks.clip(max=1))


def read_belief(table: Table, options: Options) -> Floats | None:
    if not options.belief:
        return None
    scale = options.belief_scale or options.scale
    belief = np.array([read_prices(table[name], scale, "belief_scale") for name in options.belief])
    if len(belief) == 1:
        return mirrored(belief)
    totals = belief.sum(axis=0)
    table[options.belief[0]].refuse(totals == 0, "is in a row whose beliefs are all 0")
    return np.asarray(belief / totals)


def _prices(columns: list[Column], options: Options) -> Floats:
    prices = np.array([read_prices(column, options.scale) for column in columns])
    if options.scale in ("percent", "cents") and 0 < np.nan_to_num(prices).max() <= 0.01:
        # A spreadsheet shows 0.3 as 30%. Read as 0.3%, it would convict any forecaster.
        origin, row = columns[0].origin, int(np.nan_to_num(prices[0]).argmax())
        if not columns[0].text(row).endswith(("%", "¢")):
            advice = f"leave out {origin.spell('scale')} if they are probabilities, or else write them with % signs"
            raise columns[0].error(row, f"no value is above 1, so these may not be {options.scale}; {advice}")
    return prices


def _grid(prices: Floats) -> float:
    """The coarsest step that nine in ten of the uncertain forecasts lie on, or else the finest."""
    inner = prices[(prices > 0) & (prices < 1)]
    inner = inner[:: 1 + len(inner) // 50_000]
    fitting = (step for step in GRIDS if (abs(inner / step - (inner / step).round()) < 1e-4).sum() >= 0.9 * len(inner))
    return next(fitting, GRIDS[-1])
