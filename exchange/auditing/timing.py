"""When each forecast was made, when its outcome was known, and whether that was due by the end of the file."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..arrays import Floats, Integers
from ..data.column import Column, Origin, plain
from ..data.table import Table
from ..data.times import DAY, Times, has_clock, off_utc, read_times
from ..errors import InputError
from .options import DURATION, Options

LEAD_UNITS = {"hours": DAY / 24, "days": DAY, "weeks": 7 * DAY}
UNITS = {"s": DAY / 86_400, "min": DAY / 1440, "h": DAY / 24, "d": DAY, "w": 7 * DAY}


def read_stamps(table: Table, options: Options, given: NDArray[np.bool_]) -> Times:
    """Each row's time. `given` marks the rows that need one."""
    if not options.time:
        return Times(np.arange(len(table.origin.lines), dtype=np.float64), False)
    column = table[options.time]
    stamps = read_times(column, options.dates)
    column.refuse(np.isnan(stamps.values) & given, "is no time")
    if stamps.are_dates and (timed := has_clock(column)).any() and not timed.all():
        days = stamps.values // DAY
        unordered = ~timed & np.isin(days, days[timed])
        column.refuse(unordered, "has no time of day, though another row of that day has, so their order is unknown")
    return stamps


def read_resolved(
    table: Table, options: Options, stamps: Times, events: Integers, series: Integers, revised: bool
) -> Floats:
    """For each row, the time after which its outcome is known: infinite if only at the end of the file.

    The rows of a `series` are one forecaster's on one event.
    """
    last = _for_each(np.fmax, stamps.values, events if options.time else series)
    name = options.resolved or (options.deadline_column if options.known_after is None else None)
    if name:
        ends = _for_whole_days(table, options, name, _read_later(table, options, name, stamps, events), events)
    elif options.known_after is not None or options.leads:
        if options.leads and options.time:
            last = _for_whole_days(table, options, options.time, stamps, events)
        ends = last + _duration(options.known_after or "next", "known_after", stamps, table.origin)
    elif options.has_deadline:
        ends = read_deadlines(table, options, stamps, events)
    else:
        ends = np.full(len(events), np.inf) if revised else last
    return np.where(np.isnan(ends), np.inf, ends)


def read_deadlines(table: Table, options: Options, stamps: Times, events: Integers) -> Floats:
    if name := options.deadline_column:
        return _read_later(table, options, name, stamps, events).values
    term = _duration(str(options.deadline), "deadline", stamps, table.origin)
    return _for_each(np.fmin, stamps.values, events) + term


def read_as_of(table: Table, options: Options, stamps: Times) -> float:
    """The time up to which the file has every outcome. A later resolution would be a time that outcomes chose."""
    if options.as_of is None:
        return float(np.fmax.reduce(stamps.values))
    try:
        origin = Origin("", options.decimal, table.origin.option, lines=np.zeros(1, np.int64))
        found = read_times(Column("", pa.array([options.as_of.strip()]), origin), options.dates)
    except InputError:
        found = None
    if found is None or found.are_dates != stamps.are_dates or np.isnan(found.values[0]):
        kind = "a date like 2024-01-31" if stamps.are_dates else "a number, as the times are"
        raise InputError(f"{table.origin.spell('as_of')} {options.as_of!r}: write {kind}")
    return float(found.values[0])


def read_leads(table: Table, options: Options, stamps: Times) -> Floats:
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


def one_for_each_event(values: Floats, events: Integers, column: Column) -> Floats:
    """A value given in any of an event's rows holds for all of them."""
    known = np.flatnonzero(~np.isnan(values))[::-1]
    source = np.full(events.max() + 1, -1)
    source[events[known]] = known
    shared = np.append(values, np.nan)[source][events]
    if (wrong := abs(values - shared) > 0).any():
        earlier = source[events[wrong.argmax()]]
        column.refuse(wrong, f"differs from {column.text(earlier)!r} at {column.origin.place(earlier)}, the same event")
    return shared


def _read_later(table: Table, options: Options, name: str, stamps: Times, events: Integers) -> Times:
    column = table[name]
    ends = read_times(column, options.dates)
    if ends.are_dates != stamps.are_dates:
        problem = f"is not of the same kind as the times in {options.time!r}: both dates, or both numbers"
        column.refuse(~column.blank(), problem)
    return Times(one_for_each_event(ends.values, events, column), stamps.are_dates)


def _for_whole_days(table: Table, options: Options, name: str, ends: Times, events: Integers) -> Floats:
    """A date with no time of day means the end of that day."""
    if not ends.are_dates:
        return ends.values
    whole_days = (ends.values % DAY == 0) & ~np.isin(events, events[off_utc(table[name])])
    if off_utc(table[str(options.time)]).any():  # then the day could end before or after any of them
        table[name].refuse(whole_days, f"needs a time of day and a zone, as the times in {options.time!r} have")
    return np.asarray(ends.values + (DAY - 1) * whole_days)


def _for_each(extreme: np.ufunc, values: Floats, groups: Integers) -> Floats:
    found = np.full(groups.max() + 1, np.nan)
    extreme.at(found, groups, values)
    return found[groups]


def _duration(text: str, setting: str, stamps: Times, origin: Origin) -> float:
    if text == "next":
        return 0.0
    found = DURATION.fullmatch(text)
    assert found is not None
    if bool(found["unit"]) != stamps.are_dates:
        kind = "dates, so give a unit, as in 7d or 12h" if stamps.are_dates else "not dates, so give a plain number"
        raise InputError(f"{origin.spell(setting)} {text}: the times are {kind}")
    return float(found["number"]) * next(
        (size for unit, size in UNITS.items() if (found["unit"] or "").startswith(unit)), 1.0
    )
