"""Turns a user's table into forecasts in time order, with their outcomes."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import InputError, suggest
from ..theory.layout import Floats, Integers
from .column import MISSING, Column, find_label, plain
from .options import Options
from .outcomes import read_payoffs
from .prices import Quotes, from_closes, from_sides, mirrored, read_prices, with_implied_bids
from .table import Table
from .times import DAY, Times, has_clock, off_utc, read_times

LEAD_UNITS = {"hours": DAY / 24, "days": DAY, "weeks": 7 * DAY}


@dataclass
class Forecasts:
    """The last axis of each array runs over the forecasts, oldest first."""

    table: Table
    names: list[str]  # of the outcomes. With one column of forecasts, the first is the one that is forecast
    rows: Integers  # in the table
    times: Times
    quotes: Quotes
    payoffs: Floats
    belief: Floats | None
    events: Integers | None
    resolved: Floats | None  # the outcome is known at any later time than this
    open_rows: int
    notes: list[str] = field(default_factory=list)


def read_forecasts(table: Table, options: Options) -> Forecasts:
    table = _filtered(table, options.where)
    origin, notes = table.origin, list[str]()
    quotes, names = _quotes(table, options, notes)
    rows = np.arange(quotes.asks.shape[1]) % len(origin.lines)
    given = ((quotes.bids > 0) | (quotes.asks < 1)).any(axis=0)
    stamps = read_times(table[options.time], options.dates) if options.time else Times(rows.astype(np.float64), False)
    times = stamps.values[rows]
    if options.time:
        table[options.time].refuse(np.isin(np.arange(len(origin.lines)), rows[np.isnan(times) & given]), "is no time")
        _refuse_unordered_days(table[options.time], stamps)
    payoffs = read_payoffs(table, options, names)
    if ties := int(((payoffs > 0) & (payoffs < 1)).any(axis=0).sum()):
        notes.append(f"{count(ties, 'row')} had a tie, which settled at its fraction.")
    events = resolved = None
    keep = given.copy()
    if options.event or options.leads:
        events = _events(table[options.event], given) if options.event else np.arange(len(origin.lines))
        payoffs = np.array([_one_for_each_event(each, events, table[options.outcome[0]]) for each in payoffs])
        resolved = _resolution(table, options, stamps, events)[rows]
        events = events[rows]
        if options.leads:
            times = times - _leads(table, options, stamps).repeat(len(origin.lines))
        keep &= ~(times > resolved)
        if late := int((given & ~keep).sum()):
            notes.append(f"{count(late, 'forecast')} made after the event was resolved had no bet.")
    payoffs = payoffs[:, rows]
    is_open = np.isnan(payoffs[0]) & keep
    if events is None:
        keep &= ~is_open
    if blank := int((~given).sum()):
        notes.append(f"{count(blank, 'empty forecast')} had no bet.")
    if not keep.any():
        raise InputError(f"{origin.name}: no row has both a forecast and an outcome")
    order = np.flatnonzero(keep)
    order = order[np.argsort(times[order], kind="stable")]

    def ordered(values: Any) -> Any:
        return None if values is None else values.take(order, axis=-1)

    found = Forecasts(
        table=table,
        names=names,
        rows=ordered(rows),
        times=Times(ordered(times), stamps.are_dates),
        quotes=Quotes(*map(ordered, quotes)),
        payoffs=ordered(payoffs),
        belief=ordered(_belief(table, options)),
        events=ordered(events),
        resolved=ordered(resolved),
        open_rows=int(is_open.sum()),
        notes=notes,
    )
    _refuse_rival_revisions(found)
    return found


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _filtered(table: Table, where: dict[str, str]) -> Table:
    for name, wanted in where.items():
        codes, texts = table[name].distinct()
        fits = np.array([find_label(text, [wanted], table.origin.decimal) is not None for text in texts])
        if not fits.any():
            raise InputError(f"{table.origin.name}: no row has {wanted!r} in column {name!r}; {suggest(wanted, texts)}")
        table = table.take(np.flatnonzero(fits[codes]))
    return table


def _prices(columns: list[Column], options: Options) -> Floats:
    prices = np.array([read_prices(column, options.scale) for column in columns])
    if options.scale in ("percent", "cents") and 0 < np.nan_to_num(prices).max() <= 0.01:
        # A spreadsheet shows 0.3 as 30%. Read as 0.3%, it would convict any forecaster.
        origin, row = columns[0].origin, int(np.nan_to_num(prices[0]).argmax())
        if not columns[0].text(row).endswith(("%", "¢")):
            advice = f"leave out {origin.spell('scale')} if they are probabilities, or else write them with % signs"
            raise columns[0].error(row, f"no value is above 1, so these may not be {options.scale}; {advice}")
    return prices


def _quotes(table: Table, options: Options, notes: list[str]) -> tuple[Quotes, list[str]]:
    headings = options.forecast or options.ask
    columns = table.matching(options.leads) if options.leads else [table[name] for name in headings]
    names = options.labels or [column.name for column in columns]
    if options.width == 1:
        names = [names[0], f"not {names[0]}"] if options.labels else ["yes", "no"]
    prices = _prices(columns, options)
    if options.bid:
        bids = np.array([read_prices(table[name], options.scale) for name in options.bid])
        return with_implied_bids(from_sides(bids, prices, columns[0])), names
    if options.width == 1:
        yes = prices.reshape(1, -1)
        if options.scale == "odds":
            notes.append("Odds on one outcome are an ask only, so the sceptic could back it and could not lay it.")
        return from_sides(0 * yes if options.scale == "odds" else yes, yes, columns[0]), names
    totals = prices.sum(axis=0)
    if over := int((totals > 1 + 1e-6).sum()):
        notes.append(f"In {count(over, 'row')} the prices sum to more than 1, and the excess was taken as a spread.")
    if under := int((totals < 1 - 1e-6).sum()):
        notes.append(f"In {count(under, 'row')} the prices sum to less than 1, and the gap was taken as a spread.")
    return with_implied_bids(from_closes(prices)), names


def _belief(table: Table, options: Options) -> Floats | None:
    if not options.belief:
        return None
    scale = options.belief_scale or options.scale
    belief = np.array([read_prices(table[name], scale, "belief_scale") for name in options.belief])
    if len(belief) == 1:
        return mirrored(belief)
    totals = belief.sum(axis=0)
    table[options.belief[0]].refuse(totals == 0, "is in a row whose beliefs are all 0")
    return np.asarray(belief / totals)


def _events(column: Column, given: Any) -> Integers:
    codes, texts = column.distinct()
    names = [plain(text) for text in texts]
    column.refuse(np.array([not name for name in names])[codes] & given, "names no event")
    numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
    return np.array([numbers[name] for name in names])[codes]


def _one_for_each_event(values: Floats, events: Integers, column: Column) -> Floats:
    """A value given in any of an event's rows holds for all of them."""
    known = np.flatnonzero(~np.isnan(values))[::-1]
    source = np.full(events.max() + 1, -1)
    source[events[known]] = known
    shared = np.append(values, np.nan)[source][events]
    if (wrong := abs(values - shared) > 0).any():
        earlier = source[events[wrong.argmax()]]
        column.refuse(wrong, f"differs from {column.text(earlier)!r} at {column.origin.place(earlier)}, the same event")
    return shared


def _resolution(table: Table, options: Options, stamps: Times, events: Integers) -> Floats:
    """A date with no time of day means the end of that day, and no date means the end of the file."""
    ends = stamps if options.leads else Times(np.full(len(events), np.nan), stamps.are_dates)
    if options.resolved:
        column = table[options.resolved]
        ends = read_times(column, options.dates)
        if ends.are_dates != stamps.are_dates:
            given = column.map(lambda cell: plain(cell) not in MISSING)
            column.refuse(
                given, f"is not of the same kind as the times in {options.time!r}: both dates, or both numbers"
            )
        ends = Times(_one_for_each_event(ends.values, events, column), ends.are_dates)
    values = ends.values
    if ends.are_dates and (name := options.resolved or (options.leads and options.time)) and options.time:
        zoned = off_utc(table[name])
        whole_days = (values % DAY == 0) & ~np.isin(events, events[zoned])
        if off_utc(table[options.time]).any():  # then the day could end before or after any of them
            table[name].refuse(whole_days, f"needs a time of day and a zone, as the times in {options.time!r} have")
        values = values + (DAY - 1) * whole_days
    return np.where(np.isnan(values), np.inf, values)


def _leads(table: Table, options: Options, stamps: Times) -> Floats:
    """How long before the row's time each column's forecasts were made, from the number in its heading."""
    assert options.leads is not None
    origin, leads = table.origin, list[tuple[float, float]]()
    for column in table.matching(options.leads):
        numbers = re.findall(r"\d+(?:\.\d+)?", column.name)
        if len(numbers) != 1 or float(numbers[0]) in [number for number, _ in leads]:
            raise InputError(f"{origin.name}: the heading {column.name!r} needs one number, a lead of its own")
        units = [unit for unit in LEAD_UNITS if unit[:-1] in plain(column.name)]
        if options.lead_unit and units not in ([], [options.lead_unit]):
            raise InputError(f"{origin.name}: the heading {column.name!r} contradicts {origin.spell('lead_unit')}")
        units = [options.lead_unit] if options.lead_unit else units
        if stamps.are_dates and len(units) != 1:
            advice = f"set {origin.spell('lead_unit')} to hours, days or weeks"
            raise InputError(f"{origin.name}: the heading {column.name!r} does not give the lead's unit; {advice}")
        leads.append((float(numbers[0]), LEAD_UNITS[units[0]] if stamps.are_dates else 1.0))
    if options.time and not stamps.are_dates:
        table[options.time].refuse(stamps.values > 1e7, "cannot have a lead taken from it; write dates like 2024-01-31")
    return np.array([number * unit for number, unit in leads])


def _refuse_unordered_days(column: Column, stamps: Times) -> None:
    if stamps.are_dates and (timed := has_clock(column)).any() and not timed.all():
        days = stamps.values // DAY
        unordered = ~timed & np.isin(days, days[timed])
        column.refuse(unordered, "has no time of day, though another row of that day has, so their order is unknown")


def _refuse_rival_revisions(found: Forecasts) -> None:
    if found.events is None:
        return
    order = np.argsort(found.events, kind="stable")
    twice = np.flatnonzero((np.diff(found.events[order]) == 0) & (np.diff(found.times.values[order]) == 0))
    if len(twice):
        origin, (first, second) = found.table.origin, found.rows[order[twice[0] : twice[0] + 2]]
        advice = f"if the file holds several forecasters, choose one with {origin.spell('where')}"
        raise origin.error(second, f"{origin.place(first)} has the same event and time; {advice}")
